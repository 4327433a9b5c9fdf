/* Old C under C23, where `bool`, `true` and `nullptr` are keywords and `f()` takes no arguments. */
#include "wrapper/remedy/search.h"

static bool compiles_c(const struct step *step) {
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->language && argument->language != LANGUAGE_C)
            return false;
    return command_compiles(&step->command) && !step_may_be_cxx(step);
}

/* The flag for the standard before, or NULL if the command does not compile C23. */
static const char *standard_before(const struct search *search, const struct flag *chosen) {
    enum { FIRST_GCC_WITH_C23 = 15 };
    if (chosen)
        return matches_any(chosen->text, "-std=gnu23 -std=gnu2x") ? "-std=gnu17"
               : matches_any(chosen->text, "-std=c23 -std=c2x")   ? "-std=c17"
                                                                  : NULL;
    struct identity identity = step_identity(search->step);
    return identity.family && matches_any("gcc", identity.family->rule_names) &&
                   identity.version[0] >= FIRST_GCC_WITH_C23
               ? "-std=gnu17"
               : NULL;
}

static bool has_empty_prototype(const struct error *error) {
    bool is_about_one = strstr(error->message, "(void)") || strstr(error->message, "expected 0,") ||
                        strstr(error->message, "doesn't match prototype") ||
                        count_containing(error->following, "(void)'");
    return is_about_one && count_containing(error->following, "()");
}

static bool names_keyword(const struct error *error) {
    FOR_STRINGS (text, STRINGS("before 'bool'", "before 'true'", "before 'false'",
                               "before 'nullptr'", "before 'constexpr'"))
        if (strstr(error->message, "expected identifier") && strstr(error->message, text))
            return true;
    return count_containing(error->following, "is a keyword with '-std=c23'");
}

/* The errors take too many forms to list, so any that no warning flag controls is worth a try. */
void find_c23(struct search *search) {
    const struct flag *chosen = search_flag(search, "-std=* -ansi");
    bool may_help = false;
    for (size_t i = 0; i < search->errors.count; i++) {
        const struct error *error = &search->errors.items[i];
        may_help |= error->file && !strstr(error->line, ": fatal error: ") &&
                    (!*error->tag || has_empty_prototype(error) ||
                     has_suffix(error->tag, "old-style-definition"));
    }
    const struct error *first = search->errors.items;
    if (!may_help || !compiles_c(search->step) ||
        (search->only_if_plain &&
         (chosen || !(names_keyword(first) || has_empty_prototype(first)))))
        return;
    const char *flag = standard_before(search, chosen);
    if (flag)
        search_propose(search, "", flag);
}
