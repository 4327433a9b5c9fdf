/* Whether the compiles of the Bazel workspace around the working directory go through ccshim. */
#include "wrapper/cli/doctor/doctor.h"

#include "wrapper/cli/bazel/bazelrc.h"
#include "wrapper/cli/bazel/check.h"

#include <errno.h>

extern char **environ;

void doctor_check_bazel(struct doctor *doctor) {
    static const char run_init[] = "run `ccshim bazel-init`";
    struct arena *arena = doctor->cli->arena;
    struct workspace ws;
    if (!workspace_find(arena, ".", &ws))
        return;
    if (!workspace_load_record(&ws)) {
        if (errno == ENOENT)
            doctor_note(doctor, "bazel",
                        arena_format(arena, "bazel-init has not set up the workspace %s", ws.root),
                        "run `ccshim bazel-init`, unless it uses ccshim_cc_toolchain");
        else
            doctor_problem(doctor, "bazel", ws.problem, run_init);
        return;
    }
    struct rc_choices choices = rc_read(&ws);
    for (size_t i = 0; i < choices.notes.count; i++)
        doctor_note(doctor, "bazel", choices.notes.items[i], NULL);
    struct check_report check = check_run(&ws, strvec_of(arena, (const char *const *)environ));
    if (check.verdict == CHECK_PASSED)
        doctor_ok(doctor, "bazel", check.finding);
    else if (check.verdict == CHECK_FAILED)
        doctor_problem(doctor, "bazel", check.finding, choices.importer ? check.remedy : run_init);
    else
        doctor_note(doctor, "bazel", arena_concat(arena, "not checked: ", check.finding),
                    check.remedy);
}
