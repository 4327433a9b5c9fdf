#include "wrapper/cli/cli.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/pipeline/call_record.h"
#include "wrapper/print/message.h"

#include <stdio.h>

struct query {
    struct arena *arena;
    const char *file;          /* As typed, or NULL for any call. */
    const char *absolute;      /* The same from the working directory. */
    struct record exact, near; /* The latest for that very file, and for a path that ends so. */
};

static const char *resolved(struct arena *arena, const char *directory, const char *path) {
    return file_real_path(arena, path_tidy(arena, directory, path));
}

static void consider(const struct record *record, void *context) {
    struct query *query = context;
    const char *names[] = {record->source, record->output};
    if (!record_is_call(record))
        return;
    if (!query->file)
        query->exact = *record;
    /* Asked about an object, one means the step that made it, not a link that starts with it. */
    if (is_link_input(record->source) && *record->output)
        names[0] = "";
    for (size_t i = 0; query->file && i < COUNT(names); i++) {
        if (strcmp(path_name(names[i]), path_name(query->file)) != 0 || !*names[i])
            continue;
        if (!strcmp(resolved(query->arena, record->cwd, names[i]), query->absolute))
            query->exact = *record;
        else if (has_suffix(path_tidy(query->arena, record->cwd, names[i]),
                            arena_concat(query->arena, "/", query->file)))
            query->near = *record;
    }
}

int cli_why(const struct cli *cli, struct strvec arguments) {
    struct arena *arena = cli->arena;
    struct query query = {.arena = arena, .file = arguments.count ? arguments.items[0] : NULL};
    if (!cli_can_read(cli, "journal"))
        return 1;
    const char *unrecorded = cli_why_unrecorded(cli);
    if (unrecorded)
        say(arena, "your own calls are not on record, since %s", unrecorded);
    if (query.file)
        query.absolute =
            resolved(arena, cli->call->step.cwd ? cli->call->step.cwd : "/", query.file);
    journal_scan(&cli->store->folder, true, 0, consider, &query);
    journal_scan(&cli->store->folder, false, 0, consider, &query);
    const struct record *record = query.exact.why ? &query.exact : &query.near;
    if (!record->why) {
        say(arena, "no recent call%s%s is on record", query.file ? " for " : "",
            query.file ? query.file : "");
        return 1;
    }
    const char *name = *record_file(record) ? record_file(record) : "the latest call";
    const char *outcome =
        record->outcome == OUTCOME_BYPASS ? "bypassed" : outcome_name(record->outcome);
    printf("%s\n", printable(arena, arena_format(arena, "%s: %s%s%s", name, outcome,
                                                 *record->why ? ": " : "", record->why)));
    return 0;
}
