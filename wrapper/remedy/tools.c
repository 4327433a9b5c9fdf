/* Commands that ask for a linker, a host compiler or a flag that this toolchain does not have. */
#include "wrapper/remedy/search.h"

#include "wrapper/compiler/nvcc_words.h"

#include <limits.h>
#include <stdlib.h>

void find_linker(struct search *search) {
    const struct flag *flag = search_flag(search, "-fuse-ld=* --ld-path=*");
    for (size_t i = 0; flag && i < search->errors.count; i++) {
        const struct error *error = &search->errors.items[i];
        FOR_STRINGS (start, STRINGS("cannot find 'ld", "invalid linker name",
                                    "unrecognized command-line option '-fuse-ld=",
                                    "unrecognized command line option '-fuse-ld="))
            if (!error->file && after_prefix(error->message, start))
                search_propose(search, search_spell(search, flag), "");
    }
}

struct host {
    const char *path;
    struct identity identity; /* Of no family if there is no such compiler. */
};

static struct host host_called(const struct step *step, const char *name) {
    struct compiler compiler;
    const char *problem;
    if (compiler_find(&step->store->memo, name, step->compiler.found_by, &compiler, &problem))
        return (struct host){0};
    struct command none = {0};
    return (struct host){compiler.path, identity_of(step->store, &compiler, &none)};
}

static struct host present_host(const struct step *step) {
    const char *name = nvcc_named_host(nvcc_expand(step->arena, step->command.typed));
    struct stat status;
    name = name ? name : step_variable(step, "NVCC_CCBIN");
    if (name && stat(name, &status) == 0 && S_ISDIR(status.st_mode))
        name = path_join(step->arena, name, "gcc");
    return host_called(step, name && *name ? name : "gcc");
}

/* The highest major version that the toolkit's #error allows; 0 if it has not complained. */
static unsigned newest_supported(const struct search *search) {
    static const char of_gcc[] = "gcc versions later than ", of_clang[] = "must be less than ";
    for (size_t i = 0; i < search->errors.count; i++) {
        const char *message = search->errors.items[i].message, *at;
        FOR_STRINGS (rejection, step_family(search->step)->host_rejections) {
            if (!strstr(message, rejection))
                continue;
            if ((at = strstr(message, of_gcc)))
                return (unsigned)strtoul(at + strlen(of_gcc), NULL, 10);
            if ((at = strstr(message, of_clang)))
                return (unsigned)strtoul(at + strlen(of_clang), NULL, 10) - 1;
            return UINT_MAX;
        }
    }
    return 0;
}

/* The newest of the same family and target, so that the command's flags keep their meaning. */
void find_host(struct search *search) {
    const struct step *step = search->step;
    unsigned newest = newest_supported(search);
    struct host present = newest ? present_host(step) : (struct host){0}, best = {0};
    if (!present.identity.family)
        return;
    struct strvec names = compiler_list_others(
        search->arena, &(struct compiler){"c++", present.path, NULL}, step->compiler.found_by);
    for (size_t i = 0; i < names.count; i++) {
        struct host other = host_called(step, names.items[i]);
        if (other.identity.family == present.identity.family &&
            strvec_equal(other.identity.architectures, present.identity.architectures) &&
            other.identity.version[0] <= newest &&
            other.identity.version[0] > best.identity.version[0] &&
            !search_has_tried(search, "", other.path))
            best = other;
    }
    if (best.path)
        search_propose(search, "", best.path);
}

/* What gcc, clang, nvcc, the assembler and the linkers say of an option. */
static bool rejects_a_flag(const char *line) {
    FOR_STRINGS (phrase,
                 STRINGS("unrecognized command", "unrecognized option", "unrecognized argument",
                         "unknown argument", "nknown option", "unknown command line option",
                         "unsupported option", "unsupported argument", "no option '",
                         "invalid value", "error: unknown -z", "error: unknown warning option",
                         "error: command-line option"))
        if (strstr(line, phrase))
            return true;
    return false;
}

static bool names_word(const char *line, const char *word) {
    size_t length = strlen(word);
    for (const char *at = line; length && (at = strstr(at, word)); at++)
        if (at > line && strchr(" '", at[-1]) && strchr("':", at[length]))
            return true;
    return false;
}

static bool names_flag(const char *line, const struct flag *flag) {
    const char *word = flag->words.items[0], *forwarded = after_prefix(word, "-Wa,");
    if (flag->is_input)
        return false;
    if (flag->for_linker && !strcmp(word, "-z") && flag->words.count > 1)
        word = flag->words.items[1];
    /* clang names an option and its value apart. */
    const char *equals = strchr(word, '=');
    return names_word(line, forwarded ? forwarded : word) ||
           (equals && strstr(line, "unsupported argument") && names_word(line, equals + 1));
}

void find_rejected_flags(struct search *search) {
    struct arena *arena = search->arena;
    for (size_t i = 0; i < search->errors.lines.count; i++) {
        const char *line = search->errors.lines.items[i], *advice = strstr(line, "; did you mean");
        if (!rejects_a_flag(line) || strstr(line, "warning: ") || strstr(line, "note: "))
            continue;
        const char *complaint = advice ? arena_copy(arena, line, (size_t)(advice - line)) : line;
        for (size_t k = 0; k < search->flags.count; k++) {
            const struct flag *flag = &search->flags.items[k];
            /* An older compiler may know a standard by the name of its draft. */
            const char *other = advice && after_prefix(flag->text, "-std=")
                                    ? quoted_after(arena, advice, "'")
                                    : NULL;
            if (names_flag(complaint, flag))
                search_propose(search, search_spell(search, flag), other ? other : "");
        }
    }
}
