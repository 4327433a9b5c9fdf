#include "cache/util/frames.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

static bool split(struct arena *arena, uint64_t most, struct frames *frames) {
    for (struct bytes rest = frames->mapping; rest.size;) {
        size_t room = ZSTD_compressBound(FRAME_SIZE),
               size = ZSTD_findFrameCompressedSize(rest.data, rest.size < room ? rest.size : room);
        uint64_t stated = ZSTD_getFrameContentSize(rest.data, rest.size);
        if (ZSTD_isError(size) || !stated || stated > FRAME_SIZE ||
            frames->plain_size % FRAME_SIZE || (frames->plain_size += stated) > most)
            return false;
        *ARENA_PUSH(arena, frames->items, frames->count) = (struct bytes){rest.data, size};
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
    return true;
}

bool frames_map(struct arena *arena, int fd, uint64_t most, struct frames *frames) {
    struct stat status;
    void *data = fstat(fd, &status) == 0
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
    *frames = (struct frames){0};
    if (data == MAP_FAILED)
        return false;
    frames->mapping = (struct bytes){data, (size_t)status.st_size};
    bool is_sound = split(arena, most, frames);
    if (!is_sound)
        frames_unmap(frames);
    return is_sound;
}

void frames_unmap(struct frames *frames) {
    if (frames->mapping.size)
        munmap((void *)frames->mapping.data, frames->mapping.size);
    *frames = (struct frames){0};
}
