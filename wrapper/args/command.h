/* Parses a compiler's arguments into a list of options with their values, and a summary: the mode,
 * the source, and whether any word is unknown. Response files are expanded first.
 *
 * Parsing never fails. The compiler always gets the words as `typed`; the rest is for ccshim. */
#pragma once

#include "wrapper/args/options.h"
#include "wrapper/args/response.h"
#include "wrapper/args/words.h"

/* The earliest stage that the command stops after. */
enum mode { MODE_PREPROCESS, MODE_CHECK, MODE_ASSEMBLY, MODE_OBJECT, MODE_LINK };

enum language {
    LANGUAGE_NONE, /* For the linker, or unknown. */
    LANGUAGE_C,
    LANGUAGE_CXX,
    LANGUAGE_ASSEMBLY,
    LANGUAGE_DIALECT, /* The own language of the compiler: see struct dialect. */
    LANGUAGE_OTHER,   /* Headers to precompile, preprocessed text, modules and so on. */
    LANGUAGE_GPU,     /* HIP or CUDA for clang. For any other compiler it is LANGUAGE_OTHER. */
};

struct argument {
    const struct option *option;
    const char *value;      /* Never NULL. */
    size_t first, count;    /* Its place in `expansion.words`. */
    enum language language; /* Of an input. */
    bool is_added;          /* By a file that the compiler read; its `count` is 0. */
};

struct command {
    struct strvec typed;
    struct expansion expansion;
    struct argument *arguments;
    size_t count;

    enum mode mode;
    unsigned traits; /* Of all its options together. */
    /* The first flag or input that is unknown or ties the result to its directory, or NULL. With
     * one, the summary may be wrong. */
    const char *opaque;
    const char *unknown;           /* The first flag that ccshim knows nothing of, or NULL. */
    const struct argument *source; /* The first input that is compiled, else the first input. */
    size_t input_count;
    bool native;      /* It asks for the features of this processor. */
    bool is_for_gpus; /* It is clang's compile of HIP or CUDA, or a link of such code. */
};

struct command command_parse(struct arena *arena, struct strvec typed);
struct command command_parse_as(struct arena *arena, const struct dialect *dialect,
                                struct strvec typed);
/* The flags that are unknown, or else those that are known to tie a result to its directory. */
struct strvec command_opaque_flags(struct arena *arena, const struct command *command,
                                   bool are_unknown);
/* Makes plain the options that have one of `traits`, and the opaque ones that `harmless` lists.
 * That is the text of the setting harmless_flags. */
void command_allow(struct arena *arena, struct command *command, unsigned traits,
                   const char *harmless);

/* Whether the file's extension is that of a C or C++ source, not a header. */
bool extension_is_c(const char *path);
/* Whether it is one of the usual ones of C, C++, CUDA and HIP sources and headers. */
bool extension_is_usual(const char *path);
/* Whether it is that of any source or header that people write, and compilers do not. */
bool extension_is_handwritten(const char *path);

/* The last argument with the role, or NULL. `count` may be NULL. */
const struct argument *command_find(const struct command *command, enum role role, size_t *count);
/* Appends the words that spelled the argument. */
void command_spell(struct arena *arena, const struct command *command,
                   const struct argument *argument, struct strvec *words);

/* The arguments, in an order shared by every command that differs only where order has no effect.
 */
const struct argument **command_in_order(struct arena *arena, const struct command *command);

/* Whether it has a source to compile, and not only inputs for the linker. */
static inline bool command_compiles(const struct command *command) {
    return command->source && command->source->language;
}

/* The macro that a -D or -U is about. */
struct bytes macro_name(const char *value);

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare. */
#define FOR_ARGUMENTS(item, from)                                                                  \
    for (const struct argument *item = (from)->arguments;                                          \
         item < (from)->arguments + (from)->count; item++)

/* NOLINTEND(bugprone-macro-parentheses) */
