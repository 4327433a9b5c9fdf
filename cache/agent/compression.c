#include "cache/agent/compression.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <unistd.h>

enum { PIECE_SIZE = 128 << 10, LEVEL = 1, LONGEST_HEADER = 18 };

static const char suffix[] = ".zst";

/* Reads the next piece of `file`, and moves `*offset` past it. */
static bool read_piece(const struct cas_blob *file, uint64_t *offset, char *into,
                       ZSTD_inBuffer *piece) {
    uint64_t from = *offset, left = file->digest.size - from;
    *piece = (ZSTD_inBuffer){into, left < PIECE_SIZE ? left : PIECE_SIZE, 0};
    *offset += piece->size;
    return cas_blob_read(file, from, into, piece->size);
}

static bool write_compressed(ZSTD_CCtx *compressor, const struct cas_blob *file, int fd) {
    char plain[PIECE_SIZE], packed[PIECE_SIZE];
    ZSTD_inBuffer in = {0};
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(compressor, file->digest.size);
    for (uint64_t offset = 0;;) {
        if (in.pos == in.size && !read_piece(file, &offset, plain, &in))
            return false;
        bool is_last = offset == file->digest.size;
        ZSTD_outBuffer out = {packed, sizeof packed, 0};
        size_t left =
            ZSTD_compressStream2(compressor, &out, &in, is_last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(left) || !write_all(fd, packed, out.pos))
            return false;
        if (is_last && !left)
            return true;
    }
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
        *file = (struct cas_blob){arena_concat(&task->arena, file->name, suffix),
                                  {.size = size},
                                  .offset = (uint64_t)start,
                                  .fd = *scratch};
    return done;
}

/* Writes no more than the size of `to`. */
static bool write_expanded(struct task *task, ZSTD_DCtx *decompressor, const struct cas_blob *from,
                           const struct cas_blob *to) {
    char packed[PIECE_SIZE], plain[PIECE_SIZE];
    ZSTD_inBuffer in = {0};
    for (uint64_t offset = 0, written = 0; task_tick(task);) {
        if (in.pos == in.size && !read_piece(from, &offset, packed, &in))
            return false;
        ZSTD_outBuffer out = {plain, sizeof plain, 0};
        size_t wanted = ZSTD_decompressStream(decompressor, &out, &in);
        if (ZSTD_isError(wanted) || (written += out.pos) > to->digest.size ||
            !write_all(to->fd, plain, out.pos))
            return false;
        if (!wanted || (!in.size && !out.pos))
            return !wanted && written == to->digest.size;
    }
    return false;
}

/* A size that is not stated, or cannot be read, comes out as too large for any result. */
static struct cas_blob plain_form(struct arena *arena, const struct cas_blob *file) {
    char header[LONGEST_HEADER];
    size_t got = 0;
    read_at(file->fd, header, sizeof header, 0, &got);
    return (struct cas_blob){arena_copy(arena, file->name, strlen(file->name) - strlen(suffix)),
                             {.size = ZSTD_getFrameContentSize(header, got)},
                             .fd = -1};
}

bool files_expand(struct task *task, struct cas_blob *files, size_t count) {
    struct cas_blob *packed[MOST_FILES], plain[MOST_FILES];
    size_t found = 0;
    for (struct cas_blob *file = files; file < files + count; file++) {
        if (has_suffix(file->name, suffix)) {
            file->data = NULL;
            packed[found] = file;
            plain[found++] = plain_form(&task->arena, file);
        }
    }
    if (!found)
        return true;
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    bool done = blobs_open(task, plain, found);
    if (decompressor)
        ZSTD_DCtx_setParameter(decompressor, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
    for (size_t i = 0; i < found; i++) {
        done = done && decompressor && write_expanded(task, decompressor, packed[i], &plain[i]);
        close_fd(&packed[i]->fd);
        *packed[i] = plain[i];
    }
    ZSTD_freeDCtx(decompressor);
    return done || task_fail(task, FAULT_BAD_DATA, "a file is damaged, or could not be saved");
}
