#include "wrapper/compiler/key_fields.h"

#include "cache/util/table.h"

const char *field_for_content(struct arena *arena, const char *name, struct digest digest) {
    return arena_concat(arena, arena_concat(arena, FIELD_CONTENT, digest_hex(arena, digest)), name);
}

struct digest fields_digest(struct arena *arena, struct strvec words) {
    struct buffer buffer = {.arena = arena};
    put_strvec(&buffer, words);
    return digest_of(buffer_bytes(&buffer), 0);
}

struct strvec fields_of_kind(struct arena *arena, const char *kind, struct strvec strings) {
    struct strvec words = {0};
    for (size_t i = 0; i < strings.count; i++)
        strvec_push(arena, &words, arena_concat(arena, kind, strings.items[i]));
    return words;
}

static char kind_of(const char *word) {
    return (char)(*word == *FIELD_ROOTED_FLAG ? *FIELD_FLAG : *word);
}

/* The words of `these` that `those` lacks. */
static struct strvec only_in(struct arena *arena, struct strvec these, struct strvec those) {
    struct table known = {0};
    struct strvec result = {0};
    for (size_t i = 0; i < those.count; i++)
        table_put(arena, &known, bytes_of(those.items[i]), arena);
    for (size_t i = 0; i < these.count; i++)
        if (*these.items[i] && !table_get(&known, bytes_of(these.items[i])))
            strvec_push(arena, &result, these.items[i]);
    return result;
}

static const char *subject_of(struct arena *arena, const char *word) {
    enum { HEX_SIZE = 2 * DIGEST_SIZE };
    const char *text = word + 1;
    if (kind_of(word) == *FIELD_FLAG)
        return arena_concat(arena, *text == '-' ? "the flag " : "the argument ", text);
    if (*word == *FIELD_COMPILER)
        return arena_concat(arena, "the compiler ", text);
    if (*word == *FIELD_VARIABLE)
        return arena_concat(arena, "the variable ", arena_copy(arena, text, strcspn(text, "=")));
    return *word == *FIELD_CONTENT && strlen(text) > HEX_SIZE ? text + HEX_SIZE : text;
}

/* Such as -O2 and -O3, or -std=c11 and -std=c17. */
static bool are_alternatives(const char *old, const char *word) {
    if (kind_of(word) != *FIELD_FLAG)
        return *word != *FIELD_VARIABLE && *word != *FIELD_CONTENT;
    size_t name =
        word[1] == '-' && word[2] && strchr("OgIL", word[2]) ? 2 : strcspn(word + 1, "= ");
    return word[1] != '-' ? old[1] != '-' : word[1 + name] && !strncmp(old + 1, word + 1, name);
}

const char *fields_difference(struct arena *arena, struct strvec before, struct strvec now) {
    struct strvec added = only_in(arena, now, before), removed = only_in(arena, before, now);
    if (!added.count && !removed.count)
        return strvec_equal(before, now) ? NULL : "the order or number of the flags changed";
    if (!added.count)
        return arena_concat(arena, subject_of(arena, removed.items[0]), " is gone");
    const char *word = added.items[0], *subject = subject_of(arena, word);
    for (size_t i = 0; i < removed.count; i++) {
        const char *old = subject_of(arena, removed.items[i]);
        if (!strcmp(old, subject))
            return arena_concat(arena, subject, " changed");
        if (kind_of(removed.items[i]) == kind_of(word) && are_alternatives(removed.items[i], word))
            return arena_format(arena, "%s became %s", old, word + 1);
    }
    return arena_concat(arena, subject, " is new");
}
