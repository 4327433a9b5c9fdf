#include "cache/util/cause.h"

static const struct {
    const char *name, *text;
} kinds[] = {
#define AS_ROW(id, name, text) {name, text},
    CAUSE_KINDS(AS_ROW)
#undef AS_ROW
};

const char *cause_name(enum cause_kind kind) {
    return kinds[kind].name;
}

const char *cause_text(struct arena *arena, struct cause cause) {
    return cause.subject && *cause.subject
               ? arena_format(arena, "%s: %s", kinds[cause.kind].text, cause.subject)
               : kinds[cause.kind].text;
}
