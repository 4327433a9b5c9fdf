/* Writes the report's tables: the files that took the most time and memory, the causes of
 * misses and the headers behind them, and the commonest rules, fallbacks, bypasses and remote
 * errors. */
#include "wrapper/cli/report/page.h"

#include "wrapper/cli/common/format.h"

#include <stdlib.h>

enum topic {
    SLOWEST,
    HUNGRIEST,
    CAUSES,
    HEADERS,
    RULES,
    FALLBACKS,
    BYPASSES,
    TROUBLES,
    TOPIC_COUNT
};

static const struct {
    const char *id, *title;
    const char *if_empty; /* NULL to leave it out then. */
    const char *name, *value;
    const char *(*spell)(struct arena *arena, uint64_t value);
    size_t most_rows;
} topics[TOPIC_COUNT] = {
    [SLOWEST] = {"slowest", "Slowest files", "No compiler had to run.", "File", "Longest run",
                 format_duration, 10},
    [HUNGRIEST] = {"hungriest", "Hungriest files", "No compiler ran on this machine.", "File",
                   "Peak memory", format_size, 10},
    [CAUSES] = {"causes", "Causes of misses", "No step missed.", "Cause", "Misses", format_count,
                10},
    [HEADERS] = {"headers", "Headers that caused the most misses", "No header caused a miss.",
                 "Header", "Misses", format_count, 10},
    [RULES] = {"rules", "Rules that fired", "No command needed mending.", "Rule", "Steps",
               format_count, 50},
    [FALLBACKS] = {"fallbacks", "Fallbacks", "No step needed one.", "What happened", "Steps",
                   format_count, 20},
    [BYPASSES] = {"bypasses", "Bypasses", "No step was bypassed.", "Reason", "Steps", format_count,
                  REASON_COUNT},
    [TROUBLES] = {"troubles", "Trouble with the remote", NULL, "Message", "Times", format_count,
                  10},
};

struct row {
    const char *name;
    const char *remark; /* May be NULL. */
    uint64_t value, cost_us;
};

struct ranking {
    struct table by_name;
    struct row **rows;
    size_t count;
};

struct tally {
    struct arena *arena;
    const struct build *build;
    const struct table *reasons;
    struct ranking of[TOPIC_COUNT];
};

static struct row *row_for(struct tally *tally, enum topic topic, const char *name) {
    struct ranking *ranking = &tally->of[topic];
    struct row *row = table_get(&ranking->by_name, bytes_of(name));
    if (!row) {
        row = ARENA_NEW(tally->arena, struct row, 1);
        row->name = name;
        table_put(tally->arena, &ranking->by_name, bytes_of(name), row);
        *ARENA_PUSH(tally->arena, ranking->rows, ranking->count) = row;
    }
    return row;
}

static void keep_largest(struct tally *tally, enum topic topic, const char *name, uint64_t value) {
    struct row *row = value ? row_for(tally, topic, name) : NULL;
    if (row && value > row->value)
        row->value = value;
}

static struct row *count_one(struct tally *tally, enum topic topic, const char *name) {
    struct row *row = row_for(tally, topic, name);
    row->value++;
    return row;
}

static void tally_run(struct tally *tally, const struct build_event *event) {
    const struct record *record = &event->record;
    const char *file = event_file(tally->arena, event);
    uint64_t working_us = record->duration_us - record->waited_us;
    keep_largest(tally, SLOWEST, build_shorten(tally->build, file), working_us);
    keep_largest(tally, HUNGRIEST, build_shorten(tally->build, file), record->peak_memory);
    const char *culprit =
        *record->culprit ? event_path(tally->arena, event, record->culprit) : file;
    if (strcmp(culprit, file) != 0 && !is_link_input(culprit))
        count_one(tally, HEADERS, build_shorten(tally->build, culprit))->cost_us += working_us;
    if (record->outcome == OUTCOME_MISS) {
        struct cause cause = {record->cause.kind,
                              build_shorten(tally->build, record->cause.subject)};
        count_one(tally, CAUSES, cause_text(tally->arena, cause))->cost_us += working_us;
    }
    if (record->outcome == OUTCOME_BYPASS) {
        /* A later version may know more reasons. */
        bool known = record->reason > REASON_NONE && record->reason < REASON_COUNT;
        struct row *row = count_one(tally, BYPASSES, known ? reason_name(record->reason) : "other");
        row->remark = record->why;
    }
}

