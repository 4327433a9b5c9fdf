#include "wrapper/pipeline/fallback.h"

#include "wrapper/print/message.h"
#include "wrapper/result/crashes.h"

#include <sys/resource.h>

enum { MOST_ATTEMPTS = 8, MOST_RETRIES = 2 };

static const char *fallback_setting(const struct attempt *attempt) {
    return attempt->step.settings->of[SETTING_FALLBACK].text;
}

static bool is_off(const struct attempt *attempt) {
    return !strcmp(fallback_setting(attempt), "off");
}

/* Another compiler must build for the same target: clang can be told to, and gcc cannot. */
static bool aim(const struct attempt *first, struct fallback_choice *choice) {
    struct step other = first->step;
    other.compiler = *choice->compiler;
    struct identity wanted = step_identity(&first->step), offered = step_identity(&other);
    if (!wanted.family || !offered.family ||
        (!strcmp(wanted.os, offered.os) &&
         strvec_equal(wanted.architectures, offered.architectures)))
        return true;
    choice->target = wanted.triple;
    return offered.family->takes_target;
}

static void add_compiler(struct attempt *first, const char *name, struct chain *chain) {
    const struct step *step = &first->step;
    struct compiler *compiler = ARENA_NEW(step->arena, struct compiler, 1);
    struct fallback_choice choice = {.compiler = compiler};
    const char *problem;
    if (compiler_find_like(&step->store->memo, name, &step->compiler, first->call->self, compiler,
                           &problem))
        first->mending.problem = arena_concat(step->arena, "fallback: ", problem);
    else if (!same_file_at(compiler->path, step->compiler.path) && aim(first, &choice))
        *ARENA_PUSH(step->arena, chain->attempts, chain->count) =
            attempt_new(first->call, choice, first->mending.pretend);
}

static void add_host(struct attempt *first, const char *name, struct chain *chain) {
    const struct step *step = &first->step;
    struct compiler host;
    const char *problem;
    if (compiler_find_like(&step->store->memo, name, &(struct compiler){.name = "c++"},
                           first->call->self, &host, &problem))
        first->mending.problem = arena_concat(step->arena, "fallback: ", problem);
    else
        *ARENA_PUSH(step->arena, chain->attempts, chain->count) = attempt_new(
            first->call, (struct fallback_choice){.host = host.path}, first->mending.pretend);
}

static bool rejects_its_host(const struct compiler_family *family,
                             const struct bytes *diagnostics) {
    FOR_STRINGS (message, family->host_rejections)
        if (diagnostics && bytes_contain(*diagnostics, message))
            return true;
    return false;
}

struct chain fallback_chain(struct attempt *first, enum failure failure,
                            const struct bytes *diagnostics) {
    struct arena *arena = first->step.arena;
    const struct rules *rules = &first->call->rules;
    struct chain chain = {0};
    if (is_off(first) || probe_of(&first->step))
        return chain;
    for (size_t i = 0; i < rules->count && first->step.settings->of[SETTING_MEND].number; i++) {
        const struct rule *rule = &rules->items[i];
        if (!rule_changes_command(rule) || !failure_meets(arena, rule, failure, diagnostics))
            continue;
        struct attempt *attempt = attempt_new(first->call, (struct fallback_choice){.rule = rule},
                                              first->mending.pretend);
        if (attempt->mending.fallback_fired)
            *ARENA_PUSH(arena, chain.attempts, chain.count) = attempt;
    }
    struct strvec names = {0};
    /* They are host compilers: nothing stands in for nvcc itself, or for a device pass. */
    const struct compiler_family *family = step_family(&first->step);
    if (family->with_host ? failure == FAILURE_CRASH || rejects_its_host(family, diagnostics)
                          : failure == FAILURE_CRASH && first->step.side == SIDE_HOST &&
                                !first->step.command.is_for_gpus)
        response_split(arena, bytes_of(fallback_setting(first)), &names);
    for (size_t i = 0; i < names.count; i++)
        (family->with_host ? add_host : add_compiler)(first, names.items[i], &chain);
    return chain;
}

