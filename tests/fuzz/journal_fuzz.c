/* The journal and the totals. The input is taken as it is, and also as a record with a sound
 * checksum, which no mutation would come upon. */
#include "tests/fuzz/harness.h"

#include <unistd.h>

enum { MARKER_SIZE = 3 };

static char marker[MARKER_SIZE];

void fuzz_seeds(struct arena *arena) {
    struct folder folder = {arena, ".", 1 << 20, false};
    struct record record = {OUTCOME_BYPASS, REASON_CLOCK,   48, 1, 2, 3,
                            .cwd = "/a",    .rules = "b\nc"};
    struct bytes journal;
    unlink("journal");
    REQUIRE(journal_append(&folder, &record, &(bool){false}) &&
            read_file(arena, "journal", 1 << 20, &journal));
    memcpy(marker, journal.data, sizeof marker);
    seed(journal);
    struct reader frame =
        reader_of((struct bytes){journal.data + sizeof marker, journal.size - sizeof marker});
    seed(get_bytes(&frame));
}

static void read_texts(const struct record *record, void *length) {
    const char *texts[] = {record->cwd,
                           record->source,
                           record->output,
                           record->why,
                           record->rules,
                           record->fallback,
                           record->culprit,
                           record->trouble,
                           reason_name(record->reason),
                           reason_text(record->reason)};
    REQUIRE(record->outcome <= OUTCOME_NOTE);
    for (size_t i = 0; i < COUNT(texts); i++)
        *(size_t *)length += strlen(texts[i]);
}

void fuzz_one(struct arena *arena, struct bytes input) {
    struct folder folder = {arena, ".", 1 << 20, false};
    struct buffer file = {.arena = arena};
    buffer_add(&file, marker, sizeof marker);
    put_bytes(&file, input);
    put_word(&file, hash_of(input.data, input.size, 0));
    buffer_add(&file, input.data, input.size);
    put_file("journal", buffer_bytes(&file));
    put_file("totals", buffer_bytes(&file));
    REQUIRE(journal_scan(&folder, false, 0, read_texts, &(size_t){0}) == file.size);
    journal_totals(&folder);
}
