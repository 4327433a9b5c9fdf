#include "cache/util/progress.h"

#include "cache/util/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { REDRAW_MS = 100, LINE_WIDTH = 70 };

void progress_show(struct progress *progress, uint64_t done, uint64_t total) {
    uint64_t now = clock_steady_ms();
    if ((progress->shown_ms && now - progress->shown_ms < REDRAW_MS) || !isatty(STDERR_FILENO))
        return;
    progress->shown_ms = now;
    fprintf(stderr, "\r%s: %" PRIu64, progress->label, done);
    if (total)
        fprintf(stderr, " of %" PRIu64 " (%" PRIu64 "%%)", total,
                done < total ? 100 * done / total : 100);
}

void progress_end(struct progress *progress) {
    if (progress->shown_ms)
        fprintf(stderr, "\r%*s\r", LINE_WIDTH, "");
    progress->shown_ms = 0;
}
