/* The files of a shared folder:
 *
 *     XX/ac-HASH, XX/cas-HASH   XX is the start of HASH. The mtime is the time of last use.
 *     XX/ccshim-size            About how many bytes this shard holds, in decimal.
 *     XX/ccshim-tmp-UUID        A file that is being written.
 *     ccshim-trimming           Exists while an agent is removing old files.
 *
 * Other users can write there, so no link below the top is followed. What is made gets the top
 * folder's group and permissions, whatever the umask. Functions fail with errno set. */
#pragma once

#include "cache/util/files.h"

enum { SHARD_COUNT = 256 };
#define TEMPORARY_PREFIX "ccshim-tmp-"

struct shared_folder {
    struct arena arena;
    int fd;
    struct stat status;
};

/* With `makes`, a folder that is missing is made, though not its parent. Close it even after a
 * failure. */
bool shared_folder_open(struct shared_folder *folder, const char *path, bool makes);
void shared_folder_close(struct shared_folder *folder);

/* Returns a descriptor, or -1. */
int shard_open(struct shared_folder *folder, unsigned number, bool makes);
/* Returns a descriptor to read a regular file, or -1. */
int shard_open_file(int shard, const char *name, struct stat *status);
/* Has `fill` write a new file, and then gives it the name. */
bool shard_put_file(struct shared_folder *folder, int shard, const char *name,
                    bool (*fill)(int fd, void *context), void *context);

/* Two writers at once may lose an update, which the next trim corrects. */
uint64_t shard_size(int shard);
bool shard_set_size(struct shared_folder *folder, int shard, uint64_t size);
/* What a file of this size counts for. */
uint64_t size_on_disk(uint64_t size);
