#include "wrapper/cli/bazel/compilers.h"

#include "cache/util/child.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/args/response.h"
#include "wrapper/cli/bazel/xcode.h"
#include "wrapper/compiler/compiler.h"
#include "wrapper/compiler/program.h"
#include "wrapper/driver/plan.h"

#include <unistd.h>

/* What a program prints, or "" if it fails. */
static const char *output_of(struct arena *arena, const char *const *argv, const char *variable) {
    struct buffer output = {.arena = arena};
    struct child child = {argv, .variable = variable, .cwd = "/", .hides_errors = true};
    return child_run(&child, &output) ? "" : buffer_text(&output);
}

/* CC may already name ccshim in one way or another. */
static const char *without_ccshim(struct arena *arena, const struct settings *settings,
                                  const char *cc) {
    const char *space = strchr(cc, ' '), *wrapper = strstr(cc, "/.ccshim/toolchain-");
    if (space && access(cc, X_OK) != 0 &&
        plan_is_launcher(path_name(arena_copy(arena, cc, (size_t)(space - cc)))))
        cc = ini_trim(arena, space);
    if (wrapper && (wrapper = strchr(wrapper + strlen("/.ccshim/"), '/')))
        return wrapper;
    if (!strcmp(path_name(cc), "ccshim-c++"))
        return settings->of[SETTING_CXX].text;
    return !strcmp(path_name(cc), "ccshim-cc") ? settings->of[SETTING_CC].text : cc;
}

const char *compilers_resolve(const struct workspace *ws, const struct settings *settings,
                              const char *cc, const char **problem) {
    struct arena *arena = ws->arena;
    struct store store;
    struct compiler compiler;
    const char *name = without_ccshim(arena, settings, ini_trim(arena, cc));
    if (strchr(name, '/'))
        name = path_join(arena, ws->root, name);
    store_init(&store, folder_at(arena, "", 0));
    if (compiler_find(&store.memo, *name ? name : "gcc", ws->record.program, &compiler, problem))
        return NULL;
    return path_tidy(arena, ws->root, compiler.path);
}

struct strvec compilers_of_rules(const struct workspace *ws, const struct in_force *in_force) {
    struct arena *arena = ws->arena;
    const struct settings *settings = &in_force->settings;
    struct strvec names = {0}, paths = {0};
    response_split(arena, bytes_of(settings->of[SETTING_FALLBACK].text), &names);
    for (size_t i = 0; i < in_force->rules.count; i++) {
        const struct rule *rule = &in_force->rules.items[i];
        const char *name = rule->of[KEY_USE].count ? rule_words(arena, rule, KEY_USE).items[0] : "";
        strvec_push(arena, &names,
                    strchr(name, '/') ? path_join(arena, path_parent(arena, rule->file), name)
                                      : name);
    }
    for (size_t i = 0; i < names.count; i++) {
        const char *problem, *name = names.items[i];
        const char *path = *name ? compilers_resolve(ws, settings, name, &problem) : NULL;
        if (path)
            strvec_push(arena, &paths, path);
    }
    return paths;
}

static void add_part(struct arena *arena, struct strvec *parts, const char *name) {
    const char *path = *name && !strchr(name, '/')
                           ? program_search(arena, name, program_search_path(), NULL, NULL)
                           : name;
    if (path && *path == '/' && !strvec_has(*parts, path))
        strvec_push(arena, parts, path);
}

struct strvec compilers_parts(struct arena *arena, const char *compiler) {
    static const char *const programs[] = {"cc1", "cc1plus", "collect2", "as",
                                           "ld",  "ld.gold", "ld.lld"};
    struct strvec parts = {0};
    add_part(arena, &parts, compiler);
    for (size_t i = 0; i < COUNT(programs); i++) {
        const char *argv[] = {compiler, arena_concat(arena, "-print-prog-name=", programs[i]),
                              NULL};
        add_part(arena, &parts, ini_trim(arena, output_of(arena, argv, NULL)));
    }
    /* Apple's /usr/bin/cc only starts the compiler of the Xcode that is selected. */
    if (xcode_is_installed(arena))
        add_part(
            arena, &parts,
            ini_trim(arena,
                     output_of(arena, (const char *[]){compiler, "-print-prog-name=clang", NULL},
                               NULL)));
    /* Most of a distribution's clang is in its libraries, which the loader lists when so asked. */
    struct strvec lines = strvec_split(
        arena, output_of(arena, (const char *[]){compiler, NULL}, "LD_TRACE_LOADED_OBJECTS=1"),
        '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *path = strstr(lines.items[i], " => /"), *end = strstr(lines.items[i], " (0x");
        if (path && end > path && matches_any(lines.items[i], "*libclang* *libLLVM*"))
            add_part(arena, &parts, arena_copy(arena, path + 4, (size_t)(end - path - 4)));
    }
    return parts;
}

struct strvec compilers_neighbours(struct arena *arena, const char *compiler) {
    const char *parent = path_parent(arena, compiler);
    struct strvec names, paths = {0};
    struct stat status;
    read_folder(arena, parent, "as ld ld.* ld64* *-as *-ld *-ld.* clang-scan-deps*", &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(arena, parent, names.items[i]);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            strvec_push(arena, &paths, path);
    }
    return paths;
}
