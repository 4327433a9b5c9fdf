#include "wrapper/cli/report/page.h"

#include "cache/util/clock.h"
#include "cache/util/embed.h"
#include "cache/util/version.h"
#include "wrapper/cli/common/format.h"

EMBED_TEXT(page_style, "wrapper/cli/report/style.css");

enum { MOST_BUILDS = 20, OPEN_BUILDS = 3 };

static void write_head(struct buffer *page) {
    html(page,
         PAGE_START
         "\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
         "<meta http-equiv=\"Content-Security-Policy\" "
         "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
         "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
         "<title>ccshim: recent builds</title>\n<style>\n%s</style></head>\n<body><main>\n"
         "<h1>ccshim <span>recent builds</span></h1>\n",
         page_style);
}

static const char *hit_rate(struct arena *arena, const struct build *build) {
    /* Rounded down, so that 100% means every step. */
    size_t tenths = build->count ? 1000 * build_hits(build) / build->count : 0;
    return tenths % 10 ? arena_format(arena, "%zu.%zu%%", tenths / 10, tenths % 10)
                       : arena_format(arena, "%zu%%", tenths / 10);
}

static void write_figure(struct buffer *page, const char *name, const char *value,
                         const char *remark) {
    html(page, "<div><dt>%s</dt><dd><b>%s</b><small>%s</small></dd></div>\n", name, value, remark);
}

static void write_figures(struct buffer *page, const struct history *history) {
    struct arena *arena = page->arena;
    const struct build *whole = &history->whole;
    size_t misses = whole->kinds[KIND_MISS] + whole->kinds[KIND_REMOTE_RUN];
    html(page, "<p>From %s to %s</p>\n<dl class=\"figures\">\n",
         format_moment(arena, whole->start_us), format_moment(arena, whole->end_us));
    write_figure(page, "Hit rate", hit_rate(arena, whole),
                 format_amount(arena, build_hits(whole), "hit", "hits"));
    write_figure(page, "Time saved", format_duration(arena, whole->saved_us),
                 "summed over the hits");
    write_figure(
        page, "Time compiling", format_duration(arena, whole->compiling_us),
        arena_format(arena, "%s, %s", format_amount(arena, misses, "miss", "misses"),
                     format_amount(arena, whole->kinds[KIND_BYPASS], "bypass", "bypasses")));
    write_figure(
        page, "Steps", format_count(arena, whole->count),
        arena_concat(arena, "in ", format_amount(arena, history->build_count, "build", "builds")));
    html(page, "</dl>\n");
}

static void write_summary(struct buffer *page, const struct build *build) {
    struct arena *arena = page->arena;
    html(page, "<summary><span class=\"when\"><b>%s</b><small>%s</small></span>",
         format_moment(arena, build->start_us), html_escape(arena, build->folder));
    html(page, "<span>%s in %s</span><span class=\"shares\">",
         format_amount(arena, build->count, "step", "steps"),
         format_duration(arena, build->end_us - build->start_us));
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (build->kinds[kind])
            html(page, "<i class=\"%s\" style=\"flex:%zu\"></i>", kind_class(kind),
                 build->kinds[kind]);
    html(page, "</span><span>%s hits</span><span>%s saved</span></summary>\n",
         hit_rate(arena, build), format_duration(arena, build->saved_us));
}

static void write_builds(struct buffer *page, const struct history *history,
                         const struct table *reasons) {
    size_t count = history->build_count;
    html(page, "<h2>Timeline <span>newest build first; point at a step for details</span></h2>\n");
    for (size_t age = 0; age < count && age < MOST_BUILDS; age++) {
        const struct build *build = &history->builds[count - 1 - age];
        html(page, "<details class=\"build\"%s>", age < OPEN_BUILDS ? " open" : "");
        write_summary(page, build);
        timeline_write(page, build);
        if (count > 1) {
            html(page, "<details><summary>Files, headers and rules of this build</summary>\n");
            tables_write(page, build, reasons, (struct strvec){0});
            html(page, "</details>");
        }
        html(page, "</details>\n");
    }
    if (count > MOST_BUILDS)
        html(page, "<p>The totals and the tables also count %s.</p>\n",
             format_amount(page->arena, count - MOST_BUILDS, "earlier build", "earlier builds"));
}

struct bytes page_render(struct arena *arena, const struct history *history, const char *dir,
                         const struct table *reasons) {
    struct buffer page = {.arena = arena};
    write_head(&page);
    if (history->build_count) {
        write_figures(&page, history);
        write_builds(&page, history, reasons);
        html(&page, "<h2>All builds <span>%s</span></h2>\n",
             html_escape(arena, history->whole.folder));
        tables_write(&page, &history->whole, reasons, history->agent_troubles);
    } else {
        html(&page, "<section><h3>No builds yet</h3><p>Build through ccshim, as with "
                    "<code>make CC=\"ccshim gcc\"</code>, and write this page again.</p>"
                    "</section>\n");
    }
    html(&page,
         "<footer>Written by ccshim " CCSHIM_VERSION " at %s, from the cache in <code>%s</code>"
         "</footer>\n</main></body></html>\n",
         format_moment(arena, (uint64_t)clock_wall_ns() / NS_PER_US), html_escape(arena, dir));
    return buffer_bytes(&page);
}
