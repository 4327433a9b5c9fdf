#include "wrapper/remote_cache/recover.h"

#include "cache/trace/layout.h"
#include "cache/trace/portable_facts.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/result/host_local.h"
#include "wrapper/result/portable.h"
#include "wrapper/step/rebase.h"

#include <limits.h>
#include <unistd.h>

/* These two are in keys, and so do not change. */
#define ROOT_START "<root "
#define FIXED_FOLDER_FIELD FIELD_OTHER "a fixed name for the folder "

static const struct fixed_names *recover_fixed_names(const struct step *step) {
    struct fixed_names *names = ARENA_NEW(step->arena, struct fixed_names, 1);
    if (!step->roots.count)
        return NULL;
    for (size_t i = 0; i < step->key_fields.count && names->count < step->roots.count; i++) {
        const char *fixed = after_prefix(step->key_fields.items[i], FIXED_FOLDER_FIELD);
        const char *real = step->roots.items[names->count];
        /* An imported one may be shorter than a fixed name is taken to be. */
        if (fixed)
            *ARENA_PUSH(step->arena, names->folders, names->count) = (struct fixed_folder){
                "", real, real, strncpy(arena_alloc(step->arena, PATH_MAX), fixed, PATH_MAX - 1)};
    }
    return names->count ? names : NULL;
}

static const char *with_real_path(const struct step *step, const char *word) {
    struct arena *arena = step->arena;
    const char *root = strstr(word, ROOT_START), *path = strchr(word, '/');
    size_t number = root ? (size_t)(root[strlen(ROOT_START)] - 'A') : SIZE_MAX;
    if (number < step->roots.count && root && strchr(root, '>'))
        return arena_format(arena, "%.*s%s%s", (int)(root - word), word, step->roots.items[number],
                            strchr(root, '>') + 1);
    return path ? arena_format(arena, "%.*s%s", (int)(path - word), word,
                               to_real(arena, step->fixed, path))
                : word;
}

static void add_words(const struct step *step, struct strvec fields, struct strvec *words) {
    for (size_t i = 0; i < fields.count; i++) {
        if (*fields.items[i] != *FIELD_FLAG && *fields.items[i] != *FIELD_ROOTED_FLAG)
            continue;
        const char *word = fields.items[i] + 1;
        size_t name = strcspn(word, " /=<");
        if (!step->opaque && *word == '-' && word[name] == ' ') {
            strvec_push(step->arena, words, arena_copy(step->arena, word, name));
            word += name + 1;
        }
        strvec_push(step->arena, words, with_real_path(step, word));
    }
}

/* A compile's key leaves out the names of its outputs. */
static void add_output(struct step *step, const struct trace *trace, const char *flag,
                       enum output_role role, const char *names, struct strvec *words) {
    for (size_t i = 0; !step->opaque && i < trace->effect_count && !strvec_has(*words, flag); i++) {
        const struct effect *effect = &trace->effects[i];
        if (effect->role == role || (!effect->role && matches_any(effect->path, names)))
            ADD_WORDS(step->arena, words, flag, to_real(step->arena, step->fixed, effect->path));
    }
}

/* The command decides only whether the result is shared, and whether its host-local facts count. */
static void recover_command(struct step *step, const struct trace *trace) {
    struct strvec words = {0}, fields = step->key_fields;
    size_t first_variable = fields.count;
    step->fixed = recover_fixed_names(step);
    step->opaque = strvec_has(fields, FIELD_AS_TYPED) ? FIELD_AS_TYPED : NULL;
    step->compiler = (struct compiler){"", "", NULL};
    for (size_t i = fields.count; i--;) {
        const char *field = fields.items[i];
        if (*field == *FIELD_COMPILER)
            step->compiler.name = step->compiler.path = with_real_path(step, field + 1);
        else if (*field == *FIELD_VARIABLE && first_variable == i + 1)
            first_variable = i;
        else if (*field == *FIELD_CONTENT && has_suffix(field, "standard input"))
            step->stdin_fd = STDIN_FILENO;
    }
    step->environment.words =
        (struct strvec){fields.items + first_variable, fields.count - first_variable};
    add_words(step, fields, &words);
    add_words(step, step->defines, &words);
    if (!strvec_has(words, "-o")) {
        add_output(step, trace, "-o", OUTPUT_MAIN, "*.o *.obj *.s", &words);
        add_output(step, trace, "-MF", OUTPUT_DEPENDENCIES, "*.d", &words);
    }
    step->command = step_parse(step, words);
    step->opaque = step->opaque ? step->opaque : step->command.opaque;
}

