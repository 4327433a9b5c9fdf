#include "wrapper/step/places.h"

#include "wrapper/compiler/dependencies.h"
#include "wrapper/step/roots.h"

#include <limits.h>
#include <unistd.h>

/* A step outside the sandbox has only the last two. */
static const char *const names[] = {"<sandbox>", "<output base>", "<workspace>"};

static const char *name_of(const struct step *step, size_t root) {
    return names[COUNT(names) - step->roots.count + root];
}

bool places_is_sandbox(const struct step *step, size_t root) {
    return name_of(step, root) == names[0];
}

/* Whether a compiler from outside the build will follow the sandbox's links all the same: to run a
 * tool of the build's, or as gcc does to its system headers. */
static bool follows_links(const struct step *step) {
    const struct strvec words = step->command.expansion.words;
    if (count_matching(words, "-Bexternal/* --ld-path=external/* --gcc-toolchain=external/*"))
        return true;
    if (count_containing(words, "-fno-canonical-system-headers") ||
        step_compiler_has(step, PROGRAM_KEEPS_HEADER_PATHS))
        return false;
    FOR_ARGUMENTS (argument, &step->command)
        if ((argument->option->traits & TRAIT_SYSTEM) && *argument->value != '/')
            return true;
    return false;
}

const char *places_from_execroot(const char *path) {
    return strstr(path, "/execroot/");
}

/* An execution root is BASE/execroot/NAME or BASE/sandbox/KIND-sandbox/NUMBER/execroot/NAME. With
 * --sandbox_base, another folder stands for BASE/sandbox. */
const char *places_output_base(struct arena *arena, const char *cwd, const char **sandbox) {
    *sandbox = NULL;
    if (!cwd || !places_from_execroot(cwd) || !has_suffix(path_parent(arena, cwd), "/execroot"))
        return NULL;
    const char *above = path_parent(arena, path_parent(arena, cwd)), *number = path_name(above);
    const char *kind = path_parent(arena, above), *sandboxes = path_parent(arena, kind);
    if (!has_suffix(kind, "-sandbox") || number[strspn(number, "0123456789")])
        return above;
    *sandbox = above;
    return has_suffix(sandboxes, "/sandbox") ? path_parent(arena, sandboxes) : NULL;
}

struct strvec places_find(const struct step *step) {
    struct arena *arena = step->arena;
    struct strvec places = {0}, none = {0};
    struct bytes workspace;
    const char *compiler = step->compiler.path, *sandbox;
    const char *base = places_output_base(arena, step->cwd, &sandbox);
    /* A worker could not tell the workspace, and must arrive at the same key. */
    if (step->fixed || step->stage || step->settings->of[SETTING_REMOTE_EXEC].number || !base)
        return none;
    bool is_needed = *compiler != '/' || follows_links(step);
    if (!is_needed && is_system_path(compiler))
        return none;
    if (sandbox)
        strvec_push(arena, &places, sandbox);
    if (!read_file(arena, path_join(arena, base, "DO_NOT_BUILD_HERE"), PATH_MAX, &workspace) ||
        *workspace.data != '/' || path_below(workspace.data, base) || is_system_path(base) ||
        is_system_path(workspace.data) || !dependencies_name_is_plain(base) ||
        !dependencies_name_is_plain(workspace.data))
        return none;
    ADD_WORDS(arena, &places, base, workspace.data);
    return is_needed || roots_index(places, compiler) >= 0 ? places : none;
}

/* Whether a path may start at `at`, as in "-I/src" but not in "-Ilib/src". The first character of
 * a field is its kind. */
static bool starts_path(struct arena *arena, const char *text, const char *at) {
    const char *start = at;
    while (start > text + 1 && !strchr("=:, ", start[-1]))
        start--;
    return start == at ||
           matches_any(arena_copy(arena, start, (size_t)(at - start)),
                       "@ -B -F -I -L -T -o -MF -MQ -MT -idirafter -imacros -include -iquote "
                       "-isysroot -isystem");
}

const char *places_hide(const struct step *step, const char *text) {
    for (size_t i = 0; step->has_places && i < step->roots.count; i++) {
        const char *place = step->roots.items[i], *rest = text;
        struct buffer hidden = {.arena = step->arena};
        for (const char *at; (at = strstr(rest, place)); rest = at + strlen(place)) {
            buffer_add(&hidden, rest, (size_t)(at - rest));
            /* Not where it is only a part of another path. */
            bool is_whole = strchr("/=:,", at[strlen(place)]) && starts_path(step->arena, text, at);
            buffer_add_text(&hidden, is_whole ? name_of(step, i) : place);
        }
        if (rest != text)
            text = arena_concat(step->arena, buffer_text(&hidden), rest);
    }
    return text;
}

struct strvec places_hide_all(const struct step *step, struct strvec words) {
    struct strvec hidden = {0};
    for (size_t i = 0; step->has_places && i < words.count; i++)
        strvec_push(step->arena, &hidden, places_hide(step, words.items[i]));
    return step->has_places ? hidden : words;
}

bool places_is_temporary(const struct step *step, const char *path) {
    return step->has_places && path_below(path, temporary_directory()) &&
           (roots_index(step->roots, path) < 0 ||
            roots_index(step->roots, temporary_directory()) >= 0);
}

const char *step_search(const struct step *step, const char *name) {
    struct arena *arena = step->arena;
    if (!strchr(name, '/')) {
        const char *found = program_on_path(arena, name);
        return found ? places_hide(step, step_fixed(step, found)) : "";
    }
    for (size_t i = 0; step->has_places && i < step->roots.count; i++) {
        const char *rest = after_prefix(name, name_of(step, i));
        if (rest && !strcmp(rest, "/"))
            return arena_format(arena, "a path of %zu characters", strlen(step->roots.items[i]));
        name = rest ? arena_concat(arena, step->roots.items[i], rest) : name;
    }
    char text[PATH_MAX];
    ssize_t size = readlink(name, text, sizeof text);
    if (size <= 0)
        return "";
    return places_hide(step, *text == '/' ? arena_copy(arena, text, (size_t)size)
                                          : file_real_path(arena, name));
}
