#include "wrapper/cli/cli.h"

#include "wrapper/message.h"

#include <stdio.h>

int cli_config(const struct cli *cli, struct strvec arguments) {
    struct arena *arena = cli->arena;
    (void)arguments;
    for (int id = 0; id < SETTING_COUNT; id++) {
        const struct setting *setting = &cli->settings->of[id];
        const char *origin = !setting->origin ? "default"
                             : setting->line
                                 ? arena_format(arena, "%s:%d", setting->origin, setting->line)
                                 : arena_concat(arena, "environment, ", setting->origin);
        const char *line = arena_format(arena, "%s = %s", setting_name(id), setting->text);
        printf("%-40s (%s)\n", printable(arena, line), printable(arena, origin));
    }
    return 0;
}
