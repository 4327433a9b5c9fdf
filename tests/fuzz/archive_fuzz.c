/* An archive, read as an import would. The input is taken as it is, and also as the plain payload
 * of a block with a sound checksum, which no mutation would come upon. */
#include "tests/fuzz/harness.h"

#include "cache/store/imported.h"
#include "cache/store/schema.h"
#include "wrapper/cli/archive/reader.h"
#include "wrapper/cli/archive/writer.h"
#include "wrapper/result/portable.h"
#include "wrapper/result/restore.h"

#include <fcntl.h>
#include <unistd.h>

static const struct bytes object = {"an object", 9};

static int write_archive(struct arena *arena, char kind, struct bytes plain) {
    struct archive_writer writer = archive_begin(arena, create_scratch(arena));
    archive_put_packed(&writer, arena, BLOCK_FIRST_CHUNK, object);
    archive_put_packed(&writer, arena, (enum block_kind)(unsigned char)kind, plain);
    REQUIRE(archive_finish(&writer));
    return writer.fd;
}

static struct step *planned_step(struct arena *arena) {
    struct step *step = pretend_step(arena, 0, strvec_split(arena, "-c a.c -MD", ' '));
    REQUIRE(step_plan(step, &(struct bypass){0}));
    return step;
}

void fuzz_seeds(struct arena *arena) {
    struct step *step = planned_step(arena);
    struct blob blob = {digest_of(object, 0), object.size};
    struct effect effects[] = {{"a.o", OUTPUT_MAIN, .suits_plain = true, .blob = blob},
                               {"a.dwo", .suits_plain = true, .before = 1, .blob = blob}};
    struct fact facts[] = {{"a.c", ASK_READ, FACT_FILE, .answer = 1, .stamp = 2, .node = 3},
                           {"/etc/ld.so.cache", ASK_READ, FACT_FILE, .answer = 1},
                           {"no/b.h", .asks = ASK_READ}};
    struct constraints constraints = {.context = 1U << CONTEXT_VARIABLES,
                                      .key_fields = constraints_key_fields(step)};
    constraints.context_fields[CONTEXT_VARIABLES] =
        WORDS(arena, "*", environment_field(arena, "TMPDIR=."));
    struct trace trace = {constraints_encode(arena, &constraints),
                          facts_encode(arena, facts, COUNT(facts), step->roots, 0, &(uint64_t){0}),
                          .effects = effects, .effect_count = COUNT(effects)};
    struct buffer entries = {.arena = arena}, crash = entries, whole = entries;
    put_number(&crash, 1);
    put_word(&crash, 2);
    put_bytes(&crash, trace.facts);
    archive_encode_entry(&entries, &(struct stored_entry){.content = trace_encode(arena, &trace)});
    archive_encode_entry(&entries, &(struct stored_entry){.content = buffer_bytes(&crash)});
    seed_as(arena, BLOCK_ENTRIES, buffer_bytes(&entries));
    seed_as(arena, BLOCK_NEXT_CHUNK, object);
    seed_as(arena, BLOCK_PEAKS, VARIABLE_BYTES((struct memo_item){.name = "a"}));
    int fd = write_archive(arena, BLOCK_ENTRIES, buffer_bytes(&entries));
    struct archive archive = {arena, fd, .stream = -1};
    REQUIRE(archive_check(&archive) && archive.entry_count == 2);
    REQUIRE(lseek(fd, 0, SEEK_SET) == 0 && read_rest(fd, &whole, 1 << 20));
    seed_as(arena, 0, buffer_bytes(&whole));
    archive_release(&archive);
    close_fd(&fd);
}

static void try_content(const struct step *step, struct bytes content) {
    struct trace trace;
    struct constraints constraints;
    struct fact *facts;
    size_t count;
    struct hit hit;
    REQUIRE(imported_unmark(&(struct bytes){content.data, content.size}));
    if (!stored_decode(step, content, &trace, &constraints))
        return;
    REQUIRE(trace.is_imported);
    if (facts_decode(step->arena, trace.facts, constraints.roots, &facts, &count))
        for (size_t i = 0; i < count; i++)
            REQUIRE(!facts[i].stamp && !facts[i].node);
    if (restore_prepare(&hit, step, &trace))
        return;
    for (size_t i = 0; i < hit.file_count; i++)
        REQUIRE(same_file_at(path_parent(step->arena, hit.files[i].effect.path), ".") &&
                strcmp(path_name(hit.files[i].effect.path), "a.c") != 0);
}

static void try_blob(struct archive *archive, struct blob blob) {
    uint64_t offset = archive_find_blob(archive, blob)->offset;
    struct bytes frame;
    for (uint64_t index = 0; index < chunk_count(blob); index++)
        REQUIRE(archive_read_frame(archive, archive->arena, &offset, &frame) &&
                blob_scan_add(&archive->scan, frame));
    REQUIRE(digest_equal(blob_scan_finish(&archive->scan).digest, blob.digest));
}

/* What has passed the check must read without a fault. */
static void read_all(struct archive *archive) {
    const struct step *step = planned_step(archive->arena);
    const struct memo_item *peaks;
    struct stored_entry entries[BLOCK_ENTRY_LIMIT];
    size_t count;
    REQUIRE(archive_read_peaks(archive, archive->arena, &peaks, &count));
    for (size_t block = 0; block < archive->entry_block_count; block++) {
        REQUIRE(archive_read_entries(archive, archive->arena, archive->entry_blocks[block], entries,
                                     &count));
        for (size_t i = 0; i < count; i++) {
            try_content(step, entries[i].content);
            for (size_t k = 0; k < entries[i].blob_count; k++)
                try_blob(archive, entries[i].blobs[k]);
        }
    }
}

void fuzz_one(struct arena *arena, struct bytes input) {
    char kind = (char)take_byte(&input);
    int fd = kind ? write_archive(arena, kind, input) : create_scratch(arena);
    REQUIRE(kind || write_all(fd, input.data, input.size));
    struct archive archive = {arena, fd, .stream = -1};
    if (archive_check(&archive))
        read_all(&archive);
    else
        REQUIRE(archive.flaw && *archive.flaw);
    archive_release(&archive);
    close_fd(&fd);
}
