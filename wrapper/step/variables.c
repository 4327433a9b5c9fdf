#include "wrapper/step/variables.h"

#include "cache/trace/facts.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/mentions/binary.h"
#include "wrapper/step/infer.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* The first letter of each item of a selection. Stored, and apart from those of key fields. */
#define ALL "*"
#define NAMES "N"   /* Sorted hashes, each in HASH_DIGITS hexadecimal digits. */
#define FILE_OF "F" /* The digest of a file to search. */
#define IN_HOME "H" /* A path in the home folder. HOME counts only if something is there. */
#define EXCEPT "X"  /* Patterns for names that do not count, though they are mentioned. */

enum { HASH_DIGITS = 8 };

static int by_value(const void *a, const void *b) {
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

static void spell_hash(uint32_t hash, char digits[HASH_DIGITS]) {
    for (int i = HASH_DIGITS; i--; hash >>= 4)
        digits[i] = "0123456789abcdef"[hash & 15];
}

static const char *select_names(struct mentions *mentions) {
    struct buffer item = {.arena = mentions->arena};
    char digits[HASH_DIGITS];
    buffer_add_text(&item, NAMES);
    if (!mentions->names)
        return buffer_text(&item);
    qsort(mentions->names, mentions->name_count, sizeof *mentions->names, by_value);
    for (size_t i = 0; i < mentions->name_count; i++) {
        spell_hash(mentions->names[i], digits);
        buffer_add(&item, digits, sizeof digits);
    }
    return buffer_text(&item);
}

/* Fails if the step changed a file, so that what was read is gone; or if it made a program. */
static bool select_files(const struct step *step, const struct mentions *mentions,
                         struct recording *recording, struct strvec *items) {
    struct arena *arena = step->arena;
    struct strvec files = {0};
    strvec_extend(arena, &files, mentions->programs);
    strvec_extend(arena, &files, mentions->files);
    struct table by_path = {0}, by_node = {0}, chosen = {0};
    FOR_FACTS (fact, recording) {
        if (!fact_has_content(fact))
            continue;
        table_put(arena, &by_path, bytes_of(fact->path), fact);
        table_put(arena, &by_node, VARIABLE_BYTES(fact->node), fact);
    }
    for (size_t i = 0; i < files.count; i++) {
        struct stat status;
        struct content content;
        uint64_t node = stat(files.items[i], &status) == 0 ? node_of(&status) : 0;
        const struct fact *fact = table_get(&by_path, bytes_of(files.items[i]));
        fact = fact ? fact : table_get(&by_node, VARIABLE_BYTES(node));
        if (!fact && i < mentions->programs.count)
            return false;
        if (!fact || table_get(&chosen, VARIABLE_BYTES(fact->content.digest)))
            continue;
        if (!content_of(&step->store->memo, fact->path, &content) ||
            !digest_equal(content.digest, fact->content.digest))
            return false;
        table_put(arena, &chosen, VARIABLE_BYTES(content.digest), arena);
        strvec_push(arena, items, arena_concat(arena, FILE_OF, digest_hex(arena, content.digest)));
    }
    return true;
}

/* Python looks there for a user's own modules. That it found none holds for any home that has none,
 * and says nothing of the others. */
static void select_user_modules(const struct step *step, struct recording *recording,
                                struct strvec *items) {
    const char *home = step_variable(step, "HOME");
    FOR_FACTS (fact, recording) {
        const char *rest = strstr(fact->path, "/.local/lib/python");
        if (!rest || !has_suffix(rest, "/site-packages"))
            continue;
        strvec_push(step->arena, items, arena_concat(step->arena, IN_HOME, rest));
        if (fact->kind == FACT_ABSENT && home &&
            !strcmp(step_fixed(step, fact->path), arena_concat(step->arena, home, rest)))
            fact->asks = 0;
    }
    drop_unasked(recording);
}

struct strvec variables_select(const struct step *step, struct mentions *mentions,
                               struct recording *recording) {
    struct strvec items = {0};
    if (mentions->any_variable || !select_files(step, mentions, recording, &items))
        return WORDS(step->arena, ALL);
    /* The C library and the compilers read these for any program. */
    mention_names(mentions, "LC_* SOURCE_DATE_EPOCH TZ TZDIR");
    strvec_push(step->arena, &items, select_names(mentions));
    select_user_modules(step, recording, &items);
    strvec_sort(&items);
    return items;
}

void variables_except(struct arena *arena, struct strvec *selection, const char *names) {
    strvec_push(arena, selection, arena_concat(arena, EXCEPT, names));
}

struct strvec variables_selection(struct strvec fields) {
    size_t count = 0;
    while (count < fields.count && *fields.items[count] &&
           strchr(ALL NAMES FILE_OF IN_HOME EXCEPT, *fields.items[count]))
        count++;
    return (struct strvec){fields.items, count};
}

/* A selection, as it is applied to the variables that are set. */
struct applying {
    const struct step *step;
    struct strvec variables, names;
    bool *counts;               /* For each of those. */
    struct bytes encoded_facts; /* Decoded only if a file must be searched. */
    struct recording recording;
};

static int by_digits(const void *a, const void *b) {
    return memcmp(a, b, HASH_DIGITS);
}

static bool has_hash(struct bytes hashes, struct bytes name, enum name_part part) {
    char digits[HASH_DIGITS];
    spell_hash(name_hash(name, part), digits);
    return bsearch(digits, hashes.data, hashes.size / HASH_DIGITS, HASH_DIGITS, by_digits);
}

static bool has_name(struct bytes hashes, struct bytes name) {
    bool found = has_hash(hashes, name, NAME_WHOLE);
    for (size_t cut = 0; cut < name.size && !found; cut++)
        found = has_hash(hashes, (struct bytes){name.data, cut + 1}, NAME_START) ||
                (name.data[cut] == '_' &&
                 has_hash(hashes, (struct bytes){name.data + cut, name.size - cut}, NAME_END));
    return found;
}

static bool search_files(struct applying *applying, struct strvec files, struct strvec names,
                         bool *found) {
    const struct step *step = applying->step;
    struct recording *recording = &applying->recording;
    struct table by_digest = {0};
    if (!recording->facts && !facts_decode(step->arena, applying->encoded_facts, step->roots,
                                           &recording->facts, &recording->fact_count))
        return false;
    FOR_FACTS (fact, recording)
        if (fact_has_content(fact))
            table_put(step->arena, &by_digest,
                      bytes_of(digest_hex(step->arena, fact->content.digest)), fact);
    for (size_t i = 0; i < files.count; i++) {
        const struct fact *fact = table_get(&by_digest, bytes_of(files.items[i] + 1));
        if (!fact || !binary_search(step->arena, &step->store->memo, fact->path,
                                    fact->content.digest, names, found))
            return false;
    }
    return true;
}

/* The answers for all the files and all the names are remembered together, so a hit reads none. */
static bool apply_files(struct applying *applying, struct strvec files) {
    enum { MOST_NAMES = MEMO_VALUE_SIZE * CHAR_BIT };
    struct arena *arena = applying->step->arena;
    struct memo *memo = &applying->step->store->memo;
    for (size_t first = 0; files.count && first < applying->names.count; first += MOST_NAMES) {
        size_t left = applying->names.count - first;
        struct strvec names = {applying->names.items + first,
                               left < MOST_NAMES ? left : MOST_NAMES};
        struct buffer key = {.arena = arena};
        unsigned char bits[MEMO_VALUE_SIZE] = {0};
        put_strvec(&key, files);
        put_strvec(&key, names);
        if (!memo_get(memo, MEMO_NAMES_IN_FILES, buffer_bytes(&key), bits, sizeof bits)) {
            bool found[MOST_NAMES] = {0};
            if (!search_files(applying, files, names, found))
                return false;
            for (size_t i = 0; i < names.count; i++)
                bits[i / CHAR_BIT] |= (unsigned char)(found[i] << i % CHAR_BIT);
            memo_put(memo, MEMO_NAMES_IN_FILES, buffer_bytes(&key), bits, sizeof bits);
        }
        for (size_t i = 0; i < names.count; i++)
            applying->counts[first + i] |= bits[i / CHAR_BIT] >> i % CHAR_BIT & 1;
    }
    return true;
}

static void count_name(struct applying *applying, struct bytes name);

/* A value may be the name of another variable, or have "$NAME" in it. */
static void count_names_in_value(struct applying *applying, size_t index) {
    const char *value = strchr(applying->variables.items[index], '=');
    const char *end = value ? value + strlen(value) : NULL;
    for (const char *at = value; at && *at; at++)
        if (at == value || *at == '$' || *at == '{')
            count_name(applying, word_at(at + 1, end));
}

static void count_name(struct applying *applying, struct bytes name) {
    for (size_t i = 0; name.size && i < applying->names.count; i++) {
        const char *other = applying->names.items[i];
        if (applying->counts[i] || strncmp(other, name.data, name.size) != 0 || other[name.size])
            continue;
        applying->counts[i] = true;
        count_names_in_value(applying, i);
    }
}

/* Without HOME, the home folder is that of the user. */
static void apply_home(struct applying *applying, const char *path, struct strvec *fields) {
    struct arena *arena = applying->step->arena;
    const char *home = step_variable(applying->step, "HOME");
    if (!home)
        strvec_push(
            arena, fields,
            arena_format(arena, FIELD_OTHER "the home folder of user %u", (unsigned)getuid()));
    else if (access(to_real(arena, applying->step->fixed, arena_concat(arena, home, path)), F_OK) ==
             0)
        count_name(applying, bytes_of("HOME"));
}

static bool apply(struct applying *applying, struct strvec selection, struct strvec *fields) {
    const struct step *step = applying->step;
    struct arena *arena = step->arena;
    struct strvec files = {0}, values = {0};
    struct strvec variables = step_variables(step);
    for (size_t i = 0; i < variables.count; i++) {
        const char *name = arena_copy(arena, variables.items[i], strcspn(variables.items[i], "="));
        if (matches_any(name, step->settings->of[SETTING_IGNORE_ENV].text))
            continue;
        strvec_push(arena, &applying->variables, variables.items[i]);
        strvec_push(arena, &applying->names, name);
    }
    applying->counts = ARENA_NEW(arena, bool, variables.count + 1);
    for (size_t s = 0; s < selection.count; s++) {
        const char *item = selection.items[s];
        if (*item == *FILE_OF)
            strvec_push(arena, &files, item);
        else if (*item == *IN_HOME)
            apply_home(applying, item + 1, &values);
        struct bytes hashes = bytes_of(*item == *NAMES ? item + 1 : "");
        for (size_t i = 0; i < applying->names.count && (hashes.size || *item == *ALL); i++)
            applying->counts[i] |=
                *item == *ALL || has_name(hashes, bytes_of(applying->names.items[i]));
    }
    if (!apply_files(applying, files))
        return false;
    for (size_t s = 0; s < selection.count; s++)
        for (size_t i = 0; *selection.items[s] == *EXCEPT && i < applying->names.count; i++)
            applying->counts[i] &= !matches_any(applying->names.items[i], selection.items[s] + 1);
    for (size_t i = 0; i < applying->names.count; i++)
        if (applying->counts[i])
            count_names_in_value(applying, i);
    for (size_t i = 0; i < applying->names.count; i++)
        if (applying->counts[i])
            strvec_push(arena, &values, environment_field(arena, applying->variables.items[i]));
    strvec_sort(&values);
    *fields = (struct strvec){0};
    strvec_extend(arena, fields, selection);
    strvec_extend(arena, fields, values);
    return true;
}

bool variables_apply(const struct step *step, struct strvec selection, struct recording recording,
                     struct strvec *fields) {
    return selection.count && variables_selection(selection).count == selection.count &&
           apply(&(struct applying){.step = step, .encoded_facts = {"", 0}, .recording = recording},
                 selection, fields);
}

bool variables_now(const struct step *step, struct strvec fields, struct bytes facts,
                   struct strvec *now) {
    return apply(&(struct applying){.step = step, .encoded_facts = facts},
                 variables_selection(fields), now);
}
