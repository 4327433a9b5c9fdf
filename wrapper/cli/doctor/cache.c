/* The cache: its folder, disk, lock and contents. It is neither created nor repaired here. */
#include "wrapper/cli/doctor/doctor.h"

#include "cache/store/db_file.h"
#include "cache/store/maintenance.h"
#include "cache/util/files.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/cli/common/format.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { INSPECTION_MS = 2000, LEAST_MAX_SIZE = 1 << 20, LEAST_FREE_SPACE = 4 << 20 };

static const char elsewhere[] = "set dir (CCSHIM_DIR) to a writable folder on a local disk";

/* NULL if all is well. */
static const char *obstacle_at(struct arena *arena, const char *path, bool is_folder, int wanted) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !(is_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode)))
        return arena_concat(arena, path, is_folder ? ": not a folder" : ": not a regular file");
    return exists && access(path, wanted) == 0
               ? NULL
               : arena_format(arena, "%s: %s", path, strerror(errno));
}

static const char *find_obstacle(const struct folder *folder, const char *place, bool to_write) {
    const struct {
        const char *name;
        bool is_written;
    } files[] = {{db_file_name(folder), true}, {"journal", true}, {"memo", true}, {"lock", false}};
    const char *obstacle = obstacle_at(folder->arena, place, true, X_OK | (to_write ? W_OK : 0));
    for (size_t i = 0; i < COUNT(files) && !obstacle; i++) {
        const char *path = folder_file(folder, files[i].name);
        if (access(path, F_OK) == 0)
            obstacle = obstacle_at(folder->arena, path, false,
                                   R_OK | (to_write && files[i].is_written ? W_OK : 0));
    }
    return obstacle;
}

static void check_lock(struct doctor *doctor) {
    struct arena *arena = doctor->cli->arena;
    const char *path;
    if (store_try_lock(doctor->cli->store, &path))
        return;
    if (errno == EWOULDBLOCK)
        doctor_problem(doctor, "cache",
                       arena_format(arena, "a process keeps %s locked, so nothing is stored", path),
                       arena_format(arena, "`fuser -v %s` names it; resume or end it", path));
    else
        doctor_problem(doctor, "cache",
                       arena_format(arena, "%s cannot be locked: %s", path, strerror(errno)),
                       elsewhere);
}

static void check_space(struct doctor *doctor, const char *place, uint64_t size) {
    struct arena *arena = doctor->cli->arena;
    uint64_t max_size = doctor->cli->store->folder.max_size;
    const char *setting = doctor_setting(doctor, SETTING_MAX_SIZE);
    struct statvfs disk;
    if (max_size < LEAST_MAX_SIZE)
        doctor_problem(doctor, "cache",
                       arena_format(arena, "a limit of %s holds next to nothing (%s)",
                                    format_size(arena, max_size), setting),
                       "raise max_size; a bare number is bytes, so give a unit, as in 10G");
    else if (size > max_size)
        doctor_note(doctor, "cache", arena_format(arena, "it is over its limit (%s)", setting),
                    "run `ccshim trim`");
    if (statvfs(place, &disk) != 0 || !disk.f_blocks)
        return;
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    const char *finding =
        arena_format(arena, "the disk of %s has %s free", place, format_size(arena, room));
    if (room < LEAST_FREE_SPACE)
        doctor_problem(doctor, "cache", arena_concat(arena, finding, ", and so is all but full"),
                       "free some space, lower max_size and run `ccshim trim`, or set dir to "
                       "another disk");
    else if (room + size < max_size)
        doctor_note(doctor, "cache",
                    arena_format(arena, "%s, which the cache may fill (%s)", finding, setting),
                    "lower max_size, or set dir to a larger disk");
}

static void check_contents(struct doctor *doctor) {
    struct arena *arena = doctor->cli->arena;
    const char *path = doctor->cli->store->folder.path;
    struct verify_counts counts;
    struct bypass bypass = {0};
    if (!store_inspect(doctor->cli->store, INSPECTION_MS, &counts, &bypass))
        doctor_problem(
            doctor, "cache",
            arena_format(arena, "%s (%s)", reason_text(bypass.reason),
                         bypass.subject ? bypass.subject : path),
            bypass.reason == REASON_STORE_NEWER
                ? "upgrade this ccshim, give it a dir of its own, or run `ccshim clear`"
                : "see that `ulimit -v` exceeds the file's size; failing that, run `ccshim clear`");
    else if (counts.discarded)
        doctor_problem(doctor, "cache", arena_format(arena, "the store in %s is damaged", path),
                       "run `ccshim verify`, which starts it afresh");
    else if (counts.damaged)
        doctor_problem(doctor, "cache",
                       arena_format(arena, "damaged records in %s: %" PRIu64, path, counts.damaged),
                       "run `ccshim verify`, which removes them; they are never served");
    else
        doctor_ok(
            doctor, "cache",
            counts.partial
                ? "no damage in the part that was read; `ccshim verify` reads all of it"
                : arena_format(arena, "no damage; entries checked: %" PRIu64, counts.entries));
}

