#include "cache/store/journal.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { TEXT_LIMIT = 2048, SUBJECT_LIMIT = 256, READ_LIMIT = 256 << 20, LOCK_WAIT_MS = 1000 };
enum { MOST_HISTORY_FILES = 16, HISTORY_SHARE = 128 };
static const char marker[] = "\xc5j1";

bool is_link_input(const char *path) {
    return matches_any(path_name(path), "*.o *.obj *.lo *.a *.so *.so.* *.dylib");
}

const char *record_file(const struct record *record) {
    const char *source = record->source;
    bool is_compiled = *source && strcmp(source, "-") != 0 && !is_link_input(source);
    return is_compiled || !*record->output ? source : record->output;
}

static uint64_t allowance(const struct folder *folder) {
    return folder_allowance(folder, 64, 8 << 10, 1 << 20);
}

static struct bytes frame(struct arena *arena, struct bytes body) {
    struct buffer framed = {.arena = arena};
    buffer_add_text(&framed, marker);
    put_bytes(&framed, body);
    put_word(&framed, hash_of(body.data, body.size, 0));
    return buffer_bytes(&framed);
}

/* Finds the next sound frame, and moves `input` past it. */
static bool next_frame(struct bytes *input, struct reader *body) {
    const char *end = input->data + input->size, *start = input->data;
    while ((start = memmem(start, (size_t)(end - start), marker, strlen(marker)))) {
        start += strlen(marker);
        struct reader reader = reader_of((struct bytes){start, (size_t)(end - start)});
        struct bytes content = get_bytes(&reader);
        if (get_word(&reader) == hash_of(content.data, content.size, 0) && !reader.failed) {
            *input = (struct bytes){reader.next, (size_t)(end - reader.next)};
            *body = reader_of(content);
            return true;
        }
    }
    return false;
}

const char *abridge(struct arena *arena, const char *text, size_t limit) {
    enum { LONGEST_CHARACTER = 4 };
    size_t length = strlen(text);
    if (length <= limit)
        return text;
    const char *cut = text + limit / 4, *rest = text + length - limit / 2;
    for (int i = 1; i < LONGEST_CHARACTER; i++) {
        cut += (*cut & 0xc0) == 0x80;
        rest += (*rest & 0xc0) == 0x80;
    }
    return arena_format(arena, "%.*s...%s", (int)(cut - text), text, rest);
}

static void put_text(struct buffer *buffer, const char *text) {
    put_string(buffer, text ? abridge(buffer->arena, text, TEXT_LIMIT) : "");
}

static struct bytes encode(struct arena *arena, const struct record *record) {
    struct buffer body = {.arena = arena};
    const uint64_t numbers[] = {record->outcome,     record->reason,      record->extra_counters,
                                record->time_ms,     record->duration_us, record->saved_us,
                                record->entry.serial};
    for (size_t i = 0; i < COUNT(numbers); i++)
        put_number(&body, numbers[i]);
    put_digest(&body, record->entry.key.family);
    put_word(&body, record->entry.key.variant);
    put_text(&body, record->cwd);
    put_text(&body, record->source);
    put_text(&body, record->output);
    put_text(&body, record->why);
    put_number(&body, record->exit_code);
    put_number(&body, record->peak_memory);
    put_number(&body, record->waited_us);
    put_text(&body, record->rules);
    put_text(&body, record->fallback);
    put_text(&body, record->culprit);
    put_text(&body, record->trouble);
    bool has_others = record->other_files && *record->other_files;
    if (record->trouble_kind || record->cause.kind || has_others)
        put_number(&body, record->trouble_kind);
    const char *subject = record->cause.subject ? record->cause.subject : "";
    if (record->cause.kind || has_others)
        put_cause(&body,
                  (struct cause){record->cause.kind, abridge(arena, subject, SUBJECT_LIMIT)});
    if (has_others)
        put_text(&body, record->other_files);
    return frame(arena, buffer_bytes(&body));
}

