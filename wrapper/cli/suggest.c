#include "wrapper/cli/cli.h"

#include "wrapper/print/message.h"

int cli_suggest(const struct cli *cli, struct strvec arguments) {
    (void)arguments;
    say(cli->arena, "no failed step is on record");
    return 1;
}
