/* Follows the directives of a source from file to file, as the preprocessor did.
 *
 * With the compiler's list of the files that it read, a directive that leads to none of them must
 * lie under a false #if, and is left out. Without that list, every directive counts. */
#pragma once

#include "wrapper/observe/compiler/search.h"
#include "wrapper/observe/compiler/source_text.h"

/* One for each node, by whatever paths it is reached. */
struct source_file {
    struct look look;
    struct source_text scanned; /* Its `text.data` is NULL until it has been read. */
    struct directives computed; /* What the preprocessor made of the includes that name macros. */
    bool is_listed;             /* By the compiler. */
    bool is_reached;            /* By the latest walk. */
    bool was_seen_early;        /* `look` is from before the compiler started. */
    bool is_early;              /* So is its text. */
};

/* A file as one search came to it. */
struct header {
    struct source_file *file;
    struct found found;
};

/* One search that a directive may have caused. */
struct use {
    size_t list;
    struct query query;
    enum directive_kind kind;
    const struct found *found;
    const struct header *includer; /* A copy. */
    bool is_live;                  /* It may have taken effect. */
    bool is_in_umbrella;           /* It is the search of another use, within a framework. */
    size_t parent;                 /* The index of that other. */
    size_t umbrellas_tried;
};

enum walk_kind {
    /* Before the run, through the files that may well change during it. Looking at a path now lets
     * the recorder notice if it does. */
    WALK_EARLY,
    WALK_LISTED,
    WALK_ALL,
};

/* For definitions.c. */
struct macros {
    struct macro_names by_name;
    struct macro **all;
    size_t count, header_count;
    struct reach *of_conditions;
};

struct includes {
    struct inference *inference;
    struct arena *arena; /* For all that is not needed once the facts are recorded. */
    const struct argument *source;
    struct survey survey;
    bool has_line_comments;
    struct search **searches;               /* One for each of the survey's lists. */
    struct table files, paths;              /* Of struct source_file: by node, and by path. */
    struct source_file *command;            /* The definitions on the command line, as a text. */
    struct source_file *precompiled_macros; /* Likewise those in a precompiled header, or NULL. */
    struct strvec precompiled_defines;      /* The values of -D with which clang's was made. */
    struct strvec forced;
    struct strvec precompiled; /* The files that clang is told to load. */
    struct strvec loaded;      /* Those that gcc may have loaded, once they are recorded. */
    struct strvec seeds;       /* The sources of clang's, to which no directive need lead. */
    struct table listed_sizes;
    struct table
        recorded; /* The paths of the files that are facts, without any "./" at the start. */

    /* Of the latest walk. */
    struct header *headers;
    size_t header_count;
    struct use *uses;
    size_t use_count;
    struct macros macros;
    bool uses_precompiled;
    bool has_computed_include; /* That may take effect. */
};

/* Fill in the first four fields, and leave the rest zero. */
void includes_begin(struct includes *includes);
/* Takes the definitions that the precompiled header holds, with `precompiled_defines`, for the
 * walks to come. */
void includes_add_macros(struct includes *includes, struct bytes definitions);
/* NULL if nothing is at the path. */
struct source_file *includes_file_at(struct includes *includes, const char *path);
/* Notes a file that the compiler has listed. Fails if it is gone. */
bool includes_list(struct includes *includes, const char *path);

/* Fails if a directive cannot be followed. */
bool includes_walk(struct includes *includes, enum walk_kind kind);
/* Adds what clang tries for a header that it cannot find: quotes in place of angle brackets, and
 * the name without stray characters at its ends. */
void includes_follow_suggestions(struct includes *includes);
/* Records the facts of the latest walk, and any other name by which the compiler listed a file. */
bool includes_record(struct includes *includes, enum walk_kind kind, struct strvec listed);

/* These are in macros.c. They look at the files that the latest walk has reached. */

/* Adds the probes that take effect wherever a macro is used, with the names that their macros can
 * stand for. Fails if one cannot be told. */
bool macros_list_probes(struct includes *includes, struct directives *probes);
/* Whether anything may define the macro. */
bool macros_may_define(struct includes *includes, const char *name);
