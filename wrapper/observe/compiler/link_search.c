#include "wrapper/observe/compiler/link_search.h"

#include "wrapper/observe/compiler/link_input.h"

#include <stdlib.h>
#include <unistd.h>

/* Where an SDK has the libraries of Mac Catalyst. */
static const char catalyst[] = "/System/iOSSupport";

static void add_file(struct link_search *search, const char *path) {
    strvec_push(search->inference->arena, &search->options.files, path);
}

/* The path itself, and what it may mean under each sysroot. mold works out a ".." as if there were
 * no links. */
static struct strvec meanings_of(const struct link_search *search, const char *path) {
    struct arena *arena = search->inference->arena;
    const char *rest = *path == '=' ? path + 1 : after_prefix(path, "$SYSROOT");
    struct strvec paths = WORDS(arena, rest && !search->options.is_macho ? rest : path);
    for (size_t i = 0; (rest || *path == '/') && i < search->options.sysroots.count; i++)
        link_add_once(arena, &paths,
                      arena_concat(arena, search->options.sysroots.items[i], rest ? rest : path));
    bool is_mold = program_has(search->inference->programs, PROGRAM_LEAVES_CHILD);
    for (size_t i = 0, count = is_mold ? paths.count : 0; i < count; i++)
        if (strstr(paths.items[i], "/.."))
            link_add_once(arena, &paths,
                          path_tidy(arena, search->inference->step->cwd, paths.items[i]));
    return paths;
}

static void add_meanings(struct link_search *search, const char *path) {
    strvec_extend(search->inference->arena, &search->options.files, meanings_of(search, path));
}

static void add_list(struct arena *arena, struct strvec *folders, const char *list) {
    if (list)
        strvec_extend(arena, folders, strvec_split(arena, list, ':'));
}

/* `path` is the library that needs the names. */
static void add_in_run_path(struct link_search *search, const char *path, const char *folder,
                            struct strvec names) {
    struct arena *arena = search->inference->arena;
    const char *rest = after_prefix(folder, "$ORIGIN");
    rest = rest ? rest : after_prefix(folder, "${ORIGIN}");
    if (strchr(rest ? rest : folder, '$'))
        inference_refuse(search->inference, arena_concat(arena, "the run path ", folder));
    struct strvec places = rest ? WORDS(arena, arena_concat(arena, path_parent(arena, path), rest))
                                : meanings_of(search, *folder ? folder : ".");
    for (size_t i = 0; i < places.count; i++)
        if (S_ISDIR(inference_ask(search->inference, places.items[i], ASK_STAT)))
            for (size_t k = 0; k < names.count; k++)
                add_file(search, path_join(arena, places.items[i], names.items[k]));
}

/* GNU ld seeks them as the loader would, and then in its own folders. */
static void add_needed_elf(struct link_search *search, const char *path,
                           const struct link_input *input) {
    struct arena *arena = search->inference->arena;
    struct strvec folders = {0}, fresh = {0};
    for (size_t i = 0; i < input->needed.count; i++) {
        const char *name = input->needed.items[i];
        if (strchr(name, '/'))
            add_meanings(search, name);
        if (*name != '/' && !strvec_has(search->needed, name)) {
            strvec_push(arena, &search->needed, name);
            strvec_push(arena, &fresh, name);
            link_add_once(arena, &search->options.names, name);
        }
    }
    for (size_t i = 0; i < input->run_paths.count; i++)
        add_list(arena, &folders, input->run_paths.items[i]);
    for (size_t i = 0; i < folders.count; i++)
        add_in_run_path(search, path, folders.items[i], input->needed);
    for (size_t i = 0; i < search->needed_folders.count; i++) {
        const char *folder = search->needed_folders.items[i];
        if (*folder == '$' || fresh.count)
            add_in_run_path(search, path, folder, *folder == '$' ? input->needed : fresh);
    }
}

/* `path` is the library that has this name or run path in it. */
static struct strvec expand_macho(const struct link_search *search, const char *path,
                                  const char *name) {
    struct arena *arena = search->inference->arena;
    const char *rest = after_prefix(name, "@loader_path");
    if (!rest && (rest = after_prefix(name, "@executable_path")))
        path = step_output(search->inference->step);
    if (!rest)
        return WORDS(arena, name);
    const char *real = inference_resolve(search->inference, ".", path, 0);
    return WORDS(arena, arena_concat(arena, path_parent(arena, path), rest),
                 arena_concat(arena, path_parent(arena, real), rest));
}