/* The roots, had they moved as the path did. */
static struct strvec moved_like(struct arena *arena, struct strvec roots, const char *before,
                                const char *after) {
    struct strvec moved = {0};
    if (*before != '/' || *after != '/')
        return roots;
    while (before[1] && after[1] && !strcmp(path_name(before), path_name(after))) {
        before = path_parent(arena, before);
        after = path_parent(arena, after);
    }
    for (size_t i = 0; i < roots.count; i++) {
        const char *rest = before[1] ? path_below(roots.items[i], before) : roots.items[i];
        strvec_push(arena, &moved,
                    rest ? arena_concat(arena, after[1] ? after : "", rest) : roots.items[i]);
    }
    return moved;
}

static bool is_as_stored(const struct fact *was, const struct fact *is) {
    return is->answer == was->answer &&
           (!(was->asks & ASK_TIME) || is->mtime_ns == was->mtime_ns) &&
           (digest_equal(is->content.digest, was->content.digest) ||
            ((was->asks & ASK_OUTLINE) && digest_equal(is->content.outline, was->content.outline)));
}

/* Decoding spells a root itself with a final slash, and a run does not. */
static const char *as_recorded(const struct step *step, const char *path) {
    for (size_t i = 0; has_suffix(path, "/") && i < step->roots.count; i++) {
        const char *rest = after_prefix(path, step->roots.items[i]);
        if (rest && !strcmp(rest, "/"))
            return step->roots.items[i];
    }
    return path;
}

/* An absent path need not be absent still, since each machine that fetches the result checks it. */
static bool learn_facts_again(const struct step *step, struct result *result) {
    struct arena *arena = step->arena;
    struct aliases aliases = {.arena = arena};
    struct host_local host = host_local_of(step, &result->trace, &result->constraints);
    if (!facts_decode(arena, result->trace.facts, step->roots, &result->facts, &result->fact_count))
        return false;
    FOR_FACTS (fact, result) {
        fact->path = as_recorded(step, fact->path);
        struct fact was = *fact;
        if (was.answer != ANSWER_ABSENT &&
            !(question_answer(&step->store->memo, fact) && is_as_stored(&was, fact)) &&
            !is_host_local(&host, fact))
            return false;
        aliases_add(&aliases, fact);
    }
    return aliases.sum == word_load(result->trace.facts.data);
}

static bool holds_at(struct step *step, struct strvec roots, struct result *result) {
    struct recording stored = {0};
    step->roots = roots;
    recover_command(step, &result->trace);
    return learn_facts_again(step, result) &&
           facts_decode(step->arena, result->trace.facts, result->constraints.roots, &stored.facts,
                        &stored.fact_count) &&
           !rebase_check(step, &result->constraints, stored, &(struct pending_checks){0});
}

/* An entry has the roots of the checkout that made it, which may be another machine's. */
static bool holds_in(struct step *step, const char *cwd, const char *source,
                     struct result *result) {
    struct arena *arena = step->arena;
    const struct strvec stored = result->constraints.roots;
    if (chdir(cwd) != 0)
        return false;
    step->cwd = cwd;
    if (holds_at(step, stored, result))
        return true;
    const struct argument *old_source = step->command.source;
    struct strvec by_source =
                      moved_like(arena, stored, old_source ? old_source->value : "", source),
                  by_cwd =
                      moved_like(arena, stored, constraints_made_in(&result->constraints), cwd);
    return (!strvec_equal(by_source, stored) && holds_at(step, by_source, result)) ||
           (!strvec_equal(by_cwd, stored) && holds_at(step, by_cwd, result));
}

enum recovery_status recover_result(struct step *step, const struct entry_use *use,
                                    struct bytes content, struct result *result) {
    struct arena *arena = step->arena;
    struct constraints *constraints = &result->constraints;
    *result = (struct result){.fds = NULL};
    if (!stored_decode(step, content, &result->trace, constraints))
        return NOT_A_RESULT;
    struct reader fields = reader_of(constraints->key_fields);
    step->key = use->id.key;
    step->key_fields = get_strvec(arena, &fields);
    step->defines = constraints->defines;
    if (!step->key_fields.count || result->trace.is_imported ||
        !digest_equal(fields_digest(arena, step->key_fields), step->key.family) ||
        fields_digest(arena, step->defines).low != step->key.variant)
        return COMMAND_UNKNOWN;
    struct strvec tried = WORDS(arena, "", BAZEL_PWD);
    FOR_STRINGS (cwd, STRINGS(use->cwd, constraints_made_in(constraints), step->cwd)) {
        if (!strvec_has(tried, cwd) && holds_in(step, cwd, use->source, result))
            return RECOVERED;
        strvec_push(arena, &tried, cwd);
    }
    return INPUTS_DIFFER;
}
