#include "wrapper/observe/compiler/link_list.h"

#include "cache/util/paths.h"
#include "wrapper/observe/compiler/link_options.h"

#include <unistd.h>

enum { RECORD_VERSION = 0x00, RECORD_INPUT = 0x10, RECORD_ABSENT = 0x11, RECORD_OUTPUT = 0x40 };

/* Each record is a byte for its kind, and a string. */
static bool parse_records(struct arena *arena, struct bytes text, struct link_list *list) {
    const char *at = text.data, *end = text.data + text.size;
    if (!text.size || end[-1])
        return false;
    for (; at + 1 < end; at += strlen(at + 1) + 2) {
        if (*at == RECORD_INPUT || *at == RECORD_ABSENT)
            strvec_push(arena, *at == RECORD_INPUT ? &list->read : &list->absent, at + 1);
        else if (*at != RECORD_VERSION && *at != RECORD_OUTPUT)
            return false;
    }
    return at == end;
}

/* lld escapes a name as make wants it, and the others leave it as it is. */
static const char *unescape(struct arena *arena, const char *name) {
    struct buffer plain = {.arena = arena};
    if (!strpbrk(name, "\\$") || access(name, F_OK) == 0)
        return name;
    for (; *name; name++) {
        name += (*name == '\\' && name[1] && strchr(" #\\", name[1])) || after_prefix(name, "$$");
        buffer_add_char(&plain, *name);
    }
    return buffer_text(&plain);
}

/* The first rule is ambiguous where a name has a space. An empty rule follows for each input. */
static bool parse_rules(struct arena *arena, struct bytes text, struct link_list *list) {
    if (strlen(text.data) != text.size || !has_suffix(text.data, "\n"))
        return false;
    const char *rest = strstr(text.data, "\n\n");
    struct strvec lines = strvec_split(arena, rest ? rest : "", '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (has_suffix(line, ":"))
            strvec_push(arena, &list->read,
                        unescape(arena, arena_copy(arena, line, strlen(line) - 1)));
        else if (*line)
            return false;
    }
    return true;
}

bool link_list_parse(struct arena *arena, struct bytes text, bool is_macho,
                     struct link_list *list) {
    *list = (struct link_list){0};
    return (is_macho ? parse_records : parse_rules)(arena, text, list) && list->read.count &&
           !strvec_has(list->read, "") && !strvec_has(list->absent, "");
}

void link_list_parse_attempts(struct arena *arena, const char *text, struct strvec *folders,
                              struct strvec *scripts) {
    static const char attempt[] = "ttempt to open ";
    struct strvec lines = strvec_split(arena, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *start = strstr(lines.items[i], attempt);
        const char *end =
            start ? strstr(start += strlen(attempt), "/lib" LINK_NO_LIBRARY ".a") : NULL;
        const char *script = after_prefix(lines.items[i], "opened script file ");
        if (end)
            link_add_once(arena, folders, arena_copy(arena, start, (size_t)(end - start)));
        if (script)
            strvec_push(arena, scripts, script);
    }
}

void link_list_parse_loader_folders(struct arena *arena, const char *text, struct strvec *folders,
                                    struct strvec *patterns) {
    struct strvec lines = strvec_split(arena, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        struct strvec words = {0};
        response_split(arena, (struct bytes){lines.items[i], strcspn(lines.items[i], "#=")},
                       &words);
        if (words.count && strcmp(words.items[0], "include") != 0)
            link_add_once(arena, folders, words.items[0]);
        for (size_t k = 1; k < words.count; k++)
            strvec_push(arena, patterns, words.items[k]);
    }
}
