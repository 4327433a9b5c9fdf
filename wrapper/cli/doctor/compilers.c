/* Whether each compiler can be found, compiles, and is cached. */
#include "wrapper/cli/doctor/doctor.h"

#include "cache/util/paths.h"
#include "wrapper/why/miss.h"

#include <stdlib.h>

struct candidate {
    const char *name;
    const char *role;      /* Where the name came from. */
    const char *extension; /* Of the file to try. */
    bool is_wanted;        /* The user asked for it, so its faults are problems. */
    struct strvec flags;
};

struct checker {
    struct doctor *doctor;
    struct arena *arena;
    struct store nowhere; /* So that finding a compiler leaves nothing in the user's memo. */
    struct strvec tried;
};

static void complain(struct checker *checker, const struct candidate *candidate,
                     const char *finding, const char *fix) {
    (candidate->is_wanted ? doctor_problem : doctor_note)(checker->doctor, "compiler", finding,
                                                          fix);
}

static const char *fix_for_bypass(enum reason reason, const char *remedy) {
    switch (reason) {
    case REASON_NO_OBSERVER:
    case REASON_NOT_PLAIN:
    case REASON_UNREADABLE:
        return "see what is said of the observer below";
    case REASON_NETWORK_FOLDER:
    case REASON_STORE_FULL:
    case REASON_NO_FOLDER:
        return "the trial's cache is in TMPDIR: point that at a local disk with room, and try "
               "again";
    default:
        return remedy ? remedy
                      : "if it is a script, name the compiler that it runs instead; "
                        "docs/caching.md lists what is never cached";
    }
}

static void try_out(struct checker *checker, const struct candidate *candidate,
                    const struct compiler *compiler) {
    struct arena *arena = checker->arena;
    const struct trial_round round = {.checkout = "first"};
    struct trial trial = {checker->doctor->cli, *compiler, candidate->flags, candidate->extension,
                          NULL};
    struct trial_outcome first = {.obstacle = trial_begin(&trial)};
    if (!first.obstacle)
        first = trial_compile(&trial, round);
    struct trial_outcome last = trial_ran(&first) ? trial_compile(&trial, round) : first;
    const char *identity = trial_identity(&trial), *remedy = NULL;
    const char *name = !trial.flags.count ? compiler->path
                                          : arena_format(arena, "%s %s", compiler->path,
                                                         strvec_join(arena, trial.flags, ' '));
    const char *who =
        arena_format(arena, "%s (%s%s%s)", name, identity, *identity ? "; " : "", candidate->role);
    if (last.obstacle) {
        complain(checker, candidate,
                 arena_format(arena, "%s could not be tried: %s", who, last.obstacle),
                 "set TMPDIR to a writable folder with room, and check `ulimit -a`");
    } else if (last.failure) {
        complain(checker, candidate,
                 arena_format(arena, "%s cannot compile a small %s file: %s", who,
                              candidate->extension, last.failure),
                 arena_format(arena,
                              "if `%s -c` fails by itself too, repair it or name another compiler; "
                              "if not, `ccshim explain` shows the rules that change the command",
                              compiler->name));
    } else if (last.call.outcome != OUTCOME_HIT) {
        const char *cause = miss_split(arena, last.call.why, &remedy);
        checker->doctor->loses_hits |= last.call.reason == REASON_OTHER_CACHE;
        complain(checker, candidate,
                 arena_format(arena, "%s compiles, but is not cached: %s", who, cause),
                 checker->doctor->cli->call->step.cwd ? fix_for_bypass(last.call.reason, remedy)
                                                      : "run it in a folder that exists");
    } else {
        doctor_ok(checker->doctor, "compiler",
                  arena_concat(arena, who, " compiles, and then hits"));
        /* These two miss in a second checkout on every machine, so that is no fault of this one. */
        bool can_share = !matches_any(path_name(compiler->path), "icpx icx dpcpp nvcc");
        doctor_check_sharing(checker->doctor, &trial, name, candidate->is_wanted && can_share,
                             &first);
        if (candidate->is_wanted && can_share && matches_any(trial.extension, ".c .cc"))
            doctor_self_test(checker->doctor, &trial, name);
    }
    trial_end(&trial);
}

static bool find(struct checker *checker, const char *name, struct compiler *compiler,
                 const char **problem) {
    return !compiler_find(&checker->nowhere.memo, name, checker->doctor->cli->call->self, compiler,
                          problem);
}

