#include "wrapper/step/origins.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/step/roots.h"

struct origins {
    const struct step *step;
    struct strvec roots;
    unsigned char *flags;
    size_t next_root;
    struct table folders; /* That the moving words name, as typed and tidied. */
};

static void flag_all(const struct origins *origins, unsigned flag) {
    for (size_t i = 0; i < origins->roots.count; i++)
        origins->flags[i] |= flag;
}

/* A search that starts in a folder which does not move can reach the roots in it and around it. */
static void add_fixed_folder(const struct origins *origins, const char *folder) {
    const char *tidy = path_tidy(origins->step->arena, "/", folder);
    for (size_t i = 0; i < origins->roots.count; i++)
        if (path_below(origins->roots.items[i], tidy) || path_below(tidy, origins->roots.items[i]))
            origins->flags[i] |= ROOT_PINNED;
}

/* `text` may be a path, or a list of paths. Libraries are not sought in subfolders. */
static void add_fixed_text(const struct origins *origins, const char *text, bool of_libraries) {
    for (size_t i = 0; i < origins->roots.count; i++)
        origins->flags[i] |= strstr(text, origins->roots.items[i]) ? ROOT_PINNED : 0;
    if (of_libraries || !strchr(text, '/'))
        return;
    struct strvec parts = strvec_split(origins->step->arena, text, ':');
    for (size_t i = 0; i < parts.count; i++) {
        const char *path = parts.items[i] + (*parts.items[i] == '=');
        if (*path == '/')
            add_fixed_folder(origins, path);
    }
}

static void add_moving_folder(struct origins *origins, const char *folder) {
    struct arena *arena = origins->step->arena;
    table_put(arena, &origins->folders, bytes_of(folder), arena);
    if (strstr(folder, "/.") || strstr(folder, "//") || has_suffix(folder, "/"))
        table_put(arena, &origins->folders, bytes_of(path_tidy(arena, "/", folder)), arena);
}

static void ask_family(const struct origins *origins, const char *text) {
    const struct compiler_family *family = step_family(origins->step);
    if (!text || !family->may_hide_path || family->may_hide_path(text))
        flag_all(origins, ROOT_PINNED);
}

/* NULL if it has changed since the step read it, or is too long. */
static const char *text_of(struct arena *arena, const struct fact *fact) {
    enum { SIZE_LIMIT = 16 << 20 };
    struct bytes text;
    return read_file(arena, fact->path, SIZE_LIMIT, &text) && strlen(text.data) == text.size &&
                   digest_equal(digest_of(text, 0), fact->content.digest)
               ? text.data
               : NULL;
}

static void add_argument(struct origins *origins, const struct argument *argument) {
    const struct option *option = argument->option;
    const char *value = argument->value;
    /* Roots are numbered in the order of the arguments, and there may be hundreds. */
    bool is_next = origins->next_root < origins->roots.count &&
                   path_below(value, origins->roots.items[origins->next_root]);
    bool moves = is_next || roots_index(origins->roots, value) >= 0;
    origins->next_root += is_next;
    /* A flag from a file stays the same in every checkout. */
    switch (argument->is_added ? ROLE_PLAIN : option->role) {
    case ROLE_DIRECTORY:
        if (moves)
            add_moving_folder(origins, value);
        else
            add_fixed_text(origins, value, false);
        break;
    case ROLE_INPUT:
    case ROLE_HEADER:
        if (moves)
            add_moving_folder(origins, path_parent(origins->step->arena, value));
        break;
    case ROLE_DEFINE:
        /* The macro may be the operand of a dialect's own kind of include. */
        if (step_is_in_dialect(origins->step)) {
            add_fixed_text(origins, value, true);
            ask_family(origins, arena_concat(origins->step->arena, "#define ", value));
        }
        break;
    case ROLE_PLAIN:
        /* Under the sysroot "/" only the system's folders are searched. */
        if (!(option->traits & TRAIT_HIDES_CWD) && strcmp(value, "/") != 0)
            add_fixed_text(origins, value, !strcmp(option->name, "-L"));
        break;
    default:
        break;
    }
}

static bool is_target(const struct step *step, const char *name) {
    FOR_ARGUMENTS (argument, &step->command)
        if (strstr(argument->option->name, "-target") && !strcmp(argument->value, name))
            return true;
    return false;
}

