#include "wrapper/step/constraints.h"

void constraints_add(struct constraints *constraints, const struct step *step,
                     enum context_part part) {
    if (!(constraints->context & (1U << part)))
        constraints->context_fields[part] =
            context_fields(step->as_typed ? step->as_typed : step, part);
    constraints->context |= 1U << part;
}

struct bytes constraints_key_fields(const struct step *step) {
    struct buffer buffer = {.arena = step->arena};
    put_strvec(&buffer, step->key_fields.count <= MOST_KEY_FIELDS_KEPT ? step->key_fields
                                                                       : (struct strvec){0});
    put_string(&buffer, step_place(step));
    return buffer_bytes(&buffer);
}

const char *constraints_made_in(const struct constraints *constraints) {
    struct reader reader = reader_of(constraints->key_fields);
    for (size_t left = get_count(&reader); left; left--)
        get_string(&reader);
    return get_string(&reader);
}

static void put_context(struct buffer *buffer, const struct constraints *constraints) {
    put_number(buffer, constraints->context);
    for (int part = 0; part < CONTEXT_COUNT; part++)
        if (constraints->context & (1U << part))
            put_strvec(buffer, constraints->context_fields[part]);
}

struct bytes constraints_encode(struct arena *arena, const struct constraints *constraints) {
    struct buffer buffer = {.arena = arena};
    put_context(&buffer, constraints);
    put_strvec(&buffer, constraints->roots);
    put_bytes(&buffer,
              (struct bytes){(const char *)constraints->root_flags, constraints->roots.count});
    put_strvec(&buffer, constraints->defines);
    put_number(&buffer, constraints->ignores_unused_macros);
    put_number(&buffer, constraints->dependency_style);
    put_strvec(&buffer, constraints->dependency_targets);
    put_strvec(&buffer, constraints->searches);
    put_bytes(&buffer, constraints->key_fields);
    put_strvec(&buffer, constraints->confirmed_roots);
    put_ties(&buffer, constraints->ties);
    put_bytes(&buffer, constraints->quoted.lines);
    if (constraints->quoted.lines.size)
        put_digest(&buffer, constraints->quoted.digest);
    return buffer_bytes(&buffer);
}

bool constraints_decode(struct arena *arena, struct bytes encoded,
                        struct constraints *constraints) {
    struct reader reader = reader_of(encoded);
    uint64_t context = get_number(&reader);
    *constraints = (struct constraints){.context = (unsigned)context};
    for (int part = 0; part < CONTEXT_COUNT; part++)
        if (constraints->context & (1U << part))
            constraints->context_fields[part] = get_strvec(arena, &reader);
    constraints->roots = get_strvec(arena, &reader);
    struct bytes flags = get_bytes(&reader);
    constraints->root_flags = (unsigned char *)arena_copy(arena, flags.data, flags.size);
    constraints->defines = get_strvec(arena, &reader);
    constraints->ignores_unused_macros = get_number(&reader);
    uint64_t style = get_number(&reader);
    constraints->dependency_style =
        style <= STYLE_CLANG ? (enum dependency_style)style : STYLE_UNKNOWN;
    constraints->dependency_targets = get_strvec(arena, &reader);
    constraints->searches = get_strvec(arena, &reader);
    constraints->key_fields = get_bytes(&reader);
    if (reader_more(&reader))
        constraints->confirmed_roots = get_strvec(arena, &reader);
    if (reader_more(&reader))
        constraints->ties = get_ties(arena, &reader);
    if (reader_more(&reader) && (constraints->quoted.lines = get_bytes(&reader)).size)
        constraints->quoted.digest = get_digest(&reader);
    return !reader.failed && context < (1U << CONTEXT_COUNT) &&
           flags.size == constraints->roots.count && constraints->searches.count % 2 == 0;
}

uint64_t constraints_identity(struct arena *arena, const struct constraints *constraints) {
    struct buffer buffer = {.arena = arena};
    put_context(&buffer, constraints);
    put_strvec(&buffer, constraints->roots);
    put_strvec(&buffer, constraints->confirmed_roots);
    return hash_of(buffer.data, buffer.size, 0);
}
