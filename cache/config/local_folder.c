#include "cache/config/local_folder.h"

#include "cache/util/digest.h"
#include "cache/util/files.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <inttypes.h>

static const char *const parents[] = {"/var/tmp", "/tmp"};

static bool is_private(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == current_user() && !(status.st_mode & (S_IRWXG | S_IRWXO));
}

/* Otherwise another user could swap the folder for one of theirs. */
static bool keeps_others_out(const char *parent) {
    struct stat status;
    return stat(parent, &status) == 0 &&
           ((status.st_mode & S_ISVTX) || !(status.st_mode & (S_IWGRP | S_IWOTH)));
}

static bool will_be_on_network(struct arena *arena, const char *path) {
    for (;; path = path_parent(arena, path)) {
        errno = 0;
        if (os_may_be_shared_folder(path))
            return true;
        if (errno != ENOENT || !strchr(path, '/') || !path[1])
            return false;
    }
}

const char *local_folder_for(struct arena *arena, const char *usual) {
    const char *name =
        arena_format(arena, "ccshim-cache-%lu-%016" PRIx64, (unsigned long)current_user(),
                     hash_of(usual, strlen(usual), 0));
    /* This comes first, since asking NFS what it is takes a round trip to the server. */
    const char *likeliest = path_join(arena, parents[0], name);
    if (is_private(likeliest) && keeps_others_out(parents[0]))
        return likeliest;
    if (!will_be_on_network(arena, path_join(arena, usual, "v1")))
        return NULL;
    for (size_t i = 0; i < COUNT(parents); i++) {
        const char *path = path_join(arena, parents[i], name);
        if (os_may_be_shared_folder(parents[i]) || !keeps_others_out(parents[i]))
            continue;
        mkdir(path, S_IRWXU);
        if (is_private(path))
            return path;
    }
    return NULL;
}
