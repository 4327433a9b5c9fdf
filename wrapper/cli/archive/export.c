/* ccshim export. */
#include "wrapper/cli/archive/archive.h"

#include "cache/store/schema.h"
#include "cache/trace/content_sha256.h"
#include "cache/util/atomic_file.h"
#include "cache/util/progress.h"
#include "wrapper/cli/archive/secrets.h"
#include "wrapper/cli/archive/writer.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/governor/peaks.h"
#include "wrapper/print/message.h"
#include "wrapper/result/portable.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct export {
    const struct cli *cli;
    struct archive_writer writer;
    struct bypass bypass;
    struct bytes loader_cache;
    const struct entry_use *uses;
    size_t use_count, next, batch_count;
    uint64_t exported, left_out;

    struct table is_written; /* By digest: a bool for each blob that has had its turn. */
    struct blob_scan scan;
    bool is_blob_sound; /* So far, of the one that is being written. */
    struct frame *frames;
    size_t frame_count;
};

static bool *written_flag(const struct export *export, struct blob blob) {
    return table_get(&export->is_written, VARIABLE_BYTES(blob.digest));
}

/* A blob that breaks off, or has the wrong digest, stays in the archive with no entry to use it. */
static void write_frame(struct export *export, const struct frame *frame) {
    export->is_blob_sound =
        (!frame->index || export->is_blob_sound) && blob_scan_add(&export->scan, frame->data);
    if (export->is_blob_sound)
        archive_put_block(&export->writer, frame->index ? BLOCK_NEXT_CHUNK : BLOCK_FIRST_CHUNK,
                          frame->data);
    if (frame->index + 1 < chunk_count(frame->blob))
        return;
    struct blob found = blob_scan_finish(&export->scan);
    *written_flag(export, frame->blob) = export->is_blob_sound && found.size == frame->blob.size &&
                                         digest_equal(found.digest, frame->blob.digest);
}

static bool write_some_frames(struct arena *arena, void *context) {
    struct export *export = context;
    size_t count = export->frame_count;
    (void)arena;
    if (!store_load_frames(export->cli->store, export->frames, &count, &export->bypass))
        return false;
    for (size_t i = 0; i < count; i++)
        write_frame(export, &export->frames[i]);
    export->frame_count -= count;
    memmove(export->frames, export->frames + count, export->frame_count * sizeof *export->frames);
    return !export->writer.error;
}

static bool drain_frames(struct export *export, size_t left) {
    while (export->frame_count > left)
        if (!with_passing_arena(export->cli->store, write_some_frames, export, &export->bypass))
            return false;
    return true;
}

static bool queue_blob(struct export *export, struct blob blob) {
    struct arena *lasting = export->cli->arena;
    if (written_flag(export, blob))
        return true;
    table_put(lasting, &export->is_written, VARIABLE_BYTES(blob.digest),
              ARENA_NEW(lasting, bool, 1));
    for (uint64_t index = 0; index < chunk_count(blob); index++) {
        if (!drain_frames(export, export->batch_count - 1))
            return false;
        export->frames[export->frame_count++] = (struct frame){blob, index, bytes_of("")};
    }
    return true;
}

static bool is_whole(const struct export *export, const struct stored_entry *entry) {
    for (size_t i = 0; i < entry->blob_count; i++)
        if (!*written_flag(export, entry->blobs[i]))
            return false;
    return true;
}

static void write_block(struct export *export, struct arena *arena,
                        const struct stored_entry *entries, size_t count) {
    struct buffer plain = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        bool is_fit = is_whole(export, &entries[i]) && entries[i].content.size <= ENTRY_SIZE_LIMIT;
        if (is_fit)
            archive_encode_entry(&plain, &entries[i]);
        ++*(is_fit ? &export->exported : &export->left_out);
    }
    if (plain.size)
        archive_put_packed(&export->writer, arena, BLOCK_ENTRIES, buffer_bytes(&plain));
}

/* What is neither a result nor a record of a crash is quick to work out again, and stays here. */
static bool write_some_entries(struct arena *arena, void *context) {
    struct export *export = context;
    size_t left = export->use_count - export->next, kept = 0;
    size_t count = left < export->batch_count ? left : export->batch_count;
    struct stored_entry *entries = ARENA_NEW(arena, struct stored_entry, count);
    if (!store_load_entries(export->cli->store, export->uses + export->next, entries, &count,
                            &export->bypass))
        return false;
    export->next += count;
    struct arena scratch = {.on_exhaustion = arena->on_exhaustion};
    for (size_t i = 0; i < count; i++) {
        if (scratch.size > 1 << 20)
            arena_release(&scratch);
        entries[i].content = without_secrets(&scratch, entries[i].content);
        if (portable_make(&scratch, export->loader_cache, &entries[i])) {
            stored_entry_keep(arena, &entries[i]);
            entries[kept++] = entries[i];
        }
    }
    arena_release(&scratch);
    for (size_t i = 0; i < kept; i++)
        for (size_t k = 0; k < entries[i].blob_count; k++)
            if (!queue_blob(export, entries[i].blobs[k]))
                return false;
    if (!drain_frames(export, 0))
        return false;
    for (size_t i = 0; i < kept; i += BLOCK_ENTRY_LIMIT)
        write_block(export, arena, entries + i,
                    kept - i < BLOCK_ENTRY_LIMIT ? kept - i : BLOCK_ENTRY_LIMIT);
    return !export->writer.error;
}

