#include "wrapper/cli/report/history.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/step/places.h"

#include <stdlib.h>

enum {
    IDLE_US = 30 * 1000 * 1000,
    /* With fewer, someone is trying one command again and again, and that is one build. */
    LEAST_OUTPUTS = 5,
};

struct loader {
    struct arena *arena;
    struct history *history;
    struct build_event *events;
    size_t count;
    size_t *cuts; /* Where the journal itself shows that a build starts. */
    size_t cut_count;
};

/* What follows Bazel's ".../execroot/WORKSPACE", or NULL. */
static const char *below_execroot(const char *path) {
    const char *at = places_from_execroot(path), *name = at ? strchr(at + 1, '/') + 1 : NULL;
    return name ? name + strcspn(name, "/") : NULL;
}

const char *event_path(struct arena *arena, const struct build_event *event, const char *path) {
    if (!*event->record.cwd)
        return path;
    const char *whole = path_tidy(arena, event->record.cwd, path), *below = below_execroot(whole);
    return below && *below ? below + 1 : whole;
}

const char *event_file(struct arena *arena, const struct build_event *event) {
    const char *name = record_file(&event->record);
    return !*name ? "(no file)" : !strcmp(name, "-") ? "(stdin)" : event_path(arena, event, name);
}

const char *build_shorten(const struct build *build, const char *path) {
    const char *below = *build->folder ? path_below(path, build->folder) : NULL;
    return below && *below ? below + 1 : path;
}

static enum kind kind_of(const struct record *record) {
    if (record->outcome == OUTCOME_HIT)
        return record->extra_counters & (1U << COUNTER_REMOTE_HITS) ? KIND_REMOTE_HIT : KIND_HIT;
    if (record->outcome == OUTCOME_BYPASS)
        return KIND_BYPASS;
    return record->extra_counters & (1U << COUNTER_REMOTE_EXECUTIONS) ? KIND_REMOTE_RUN : KIND_MISS;
}

static void take(const struct record *record, void *context) {
    struct loader *loader = context;
    uint64_t end_us = record->time_ms * 1000;
    if (record->outcome == OUTCOME_NOTE && *record->trouble)
        strvec_push(loader->arena, &loader->history->agent_troubles, record->trouble);
    if (record->outcome == OUTCOME_ZERO ||
        (record_is_call(record) && loader->count &&
         end_us + IDLE_US < loader->events[loader->count - 1].end_us))
        *ARENA_PUSH(loader->arena, loader->cuts, loader->cut_count) = loader->count;
    if (!record_is_call(record))
        return;
    struct build_event *event = ARENA_PUSH(loader->arena, loader->events, loader->count);
    *event = (struct build_event){*record, kind_of(record), 0, end_us};
    if (record->duration_us < end_us)
        event->start_us = end_us - record->duration_us;
    if (record->waited_us > record->duration_us)
        event->record.waited_us = record->duration_us;
}

static const char *widen(struct arena *arena, const char *folder, const char *path) {
    while (folder[1] && !path_below(path, folder))
        folder = path_parent(arena, folder);
    return folder;
}

static const char *common_folder(struct arena *arena, const struct build_event *events,
                                 size_t count) {
    const char *folder = NULL;
    for (const struct build_event *event = events; event < events + count; event++) {
        const char *cwd = event->record.cwd, *source = event->record.source;
        if (*cwd != '/' || below_execroot(cwd))
            continue;
        folder = widen(arena, folder ? folder : cwd, cwd);
        if (*source == '/' || *source == '.') {
            const char *wider = widen(arena, folder, path_tidy(arena, cwd, source));
            /* Not for one stray file under /tmp or /usr. */
            folder = strchr(wider + 1, '/') ? wider : folder;
        }
    }
    return folder && folder[1] ? folder : "";
}

static struct build sum_up(struct arena *arena, const struct build_event *events, size_t count) {
    struct build build = {events, count, UINT64_MAX, .folder = common_folder(arena, events, count)};
    for (const struct build_event *event = events; event < events + count; event++) {
        const struct record *record = &event->record;
        build.start_us = event->start_us < build.start_us ? event->start_us : build.start_us;
        build.end_us = event->end_us > build.end_us ? event->end_us : build.end_us;
        build.kinds[event->kind]++;
        build.failures += record->exit_code != 0;
        build.saved_us += record->saved_us;
        build.waited_us += record->waited_us;
        if (record->outcome != OUTCOME_HIT)
            build.compiling_us += record->duration_us - record->waited_us;
    }
    return build;
}

/* NULL for a probe or a query, which a single build may well repeat. */
static const char *lasting_output(struct arena *arena, const struct build_event *event) {
    const char *name = *event->record.output ? event->record.output : event->record.source;
    const char *path = *name ? event_path(arena, event, name) : "-";
    bool passes =
        matches_any(path_name(path), "- null conftest* conftst* libconftest*") ||
        matches_any(path, "*/CMakeTmp/* */CMakeScratch/* */CompilerId* */meson-private/*");
    return passes ? NULL : path;
}

/* How many of the events make up the first build. */
static size_t first_build_length(jmp_buf *on_exhaustion, const struct build_event *events,
                                 size_t count) {
    struct arena arena = {.on_exhaustion = on_exhaustion};
    struct table made = {0};
    size_t length = 0, outputs = 0, before_probes = 0;
    for (uint64_t busy_until = events->end_us; length < count; length++) {
        const struct build_event *event = &events[length];
        if (event->start_us > busy_until + IDLE_US)
            break;
        const char *output = lasting_output(&arena, event);
        if (output && !table_get(&made, bytes_of(output))) {
            table_put(&arena, &made, bytes_of(output), &made);
            outputs++;
        } else if (output && outputs >= LEAST_OUTPUTS &&
                   event->start_us + CLOCK_SLACK_US >= busy_until) {
            /* The probes just before it are the next build's configure step. */
            length = before_probes;
            break;
        }
        before_probes = output ? length + 1 : before_probes;
        busy_until = event->end_us > busy_until ? event->end_us : busy_until;
    }
    arena_release(&arena);
    return length;
}

static int by_start(const void *first, const void *second) {
    const struct build_event *a = first, *b = second;
    return (a->start_us > b->start_us) - (a->start_us < b->start_us);
}

static void split(struct loader *loader, size_t from, size_t to) {
    struct arena *arena = loader->arena;
    struct history *history = loader->history;
    if (from < to)
        qsort(loader->events + from, to - from, sizeof *loader->events, by_start);
    for (size_t length; from < to; from += length) {
        length = first_build_length(arena->on_exhaustion, loader->events + from, to - from);
        *ARENA_PUSH(arena, history->builds, history->build_count) =
            sum_up(arena, loader->events + from, length);
    }
}

struct history history_load(const struct folder *folder) {
    struct history history = {0};
    struct loader loader = {.arena = folder->arena, .history = &history};
    journal_scan_history(folder, take, &loader);
    if (!loader.count)
        return history;
    for (size_t i = 0; i <= loader.cut_count; i++)
        split(&loader, i ? loader.cuts[i - 1] : 0,
              i < loader.cut_count ? loader.cuts[i] : loader.count);
    history.whole = sum_up(loader.arena, loader.events, loader.count);
    return history;
}
