#include "wrapper/step/folders.h"

#include "cache/util/files.h"
#include "wrapper/step/places.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

struct search {
    struct arena *arena;
    const char *cwd;
    struct strvec places; /* The absolute paths in the command, and the compiler's. */
    struct mapped_folders found;
};

static bool has_any(struct arena *arena, const char *directory, const char *const *names) {
    for (; *names; names++)
        if (access(path_join(arena, directory, *names), F_OK) == 0)
            return true;
    return false;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is a name to declare. */
#define FOR_FOLDERS_ABOVE(at, arena, start)                                                        \
    for (const char *at = (start); strcmp(at, "/") != 0; (at) = path_parent(arena, at))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Where pip, uv or `python -m build` has unpacked a project. It lies some levels below a folder of
 * theirs, and the names between are random. uv puts a `.git` above them. */
static const char *unpacked_project(struct arena *arena, const char *start) {
    if (!matches_any(start, "*/pip-* */sdists-v* */build-via-sdist-*"))
        return NULL;
    const char *highest = NULL;
    FOR_FOLDERS_ABOVE (at, arena, start) {
        if (has_any(arena, at, STRINGS("pyproject.toml", "setup.py")))
            highest = at;
        if (matches_any(path_name(at), "pip-req-build-* pip-wheel-* pip-install-* pip-download-* "
                                       "sdists-v* build-via-sdist-*"))
            return highest;
    }
    return NULL;
}

/* The same as folders_tree_of, but NULL if no file marks the top. */
static const char *marked_tree(struct arena *arena, const char *start) {
    const char *highest = unpacked_project(arena, start);
    if (highest)
        return highest;
    FOR_FOLDERS_ABOVE (at, arena, start)
        if (has_any(arena, at, STRINGS(".git", ".hg", "WORKSPACE", "MODULE.bazel")))
            return at;
    FOR_FOLDERS_ABOVE (at, arena, start)
        if (has_any(arena, at, STRINGS("CMakeLists.txt", "configure", "meson.build")))
            highest = at;
    return highest;
}

static const char *common_parent(struct arena *arena, const char *start, const char *cwd) {
    FOR_FOLDERS_ABOVE (at, arena, start)
        if (path_below(cwd, at))
            return at;
    return start;
}

const char *folders_tree_of(struct arena *arena, const char *start, const char *cwd) {
    const char *marked = marked_tree(arena, start);
    return marked ? marked : common_parent(arena, start, cwd);
}

const char *folders_cwd(const struct step *step) {
    const char *cwd = step_logical_cwd(step);
    return path_below(cwd, "/proc") ? step->cwd : cwd;
}

const struct mapped_folder *folders_around(struct mapped_folders folders, const char *path) {
    for (size_t i = folders.count; i--;)
        if (path_below(path, folders.items[i].path))
            return &folders.items[i];
    return NULL;
}

/* Every build on the machine uses these. */
static bool is_common(struct arena *arena, const char *path) {
    return is_system_path(path) || path_in_system(path, SYSTEM_ON_WORKERS) ||
           matches_any(path,
                       "/tmp /var /var/tmp /home /Users /opt /opt/homebrew /Applications /private "
                       "/private/tmp /private/var /private/var/tmp /Volumes") ||
           !strcmp(path, path_tidy(arena, "/", temporary_directory()));
}

static bool add(struct search *search, const char *name, const char *path) {
    struct mapped_folders *found = &search->found;
    struct stat status;
    if (!path || *path != '/')
        return false;
    path = path_tidy(search->arena, "/", path);
    size_t place = found->count;
    for (size_t i = found->count; i--;) {
        if (!strcmp(found->items[i].path, path) || !strcmp(found->items[i].name, name))
            return false;
        if (path_below(found->items[i].path, path))
            place = i;
    }
    if ((is_common(search->arena, path) && !after_prefix(path, "/dev/shm/")) ||
        stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return false;
    ARENA_PUSH(search->arena, found->items, found->count);
    memmove(found->items + place + 1, found->items + place,
            (found->count - place - 1) * sizeof *found->items);
    found->items[place] = (struct mapped_folder){path, name};
    return true;
}

/* A file that a build system leaves at the top of a build folder, and where it names the source. */
static const struct {
    const char *file, *before, *after;
} build_files[] = {
    {"CMakeCache.txt", "\nCMAKE_HOME_DIRECTORY:INTERNAL=", "\r\n"},
    {"meson-info/meson-info.json", "\"source\": \"", "\""},
    {"config.status", "\nsrcdir='", "'"},
};

bool folders_is_build(struct arena *arena, const char *path) {
    for (size_t i = 0; i < COUNT(build_files); i++)
        if (has_any(arena, path, STRINGS(build_files[i].file)))
            return true;
    return false;
}

struct build {
    const char *folder, *source; /* Either may be NULL. */
};

static struct build find_build(struct arena *arena, const char *cwd) {
    enum { SIZE_LIMIT = 16 << 20 };
    FOR_FOLDERS_ABOVE (at, arena, cwd) {
        for (size_t i = 0; i < COUNT(build_files); i++) {
            struct bytes text;
            if (!read_file(arena, path_join(arena, at, build_files[i].file), SIZE_LIMIT, &text))
                continue;
            const char *source = strstr(text.data, build_files[i].before);
            if (!source)
                return (struct build){at, NULL};
            source += strlen(build_files[i].before);
            source = arena_copy(arena, source, strcspn(source, build_files[i].after));
            return (struct build){at, path_tidy(arena, at, source)};
        }
    }
    return (struct build){0};
}

/* Without a build system's word for it. The working directory's tree is preferred, as a link has no
 * source, and a submodule's source has a tree of its own. */
static const char *guess_checkout(const struct search *search, const char *source_folder) {
    struct arena *arena = search->arena;
    const char *around_cwd = marked_tree(arena, search->cwd);
    if (!source_folder || (around_cwd && path_below(source_folder, around_cwd)))
        return around_cwd ? around_cwd : search->cwd;
    const char *tree = folders_tree_of(arena, source_folder, search->cwd);
    return around_cwd ? around_cwd : is_common(arena, tree) ? source_folder : tree;
}

static void add_project(struct search *search, const char *source_folder) {
    struct arena *arena = search->arena;
    struct build build = find_build(arena, search->cwd);
    const char *marked = build.source ? marked_tree(arena, build.source) : NULL;
    add(search, "checkout",
        marked         ? marked
        : build.source ? build.source
                       : guess_checkout(search, source_folder));
    if (build.folder || !folders_around(search->found, search->cwd))
        add(search, "build", build.folder ? build.folder : search->cwd);
}

/* `path` up to the end of the name in which `marker` ends, or NULL. */
static const char *up_to(struct arena *arena, const char *path, const char *marker) {
    const char *end = strstr(path, marker);
    if (!end)
        return NULL;
    end += strlen(marker);
    return arena_copy(arena, path, (size_t)(end - path) + strcspn(end, "/"));
}

/* Folders that Python's build tools make anew for each build. */
static const struct {
    const char *marker, *name;
} random_folders[] = {
    {"/pip-build-env-", "build-env"}, {"/build-env-", "build-env"},
    {"/builds-v0/.tmp", "build-env"}, {".build-temp", "build-temp"},
    {".build-lib", "build-lib"},
};

static void add_random_folders(struct search *search, const char *path) {
    for (size_t i = 0; i < COUNT(random_folders); i++)
        add(search, random_folders[i].name, up_to(search->arena, path, random_folders[i].marker));
}

static void add_active_environments(struct search *search) {
    /* Each tool puts its environment first in PATH, but a build may add to that. */
    const char *path = getenv("PATH");
    if (path && strstr(path, "build")) {
        struct strvec folders = strvec_split(search->arena, path, ':');
        for (size_t i = 0; i < folders.count; i++)
            add_random_folders(search, folders.items[i]);
    }
    for (size_t i = 0; i < search->places.count; i++)
        add_random_folders(search, search->places.items[i]);
    if (getenv("CONDA_BUILD")) {
        add(search, "conda-host", getenv("PREFIX"));
        add(search, "conda-build", getenv("BUILD_PREFIX"));
    }
    add(search, "conda", getenv("CONDA_PREFIX"));
    add(search, "venv", getenv("VIRTUAL_ENV"));
}

/* `.venv/bin/pip` uses its environment without activating it, and so does a compiler that is called
 * by its path. A virtual environment has Python's headers in the installation that it came from. */
static void add_other_environments(struct search *search) {
    struct arena *arena = search->arena;
    int count = 0;
    for (size_t i = 0; i < search->places.count; i++) {
        const char *path = search->places.items[i], *end = strstr(path, "/include/python3");
        bool is_python = end || (end = strstr(path, "/lib/python3"));
        if (!end && (i ? has_suffix(path, "/include") : strstr(path, "/bin/") != NULL))
            end = i ? strrchr(path, '/') : strstr(path, "/bin/");
        const char *prefix = end ? arena_copy(arena, path, (size_t)(end - path)) : "";
        if (*prefix && !is_system_path(prefix) &&
            (is_python || (!folders_around(search->found, prefix) &&
                           has_any(arena, prefix, STRINGS("pyvenv.cfg", "conda-meta")))))
            count += add(search, arena_format(arena, "env-%d", count + 1), prefix);
    }
}

/* The start of `path` that has as many names as `pattern`, if it matches. */
static const char *matching_start(struct arena *arena, const char *path, const char *pattern) {
    const char *end = path;
    for (const char *slash = pattern; *end && (slash = strchr(slash, '/')); slash++)
        end += 1 + strcspn(end + 1, "/");
    const char *start = arena_copy(arena, path, (size_t)(end - path));
    return fnmatch(pattern, start, FNM_PATHNAME) == 0 ? start : NULL;
}

/* A pattern stands for the first folder of its kind that the step leads into. */
static void add_listed(struct search *search, const char *setting) {
    struct arena *arena = search->arena;
    struct strvec listed = {0};
    response_split(arena, bytes_of(setting), &listed);
    for (size_t i = 0; i < listed.count; i++) {
        const char *name = arena_format(arena, "listed-%zu", i + 1), *item = listed.items[i];
        bool is_done = add(search, name, item) || !strchr(item, '*') ||
                       add(search, name, matching_start(arena, search->cwd, item));
        for (size_t j = 0; !is_done && j < search->places.count; j++)
            is_done = add(search, name, matching_start(arena, search->places.items[j], item));
    }
}

/* A word may hold several paths, as -Wl,-rpath,/a:/b and -DDATA="/a" do. */
static void add_places(struct search *search, const char *word) {
    while (strchr(word, '/')) {
        size_t length = strcspn(word, ",:=\"'");
        size_t flag = *word == '-' ? strcspn(word, "/.") : 0;
        if (flag < length && word[flag] == '/')
            strvec_push(search->arena, &search->places,
                        arena_copy(search->arena, word + flag, length - flag));
        word += length + (word[length] != 0);
    }
}

struct mapped_folders folders_find(const struct step *step) {
    struct arena *arena = step->arena;
    if (!strcmp(step_logical_cwd(step), BAZEL_PWD) && places_from_execroot(step->cwd))
        return (struct mapped_folders){0};
    struct search search = {arena, path_tidy(arena, "/", folders_cwd(step)), {0}, {0}};
    strvec_push(arena, &search.places, step->compiler.path);
    for (size_t i = 0; i < step->command.expansion.words.count; i++)
        add_places(&search, step->command.expansion.words.items[i]);
    const char *source_folder = NULL;
    if (command_compiles(&step->command) && strcmp(step->command.source->value, "-") != 0)
        source_folder =
            path_parent(arena, path_tidy(arena, search.cwd, step->command.source->value));

    add_project(&search, source_folder);
    add_active_environments(&search);
    add_listed(&search, step->settings->of[SETTING_RELOCATE_FOLDERS].text);
    add_other_environments(&search);
    if (source_folder && !folders_around(search.found, source_folder)) {
        const char *tree = marked_tree(arena, source_folder);
        add(&search, "source", tree ? tree : source_folder);
    }
    return search.found;
}
