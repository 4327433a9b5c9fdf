#include "wrapper/step/roots.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/compiler/dependencies.h"
#include "wrapper/compiler/key_fields.h"

#include <stdlib.h>

struct roots {
    const struct step *step;
    struct strvec candidates; /* None lies under another. */
    struct strvec used;
    struct table numbers; /* By candidate: its index in `used`, or -1. */
};

int roots_index(struct strvec roots, const char *path) {
    for (size_t i = 0; i < roots.count && *path == '/'; i++)
        if (path_below(path, roots.items[i]))
            return (int)i;
    return -1;
}

static const char *mapped_prefix(struct arena *arena, const struct argument *map) {
    return arena_copy(arena, map->value, strcspn(map->value, "="));
}

bool roots_may_come_from(const struct argument *argument) {
    enum role role = argument->option->role;
    return role == ROLE_DIRECTORY || role == ROLE_INPUT || role == ROLE_HEADER;
}

/* The directory that the argument names or lies in, or NULL. */
static const char *directory_of(struct arena *arena, const struct argument *argument) {
    if (*argument->value != '/')
        return NULL;
    switch (argument->option->role) {
    case ROLE_DIRECTORY:
        return argument->value;
    case ROLE_PREFIX_MAP:
        return mapped_prefix(arena, argument);
    case ROLE_INPUT:
    case ROLE_HEADER:
        return path_parent(arena, argument->value);
    default:
        return NULL;
    }
}

/* A root ends before the first name that is empty, "." or "..". */
static void add_candidate(struct arena *arena, struct strvec *candidates, const char *directory) {
    size_t length = 0;
    for (size_t name; directory[length] == '/'; length += name + 1) {
        name = strcspn(directory + length + 1, "/");
        if (name <= 2 && strspn(directory + length + 1, ".") == name)
            break;
    }
    const char *root = arena_copy(arena, directory, length);
    if (length && !is_system_path(root) && dependencies_name_is_plain(root))
        strvec_push(arena, candidates, root);
}

/* With slashes first, everything under a directory comes straight after it. */
static int in_tree_order(const void *left, const void *right) {
    const unsigned char *a = *(const unsigned char *const *)left;
    const unsigned char *b = *(const unsigned char *const *)right;
    while (*a && *a == *b)
        a++, b++;
    return (*a == '/' ? 1 : *a * 2) - (*b == '/' ? 1 : *b * 2);
}

/* gcc spells the headers of /sdk/bin/../include as /sdk/include/..., so the root must be /sdk. */
static bool gcc_may_tidy(const struct step *step, const struct argument *argument) {
    return (argument->option->traits & TRAIT_SYSTEM) && strstr(argument->value, "/..") &&
           !step_compiler_has(step, PROGRAM_KEEPS_HEADER_PATHS);
}

static void use_root(struct roots *roots, struct bytes root, int *number) {
    struct arena *arena = roots->step->arena;
    if (*number >= 0)
        return;
    *number = (int)roots->used.count;
    strvec_push(arena, &roots->used, arena_copy(arena, root.data, root.size));
}

/* Whether a mapped folder in another root is worth being a root itself, and can be. */
static bool stands_alone(const struct step *step, const char *folder) {
    bool is_used = path_below(step_logical_cwd(step), folder);
    FOR_ARGUMENTS (argument, &step->command) {
        if (!roots_may_come_from(argument) || !path_below(argument->value, folder))
            continue;
        if (gcc_may_tidy(step, argument) &&
            !path_below(path_highest(step->arena, argument->value), folder))
            return false;
        is_used = true;
    }
    return is_used;
}

/* Numbers the inner ones, from the inside out. One that has a name of its own is numbered with them
 * wherever it lies, so that the key is the same whether or not it is in the checkout. */
