/* Whether programs can be observed here, found out by observing one in each way. */
#include "wrapper/cli/doctor/doctor.h"

#include "wrapper/observe/observers.h"

void doctor_check_observer(struct doctor *doctor) {
    static const char remedy[] = "use Linux 5.5 or later, outside any other seccomp listener; in a "
                                 "container, allow seccomp, ptrace and process_vm_readv";
    const struct cli *cli = doctor->cli;
    struct arena *arena = cli->arena;
    const char *setting = doctor_setting(doctor, SETTING_OBSERVER);
    uint64_t choice = cli->settings->of[SETTING_OBSERVER].number;
    bool works = observer_best()->works(&cli->call->step, false);
    if (choice == OBSERVER_COMPILER)
        doctor_note(doctor, "observer",
                    arena_format(arena, "only plain compiles are cached, and slowly (%s)", setting),
                    works ? "seccomp works here: set observer = auto" : remedy);
    else if (!works && choice == OBSERVER_SECCOMP)
        doctor_problem(
            doctor, "observer",
            arena_format(arena, "seccomp does not work here, so nothing is cached (%s)", setting),
            arena_concat(arena, "set observer = auto; or ", remedy));
    else if (!works)
        doctor_note(doctor, "observer",
                    "seccomp does not work here, so plain compiles at most are cached, and slowly",
                    remedy);
    else if (!observer_best()->works(&cli->call->step, true))
        doctor_note(doctor, "observer",
                    "seccomp works but ptrace does not, so scripts and unknown programs are not "
                    "observed",
                    "allow ptrace, and run the build outside any debugger or strace");
    else
        doctor_ok(doctor, "observer", "seccomp and ptrace work, so any step can be observed");
}
