/* Loads the calls in the journal and groups them into builds, for the report. No build tool says
 * where a build starts. So a new one is taken to start after an idle spell, at `stats --zero`, when
 * the clock is set back, and when an output is made for a second time with nothing else running. */
#pragma once

#include "cache/store/journal.h"
#include "cache/util/strvec.h"

/* The journal has ends in whole milliseconds, so steps in a row may seem to overlap by this. */
enum { CLOCK_SLACK_US = 1000 };

/* What a step's colour shows. */
enum kind { KIND_HIT, KIND_REMOTE_HIT, KIND_MISS, KIND_REMOTE_RUN, KIND_BYPASS, KIND_COUNT };

struct build_event {
    struct record record;
    enum kind kind;
    uint64_t start_us, end_us; /* Since 1970. */
};

struct build {
    const struct build_event *events; /* By start, unless this spans several builds. */
    size_t count;
    uint64_t start_us, end_us;
    size_t kinds[KIND_COUNT], failures;
    uint64_t saved_us, compiling_us, waited_us;
    const char *folder; /* What the working directories and the sources lie in, or "". */
};

struct history {
    struct build whole;
    struct build *builds; /* Oldest first. */
    size_t build_count;
    struct strvec agent_troubles; /* Those that belong to no call. */
};

struct history history_load(const struct folder *folder);

/* The absolute form of a path that the step named. Under Bazel, where every step has a sandbox of
 * its own, it is the path within the workspace instead. */
const char *event_path(struct arena *arena, const struct build_event *event, const char *path);
/* The same for what the step is known by: its source, or the output of a link. */
const char *event_file(struct arena *arena, const struct build_event *event);
/* `path` from the build's folder, if it lies there. */
const char *build_shorten(const struct build *build, const char *path);

static inline size_t build_hits(const struct build *build) {
    return build->kinds[KIND_HIT] + build->kinds[KIND_REMOTE_HIT];
}