static void add_mapped_folders(struct roots *roots) {
    const struct step *step = roots->step;
    struct arena *arena = step->arena;
    for (size_t i = step->map_count; i--;) {
        const struct argument *map = &step->command.arguments[i];
        struct strvec folder = {0};
        add_candidate(arena, &folder, mapped_prefix(arena, map));
        if (!folder.count)
            continue;
        struct bytes root = bytes_of(folder.items[0]);
        int *number = table_get(&roots->numbers, root);
        if (number && !has_suffix(map->value, "=.")) {
            use_root(roots, root, number);
        } else if (!number && stands_alone(step, root.data)) {
            *(number = ARENA_NEW(arena, int, 1)) = -1;
            table_put(arena, &roots->numbers, root, number);
            use_root(roots, root, number);
        }
    }
}

struct roots *roots_find(const struct step *step) {
    struct arena *arena = step->arena;
    struct roots *roots = ARENA_NEW(arena, struct roots, 1);
    struct strvec all = {0};
    roots->step = step;
    /* A linker finds paths inside its inputs. */
    if (step->command.mode == MODE_LINK)
        return roots;
    FOR_ARGUMENTS (argument, &step->command) {
        const char *directory = directory_of(arena, argument);
        if (directory)
            add_candidate(arena, &all, directory);
        if (directory && gcc_may_tidy(step, argument))
            add_candidate(arena, &all, path_highest(arena, directory));
    }
    if (!all.count)
        return roots;
    add_candidate(arena, &all, step->cwd);
    qsort(all.items, all.count, sizeof *all.items, in_tree_order);
    struct strvec *outermost = &roots->candidates;
    for (size_t i = 0; i < all.count; i++)
        if (!outermost->count || !path_below(all.items[i], outermost->items[outermost->count - 1]))
            strvec_push(arena, outermost, all.items[i]);
    int *numbers = ARENA_NEW(arena, int, outermost->count);
    for (size_t i = 0; i < outermost->count; i++) {
        numbers[i] = -1;
        table_put(arena, &roots->numbers, bytes_of(outermost->items[i]), &numbers[i]);
    }
    add_mapped_folders(roots);
    return roots;
}

static const char *respell(struct roots *roots, const char *path) {
    struct arena *arena = roots->step->arena;
    struct bytes root = {path, 0};
    int *found = NULL;
    for (struct bytes start = root;
         path[start.size] == '/' && (!found || roots->step->map_count);) {
        start.size += 1 + strcspn(path + start.size + 1, "/");
        int *inner = table_get(&roots->numbers, start);
        root = inner ? start : root;
        found = inner ? inner : found;
    }
    if (!found)
        return NULL;
    use_root(roots, root, found);
    int number = *found;
    struct buffer text = {.arena = arena};
    buffer_add_text(&text, "<root ");
    for (int rest = number; rest >= 0; rest = rest / 26 - 1)
        buffer_add_char(&text, (char)('A' + rest % 26));
    buffer_add_char(&text, '>');
    buffer_add_text(&text, path + strlen(roots->used.items[number]));
    return buffer_text(&text);
}

const char *roots_respell(struct roots *roots, const struct argument *argument) {
    struct arena *arena = roots->step->arena;
    if (!roots->candidates.count || !directory_of(arena, argument))
        return NULL;
    if (argument->option->role != ROLE_PREFIX_MAP)
        return respell(roots, argument->value);
    const char *prefix = respell(roots, mapped_prefix(arena, argument));
    return prefix ? arena_concat(arena, prefix, strchr(argument->value, '=')) : NULL;
}

bool roots_are_mapped(const struct step *step, const char *path, enum trait trait) {
    FOR_ARGUMENTS (map, &step->command) {
        if (!(map->option->traits & trait))
            continue;
        const char *prefix = mapped_prefix(step->arena, map);
        if (*prefix == '/' && path_below(path, prefix))
            return true;
        /* "/checkout/=" covers the files under "/checkout". */
        if (!strcmp(prefix, arena_concat(step->arena, path, "/")) && strcmp(path, step->cwd) != 0 &&
            strcmp(path, step_logical_cwd(step)) != 0)
            return true;
    }
    return false;
}

/* Whether `relocate` has added, after `map`, a longer one that covers `path`. Every compiler then
 * takes that one. */