/* A linker seeks the last part of the name in its folders first. */
static void add_needed_macho(struct link_search *search, const char *path,
                             const struct link_input *input) {
    struct arena *arena = search->inference->arena;
    for (size_t i = 0; i < input->needed.count; i++) {
        const char *name = input->needed.items[i], *rest = after_prefix(name, "@rpath/");
        const char *framework = arena_format(arena, "/%s.framework/", path_name(name));
        const char *inside = strstr(name, framework);
        for (size_t k = 0; rest && k < input->run_paths.count; k++)
            strvec_extend(
                arena, &search->options.files,
                expand_macho(search, path, path_join(arena, input->run_paths.items[k], rest)));
        if (!rest)
            strvec_extend(arena, &search->options.files, expand_macho(search, path, name));
        /* One that is described inside another's stub has this for its path: see seek_twin. */
        if (*name == '/')
            inference_ask(search->inference, arena_concat(arena, catalyst, name), ASK_STAT);
        if (inside) {
            link_add_once(arena, &search->options.frameworks, inside + 1);
            link_add_once(arena, &search->options.frameworks, path_name(name));
        } else {
            link_add_once(arena, &search->options.names, path_name(name));
        }
    }
}

static void add_named_by_script(struct link_search *search, const char *script, const char *name) {
    struct arena *arena = search->inference->arena;
    if (after_prefix(name, "-l")) {
        link_options_add(search->inference, &search->options, WORDS(arena, name), false);
        return;
    }
    add_meanings(search, name);
    if (*name != '/' && *name != '=') {
        add_file(search, path_join(arena, path_parent(arena, script), name));
        link_add_once(arena, &search->options.names, name);
    }
}

static void follow(struct link_search *search, const char *path, const struct link_input *input) {
    struct arena *arena = search->inference->arena;
    for (size_t i = 0; i < input->members.count; i++)
        add_file(search, strchr(path, '/')
                             ? path_join(arena, path_parent(arena, path), input->members.items[i])
                             : input->members.items[i]);
    for (size_t i = 0; i < input->named.count; i++)
        add_named_by_script(search, path, input->named.items[i]);
    for (size_t i = 0; i < input->folders.count; i++)
        link_add_once(arena, &search->options.folders, input->folders.items[i]);
    link_options_add(search->inference, &search->options, input->words, false);
    if (search->options.is_macho)
        add_needed_macho(search, path, input);
    else if (input->needed.count && (search->toolchain.traits & LINK_FOLLOWS_NEEDED))
        add_needed_elf(search, path, input);
    search->has_debug_link |= input->has_debug_link;
    search->is_incomplete |= input->may_lead_on;
    if (input->has_output)
        inference_refuse(search->inference, arena_concat(arena, "an output named by ", path));
}

/* ld64 treats a library of macOS differently if Mac Catalyst has one of its own, and the reverse.
 */
static void seek_twin(const struct link_search *search, const char *path) {
    struct strvec sysroots = search->options.sysroots;
    for (size_t i = 0; i < sysroots.count; i++) {
        const char *rest = after_prefix(path, sysroots.items[i]);
        const char *inner = rest ? after_prefix(rest, catalyst) : NULL;
        if (rest)
            inference_ask(search->inference,
                          arena_format(search->inference->arena, "%s%s%s", sysroots.items[i],
                                       inner ? "" : catalyst, inner ? inner : rest),
                          ASK_STAT);
    }
}

/* What a file leads to depends on its folder, but not on how that is spelled. Libraries that find
 * each other through "../lib" would otherwise give ever longer paths. */
static bool is_new_place(struct link_search *search, const char *path, uint64_t node) {
    struct arena *arena = search->inference->arena;
    struct stat folder = {0};
    (void)stat(path_parent(arena, path), &folder);
    uint64_t place[] = {node, node_of(&folder)};
    bool is_new = !table_get(&search->followed, VARIABLE_BYTES(place));
    table_put(arena, &search->followed, VARIABLE_BYTES(place), arena);
    return is_new;
}

