#include "wrapper/mend/relocate.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/program.h"
#include "wrapper/step/fixed_words.h"
#include "wrapper/step/folders.h"
#include "wrapper/step/places.h"
#include "wrapper/step/roots.h"

struct map {
    const char *folder, *alias;
};

struct maps {
    const struct step *step;
    const char *cwd;
    struct mapped_folders folders;
    struct map *items; /* No folder comes after one whose path starts with its own. */
    size_t count;
    const char *build;    /* The build folder, if the step uses it. */
    const char *shortcut; /* One more flag, which leads a debugger to the source; or NULL. */
};

static const struct map *map_around(const struct maps *maps, const char *path) {
    for (size_t i = maps->count; i--;)
        if (path_below(path, maps->items[i].folder))
            return &maps->items[i];
    return NULL;
}

/* Of the maps that fit a path, gcc takes the last. clang takes the longest, or since 17 the last.
 */
static void add_map(struct maps *maps, const char *folder, const char *alias) {
    size_t place = maps->count;
    for (size_t i = maps->count; i--;) {
        if (!strcmp(maps->items[i].folder, folder))
            return;
        if (after_prefix(maps->items[i].folder, folder))
            place = i;
    }
    if (!strcmp(folder, "/") || strchr(folder, '='))
        return;
    ARENA_PUSH(maps->step->arena, maps->items, maps->count);
    memmove(maps->items + place + 1, maps->items + place,
            (maps->count - place - 1) * sizeof *maps->items);
    maps->items[place] = (struct map){folder, alias};
}

/* Whether an include folder, a source or a forced header is named by a path that starts in it, and
 * that no map of a folder further in covers. */
static bool is_named(const struct maps *maps, const struct mapped_folder *folder) {
    FOR_ARGUMENTS (argument, &maps->step->command) {
        if (!roots_may_come_from(argument) ||
            folders_around(maps->folders, argument->value) != folder)
            continue;
        const struct map *map = map_around(maps, argument->value);
        if (!map || !path_below(map->folder, folder->path))
            return true;
    }
    return false;
}

static bool is_left_by_relative_path(const struct maps *maps, const char *folder) {
    FOR_ARGUMENTS (argument, &maps->step->command)
        if (roots_may_come_from(argument) && after_prefix(argument->value, "../") &&
            !path_below(path_tidy(maps->step->arena, maps->cwd, argument->value), folder))
            return true;
    return false;
}

/* A map of /a/b would also rewrite the start of /a/bar/x.c, which no debugger would then find. */
static bool starts_a_neighbour(struct arena *arena, const char *folder) {
    struct strvec names = {0};
    const char *parent = path_parent(arena, folder), *name = path_name(folder);
    read_folder(arena, parent, "*", &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *rest = after_prefix(names.items[i], name);
        const char *path = rest && *rest ? path_join(arena, parent, names.items[i]) : NULL;
        struct stat status;
        if (path && stat(path, &status) == 0 &&
            (S_ISDIR(status.st_mode) ? !folders_is_build(arena, path)
                                     : extension_is_handwritten(path)))
            return true;
    }
    return false;
}

/* "../" for each name in `rest`. */
static const char *way_up(struct arena *arena, const char *rest) {
    const char *way = "";
    for (; (rest = strchr(rest, '/')); rest++)
        way = arena_concat(arena, way, "../");
    return way;
}

/* A build folder in the checkout is called ./build. But a debugger finds ../src/a.c from there only
 * if that is its real name, and in clang's output gdb seeks even ./src/a.c there. So those steps
 * are described as if they ran in the checkout itself. The exception is clang's in a folder that is
 * called build already, whose objects stay what the checkout's map alone makes them. */
static void add_inner_build(struct maps *maps, const char *build, const char *checkout) {
    const struct step *step = maps->step;
    const char *in_build = step_has(step, TRAIT_DEBUG) ? path_below(maps->cwd, build) : NULL;
    bool climbs = in_build && is_left_by_relative_path(maps, build);
    bool is_top = climbs || (in_build && step_clang_has(step, PROGRAM_HASHES_SOURCES));
    bool has_the_name = !climbs && !strcmp(path_below(build, checkout), "/build");
    if (has_the_name ? is_top : starts_a_neighbour(step->arena, build))
        return;
    add_map(maps, build, is_top ? "." : "./build");
    if (climbs)
        maps->shortcut = arena_format(step->arena, "-fdebug-prefix-map=%s=%s",
                                      way_up(step->arena, path_below(maps->cwd, checkout)),
                                      *in_build ? way_up(step->arena, in_build) : "./");
}

static const char *alias_of(struct arena *arena, const struct mapped_folder *folder) {
    return matches_any(folder->name, "checkout build source")
               ? "."
               : arena_concat(arena, "/ccshim/", folder->name);
}

/* The tree of the source is called ".", even if it is a submodule. */
static void add_source_tree(struct maps *maps) {
    struct arena *arena = maps->step->arena;
    const char *typed = maps->step->command.source->value;
    const char *start = path_parent(arena, path_tidy(arena, maps->cwd, typed));
    const char *tree = folders_tree_of(arena, start, maps->cwd);
    const struct mapped_folder *around_tree = folders_around(maps->folders, tree);
    if (around_tree && !strcmp(around_tree->path, tree))
        add_map(maps, tree, alias_of(arena, around_tree));
    else if (*typed != '/' || around_tree == folders_around(maps->folders, start))
        add_map(maps, tree, ".");
}

