#include "wrapper/observe/compiler/search.h"

#include "cache/util/os.h"
#include "wrapper/observe/compiler/header_map.h"

#include <limits.h>
#include <stdio.h>

struct search {
    struct inference *inference;
    struct arena *arena;
    const struct survey *survey;
    const struct search_list *list;
    struct table *maps;        /* For each folder that is a header map. */
    struct table lookups;      /* By query. */
    struct table real_folders; /* By path. */
};

/* Each does all that those before it do. */
enum purpose { TO_FIND, TO_RECORD, TO_CHECK_ABSENCES };

struct lookup {
    const struct found *found;
    enum purpose done;
    bool is_early; /* It was first made before the run. */
};

/* One pass over the places of a query. */
struct pass {
    struct search *search;
    struct query query;
    bool records, checks_absences;
    const struct found *first, **last;
    bool has_framework; /* An earlier folder has one of this name. */
};

struct search *search_new(struct inference *inference, struct arena *arena,
                          const struct survey *survey, const struct search_list *list) {
    struct search *search = ARENA_NEW(arena, struct search, 1);
    *search = (struct search){inference, arena, survey, list,
                              .maps = ARENA_NEW(arena, struct table, list->count)};
    for (size_t i = 0; i < list->count; i++) {
        const char *path = list->folders[i].path;
        struct bytes text;
        if (list->folders[i].is_named)
            folder_watch_list(&inference->folders, path);
        if (list->folders[i].kind == FOLDER_HEADER_MAP &&
            !(inference_text(inference, arena, path, &text) &&
              header_map_read(arena, text, &search->maps[i])))
            inference_refuse(inference, path);
    }
    return search;
}

static mode_t ask(const struct pass *pass, const char *path, unsigned asks) {
    if (pass->checks_absences)
        inference_check_absence(pass->search->inference, path);
    return inference_ask(pass->search->inference, path, pass->records ? asks : 0);
}

/* The facts of resolving a path are recorded at once. They are few, and never cause a miss unless a
 * link is made or changed. */
static const char *real_folder(struct search *search, const char *path) {
    struct bytes folder = {path, (size_t)(path_name(path) - path)};
    const char *real = table_get(&search->real_folders, folder);
    if (!real) {
        real = inference_resolve(search->inference, search->inference->step->cwd,
                                 arena_copy(search->arena, folder.data, folder.size), 0);
        table_put(search->arena, &search->real_folders, folder, (void *)real);
    }
    return real;
}

static void add_found(struct pass *pass, struct found place, const char *path) {
    struct found *found = ARENA_NEW(pass->search->arena, struct found, 1);
    *found = place;
    found->path = arena_string(pass->search->arena, path);
    *pass->last = found;
    pass->last = &found->next;
}

/* gcc opens a system header by its real path, if that is shorter. */
static const char *as_opened(const struct pass *pass, const char *path) {
    struct search *search = pass->search;
    struct inference *inference = search->inference;
    const char *real = inference_resolve(inference, real_folder(search, path), path_name(path), 0);
    return strlen(real) < strlen(path) ? real : path;
}

static void try_precompiled(struct pass *pass, struct found place, const char *path) {
    const char *precompiled = arena_concat(pass->search->arena, path, ".gch");
    place.is_precompiled = true;
    if (ask(pass, precompiled, ASK_STAT))
        add_found(pass, place, precompiled);
}

/* clang also warns of a folder in an #include whose name has another case: see fact_learn. */
static void ask_for_spelling(const struct pass *pass, const char *path) {
    for (const char *slash = pass->query.name; (slash = strchr(slash, '/')); slash++)
        ask(pass, path = path_parent(pass->search->arena, path), ASK_STAT);
}

/* Returns whether a header is there. Compilers pass over a folder of that name. */
static bool try_path(struct pass *pass, struct found place, const char *path) {
    mode_t mode = inference_ask(pass->search->inference, path, 0);
    bool is_there = mode && !S_ISDIR(mode);
    if (is_there && place.is_system && pass->search->survey->resolves_headers)
        path = as_opened(pass, path);
    if (is_there && pass->records && !place.is_system && os_tells_spelling())
        ask_for_spelling(pass, path);
    if (pass->query.tries_precompiled)
        try_precompiled(pass, place, path);
    if (is_there)
        add_found(pass, place, path);
    else if (pass->records)
        ask(pass, path, mode ? ASK_STAT : ASK_READ);
    return is_there;
}

static const char *joined(char path[static 2 * PATH_MAX], const char *folder, const char *name) {
    size_t length = strnlen(folder, PATH_MAX - 2), rest = strnlen(name, PATH_MAX);
    memcpy(path, folder, length);
    if (length && path[length - 1] != '/')
        path[length++] = '/';
    memcpy(path + length, name, rest);
    path[length + rest] = '\0';
    return path;
}

/* <Kit/a.h> is Kit.framework/Headers/a.h. clang remembers where it has seen a framework, and may
 * then pass over any other of that name. */
static bool try_framework(struct pass *pass, struct found place, const char *folder,
                          const char *name) {
    struct arena *arena = pass->search->arena;
    const char *slash = strchr(name, '/');
    char path[2 * PATH_MAX];
    if (!slash || !S_ISDIR(ask(pass, folder, ASK_STAT)))
        return false;
    const char *framework =
        path_join(arena, folder, arena_format(arena, "%.*s.framework", (int)(slash - name), name));
    if (!S_ISDIR(ask(pass, framework, ASK_STAT)))
        return false;
    bool is_first = !pass->has_framework;
    pass->has_framework = true;
    ask(pass, arena_concat(arena, framework, ".system_framework"), ASK_STAT);
    ask(pass, path_join(arena, framework, ".system_framework"), ASK_STAT);
    FOR_STRINGS (part, STRINGS("Headers", "PrivateHeaders"))
        if (try_path(pass, place, joined(path, path_join(arena, framework, part), slash + 1)))
            return is_first;
    return false;
}

