/* explain and rules. */
#include "wrapper/cli/cli.h"

#include "cache/util/paths.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/driver/plan.h"
#include "wrapper/pipeline/fallback.h"
#include "wrapper/print/json.h"
#include "wrapper/print/message.h"

#include <stdio.h>

/* As a shell would need it. */
static const char *quoted(struct arena *arena, struct strvec argv) {
    struct strvec words = {0};
    for (size_t i = 0; i < argv.count; i++) {
        const char *word = argv.items[i];
        bool plain = *word && !strpbrk(word, " \t\n\"'\\$`*?[]{}()<>|&;#~!");
        strvec_push(arena, &words, plain ? word : shell_word(arena, word));
    }
    return printable(arena, strvec_join(arena, words, ' '));
}

static struct strvec argv_of(const struct attempt *attempt) {
    return step_argv(&attempt->step, attempt->step.command.typed);
}

struct explanation {
    struct strvec before;
    struct attempt **passes;
    size_t pass_count;
    struct identity identity; /* Of the first pass's compiler. */
    enum probe probe;
    struct rules fired;
    struct strvec *fallbacks;
    size_t fallback_count;
};

static void list_fallbacks(struct arena *arena, struct attempt *attempt,
                           struct explanation *explanation) {
    static const enum failure failures[] = {FAILURE_CRASH, FAILURE_STARVED, FAILURE_ORDINARY};
    for (size_t kind = 0; kind < COUNT(failures); kind++) {
        struct chain chain = fallback_chain(attempt, failures[kind], NULL);
        for (size_t i = 0; i < chain.count; i++) {
            struct strvec argv = argv_of(chain.attempts[i]);
            size_t same = 0;
            while (same < explanation->fallback_count &&
                   !strvec_equal(explanation->fallbacks[same], argv))
                same++;
            if (same == explanation->fallback_count)
                *ARENA_PUSH(arena, explanation->fallbacks, explanation->fallback_count) = argv;
        }
    }
}

static void print_json(struct arena *arena, const struct explanation *explanation) {
    const struct attempt *attempt = explanation->passes[0];
    json_t *object = json_object(), *rules = json_array(), *commands = json_array(),
           *fallbacks = json_array();
    json_add_text(arena, object, "compiler", attempt->step.compiler.path);
    json_add_text(arena, object, "family", family_name(explanation->identity.family));
    json_add_text(arena, object, "target", explanation->identity.triple);
    json_add_text(arena, object, "probe", probe_name(explanation->probe));
    for (size_t i = 0; i < explanation->fired.count; i++) {
        const struct rule *rule = &explanation->fired.items[i];
        json_t *entry = json_object();
        json_add_text(arena, entry, "name", rule->name);
        json_add_text(arena, entry, "why", rule_text(arena, rule, KEY_WHY));
        json_add_text(arena, entry, "origin", rule_origin(arena, rule));
        json_array_append_new(rules, entry);
    }
    for (size_t i = 0; i < explanation->pass_count; i++)
        json_array_append_new(commands, json_list(arena, argv_of(explanation->passes[i])));
    for (size_t i = 0; i < explanation->fallback_count; i++)
        json_array_append_new(fallbacks, json_list(arena, explanation->fallbacks[i]));
    json_object_set_new(object, "rules", rules);
    json_object_set_new(object, "before", json_list(arena, explanation->before));
    json_object_set_new(object, "after", json_list(arena, argv_of(attempt)));
    json_object_set_new(object, "commands", commands);
    json_object_set_new(object, "fallbacks", fallbacks);
    json_object_set_new(
        object, "unknown_flags",
        json_list(arena, command_opaque_flags(arena, &attempt->step.command, true)));
    json_object_set_new(
        object, "tying_flags",
        json_list(arena, command_opaque_flags(arena, &attempt->step.command, false)));
    printf("%s", json_finish(arena, object));
}

static void print_rule(struct arena *arena, const char *label, const struct rule *rule) {
    printf(
        "%s%s\n", label,
        printable(arena, arena_format(arena, "%s (%s%s): %s", rule->name, rule_origin(arena, rule),
                                      rule->disabled ? ", disabled" : "",
                                      rule_text(arena, rule, KEY_WHY))));
}

