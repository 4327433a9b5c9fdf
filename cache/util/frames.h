/* A file that is compressed as the local cache keeps it: one frame of zstd for each FRAME_SIZE
 * bytes. Each frame states its size, and only the last may be shorter. */
#pragma once

#include "cache/util/buffer.h"

enum { FRAME_SIZE = 128 * 1024 };

struct frames {
    struct bytes *items;
    size_t count;
    uint64_t plain_size; /* As the frames state it. */
    struct bytes mapping;
};

/* Fails unless the whole file has that form, and states at most `most` bytes. It does not
 * decompress them. The file may be closed afterwards, but must not change. */
bool frames_map(struct arena *arena, int fd, uint64_t most, struct frames *frames);
/* Does nothing if they are zeroed, as they are after a failure. */
void frames_unmap(struct frames *frames);