/* Returns whether a file is there. */
static bool visit(struct link_search *search, const char *path) {
    struct inference *inference = search->inference;
    struct arena *arena = inference->arena;
    struct link_input input;
    struct stat status;
    bool is_file = *path && S_ISREG(inference_ask(inference, path, 0));
    if (!*path || table_get(&search->visited, bytes_of(path)))
        return is_file;
    table_put(arena, &search->visited, bytes_of(path), arena);
    if (!inference_read(inference, path) || !is_file)
        return is_file;
    if (stat(path, &status) != 0 ||
        !link_input_read(inference, path, search->options.is_macho, &input)) {
        /* That it may not be read is a fact like any other. */
        if (access(path, R_OK) == 0)
            refuse(inference->bypass, REASON_UNREADABLE, path);
        return false;
    }
    struct link_file *file = ARENA_NEW(arena, struct link_file, 1);
    uint64_t node = node_of(&status);
    *file = (struct link_file){path, input.is_for_lto};
    search->for_lto = file->is_for_lto ? file : search->for_lto;
    table_put(arena, &search->found, VARIABLE_BYTES(node), file);
    table_put(arena, &search->found, bytes_of(path_tidy(arena, inference->step->cwd, path)), file);
    /* ld64 lists such a file by its real path. */
    if (search->options.is_macho && search->options.list && *path != '/')
        inference_resolve(inference, ".", path, 0);
    if (search->options.is_macho)
        seek_twin(search, path);
    if (is_new_place(search, path, node))
        follow(search, path, &input);
    return true;
}

/* A stub may stand in for any Mach-O library. */
static bool visit_or_stub(struct link_search *search, const char *path) {
    bool is_there = visit(search, path);
    return (search->options.is_macho && !matches_any(path, "*.o *.a") &&
            visit(search, path_with_extension(search->inference->arena, path, ".tbd"))) ||
           is_there;
}

static void seek_name(struct link_search *search, const char *folder, const char *name) {
    visit_or_stub(search, path_join(search->inference->arena, folder, name));
}

static void seek_library(struct link_search *search, const char *folder, const char *name) {
    struct arena *arena = search->inference->arena;
    const char *stem = path_join(arena, folder, arena_concat(arena, "lib", name));
    bool is_shared =
        search->options.is_macho && visit_or_stub(search, arena_concat(arena, stem, ".dylib"));
    /* Older versions of ld64.lld pass over a .so. */
    is_shared |= visit(search, arena_concat(arena, stem, ".so")) && !search->options.is_macho;
    /* It is left out for now, so that another build of it costs no hit. */
    if (is_shared && !search->options.may_be_static)
        strvec_push(arena, &search->with_shared, stem);
    else
        visit(search, arena_concat(arena, stem, ".a"));
}

/* The name is a framework's, or a path from its folder on. */
static void seek_framework(struct link_search *search, const char *folder, const char *name) {
    struct arena *arena = search->inference->arena;
    if (strchr(name, '/')) {
        seek_name(search, folder, name);
        return;
    }
    FOR_STRINGS (version, STRINGS("", "Versions/Current/"))
        seek_name(search, folder, arena_format(arena, "%s.framework/%s%s", name, version, name));
}

/* Seeks each name in each folder where it has not been sought. Returns whether there was any. */
static bool seek_all(struct link_search *search, struct strvec names, struct strvec folders,
                     struct link_progress *done,
                     void (*seek)(struct link_search *, const char *folder, const char *name)) {
    struct link_progress before = *done;
    *done = (struct link_progress){names.count, folders.count};
    for (size_t i = 0; i < names.count; i++)
        for (size_t k = i < before.names ? before.folders : 0; k < folders.count; k++)
            seek(search, folders.items[k], names.items[i]);
    return before.names < names.count || before.folders < folders.count;
}

/* One that is missing is a single fact. */
static void admit_folders(struct link_search *search, struct strvec named, size_t *done,
                          struct strvec *folders) {
    struct inference *inference = search->inference;
    for (; *done < named.count; ++*done) {
        const char *folder = named.items[*done];
        struct strvec paths = meanings_of(search, folder);
        if (search->options.is_macho && *folder == '/' && strstr(folder, "/.."))
            strvec_extend(inference->arena, &paths,
                          meanings_of(search, inference_resolve(inference, ".", folder, 0)));
        for (size_t i = 0; i < paths.count; i++) {
            const char *path = *paths.items[i] ? paths.items[i] : ".";
            if (S_ISDIR(inference_ask(inference, path, ASK_STAT)))
                link_add_once(inference->arena, folders, path);
        }
    }
}

