/* A compiler tries each header in each include folder, so absent paths grow as the product of the
 * two. Once a step has very many, a folder's list of names stands in for the rest. That is as
 * exact, and keeps the trace small; the price is a miss when an unrelated file is added there. */
#include "cache/trace/access.h"

#include "cache/util/clock.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum { ABSENCES_WORTH_A_LISTING = 32 };

static bool is_absent(const char *path) {
    struct stat status;
    return lstat(path, &status) != 0 && errno == ENOENT;
}

/* The step's own writes would change the list. */
static bool may_be_written(const struct recorder *recorder, const char *folder) {
    return same_file_at(".", folder) || same_file_at(temporary_directory(), folder) ||
           (recorder->output &&
            same_file_at(path_parent(recorder->arena, recorder->output), folder));
}

static void try_listing(struct recorder *recorder, struct searched_folder *searched) {
    struct stat status;
    if (stat(searched->path, &status) != 0 || !S_ISDIR(status.st_mode) ||
        !is_settled(&status, clock_wall_ns()) || may_be_written(recorder, searched->path) ||
        access(searched->path, R_OK) != 0 || !record_ask(recorder, searched->path, ASK_READ, true))
        return;
    searched->stamp = stamp_of(&status);
    searched->next_listed = recorder->listed;
    recorder->listed = searched;
}

static struct searched_folder *find_searched(struct recorder *recorder, const char *path) {
    struct searched_folder *searched = table_get(&recorder->searched_folders, bytes_of(path));
    if (!searched && !is_absent(path)) {
        searched = ARENA_NEW(recorder->arena, struct searched_folder, 1);
        searched->path = arena_string(recorder->arena, path);
        table_put(recorder->arena, &recorder->searched_folders, bytes_of(path), searched);
    }
    return searched;
}

bool absence_is_covered(struct recorder *recorder, const char *path) {
    if (recorder_path_count(recorder) < PATHS_KEPT_SINGLY ||
        table_get(&recorder->by_path, bytes_of(path)))
        return false;
    char parent[PATH_MAX];
    const char *slash = strrchr(path, '/');
    size_t length = slash ? (size_t)(slash - path) : 0;
    if (!length || length >= sizeof parent || !is_absent(path))
        return false;
    memcpy(parent, path, length);
    parent[length] = '\0';
    const struct path_use *known = table_get(&recorder->by_path, bytes_of(parent));
    if (known && known->write)
        return false;
    struct searched_folder *searched = find_searched(recorder, parent);
    if (!searched)
        return !record_ask(recorder, parent, ASK_STAT | ASK_LSTAT, true);
    if (searched->stamp)
        return true;
    /* This path was looked at before the folder is stamped, so it is still kept by itself. */
    if (++searched->absences % ABSENCES_WORTH_A_LISTING == 0)
        try_listing(recorder, searched);
    return false;
}

void absences_confirm(struct recorder *recorder) {
    struct stat status;
    for (const struct searched_folder *searched = recorder->listed; searched;
         searched = searched->next_listed)
        if (stat(searched->path, &status) != 0 || stamp_of(&status) != searched->stamp)
            refuse(recorder->bypass, REASON_INPUT_CHANGED, searched->path);
}
