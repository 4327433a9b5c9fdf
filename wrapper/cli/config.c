#include "wrapper/cli/cli.h"

#include "wrapper/message.h"

#include <stdio.h>

static void print_value(struct arena *arena, enum setting_id id, const char *value,
                        const char *origin) {
    if (setting_is_secret(id) && *value)
        value = arena_format(arena, "%.*s=<hidden>", (int)strcspn(value, "="), value);
    const char *line = arena_format(arena, "%s = %s", setting_name(id), value);
    printf("%-40s (%s)\n", printable(arena, line), printable(arena, origin));
}

int cli_config(const struct cli *cli, struct strvec arguments) {
    struct arena *arena = cli->arena;
    (void)arguments;
    for (int id = 0; id < SETTING_COUNT; id++) {
        const struct setting *setting = &cli->settings->of[id];
        const char *origin = !setting->origin ? "default"
                             : setting->line
                                 ? arena_format(arena, "%s:%d", setting->origin, setting->line)
                                 : arena_concat(arena, "environment, ", setting->origin);
        struct strvec values = strvec_split(arena, setting->text, '\n');
        for (size_t i = 0; i < values.count; i++)
            print_value(arena, id, values.items[i], origin);
    }
    if (cli->settings->withheld_from)
        say(arena,
            "your credentials are not sent, since %s chose the server; to send them, add its "
            "address to trusted_remotes",
            cli->settings->withheld_from);
    return 0;
}