/* A compiler in PREFIX/bin searches PREFIX/include, PREFIX/TRIPLE and the like by itself. */
static void add_toolchain(const struct origins *origins, const char *program) {
    struct arena *arena = origins->step->arena;
    const char *rest = strstr(program, "/bin/");
    if (!rest && !(rest = strstr(program, "/libexec/")) && !(rest = strstr(program, "/lib/")))
        return;
    const char *prefix = arena_copy(arena, program, (size_t)(rest - program));
    for (size_t i = 0; *prefix && i < origins->roots.count; i++) {
        const char *inside = path_below(origins->roots.items[i], prefix);
        const char *top =
            inside && *inside ? arena_copy(arena, inside + 1, strcspn(inside + 1, "/")) : NULL;
        if (top && (matches_any(top, "include lib lib32 lib64 usr sysroot") ||
                    (strchr(top, '-') && (strstr(rest, top) || is_target(origins->step, top)))))
            origins->flags[i] |= ROOT_PINNED;
    }
}

static bool is_in_moving_folder(const struct origins *origins, const char *path) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (table_get(&origins->folders, (struct bytes){path, (size_t)(slash - path)}))
            return true;
    return false;
}

static void search_text(const struct origins *origins, const struct fact *fact) {
    bool *found = ARENA_NEW(origins->step->arena, bool, origins->roots.count);
    int fd = open_as_read(fact);
    if (fd >= 0)
        roots_search(fd, origins->roots, found);
    else
        flag_all(origins, ROOT_PINNED);
    close_fd(&fd);
    for (size_t i = 0; i < origins->roots.count; i++)
        origins->flags[i] |= found[i] ? ROOT_PINNED : 0;
}

static void add_file(const struct origins *origins, const struct fact *fact) {
    const struct step *step = origins->step;
    bool is_text = fact->content.kind == CONTENT_TEXT;
    int root = roots_index(origins->roots, fact->path);
    bool is_whole_source =
        step_is_bare_assembly(step) && !strcmp(fact->path, step->command.source->value);
    if (root >= 0 && !step_is_in_dialect(step) && !is_whole_source &&
        (!is_text || (fact->asks & ASK_VERBATIM)))
        origins->flags[root] |= ROOT_CHECK_INCLUDES | ROOT_CHECK_UNLISTED;
    if (root >= 0 && !is_in_moving_folder(origins, fact->path))
        origins->flags[root] |= ROOT_CHECK_INCLUDES;
    if (!is_text)
        return;
    if (step_is_in_dialect(step))
        ask_family(origins, text_of(step->arena, fact));
    if (fact->content.marks & MARK_INCLUDES_ANY_PATH)
        flag_all(origins, ROOT_CHECK_INCLUDES);
    if (fact->content.marks & (MARK_SEEKS_ANY_PATH | MARK_EMBEDS | MARK_DATES))
        flag_all(origins, ROOT_CHECK_INCLUDES | ROOT_CHECK_UNLISTED);
    if (is_system_path(fact->path))
        return;
    /* A map would rename the file in one place and not in another. */
    if ((fact->content.marks & MARK_NAMES_FILE) &&
        step_has(step, TRAIT_MAPS_DEBUG | TRAIT_MAPS_MACRO))
        flag_all(origins, ROOT_PINNED);
    /* A quoted include is sought beside the file that has it. */
    if (root < 0 && *fact->path == '/')
        add_fixed_folder(origins, path_parent(step->arena, fact->path));
    search_text(origins, fact);
}

void origins_find(const struct step *step, const struct recording *recording,
                  struct constraints *constraints) {
    struct origins origins = {.step = step, .roots = step->roots};
    origins.flags = constraints->root_flags;
    if (!step->roots.count)
        return;
    if (step_is_in_dialect(step) &&
        step_identity(step).version[0] < step_family(step)->shows_paths_since)
        flag_all(&origins, ROOT_PINNED);
    ties_blame_pins(step, constraints, TIE_OLD_COMPILER, NULL);
    for (size_t i = 0; i < step->environment.words.count; i++) {
        const char *variable = step->environment.words.items[i];
        add_fixed_text(&origins, strchr(variable, '='), strstr(variable, "LIBRARY_PATH="));
        ties_blame_pins(step, constraints, TIE_NAMED_BY_WORD,
                        arena_copy(step->arena, variable + 1, strcspn(variable + 1, "=")));
    }
    FOR_ARGUMENTS (argument, &step->command) {
        add_argument(&origins, argument);
        ties_blame_pins(step, constraints, TIE_NAMED_BY_WORD,
                        step->command.expansion.words.items[argument->first]);
    }
    FOR_FACTS (fact, recording) {
        if (fact_has_content(fact) && (fact->asks & ASK_RUN))
            add_toolchain(&origins, fact->path);
        else if (fact_has_content(fact))
            add_file(&origins, fact);
        if (fact_has_content(fact))
            ties_blame_pins(step, constraints, TIE_NAMED_BY_FILE, fact->path);
    }
}
