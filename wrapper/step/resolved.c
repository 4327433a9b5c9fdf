#include "wrapper/step/resolved.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/step/linked_roots.h"
#include "wrapper/step/roots.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

struct resolution {
    const struct step *step;
    const struct recording *recording;
    struct table inputs;  /* By node. */
    struct table headers; /* By node: those that were resolved. */
    bool any_inside, any_outside;
    struct strvec system_folders; /* Where gcc may have resolved a header, as they were spelled. */
    bool has_relative_folder, has_inside_folder;
    struct strvec toolchains;
    struct strvec staying; /* Roots that `step` lacks, since the result is tied to them. */
};

static bool is_inside(const struct step *step, const char *path) {
    return *path != '/' || path_below(path, step->cwd) || roots_index(step->roots, path) >= 0;
}

static bool is_above(const struct step *step, const char *path) {
    for (size_t i = 0; i < step->roots.count; i++)
        if (path_below(step->roots.items[i], path))
            return true;
    return path_below(step->cwd, path);
}

/* Before version 2.33, glibc resolves a path with lstat. */
bool was_resolved(const struct fact *fact) {
    return (fact->asks & ASKS_OF_ENTRY) && !(fact->asks & ASK_RUN) && !is_system_path(fact->path);
}

static void add_folder(struct arena *arena, struct strvec *folders, const char *folder) {
    if (!is_system_path(folder) || strstr(folder, ".."))
        strvec_push(arena, folders, *folder ? folder : ".");
}

static bool is_sysroot(const struct option *option) {
    return option->group && !strcmp(option->group, "sysroot");
}

static struct strvec own_system_folders(const struct step *step) {
    struct strvec folders = {0};
    FOR_ARGUMENTS (argument, &step->command)
        if ((argument->option->traits & TRAIT_SYSTEM) || is_sysroot(argument->option))
            add_folder(step->arena, &folders, argument->value);
    for (size_t i = 0; i < step->environment.words.count; i++) {
        const char *list = strstr(step->environment.words.items[i], "_INCLUDE_PATH=");
        struct strvec parts = {0};
        if (list && strchr(list, '=')[1])
            parts = strvec_split(step->arena, strchr(list, '=') + 1, ':');
        for (size_t j = 0; j < parts.count; j++)
            add_folder(step->arena, &folders, parts.items[j]);
    }
    return folders;
}

bool has_own_system_folder(const struct step *step) {
    return own_system_folders(step).count;
}

/* After `#pragma GCC system_header`, gcc resolves whatever the file includes, from any folder. */
static void find_system_folders(struct resolution *found) {
    const struct step *step = found->step;
    struct strvec *folders = &found->system_folders;
    *folders = own_system_folders(step);
    FOR_FACTS (fact, found->recording)
        if (fact->content.marks & MARK_SYSTEM_HEADER)
            add_folder(step->arena, folders, path_parent(step->arena, fact->path));
    for (size_t i = 0; i < folders->count; i++) {
        found->has_relative_folder |= *folders->items[i] != '/';
        found->has_inside_folder |= is_inside(step, folders->items[i]);
    }
}

static void find_headers(struct resolution *found) {
    struct arena *arena = found->step->arena;
    FOR_ARGUMENTS (argument, &found->step->command) {
        struct stat status;
        if (argument->option->role != ROLE_INPUT || stat(argument->value, &status) != 0)
            continue;
        uint64_t node = node_of(&status);
        table_put(arena, &found->inputs, VARIABLE_BYTES(node), arena);
    }
    FOR_FACTS (fact, found->recording) {
        if (!was_resolved(fact) || fact->kind != FACT_FILE ||
            table_get(&found->inputs, VARIABLE_BYTES(fact->node)))
            continue;
        table_put(arena, &found->headers, VARIABLE_BYTES(fact->node), arena);
        *(is_inside(found->step, fact->path) ? &found->any_inside : &found->any_outside) = true;
    }
}

/* The PREFIX of each PREFIX/bin/PROGRAM that ran. */
static struct strvec toolchain_prefixes(struct arena *arena, const struct recording *recording) {
    struct strvec prefixes = {0};
    FOR_FACTS (fact, recording) {
        const char *end =
            fact_has_content(fact) && (fact->asks & ASK_RUN) ? strstr(fact->path, "/bin/") : NULL;
        if (end && end != fact->path && *fact->path == '/')
            strvec_push(arena, &prefixes,
                        arena_copy(arena, fact->path, (size_t)(end - fact->path)));
    }
    return prefixes;
}

static bool belongs_to_toolchain(const struct resolution *found, const char *path) {
    for (size_t i = 0; i < found->toolchains.count; i++)
        if (path_below(path, found->toolchains.items[i]) &&
            !is_above(found->step, found->toolchains.items[i]))
            return true;
    return false;
}