static void add_folders(struct maps *maps) {
    const char *checkout = NULL;
    const struct mapped_folder *around_cwd =
        step_has(maps->step, TRAIT_DEBUG) ? folders_around(maps->folders, maps->cwd) : NULL;
    for (size_t i = 0; i < maps->folders.count; i++) {
        const struct mapped_folder *folder = &maps->folders.items[i];
        checkout = !strcmp(folder->name, "checkout") ? folder->path : checkout;
        /* The map of an outer folder would leave this one's name in the working directory. */
        const struct map *outer = folder == around_cwd ? map_around(maps, maps->cwd) : NULL;
        if (!(outer && path_below(folder->path, outer->folder)) && !is_named(maps, folder))
            continue;
        bool is_build = !strcmp(folder->name, "build");
        maps->build = is_build ? folder->path : maps->build;
        if (is_build && checkout && path_below(folder->path, checkout))
            add_inner_build(maps, folder->path, checkout);
        else
            add_map(maps, folder->path, alias_of(maps->step->arena, folder));
    }
}

/* gcov and llvm-cov must find the sources from the folder that they run in. */
static bool maps_only_macros(const struct step *step) {
    return count_matching(step->command.expansion.words, GCOV_FLAGS " -fcoverage-mapping");
}

/* A slash at the end keeps a map from the folder's neighbours, but also from the folder itself. */
static const char *spell(const struct maps *maps, const struct map *map) {
    bool has_slash = *map->alias == '/' && strcmp(map->folder, maps->cwd) != 0;
    return arena_format(maps->step->arena, "-f%s-prefix-map=%s%s=%s%s",
                        maps_only_macros(maps->step) ? "macro" : "file", map->folder,
                        has_slash ? "/" : "", map->alias, has_slash ? "/" : "");
}

/* Debug information calls the working directory ".", unless it has a place in the checkout or in a
 * named folder. Its map comes first, if the order allows. */
static void add_cwd(struct maps *maps) {
    struct maps rest = *maps;
    const struct map *own = map_around(&rest, maps->cwd);
    bool is_in_build =
        own && own->folder == maps->build && !strcmp(own->alias, ".") && !maps->shortcut;
    maps->items = NULL;
    maps->count = 0;
    if (own)
        add_map(maps, own->folder, own->alias);
    if ((!own || is_in_build) && step_has(maps->step, TRAIT_DEBUG))
        add_map(maps, maps->cwd, ".");
    for (size_t i = 0; i < rest.count; i++)
        add_map(maps, rest.items[i].folder, rest.items[i].alias);
}

/* The same as in add_inner_build, for a subfolder of the checkout that no build system has marked.
 * The name of a .dwo file is relative to the working directory, so that must keep its place. */
static void lift_cwd(struct maps *maps) {
    const struct step *step = maps->step;
    const char *source = step->command.source->value;
    const struct map *own = map_around(maps, maps->cwd);
    const char *place = own ? path_below(maps->cwd, own->folder) : "";
    if (*place && !path_below(place, "/build") && !strcmp(own->alias, ".") && !maps->shortcut &&
        *source == '/' && map_around(maps, source) == own && step_has(step, TRAIT_DEBUG) &&
        !step_has(step, TRAIT_MAPS_DEBUG | TRAIT_HIDES_CWD | TRAIT_SIDE_OUTPUT) &&
        step_clang_has(step, PROGRAM_HASHES_SOURCES))
        maps->shortcut = "-fdebug-compilation-dir=.";
}

void relocate(struct step *step) {
    struct arena *arena = step->arena;
    const struct argument *source = step->command.source;
    if (!source || !source->language || source->language == LANGUAGE_ASSEMBLY ||
        step->side > SIDE_HOST)
        return;
    if (!step_compiler_has(step, PROGRAM_C_DRIVER) && !step_is_clang_behind_hipcc(step) &&
        !matches_any(path_name(step->compiler.path), "*gcc* *g++* *clang* cc c++"))
        return;
    /* Such a compile shows no path to map, and a map would put its sandbox's number in the key. */
    if (!strcmp(step_logical_cwd(step), BAZEL_PWD) && *source->value != '/' &&
        places_from_execroot(step->cwd))
        return;
    struct maps maps = {.step = step, .cwd = folders_cwd(step), .folders = folders_find(step)};
    add_source_tree(&maps);
    add_folders(&maps);
    add_cwd(&maps);
    lift_cwd(&maps);

    /* They go first, so that the user's own maps take precedence. */
    struct strvec arguments = {0};
    for (size_t i = 0; i < maps.count; i++)
        strvec_push(arena, &arguments, spell(&maps, &maps.items[i]));
    if (maps.shortcut && !maps_only_macros(step))
        strvec_push(arena, &arguments, maps.shortcut);
    strvec_extend(arena, &arguments, step->command.typed);
    step->command = step_parse(step, arguments);
    step->map_count = maps.count;
}
