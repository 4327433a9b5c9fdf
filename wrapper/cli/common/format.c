#include "wrapper/cli/common/format.h"

#include "cache/util/paths.h"

#include <inttypes.h>
#include <time.h>

const char *format_size(struct arena *arena, uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024)
        return arena_format(arena, "%u bytes", (unsigned)bytes);
    size_t unit = 0;
    double amount = (double)bytes / 1024;
    for (; amount >= 1024 && unit + 1 < COUNT(units); unit++)
        amount /= 1024;
    return arena_format(arena, "%.1f %s", amount, units[unit]);
}

const char *format_count(struct arena *arena, uint64_t count) {
    return count < 1000 ? arena_format(arena, "%" PRIu64, count)
                        : arena_format(arena, "%s,%03" PRIu64, format_count(arena, count / 1000),
                                       count % 1000);
}

const char *format_amount(struct arena *arena, uint64_t count, const char *one, const char *many) {
    return arena_format(arena, "%s %s", format_count(arena, count), count == 1 ? one : many);
}

const char *format_duration(struct arena *arena, uint64_t microseconds) {
    uint64_t seconds = microseconds / 1000000;
    if (!microseconds)
        return "0 s";
    if (!seconds)
        return arena_format(arena, "%.*f ms", microseconds < 10000, (double)microseconds / 1e3);
    if (seconds < 60)
        return arena_format(arena, "%.1f s", (double)microseconds / 1e6);
    if (seconds < 3600)
        return arena_format(arena, "%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
    return arena_format(arena, "%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}

const char *format_moment(struct arena *arena, uint64_t microseconds) {
    time_t seconds = (time_t)(microseconds / 1000000);
    struct tm local;
    char text[64];
    return localtime_r(&seconds, &local) && strftime(text, sizeof text, "%F %T %Z", &local)
               ? arena_string(arena, text)
               : "an unknown time";
}

const char *shell_word(struct arena *arena, const char *text) {
    return arena_format(arena, "'%s'", escape_each(arena, text, "'", "'\\'"));
}
