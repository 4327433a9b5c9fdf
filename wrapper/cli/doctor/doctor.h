/* `ccshim doctor`: checks the setup and says how to fix what is wrong. Each check reports through
 * doctor_ok, doctor_note or doctor_problem, which print one line and, if there is one, the fix. */
#pragma once

#include "wrapper/cli/doctor/trial.h"

int cli_doctor(const struct cli *cli, struct strvec arguments);

struct doctor {
    const struct cli *cli;
    size_t problems;
    bool loses_hits; /* A note has told of needless misses that could be avoided. */
};

/* `topic` is one word, such as "cache". */
void doctor_ok(struct doctor *doctor, const char *topic, const char *finding);
/* Worth knowing, but builds work as they should: it does not change the exit code. */
void doctor_note(struct doctor *doctor, const char *topic, const char *finding, const char *fix);
void doctor_problem(struct doctor *doctor, const char *topic, const char *finding, const char *fix);

/* The larger checks. Those before the remote's change neither the cache nor its counters. */
void doctor_check_settings(struct doctor *doctor);
/* `operands` are compilers to check beside those that the settings, $CC and $CXX name. */
void doctor_check_compilers(struct doctor *doctor, struct strvec operands);
/* For a compiler that hits. `stored` is the compile that it hit on, in the checkout "first". With
 * `is_wanted`, a needless miss that has a remedy is a problem. */
void doctor_check_sharing(struct doctor *doctor, const struct trial *trial, const char *name,
                          bool is_wanted, const struct trial_outcome *stored);
/* For a C or C++ compiler that hits: compares it with the bare one. */
void doctor_self_test(struct doctor *doctor, const struct trial *trial, const char *name);
void doctor_check_links(struct doctor *doctor);
void doctor_check_cache(struct doctor *doctor);
void doctor_check_observer(struct doctor *doctor);
/* The agent, the remote cache and remote execution. */
void doctor_check_remote(struct doctor *doctor);
/* In a Bazel workspace: whether a compile there goes through ccshim. */
void doctor_check_bazel(struct doctor *doctor);

/* Such as "cc = gcc, from CCSHIM_CC". */
const char *doctor_setting(const struct doctor *doctor, enum setting_id id);
