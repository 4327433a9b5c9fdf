#include "wrapper/mend/exports.h"

#include "cache/util/paths.h"
#include "cache/util/strvec.h"

#include <ctype.h>
#include <fnmatch.h>

static struct strvec tokenize(struct arena *arena, const char *text) {
    struct strvec tokens = {0};
    while (*text) {
        size_t length = 1;
        if (after_prefix(text, "/*")) {
            const char *end = strstr(text + 2, "*/");
            length = end ? (size_t)(end + 2 - text) : strlen(text);
        } else if (*text == '#') {
            length = strcspn(text, "\n");
        } else if (!isspace((unsigned char)*text)) {
            if (*text == '"')
                length = strcspn(text + 1, "\"") + 1 + (strchr(text + 1, '"') != NULL);
            else if (!strchr("{};:", *text))
                length = strcspn(text, "{};:\"#/ \t\r\n");
            length += !length;
            strvec_push(arena, &tokens, arena_copy(arena, text, length));
        }
        text += length;
    }
    return tokens;
}

/* GNU linkers pass over a name that nothing defines. Darwin's do so only for a pattern. */
static void add_symbol(struct buffer *list, const char *token) {
    bool quoted = *token == '"';
    token += quoted;
    size_t length = strlen(token) - (quoted && has_suffix(token, "\""));
    if (!length)
        return;
    bool is_pattern = strpbrk(token, "*?[");
    buffer_add_char(list, '_');
    buffer_add(list, token, length - !is_pattern);
    if (!is_pattern)
        buffer_add(list, (char[]){'[', token[length - 1], ']'}, 3);
    buffer_add_char(list, '\n');
}

/* A Darwin linker takes one list, with no exceptions to its patterns. */
static bool has_exception(struct strvec patterns, struct strvec others) {
    for (size_t i = 0; i < patterns.count; i++)
        for (size_t j = 0; strpbrk(patterns.items[i], "*?[") && j < others.count; j++)
            if (fnmatch(patterns.items[i], others.items[j], 0) == 0)
                return true;
    return false;
}

bool exports_from_script(struct arena *arena, struct bytes script, struct exports *exports) {
    struct strvec tokens = tokenize(arena, arena_copy(arena, script.data, script.size));
    struct buffer global = {.arena = arena}, local = global, *list = &global;
    bool local_all = false, global_all = false, has_node = false;
    struct strvec globals = {0}, locals = {0};
    int depth = 0;
    for (size_t i = 0; i < tokens.count && depth >= 0; i++) {
        const char *token = tokens.items[i],
                   *next = i + 1 < tokens.count ? tokens.items[i + 1] : "";
        if (*token == '{' || *token == '}') {
            list = depth ? list : &global;
            depth += *token == '{' ? 1 : -1;
            has_node = true;
        } else if (*token == ';' || !depth) {
            continue;
        } else if (*next == ':' && matches_any(token, "global local")) {
            list = *token == 'g' ? &global : &local;
            i++;
        } else if (!strcmp(token, "extern") && !strcmp(next, "\"C\"")) {
            i++;
        } else if (*token == ':' || (*next != ';' && *next != '}')) {
            return false;
        } else if (!strcmp(token, "*")) {
            *(list == &local ? &local_all : &global_all) = true;
        } else {
            add_symbol(list, token);
            strvec_push(arena, list == &local ? &locals : &globals, token);
        }
    }
    exports->hides_the_rest = local_all && !global_all;
    /* To some linkers an empty list means everything. */
    if (!global.size)
        add_symbol(&global, "no_symbol_is_exported");
    exports->list = buffer_bytes(exports->hides_the_rest ? &global : &local);
    return !depth && has_node &&
           !(exports->hides_the_rest ? has_exception(globals, locals)
                                     : has_exception(locals, globals));
}
