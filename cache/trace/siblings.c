/* A compiler seeks each header in each include folder, so a step may have a hundred thousand absent
 * paths. Those that a folder's list has ruled out need no notes of their own: each is only a name
 * beside the first one in its directory, and shares that one's fact. See `siblings` in fact.h. */
#include "cache/trace/access.h"

#include "cache/util/paths.h"

/* Other names may mean something to the code that reads the facts, as "specs" does. */
static bool is_header(const char *name) {
    static const char *const extensions[] = {".h", ".hpp", ".hh", ".hxx", ".inc", ".inl", ".cuh"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < COUNT(extensions); i++)
        if (!strcmp(dot, extensions[i]))
            return true;
    return false;
}

void recorder_allow_siblings(struct recorder *recorder) {
    recorder->siblings.are_allowed = true;
}

bool record_sibling(struct recorder *recorder, const char *path) {
    const char *name = path_name(path);
    struct bytes directory = {path, (size_t)(name - path)};
    struct path_use *first = recorder->siblings.are_allowed && is_header(name) &&
                                     recorder_path_count(recorder) < PATHS_KEPT_SINGLY
                                 ? table_get(&recorder->siblings.by_directory, directory)
                                 : NULL;
    if (!first)
        return false;
    buffer_add(first->siblings, name, strlen(name) + 1);
    recorder->siblings.count++;
    return true;
}

void siblings_begin(struct recorder *recorder, struct path_use *use) {
    const char *name = path_name(use->path);
    struct bytes directory = {use->path, (size_t)(name - use->path)};
    if (!recorder->siblings.are_allowed || use->asks != ASK_READ || !use->is_absent || use->write ||
        !is_header(name) || table_get(&recorder->siblings.by_directory, directory))
        return;
    use->siblings = ARENA_NEW(recorder->arena, struct buffer, 1);
    use->siblings->arena = recorder->arena;
    table_add(recorder->arena, &recorder->siblings.by_directory, directory, use);
}

void siblings_separate(struct recorder *recorder, struct path_use *first) {
    const struct buffer *names = first->siblings;
    int length = (int)(path_name(first->path) - first->path);
    first->siblings = NULL;
    for (size_t at = 0; names && at < names->size; at += strlen(names->data + at) + 1) {
        const char *path =
            arena_format(recorder->arena, "%.*s%s", length, first->path, names->data + at);
        recorder->siblings.count--;
        recorder_add_absence(recorder, path, ASK_READ, true)->first_seen = first->first_seen;
    }
}

void siblings_end(struct recorder *recorder) {
    recorder->siblings.are_allowed = false;
    for (size_t i = 0; recorder->siblings.count && i < recorder->count; i++)
        siblings_separate(recorder, recorder->uses[i]);
}
