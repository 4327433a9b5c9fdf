/* Finds what in a source file can make the compiler use another file, or the clock.
 *
 * It reads text and not tokens, and takes no notice of #if. So it finds all that the compiler acts
 * on, and some that it does not, such as a directive in a comment. */
#pragma once

#include "cache/store/memo.h"
#include "wrapper/observe/compiler/pieces.h"

enum directive_kind {
    DIRECTIVE_INCLUDE,
    DIRECTIVE_PROBE, /* __has_include */
    DIRECTIVE_EMBED, /* #embed or __has_embed */
    DIRECTIVE_LINE,  /* gcc quotes the file that it names. */
    DIRECTIVE_DEFINE,
    DIRECTIVE_CONDITION, /* #if, or another line in which __has_include works. */
    DIRECTIVE_ALIAS,     /* A macro that stands for __has_include, and takes the same operand. */
};

enum operand {
    OPERAND_QUOTED,
    OPERAND_ANGLED,
    OPERAND_MACRO, /* `name` is the first word of it. */
    OPERAND_UNCLEAR,
};

struct directive {
    enum directive_kind kind;
    enum operand operand;
    const char *name; /* For a definition or a condition, it points into the text, and runs on. */
    bool is_next;     /* As in #include_next. */
    bool is_in_macro; /* Or in an argument of one. So it may take effect in any file. */
};

struct directives {
    struct directive *items;
    size_t count;
};

enum source_trait {
    SOURCE_HAS_PROBES = 1,
    SOURCE_IS_SYSTEM = 2,     /* A pragma may make it a system header. */
    SOURCE_IS_UNCLEAR = 4,    /* A pragma may name a file. */
    SOURCE_NAMES_LIBRARY = 8, /* It may have the object ask the linker for one. */
};

/* Remembered in the memo by content, so a change needs a new topic there. */
struct source_traits {
    struct pieces pieces;
    uint64_t traits;
};

struct source_text {
    struct bytes text; /* With continued lines joined, and each # spelled so. */
    struct source_traits traits;
    struct directives directives;
};

/* __has_include and its kin. */
extern const char *const source_text_probe_words[];

/* `text` ends with a NUL, and is rewritten in place. */
struct source_text source_text_scan(struct arena *arena, struct memo *memo, struct bytes text,
                                    bool has_line_comments);
/* Adds each use of `word`, which is __has_include or acts like it, as `like` but for the operand.
 */
void source_text_probes(struct arena *arena, struct bytes text, const char *word,
                        struct directive like, struct directives *directives);
/* Fills in the operand that starts at `at`. Returns where it ends. */
const char *source_text_operand(struct arena *arena, const char *at, struct directive *directive);
/* Skips blanks and comments, within one line. */
const char *source_text_skip(const char *at);

/* These are in source_traits.c. */
struct source_traits source_traits_of(struct arena *arena, struct bytes whole,
                                      bool has_line_comments);
/* Whether it has #pragma GCC dependency, which clang has too. */
bool source_traits_compare_dates(struct bytes text);