static void print_text(struct arena *arena, const struct explanation *explanation) {
    const struct attempt *attempt = explanation->passes[0];
    const struct identity *identity = &explanation->identity;
    printf("Compiler  %s (%s %u.%u.%u)\n", printable(arena, attempt->step.compiler.path),
           family_name(identity->family), identity->version[0], identity->version[1],
           identity->version[2]);
    printf("Target    %s\n", *identity->triple ? printable(arena, identity->triple) : "unknown");
    if (explanation->probe)
        printf("Probe     %s\n", explanation->probe == PROBE_FEATURE
                                     ? "a feature probe: only your rules that lose nothing apply"
                                     : "a toolchain probe: no rule applies");
    for (size_t i = 0; i < explanation->fired.count; i++)
        print_rule(arena, "Rule      ", &explanation->fired.items[i]);
    if (!explanation->fired.count)
        printf("No rule fires.\n");
    printf("Before    %s\nAfter     %s\n", quoted(arena, explanation->before),
           quoted(arena, argv_of(attempt)));
    for (size_t i = 1; i < explanation->pass_count; i++)
        printf("Then      %s\n", quoted(arena, argv_of(explanation->passes[i])));
    for (size_t i = 0; i < explanation->fallback_count; i++)
        printf("Fallback  %s\n", quoted(arena, explanation->fallbacks[i]));
    struct strvec unknown = command_opaque_flags(arena, &attempt->step.command, true),
                  tying = command_opaque_flags(arena, &attempt->step.command, false);
    if (unknown.count && !step_family(&attempt->step)->has_own_syntax)
        printf("Unknown   %s\n", quoted(arena, unknown));
    if (tying.count && !step_family(&attempt->step)->has_own_syntax)
        printf("Tying     %s\n", quoted(arena, tying));
}

static bool add_pass(const struct cli *cli, const struct pass *pass,
                     struct explanation *explanation) {
    struct arena *arena = cli->arena;
    struct call *call = ARENA_NEW(arena, struct call, 1);
    const char *problem;
    *call = *cli->call;
    call->arguments = pass->arguments;
    call->step.side = pass->side;
    if (compiler_find(&cli->store->memo, pass->compiler, call->self, &call->step.compiler,
                      &problem)) {
        say(arena, "%s", problem);
        return false;
    }
    struct attempt *attempt = attempt_new(call, (struct fallback_choice){0}, true);
    *ARENA_PUSH(arena, explanation->passes, explanation->pass_count) = attempt;
    for (size_t i = 0; i < attempt->mending.fired.count; i++)
        *ARENA_PUSH(arena, explanation->fired.items, explanation->fired.count) =
            attempt->mending.fired.items[i];
    list_fallbacks(arena, attempt, explanation);
    if (attempt->mending.problem)
        say(arena, "%s", attempt->mending.problem);
    return true;
}

int cli_explain(const struct cli *cli, struct strvec arguments) {
    struct arena *arena = cli->arena;
    struct call *call = cli->call;
    size_t as_json = arguments.count && !strcmp(arguments.items[0], "--json");
    if (arguments.count == as_json || *arguments.items[as_json] == '-') {
        say(arena, "usage: ccshim explain [--json] COMPILER ARGS...");
        return 2;
    }
    struct explanation explanation = {
        .before = {arguments.items + as_json, arguments.count - as_json}};
    struct plan plan = plan_call(&call->step, call->self, explanation.before);
    if (plan.problem)
        say(arena, "%s", plan.problem);
    for (size_t i = 0; i < plan.count; i++)
        if (!add_pass(cli, &plan.passes[i], &explanation))
            return 1;
    if (!explanation.passes)
        return 1;
    explanation.identity = step_identity(&explanation.passes[0]->step);
    explanation.probe = probe_of(&explanation.passes[0]->step);
    if (!explanation.probe && probe_is_likely(&explanation.passes[0]->step, false))
        explanation.probe = PROBE_FEATURE;
    (as_json ? print_json : print_text)(arena, &explanation);
    return 0;
}

int cli_rules(const struct cli *cli, struct strvec arguments) {
    struct arena *arena = cli->arena;
    struct rules of_user = cli->call->rules;
    const struct rules lists[] = {of_user,
                                  rules_built_in(arena, cli->settings, of_user, NULL, NULL),
                                  remedies_listed(arena, cli->settings)};
    struct strvec unknown = {0};
    (void)arguments;
    response_split(arena, bytes_of(cli->settings->of[SETTING_DISABLE_RULES].text), &unknown);
    for (const struct rules *list = lists; list < lists + COUNT(lists); list++) {
        for (size_t i = 0; i < list->count; i++) {
            print_rule(arena, "", &list->items[i]);
            for (size_t j = 0; j < unknown.count; j++)
                if (matches_any(list->items[i].name, unknown.items[j]))
                    unknown.items[j--] = unknown.items[--unknown.count];
        }
    }
    if (unknown.count)
        say(arena, "disable_rules: no rule is called %s", strvec_join(arena, unknown, ' '));
    return unknown.count > 0;
}