static void check(struct checker *checker, const struct candidate *candidate) {
    struct arena *arena = checker->arena;
    struct compiler compiler;
    const char *problem;
    if (find(checker, candidate->name, &compiler, &problem)) {
        const char *mark = arena_format(arena, "%d%s %s", candidate->is_wanted, compiler.path,
                                        strvec_join(arena, candidate->flags, ' '));
        if (!strvec_has(checker->tried, mark))
            try_out(checker, candidate, &compiler);
        strvec_push(arena, &checker->tried, mark);
        return;
    }
    /* The message reads "cause; remedy". */
    const char *remedy = strrchr(problem, ';');
    const char *fix = remedy ? remedy + 2 : "name the real compiler by its absolute path";
    if (after_prefix(path_name(candidate->name), "ccshim"))
        fix = "name the real compiler here, without ccshim";
    else if (strstr(candidate->name, " -"))
        fix = "name only the program; a rule with `add = FLAGS` can supply its flags";
    complain(checker, candidate,
             arena_format(arena, "%.*s (%s)",
                          (int)(remedy ? remedy - problem : (long)strlen(problem)), problem,
                          candidate->role),
             fix);
}

static const char *extension_for(const char *name) {
    return family_called(name)->extension                ? family_called(name)->extension
           : matches_any(path_name(name), "*++* *icpx*") ? ".cc"
                                                         : ".c";
}

/* One that was not asked for is checked if it is there. */
static void check_drop_in(struct checker *checker, const char *program, enum setting_id id,
                          const char *extension, struct strvec operands) {
    static const char *const sycl_compilers[] = {"compute++", "icpx"};
    const struct setting *setting = &checker->doctor->cli->settings->of[id];
    struct candidate candidate = {setting->text,
                                  doctor_setting(checker->doctor, id),
                                  extension,
                                  id == SETTING_CC || (setting->origin && *setting->text),
                                  {0}};
    struct compiler compiler;
    const char *problem;
    for (size_t i = 0; i < operands.count; i++)
        candidate.is_wanted |= !strcmp(path_name(operands.items[i]), program);
    if (!*setting->text) {
        bool has_first = find(checker, sycl_compilers[0], &compiler, &problem);
        candidate.name = sycl_compilers[!has_first];
        candidate.role = "for ccshim-computecpp";
    }
    if (candidate.is_wanted || id == SETTING_CXX ||
        find(checker, candidate.name, &compiler, &problem))
        check(checker, &candidate);
}

static bool is_drop_in(const char *name) {
    return matches_any(path_name(name), "ccshim-cc ccshim-c++ ccshim-nvcc ccshim-computecpp");
}

/* As make would run it: the value may start with ccshim, and may have flags. */
static void check_variable(struct checker *checker, const char *name, const char *extension) {
    const char *value = getenv(name);
    struct strvec words = {0};
    if (value)
        response_split(checker->arena, bytes_of(value), &words);
    size_t first = words.count && !strcmp(path_name(words.items[0]), "ccshim");
    if (first < words.count && !is_drop_in(words.items[first]))
        check(checker, &(struct candidate){words.items[first],
                                           arena_concat(checker->arena, "from $", name),
                                           extension,
                                           true,
                                           {words.items + first + 1, words.count - first - 1}});
}

void doctor_check_compilers(struct doctor *doctor, struct strvec operands) {
    struct checker checker = {.doctor = doctor, .arena = doctor->cli->arena};
    store_init(&checker.nowhere, folder_at(checker.arena, "", 0));
    check_drop_in(&checker, "ccshim-cc", SETTING_CC, ".c", operands);
    check_drop_in(&checker, "ccshim-c++", SETTING_CXX, ".cc", operands);
    check_drop_in(&checker, "ccshim-nvcc", SETTING_NVCC, ".cu", operands);
    check_drop_in(&checker, "ccshim-computecpp", SETTING_COMPUTECPP, ".cc", operands);
    check_variable(&checker, "CC", ".c");
    check_variable(&checker, "CXX", ".cc");

    const char *setting = doctor->cli->settings->of[SETTING_FALLBACK].text;
    struct strvec fallbacks = {0};
    if (strcmp(setting, "off") != 0)
        response_split(checker.arena, bytes_of(setting), &fallbacks);
    for (size_t i = 0; i < fallbacks.count; i++)
        check(&checker, &(struct candidate){fallbacks.items[i],
                                            doctor_setting(doctor, SETTING_FALLBACK),
                                            extension_for(fallbacks.items[i]),
                                            true,
                                            {0}});
    for (size_t i = 0; i < operands.count; i++)
        if (!is_drop_in(operands.items[i]))
            check(&checker,
                  &(struct candidate){
                      operands.items[i], "as asked", extension_for(operands.items[i]), true, {0}});
}
