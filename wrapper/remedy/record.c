#include "wrapper/remedy/record.h"

#include "wrapper/compiler/key_fields.h"
#include "wrapper/remedy/errors.h"
#include "wrapper/result/lookup.h"

static struct store_key key_for(const struct step *step) {
    struct buffer name = {.arena = step->arena};
    put_string(&name, "remedy, version 1");
    put_bytes(&name, VARIABLE_BYTES(step->key));
    return (struct store_key){digest_of(buffer_bytes(&name), 0), 0};
}

/* Of the command and its source's name, whatever is in that. */
static struct store_key key_for_any_input(const struct step *step) {
    struct buffer name = {.arena = step->arena};
    put_string(&name, "remedy for any input, version 1");
    put_string(&name, step->command.source ? step->command.source->value : "");
    for (size_t i = 0; i < step->key_fields.count; i++)
        if (*step->key_fields.items[i] != *FIELD_CONTENT)
            put_string(&name, step->key_fields.items[i]);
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
static bool facts_cover_cause(const struct step *failed, struct errors errors,
                              const struct recording *recording, struct remedy remedy) {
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

/* With no facts, it is a guess. */
static void put_record(const struct step *failed, struct remedy remedy, struct bytes facts,
                       uint64_t identity) {
    struct buffer record = {.arena = failed->arena};
    put_number(&record, remedy.count);
    for (size_t i = 0; i < remedy.count; i++) {
        put_number(&record, remedy.edits[i].kind);
        put_string(&record, remedy.edits[i].from);
        put_string(&record, remedy.edits[i].to);
    }
    put_bytes(&record, facts);
    struct new_entry entry = {.key = facts.size ? key_for(failed) : key_for_any_input(failed),
                              .identity = identity,
                              .content = buffer_bytes(&record)};
    if (!failed->store->folder.read_only)
        store_put(failed->store, &entry, &(struct entry_id){0}, &(struct bypass){0});
}

void remedy_remember(const struct step *failed, struct errors errors, const struct step *mended,
                     struct remedy remedy) {
    struct constraints constraints;
    struct recording recording;
    uint64_t identity;
    if (!lookup_precedent(mended, &constraints, &recording) ||
        !facts_cover_cause(failed, errors, &recording, remedy))
        return;
    struct bytes facts = facts_encode(failed->arena, recording.facts, recording.fact_count,
                                      failed->roots, 0, &identity);
    /* The newest result under that key need not be the one that was used. */
    if (facts_hold(failed, facts))
        put_record(failed, remedy, facts, identity);
}

void remedy_remember_for_any_input(const struct step *failed, struct remedy remedy) {
    put_record(failed, remedy, bytes_of(""), 0);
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
    remedy.is_guess = !facts.size;
    if (reader.failed || !remedy.count || (facts.size && !facts_hold(recall->step, facts)))
        return false;
    recall->remedy = remedy;
    return true;
}

struct remedy remedy_recall(const struct step *step, unsigned kinds) {
    struct recall recall = {step, kinds, {0}};
    const struct store_key keys[] = {key_for(step), key_for_any_input(step)};
    for (size_t i = 0; i < COUNT(keys) && !recall.remedy.count; i++)
        store_find(step->store, &keys[i], false, visit, &recall, &(struct bypass){0});
    return recall.remedy;
}
