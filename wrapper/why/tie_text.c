#include "wrapper/why/tie_text.h"

#include "wrapper/why/comparison.h"

static const struct {
    const char *before, *after; /* Around the subject. */
    const char *summary;        /* NULL to use the whole text. */
    const char *remedy;         /* For a folder, when relocate is on already. */
} causes[TIE_CAUSE_COUNT] = {
    [TIE_UNKNOWN_FLAG] = {"ccshim does not know the flag ", "", NULL, NULL},
    [TIE_FLAG_VARIABLE] = {"the variable ", " can add flags", NULL, "unset that variable"},
    [TIE_OWN_SYNTAX] = {"ccshim cannot follow how ", " uses paths and variables", NULL, NULL},
    [TIE_MANY_PATHS] = {"the command has over 4,000 absolute paths", "", NULL, USE_RELATIVE},
    [TIE_UNKNOWN_PROGRAM] = {"ccshim does not know the program ", "", NULL, NULL},
    [TIE_SCRIPT] = {"the step runs the script ", "", NULL, NULL},
    [TIE_PLUGIN] = {"the flag ", " loads code or flags that ccshim does not know", NULL, NULL},
    [TIE_PRELOAD] = {"", " loads unknown code into the compiler", NULL, "unset that variable"},
    [TIE_FLAG_FILE] = {"ccshim cannot follow what ", " adds to the command", NULL, NULL},
    [TIE_PRECOMPILED] = {"the step reads or writes the precompiled file ", "",
                         "a precompiled header or module", NULL},
    [TIE_LTO] = {"the step uses link-time optimization (LTO)", "", "LTO", NULL},
    [TIE_OPENMP] = {"clang names some OpenMP variables by their place in the input", "", "OpenMP",
                    NULL},
    [TIE_HELD_IN_OUTPUT] = {"", " holds the path", "an output holds the path",
                            "keep that path out of -D flags, rpaths and generated sources"},
    [TIE_HELD_IN_MESSAGE] = {"a warning or other text that the step printed holds the path", "",
                             NULL, USE_RELATIVE ", or fix the warning if it is one"},
    [TIE_ESCAPES] = {"that path has characters that the step's text may escape", "",
                     "unusual characters in the path",
                     "use a folder whose path has only letters, digits and /._-+@,~"},
    [TIE_EXTRA_OUTPUT] = {"the step writes ", " under that very name", "a named output",
                          USE_RELATIVE},
    [TIE_COMPRESSED] = {"", " has compressed sections, which may hide a path",
                        "compressed sections", NULL},
    [TIE_DEBUG] = {"debug information (-g) records the working directory", "", NULL, NULL},
    [TIE_HASH] = {"the output may have the path as a hash or in pieces, which no search would find",
                  "", "a possible hash of the path", USE_RELATIVE},
    [TIE_PROGRAM_INSIDE] = {"the step runs ", ", which may find its own files by that path", NULL,
                            "install the toolchain outside the checkout"},
    [TIE_RESOLVED] = {"gcc resolves a system header's path through a symbolic link or \"..\"", "",
                      NULL, "give -isystem folders by their real paths"},
    [TIE_ABSOLUTE_INPUT] = {"the step looks for ", " by its absolute path",
                            "an input with an absolute path", USE_RELATIVE},
    [TIE_NAMED_BY_WORD] = {"", " leads into that folder", NULL, USE_RELATIVE},
    [TIE_NAMED_BY_FILE] = {"", " may lead into that folder or name it", "an input names the folder",
                           USE_RELATIVE},
    [TIE_OLD_COMPILER] = {"this version of the compiler may hide a path in its output", "", NULL,
                          "use a newer one, or " USE_RELATIVE},
    [TIE_NO_CHECK] = {"only for a plain compile can ccshim prove that the path is unused", "",
                      "not a plain compile", USE_RELATIVE},
    [TIE_FAILURE] = {"the step failed, and its messages may quote the command", "", NULL, NULL},
    [TIE_COMMAND_MESSAGE] = {"the compiler printed a message about the command line", "", NULL,
                             NULL},
    [TIE_DATE_PRAGMA] = {"", " has #pragma GCC dependency", NULL, NULL},
    [TIE_SOURCE_DATE] = {"the source asks for a date, and __TIMESTAMP__ gives a file's own", "",
                         NULL, NULL},
    [TIE_RUN_TIME_PATH] = {"", " holds a path that the program may use when it runs", NULL,
                           "make that path relative"},
    [TIE_REAL_NAME] = {"the step came by that real path although it ran at fixed names", "",
                       "the step learns a real path",
                       "keep that path out of the sources, scripts and links that the step uses"},
    [TIE_RANDOM_ID] = {"the object exports a random module id, which no copy of it may share", "",
                       "a random module id", "define an external function or variable in the file"},
    [TIE_OPAQUE_FLAG] = {"the flag ", " can put paths or output names into the result", NULL, NULL},
    [TIE_OPAQUE_INPUT] = {"ccshim cannot follow how the compiler treats ", "", "an unusual input",
                          NULL},
    [TIE_PATH_AS_TYPED] = {"ccshim compares such paths as they are typed", "",
                           "an absolute path in the command", USE_RELATIVE},
    [TIE_UNIT_ID] = {"clang names GPU symbols by a hash of the command and the source's path", "",
                     "the id of a GPU source", NULL},
};