/* Whether the step would have spelled the path so without resolving anything. */
static bool is_accounted_for(const struct resolution *found, const char *path) {
    const struct step *step = found->step;
    if (belongs_to_toolchain(found, path))
        return true;
    FOR_ARGUMENTS (argument, &step->command) {
        const struct option *option = argument->option;
        const char *folder = argument->value;
        if (*folder != '/' || found->has_relative_folder ||
            !(is_sysroot(option) || option->role == ROLE_DIRECTORY))
            continue;
        if (strstr(folder, "/.") || strstr(folder, "//") || has_suffix(folder, "/"))
            folder = path_tidy(step->arena, "/", folder);
        if (path_below(path, folder))
            return true;
    }
    return false;
}

/* Such a folder's headers get paths that do not move as the folder does. */
static bool climbs_elsewhere(const struct resolution *found, const char *folder) {
    const struct step *step = found->step;
    int root = roots_index(step->roots, folder);
    if (!strstr(folder, ".."))
        return false;
    if (root >= 0)
        return !path_below(path_highest(step->arena, folder), step->roots.items[root]);
    const char *tidy = path_tidy(step->arena, step->cwd, folder);
    if (*folder == '/')
        return roots_index(step->roots, tidy) >= 0;
    return is_system_path(tidy) || belongs_to_toolchain(found, tidy);
}

/* Adds each link that resolving `path` follows. */
static void add_links(struct arena *arena, struct table *links, const char *path, int links_left) {
    struct strvec names = strvec_split(arena, path, '/');
    const char *at = "/";
    char target[PATH_MAX];
    for (size_t i = 0; i < names.count && links_left; i++) {
        const char *next = path_tidy(arena, at, names.items[i]);
        ssize_t size = readlink(next, target, sizeof target - 1);
        if (size > 0) {
            target[size] = '\0';
            table_put(arena, links, bytes_of(next), arena);
            names.items[i] = path_join(arena, at, target);
            add_links(arena, links,
                      strvec_join(arena, (struct strvec){names.items + i, names.count - i}, '/'),
                      links_left - 1);
            return;
        }
        at = next;
    }
}

void add_links_on_way(struct arena *arena, struct table *links, const char *path) {
    enum { MOST_LINKS = 40 };
    add_links(arena, links, path, MOST_LINKS);
}

static struct table links_to_own_files(const struct step *step) {
    struct table links = {0};
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_INPUT || argument->option->role == ROLE_OUTPUT)
            add_links_on_way(step->arena, &links,
                             path_join(step->arena, step->cwd, argument->value));
    return links;
}

/* As when a project is installed by links. What is found that way only seems to be under a root. */
static bool leads_into_a_root(const struct step *step, const char *link) {
    char real[PATH_MAX];
    bool leads = !realpath(link, real);
    for (size_t i = 0; !leads && i < step->roots.count; i++)
        leads = path_below(real, step->roots.items[i]) || path_below(step->roots.items[i], real);
    return leads;
}

/* A link to a folder can put a header anywhere, even among the system's. */
static bool follows_link_to_header(const struct resolution *found) {
    const struct step *step = found->step;
    bool any_of_its_own = found->any_inside || (found->any_outside && found->has_inside_folder);
    struct table own = {0};
    bool knows_own = false;
    FOR_FACTS (fact, found->recording) {
        if (found->any_inside && fact->is_link && (fact->asks & ASKS_OF_ENTRY) &&
            !(fact->asks & ASK_RUN) && fact->kind != FACT_ABSENT &&
            leads_into_a_root(step, fact->path))
            return true;
        if (!was_resolved(fact) || !fact->is_link)
            continue;
        if (any_of_its_own && (is_inside(step, fact->path) || is_above(step, fact->path)))
            return true;
        if (fact->kind != FACT_DIRECTORY || !found->system_folders.count)
            continue;
        if (!knows_own)
            own = links_to_own_files(step);
        knows_own = true;
        /* One outside the project stays a fact for as long as any header is found outside. */
        if (!table_get(&own, bytes_of(fact->path)) &&
            (is_inside(step, fact->path) || found->any_inside || !found->any_outside))
            return true;
    }
    return false;
}

static bool depends_on_place(const struct resolution *found) {
    for (size_t i = 0; i < found->system_folders.count; i++)
        if (climbs_elsewhere(found, found->system_folders.items[i]))
            return true;
    if (follows_link_to_header(found))
        return true;
    FOR_FACTS (fact, found->recording) {
        if (!fact_has_content(fact) || !table_get(&found->headers, VARIABLE_BYTES(fact->node)))
            continue;
        /* Without "..", a relative path is the shorter one anywhere. */
        if (*fact->path == '/' ? !is_accounted_for(found, fact->path)
                               : strstr(fact->path, "..") != NULL)
            return true;
    }
    return false;
}