/* Identifies a fallback in the record of a crash. Editing its rule makes it another. */
static uint64_t fallback_name(const struct attempt *attempt) {
    struct buffer text = {.arena = attempt->step.arena};
    put_string(&text, attempt->choice.host ? attempt->choice.host : attempt->step.compiler.path);
    for (int key = 0; attempt->mending.fallback_choice && key < KEY_LOSSY; key++)
        put_strvec(&text, attempt->mending.fallback_choice->of[key]);
    return hash_of(text.data, text.size, 0);
}

const char *fallback_verb(enum failure failure) {
    return failure == FAILURE_CRASH     ? "crashed"
           : failure == FAILURE_STARVED ? "was killed or ran out of memory"
                                        : "failed";
}

static void announce(const struct attempt *first, enum failure failure, struct attempt *winner) {
    struct arena *arena = first->step.arena;
    const struct rule *rule = winner->mending.fallback_choice;
    const char *remedy = "a retry succeeded";
    if (strcmp(winner->step.compiler.path, first->step.compiler.path) != 0)
        remedy = arena_format(arena, "used %s instead", winner->step.compiler.name);
    if (winner->choice.host)
        remedy = arena_format(arena, "used %s as its host compiler", winner->choice.host);
    if (rule)
        remedy = arena_format(arena, "%s, by rule %s", *remedy == 'a' ? "used other flags" : remedy,
                              rule->name);
    winner->record.fallback = arena_format(arena, "%s %s on %s; %s", first->step.compiler.name,
                                           fallback_verb(failure), attempt_subject(first), remedy);
    if (probe_of(&first->step) == PROBE_NONE)
        say(arena, "%s", winner->record.fallback);
}

struct attempt *fallback_recall(struct attempt *first) {
    uint64_t name;
    if (is_off(first) || (!*fallback_setting(first) && !first->call->rules.count) ||
        first->step.settings->of[SETTING_CACHE].number == CACHE_REFRESH ||
        !crash_recall(&first->step, &name))
        return NULL;
    struct chain chain = fallback_chain(first, FAILURE_CRASH, NULL);
    for (size_t i = 0; i < chain.count; i++) {
        if (fallback_name(chain.attempts[i]) == name) {
            attempt_rewind_stdin(first);
            return chain.attempts[i];
        }
    }
    return NULL;
}

bool fallback_accept_recalled(const struct attempt *first, struct attempt *recalled) {
    if (!recalled->record.wait_status)
        announce(first, FAILURE_CRASH, recalled);
    return !recalled->record.wait_status || recalled->interrupted;
}

/* After `#include __FILE__`, the compiler seeks the mapped path, and says so. */
struct attempt *fallback_unmapped(struct attempt *failed) {
    struct bytes said = attempt_diagnostics(failed);
    if (!failed->step.map_count || failed->had_side_effect || !attempt_is_repeatable(failed) ||
        !(bytes_contain(said, " ./") || bytes_contain(said, "'./") ||
          bytes_contain(said, " /ccshim/") || bytes_contain(said, "'/ccshim/")))
        return NULL;
    attempt_rewind_stdin(failed);
    return attempt_new(failed->call, (struct fallback_choice){.keeps_paths = true}, false);
}