static bool search_on(struct link_search *search) {
    struct link_options *options = &search->options;
    for (bool is_busy = true; is_busy && !search->inference->bypass->reason;) {
        is_busy = search->files_done < options->files.count;
        while (search->files_done < options->files.count && !search->inference->bypass->reason) {
            const char *path = options->files.items[search->files_done++];
            bool may_be_rooted = options->is_macho ? !has_suffix(path, ".o") : *path != '/';
            struct strvec paths = may_be_rooted ? meanings_of(search, path) : (struct strvec){0};
            visit_or_stub(search, path);
            for (size_t i = 0; i < paths.count; i++)
                visit_or_stub(search, paths.items[i]);
        }
        admit_folders(search, options->folders, &search->folders_done, &search->folders);
        admit_folders(search, options->framework_folders, &search->framework_folders_done,
                      &search->framework_folders);
        is_busy |= seek_all(search, options->libraries, search->folders, &search->of_libraries,
                            seek_library);
        is_busy |= seek_all(search, options->names, search->folders, &search->of_names, seek_name);
        is_busy |= seek_all(search, options->frameworks, search->framework_folders,
                            &search->of_frameworks, seek_framework);
    }
    return !search->inference->bypass->reason;
}

bool link_search_conclude(struct link_search *search, struct strvec listed) {
    struct arena *arena = search->inference->arena;
    struct table chosen = {0}; /* By a library's stem: its only listed file, or else the table. */
    if (!search_on(search))
        return false;
    for (size_t i = 0; i < listed.count; i++) {
        const char *name = path_name(listed.items[i]);
        if (!matches_any(name, "*.so *.a *.dylib *.tbd"))
            continue;
        struct bytes stem = {name, (size_t)(path_extension(name) - name)};
        const void *file = link_search_file(search, listed.items[i]);
        const void *other = table_get(&chosen, stem);
        table_put(arena, &chosen, stem, other && other != file ? &chosen : (void *)file);
    }
    /* A linker may pass over a shared library for another machine. */
    for (size_t i = 0; i < search->with_shared.count; i++) {
        const char *stem = search->with_shared.items[i];
        const void *file = table_get(&chosen, bytes_of(path_name(stem)));
        bool took_shared = false;
        FOR_STRINGS (extension, STRINGS(".so", ".dylib", ".tbd"))
            took_shared |=
                file && file == link_search_file(search, arena_concat(arena, stem, extension));
        if (!took_shared)
            add_file(search, arena_concat(arena, stem, ".a"));
    }
    return search_on(search);
}

bool link_search_begin(struct link_search *search, struct inference *inference) {
    struct arena *arena = inference->arena;
    struct link_options *options = &search->options;
    *search = (struct link_search){.inference = inference};
    if (!link_toolchain_ask(inference, &search->toolchain))
        return false;
    options->is_macho = search->toolchain.traits & LINK_MACHO;
    if (!link_options_add(inference, options, search->toolchain.words, true) ||
        !link_options_add(inference, options, link_typed_words(inference->step), false))
        return false;
    strvec_extend(arena, &options->folders, search->toolchain.folders);
    strvec_extend(arena, &options->sysroots, search->toolchain.sysroots);
    for (size_t i = 0; i < options->run_paths.count; i++)
        add_list(arena, &search->needed_folders, options->run_paths.items[i]);
    add_list(arena, &search->needed_folders, getenv("LD_RUN_PATH"));
    add_list(arena, &search->needed_folders, getenv("LD_LIBRARY_PATH"));
    strvec_extend(arena, &search->needed_folders, search->toolchain.needed_folders);
    if (options->is_macho) {
        ADD_WORDS(arena, &options->folders, "/usr/lib", "/usr/local/lib");
        ADD_WORDS(arena, &options->framework_folders, "/Library/Frameworks",
                  "/System/Library/Frameworks");
    }
    for (size_t i = 0; options->is_macho && i < options->sysroots.count; i++)
        inference_ask(inference, path_join(arena, options->sysroots.items[i], "AppleInternal"),
                      ASK_STAT);
    if (options->is_macho && count_matching(search->toolchain.words, "driverkit"))
        return inference_refuse(inference, "a link for DriverKit");
    return search_on(search);
}

const struct link_file *link_search_file(const struct link_search *search, const char *path) {
    const struct inference *inference = search->inference;
    struct stat status;
    uint64_t node = stat(path, &status) == 0 ? node_of(&status) : 0;
    /* lld works out the ".." in a path as if there were no links. */
    const struct link_file *file = table_get(&search->found, VARIABLE_BYTES(node));
    return file ? file
                : table_get(&search->found,
                            bytes_of(path_tidy(inference->arena, inference->step->cwd, path)));
}
