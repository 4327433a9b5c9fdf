/* Whether programs can be observed here, found out by observing one in each way. */
#include "wrapper/cli/doctor/doctor.h"

#include "wrapper/observe/observers.h"
#include "wrapper/observe/seccomp/obstacle.h"

#define INFERRED "ccshim infers what gcc and clang read, and caches no other program"

#ifdef __linux__
static const char remedy[] = "use Linux 5.5 or later; in a container, allow seccomp and ptrace";
#else
static const char *const remedy = NULL;
#endif

static void note_tracer_alone(struct doctor *doctor) {
    static const char *const cases[][2] = {
        [LISTENER_REFUSED] = {"this kernel or container allows no seccomp listener",
                              "use Linux 5.5 or later; in a container, allow seccomp and "
                              "process_vm_readv"},
        [LISTENER_TAKEN] = {"another program holds the seccomp listener",
                            "run the build outside that program"},
        [LISTENER_TAKEN_BY_WSL] = {"WSL2 holds the seccomp listener, as it does for mirrored "
                                   "networking",
                                   "set networkingMode=nat in .wslconfig"},
        [LISTENER_LACKING_IN_GVISOR] = {"gVisor has no seccomp listener", NULL},
    };
    struct arena *arena = doctor->cli->arena;
    const char *const *found = cases[find_listener_obstacle()];
    doctor_note(doctor, "observer",
                arena_concat(arena, found[0],
                             ", so every step is observed with ptrace, which makes a miss slower"),
                found[1]);
}

void doctor_check_observer(struct doctor *doctor) {
    const struct cli *cli = doctor->cli;
    struct arena *arena = cli->arena;
    const char *setting = doctor_setting(doctor, SETTING_OBSERVER);
    uint64_t choice = cli->settings->of[SETTING_OBSERVER].number;
    bool listens = observer_best()->works(&cli->call->step, false);
    bool traces = observer_best()->works(&cli->call->step, true);
    if (choice == OBSERVER_COMPILER)
        doctor_note(doctor, "observer", arena_format(arena, INFERRED " (%s)", setting),
                    listens || traces ? "programs can be observed here: set observer = auto"
                                      : remedy);
    else if (listens && traces)
        doctor_ok(doctor, "observer", "seccomp and ptrace work, so any step can be observed");
    else if (listens)
        doctor_note(doctor, "observer",
                    "seccomp works but ptrace does not, so scripts and unknown programs are not "
                    "observed",
                    "allow ptrace, and run the build outside any debugger or strace");
    else if (traces)
        note_tracer_alone(doctor);
    else if (choice == OBSERVER_SECCOMP)
        doctor_problem(
            doctor, "observer",
            arena_format(arena, "neither seccomp nor ptrace works here, so nothing is cached (%s)",
                         setting),
            "set observer = auto");
    else
        doctor_note(doctor, "observer", "neither seccomp nor ptrace works here, so " INFERRED,
                    remedy);
}
