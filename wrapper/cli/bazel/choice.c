/* Works out the compiler that Bazel's own toolchain gets, in each section of the rc files. */
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/compilers.h"
#include "wrapper/cli/bazel/toolchain.h"
#include "wrapper/cli/bazel/update.h"
#include "wrapper/compiler/program.h"

#include <stdlib.h>

/* A variable as Bazel's probes get it, or NULL if unset: --repo_env overrides --action_env. */
static const char *variable_of(const struct rc_choices *choices, const struct rc_section *section,
                               enum rc_value repo, enum rc_value action) {
    const struct rc_section *plain = choices->sections;
    const char *const ranked[] = {section->of[repo], plain->of[repo], section->of[action],
                                  plain->of[action]};
    for (size_t i = 0; i < COUNT(ranked); i++)
        if (ranked[i])
            return ranked[i];
    return NULL;
}

/* The section's own choice. NULL leaves it to the plain build. */
static const char *cc_of(const struct rc_choices *choices, const struct rc_section *section) {
    return section->of[RC_REPO_CC]               ? section->of[RC_REPO_CC]
           : choices->sections[0].of[RC_REPO_CC] ? NULL
                                                 : section->of[RC_ACTION_CC];
}

/* On the PATH that the section gives to Bazel's probes. */
static const char *find_compiler(const struct update *update, const struct rc_section *section,
                                 const char *cc, const char **problem) {
    const char *own = arena_string(update->ws->arena, program_search_path());
    const char *folders = variable_of(&update->choices, section, RC_REPO_PATH, RC_ACTION_PATH);
    if (folders)
        setenv("PATH", folders, 1);
    const char *path =
        compilers_resolve(update->ws, &update->setup->in_force.settings, cc, problem);
    if (folders)
        setenv("PATH", own, 1);
    return path;
}

static bool names_ccshim(const char *cc) {
    return after_prefix(path_name(cc), "ccshim") || strstr(cc, "ccshim ") ||
           strstr(cc, "/.ccshim/");
}

bool choice_make(struct update *update) {
    struct workspace *ws = update->ws;
    struct setup *setup = update->setup;
    const struct rc_choices *choices = &update->choices;
    const struct setting *setting = &setup->in_force.settings.of[SETTING_CC];
    const char *plain = cc_of(choices, choices->sections), *inherited = getenv("CC"), *problem = "";
    update->overrides_compiler = !ws->record.uses_hook || setting->origin ||
                                 (plain ? names_ccshim(plain) : inherited && *inherited);
    plain = plain ? plain : inherited ? inherited : "";
    setup->compiler =
        setting->origin ? compilers_resolve(ws, &setup->in_force.settings, setting->text, &problem)
                        : find_compiler(update, choices->sections, plain, &problem);
    /* A workspace with a toolchain of its own needs no compiler on the machine. */
    if (!setup->compiler && update->overrides_compiler) {
        ws->problem = arena_concat(ws->arena, "Bazel's compiler: ", problem);
        return false;
    }
    update->compilers = ARENA_NEW(ws->arena, const char *, choices->count);
    for (size_t i = 0; i < choices->count; i++) {
        const struct rc_section *section = &choices->sections[i];
        const char *cc = cc_of(choices, section), *path = NULL;
        if (!i) {
            path = setup->compiler;
        } else if (cc) {
            path = find_compiler(update, section, cc, &problem);
        } else if (!setting->origin && (section->of[RC_REPO_PATH] || section->of[RC_ACTION_PATH])) {
            path = find_compiler(update, section, plain, &problem);
            path = path && setup->compiler && !strcmp(path, setup->compiler) ? NULL : path;
        }
        update->compilers[i] = path;
        if (path && !strvec_has(update->distinct, path))
            strvec_push(ws->arena, &update->distinct, path);
    }
    return true;
}

void choice_add_options(const struct update *update, const struct workspace *ws,
                        struct buffer *rc) {
    for (size_t i = 0; i < update->choices.count; i++) {
        const struct rc_section *section = &update->choices.sections[i];
        const char *given = cc_of(&update->choices, section), *path = update->compilers[i];
        /* One that is not installed must still be the one that Bazel looks for. */
        const char *cc = !path ? given : ws ? toolchain_wrapper(ws, path) : path;
        if (cc && (update->overrides_compiler || (given && names_ccshim(given))))
            rc_add_option(rc, section->name, "--repo_env=CC=", cc);
    }
}

bool setup_agrees_with(struct workspace *ws, const struct setup *setup, const char *cc) {
    struct setup copy = *setup;
    struct update recorded = {.ws = ws, .setup = &copy, .choices = rc_read(ws)};
    bool agrees = choice_make(&recorded);
    if (agrees && !recorded.overrides_compiler)
        return true;
    setenv("CC", cc, 1);
    struct update given = {.ws = ws, .setup = &copy, .choices = rc_read(ws)};
    agrees = agrees && choice_make(&given) && given.choices.count == recorded.choices.count;
    for (size_t i = 0; agrees && i < given.choices.count; i++) {
        const char *a = recorded.compilers[i], *b = given.compilers[i];
        agrees = same_file_at(a ? a : recorded.compilers[0], b ? b : given.compilers[0]);
    }
    return agrees;
}
