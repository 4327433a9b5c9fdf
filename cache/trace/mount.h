/* Decides whether a file's inode number, size and times can be trusted to show every change. That
 * depends on the file system: they can on a local disk, cannot over a network, and in a container
 * image only until it is unmounted.
 *
 * Nothing else decides this. See mount_linux.c and mount_darwin.c, and the table in docs/limits.md.
 */
#pragma once

#include "cache/store/memo.h"
#include "cache/util/files.h"

/* As fstatat, where an empty name means `directory` itself. A scope is a number that
 * identifies the file system, or one mounting of it. Within one `*scope`, the same inode
 * number, size and times mean the same file, unchanged. The scope is 0 where they prove nothing.
 * `memo` only saves time, and may be NULL. */
bool mount_stat(struct memo *memo, int directory, const char *name, int flags, struct stat *status,
                uint64_t *scope);

/* Whether every later write to an open regular file that has a scope will move its ctime. A write
 * through a shared mapping need not, so this may have to flush the file's dirty pages. */
bool mount_dates_writes(int fd, const struct stat *status);
