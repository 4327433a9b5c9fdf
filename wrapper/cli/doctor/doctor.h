/* `ccshim doctor`: checks the setup and says how to fix what is wrong. Each check reports through
 * doctor_ok, doctor_note or doctor_problem, which print one line and, if there is one, the fix. */
#pragma once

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

/* The larger checks. Those before the remote's change neither the cache nor its counters. */
void doctor_check_settings(struct doctor *doctor);
/* `operands` are compilers to check beside those that the settings name. */
void doctor_check_compilers(struct doctor *doctor, struct strvec operands);
void doctor_check_links(struct doctor *doctor);
void doctor_check_cache(struct doctor *doctor);
/* The agent, the remote cache and remote execution. */
void doctor_check_remote(struct doctor *doctor);

/* Such as "cc = gcc, from CCSHIM_CC". */
const char *doctor_setting(const struct doctor *doctor, enum setting_id id);

/* What came of compiling a small file twice, through a cache that is then thrown away. */
struct trial {
    const char *identity; /* Such as "gcc 12.2.0", or "" if it is unknown. */
    const char *failure;  /* Why it did not compile, or NULL. */
    const char *obstacle; /* Why the trial itself could not be made, or NULL. */
    struct record last;   /* Of the second call. Zero, with NULL text, if that was not made. */
};

/* `extension` chooses the language, as in ".cc". */
struct trial doctor_try(const struct cli *cli, const struct compiler *compiler,
                        const char *extension);
