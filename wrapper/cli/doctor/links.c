/* Links to ccshim that are named like compilers, and their place on PATH. */
#include "wrapper/cli/doctor/doctor.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/program.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char compiler_names[] =
    "cc c++ *-cc *-c++ *gcc* *g++* *clang* nvcc hipcc icx icpx compute++";

static bool is_ccshim(const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) && !strcmp(path_name(real), "ccshim");
}

static bool skip_ccshim(const char *path, const struct stat *status, void *context) {
    (void)status;
    (void)context;
    return is_ccshim(path);
}

static bool is_dangling_link_to_ccshim(const char *path) {
    char target[PATH_MAX] = "";
    return readlink(path, target, sizeof target - 1) > 0 && !strcmp(path_name(target), "ccshim") &&
           access(path, F_OK) != 0;
}

/* The names of one folder's links, by what becomes of a call to each. */
struct links {
    struct strvec working, hidden, pointless, dangling;
    const char *hider; /* The folder that hides the first of `hidden`. */
};

static void classify(struct arena *arena, const char *folder, const char *name,
                     struct links *links) {
    const char *path = path_join(arena, folder, name);
    if (is_dangling_link_to_ccshim(path))
        strvec_push(arena, &links->dangling, name);
    if (!is_ccshim(path))
        return;
    const char *first = program_search(arena, name, program_search_path(), NULL, NULL);
    if (first && !is_ccshim(first)) {
        links->hider = links->hider ? links->hider : path_parent(arena, first);
        strvec_push(arena, &links->hidden, name);
    } else {
        bool leads_on = program_search(arena, name, program_search_path(), skip_ccshim, NULL);
        strvec_push(arena, leads_on ? &links->working : &links->pointless, name);
    }
}

static const char *finding(struct arena *arena, struct strvec names, const char *folder,
                           const char *fate) {
    return arena_format(arena, "%s in %s: %s", strvec_join(arena, names, ' '), folder, fate);
}

/* Returns whether the folder has any. */
static bool check_folder(struct doctor *doctor, const char *folder) {
    struct arena *arena = doctor->cli->arena;
    struct links links = {0};
    struct strvec names;
    read_folder(arena, folder, compiler_names, &names);
    for (size_t i = 0; i < names.count; i++)
        if (!after_prefix(names.items[i], "ccshim"))
            classify(arena, folder, names.items[i], &links);
    if (links.working.count)
        doctor_ok(doctor, "links",
                  finding(arena, links.working, folder, "calls go through ccshim"));
    if (links.hidden.count)
        doctor_problem(
            doctor, "links",
            finding(arena, links.hidden, folder,
                    arena_format(arena, "never used, since %s comes first on PATH", links.hider)),
            arena_format(arena, "put %s before %s on PATH", folder, links.hider));
    if (links.dangling.count)
        doctor_problem(doctor, "links",
                       finding(arena, links.dangling, folder, "the ccshim they point to is gone"),
                       "point them at this ccshim, or remove them");
    if (links.pointless.count)
        doctor_note(doctor, "links",
                    finding(arena, links.pointless, folder,
                            "PATH has no real compiler of that name, so a call fails"),
                    "if a build picks one, install that compiler, or set CC and CXX");
    return links.working.count + links.hidden.count + links.dangling.count + links.pointless.count;
}

static const char *mention_installed_links(const struct cli *cli) {
    char real[PATH_MAX];
    if (!cli->call->self || !realpath(cli->call->self, real))
        return "";
    const char *folder = path_tidy(cli->arena, path_parent(cli->arena, real), "../lib/ccshim");
    return access(folder, X_OK) == 0
               ? arena_format(cli->arena, "; for that, put %s first on PATH", folder)
               : "";
}

void doctor_check_links(struct doctor *doctor) {
    struct arena *arena = doctor->cli->arena;
    struct strvec folders = strvec_split(arena, program_search_path(), ':'), seen = {0};
    char real[PATH_MAX];
    bool found = false;
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = *folders.items[i] ? folders.items[i] : ".";
        if (!realpath(folder, real) || strvec_has(seen, real))
            continue;
        strvec_push(arena, &seen, arena_string(arena, real));
        found |= check_folder(doctor, folder);
    }
    if (!found)
        doctor_ok(doctor, "links",
                  arena_concat(arena, "none on PATH, so a plain `cc` does not go through ccshim",
                               mention_installed_links(doctor->cli)));
}
