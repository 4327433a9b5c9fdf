/* Whether programs can be observed here, found out by observing one in each way. */
#include "wrapper/cli/doctor/local.h"

#include "wrapper/compiler/program.h"

/* A listener serves only programs that it knows, so one of those is needed to try it. */
static const char *known_program(struct memo *memo) {
    static const char *const names[] = {"as", "ld", "cc", "gcc", "clang"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *path =
            program_search(memo->folder->arena, names[i], program_search_path(), NULL, NULL);
        if (path && program_is_known(program_traits(memo, path)))
            return path;
    }
    return NULL;
}

static bool can_observe(const struct cli *cli, enum method method) {
    struct arena *arena = cli->arena;
    struct store nowhere;
    store_init(&nowhere, folder_at(arena, "", 0));
    const char *known = known_program(&nowhere.memo), *path = known ? known : "/bin/sh";
    const char *const version[] = {"--version", NULL}, *const nothing[] = {"-c", ":", NULL};
    struct step step = cli->call->step;
    step.store = &nowhere;
    step.compiler = (struct compiler){path, path, NULL};
    step.cwd = step.cwd ? step.cwd : "/";
    struct capture capture = capture_new(arena, true);
    struct launch launch = step_launch(&step, strvec_of(arena, known ? version : nothing));
    struct report report;
    launch.method = known ? method : METHOD_TRACE;
    launch.capture = &capture;
    run_program(arena, &launch, &report);
    capture_release(&capture);
    return report_succeeded(&report) && report.bypass.reason != REASON_UNREADABLE;
}

void doctor_check_observer(struct doctor *doctor) {
    static const char remedy[] = "use Linux 5.5 or later, outside any other seccomp listener; in a "
                                 "container, allow seccomp, ptrace and process_vm_readv";
    const struct cli *cli = doctor->cli;
    struct arena *arena = cli->arena;
    const char *setting = doctor_setting(doctor, SETTING_OBSERVER);
    uint64_t choice = cli->settings->of[SETTING_OBSERVER].number;
    bool listens = can_observe(cli, METHOD_LISTEN);
    if (choice == OBSERVER_COMPILER)
        doctor_note(doctor, "observer",
                    arena_format(arena, "only plain compiles are cached, and slowly (%s)", setting),
                    listens ? "seccomp works here: set observer = auto" : remedy);
    else if (!listens && choice == OBSERVER_SECCOMP)
        doctor_problem(
            doctor, "observer",
            arena_format(arena, "seccomp does not work here, so nothing is cached (%s)", setting),
            arena_concat(arena, "set observer = auto; or ", remedy));
    else if (!listens)
        doctor_note(doctor, "observer",
                    "seccomp does not work here, so plain compiles at most are cached, and slowly",
                    remedy);
    else if (!can_observe(cli, METHOD_TRACE))
        doctor_note(doctor, "observer",
                    "seccomp works but ptrace does not, so scripts and unknown programs are not "
                    "observed",
                    "allow ptrace, and run the build outside any debugger or strace");
    else
        doctor_ok(doctor, "observer", "seccomp and ptrace work, so any step can be observed");
}
