/* The recorder's notes on each path that a running step has used. Private: recorder_finish.c
 * turns them into facts and effects, and the other files that include this take them. */
#pragma once

#include "cache/trace/recorder.h"
#include "cache/util/table.h"

/* Beyond this many, see absence.c. */
enum { PATHS_KEPT_SINGLY = 200 * 1000 };

struct path_use {
    const char *path;
    unsigned asks;           /* Before any write. */
    bool untrusted;          /* Such a caller asked or wrote. */
    bool is_link, is_absent; /* At first sight. */
    bool is_unlisted;        /* A list has ruled it out: see listings.c. */
    bool is_reused;          /* The step tried to move the old file aside, to write in it. */
    mode_t mode;             /* Of the target, at first sight. */
    uint64_t state;          /* path_state at first sight. */
    uint64_t first_seen;     /* In the recorder's count of calls. */
    struct fact *early;      /* Learned at once, since the end of the step would be too late. */
    struct buffer *siblings; /* See siblings.c. May be NULL. */
    struct writing *write;   /* NULL unless the step changed the path. */
};

struct writing {
    struct stat before;
    uint64_t started;
    bool depends;  /* On what was there: `early` holds that fact. */
    bool scratch;  /* A directory that nothing will miss. */
    bool unique;   /* Made with O_EXCL or mkdir. */
    bool clears;   /* It would have been, had it held anything. */
    bool replaced; /* The old file was unlinked or renamed over. */
};

/* See listings.c. */
struct listings {
    struct name_set *set; /* NULL if no folder is to be listed. */
    uint64_t size, count; /* Of its table, and of the hashes in that. */
    struct table by_path;
    struct listing *listed;
    size_t absences;
    bool were_stale, were_withdrawn;
};

struct recorder {
    struct arena *arena;
    struct memo *memo;
    const char *cwd;
    struct bypass *bypass;
    struct table by_path;
    struct path_use **uses;
    size_t count;
    uint64_t calls;
    struct table searched_folders; /* By path: see absence.c. */
    struct searched_folder *listed;
    struct listings listings;
    struct {
        bool are_allowed;
        struct table by_directory; /* The use that has them. */
        size_t count;
    } siblings;
    const char *output, *link_prefix; /* Each may be NULL. */
};

/* A folder in which a very large step seeks many files in vain. */
struct searched_folder {
    const char *path;
    size_t absences;
    uint64_t stamp; /* 0 until its list of names stands in for them. */
    struct searched_folder *next_listed;
};

/* Returns true if the path is absent, and a fact about a folder above it now says as much. */
bool absence_is_covered(struct recorder *recorder, const char *path);
/* Refuses if such a folder has changed since. */
void absences_confirm(struct recorder *recorder);

/* Once they are confirmed: whether a list shows that the path is still absent. */
bool listings_rule_out(const struct recorder *recorder, const struct path_use *use);
void listings_count_absence(struct recorder *recorder, const char *path);
void listings_expect_write(struct recorder *recorder, const char *path);

/* For a path that a list has ruled out: its use may take those that follow. */
void siblings_begin(struct recorder *recorder, struct path_use *use);
/* Give each sibling a use of its own: those of one use, or all from now on. */
void siblings_separate(struct recorder *recorder, struct path_use *first);
void siblings_end(struct recorder *recorder);

static inline size_t recorder_path_count(const struct recorder *recorder) {
    return recorder->count + recorder->siblings.count;
}

struct path_use *recorder_add_absence(struct recorder *recorder, const char *path, unsigned asks,
                                      bool by_list);

/* fact_learn, with the recorder's memo and link prefix. */
bool recorder_learn(const struct recorder *recorder, const char *path, struct look look,
                    struct fact *fact);

/* Changes when the path comes to lead elsewhere, or its file is modified. */
uint64_t path_state(const struct look *look);
