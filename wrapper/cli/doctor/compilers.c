/* Whether each compiler can be found, compiles, and is cached. */
#include "wrapper/cli/doctor/doctor.h"

#include "cache/util/paths.h"

struct candidate {
    const char *name;
    const char *role;      /* Where the name came from. */
    const char *extension; /* Of the file to try. */
    bool is_wanted;        /* The user asked for it, so its faults are problems. */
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

static const char *fix_for_bypass(enum reason reason) {
    switch (reason) {
    case REASON_OTHER_CACHE:
        return "take the other cache's folder off PATH, or name the real compiler in full";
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
        return "if it is a script, name the compiler that it runs instead; "
               "docs/caching.md lists what is never cached";
    }
}

static void try_out(struct checker *checker, const struct candidate *candidate,
                    const struct compiler *compiler) {
    struct arena *arena = checker->arena;
    struct trial trial = doctor_try(checker->doctor->cli, compiler, candidate->extension);
    const char *who = arena_format(arena, "%s (%s%s%s)", compiler->path, trial.identity,
                                   *trial.identity ? "; " : "", candidate->role);
    if (trial.obstacle || (!trial.failure && !trial.last.why))
        complain(checker, candidate,
                 arena_format(arena, "%s could not be tried: %s", who,
                              trial.obstacle ? trial.obstacle : "nothing could be recorded"),
                 "set TMPDIR to a writable folder with room, and check `ulimit -a`");
    else if (trial.failure)
        complain(checker, candidate,
                 arena_format(arena, "%s cannot compile a small %s file: %s", who,
                              candidate->extension, trial.failure),
                 arena_format(arena,
                              "if `%s -c` fails by itself too, repair it or name another compiler; "
                              "if not, `ccshim explain` shows the rules that change the command",
                              compiler->name));
    else if (trial.last.outcome != OUTCOME_HIT)
        complain(checker, candidate,
                 arena_format(arena, "%s compiles, but is not cached: %s", who, trial.last.why),
                 checker->doctor->cli->call->step.cwd ? fix_for_bypass(trial.last.reason)
                                                      : "run it in a folder that exists");
    else
        doctor_ok(checker->doctor, "compiler",
                  arena_concat(arena, who, " compiles, and then hits"));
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
        const char *mark = arena_format(arena, "%d%s", candidate->is_wanted, compiler.path);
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
    struct candidate candidate = {setting->text, doctor_setting(checker->doctor, id), extension,
                                  id == SETTING_CC || (setting->origin && *setting->text)};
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

void doctor_check_compilers(struct doctor *doctor, struct strvec operands) {
    struct checker checker = {.doctor = doctor, .arena = doctor->cli->arena};
    store_init(&checker.nowhere, folder_at(checker.arena, "", 0));
    check_drop_in(&checker, "ccshim-cc", SETTING_CC, ".c", operands);
    check_drop_in(&checker, "ccshim-c++", SETTING_CXX, ".cc", operands);
    check_drop_in(&checker, "ccshim-nvcc", SETTING_NVCC, ".cu", operands);
    check_drop_in(&checker, "ccshim-computecpp", SETTING_COMPUTECPP, ".cc", operands);

    const char *setting = doctor->cli->settings->of[SETTING_FALLBACK].text;
    struct strvec fallbacks = {0};
    if (strcmp(setting, "off") != 0)
        response_split(checker.arena, bytes_of(setting), &fallbacks);
    for (size_t i = 0; i < fallbacks.count; i++)
        check(&checker,
              &(struct candidate){fallbacks.items[i], doctor_setting(doctor, SETTING_FALLBACK),
                                  extension_for(fallbacks.items[i]), true});
    for (size_t i = 0; i < operands.count; i++)
        if (!matches_any(path_name(operands.items[i]),
                         "ccshim-cc ccshim-c++ ccshim-nvcc ccshim-computecpp"))
            check(&checker, &(struct candidate){operands.items[i], "as asked",
                                                extension_for(operands.items[i]), true});
}