/* Under `ulimit -v`, running out can look like any crash. */
enum failure fallback_classify(const struct attempt *attempt) {
    enum { NEAR_BYTES = 128 << 20 };
    enum failure failure =
        failure_of(attempt->step.arena, attempt->record.wait_status, attempt_diagnostics(attempt));
    struct rlimit limit;
    uint64_t peak = attempt->record.peak_memory;
    if (failure == FAILURE_CRASH && getrlimit(RLIMIT_AS, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY &&
        (peak > limit.rlim_cur / 2 || peak + NEAR_BYTES > limit.rlim_cur))
        return FAILURE_STARVED;
    return failure;
}

static enum failure learn_from(struct attempt *attempt) {
    enum failure failure = fallback_classify(attempt);
    if (failure == FAILURE_STARVED && !attempt->interrupted)
        governor_raise(&attempt->admission);
    return failure;
}

static const char *crash_note(struct attempt *first, size_t fallbacks_tried) {
    const struct step *step = &first->step;
    struct arena *arena = step->arena;
    if (first->mending.problem || fallbacks_tried)
        return arena_format(arena, "%s crashed on %s, and no fallback worked%s%s",
                            step->compiler.name, attempt_subject(first),
                            first->mending.problem ? "; " : "",
                            first->mending.problem ? first->mending.problem : "");
    if (first->record.stages.events & STAGE_GAVE_UP)
        return arena_format(arena,
                            "%s crashed on the device code of %s, and again on a retry; another "
                            "host compiler would not help, but another CUDA release may",
                            step->compiler.name, attempt_subject(first));
    if (step->command.is_for_gpus)
        return arena_format(arena, "%s crashed on %s; no other compiler is tried for GPU code",
                            step->compiler.name, attempt_subject(first));
    struct strvec others = compiler_list_others(arena, &step->compiler, first->call->self);
    return arena_format(arena, "%s crashed on %s; to try another compiler when that happens, %s%s",
                        step->compiler.name, attempt_subject(first),
                        others.count ? "set fallback (CCSHIM_FALLBACK) to any of: "
                                     : "install one and set fallback (CCSHIM_FALLBACK) to its name",
                        strvec_join(arena, others, ' '));
}

void fallback_report(const struct recovery *recovery, const char *remedy) {
    struct attempt *first = recovery->first;
    enum failure failure = recovery->failure;
    struct arena *arena = first->step.arena;
    if (first->interrupted || probe_of(&first->step))
        return;
    const char *note = mend_explain_failure(&first->step, &first->typed, first->call->rules,
                                            failure, attempt_diagnostics(first));
    note = note ? note : remedy;
    if (!note && failure == FAILURE_CRASH && !is_off(first))
        note = crash_note(first, recovery->chain.count);
    if (!note && failure == FAILURE_STARVED && !is_off(first))
        note =
            arena_format(arena, "%s %s on %s; run fewer jobs at once, or give it more memory",
                         first->step.compiler.name, fallback_verb(failure), attempt_subject(first));
    if (note)
        say(arena, "note: %s", note);
}

static bool give_up(struct recovery *recovery) {
    recovery->latest = recovery->first;
    return false;
}

struct attempt *fallback_retry_stage(struct attempt *failed, size_t retries, bool retries_crash) {
    enum failure failure = learn_from(failed);
    if (is_off(failed) || failed->interrupted ||
        !(failure == FAILURE_STARVED ? retries < MOST_RETRIES
                                     : failure == FAILURE_CRASH && retries_crash && !retries))
        return NULL;
    struct attempt *next = attempt_new(failed->call, (struct fallback_choice){0}, false);
    next->admission.alone = failure == FAILURE_STARVED;
    return next;
}

static bool choose_next(struct recovery *recovery) {
    struct attempt *first = recovery->first, *next;
    bool is_starved = recovery->failure == FAILURE_STARVED;
    if (is_starved && recovery->count < MOST_RETRIES) {
        next = attempt_new(first->call, (struct fallback_choice){0}, false);
        const struct admission *before = &(recovery->latest ? recovery->latest : first)->admission;
        next->admission.waited_us = before->waited_us;
        next->admission.restarts = before->restarts;
    } else {
        if (!recovery->has_chain) {
            struct bytes diagnostics = attempt_diagnostics(first);
            recovery->chain = fallback_chain(first, recovery->failure, &diagnostics);
            recovery->has_chain = true;
        }
        if (recovery->next >= recovery->chain.count || !recovery->chain.attempts ||
            recovery->count + 1 == MOST_ATTEMPTS)
            return give_up(recovery);
        next = recovery->chain.attempts[recovery->next++];
    }
    next->admission.alone = is_starved;
    recovery->latest = next;
    recovery->count++;
    attempt_rewind_stdin(first);
    return true;
}

bool fallback_next(struct recovery *recovery) {
    struct attempt *first = recovery->first, *latest = recovery->latest;
    if (!latest) {
        recovery->failure = learn_from(first);
        return is_off(first) || !attempt_is_repeatable(first) ? give_up(recovery)
                                                              : choose_next(recovery);
    }
    if (!latest->record.wait_status) {
        /* Lack of memory may pass, and an ordinary error is in the cache already. */
        if (recovery->failure == FAILURE_CRASH && first->recording)
            crash_remember(&first->step, first->recording, fallback_name(latest));
        announce(first, recovery->failure, latest);
        return false;
    }
    if (latest->interrupted)
        return false;
    /* With the memory it needed, the compiler has given its real answer. */
    if (!recovery->has_chain && (recovery->failure = learn_from(latest)) != FAILURE_STARVED)
        recovery->first = latest;
    return choose_next(recovery);
}
