/* Draws one build's steps against time, as SVG, with a bar for each step. A build that is too large
 * for that gets a column for each slice of time instead, whose height is the number of steps that
 * were running. */
#include "wrapper/cli/report/page.h"

#include "cache/util/paths.h"
#include "wrapper/cli/common/format.h"

enum {
    MOST_LANES = 64,
    MOST_BARS = 2000,
    SLICES = 200,
    MOST_TICKS = 8,
    /* In pixels. */
    AXIS_HEIGHT = 22,
    TALLEST_LANE = 26,
    LOWEST_LABELLED_LANE = 16,
    TALLEST_CHART = 384,
    COLUMNS_HEIGHT = 180,
    MARK_HEIGHT = 5,
};
/* In hundredths of the width. */
static const double narrowest_bar = 0.2, narrowest_labelled_bar = 4.5, last_labelled_tick = 93;

static const struct {
    const char *class, *one, *many;
} kinds[KIND_COUNT] = {
    [KIND_HIT] = {"hit", "hit", "hits"},
    [KIND_REMOTE_HIT] = {"remote-hit", "remote hit", "remote hits"},
    [KIND_MISS] = {"miss", "miss", "misses"},
    [KIND_REMOTE_RUN] = {"remote-run", "miss run remotely", "misses run remotely"},
    [KIND_BYPASS] = {"bypass", "bypass", "bypasses"},
};

struct chart {
    struct buffer *page;
    const struct build *build;
    uint64_t span_us;
    unsigned char lanes[MOST_BARS]; /* For each event. */
    unsigned lane_count, lane_height;
};

struct slice {
    uint64_t busy_us[KIND_COUNT];
    size_t started[KIND_COUNT], failures;
};

const char *kind_class(enum kind kind) {
    return kinds[kind].class;
}

/* Each step takes the first free lane. False if there are too many steps or too few lanes. */
static bool assign_lanes(struct chart *chart) {
    uint64_t busy_until[MOST_LANES] = {0};
    if (chart->build->count > MOST_BARS)
        return false;
    chart->lane_count = 1;
    for (size_t i = 0; i < chart->build->count; i++) {
        const struct build_event *event = &chart->build->events[i];
        unsigned lane = 0;
        while (busy_until[lane] > event->start_us + CLOCK_SLACK_US)
            if (++lane == MOST_LANES)
                return false;
        busy_until[lane] = event->end_us;
        chart->lanes[i] = (unsigned char)lane;
        chart->lane_count = lane < chart->lane_count ? chart->lane_count : lane + 1;
    }
    unsigned height = TALLEST_CHART / chart->lane_count;
    chart->lane_height = height < TALLEST_LANE ? height : TALLEST_LANE;
    return true;
}

static const char *describe(struct arena *arena, const struct build_event *event,
                            const char *file) {
    const struct record *record = &event->record;
    struct buffer text = {.arena = arena};
    html(&text, "%s\n%s, %s", html_escape(arena, file), kinds[event->kind].one,
         format_duration(arena, record->duration_us));
    if (record->waited_us)
        html(&text, ", of which %s waiting for memory", format_duration(arena, record->waited_us));
    if (record->exit_code)
        html(&text, ", exit code %u", (unsigned)record->exit_code);
    const char *remarks[] = {record->why, record->fallback, record->trouble};
    for (size_t i = 0; i < COUNT(remarks); i++)
        if (*remarks[i])
            html(&text, "\n%s", html_escape(arena, remarks[i]));
    return buffer_text(&text);
}

static const char *place(const struct chart *chart, size_t index, uint64_t length_us) {
    const struct build *build = chart->build;
    double left = percentage(build->events[index].start_us - build->start_us, chart->span_us);
    double width = percentage(length_us, chart->span_us);
    width = width > narrowest_bar ? width : narrowest_bar;
    return arena_format(chart->page->arena, "x=\"%.2f%%\" y=\"%u\" width=\"%.2f%%\" height=\"%u\"",
                        left + width < 100 ? left : 100 - width,
                        AXIS_HEIGHT + chart->lanes[index] * chart->lane_height, width,
                        chart->lane_height - (chart->lane_height < LOWEST_LABELLED_LANE ? 1 : 3));
}

static void draw_bar(const struct chart *chart, size_t index) {
    struct buffer *page = chart->page;
    const struct build_event *event = &chart->build->events[index];
    const char *file = build_shorten(chart->build, event_file(page->arena, event));
    uint64_t length_us = event->end_us - event->start_us, waited_us = event->record.waited_us;
    const char *area = place(chart, index, length_us);
    html(page, "<rect class=\"%s%s\" %s><title>%s</title></rect>\n", kind_class(event->kind),
         event->record.exit_code ? " failed" : "", area, describe(page->arena, event, file));
    if (percentage(waited_us, chart->span_us) >= narrowest_bar)
        html(page, "<rect class=\"wait\" %s/>\n", place(chart, index, waited_us));
    if (chart->lane_height >= LOWEST_LABELLED_LANE &&
        percentage(length_us, chart->span_us) >= narrowest_labelled_bar)
        html(page, "<svg class=\"label\" %s><text x=\"5\" y=\"50%%\">%s</text></svg>\n", area,
             html_escape(page->arena, path_name(file)));
}