/* A map may give a path, or another name to go on with. */
static bool try_map(struct pass *pass, struct found place, const char **name) {
    struct search *search = pass->search;
    const struct table *map = &search->maps[place.folder];
    const char *path = header_map_find(search->arena, map, *name);
    if (path && *path != '/') {
        *name = path;
        path = header_map_find(search->arena, map, path);
        /* Some versions of clang then try it as it is, and may not have. */
        if (!path)
            try_path(pass, place, *name);
    }
    return path && try_path(pass, place, path);
}

/* With many folders, most lack even the first part of a name, and one fact says so for all the
 * names that start alike. The price is a miss if that part appears without the rest. */
static bool try_folder(struct pass *pass, struct found place, const char *folder,
                       const char *name) {
    enum { MANY_FOLDERS = 32 };
    char path[2 * PATH_MAX];
    char *rest = path + strlen(joined(path, folder, name)) - strnlen(name, PATH_MAX);
    char *slash = pass->search->list->count >= MANY_FOLDERS ? strchr(rest, '/') : NULL;
    if (slash) {
        *slash = '\0';
        if (!inference_ask(pass->search->inference, path, 0))
            return ask(pass, path, ASK_STAT);
        *slash = '/';
    }
    return try_path(pass, place, path);
}

static void run_pass(struct pass *pass) {
    const struct search_list *list = pass->search->list;
    const struct query *query = &pass->query;
    const char *name = query->name;
    char path[2 * PATH_MAX];
    struct found place = {.folder = NOT_IN_LIST, .is_system = query->home_is_system};
    pass->last = &pass->first;
    if (*name == '/')
        try_path(pass, (struct found){.folder = NOT_IN_LIST}, name);
    else if (query->home && query->home_has_frameworks)
        try_framework(pass, place, query->home, name);
    else if (query->home)
        try_path(pass, place, joined(path, query->home, name));
    for (int i = query->start; i != NOT_IN_LIST && (size_t)i < list->count; i++) {
        const struct search_folder *folder = &list->folders[i];
        place = (struct found){NULL, i, .is_system = folder->is_system};
        bool is_there = folder->kind == FOLDER_HEADER_MAP ? try_map(pass, place, &name)
                        : folder->kind == FOLDER_OF_FRAMEWORKS
                            ? try_framework(pass, place, folder->path, name)
                            : try_folder(pass, place, folder->path, name);
        if (is_there && !query->goes_on)
            break;
    }
}

static bool are_same(const struct found *a, const struct found *b) {
    for (; a && b && !strcmp(a->path, b->path); b = b->next)
        a = a->next;
    return !a && !b;
}

/* `query` has a home or a start, and not both, so that many includers share the second. */
static const struct found *look_up(struct search *search, struct query query,
                                   enum purpose purpose) {
    char key[2 * PATH_MAX];
    int size = snprintf(key, sizeof key, "%d %c%s\n%s", query.start,
                        'A' + query.home_is_system + 2 * query.home_has_frameworks +
                            4 * query.goes_on + 8 * query.tries_precompiled + 16 * !query.home,
                        query.home ? query.home : "", query.name);
    if (size < 0 || (size_t)size >= sizeof key)
        return NULL;
    struct lookup *lookup = table_get(&search->lookups, (struct bytes){key, (size_t)size});
    bool is_new = !lookup;
    if (is_new) {
        lookup = ARENA_NEW(search->arena, struct lookup, 1);
        lookup->is_early = !search->inference->started_ns;
        table_put(search->arena, &search->lookups, (struct bytes){key, (size_t)size}, lookup);
    }
    if (is_new || purpose > lookup->done) {
        struct pass pass = {search, query, .records = purpose >= TO_RECORD,
                            .checks_absences = purpose == TO_CHECK_ABSENCES && !lookup->is_early};
        run_pass(&pass);
        lookup->done = purpose;
        if (!is_new && !are_same(pass.first, lookup->found))
            refuse(search->inference->bypass, REASON_INPUT_CHANGED, query.name);
        lookup->found = pass.first;
    }
    return lookup->found;
}

static const struct found *both(struct arena *arena, const struct found *first,
                                const struct found *second) {
    if (!first || !second)
        return first ? first : second;
    struct found *copy = ARENA_NEW(arena, struct found, 1);
    *copy = *first;
    copy->next = both(arena, first->next, second);
    return copy;
}

static const struct found *run(struct search *search, struct query query, enum purpose purpose) {
    struct query at_home = query, in_list = query;
    at_home.start = NOT_IN_LIST;
    in_list.home = NULL;
    in_list.home_is_system = in_list.home_has_frameworks = false;
    bool is_absolute = *query.name == '/';
    const struct found *first =
        query.home || is_absolute ? look_up(search, at_home, purpose) : NULL;
    bool is_done = is_absolute || query.start == NOT_IN_LIST;
    for (const struct found *found = first; found; found = found->next)
        is_done |= !found->is_precompiled && !query.goes_on;
    return is_done ? first : both(search->arena, first, look_up(search, in_list, purpose));
}

const struct found *search_find(struct search *search, struct query query) {
    return run(search, query, TO_FIND);
}

void search_record(struct search *search, struct query query, bool is_listed) {
    run(search, query, is_listed ? TO_RECORD : TO_CHECK_ABSENCES);
}
