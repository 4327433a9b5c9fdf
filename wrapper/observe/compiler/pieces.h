/* Tells whether macros could put together a name that matters, such as __TIME__ or .incbin.
 *
 * `##`, `#` and adjacent strings can join any number of pieces. But all of them stand in one
 * group, which is a macro's name with its arguments or any other outermost parentheses, or in the
 * macros that the group leads to. So a name cannot be made unless those pieces cover each of its
 * letters. See letters.h. */
#pragma once

#include "wrapper/observe/compiler/letters.h"
#include "wrapper/observe/compiler/macro_names.h"

struct pieces {
    uint64_t in_macros, in_groups;
    uint64_t everywhere; /* Those that any group of any file may use. */
};

struct group {
    uint64_t letters;
    struct bytes *words; /* Those that are a macro, or follow one. */
    size_t count;
};

struct groups {
    struct group *items;
    size_t count;
};

/* Each text here is as tokens.h wants it. */
struct pieces pieces_of(struct arena *arena, const char *text, bool has_line_comments);
/* `rest` follows the name in a #define. Its words are all but the parameters. */
struct group pieces_of_macro(struct arena *arena, const char *rest, bool has_line_comments,
                             const struct macro_names *macros);
/* Appends the groups of a file. */
void pieces_list_groups(struct arena *arena, const char *text, bool has_line_comments,
                        const struct macro_names *macros, struct groups *groups);
/* A quick look at a file: whether a macro stands beside a dot, so that a group may have one. */
bool pieces_may_have_dot(const char *text, const struct macro_names *macros);