static bool decode(struct reader *body, struct record *record) {
    record->outcome = (enum outcome)get_number(body);
    record->reason = (enum reason)get_number(body);
    record->extra_counters = (unsigned)get_number(body);
    record->time_ms = get_number(body);
    record->duration_us = get_number(body);
    record->saved_us = get_number(body);
    record->entry.serial = get_number(body);
    record->entry.key.family = get_digest(body);
    record->entry.key.variant = get_word(body);
    record->cwd = get_string(body);
    record->source = get_string(body);
    record->output = get_string(body);
    record->why = get_string(body);
    bool sound = !body->failed && record->outcome <= OUTCOME_NOTE;
    /* A record may end here, and the rest then reads as zero or empty. */
    record->exit_code = get_number(body);
    record->peak_memory = get_number(body);
    record->waited_us = get_number(body);
    record->rules = get_string(body);
    record->fallback = get_string(body);
    record->culprit = get_string(body);
    record->trouble = get_string(body);
    uint64_t kind = record->outcome == OUTCOME_NOTE ? TROUBLE_OF_UPLOAD : get_number(body);
    record->trouble_kind = kind < TROUBLE_KIND_COUNT ? (enum trouble_kind)kind : TROUBLE_OF_CALL;
    record->cause = get_cause(body);
    record->other_files = get_string(body);
    return sound;
}

bool journal_append(const struct folder *folder, const struct record *record, bool *full) {
    struct bytes bytes = encode(folder->arena, record);
    int fd = folder_open(folder, "journal", O_WRONLY | O_APPEND | O_CREAT);
    bool written = fd >= 0 && write(fd, bytes.data, bytes.size) == (ssize_t)bytes.size;
    *full = written && lseek(fd, 0, SEEK_CUR) > (off_t)allowance(folder);
    close_fd(&fd);
    return written;
}

static struct bytes load(const struct folder *folder, const char *name, uint64_t offset) {
    struct stat status;
    struct bytes content = {"", 0};
    int fd = open_regular(AT_FDCWD, folder_file(folder, name), &status);
    if (fd >= 0 && (uint64_t)status.st_size > offset && status.st_size < READ_LIMIT) {
        size_t size = (size_t)((uint64_t)status.st_size - offset);
        char *data = arena_alloc(folder->arena, size);
        content.data = data;
        read_at(fd, data, size, offset, &content.size);
    }
    close_fd(&fd);
    return content;
}

static void visit_all(struct bytes input, record_visitor *visit, void *context) {
    struct reader body;
    struct record record;
    while (next_frame(&input, &body))
        if (decode(&body, &record))
            visit(&record, context);
}

uint64_t journal_scan(const struct folder *folder, bool old, uint64_t offset, record_visitor *visit,
                      void *context) {
    struct bytes input = load(folder, old ? "journal.old" : "journal", offset);
    visit_all(input, visit, context);
    return offset + input.size;
}

struct counting {
    struct arena *arena;
    struct totals *totals;
};

static void count(const struct record *record, void *context) {
    static const enum counter counters[] = {[OUTCOME_HIT] = COUNTER_HITS,
                                            [OUTCOME_MISS] = COUNTER_MISSES,
                                            [OUTCOME_BYPASS] = COUNTER_BYPASSED};
    const struct counting *counting = context;
    struct totals *totals = counting->totals;
    if (record->outcome == OUTCOME_ZERO) {
        *totals = (struct totals){0};
        return;
    }
    if (record_is_call(record))
        totals->counters[counters[record->outcome]]++;
    totals->counters[COUNTER_SAVED_US] += record->saved_us;
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        totals->counters[counter] += (record->extra_counters >> counter) & 1;
    if (record->outcome == OUTCOME_BYPASS && record->reason < REASON_COUNT)
        totals->reasons[record->reason]++;
    if (record->outcome == OUTCOME_MISS)
        cause_totals_add(counting->arena, &totals->causes, record->cause, 1);
}

static void get_numbers(struct reader *reader, uint64_t *numbers, size_t known) {
    size_t stored = get_count(reader);
    for (size_t i = 0; i < stored; i++) {
        uint64_t number = get_number(reader);
        if (i < known)
            numbers[i] = number;
    }
}

static void put_numbers(struct buffer *buffer, const uint64_t *numbers, size_t count) {
    put_number(buffer, count);
    for (size_t i = 0; i < count; i++)
        put_number(buffer, numbers[i]);
}

/* The sum of `totals` and `journal.old`. The former names the last journal that it includes, in
 * case a rotation was cut short. */
static struct totals older_totals(const struct folder *folder, uint64_t *old_hash) {
    struct totals totals = {0};
    struct bytes saved = load(folder, "totals", 0), old = load(folder, "journal.old", 0);
    struct reader body;
    uint64_t included = 0;
    if (next_frame(&saved, &body)) {
        included = get_word(&body);
        get_numbers(&body, totals.counters, COUNTER_COUNT);
        get_numbers(&body, totals.reasons, REASON_COUNT);
        totals.causes = get_cause_totals(folder->arena, &body);
    }
    /* Totals may have been saved without causes. */
    if (totals.counters[COUNTER_MISSES] > totals.causes.sum)
        cause_totals_add(folder->arena, &totals.causes, (struct cause){CAUSE_UNKNOWN, ""},
                         totals.counters[COUNTER_MISSES] - totals.causes.sum);
    *old_hash = hash_of(old.data, old.size, 0);
    if (*old_hash != included)
        visit_all(old, count, &(struct counting){folder->arena, &totals});
    return totals;
}