static void tally_event(struct tally *tally, const struct build_event *event) {
    const struct record *record = &event->record;
    if (record->outcome != OUTCOME_HIT)
        tally_run(tally, event);
    if (*record->rules) {
        struct strvec names = strvec_split(tally->arena, record->rules, '\n');
        for (size_t i = 0; i < names.count; i++)
            count_one(tally, RULES, names.items[i])->remark =
                table_get(tally->reasons, bytes_of(names.items[i]));
    }
    if (*record->fallback)
        count_one(tally, FALLBACKS, record->fallback);
    if (*record->trouble)
        count_one(tally, TROUBLES, record->trouble);
}

static int by_rank(const void *first, const void *second) {
    const struct row *a = *(struct row *const *)first, *b = *(struct row *const *)second;
    return a->value != b->value ? (a->value < b->value ? 1 : -1) : strcmp(a->name, b->name);
}

static void write_cell_text(struct buffer *page, const char *tag, const char *text) {
    enum { LONGEST_SHOWN = 240 };
    const char *shown = abridge(page->arena, text, LONGEST_SHOWN);
    html(page, "<%s", tag);
    if (shown != text)
        html(page, " title=\"%s\"", html_escape(page->arena, text));
    html(page, ">%s</%s>", html_escape(page->arena, shown), tag);
}

static void write_row(struct buffer *page, enum topic topic, const struct row *row, uint64_t top) {
    struct arena *arena = page->arena;
    const char *remark = row->cost_us
                             ? arena_concat(arena, format_duration(arena, row->cost_us),
                                            topic == HEADERS ? " to compile again" : " to compile")
                             : row->remark;
    html(page, "<tr><td>");
    write_cell_text(page, "code", row->name);
    if (remark && *remark)
        write_cell_text(page, "small", remark);
    html(page, "</td><td><i style=\"width:%.1f%%\"></i></td><td>%s</td></tr>\n",
         percentage(row->value, top), topics[topic].spell(arena, row->value));
}

static void write_ranking(struct buffer *page, enum topic topic, struct ranking *ranking) {
    size_t most = topics[topic].most_rows;
    if (!ranking->count && !topics[topic].if_empty)
        return;
    html(page, "<section class=\"%s\"><h3>%s</h3>\n", topics[topic].id, topics[topic].title);
    if (!ranking->count) {
        html(page, "<p>%s</p></section>\n", topics[topic].if_empty);
        return;
    }
    qsort(ranking->rows, ranking->count, sizeof *ranking->rows, by_rank);
    html(page, "<table><thead><tr><th>%s</th><th colspan=\"2\">%s</th></tr></thead><tbody>\n",
         topics[topic].name, topics[topic].value);
    for (size_t i = 0; i < ranking->count && i < most; i++)
        write_row(page, topic, ranking->rows[i], ranking->rows[0]->value);
    html(page, "</tbody></table>");
    if (ranking->count > most)
        html(page, "<p>And %s more.</p>", format_count(page->arena, ranking->count - most));
    html(page, "</section>\n");
}

void tables_write(struct buffer *page, const struct build *build, const struct table *reasons,
                  struct strvec troubles) {
    struct arena arena = {.on_exhaustion = page->arena->on_exhaustion};
    struct tally tally = {.arena = &arena, .build = build, .reasons = reasons};
    for (size_t i = 0; i < build->count; i++)
        tally_event(&tally, &build->events[i]);
    for (size_t i = 0; i < troubles.count; i++)
        count_one(&tally, TROUBLES, troubles.items[i]);
    html(page, "<div class=\"tables\">\n");
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        write_ranking(page, topic, &tally.of[topic]);
    html(page, "</div>\n");
    arena_release(&arena);
}
