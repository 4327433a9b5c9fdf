/* Repeats the preprocessor's search for a header, path by path.
 *
 * A search is made first without recording, since most directives lie under an #if that may be
 * false. Each path is looked at only once, so recording it later gives the same answer. */
#pragma once

#include "wrapper/observe/compiler/survey.h"

enum { NOT_IN_LIST = -1 };

struct query {
    const char *name;
    /* The includer's folder, to be tried first: "", or a path that ends with a slash. Or NULL. */
    const char *home;
    int start; /* The first of the list's folders to try; NOT_IN_LIST to try none. */
    bool home_is_system;
    bool home_has_frameworks; /* It is the Frameworks folder inside another framework. */
    bool goes_on;             /* Past the first folder that has it. */
    bool tries_precompiled;   /* As gcc does, beside each path. */
};

struct found {
    const char *path;         /* As the compiler spells it. */
    int folder;               /* Its index, or NOT_IN_LIST. */
    bool is_system;           /* As in struct search_folder. */
    bool is_precompiled;      /* It is a .gch file, or a folder of them. */
    const struct found *next; /* Another that the compiler may have taken in its place. */
};

struct search *search_new(struct inference *inference, struct arena *arena,
                          const struct survey *survey, const struct search_list *list);
/* NULL if there is none. */
const struct found *search_find(struct search *search, struct query query);
/* Records where the search fails, and how it comes to each file. Reading those is the caller's.
 * `is_listed`: the compiler has listed whatever it found. */
void search_record(struct search *search, struct query query, bool is_listed);
