/* GNU Fortran. By its banner it is a gcc, so rules for gcc apply to it. */
#include "wrapper/compiler/family.h"

enum { DRIVER = 1U << PROGRAM_RESOLVES_OWN_PATH | 1U << PROGRAM_READS_SPECS };

static const struct known_program programs[] = {
    {"gfortran *-gfortran", MARKS_OF_GCC_DRIVER, DRIVER},
    {ANY_NAME, "libgfortran.spec\n" MARKS_OF_GCC_DRIVER, DRIVER},
    /* It lacks PROGRAM_SKIPS_COMMENTS, since what C takes for a comment may be Fortran. */
    {"f951", "GGC heuristics", 1U << PROGRAM_RESOLVES_HEADERS | 1U << PROGRAM_IGNORES_INODES},
    {0},
};

#define CODE(name, form)                                                                           \
    { name, form, ROLE_PLAIN, TRAIT_RECORDED, "code" }

/* In strcmp order. */
static const struct option options[] = {
    {"-J", FORM_EITHER, ROLE_DIRECTORY, TRAIT_RECORDED, "search"},
    {"-cpp", FORM_FLAG, ROLE_PLAIN, 0, "preprocessor"},
    /* clang-format off */
    CODE("-fallow-argument-mismatch", FORM_TOGGLE), CODE("-fautomatic", FORM_TOGGLE),
    CODE("-fbackslash", FORM_TOGGLE),               CODE("-fbacktrace", FORM_TOGGLE),
    CODE("-fbounds-check", FORM_TOGGLE),            CODE("-fcheck=", FORM_JOINED),
    CODE("-fconvert=", FORM_JOINED),                CODE("-fdefault-double-8", FORM_TOGGLE),
    CODE("-fdefault-integer-8", FORM_TOGGLE),       CODE("-fdefault-real-8", FORM_TOGGLE),
    CODE("-ffixed-form", FORM_FLAG),                CODE("-ffixed-line-length-", FORM_JOINED),
    CODE("-ffpe-trap=", FORM_JOINED),               CODE("-ffree-form", FORM_FLAG),
    CODE("-ffree-line-length-", FORM_JOINED),       CODE("-fimplicit-none", FORM_TOGGLE),
    CODE("-finit-real=", FORM_JOINED),              CODE("-frange-check", FORM_TOGGLE),
    CODE("-frecursive", FORM_TOGGLE),               CODE("-fsecond-underscore", FORM_TOGGLE),
    CODE("-funderscoring", FORM_TOGGLE),
    /* clang-format on */
    {"-nocpp", FORM_FLAG, ROLE_PLAIN, 0, "preprocessor"},
};

static bool defines_function(const char *text) {
    for (const char *at = text; (at = strstr(at, "define"));) {
        at += strlen("define");
        size_t blanks = strspn(at, " \t\f\v");
        for (at += blanks; is_word(*at) || *at == '$';)
            at++;
        if (blanks && *at == '(')
            return true;
    }
    return false;
}

/* Runtime messages hold the source's path as plain text, where a search of the object finds it. But
 * __FILE__ and __BASE_FILE__ can end up as a length, or inside a compressed module. The
 * preprocessor can also assemble those names, or the path of an `include` line, from pieces: across
 * a comment, a continued line or a macro's arguments. */
static bool may_hide_path(const char *text) {
    return strstr(text, "_FILE__") || strstr(text, "*/") || strchr(text, '\\') ||
           defines_function(text);
}

const struct compiler_family family_gfortran = {
    .name = "gfortran",
    .programs = programs,
    .commands = "gfortran gfortran-* *-gfortran *-gfortran-*",
    .dialect = {options, COUNT(options),
                ".f .for .ftn .f90 .f95 .f03 .f08 .F .FOR .FTN .fpp .FPP .F90 .F95 .F03 .F08",
                false},
    /* Each is written under a name that ends with 0, and renamed only if it has changed. */
    .side_outputs = "*.mod *.mod0 *.smod *.smod0",
    .may_hide_path = may_hide_path,
    /* Older versions may put the source's whole path in a module. */
    .shows_paths_since = 12,
};
