#include "wrapper/compiler/forwarder.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/program.h"

#include <unistd.h>

enum { SIZE_LIMIT = 2048 };

/* The shell gives none of these a meaning. */
static const char plain[] = "/._+-ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/* Returns what follows `word` and the blanks before it, or NULL. `text` may be NULL. */
static const char *after_word(const char *text, const char *word) {
    return text ? after_prefix(text + strspn(text, " \t"), word) : NULL;
}

static const char *after_comments(const char *text) {
    while (text && *(text += strspn(text, " \t\n")) == '#')
        text += strcspn(text, "\n");
    return text;
}

/* Another shell, or this one with a flag, may read a file of settings first. */
static const char *parse(struct arena *arena, const char *text) {
    text = after_word(after_word(after_prefix(text, "#!"), "/bin/sh"), "\n");
    const char *path = after_word(after_word(after_comments(text), "exec "), "");
    if (!path)
        return NULL;
    bool is_quoted = *path == '"';
    path += is_quoted;
    size_t length = strspn(path, plain);
    text = after_word(after_prefix(path + length, is_quoted ? "\" " : " "), "\"$@\"");
    return text && *path == '/' && !text[strspn(text, " \t\n")] ? arena_copy(arena, path, length)
                                                                : NULL;
}

const char *forwarder_target(struct memo *memo, const char *path, const struct stat *status) {
    struct arena *arena = memo->folder->arena;
    struct bytes script;
    if (status->st_size > SIZE_LIMIT || !read_file(arena, path, SIZE_LIMIT, &script) ||
        strlen(script.data) != script.size)
        return NULL;
    const char *target = parse(arena, script.data);
    return target && !strcmp(path_name(target), path_name(path)) && access(path, X_OK) == 0 &&
                   access(target, X_OK) == 0 && program_is_known(program_traits(memo, target))
               ? target
               : NULL;
}
