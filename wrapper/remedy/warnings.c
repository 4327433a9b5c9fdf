/* Errors that a flag can turn back into warnings. */
#include "wrapper/remedy/search.h"

/* Errors by default since gcc 14 or clang 15 and 16, and warnings for decades before. */
static const char once_accepted[] =
    "implicit-int implicit-function-declaration int-conversion incompatible-pointer-types "
    "incompatible-function-pointer-types declaration-missing-parameter-type";

/* Warnings that came with gcc 11 or later, or clang 13 or later, and that -Wall, -Wextra or
 * -pedantic turn on at most. A project that trips on one has probably not met this compiler. */
static const char new_in_gcc[] =
    "alloc-size array-compare array-parameter* bidi-chars* calloc-transposed-args changes-meaning "
    "dangling-pointer* dangling-reference deprecated-literal-operator enum-int-mismatch "
    "header-guard infinite-recursion interference-size mismatched-dealloc mismatched-new-delete "
    "range-loop-construct self-move stringop-overread template-body template-id-cdtor "
    "unterminated-string-initialization use-after-free* vla-parameter xor-used-as-pow";
static const char new_in_clang[] =
    "array-parameter bitwise-instead-of-logical cast-function-type-mismatch character-conversion "
    "default-const-init-* deprecated-builtins deprecated-literal-operator deprecated-non-prototype "
    "enum-constexpr-conversion gnu-offsetof-extensions missing-template-arg-list-after-template-kw "
    "nan-infinity-disabled nontrivial-memcall null-pointer-subtraction "
    "single-bit-bitfield-constant-conversion uninitialized-const-pointer "
    "unnecessary-virtual-specifier unqualified-std-cast-call unterminated-string-initialization "
    "unused-but-set-parameter unused-but-set-variable vla-cxx-extension";

/* "shadow" from "-Werror=shadow", "-Werror,-Wshadow" or "-Wshadow"; or NULL. */
static const char *warning_name(const char *tag) {
    FOR_STRINGS (start, STRINGS("-Werror=", "-Werror,-W"))
        if (after_prefix(tag, start))
            return after_prefix(tag, start);
    return strcmp(tag, "-Werror") != 0 ? after_prefix(tag, "-W") : NULL;
}

static bool is_clang(const struct search *search) {
    const struct compiler_family *family = step_identity(search->step).family;
    return family && family->takes_target;
}

static bool is_plain(const struct search *search, const struct error *error) {
    const char *name = warning_name(error->tag);
    bool is_default = !after_prefix(error->tag, "-Werror");
    /* The project has asked for this very error. */
    if (name && !is_default && search_flag(search, arena_concat(search->arena, "-Werror=", name)))
        return false;
    if (*error->tag && search_is_vendored(search, error))
        return true;
    if (!name || strstr(error->message, "did you mean"))
        return false;
    if (is_default && matches_any(name, once_accepted))
        return true;
    bool for_gcc =
             matches_any(name, new_in_gcc) || (is_default && !strcmp(name, "return-mismatch")),
         for_clang = matches_any(name, new_in_clang);
    return (for_gcc || for_clang) && (is_clang(search) ? for_clang : for_gcc);
}

static const char *for_host(const struct search *search, const char *flag) {
    return search_is_nvcc(search) ? arena_concat(search->arena, "-Xcompiler=", flag) : flag;
}

/* Returns false if no flag is known to help. */
static bool relax(struct search *search, const struct error *error) {
    struct arena *arena = search->arena;
    const char *name = warning_name(error->tag), *tag = error->tag, *flag = NULL;
    const struct flag *pedantic = search_flag(search, "-pedantic-errors --pedantic-errors");
    bool has_werror = count_containing(search->step->command.expansion.words, "-Werror");
    if (name)
        flag = for_host(search, rule_word(arena, arena_concat(arena, "-Wno-error=", name)));
    else if (!strcmp(tag, "-Werror"))
        flag = for_host(search, "-Wno-error");
    else if (!strcmp(tag, "-fpermissive"))
        flag = for_host(search, tag);
    else if (*tag == '#' && has_suffix(tag, "-D") && has_werror)
        flag = arena_format(arena, "-diag-suppress=%.*s", (int)strlen(tag) - 3, tag + 1);
    else if (search_flag(search, "-fno-diagnostics-show-option") && search_flag(search, "-Werror"))
        flag = "-Wno-error";
    /* -Wno-error= does not undo clang's -pedantic-errors, and gcc has no name for some of its. */
    bool is_pedantic = pedantic && after_prefix(tag, "-Werror,") && !has_werror;
    if (flag && !is_pedantic && !search_has_tried(search, "", flag))
        search_propose(search, "", flag);
    else if (pedantic && error->file && (*tag || !is_clang(search)))
        search_propose(search, search_spell(search, pedantic), "-pedantic");
    else
        return false;
    return true;
}

/* GNU ld and as go on calling a fatal warning a warning. */
static void relax_binutils(struct search *search) {
    struct strvec lines = search->errors.lines;
    const struct flag *flag = search_flag(search, "-Wl,-fatal-warnings");
    if (count_containing(lines, "treating warnings as errors"))
        flag = search_flag(search, "-Wa,--fatal-warnings");
    else if (search->step->command.mode != MODE_LINK || !count_containing(lines, ": warning: ") ||
             count_containing(lines, "undefined reference"))
        flag = NULL;
    if (flag)
        search_propose(search, search_spell(search, flag), "");
}

void find_warnings(struct search *search) {
    if (!search->errors.count && !search->only_if_plain)
        relax_binutils(search);
    for (size_t i = 0; i < search->errors.count; i++) {
        const struct error *error = &search->errors.items[i];
        /* One real error would fail the retry too. */
        if ((search->only_if_plain && !is_plain(search, error)) || !relax(search, error)) {
            search_withdraw(search);
            return;
        }
    }
}

static bool has_warning(struct strvec lines, const char *tag) {
    for (size_t i = 0; i < lines.count; i++)
        if (has_suffix(lines.items[i], tag) && strstr(lines.items[i], ": warning: "))
            return true;
    return false;
}

bool remedy_shows_its_need(const struct step *step, struct remedy remedy, struct errors errors) {
    for (size_t i = 0; i < remedy.count; i++) {
        const char *name = after_prefix(remedy.edits[i].to, "-Wno-error=");
        if (!name || !has_warning(errors.lines, arena_format(step->arena, "[-W%s]", name)))
            return false;
    }
    return true;
}
