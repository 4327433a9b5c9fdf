/* ccshim import. */
#include "wrapper/cli/archive/archive.h"

#include "cache/store/schema.h"
#include "cache/util/clock.h"
#include "cache/util/progress.h"
#include "wrapper/cli/archive/reader.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/governor/peaks.h"
#include "wrapper/print/message.h"
#include "wrapper/result/locales.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct import {
    struct store *store;
    struct archive archive;
    struct bypass bypass;
    uint64_t now_ms;
    size_t next_block, next_entry;
    size_t first_kept; /* There is no room for the entries before this one. */
    uint64_t added, present, left_out;
    struct locales locales;
    bool has_new_locale;

    /* What waits for the next transaction. */
    struct arena entry_arena, frame_arena;
    struct stored_entry *entries;
    struct frame *frames;
    size_t entry_count, frame_count;
    uint64_t entry_bytes, frame_bytes;
};

/* The most recently used come last. One that alone is too large does not count. */
static size_t find_first_kept(const struct archive *archive, uint64_t capacity) {
    size_t first = archive->entry_count;
    for (uint64_t room = capacity; first; first--) {
        uint64_t cost = archive->costs[first - 1];
        if (cost > room && cost <= capacity)
            break;
        room -= cost <= capacity ? cost : 0;
    }
    return first;
}

static bool could_fit(const struct import *import, const struct stored_entry *entry) {
    uint64_t cost = store_cost_of_entry(entry);
    for (size_t i = 0; i < entry->blob_count; i++)
        cost += archive_find_blob(&import->archive, entry->blobs[i])->cost;
    return cost <= store_capacity(import->store);
}

/* A small store has little room beyond what is in use, but few pages to rewrite. */
static bool is_batch_full(const struct import *import, size_t count, uint64_t bytes) {
    uint64_t room = store_capacity(import->store) / 32;
    return bytes >= BULK_BYTES || bytes >= room ||
           count >= bulk_count(import->archive.entry_count) ||
           (count >= bulk_count(0) && store_cost_of_rewriting(count) >= room);
}

static bool flush_frames(struct import *import) {
    bool done =
        store_add_frames(import->store, import->frames, import->frame_count, &import->bypass);
    import->frames = NULL;
    import->frame_count = import->frame_bytes = 0;
    arena_release(&import->frame_arena);
    return done;
}

static bool queue_frame(struct import *import, struct blob blob, uint64_t index, uint64_t *offset) {
    struct frame *frame = ARENA_PUSH(&import->frame_arena, import->frames, import->frame_count);
    *frame = (struct frame){blob, .index = index};
    if (!archive_read_frame(&import->archive, &import->frame_arena, offset, &frame->data))
        return false;
    import->frame_bytes += frame->data.size;
    return !is_batch_full(import, import->frame_count, import->frame_bytes) || flush_frames(import);
}

static bool queue_blob(struct import *import, struct blob blob) {
    uint64_t first = archive_find_blob(&import->archive, blob)->offset, next = first;
    bool done = chunk_count(blob) == 1 || archive_read_frame(&import->archive, &import->frame_arena,
                                                             &next, &(struct bytes){0});
    for (uint64_t index = 1; done && index < chunk_count(blob); index++)
        done = queue_frame(import, blob, index, &next);
    return done && queue_frame(import, blob, 0, &first);
}

static bool flush_entries(struct import *import) {
    struct addition addition;
    bool done = store_add_entries(import->store, import->entries, import->entry_count, &addition,
                                  &import->bypass);
    for (size_t i = 0; done && i < addition.lacking_count; i++)
        done = queue_blob(import, addition.lacking[i]);
    import->added += addition.added;
    import->present += import->entry_count - addition.added;
    import->entries = NULL;
    import->entry_count = import->entry_bytes = 0;
    arena_release(&import->entry_arena);
    return done && flush_frames(import);
}

static bool queue_entry(struct import *import, struct stored_entry entry) {
    struct arena *arena = &import->entry_arena;
    /* An import is no use, so the entry keeps its time. 0 would mean that it may be recent. */
    entry.used_ms = entry.used_ms < import->now_ms ? entry.used_ms : import->now_ms;
    entry.used_ms += !entry.used_ms;
    stored_entry_keep(arena, &entry);
    *ARENA_PUSH(arena, import->entries, import->entry_count) = entry;
    import->entry_bytes += store_cost_of_entry(&entry);
    return !is_batch_full(import, import->entry_count, import->entry_bytes) ||
           flush_entries(import);
}

