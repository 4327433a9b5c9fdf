/* `ccshim doctor`: checks the setup and says how to fix what is wrong. Each check reports through
 * doctor_ok, doctor_note or doctor_problem, which print one line and, if there is one, the fix. */
#ifndef WRAPPER_CLI_DOCTOR_DOCTOR_H
#define WRAPPER_CLI_DOCTOR_DOCTOR_H

#include "wrapper/cli/common/context.h"

int cli_doctor(const struct cli *cli, struct strvec arguments);

struct doctor {
    const struct cli *cli;
    size_t problems;
};

/* `topic` is one word, such as "cache". */
void doctor_ok(struct doctor *doctor, const char *topic, const char *finding);
/* Worth knowing, but builds work as they should: it does not change the exit code. */
void doctor_note(struct doctor *doctor, const char *topic, const char *finding, const char *fix);
void doctor_problem(struct doctor *doctor, const char *topic, const char *finding, const char *fix);

/* The agent, the remote cache and remote execution: remote.c. */
void doctor_check_remote(struct doctor *doctor);

#endif
