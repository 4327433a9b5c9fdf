/* The checks of `ccshim doctor` that need no remote. None changes the cache or its counters. */
#ifndef WRAPPER_CLI_DOCTOR_LOCAL_H
#define WRAPPER_CLI_DOCTOR_LOCAL_H

#include "wrapper/cli/doctor/doctor.h"

void doctor_check_settings(struct doctor *doctor);
/* `operands` are compilers to check beside those that the settings name. */
void doctor_check_compilers(struct doctor *doctor, struct strvec operands);
void doctor_check_links(struct doctor *doctor);
void doctor_check_observer(struct doctor *doctor);
void doctor_check_cache(struct doctor *doctor);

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

#endif
