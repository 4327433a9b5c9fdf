#include "wrapper/cli/archive/reader.h"

#include "cache/util/files.h"
#include "wrapper/result/portable.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

struct block {
    uint64_t offset, end;
    char kind;
    struct bytes payload;
};

static bool fail(struct archive *archive, const char *flaw) {
    archive->flaw = archive->flaw ? archive->flaw : flaw;
    return false;
}

static bool damaged(struct archive *archive, const struct block *block, const char *how) {
    return fail(archive, arena_format(archive->arena, "it is damaged at byte %" PRIu64 ": %s",
                                      block->offset, how));
}

static bool take_from_stream(struct archive *archive, uint64_t end) {
    char piece[64 << 10];
    while (archive->stream >= 0 && archive->streamed < end) {
        ssize_t size = read(archive->stream, piece, sizeof piece);
        if (size < 0 && errno != EINTR)
            return fail(archive, strerror(errno));
        if (!size)
            archive->stream = -1;
        if (size > 0 && !write_all(archive->fd, piece, (size_t)size))
            return fail(archive,
                        arena_concat(archive->arena, "it could not be copied to the cache's disk: ",
                                     strerror(errno)));
        archive->streamed += size > 0 ? (uint64_t)size : 0;
    }
    return true;
}

static bool read_some(struct archive *archive, uint64_t offset, void *data, size_t size,
                      size_t *got) {
    *got = 0;
    return take_from_stream(archive, offset + size) &&
           (read_at(archive->fd, data, size, offset, got) || fail(archive, strerror(errno)));
}

static bool read_all(struct archive *archive, uint64_t offset, void *data, size_t size) {
    size_t got;
    return read_some(archive, offset, data, size, &got) &&
           (got == size ||
            fail(archive, arena_format(archive->arena, "it is cut short, after %" PRIu64 " bytes",
                                       offset + got)));
}

static bool read_block(struct archive *archive, struct arena *arena, uint64_t offset,
                       struct block *block) {
    char head[sizeof(uint64_t)] = {0};
    if (!read_all(archive, offset, head, BLOCK_HEAD_SIZE))
        return false;
    size_t size = (size_t)(word_load(head) >> 8);
    *block = (struct block){offset, offset + BLOCK_HEAD_SIZE + size + BLOCK_CHECKSUM_SIZE, *head,
                            bytes_of("")};
    if (size > BLOCK_SIZE_LIMIT)
        return damaged(archive, block, "a block is too large");
    char *data = arena_alloc(arena, size + BLOCK_CHECKSUM_SIZE);
    block->payload = (struct bytes){data, size};
    return read_all(archive, offset + BLOCK_HEAD_SIZE, data, size + BLOCK_CHECKSUM_SIZE) &&
           (word_load(data + size) == block_checksum(offset, block->kind, block->payload) ||
            damaged(archive, block, "a checksum does not match"));
}

static bool unpack(struct archive *archive, struct arena *arena, const struct block *block,
                   struct bytes *plain) {
    unsigned long long size = ZSTD_getFrameContentSize(block->payload.data, block->payload.size);
    char *data = size <= BLOCK_SIZE_LIMIT ? arena_alloc(arena, (size_t)size) : NULL;
    *plain = (struct bytes){data, (size_t)size};
    return (data && ZSTD_decompressDCtx(archive->scan.decompressor, data, (size_t)size,
                                        block->payload.data, block->payload.size) == size) ||
           damaged(archive, block, "a block cannot be decompressed, or is too large");
}

struct archived_blob *archive_find_blob(const struct archive *archive, struct blob blob) {
    struct archived_blob *found = table_get(&archive->blobs, VARIABLE_BYTES(blob.digest));
    return found && found->size == blob.size ? found : NULL;
}

static bool decode_entries(struct archive *archive, struct arena *arena, const struct block *block,
                           struct stored_entry *entries, size_t *count) {
    struct bytes plain;
    *count = 0;
    if (!unpack(archive, arena, block, &plain))
        return false;
    for (struct reader reader = reader_of(plain); reader_more(&reader); ++*count) {
        if (*count == BLOCK_ENTRY_LIMIT)
            return damaged(archive, block, "a block has too many entries");
        struct stored_entry *entry = &entries[*count];
        entry->key.family = get_digest(&reader);
        entry->key.variant = get_word(&reader);
        entry->identity = get_word(&reader);
        entry->used_ms = get_number(&reader);
        entry->content = get_bytes(&reader);
        if (reader.failed || !portable_make(arena, bytes_of(""), entry))
            return damaged(archive, block, "an entry is malformed");
        for (size_t i = 0; i < entry->blob_count; i++)
            if (!archive_find_blob(archive, entry->blobs[i]))
                return damaged(archive, block, "an entry's output is missing or has been changed");
    }
    return true;
}

static bool decode_peaks(struct archive *archive, struct arena *arena, const struct block *block,
                         const struct memo_item **items, size_t *count) {
    struct bytes plain;
    if (!unpack(archive, arena, block, &plain))
        return false;
    *items = (const struct memo_item *)plain.data;
    *count = plain.size / sizeof **items;
    return !(plain.size % sizeof **items) || damaged(archive, block, "the peaks are malformed");
}