static bool write_archive(struct export *export, int fd) {
    const struct cli *cli = export->cli;
    struct progress progress = {.label = "Exporting entries"};
    struct memo_item *peaks;
    bool done = blob_scan_init(&export->scan, cli->arena) ||
                refuse(&export->bypass, REASON_STORE_FAILED, strerror(ENOMEM));
    export->writer = archive_begin(cli->arena, fd);
    export->batch_count = bulk_count(export->use_count);
    export->frames = ARENA_NEW(cli->arena, struct frame, export->batch_count);
    export->loader_cache = loader_cache_read(cli->arena);
    while (done && export->next < export->use_count) {
        progress_show(&progress, export->next, export->use_count);
        done = with_passing_arena(cli->store, write_some_entries, export, &export->bypass);
    }
    progress_end(&progress);
    blob_scan_release(&export->scan);
    size_t peak_count = peaks_list(&cli->store->folder, &peaks);
    if (done && peak_count)
        archive_put_packed(&export->writer, cli->arena, BLOCK_PEAKS,
                           (struct bytes){(const char *)peaks, peak_count * sizeof *peaks});
    return done && archive_finish(&export->writer);
}

struct destination {
    int fd;
    struct atomic_file *atomic; /* NULL for a pipe or a device. */
    bool is_stdout;
};

/* Returns NULL, or what is wrong. */
static const char *open_destination(const struct cli *cli, const char *name,
                                    struct destination *to) {
    struct stat status, out;
    bool exists = stat(name, &status) == 0;
    *to = (struct destination){.fd = -1};
    to->is_stdout = !strcmp(name, "-") || (exists && fstat(STDOUT_FILENO, &out) == 0 &&
                                           same_file(&status, &out) && !is_null_device(&out));
    const char *path = file_real_path(cli->arena, name);
    if (to->is_stdout)
        to->fd = dup(STDOUT_FILENO);
    else if (exists && !S_ISREG(status.st_mode))
        to->fd = open(name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else if (same_file_at(path_parent(cli->arena, path), cli->store->folder.path))
        return "that folder holds the cache's own files; choose another";
    else
        to->fd =
            atomic_file_begin(cli->arena, path, exists ? status.st_mode & 0777 : 0666, &to->atomic);
    return to->fd < 0       ? strerror(errno)
           : isatty(to->fd) ? "it is a terminal; name a file, or use a pipe"
                            : NULL;
}

static void report(const struct export *export, const char *name, FILE *to) {
    struct arena *arena = export->cli->arena;
    (void)fprintf(to, "Exported %s to %s (%s).\n",
                  format_amount(arena, export->exported, "entry", "entries"),
                  printable(arena, name), format_size(arena, export->writer.size));
    if (export->left_out)
        (void)fprintf(to, "Left out as incomplete, damaged or too large: %s.\n",
                      format_count(arena, export->left_out));
}

int cli_export(const struct cli *cli, struct strvec arguments) {
    struct export *export = ARENA_NEW(cli->arena, struct export, 1);
    struct request request;
    struct destination to;
    struct entry_use *uses;
    if (!request_parse(cli, "export", EXPORT_USAGE, arguments, &request))
        return 2;
    if (!cli_can_read(cli, db_file_name(&cli->store->folder)))
        return 1;
    const char *name = strcmp(request.file, "-") ? request.file : "standard output";
    const char *problem = open_destination(cli, request.file, &to);
    bool done = !problem && store_list(cli->store, request.since_ms, &uses, &export->use_count,
                                       &export->bypass);
    export->cli = cli;
    export->uses = done ? uses : NULL;
    if (done && !write_archive(export, to.fd))
        problem = strerror(export->writer.error);
    else if (done && to.atomic &&
             ((fsync(to.fd) != 0 && errno != EINVAL) || !atomic_file_publish(to.atomic)))
        problem = strerror(errno);
    atomic_file_end(to.atomic);
    close_fd(&to.fd);
    if (export->bypass.reason)
        problem = describe_refusal(cli, &export->bypass);
    if (problem)
        say(cli->arena, "cannot export to %s: %s", name, problem);
    else
        report(export, name, to.is_stdout ? stderr : stdout);
    return problem != NULL;
}