static const char *lto_flag(const struct step *step) {
    const struct strvec words = step->command.expansion.words;
    for (size_t i = words.count; i--;)
        if (matches_any(words.items[i], "-flto -flto=*"))
            return words.items[i];
    return NULL;
}

static bool relocates(const struct step *step) {
    return step->settings->of[SETTING_RELOCATE].number;
}

/* A plain compile is shared by proof even with relocate, and these still leave none. */
static bool is_beyond_relocate(const struct step *step, enum tie_cause cause) {
    return cause == TIE_RUN_TIME_PATH ||
           (cause == TIE_OWN_SYNTAX && !step_family(step)->has_stages) ||
           step->command.mode == MODE_PREPROCESS ||
           (step_is_plain_compile(step) &&
            (cause == TIE_ESCAPES || cause == TIE_PROGRAM_INSIDE || cause == TIE_RESOLVED ||
             cause == TIE_ABSOLUTE_INPUT || cause == TIE_NAMED_BY_WORD ||
             (cause == TIE_HASH && !step_has(step, TRAIT_DEBUG)) || cause == TIE_PATH_AS_TYPED));
}

const char *tie_text(const struct step *step, struct tie tie) {
    if (!causes[tie.cause].before)
        return NULL;
    bool has_subject = *causes[tie.cause].after || has_suffix(causes[tie.cause].before, " ");
    const char *text = arena_format(step->arena, "%s%s%s", causes[tie.cause].before,
                                    has_subject ? tie.subject : "", causes[tie.cause].after);
    if (tie.cause == TIE_FLAG_FILE && tie.target == TIED_TO_ENVIRONMENT)
        return arena_concat(step->arena, tie.subject, " may make the compiler read it");
    if (tie.cause == TIE_LTO && lto_flag(step))
        text = arena_format(step->arena, "%s, with %s", text, lto_flag(step));
    if (tie.target == TIED_TO_FOLDER && relocates(step) && !step->fixed &&
        !causes[tie.cause].remedy && !step_is_plain_compile(step))
        return arena_concat(step->arena, text, ", and relocate could not run it at fixed names");
    if (tie.cause == TIE_HELD_IN_OUTPUT && command_compiles(&step->command) &&
        step_has(step, TRAIT_DEBUG) && !step_has(step, TRAIT_MAPS_DEBUG))
        return arena_concat(step->arena, text, ", as debug information (-g) does");
    return text;
}

const char *tie_summary(const struct step *step, struct tie tie) {
    if (causes[tie.cause].summary)
        return causes[tie.cause].summary;
    tie.subject = *tie.subject == '-' ? flag_without_value(step->arena, tie.subject) : tie.subject;
    return tie_text(step, tie);
}

/* What takes the cause itself away. */
static const char *remove_cause(struct tie tie) {
    switch (tie.cause) {
    case TIE_UNKNOWN_FLAG:
        return "if that flag uses no path or variable, list it in harmless_flags";
    case TIE_UNKNOWN_PROGRAM:
    case TIE_SCRIPT:
        return "if that program uses only its arguments and files, list it in harmless_programs";
    default:
        return NULL;
    }
}

const char *tie_remedy(const struct step *step, struct tie tie) {
    const char *removal = remove_cause(tie);
    if (tie.target == TIED_TO_TIMES)
        return tie.cause == TIE_PRECOMPILED &&
                       !count_containing(step->command.expansion.words, "-fno-pch-timestamp")
                   ? "build the precompiled file with -Xclang -fno-pch-timestamp"
                   : NULL;
    if (tie.target != TIED_TO_FOLDER)
        return removal;
    if (tie.cause == TIE_HELD_IN_OUTPUT && step->command.mode < MODE_ASSEMBLY)
        return USE_RELATIVE;
    if (relocates(step) || is_beyond_relocate(step, tie.cause))
        return removal ? removal : causes[tie.cause].remedy;
    return removal ? arena_concat(step->arena, SET_RELOCATE ", or ", removal) : SET_RELOCATE;
}
