#include "wrapper/cli/common/context.h"

#include "cache/util/files.h"
#include "wrapper/print/message.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool cli_can_read(const struct cli *cli, const char *name) {
    const char *path = folder_file(&cli->store->folder, name);
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool reached = fd >= 0 || errno == ENOENT || errno == ENOTDIR;
    if (!reached)
        say(cli->arena, "cannot read %s: %s; see ccshim doctor", path,
            errno == EINVAL ? "not a regular file" : strerror(errno));
    close_fd(&fd);
    return reached;
}

const char *cli_why_unrecorded(const struct cli *cli) {
    const struct folder *folder = &cli->store->folder;
    const char *path = folder_file(folder, "journal");
    if (access(path, F_OK) != 0 && errno == ENOENT)
        path = folder_nearest(folder);
    if (access(path, W_OK) == 0)
        return NULL;
    return arena_format(cli->arena, "%s cannot be written (%s)", path, strerror(errno));
}