/* A short step is drawn wider than it was, so the next in its lane would cover it. */
static void draw_bars(const struct chart *chart) {
    enum { WIDE, NARROW, NARROW_AND_FAILED, LAYER_COUNT };
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        for (size_t i = 0; i < chart->build->count; i++) {
            const struct build_event *event = &chart->build->events[i];
            bool is_wide =
                percentage(event->end_us - event->start_us, chart->span_us) >= narrowest_bar;
            if (layer == (is_wide ? WIDE : event->record.exit_code ? NARROW_AND_FAILED : NARROW))
                draw_bar(chart, i);
        }
    }
}

static void fill_slices(const struct build *build, uint64_t slice_us, struct slice *slices) {
    for (const struct build_event *event = build->events; event < build->events + build->count;
         event++) {
        uint64_t from = event->start_us - build->start_us, to = event->end_us - build->start_us;
        slices[from / slice_us].started[event->kind]++;
        slices[from / slice_us].failures += event->record.exit_code != 0;
        for (uint64_t piece; from < to; from += piece) {
            piece = slice_us - from % slice_us;
            piece = piece < to - from ? piece : to - from;
            slices[from / slice_us].busy_us[event->kind] += piece;
        }
    }
}

static double running_in(const struct slice *slice, uint64_t slice_us) {
    double running = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        running += (double)slice->busy_us[kind] / (double)slice_us;
    return running;
}

/* `scale` is in pixels for each microsecond of work. */
static void draw_column(struct buffer *page, const struct slice *slice, int index, double scale) {
    static const char box[] =
        "<rect class=\"%s\" x=\"%.1f%%\" y=\"%.1f\" width=\"%.1f%%\" height=\"%.1f\"/>";
    const double width = 100.0 / SLICES, lowest = 1.5;
    double top = AXIS_HEIGHT + COLUMNS_HEIGHT;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        double height = (double)slice->busy_us[kind] * scale;
        if (!slice->busy_us[kind])
            continue;
        height = height > lowest ? height : lowest;
        top -= height;
        html(page, box, kinds[kind].class, index * width, top, width, height);
    }
    if (slice->failures)
        html(page, box, "failed", index * width, AXIS_HEIGHT + COLUMNS_HEIGHT + 2.0, width,
             (double)MARK_HEIGHT);
}

static void draw_columns(const struct chart *chart) {
    struct buffer *page = chart->page;
    struct slice *slices = ARENA_NEW(page->arena, struct slice, SLICES);
    uint64_t slice_us = chart->span_us / SLICES + 1;
    double most = 1;
    fill_slices(chart->build, slice_us, slices);
    for (int i = 0; i < SLICES; i++)
        most = running_in(&slices[i], slice_us) > most ? running_in(&slices[i], slice_us) : most;
    for (int i = 0; i < SLICES; i++) {
        html(page, "<g><title>%.1f running at once", running_in(&slices[i], slice_us));
        for (int kind = 0; kind < KIND_COUNT; kind++)
            if (slices[i].started[kind])
                html(page, "\n%s started",
                     format_amount(page->arena, slices[i].started[kind], kinds[kind].one,
                                   kinds[kind].many));
        if (slices[i].failures)
            html(page, "\n%zu of them failed", slices[i].failures);
        html(page, "</title>");
        draw_column(page, &slices[i], i, COLUMNS_HEIGHT / most / (double)slice_us);
        html(page, "</g>\n");
    }
    html(page, "<text y=\"100%%\" dy=\"-3\">Height is steps running at once: up to %.0f</text>\n",
         most);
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
                 format_duration(chart->page->arena, tick * interval));
    }
}

static void write_legend(struct buffer *page, const struct build *build, bool has_bars) {
    static const char item[] = "<li><i class=\"%s\"></i>%s</li>";
    struct arena *arena = page->arena;
    html(page, "<ul class=\"legend\">");
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (build->kinds[kind])
            html(page, item, kinds[kind].class,
                 format_amount(arena, build->kinds[kind], kinds[kind].one, kinds[kind].many));
    if (build->failures)
        html(page, item, "failed", format_amount(arena, build->failures, "failed", "failed"));
    if (build->waited_us)
        html(page, item, has_bars ? "miss wait" : "",
             arena_concat(arena, format_duration(arena, build->waited_us), " waiting for memory"));
    html(page, "</ul>\n");
}

void timeline_write(struct buffer *page, const struct build *build) {
    struct chart chart = {.page = page, .build = build, .span_us = build->end_us - build->start_us};
    bool has_bars = assign_lanes(&chart);
    html(page, "<svg class=\"timeline\" height=\"%u\" role=\"img\" aria-label=\"Timeline\">\n",
         AXIS_HEIGHT + (has_bars ? chart.lane_count * chart.lane_height
                                 : COLUMNS_HEIGHT + MARK_HEIGHT + AXIS_HEIGHT));
    draw_axis(&chart);
    if (has_bars)
        draw_bars(&chart);
    else
        draw_columns(&chart);
    html(page, "</svg>\n");
    write_legend(page, build, has_bars);
}