static bool matters(const struct resolution *found, const struct fact *fact, bool succeeded,
                    bool is_gcc) {
    const struct step *step = found->step;
    for (size_t i = 0; i < found->staying.count; i++)
        if (path_below(found->staying.items[i], fact->path))
            return true;
    if (is_above(step, fact->path))
        return fact->is_link && found->any_outside;
    if (is_inside(step, fact->path))
        return found->any_inside || (fact->is_link && !succeeded);
    return found->any_outside || (!is_gcc && step->command.mode != MODE_LINK);
}

/* Takes the staying roots for folders outside the project. Returns false, and leaves the recording
 * as it was, if the result depends on the place of the others too. */
static bool examine(struct resolution *found, const struct step *whole, struct recording *recording,
                    struct strvec staying) {
    struct arena *arena = whole->arena;
    struct step *step = memcpy(ARENA_NEW(arena, struct step, 1), whole, sizeof *whole);
    step->roots = (struct strvec){0};
    for (size_t i = 0; i < whole->roots.count; i++)
        if (!strvec_has(staying, whole->roots.items[i]))
            strvec_push(arena, &step->roots, whole->roots.items[i]);
    *found = (struct resolution){.step = step,
                                 .recording = recording,
                                 .toolchains = toolchain_prefixes(arena, recording),
                                 .staying = staying};
    find_system_folders(found);
    struct recording seen = *recording;
    if (found->has_inside_folder && !found->has_relative_folder && !staying.count) {
        recording->facts = ARENA_NEW(arena, struct fact, seen.fact_count);
        memcpy(recording->facts, seen.facts, seen.fact_count * sizeof *seen.facts);
        linked_roots_hide(step, recording);
    }
    find_headers(found);
    if (!depends_on_place(found))
        return true;
    *recording = seen;
    return false;
}

/* An active conda environment is a root, and has the compiler's own headers too. That need not keep
 * the checkout from moving. */
static bool examine_beside_toolchain(struct resolution *found, const struct step *step,
                                     struct recording *recording) {
    struct strvec staying = {0};
    for (size_t i = 0; i < step->roots.count; i++)
        if (roots_index(found->toolchains, step->roots.items[i]) >= 0)
            strvec_push(step->arena, &staying, step->roots.items[i]);
    return staying.count && examine(found, step, recording, staying);
}

bool infer_from_resolved_paths(const struct step *step, struct recording *recording, bool succeeded,
                               bool is_gcc, struct constraints *constraints) {
    struct resolution found = {.step = step, .recording = recording};
    if (is_gcc && !examine(&found, step, recording, (struct strvec){0}) &&
        !examine_beside_toolchain(&found, step, recording))
        return false;
    /* An include with ".." in its name can leave a root, or enter one, without showing it. */
    bool may_climb = (found.any_inside || found.has_inside_folder) &&
                     recording_has_mark(recording, MARK_INCLUDES_PARENT, false);
    for (size_t i = 0; i < step->roots.count; i++) {
        if (strvec_has(found.staying, step->roots.items[i]))
            constraints->root_flags[i] |= ROOT_PINNED;
        else if (found.any_inside)
            constraints->root_flags[i] |=
                root_has_shorter_path(step->roots.items[i]) ? ROOT_PINNED : ROOT_CANONICAL;
        constraints->root_flags[i] |= may_climb ? ROOT_CHECK_INCLUDES : 0;
    }
    ties_blame_pins(step, constraints, TIE_PROGRAM_INSIDE, step->compiler.path);

    struct recording kept = {.facts =
                                 ARENA_NEW(step->arena, struct fact, 2 * recording->fact_count),
                             .effects = recording->effects,
                             .effect_count = recording->effect_count};
    FOR_FACTS (fact, recording) {
        bool is_step = fact->asks == ASK_READLINK && !is_system_path(fact->path);
        if (is_step && !matters(&found, fact, succeeded, is_gcc))
            continue;
        /* A step of resolving a relative path moves with the working directory, not with a root. */
        const char *in_cwd = is_step ? path_below(fact->path, step->cwd) : NULL;
        bool is_rooted = in_cwd && roots_index(step->roots, fact->path) >= 0;
        if (in_cwd && *in_cwd && (!is_rooted || found.has_relative_folder)) {
            struct fact *relative = &kept.facts[kept.fact_count++];
            *relative = *fact;
            relative->path = in_cwd + 1;
            if (!is_rooted)
                continue;
        }
        kept.facts[kept.fact_count++] = *fact;
    }
    *recording = kept;
    return true;
}
