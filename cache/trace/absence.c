/* A compiler tries each header in each include folder, so absent paths grow as the product of the
 * two. Once a step has very many, a folder's list of names stands in for the rest. That is as
 * exact, and keeps the trace small; the price is a miss when an unrelated file is added there. */
#include "cache/trace/access.h"

#include "cache/util/clock.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum { PATHS_KEPT_SINGLY = 200 * 1000, ABSENCES_WORTH_A_LISTING = 32 };

static bool is_absent(const char *path) {
    struct stat status;
    return lstat(path, &status) != 0 && errno == ENOENT;
}

static bool is_folder(const char *path, const struct stat *folder) {
    struct stat status;
    return stat(path, &status) == 0 && same_file(&status, folder);
}

/* The step's own writes would change the list. */
static bool may_be_written(const struct recorder *recorder, const struct stat *folder) {
    return is_folder(".", folder) || is_folder(temporary_directory(), folder) ||
           (recorder->output && is_folder(path_parent(recorder->arena, recorder->output), folder));
}

static void try_listing(struct recorder *recorder, struct crowd *crowd) {
    struct stat status;
    if (stat(crowd->path, &status) != 0 || !S_ISDIR(status.st_mode) ||
        !is_settled(&status, clock_wall_ns()) || may_be_written(recorder, &status) ||
        access(crowd->path, R_OK) != 0 || !record_ask(recorder, crowd->path, ASK_READ, true))
        return;
    crowd->stamp = stamp_of(&status);
    crowd->next_listed = recorder->listed;
    recorder->listed = crowd;
}

static struct crowd *find_crowd(struct recorder *recorder, const char *path) {
    struct crowd *crowd = table_get(&recorder->crowds, bytes_of(path));
    if (!crowd && !is_absent(path)) {
        crowd = ARENA_NEW(recorder->arena, struct crowd, 1);
        crowd->path = arena_string(recorder->arena, path);
        table_put(recorder->arena, &recorder->crowds, bytes_of(path), crowd);
    }
    return crowd;
}

bool absence_is_covered(struct recorder *recorder, const char *path) {
    if (recorder->count < PATHS_KEPT_SINGLY || table_get(&recorder->by_path, bytes_of(path)))
        return false;
    char parent[PATH_MAX];
    const char *slash = strrchr(path, '/');
    size_t length = slash ? (size_t)(slash - path) : 0;
    if (!length || length >= sizeof parent || !is_absent(path))
        return false;
    memcpy(parent, path, length);
    parent[length] = '\0';
    const struct touch *known = table_get(&recorder->by_path, bytes_of(parent));
    if (known && known->write)
        return false;
    struct crowd *crowd = find_crowd(recorder, parent);
    if (!crowd)
        return !record_ask(recorder, parent, ASK_STAT | ASK_LSTAT, true);
    if (crowd->stamp)
        return true;
    /* This path was looked at before the folder is stamped, so it is still kept by itself. */
    if (++crowd->absences % ABSENCES_WORTH_A_LISTING == 0)
        try_listing(recorder, crowd);
    return false;
}

void absences_confirm(struct recorder *recorder) {
    struct stat status;
    for (const struct crowd *crowd = recorder->listed; crowd; crowd = crowd->next_listed)
        if (stat(crowd->path, &status) != 0 || stamp_of(&status) != crowd->stamp)
            refuse(recorder->bypass, REASON_INPUT_CHANGED, crowd->path);
}