static bool is_overridden(const struct step *step, const struct argument *map, const char *path) {
    for (const struct argument *later = map + 1; later < step->command.arguments + step->map_count;
         later++) {
        const char *prefix = mapped_prefix(step->arena, later);
        if (strlen(prefix) > strcspn(map->value, "=") &&
            (path_below(path, prefix) || (has_suffix(prefix, "/") && after_prefix(path, prefix))))
            return true;
    }
    return false;
}

/* A map of /a also rewrites the start of /a-build. And under gcc the assembler maps again what the
 * compiler has mapped. */
static bool map_catches_more(const struct step *step, const struct argument *map) {
    const char *cwd = step_logical_cwd(step), *prefix = mapped_prefix(step->arena, map);
    bool catches = !has_suffix(prefix, "/") && after_prefix(cwd, prefix) &&
                   !path_below(cwd, prefix) && !is_overridden(step, map, cwd);
    FOR_ARGUMENTS (other, &step->command)
        catches |= other->option->role == ROLE_PREFIX_MAP &&
                   after_prefix(strchr(other->value, '=') + 1, prefix);
    return catches;
}

static void add_directory(struct arena *arena, struct strvec *key_fields, const char *path) {
    strvec_push(arena, key_fields, arena_concat(arena, FIELD_OTHER "the directory ", path));
}

/* Says what the map leaves of the path of each root that it covers. */
static void add_remainders(struct roots *roots, const struct argument *map,
                           struct strvec *key_fields) {
    struct arena *arena = roots->step->arena;
    const char *prefix = mapped_prefix(arena, map);
    for (size_t i = 0; i < roots->used.count; i++) {
        const char *root = roots->used.items[i], *rest = after_prefix(root, prefix);
        if (!rest || !*rest || is_overridden(roots->step, map, arena_concat(arena, root, "/")))
            continue;
        const char *outer = respell(roots, prefix);
        bool is_inner = outer && (*rest == '/' || has_suffix(prefix, "/"));
        if (outer)
            add_directory(arena, key_fields, arena_concat(arena, outer, rest));
        add_directory(arena, key_fields, is_inner ? respell(roots, root) : root);
    }
}

struct strvec roots_finish(struct roots *roots, struct strvec *key_fields) {
    const struct step *step = roots->step;
    struct arena *arena = step->arena;
    /* What a map leaves of a path is part of the result. */
    if (step_has(step, TRAIT_DEBUG) && step_has(step, TRAIT_MAPS_DEBUG)) {
        const char *cwd = step_logical_cwd(step);
        if (roots_are_mapped(step, cwd, TRAIT_MAPS_DEBUG)) {
            const char *rooted = respell(roots, cwd);
            add_directory(arena, key_fields, rooted ? rooted : cwd);
        }
    }
    FOR_ARGUMENTS (map, &step->command) {
        if (map->option->role != ROLE_PREFIX_MAP)
            continue;
        if (*map->value == '/' && step_has(step, TRAIT_DEBUG) && map_catches_more(step, map))
            add_directory(arena, key_fields, mapped_prefix(arena, map));
        add_remainders(roots, map, key_fields);
    }
    return roots->used;
}

struct search {
    struct strvec paths;
    bool *found;
    bool starts[256]; /* The second bytes of the paths. */
};

static bool search_piece(struct bytes piece, void *context) {
    const struct search *search = context;
    const char *end = piece.data + piece.size;
    for (const char *at = piece.data; (at = memchr(at, '/', (size_t)(end - at))) && at + 1 < end;
         at++) {
        for (size_t i = 0; search->starts[(unsigned char)at[1]] && i < search->paths.count; i++) {
            const char *path = search->paths.items[i], *text = at;
            while (*path && text < end && *path == *text)
                path++, text++;
            search->found[i] |= !*path;
        }
    }
    return false;
}

void roots_search(int fd, struct strvec paths, bool *found) {
    struct search search = {paths, found, {0}};
    size_t longest = 0;
    for (size_t i = 0; i < paths.count; i++) {
        size_t length = strlen(paths.items[i]);
        longest = length > longest ? length : longest;
        search.starts[(unsigned char)paths.items[i][1]] = true;
        found[i] |= length < 2;
    }
    if (paths.count && search_file(fd, longest, search_piece, &search))
        memset(found, true, paths.count);
}
