/* Runs ccshim's own commands, such as `ccshim stats`. To add one, write its function (see
 * common/context.h) and give it a row in the table in cli.c, which also makes the help text. */
#pragma once

#include "wrapper/cli/common/context.h"

/* Whether the word is for cli_run, rather than the name of a compiler. */
bool cli_knows(const char *word);
int cli_run(const struct cli *cli, struct strvec words);

/* The commands in this folder. `arguments` have been checked against the command's row. */
int cli_stats(const struct cli *cli, struct strvec arguments);
int cli_why(const struct cli *cli, struct strvec arguments);
int cli_explain(const struct cli *cli, struct strvec arguments);
int cli_suggest(const struct cli *cli, struct strvec arguments);
int cli_rules(const struct cli *cli, struct strvec arguments);
int cli_config(const struct cli *cli, struct strvec arguments);
int cli_agent(const struct cli *cli, struct strvec arguments);
int cli_verify(const struct cli *cli, struct strvec arguments);
int cli_trim(const struct cli *cli, struct strvec arguments);
int cli_clear(const struct cli *cli, struct strvec arguments);
