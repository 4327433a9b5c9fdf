#include "cache/util/reason.h"

static const struct {
    const char *name, *text;
} reasons[] = {
#define AS_ROW(id, name, text) {name, text},
    REASONS(AS_ROW)
#undef AS_ROW
};

bool refuse(struct bypass *bypass, enum reason reason, const char *subject) {
    if (!bypass->reason)
        *bypass = (struct bypass){reason, subject};
    return false;
}

const char *reason_name(enum reason reason) {
    return reason < REASON_COUNT ? reasons[reason].name : "unknown";
}

const char *reason_text(enum reason reason) {
    return reason < REASON_COUNT ? reasons[reason].text : "a reason from a newer ccshim";
}
