/* ccshim's own commands. Each returns the exit code: 0, 1 for a failure, or 2 for bad usage. */
#ifndef WRAPPER_CLI_CLI_H
#define WRAPPER_CLI_CLI_H

#include "wrapper/pipeline/attempt.h"

struct cli {
    struct arena *arena;
    const struct settings *settings;
    struct store *store;
    struct call *call; /* With no compiler yet. */
};

/* Whether the word is for cli_run, rather than the name of a compiler. */
bool cli_knows(const char *word);
int cli_run(const struct cli *cli, struct strvec words);

/* `arguments` follow the command's name, and have been checked against its table row. */
int cli_stats(const struct cli *cli, struct strvec arguments);
int cli_why(const struct cli *cli, struct strvec arguments);
int cli_explain(const struct cli *cli, struct strvec arguments);
int cli_rules(const struct cli *cli, struct strvec arguments);
int cli_config(const struct cli *cli, struct strvec arguments);
int cli_doctor(const struct cli *cli, struct strvec arguments);
int cli_agent(const struct cli *cli, struct strvec arguments);
int cli_bazel_init(const struct cli *cli, struct strvec arguments);
int cli_report(const struct cli *cli, struct strvec arguments);
int cli_verify(const struct cli *cli, struct strvec arguments);
int cli_trim(const struct cli *cli, struct strvec arguments);
int cli_clear(const struct cli *cli, struct strvec arguments);

/* Such as "1.5 GiB". */
const char *format_size(struct arena *arena, uint64_t bytes);

#endif
