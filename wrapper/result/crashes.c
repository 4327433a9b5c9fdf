#include "wrapper/result/crashes.h"

#include "cache/store/imported.h"
#include "cache/trace/facts.h"

enum { RECORD_VERSION = 1 };

static struct store_key key_for(const struct step *step) {
    return (struct store_key){digest_of(VARIABLE_BYTES(step->key), RECORD_VERSION), 0};
}

static bool is_written(const struct recording *recording, const char *path) {
    for (size_t i = 0; i < recording->effect_count; i++)
        if (!strcmp(recording->effects[i].path, path))
            return true;
    return false;
}

void crash_remember(const struct step *step, const struct recording *recording, uint64_t fallback) {
    struct fact *inputs = NULL;
    size_t count = 0;
    /* Whatever it only looked at on its way down, such as its output, will differ next time. */
    for (size_t i = 0; i < recording->fact_count; i++) {
        struct fact fact = recording->facts[i];
        fact.asks &= ~(unsigned)ASK_TIME;
        if ((fact.asks & ASK_READ) && fact.kind != FACT_DIRECTORY &&
            !is_written(recording, fact.path) &&
            !(step->response_file && !strcmp(fact.path, step->response_file)))
            *ARENA_PUSH(step->arena, inputs, count) = fact;
    }
    struct new_entry entry = {.key = key_for(step)};
    struct buffer record = {.arena = step->arena};
    put_number(&record, RECORD_VERSION);
    put_word(&record, fallback);
    put_bytes(&record, facts_encode(step->arena, inputs, count, step->roots, 0, &entry.identity));
    entry.content = buffer_bytes(&record);
    store_put(step->store, &entry, &(struct entry_id){0}, &(struct bypass){0});
}

struct recall {
    const struct step *step;
    uint64_t fallback;
    bool found;
};

static bool visit(const struct entry_id *id, struct bytes content, void *context) {
    struct recall *recall = context;
    const struct step *step = recall->step;
    imported_unmark(&content);
    struct reader reader = reader_of(content);
    struct check check = {.arena = step->arena, .memo = &step->store->memo, .roots = step->roots};
    (void)id;
    if (get_number(&reader) != RECORD_VERSION)
        return false;
    recall->fallback = get_word(&reader);
    return recall->found = facts_check(&check, get_bytes(&reader));
}

bool crash_recall(const struct step *step, uint64_t *fallback) {
    struct recall recall = {step, 0, false};
    struct store_key key = key_for(step);
    store_find(step->store, &key, false, visit, &recall, &(struct bypass){0});
    *fallback = recall.fallback;
    return recall.found;
}

bool crash_make_portable(struct arena *arena, struct bytes *content) {
    enum { MOST_ROOTS = 4096 };
    struct bytes unmarked = *content;
    imported_unmark(&unmarked);
    struct reader reader = reader_of(unmarked);
    uint64_t version = get_number(&reader), fallback = get_word(&reader);
    struct bytes facts = get_bytes(&reader);
    if (reader.failed || reader_more(&reader) || version != RECORD_VERSION)
        return false;
    /* The record does not name its roots, and they make no difference here. */
    const char *names[MOST_ROOTS];
    for (size_t i = 0; i < COUNT(names); i++)
        names[i] = "";
    if (!facts_strip(arena, (struct strvec){names, COUNT(names)}, &facts))
        return false;
    struct buffer record = {.arena = arena};
    buffer_add_text(&record, IMPORTED_MARK);
    put_number(&record, version);
    put_word(&record, fallback);
    put_bytes(&record, facts);
    *content = buffer_bytes(&record);
    return true;
}
