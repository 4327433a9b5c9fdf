/* How far a file's metadata can be believed, which depends on its file system and its mount.
 * Nothing else decides this: see mount_linux.c and mount_darwin.c, and the table in limits.md. */
#ifndef CACHE_TRACE_MOUNT_H
#define CACHE_TRACE_MOUNT_H

#include "cache/store/memo.h"
#include "cache/util/files.h"

/* As fstatat, where an empty name means `directory` itself. Within one `*scope`, the same inode
 * number, size and times mean the same file, unchanged. The scope is 0 where they prove nothing.
 * `memo` only saves time, and may be NULL. */
bool mount_stat(struct memo *memo, int directory, const char *name, int flags, struct stat *status,
                uint64_t *scope);

/* Whether every later write to an open regular file that has a scope will move its ctime. A write
 * through a shared mapping need not, so this may have to flush the file's dirty pages. */
bool mount_dates_writes(int fd, const struct stat *status);

#endif
