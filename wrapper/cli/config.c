#include "wrapper/cli/cli.h"

#include "cache/config/spelling.h"
#include "wrapper/print/message.h"

#include <stdio.h>

/* A token that was typed with no name has its start where the name would be. */
static const char *without_secret(struct arena *arena, const char *pair) {
    const char *name = arena_copy(arena, pair, strcspn(pair, "="));
    bool has_value = strlen(pair) > strlen(name) + 1;
    return has_value && spelling_is_words(name) ? arena_concat(arena, name, "=<hidden>")
                                                : "<hidden>";
}

static void print_value(struct arena *arena, enum setting_id id, const char *value,
                        const char *origin) {
    if (setting_is_secret(id) && *value)
        value = without_secret(arena, value);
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
        if (id == SETTING_DIR && cli->settings->network_dir)
            origin = arena_format(arena, "default, since %s is on a network file system",
                                  cli->settings->network_dir);
        struct strvec values = strvec_split(arena, setting->text, '\n');
        for (size_t i = 0; i < values.count; i++)
            print_value(arena, id, values.items[i], origin);
    }
    for (size_t i = 0; i < cli->settings->warnings.count; i++)
        say(arena, "%s", cli->settings->warnings.items[i]);
    if (cli->settings->withheld)
        say(arena, "%s; to send them, add its address to trusted_remotes", cli->settings->withheld);
    return 0;
}