static bool add_block(struct arena *arena, void *context) {
    struct import *import = context;
    struct stored_entry entries[BLOCK_ENTRY_LIMIT];
    size_t count;
    if (!archive_read_entries(&import->archive, arena,
                              import->archive.entry_blocks[import->next_block++], entries, &count))
        return false;
    for (const struct stored_entry *entry = entries; entry < entries + count; entry++) {
        if (import->next_entry++ < import->first_kept || !could_fit(import, entry)) {
            import->left_out++;
            continue;
        }
        import->has_new_locale |=
            locales_note(&import->locales, import->archive.arena, arena, entry->content);
        if (!queue_entry(import, *entry))
            return false;
    }
    return import->next_block < import->archive.entry_block_count || !import->entry_count ||
           flush_entries(import);
}

static bool add_all(struct import *import) {
    struct archive *archive = &import->archive;
    struct progress progress = {.label = "Importing entries"};
    const struct memo_item *peaks;
    size_t peak_count;
    bool done = true;
    import->now_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS);
    import->first_kept = find_first_kept(archive, store_capacity(import->store));
    import->locales = locales_load(&import->store->folder);
    import->entry_arena.on_exhaustion = archive->arena->on_exhaustion;
    import->frame_arena.on_exhaustion = archive->arena->on_exhaustion;
    while (done && import->next_block < archive->entry_block_count) {
        progress_show(&progress, import->next_entry, archive->entry_count);
        done = with_passing_arena(import->store, add_block, import, &import->bypass);
    }
    progress_end(&progress);
    arena_release(&import->entry_arena);
    arena_release(&import->frame_arena);
    if (import->has_new_locale)
        locales_save(&import->store->folder, &import->locales);
    if (!done || !archive_read_peaks(archive, archive->arena, &peaks, &peak_count))
        return false;
    peaks_offer(&import->store->folder, peaks, peak_count);
    return true;
}

/* An archive is read twice, so one from a pipe is kept in a nameless file beside the store. */
static bool open_archive(struct import *import, const char *name) {
    struct archive *archive = &import->archive;
    struct stat status = {0};
    const char *copy;
    archive->fd = strcmp(name, "-") ? open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY) : STDIN_FILENO;
    if (archive->fd < 0 || fstat(archive->fd, &status) != 0)
        archive->flaw = strerror(errno);
    else if (isatty(archive->fd))
        archive->flaw = "it is a terminal; name a file, or use a pipe";
    if (archive->flaw || !store_prepare(import->store, &import->bypass))
        return false;
    if (S_ISREG(status.st_mode) && lseek(archive->fd, 0, SEEK_CUR) == 0)
        return true;
    archive->stream = archive->fd;
    archive->fd =
        create_unique(archive->arena, folder_file(&import->store->folder, "import-"), 0600, &copy);
    return (archive->fd >= 0 && unlink(copy) == 0) ||
           refuse(&import->bypass, REASON_NO_FOLDER, strerror(errno));
}

static void report(struct arena *arena, const struct import *import) {
    printf("Imported %s", format_amount(arena, import->added, "entry", "entries"));
    if (import->present)
        printf("; %s there already", format_amount(arena, import->present, "was", "were"));
    if (import->left_out)
        printf("; max_size (%s) has no room for %s",
               format_size(arena, import->store->folder.max_size),
               format_count(arena, import->left_out));
    printf(".\n");
}

int cli_import(const struct cli *cli, struct strvec arguments) {
    struct import *import = ARENA_NEW(cli->arena, struct import, 1);
    struct request request;
    if (!request_parse(cli, "import", IMPORT_USAGE, arguments, &request))
        return 2;
    import->store = cli->store;
    import->archive = (struct archive){cli->arena, .fd = -1, .stream = -1};
    bool done =
        open_archive(import, request.file) && archive_check(&import->archive) && add_all(import);
    archive_release(&import->archive);
    if (done)
        report(cli->arena, import);
    else
        say(cli->arena, "cannot import %s: %s",
            strcmp(request.file, "-") ? request.file : "standard input",
            import->archive.flaw ? import->archive.flaw : describe_refusal(cli, &import->bypass));
    return !done;
}
