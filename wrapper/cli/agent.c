#include "wrapper/cli/cli.h"

#include "wrapper/message.h"

int cli_agent(const struct cli *cli, struct strvec arguments) {
    (void)arguments;
    say(cli->arena, "this command is not built yet");
    return 1;
}
