#include "wrapper/cli/cli.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/pipeline/call_record.h"
#include "wrapper/print/message.h"
#include "wrapper/step/places.h"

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

/* The part of a relative name that holds from any folder. */
static const char *without_dots(const char *path) {
    for (const char *rest; (rest = after_prefix(path, "./")) || (rest = after_prefix(path, "../"));)
        path = rest;
    return path;
}

static void consider_name(struct query *query, const struct record *record, const char *name) {
    struct arena *arena = query->arena;
    /* The file may have been asked for through a link, as libx.so is for libx.so.1. */
    if (!*name || (strcmp(path_name(name), path_name(query->file)) != 0 &&
                   strcmp(path_name(name), path_name(query->absolute)) != 0))
        return;
    /* Bazel's sandbox is gone by now, but names in it are as in the workspace. */
    bool is_in_workspace = *name != '/' && places_from_execroot(record->cwd) &&
                           has_suffix(query->absolute, arena_concat(arena, "/", name));
    if (!strcmp(resolved(arena, record->cwd, name), query->absolute))
        query->exact = *record;
    else if (is_in_workspace || has_suffix(path_tidy(arena, record->cwd, name),
                                           arena_concat(arena, "/", without_dots(query->file))))
        query->near = *record;
}

static void consider(const struct record *record, void *context) {
    struct query *query = context;
    if (!record_is_call(record))
        return;
    if (!query->file) {
        query->exact = *record;
        return;
    }
    /* Asked about an object, one means the step that made it, not a link that starts with it. */
    if (!is_link_input(record->source) || !*record->output)
        consider_name(query, record, record->source);
    consider_name(query, record, record->output);
    struct strvec others = {0};
    if (*record->other_files)
        others = strvec_split(query->arena, record->other_files, '\n');
    for (size_t i = 0; i < others.count; i++)
        consider_name(query, record, others.items[i]);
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
    if (!query.exact.why)
        journal_scan_history(&cli->store->folder, consider, &query);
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