static bool replace(const struct folder *folder, const char *from, const char *to) {
    return rename(folder_file(folder, from), folder_file(folder, to)) == 0;
}

static bool save_totals(const struct folder *folder) {
    uint64_t old_hash;
    struct totals totals = older_totals(folder, &old_hash);
    struct buffer body = {.arena = folder->arena};
    put_word(&body, old_hash);
    put_numbers(&body, totals.counters, COUNTER_COUNT);
    put_numbers(&body, totals.reasons, REASON_COUNT);
    put_cause_totals(&body, cause_totals_ranked(folder->arena, totals.causes, MOST_NAMED_CAUSES));
    struct bytes framed = frame(folder->arena, buffer_bytes(&body));
    int fd = folder_open(folder, "totals.new", O_WRONLY | O_CREAT | O_TRUNC);
    bool written = fd >= 0 && write_all(fd, framed.data, framed.size);
    close_fd(&fd);
    return written && replace(folder, "totals.new", "totals");
}

static const char *history_name(const struct folder *folder, unsigned age) {
    return age ? arena_format(folder->arena, "history.%u", age) : "journal.old";
}

static unsigned history_depth(const struct folder *folder) {
    uint64_t depth = folder->max_size / HISTORY_SHARE / allowance(folder);
    return depth < MOST_HISTORY_FILES ? (unsigned)depth : MOST_HISTORY_FILES;
}

void journal_trim_history(const struct folder *folder) {
    for (unsigned age = history_depth(folder) + 1; age <= MOST_HISTORY_FILES; age++)
        unlink(folder_file(folder, history_name(folder, age)));
}

static bool retire_journal(const struct folder *folder) {
    journal_trim_history(folder);
    for (unsigned age = history_depth(folder); age > 0; age--)
        replace(folder, history_name(folder, age - 1), history_name(folder, age));
    return replace(folder, "journal", "journal.old");
}

void journal_scan_history(const struct folder *folder, record_visitor *visit, void *context) {
    struct bytes files[MOST_HISTORY_FILES + 2];
    int lock = folder_lock(folder, "journal.lock", false, LOCK_WAIT_MS);
    for (unsigned i = 0; i <= MOST_HISTORY_FILES; i++)
        files[i] = load(folder, history_name(folder, MOST_HISTORY_FILES - i), 0);
    files[MOST_HISTORY_FILES + 1] = load(folder, "journal", 0);
    close_fd(&lock);
    for (size_t i = 0; i < COUNT(files); i++)
        visit_all(files[i], visit, context);
}

bool journal_rotate(const struct folder *folder) {
    struct stat status;
    int lock = folder_lock(folder, "journal.lock", true, 0);
    bool rotated = lock >= 0 && stat(folder_file(folder, "journal"), &status) == 0 &&
                   (uint64_t)status.st_size > allowance(folder) && save_totals(folder) &&
                   retire_journal(folder);
    close_fd(&lock);
    return rotated;
}

struct totals journal_totals(const struct folder *folder) {
    uint64_t old_hash;
    int lock = folder_lock(folder, "journal.lock", false, LOCK_WAIT_MS);
    struct totals totals = older_totals(folder, &old_hash);
    journal_scan(folder, false, 0, count, &(struct counting){folder->arena, &totals});
    close_fd(&lock);
    totals.causes = cause_totals_ranked(folder->arena, totals.causes, MOST_NAMED_CAUSES);
    return totals;
}

static void note_trouble(const struct record *record, void *context) {
    struct troubles *troubles = context;
    if (record->outcome == OUTCOME_ZERO)
        *troubles = (struct troubles){.latest = NULL};
    if (record->extra_counters & (1U << COUNTER_UPLOADS))
        troubles->uploaded_ms = record->time_ms;
    if (!*record->trouble)
        return;
    troubles->of[record->trouble_kind] = (struct trouble){record->trouble, record->time_ms};
    troubles->latest = record->trouble;
}

struct troubles journal_troubles(const struct folder *folder) {
    struct troubles troubles = {.latest = NULL};
    journal_scan(folder, true, 0, note_trouble, &troubles);
    journal_scan(folder, false, 0, note_trouble, &troubles);
    return troubles;
}
