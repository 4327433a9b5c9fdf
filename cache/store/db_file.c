#include "cache/store/db_file.h"

#include "cache/util/files.h"

#include <fcntl.h>
#include <lmdb.h>
#include <unistd.h>

static int major_version(void) {
    int major;
    mdb_version(&major, NULL, NULL);
    return major;
}

static const char *numbered_name(struct arena *arena) {
    return arena_format(arena, "data-lmdb%d.mdb", major_version());
}

/* The magic number follows the first page's header, which 1.0 made longer by one word. */
static bool is_of_version_one(const char *path) {
    struct {
        size_t page_number, transaction;
        uint16_t rest_of_header[4];
        uint32_t magic;
    } start = {0};
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd >= 0)
        read_at(fd, &start, sizeof start, 0, &(size_t){0});
    close_fd(&fd);
    return start.magic == 0xbeefc0de;
}

const char *db_file_usual_name(struct arena *arena) {
    return major_version() ? numbered_name(arena) : FIRST_DB_FILE;
}

const char *db_file_name(const struct folder *folder) {
    const char *numbered = numbered_name(folder->arena);
    if (major_version() && access(folder_file(folder, numbered), F_OK) == 0)
        return numbered;
    int of_first = is_of_version_one(folder_file(folder, FIRST_DB_FILE)) ? 1 : 0;
    return of_first == major_version() ? FIRST_DB_FILE : numbered;
}

struct strvec db_file_names(const struct folder *folder) {
    struct strvec names = {0};
    if (folder->path)
        read_folder(folder->arena, folder->path, "*.mdb", &names);
    return names;
}
