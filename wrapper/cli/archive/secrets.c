#include "wrapper/cli/archive/secrets.h"

#include "wrapper/compiler/key_fields.h"
#include "wrapper/result/host_local.h"
#include "wrapper/step/defines.h"
#include "wrapper/step/sealed.h"
#include "wrapper/step/variables.h"

/* These hold no word of the command and no variable, and `why` tells of them. */
static const unsigned open_parts =
    1U << CONTEXT_LOGICAL_CWD | 1U << CONTEXT_CWD | 1U << CONTEXT_ENVIRONMENT |
    1U << CONTEXT_PROCESSOR | 1U << CONTEXT_MERGING | 1U << CONTEXT_HOST | 1U << CONTEXT_USER |
    1U << CONTEXT_LIMITS | 1U << CONTEXT_CORES | 1U << CONTEXT_CURRENT | 1U << CONTEXT_ROOT_LENGTHS;

/* One seal covers them all, so that no variable can be guessed by itself. */
static struct strvec sealed_part(struct arena *arena, enum context_part part,
                                 struct strvec fields) {
    struct strvec sealed = {0};
    if ((open_parts & 1U << part) || !fields.count || has_seal(fields))
        return fields;
    if (part == CONTEXT_VARIABLES)
        strvec_extend(arena, &sealed, variables_selection(fields));
    strvec_push(arena, &sealed, seal_of(arena, fields, ""));
    return sealed;
}

/* An import needs those of the locale (locales.h), and takes an empty list for an unknown one. */
static struct bytes needed_key_fields(struct arena *arena, struct bytes encoded) {
    struct reader reader = reader_of(encoded);
    struct strvec fields = get_strvec(arena, &reader), kept = {0};
    struct buffer buffer = {.arena = arena};
    for (size_t i = 0; i < fields.count; i++)
        if (is_locale_field(fields.items[i]) || !strcmp(fields.items[i], FIELD_KEY_VERSION))
            strvec_push(arena, &kept, fields.items[i]);
    put_strvec(&buffer, kept);
    return buffer_bytes(&buffer);
}

/* A subject may be a flag, unless it is a program, whose path is among the facts anyway. */
static void drop_telling_ties(struct ties *ties) {
    size_t kept = 0;
    for (size_t i = 0; i < ties->count; i++) {
        struct tie tie = ties->items[i];
        if (!*tie.subject || tie.cause == TIE_SCRIPT || tie.cause == TIE_UNKNOWN_PROGRAM)
            ties->items[kept++] = tie;
    }
    ties->count = kept;
}

struct bytes without_secrets(struct arena *arena, struct bytes content) {
    struct trace trace;
    struct constraints constraints;
    if (!trace_decode(arena, content, &trace) ||
        !constraints_decode(arena, trace.constraints, &constraints))
        return content;
    for (int part = 0; part < CONTEXT_COUNT; part++)
        constraints.context_fields[part] =
            sealed_part(arena, part, constraints.context_fields[part]);
    constraints.defines = defines_seal(arena, constraints.defines);
    constraints.key_fields = needed_key_fields(arena, constraints.key_fields);
    drop_telling_ties(&constraints.ties);
    trace.constraints = constraints_encode(arena, &constraints);
    return trace_encode(arena, &trace);
}
