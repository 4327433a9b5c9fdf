#include "wrapper/report/timeline.h"

#include "cache/util/paths.h"
#include "wrapper/report/html.h"

enum {
    MOST_LANES = 64,
    MOST_BARS = 2000, /* More than MOST_LANES * KIND_COUNT * 2, which merging cannot go below. */
    MOST_TICKS = 8,
    /* In pixels. */
    AXIS_HEIGHT = 22,
    TALLEST_LANE = 26,
    LOWEST_LABELLED_LANE = 16,
    TALLEST_CHART = 384,
};
/* In hundredths of the width. */
static const double narrowest_bar = 0.12, narrowest_labelled_bar = 4.5, last_labelled_tick = 93;

static const struct {
    const char *class, *one, *many;
} kinds[KIND_COUNT] = {
    [KIND_HIT] = {"hit", "hit", "hits"},
    [KIND_REMOTE_HIT] = {"remote-hit", "remote hit", "remote hits"},
    [KIND_MISS] = {"miss", "miss", "misses"},
    [KIND_REMOTE_RUN] = {"remote-run", "miss run remotely", "misses run remotely"},
    [KIND_BYPASS] = {"bypass", "bypass", "bypasses"},
};

struct bar {
    const struct build_event *first;
    size_t steps;
    uint64_t end_us;
    unsigned lane;
};

struct chart {
    struct buffer *page;
    const struct build *build;
    uint64_t span_us;
    unsigned char *lanes; /* For each event. */
    unsigned lane_count, lane_height;
    struct bar *bars;
    size_t bar_count;
};

const char *kind_class(enum kind kind) {
    return kinds[kind].class;
}

/* Each step takes the first free lane, or with none left the one that is free soonest. */
static void assign_lanes(struct chart *chart) {
    uint64_t busy_until[MOST_LANES] = {0};
    for (size_t i = 0; i < chart->build->count; i++) {
        const struct build_event *event = &chart->build->events[i];
        unsigned lane = 0, soonest = 0;
        for (; lane < MOST_LANES && busy_until[lane] > event->start_us + CLOCK_SLACK_US; lane++)
            soonest = busy_until[lane] < busy_until[soonest] ? lane : soonest;
        lane = lane < MOST_LANES ? lane : soonest;
        busy_until[lane] = event->end_us > busy_until[lane] ? event->end_us : busy_until[lane];
        chart->lanes[i] = (unsigned char)lane;
        chart->lane_count = lane < chart->lane_count ? chart->lane_count : lane + 1;
    }
    unsigned height = TALLEST_CHART / (chart->lane_count ? chart->lane_count : 1);
    chart->lane_height = height < TALLEST_LANE ? height : TALLEST_LANE;
}

/* Steps that look alike share a bar if it stays under `grain_us`. False if there are too many. */
static bool make_bars(struct chart *chart, uint64_t grain_us) {
    struct bar *latest[MOST_LANES][KIND_COUNT][2] = {0};
    chart->bar_count = 0;
    for (size_t i = 0; i < chart->build->count; i++) {
        const struct build_event *event = &chart->build->events[i];
        struct bar **slot = &latest[chart->lanes[i]][event->kind][event->record.exit_code != 0];
        struct bar *bar = *slot;
        uint64_t end_us = bar && bar->end_us > event->end_us ? bar->end_us : event->end_us;
        if (bar && end_us - bar->first->start_us < grain_us) {
            bar->steps++;
            bar->end_us = end_us;
        } else if (chart->bar_count < MOST_BARS) {
            *slot = &chart->bars[chart->bar_count++];
            **slot = (struct bar){event, 1, event->end_us, chart->lanes[i]};
        } else {
            return false;
        }
    }
    return true;
}

static const char *describe(const struct chart *chart, const struct bar *bar, const char *file) {
    struct arena *arena = chart->page->arena;
    const struct record *record = &bar->first->record;
    enum kind kind = bar->first->kind;
    struct buffer text = {.arena = arena};
    const char *name = html_escape(arena, build_shorten(chart->build, file));
    if (bar->steps > 1)
        return arena_format(arena, "%s, starting with %s",
                            spell_amount(arena, bar->steps, kinds[kind].one, kinds[kind].many),
                            name);
    html(&text, "%s\n%s, %s", name, kinds[kind].one, spell_duration(arena, record->duration_us));
    if (record->waited_us)
        html(&text, ", of which %s waiting for memory", spell_duration(arena, record->waited_us));
    if (record->exit_code)
        html(&text, ", exit code %u", (unsigned)record->exit_code);
    const char *remarks[] = {record->why, record->fallback, record->trouble};
    for (size_t i = 0; i < COUNT(remarks); i++)
        if (*remarks[i])
            html(&text, "\n%s", html_escape(arena, remarks[i]));
    return buffer_text(&text);
}

