#include "cache/util/paths.h"

const char *after_prefix(const char *text, const char *prefix) {
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

bool has_suffix(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && !strcmp(text + length - tail, suffix);
}

static bool matches(struct bytes text, struct bytes pattern) {
    /* Most patterns and texts are flags, which first differ here. */
    if (pattern.size > 1 && pattern.data[0] != '*' && pattern.data[1] != '*' &&
        (!text.size || pattern.data[1] != text.data[1]))
        return false;
    bool any_start = pattern.data[0] == '*';
    pattern.data += any_start;
    pattern.size -= any_start;
    bool any_end = pattern.size && pattern.data[pattern.size - 1] == '*';
    pattern.size -= any_end;
    if (text.size < pattern.size || (!any_start && !any_end && text.size != pattern.size))
        return false;
    if (any_start && any_end)
        return memmem(text.data, text.size, pattern.data, pattern.size);
    return !memcmp(text.data + (any_start ? text.size - pattern.size : 0), pattern.data,
                   pattern.size);
}

bool matches_any(const char *text, const char *patterns) {
    struct bytes whole = bytes_of(text);
    while (*patterns) {
        const char *space = strchr(patterns, ' ');
        size_t length = space ? (size_t)(space - patterns) : strlen(patterns);
        if (length && (*patterns == *text || *patterns == '*') &&
            matches(whole, (struct bytes){patterns, length}))
            return true;
        patterns += length + (space != NULL);
    }
    return false;
}

char *escape_each(struct arena *arena, const char *text, const char *special, const char *escape) {
    struct buffer escaped = {.arena = arena};
    for (; *text; text++) {
        if (strchr(special, *text))
            buffer_add_text(&escaped, escape);
        buffer_add_char(&escaped, *text);
    }
    return buffer_text(&escaped);
}

const char *path_below(const char *path, const char *directory) {
    size_t length = strlen(directory);
    if (length == 1 && *directory == '/')
        return *path == '/' ? path : NULL;
    const char *rest = strncmp(path, directory, length) ? NULL : path + length;
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_extension(const char *path) {
    const char *dot = strrchr(path_name(path), '.');
    return dot ? dot : path + strlen(path);
}

char *path_parent(struct arena *arena, const char *path) {
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    while (length && path[length - 1] != '/')
        length--;
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length ? arena_copy(arena, path, length) : arena_string(arena, ".");
}

char *path_join(struct arena *arena, const char *directory, const char *path) {
    if (*path == '/' || !*directory)
        return arena_string(arena, path);
    size_t head = strlen(directory), tail = strlen(path);
    char *joined = arena_alloc(arena, head + tail + 2);
    memcpy(joined, directory, head + 1);
    if (joined[head - 1] != '/')
        joined[head++] = '/';
    memcpy(joined + head, path, tail + 1);
    return joined;
}

char *path_with_extension(struct arena *arena, const char *path, const char *extension) {
    char *stem = arena_copy(arena, path, (size_t)(path_extension(path) - path));
    return arena_concat(arena, stem, extension);
}

char *path_tidy(struct arena *arena, const char *directory, const char *path) {
    struct strvec names = strvec_split(arena, path_join(arena, directory, path), '/');
    size_t kept = 0;
    for (size_t i = 0; i < names.count; i++) {
        if (!strcmp(names.items[i], ".."))
            kept -= kept > 0;
        else if (*names.items[i] && strcmp(names.items[i], ".") != 0)
            names.items[kept++] = names.items[i];
    }
    names.count = kept;
    return arena_concat(arena, "/", strvec_join(arena, names, '/'));
}

char *path_highest(struct arena *arena, const char *path) {
    char *highest = NULL;
    for (const char *at = path; (at = strstr(at, "/..")); at++) {
        if (at[3] && at[3] != '/')
            continue;
        char *reached = path_tidy(arena, "/", arena_copy(arena, path, (size_t)(at - path) + 3));
        if (!highest || path_below(highest, reached))
            highest = reached;
    }
    return highest ? highest : path_tidy(arena, "/", path);
}

static const struct {
    const char *path;
    unsigned sets;
} system_folders[] = {
    {"/bin", SYSTEM_SHARED | SYSTEM_ON_WORKERS | SYSTEM_PACKAGED},
    {"/sbin", SYSTEM_ON_WORKERS},
    {"/lib", SYSTEM_SHARED | SYSTEM_ON_WORKERS | SYSTEM_PACKAGED},
    {"/lib32", SYSTEM_ON_WORKERS},
    {"/lib64", SYSTEM_SHARED | SYSTEM_ON_WORKERS | SYSTEM_PACKAGED},
    {"/libx32", SYSTEM_ON_WORKERS},
    {"/etc", SYSTEM_SHARED | SYSTEM_ON_WORKERS | SYSTEM_PACKAGED},
    {"/dev", SYSTEM_ON_WORKERS},
    {"/proc", SYSTEM_SHARED | SYSTEM_ON_WORKERS},
    {"/sys", SYSTEM_ON_WORKERS},
    {"/usr/bin", SYSTEM_SHARED | SYSTEM_ON_WORKERS},
    {"/usr/sbin", SYSTEM_ON_WORKERS},
    {"/usr/lib", SYSTEM_SHARED | SYSTEM_ON_WORKERS},
    {"/usr/lib32", SYSTEM_ON_WORKERS},
    {"/usr/lib64", SYSTEM_SHARED | SYSTEM_ON_WORKERS},
    {"/usr/libx32", SYSTEM_ON_WORKERS},
    {"/usr/libexec", SYSTEM_SHARED | SYSTEM_ON_WORKERS},
    {"/usr/include", SYSTEM_SHARED | SYSTEM_ON_WORKERS},
    {"/usr/share", SYSTEM_SHARED | SYSTEM_ON_WORKERS},
    {"/usr/local/include", SYSTEM_SHARED},
    {"/usr/local/lib", SYSTEM_SHARED},
    {"/dev/null", SYSTEM_SHARED},
    {"/Library/Developer", SYSTEM_SHARED},
    {"/Applications/Xcode.app", SYSTEM_SHARED},
    {"/System/Library", SYSTEM_SHARED},
    {"/opt/homebrew/include", SYSTEM_SHARED},
    {"/opt/homebrew/lib", SYSTEM_SHARED},
    {"/opt/homebrew/opt", SYSTEM_SHARED},
    {"/opt/homebrew/Cellar", SYSTEM_SHARED},
    {"/usr", SYSTEM_PACKAGED},
};

bool path_in_system(const char *path, enum system_set set) {
    for (size_t i = 0; i < COUNT(system_folders); i++)
        if ((system_folders[i].sets & set) && path_below(path, system_folders[i].path))
            return true;
    return false;
}

struct strvec path_system_folders(struct arena *arena, enum system_set set) {
    struct strvec folders = {0};
    for (size_t i = 0; i < COUNT(system_folders); i++)
        if (system_folders[i].sets & set)
            strvec_push(arena, &folders, system_folders[i].path);
    return folders;
}

bool is_system_path(const char *path) {
    return path_in_system(path, SYSTEM_SHARED) || matches_any(path, "/ /usr /usr/local /dev");
}
