#include "wrapper/compiler/key_fields.h"

#include "cache/util/table.h"

const char *field_for_content(struct arena *arena, const char *name, struct digest digest) {
    return arena_concat(arena, arena_concat(arena, FIELD_CONTENT, digest_hex(arena, digest)), name);
}

struct digest fields_digest(struct arena *arena, struct strvec fields) {
    struct buffer buffer = {.arena = arena};
    put_strvec(&buffer, fields);
    return digest_of(buffer_bytes(&buffer), 0);
}

struct strvec fields_of_kind(struct arena *arena, const char *kind, struct strvec strings) {
    struct strvec fields = {0};
    for (size_t i = 0; i < strings.count; i++)
        strvec_push(arena, &fields, arena_concat(arena, kind, strings.items[i]));
    return fields;
}

static char kind_of(const char *field) {
    return (char)(*field == *FIELD_ROOTED_FLAG ? *FIELD_FLAG : *field);
}

/* The fields of `these` that `those` lacks. */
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

static const char *subject_of(struct arena *arena, const char *field) {
    enum { HEX_SIZE = 2 * DIGEST_SIZE };
    const char *text = field + 1;
    if (kind_of(field) == *FIELD_FLAG)
        return arena_concat(arena, *text == '-' ? "the flag " : "the argument ", text);
    if (*field == *FIELD_COMPILER)
        return arena_concat(arena, "the compiler ", text);
    if (*field == *FIELD_VARIABLE)
        return arena_concat(arena, "the variable ", arena_copy(arena, text, strcspn(text, "=")));
    return *field == *FIELD_CONTENT && strlen(text) > HEX_SIZE ? text + HEX_SIZE : text;
}

/* Such as -O2 and -O3, or -std=c11 and -std=c17. */
static bool are_alternatives(const char *old, const char *field) {
    if (kind_of(field) != *FIELD_FLAG)
        return *field != *FIELD_VARIABLE && *field != *FIELD_CONTENT;
    size_t name =
        field[1] == '-' && field[2] && strchr("OgIL", field[2]) ? 2 : strcspn(field + 1, "= ");
    return field[1] != '-' ? old[1] != '-' : field[1 + name] && !strncmp(old + 1, field + 1, name);
}

const char *fields_difference(struct arena *arena, struct strvec before, struct strvec now) {
    struct strvec added = only_in(arena, now, before), removed = only_in(arena, before, now);
    if (!added.count && !removed.count)
        return strvec_equal(before, now) ? NULL : "the order or number of the flags changed";
    if (!added.count)
        return arena_concat(arena, subject_of(arena, removed.items[0]), " is gone");
    const char *field = added.items[0], *subject = subject_of(arena, field);
    for (size_t i = 0; i < removed.count; i++) {
        const char *old = subject_of(arena, removed.items[i]);
        if (!strcmp(old, subject))
            return arena_concat(arena, subject, " changed");
        if (kind_of(removed.items[i]) == kind_of(field) &&
            are_alternatives(removed.items[i], field))
            return arena_format(arena, "%s became %s", old, field + 1);
    }
    return arena_concat(arena, subject, " is new");
}
