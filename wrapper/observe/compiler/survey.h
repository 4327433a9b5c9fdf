/* What the driver does with a step's flags for one kind of source: above all, where the
 * preprocessor looks for headers. The compiler is asked about an empty source, with -### and -v.
 * The answer is kept for all steps whose flags differ only in macros, warnings and outputs. */
#pragma once

#include "wrapper/observe/compiler/inference.h"

enum folder_kind { FOLDER_PLAIN, FOLDER_OF_FRAMEWORKS, FOLDER_HEADER_MAP };

struct search_folder {
    const char *path;
    enum folder_kind kind;
    bool is_system; /* It holds system headers. */
    bool is_named;  /* By the command or a variable. Otherwise it is the compiler's own. */
};

struct search_list {
    struct search_folder *folders;
    size_t count;
    size_t first_angled; /* Those before it are only for names in quotes. */
};

struct survey {
    struct search_list *lists; /* A universal build may have several. */
    size_t list_count;
    /* What the driver adds to the typed flags. */
    struct strvec forced;            /* The operands of -include and -imacros. */
    struct strvec defines;           /* Those of -D. */
    struct strvec files;             /* Other files that it reads, which are facts already. */
    struct strvec assembler_folders; /* For .include and .incbin. */
    bool is_gcc;
    bool resolves_headers; /* It takes a system header's real path, if that is shorter. */
};

/* Records the facts of the toolchain too. */
bool survey_take(struct inference *inference, const struct argument *source, struct survey *survey);

/* The step's flags that apply to this source, without the mode, the outputs and any input. With
 * `for_survey`, also without the flags that cannot change a survey. */
struct strvec survey_flags(const struct step *step, const struct argument *source, bool for_survey);
/* A temporary file in the same language, for the caller to remove. NULL if the step is refused. */
const char *survey_empty_source(struct inference *inference, const struct argument *source);
