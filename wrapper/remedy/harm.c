#include "wrapper/remedy/harm.h"

#include "wrapper/remedy/errors.h"
#include "wrapper/step/preprocessor_check.h"

/* The next place from `at` on where `text` has the whole word, or NULL. */
static const char *find_word(const char *text, const char *at, const char *word) {
    for (; (at = strstr(at, word)); at++)
        if ((at == text || !is_word(at[-1])) && !is_word(at[strlen(word)]))
            return at;
    return NULL;
}

static const char *undeclared_function(struct arena *arena, const char *line) {
    const char *name = quoted_after(arena, line, "implicit declaration of function '");
    return name ? name : quoted_after(arena, line, "call to undeclared function '");
}

static bool makes_pointer_of_integer(const char *line) {
    return strstr(line, "pointer from integer") || strstr(line, "integer to pointer conversion") ||
           strstr(line, "from smaller integer type");
}

/* Both start as "a.c:12:". */
static bool have_same_place(const char *one, const char *other) {
    const char *colon = strchr(one, ':');
    colon = colon ? strchr(colon + 1, ':') : NULL;
    return colon && !strncmp(one, other, (size_t)(colon + 1 - one));
}

/* A function that is declared only by its use returns an int. A later use gets no message of its
 * own, so the source that is quoted under a conversion counts too. */
static const char *function_cut_short(struct arena *arena, struct strvec lines) {
    struct strvec names = {0}, places = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *name = undeclared_function(arena, line);
        const char *source = i + 1 < lines.count ? lines.items[i + 1] : "";
        if (name) {
            strvec_push(arena, &names, name);
            strvec_push(arena, &places, line);
        }
        for (size_t k = 0; k < names.count && makes_pointer_of_integer(line); k++)
            if (have_same_place(line, places.items[k]) ||
                (!undeclared_function(arena, source) && find_word(source, source, names.items[k])))
                return names.items[k];
    }
    return NULL;
}

const char *harm_in_messages(const struct step *step, struct remedy remedy, struct errors errors) {
    struct arena *arena = step->arena;
    if (!(remedy_kinds_in(remedy) & 1U << REMEDY_WARNING))
        return NULL;
    struct strvec lines = errors.lines;
    if (count_containing(lines, "loses precision [-fpermissive]"))
        return "a cast would cut a pointer short";
    if (count_containing(lines, "call will abort at runtime"))
        return "a call would abort the program";
    struct strvec architectures = step_identity(step).architectures;
    const char *name = function_cut_short(arena, lines);
    if (!name || count_matching(architectures, "i386 arm"))
        return NULL;
    return arena_format(arena, "the pointer from %s would be cut to an int; declare that function",
                        name);
}

/* By a macro or a typedef, as anything but _Bool. */
static bool defines_own_bool(const struct step *step, const char *standard) {
    enum { TEXT_LIMIT = 16 << 20 };
    struct strvec arguments = preprocessor_arguments(step, (struct strvec){0});
    ADD_WORDS(step->arena, &arguments, "-dD", "-w");
    if (standard)
        strvec_push(step->arena, &arguments, standard);
    struct bytes bytes = ask_for_text(step, arguments, TEXT_LIMIT);
    const char *text = arena_copy(step->arena, bytes.size ? bytes.data : "", bytes.size);
    for (const char *at = text; (at = find_word(text, at, "bool")); at++) {
        const char *next = at + strlen("bool") + strspn(at + strlen("bool"), " \t"), *line = at;
        while (line > text && line[-1] != '\n')
            line--;
        if (after_prefix(line, "#define ") == at
                ? !after_prefix(next, "_Bool") && !after_prefix(next, "bool")
                : *next == ';' && !after_prefix(line, "typedef _Bool"))
            return true;
    }
    return false;
}

/* If it does so under C23 as well, then so does every file that shares the header. */
const char *harm_in_mixed_standards(const struct step *step) {
    if (!defines_own_bool(step, "-std=gnu17") || defines_own_bool(step, NULL))
        return NULL;
    return "this file would get another bool than those that compile as C23; `ccshim suggest` "
           "prints a rule for all of them";
}