static const char *place(const struct chart *chart, const struct bar *bar, uint64_t length_us) {
    double left = percentage(bar->first->start_us - chart->build->start_us, chart->span_us);
    double width = percentage(length_us, chart->span_us);
    width = width > narrowest_bar ? width : narrowest_bar;
    return arena_format(chart->page->arena, "x=\"%.2f%%\" y=\"%u\" width=\"%.2f%%\" height=\"%u\"",
                        left + width < 100 ? left : 100 - width,
                        AXIS_HEIGHT + bar->lane * chart->lane_height, width,
                        chart->lane_height - (chart->lane_height < LOWEST_LABELLED_LANE ? 1 : 3));
}

static void draw_bar(const struct chart *chart, const struct bar *bar) {
    struct buffer *page = chart->page;
    const struct record *record = &bar->first->record;
    const char *file = event_file(page->arena, bar->first);
    uint64_t length_us = bar->end_us - bar->first->start_us;
    const char *area = place(chart, bar, length_us);
    html(page, "<rect class=\"%s%s\" %s><title>%s</title></rect>\n", kind_class(bar->first->kind),
         record->exit_code ? " failed" : "", area, describe(chart, bar, file));
    if (bar->steps > 1)
        return;
    if (percentage(record->waited_us, chart->span_us) >= narrowest_bar)
        html(page, "<rect class=\"wait\" %s/>\n", place(chart, bar, record->waited_us));
    if (chart->lane_height >= LOWEST_LABELLED_LANE &&
        percentage(length_us, chart->span_us) >= narrowest_labelled_bar)
        html(page, "<svg class=\"label\" %s><text x=\"5\" y=\"50%%\">%s</text></svg>\n", area,
             html_escape(page->arena, path_name(file)));
}

static uint64_t tick_interval(uint64_t span_us) {
    static const uint64_t round_ms[] = {
        1,    2,     5,     10,    20,    50,     100,    200,    500,    1000,    2000,
        5000, 10000, 15000, 30000, 60000, 120000, 300000, 600000, 900000, 1800000, 3600000};
    uint64_t interval = 0;
    for (size_t i = 0; !interval || span_us / interval >= MOST_TICKS; i++)
        interval = i < COUNT(round_ms) ? round_ms[i] * 1000 : 2 * interval;
    return interval;
}

static void draw_axis(const struct chart *chart) {
    uint64_t interval = tick_interval(chart->span_us);
    for (uint64_t tick = 0; tick <= chart->span_us / interval; tick++) {
        double left = percentage(tick * interval, chart->span_us);
        html(chart->page, "<line x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"100%%\"/>", left, left);
        if (left < last_labelled_tick)
            html(chart->page, "<text x=\"%.2f%%\" dx=\"4\" y=\"12\">%s</text>\n", left,
                 spell_duration(chart->page->arena, tick * interval));
    }
}

static void write_legend(struct buffer *page, const struct build *build) {
    static const char item[] = "<li><i class=\"%s\"></i>%s</li>";
    struct arena *arena = page->arena;
    html(page, "<ul class=\"legend\">");
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (build->kinds[kind])
            html(page, item, kinds[kind].class,
                 spell_amount(arena, build->kinds[kind], kinds[kind].one, kinds[kind].many));
    if (build->failures)
        html(page, item, "failed", spell_amount(arena, build->failures, "failed", "failed"));
    if (build->waited_us)
        html(page, item, "miss wait",
             arena_concat(arena, spell_duration(arena, build->waited_us), " waiting for memory"));
    html(page, "</ul>\n");
}

void timeline_write(struct buffer *page, const struct build *build) {
    struct chart chart = {page, build, build->end_us - build->start_us,
                          ARENA_NEW(page->arena, unsigned char, build->count),
                          .bars = ARENA_NEW(page->arena, struct bar, MOST_BARS)};
    assign_lanes(&chart);
    uint64_t grain_us = 0;
    while (!make_bars(&chart, grain_us))
        grain_us += grain_us / 4 + chart.span_us / MOST_BARS + 1;
    html(page, "<svg class=\"timeline\" height=\"%u\" role=\"img\" aria-label=\"Timeline\">\n",
         AXIS_HEIGHT + chart.lane_count * chart.lane_height);
    draw_axis(&chart);
    /* Where bars overlap, the rarer kinds end up on top, and failures above all. */
    for (int layer = 0; layer <= KIND_COUNT; layer++)
        for (const struct bar *bar = chart.bars; bar < chart.bars + chart.bar_count; bar++)
            if ((bar->first->record.exit_code ? KIND_COUNT : (int)bar->first->kind) == layer)
                draw_bar(&chart, bar);
    html(page, "</svg>\n");
    write_legend(page, build);
}
