/* File access that retries short and interrupted calls. Failures return false or -1 and leave the
 * cause in errno. Every descriptor made here is closed on exec. */
#pragma once

#include "cache/util/strvec.h"

#include <sys/stat.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

/* Opens a regular file to read. Anything else fails with EINVAL, and is never opened. */
int open_regular(int directory, const char *path, struct stat *status);
/* Reads until `size` bytes or the end of the file. */
bool read_at(int fd, void *data, size_t size, uint64_t offset, size_t *got);
/* Appends everything up to the end of the input. More than `limit` bytes fail with EFBIG. */
bool read_rest(int fd, struct buffer *into, size_t limit);
/* Reads a whole regular file. The bytes are followed by a NUL. */
bool read_file(struct arena *arena, const char *path, size_t limit, struct bytes *content);
/* Whether a regular file has exactly this content. */
bool file_holds(struct arena *arena, const char *path, struct bytes content);
/* The names in a folder that match one of `patterns` (see matches_any), in sorted order. */
bool read_folder(struct arena *arena, const char *path, const char *patterns, struct strvec *names);
bool write_all(int fd, const void *data, size_t size);
/* Writes the bytes of `from` that lie at or after `*offset`, and moves the offset past them. */
bool copy_from(int from, uint64_t *offset, int to);

/* Passes a file to `search` in pieces that overlap by `overlap` bytes, until it returns true.
 * A file that cannot be read counts as a find. */
bool search_file(int fd, size_t overlap, bool (*search)(struct bytes piece, void *context),
                 void *context);
bool file_contains(int fd, const char *text);
/* The same, but sooner if the text comes shortly after `start`. */
bool file_contains_near(int fd, uint64_t start, const char *text);

bool make_directories(struct arena *arena, const char *path);
/* `prefix` plus random letters. */
const char *unique_name(struct arena *arena, const char *prefix);
/* Creates a new file with such a name. */
int create_unique(struct arena *arena, const char *prefix, mode_t mode, const char **path);
/* A file with no name, gone when closed. */
int create_scratch(struct arena *arena);
/* Call before an empty or growing file reaches `size`. A scratch file that would take up much
 * memory moves to a disk, in `folder` if that is not NULL and will do. The descriptor stays the
 * same. */
void scratch_expect(struct arena *arena, int fd, uint64_t size, const char *folder);
const char *temporary_directory(void);
bool make_pipe(int ends[2]);
/* Closes `*fd` if it is open, and sets it to -1. Keeps errno. */
void close_fd(int *fd);
/* For a process that stays behind, and must keep no one waiting on a pipe or a lock. */
void close_all_but(const int *kept, size_t count);

/* As realpath, but gives `path` back if that fails. */
const char *file_real_path(struct arena *arena, const char *path);
bool same_file(const struct stat *a, const struct stat *b);
/* Whether both paths lead to one file. */
bool same_file_at(const char *a, const char *b);
bool is_null_device(const struct stat *status);
/* The umask and the effective user. To spare a hit system calls, each is read once in a process. */
mode_t current_umask(void);
uid_t current_user(void);