static void check_other_formats(struct doctor *doctor, const char *dir) {
    struct arena *arena = doctor->cli->arena;
    struct strvec names;
    read_folder(arena, dir, "v*", &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *number = name + 1;
        if (*number && !number[strspn(number, "0123456789")] &&
            strcmp(name, path_name(doctor->cli->store->folder.path)) != 0)
            doctor_note(doctor, "cache",
                        arena_format(arena,
                                     "%s/%s is another version's, and max_size leaves it out", dir,
                                     name),
                        "remove it if that version is no longer in use");
    }
}

static void check_other_files(struct doctor *doctor) {
    const struct folder *folder = &doctor->cli->store->folder;
    struct strvec names = db_file_names(folder);
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], db_file_name(folder)) != 0)
            doctor_note(doctor, "cache",
                        arena_format(folder->arena,
                                     "%s is the store of a ccshim built with another LMDB, and "
                                     "max_size leaves it out",
                                     folder_file(folder, names.items[i])),
                        "`ccshim export` with that one and `ccshim import` with this one copy its "
                        "entries; remove the file if that one is no longer in use");
}

static void check_network_dir(struct doctor *doctor, const char *dir) {
    struct arena *arena = doctor->cli->arena;
    const char *usual = doctor->cli->settings->network_dir;
    struct folder former = folder_at(arena, usual, 0);
    doctor_note(
        doctor, "cache",
        arena_format(arena, "%s is on a network file system, so this machine keeps its cache in %s",
                     usual, dir),
        "to choose another local disk, set dir; to share between machines, set remote");
    if (db_file_names(&former).count)
        doctor_note(
            doctor, "cache",
            arena_format(arena, "the entries in %s still hit, but nothing is added there", usual),
            arena_format(arena, "`CCSHIM_DIR=%s ccshim export - | ccshim import -` copies them",
                         shell_word(arena, usual)));
}

void doctor_check_cache(struct doctor *doctor) {
    const struct cli *cli = doctor->cli;
    struct arena *arena = cli->arena;
    const struct folder *folder = &cli->store->folder;
    const char *dir = cli->settings->of[SETTING_DIR].text;
    uint64_t mode = cli->settings->of[SETTING_CACHE].number;
    bool writes = mode != CACHE_OFF && mode != CACHE_READ_ONLY;
    if (mode != CACHE_ON)
        doctor_note(doctor, "cache",
                    arena_format(arena, "%s (%s)",
                                 mode == CACHE_OFF ? "it is not used"
                                 : writes          ? "it serves no hits"
                                                   : "it stores nothing",
                                 doctor_setting(doctor, SETTING_CACHE)),
                    "unless that is meant, set cache = on");
    if (mode == CACHE_OFF)
        return;
    if (!folder->path) {
        doctor_problem(doctor, "cache",
                       "there is no folder: dir, XDG_CACHE_HOME and HOME are unset", elsewhere);
        return;
    }
    if (cli->settings->network_dir)
        check_network_dir(doctor, dir);
    const char *place = folder_nearest(folder);
    const char *obstacle = find_obstacle(folder, place, writes);
    if (obstacle || os_is_network_folder(place)) {
        doctor_problem(
            doctor, "cache",
            obstacle
                ? arena_format(arena, "%s cannot be %s (%s)", dir, writes ? "written" : "read",
                               obstacle)
                : arena_format(arena, "%s is on a network file system, so nothing is stored", dir),
            obstacle
                ? arena_concat(arena, "correct that path's owner, mode or kind, or ", elsewhere)
                : elsewhere);
        return;
    }
    uint64_t size;
    bool exists = place == folder->path;
    if (store_size(cli->store, &size))
        doctor_ok(doctor, "cache",
                  exists ? arena_format(arena, "%s holds %s of %s", dir, format_size(arena, size),
                                        format_size(arena, folder->max_size))
                         : arena_format(arena, "%s is empty so far", dir));
    if (writes) {
        check_space(doctor, place, size);
        check_lock(doctor);
    }
    if (exists)
        check_contents(doctor);
    check_other_formats(doctor, dir);
    check_other_files(doctor);
}