static bool check_entries(struct archive *archive, struct arena *arena, const struct block *block) {
    struct stored_entry entries[BLOCK_ENTRY_LIMIT];
    size_t count;
    if (!decode_entries(archive, arena, block, entries, &count))
        return false;
    *ARENA_PUSH(archive->arena, archive->entry_blocks, archive->entry_block_count) = block->offset;
    for (const struct stored_entry *entry = entries; entry < entries + count; entry++) {
        size_t number = archive->entry_count;
        *ARENA_PUSH(archive->arena, archive->costs, archive->entry_count) =
            store_cost_of_entry(entry);
        for (size_t i = 0; i < entry->blob_count; i++) {
            struct archived_blob *blob = archive_find_blob(archive, entry->blobs[i]);
            if (blob->last_user != SIZE_MAX)
                archive->costs[blob->last_user] -= blob->cost;
            archive->costs[blob->last_user = number] += blob->cost;
        }
    }
    return true;
}

static void end_blob(struct archive *archive, struct archived_blob *open) {
    struct blob blob = blob_scan_finish(&archive->scan);
    if (blob.size && !table_get(&archive->blobs, VARIABLE_BYTES(blob.digest))) {
        struct archived_blob *kept = ARENA_NEW(archive->arena, struct archived_blob, 1);
        *kept = (struct archived_blob){open->offset, blob.size, open->cost, SIZE_MAX};
        table_put(archive->arena, &archive->blobs, VARIABLE_BYTES(blob.digest), kept);
    }
    *open = (struct archived_blob){0};
}

/* `open` is the blob whose chunks have been coming, if its offset is not 0. */
static bool check_block(struct archive *archive, struct arena *arena, const struct block *block,
                        struct archived_blob *open) {
    const struct memo_item *peaks;
    if (block->kind != BLOCK_NEXT_CHUNK)
        end_blob(archive, open);
    switch (block->kind) {
    case BLOCK_FIRST_CHUNK:
    case BLOCK_NEXT_CHUNK:
        open->offset = block->kind == BLOCK_FIRST_CHUNK ? block->offset : open->offset;
        open->cost += store_cost_of_frame(block->payload.size);
        return (open->offset && blob_scan_add(&archive->scan, block->payload)) ||
               damaged(archive, block, "a piece of an output is malformed");
    case BLOCK_ENTRIES:
        return check_entries(archive, arena, block);
    case BLOCK_PEAKS:
        archive->peaks_block = block->offset;
        return decode_peaks(archive, arena, block, &peaks, &(size_t){0});
    case BLOCK_END:
        return true;
    default:
        return damaged(archive, block, "a block is of an unknown kind");
    }
}

/* CI services and people compress what they keep. */
static const char *describe_other_file(struct arena *arena, const char *start) {
    static const struct {
        const char *magic, *name;
    } formats[] = {{"\x1f\x8b", "gzip"},
                   {"\x28\xb5\x2f\xfd", "zstd"},
                   {"\xfd\x37zXZ", "xz"},
                   {"BZh", "bzip2"},
                   {"PK\x03\x04", "zip"}};
    for (size_t i = 0; i < COUNT(formats); i++)
        if (after_prefix(start, formats[i].magic))
            return arena_format(
                arena,
                "it is packed with %s; unpack it, and import the file that `ccshim export` wrote",
                formats[i].name);
    return "it is not an archive that `ccshim export` wrote";
}

static bool check_start(struct archive *archive) {
    static const char expected[] = ARCHIVE_NAME ARCHIVE_VERSION;
    const size_t name_size = strlen(ARCHIVE_NAME);
    char start[sizeof expected] = "";
    size_t got;
    if (!read_some(archive, 0, start, sizeof start - 1, &got))
        return false;
    if (!got)
        return fail(archive, "it is empty");
    if (!memcmp(start, expected, got))
        return read_all(archive, 0, start, sizeof start - 1);
    if (memcmp(start, expected, name_size) != 0)
        return fail(archive, describe_other_file(archive->arena, start));
    return fail(archive, start[name_size + 1] == '\r'
                             ? "its line endings have been converted; copy it as a binary file"
                             : "it is in a format that only a newer ccshim reads, or is damaged");
}

bool archive_check(struct archive *archive) {
    struct archived_blob open = {0};
    struct block block = {.end = strlen(ARCHIVE_NAME ARCHIVE_VERSION)};
    bool is_sound =
        (blob_scan_init(&archive->scan, archive->arena) || fail(archive, strerror(ENOMEM))) &&
        check_start(archive);
    struct arena arena = {.on_exhaustion = archive->arena->on_exhaustion};
    while (is_sound && block.kind != BLOCK_END) {
        if (arena.size > 1 << 20)
            arena_release(&arena);
        is_sound = read_block(archive, &arena, block.end, &block) &&
                   check_block(archive, &arena, &block, &open);
    }
    arena_release(&arena);
    size_t more;
    return is_sound && read_some(archive, block.end, &(char){0}, 1, &more) &&
           (!more || fail(archive, "something follows its end"));
}

void archive_release(struct archive *archive) {
    blob_scan_release(&archive->scan);
}

bool archive_read_entries(struct archive *archive, struct arena *arena, uint64_t offset,
                          struct stored_entry *entries, size_t *count) {
    struct block block;
    return read_block(archive, arena, offset, &block) &&
           decode_entries(archive, arena, &block, entries, count);
}

bool archive_read_frame(struct archive *archive, struct arena *arena, uint64_t *offset,
                        struct bytes *frame) {
    struct block block;
    if (!read_block(archive, arena, *offset, &block))
        return false;
    *frame = block.payload;
    *offset = block.end;
    return true;
}

bool archive_read_peaks(struct archive *archive, struct arena *arena,
                        const struct memo_item **items, size_t *count) {
    struct block block;
    *items = NULL;
    *count = 0;
    return !archive->peaks_block || (read_block(archive, arena, archive->peaks_block, &block) &&
                                     decode_peaks(archive, arena, &block, items, count));
}
