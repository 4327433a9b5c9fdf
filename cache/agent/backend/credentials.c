#include "cache/agent/backend/credentials.h"

#include "cache/agent/backend/helper.h"

#include <ctype.h>

/* `lines` are NAME=VALUE. */
static void add_lines(struct arena *arena, struct credentials *credentials, const char *lines) {
    struct strvec pairs = strvec_split(arena, lines, '\n');
    for (size_t i = 0; i < pairs.count; i++) {
        const char *equals = strchr(pairs.items[i], '=');
        if (!equals)
            continue;
        char *name = arena_copy(arena, pairs.items[i], (size_t)(equals - pairs.items[i]));
        for (char *c = name; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        strvec_push(arena, &credentials->names, name);
        strvec_push(arena, &credentials->values, equals + 1);
        /* In "Bearer TOKEN", either may be quoted alone. */
        strvec_extend(arena, &credentials->secrets, strvec_split(arena, equals + 1, ' '));
    }
}

bool credentials_get(struct task *task, uint64_t refused, struct credentials *credentials) {
    const struct setting *of = task->settings->of;
    const char *from_helper = "";
    *credentials = (struct credentials){0};
    if (*of[SETTING_CREDENTIAL_HELPER].text &&
        !helper_headers(task, refused, &from_helper, &credentials->edition))
        return false;
    add_lines(&task->arena, credentials, of[SETTING_REMOTE_HEADER].text);
    add_lines(&task->arena, credentials, from_helper);
    return true;
}

const char *credentials_scrub(struct arena *arena, const struct credentials *credentials,
                              struct bytes text) {
    enum { LINE_LIMIT = 300, SHORTEST_SECRET = 3 };
    struct buffer line = {.arena = arena};
    for (size_t at = 0; at < text.size && line.size < LINE_LIMIT;) {
        size_t hidden = 0;
        for (size_t i = 0; i < credentials->secrets.count; i++) {
            struct bytes secret = bytes_of(credentials->secrets.items[i]);
            if (secret.size >= SHORTEST_SECRET && secret.size > hidden &&
                secret.size <= text.size - at && !memcmp(text.data + at, secret.data, secret.size))
                hidden = secret.size;
        }
        if (hidden)
            buffer_add_text(&line, "<hidden>");
        else
            buffer_add_char(&line, isprint((unsigned char)text.data[at]) ? text.data[at] : ' ');
        at += hidden ? hidden : 1;
    }
    return buffer_text(&line);
}
