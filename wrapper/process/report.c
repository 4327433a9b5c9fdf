#include "wrapper/process/report.h"

/* The rest of a fact is zero if nothing is at its path. */
enum { ABSENT_FACT_SIZE = offsetof(struct fact, kind) };

/* Both ends are one program, so structures travel as they are, followed by their strings. */
struct bytes report_encode(struct arena *arena, const struct report *report) {
    const struct recording *recording = &report->recording;
    struct buffer message = {.arena = arena};
    buffer_reserve(&message, recording->fact_count * 64);
    put_bytes(&message, VARIABLE_BYTES(*report));
    put_string(&message, report->bypass.subject ? report->bypass.subject : "");
    put_bytes(&message, report->observations.mentions);
    for (size_t i = 0; i < recording->fact_count; i++) {
        const struct fact *fact = &recording->facts[i];
        bool is_bare = fact->kind == FACT_ABSENT && !fact->is_link && !fact->answer;
        put_bytes(&message,
                  (struct bytes){(const char *)fact, is_bare ? ABSENT_FACT_SIZE : sizeof *fact});
        put_string(&message, fact->path);
        put_bytes(&message, fact->siblings);
    }
    for (size_t i = 0; i < recording->effect_count; i++) {
        put_bytes(&message, VARIABLE_BYTES(recording->effects[i]));
        put_string(&message, recording->effects[i].path);
    }
    return buffer_bytes(&message);
}

static const char *get_structure(struct reader *reader, void *into, size_t size) {
    struct bytes bytes = get_bytes(reader);
    if (bytes.size && bytes.size <= size)
        memcpy(into, bytes.data, bytes.size);
    return get_string(reader);
}

bool report_decode(struct arena *arena, struct bytes message, struct report *report) {
    struct reader reader = reader_of(message);
    struct recording *recording = &report->recording;
    *report = (struct report){0};
    const char *subject = get_structure(&reader, report, sizeof *report);
    report->bypass.subject = *subject ? subject : NULL;
    report->observations.mentions = get_bytes(&reader);
    recording->facts = ARENA_NEW(arena, struct fact, recording->fact_count);
    recording->effects = ARENA_NEW(arena, struct effect, recording->effect_count);
    for (size_t i = 0; i < recording->fact_count; i++) {
        const char *path = get_structure(&reader, &recording->facts[i], sizeof(struct fact));
        recording->facts[i].path = path;
        recording->facts[i].siblings = get_bytes(&reader);
    }
    for (size_t i = 0; i < recording->effect_count; i++) {
        const char *path = get_structure(&reader, &recording->effects[i], sizeof(struct effect));
        recording->effects[i].path = path;
    }
    return !reader.failed;
}
