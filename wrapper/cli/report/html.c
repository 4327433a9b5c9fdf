#include "wrapper/cli/report/page.h"

static bool is_shown(uint32_t code) {
    bool controls = code < ' ' || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return !controls && !reorders && !is_surrogate && code <= 0x10ffff;
}

/* The length of the character at `text`, or 0 if it is malformed or not to be shown. */
static size_t character_length(const unsigned char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return is_shown(*text);
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;
    size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= least[length] && is_shown(code) ? length : 0;
}

const char *html_escape(struct arena *arena, const char *text) {
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    struct buffer safe = {.arena = arena};
    while (*text) {
        size_t length = character_length((const unsigned char *)text);
        const char *which = strchr(special, *text);
        if (which)
            buffer_add_text(&safe, entities[which - special]);
        else if (length)
            buffer_add(&safe, text, length);
        else
            html(&safe, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    return buffer_text(&safe);
}

double percentage(uint64_t part, uint64_t whole) {
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
