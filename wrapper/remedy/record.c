#include "wrapper/remedy/record.h"

#include "wrapper/remedy/errors.h"
#include "wrapper/result/lookup.h"

static struct store_key key_for(const struct step *step) {
    struct buffer name = {.arena = step->arena};
    put_string(&name, "remedy, version 1");
    put_bytes(&name, VARIABLE_BYTES(step->key));
    return (struct store_key){digest_of(buffer_bytes(&name), 0), 0};
}

static bool facts_hold(const struct step *step, struct bytes facts) {
    struct check check = {.arena = step->arena, .memo = &step->store->memo, .roots = step->roots};
    return facts_check(&check, facts);
}

static bool has_read(const struct recording *recording, const char *file) {
    for (size_t i = 0; i < recording->fact_count; i++)
        if (fact_has_content(&recording->facts[i]) &&
            !strcmp(path_name(recording->facts[i].path), path_name(file)))
            return true;
    return false;
}

/* Otherwise the cause could go away with every fact still true: a linker may be installed, or a
 * header be fixed that only the failed run included. */
static bool facts_cover_cause(const struct step *failed, struct bytes diagnostics,
                              const struct recording *recording, struct remedy remedy) {
    struct errors errors = errors_read(failed->arena, diagnostics);
    const char *checked = "";
    for (size_t i = 0; i < errors.count; i++) {
        const char *file = errors.items[i].file;
        if (!file || !strcmp(file, checked) || failed->command.mode == MODE_LINK)
            continue;
        if (!has_read(recording, file))
            return false;
        checked = file;
    }
    return !(remedy_kinds_in(remedy) & (1U << REMEDY_LINKER | 1U << REMEDY_HOST));
}

void remedy_remember(const struct step *failed, struct bytes diagnostics, const struct step *mended,
                     struct remedy remedy) {
    struct arena *arena = failed->arena;
    struct constraints constraints;
    struct recording recording;
    if (failed->store->folder.read_only || !lookup_precedent(mended, &constraints, &recording) ||
        !facts_cover_cause(failed, diagnostics, &recording, remedy))
        return;
    struct new_entry entry = {.key = key_for(failed)};
    struct bytes facts = facts_encode(arena, recording.facts, recording.fact_count, failed->roots,
                                      0, &entry.identity);
    struct buffer record = {.arena = arena};
    put_number(&record, remedy.count);
    for (size_t i = 0; i < remedy.count; i++) {
        put_number(&record, remedy.edits[i].kind);
        put_string(&record, remedy.edits[i].from);
        put_string(&record, remedy.edits[i].to);
    }
    put_bytes(&record, facts);
    entry.content = buffer_bytes(&record);
    /* The newest result under that key need not be the one that was used. */
    if (facts_hold(failed, facts))
        store_put(failed->store, &entry, &(struct entry_id){0}, &(struct bypass){0});
}

struct recall {
    const struct step *step;
    unsigned kinds;
    struct remedy remedy;
};

static bool visit(const struct entry_id *id, struct bytes content, void *context) {
    struct recall *recall = context;
    struct arena *arena = recall->step->arena;
    struct reader reader = reader_of(content);
    struct remedy remedy = {0};
    (void)id;
    for (size_t left = get_count(&reader); left; left--) {
        uint64_t kind = get_number(&reader);
        if (kind >= REMEDY_KIND_COUNT || !(recall->kinds & 1U << kind))
            return false;
        struct remedy_edit *edit = ARENA_PUSH(arena, remedy.edits, remedy.count);
        edit->kind = (enum remedy_kind)kind;
        edit->from = arena_string(arena, get_string(&reader));
        edit->to = arena_string(arena, get_string(&reader));
    }
    struct bytes facts = get_bytes(&reader);
    if (reader.failed || !facts_hold(recall->step, facts))
        return false;
    recall->remedy = remedy;
    return true;
}

struct remedy remedy_recall(const struct step *step, unsigned kinds) {
    struct recall recall = {step, kinds, {0}};
    struct store_key key = key_for(step);
    store_find(step->store, &key, false, visit, &recall, &(struct bypass){0});
    return recall.remedy;
}
