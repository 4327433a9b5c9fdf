#include "cache/agent/compression.h"

#include "cache/util/files.h"
#include "cache/util/frames.h"

#include <unistd.h>

enum { LEVEL = 1 };

bool file_is_compressed(const struct cas_blob *file) {
    return !strcmp(file->name + strcspn(file->name, "."), COMPRESSED_SUFFIX);
}

static bool write_compressed(ZSTD_CCtx *compressor, const struct cas_blob *file, int fd) {
    char plain[FRAME_SIZE], frame[ZSTD_COMPRESSBOUND(FRAME_SIZE)];
    for (uint64_t at = 0; at < file->digest.size; at += FRAME_SIZE) {
        size_t size = file->digest.size - at < FRAME_SIZE ? file->digest.size - at : FRAME_SIZE;
        if (!cas_blob_read(file, at, plain, size))
            return false;
        size = ZSTD_compressCCtx(compressor, frame, sizeof frame, plain, size, LEVEL);
        if (ZSTD_isError(size) || !write_all(fd, frame, size))
            return false;
    }
    return true;
}

bool file_compress(struct task *task, struct cas_blob *file, int *scratch) {
    struct folder home = task_home(task);
    if (*scratch < 0)
        *scratch = agent_folder_scratch(&home);
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    off_t start = lseek(*scratch, 0, SEEK_END);
    bool done = (compressor && start >= 0 && write_compressed(compressor, file, *scratch)) ||
                task_fail_with_errno(task, "compress a file");
    ZSTD_freeCCtx(compressor);
    uint64_t size = (uint64_t)(lseek(*scratch, 0, SEEK_END) - start);
    if (done && size < file->digest.size)
        *file = (struct cas_blob){arena_concat(&task->arena, file->name, COMPRESSED_SUFFIX),
                                  {.size = size},
                                  .offset = (uint64_t)start,
                                  .fd = *scratch};
    return done;
}

/* zstd fails on a frame that does not have the size that it states. */
static bool write_expanded(struct task *task, ZSTD_DCtx *decompressor, const struct frames *frames,
                           int fd) {
    char plain[FRAME_SIZE];
    for (const struct bytes *frame = frames->items; frame < frames->items + frames->count;
         frame++) {
        size_t size =
            ZSTD_decompressDCtx(decompressor, plain, sizeof plain, frame->data, frame->size);
        if (ZSTD_isError(size) || !write_all(fd, plain, size) || !task_tick(task))
            return false;
    }
    return true;
}

bool files_expand(struct task *task, const struct cas_blob *files, size_t count,
                  struct cas_blob *plain, size_t *found) {
    struct frames frames[MOST_FILES];
    bool done = true;
    *found = 0;
    for (const struct cas_blob *file = files; done && file < files + count; file++) {
        if (!file_is_compressed(file))
            continue;
        size_t length = strcspn(file->name, ".");
        done = frames_map(&task->arena, file->fd, RESULT_SIZE_LIMIT, &frames[*found]);
        plain[*found] = (struct cas_blob){arena_copy(&task->arena, file->name, length),
                                          {.size = frames[*found].plain_size},
                                          .fd = -1};
        ++*found;
    }
    ZSTD_DCtx *decompressor = *found ? ZSTD_createDCtx() : NULL;
    done = done && blobs_open(task, plain, *found);
    for (size_t i = 0; i < *found; i++) {
        done = done && decompressor && write_expanded(task, decompressor, &frames[i], plain[i].fd);
        frames_unmap(&frames[i]);
    }
    ZSTD_freeDCtx(decompressor);
    return done || task_fail(task, FAULT_BAD_DATA, "a file is damaged, or could not be saved");
}
