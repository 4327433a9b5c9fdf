/* Calls that differ between Linux and macOS, behind one interface. They are implemented in
 * os_linux.c, os_limits_linux.c and os_darwin.c. */
#pragma once

#include "cache/util/buffer.h"

/* The path that this program was executed by, links not followed. NULL if unknown. */
const char *os_invoked_path(struct arena *arena);
/* A nameless file in memory, or -1 where there is no such thing. */
int os_memory_file(void);
/* A nameless file in `folder`, or -1 where there is no such thing or no way to name it later. */
int os_create_unnamed(const char *folder, unsigned mode);
/* Gives such a file a name that is not yet taken. Fails with errno set. */
bool os_link_unnamed(int fd, const char *path);
/* Makes a new file at `path` that shares the blocks of `from`, with the mode and times that
 * open(2) would give it. Returns a descriptor to read it, or -1 if the file system cannot do that.
 */
int os_clone(int from, const char *path, unsigned mode);
/* Where names are matched whatever their case, a hash of the name that the file really has if that
 * is not the last name of `path`; otherwise 0. Always 0 on Linux, whose compilers cannot tell. */
uint64_t os_other_spelling(int directory, const char *path);
/* Whether that can be other than 0 on this system. */
bool os_tells_spelling(void);
/* A file's extended attribute, which not every file system keeps. It is empty if there is none. */
struct bytes os_get_attribute(struct arena *arena, const char *path, const char *name);
bool os_set_attribute(const char *path, const char *name, struct bytes value);
bool os_is_network_folder(const char *path);
/* Also true of the cluster file systems on which a user may choose to keep one machine's cache. */
bool os_may_be_shared_folder(const char *path);
/* Opens a directory only to name files relative to it. */
int os_open_directory(const char *path);
/* Appends what the system says of the processor's model and features. */
void os_describe_processor(struct buffer *into);

enum { OS_MOST_GROUPS = 3 };

/* The machine's memory, or a cgroup's part of it. */
struct os_pool {
    uint64_t id; /* Of a cgroup: the same from inside any container. */
    uint64_t total, available;
};

struct os_memory {
    struct os_pool machine;
    struct os_pool groups[OS_MOST_GROUPS]; /* Those around us that have a limit, innermost first. */
    size_t group_count;
};

bool os_read_memory(struct os_memory *memory);

/* The previous reading. Start with it zeroed. */
struct os_pressure {
    uint64_t read_at_us, stalled_us;
};

/* Whether the system reports that programs here are being held up for lack of memory: since the
 * previous reading, or else of late. `memory` has just been read. */
bool os_has_memory_pressure(const struct os_memory *memory, struct os_pressure *previous);
/* How many this process can keep busy, under its affinity and any cgroup's quota. */
unsigned os_count_cores(void);
/* Where all users may make files, and which Bazel's sandbox neither hides nor makes read-only. */
const char *os_shared_folder(void);
