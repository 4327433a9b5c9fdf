/* A fact records what a step asked about one path, and the answer: "a.h was read, and had this
 * content", or "b.h was looked for, and was absent". A stored result may be used only while all of
 * its facts are still true.
 *
 * fact_learn works out the answer both when a step is recorded and when a stored fact is checked,
 * so the two cannot disagree. */
#pragma once

#include "cache/trace/stamp.h"

/* Stored: never renumber. */
enum ask {
    ASK_STAT = 1 << 0,     /* Does it exist, and as what? For a file: its size. */
    ASK_READ = 1 << 1,     /* A file's content, or a directory's names. */
    ASK_READLINK = 1 << 2, /* Is it a link, and to where? */
    ASK_LSTAT = 1 << 3,    /* As ASK_STAT, without following a last link. */
    ASK_CAN_READ = 1 << 4,
    ASK_CAN_WRITE = 1 << 5,
    ASK_CAN_RUN = 1 << 6,
    ASK_RUN = 1 << 7,       /* It is a program, or lies on the way to one. */
    ASK_TIME = 1 << 8,      /* Its mtime matters. */
    ASK_OUTLINE = 1 << 9,   /* With ASK_READ: the same outline will do. */
    ASK_INODE = 1 << 16,    /* Its device and inode matter. */
    ASK_NO_TWINS = 1 << 17, /* With ASK_READ: no matter if an identical file has the same mtime. */
    ASK_MODULES = 1 << 20, /* With ASK_STAT: those of a directory's names that Python can import. */
    ASK_ALL = ((1 << 10) - 1) | ASK_INODE | ASK_NO_TWINS | ASK_MODULES,
    ASK_VERBATIM = 1 << 10, /* Never stored. With ASK_READ: by something that is no C compiler. */
    ASKS_OF_ENTRY = ASK_READLINK | ASK_LSTAT,
    ASKS_OF_ACCESS = ASK_CAN_READ | ASK_CAN_WRITE | ASK_CAN_RUN,
    ASKS_OF_TARGET = ASK_STAT | ASK_READ | ASKS_OF_ACCESS,
};

enum fact_kind { FACT_ABSENT, FACT_FILE, FACT_DIRECTORY, FACT_OTHER };

/* A path, and what it leads to. Each error is 0 or an errno. */
struct look {
    int entry_error, target_error;
    struct stat entry, target;
    uint64_t entry_stamp, target_stamp; /* Trusted, or 0. */
    const char *link_prefix; /* If set, fact_learn drops it from the start of a link's text. */
};

struct fact {
    const char *path;
    unsigned asks;       /* Once it is answered, only ASK_TIME and ASK_OUTLINE may be changed. */
    enum fact_kind kind; /* Of what the path leads to. */
    bool is_link;
    uint64_t answer;      /* To everything but a file's content and the mtime. */
    uint64_t stamp, node; /* 0 if absent; the stamp is also 0 if it cannot vouch. */
    int64_t mtime_ns;
    struct content content; /* Of a file that was read. */
    /* Only in a recording that allows it, and only facts_encode heeds it: the names of more headers
     * that were sought in vain in the same directory, each followed by a NUL. */
    struct bytes siblings;
};

void look_at(int directory, const char *name, struct look *look);
/* One system call, which takes a link for its target: enough unless the entry is asked about. */
void look_through(int directory, const char *name, struct look *look);

/* Fills in the rest of a fact whose `asks` are set. Fails if what was read cannot be read. */
bool fact_learn(struct memo *memo, int directory, const char *name, const struct look *look,
                struct fact *fact);

/* The stamp that may vouch for an answer: the file's, and its link's too if that was asked about.
 * 0 if there is none. */
uint64_t fact_stamp(unsigned asks, const struct look *look);
/* Whether the stamp shows that an open file is still as the fact says. */
bool fact_keeps_stamp(const struct fact *fact, int fd);
/* Whether the fact can change only when its name comes to mean another file. */
bool fact_follows_name(const struct fact *fact);

static inline bool fact_has_content(const struct fact *fact) {
    return fact->kind == FACT_FILE && (fact->asks & ASK_READ);
}

/* The answer that most facts have: nothing is there. */
enum { ANSWER_ABSENT = 0 };
