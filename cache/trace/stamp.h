/* Tells that a file is unchanged without reading it, and digests the file when it cannot.
 *
 * A stamp is a hash of a file's inode number, size, mode, mtime and ctime, and of the user who
 * asks. A different stamp means "read it again", never "miss". An equal stamp proves that nothing
 * changed only if both of these hold. It is trusted: the file system keeps reliable times
 * (mount.h). And the file was settled when it was read: its ctime was at least one clock tick old,
 * so any later write must give it another. */
#pragma once

#include "cache/store/memo.h"
#include "cache/util/files.h"

/* Not trusted, so only for noticing a change. Never 0, which stands for "no stamp". */
uint64_t stamp_of(const struct stat *status);
/* As fstatat, where an empty name means `directory` itself. `*stamp` is the trusted stamp, or 0 if
 * the file system and the mount do not vouch for one: see mount.h. `memo` may be NULL. */
bool stat_trusted(struct memo *memo, int directory, const char *name, int flags,
                  struct stat *status, uint64_t *stamp);
/* Whether a change made at or after `when_ns` would show in the stamp. */
bool is_settled(const struct stat *status, int64_t when_ns);
/* The same for every name of one file or directory. Never 0. */
uint64_t node_of(const struct stat *status);

/* Reading such a file can have effects, or never end. No step that is stored has read one. */
bool is_kernels_file(const struct stat *file);

enum content_kind { CONTENT_TEXT, CONTENT_BINARY, CONTENT_GCC_PCH, CONTENT_CLANG_AST };

/* Phrases in a text that make more than its tokens matter.  */
enum mark {
    MARK_DATES = 1,              /* #pragma GCC dependency, which compares mtimes. */
    MARK_EMBEDS = 2,             /* A way to include a file byte for byte. */
    MARK_READS_COMMENTS = 8,     /* A pragma may turn on a warning about comments. */
    MARK_INCLUDES_ANY_PATH = 32, /* An include names a macro or an absolute path. */
    MARK_INCLUDES_PARENT = 64,   /* An include has ".." in its name. */
    MARK_SYSTEM_HEADER = 128,    /* A pragma may make it a system header. */
    MARK_NAMES_FILE = 256,       /* #line gives it an absolute path, or a macro, as its name. */
    MARK_SEEKS_ANY_PATH = 512,   /* __has_include names a macro, an absolute path or "..". */
};

struct content {
    struct digest digest;
    struct digest outline; /* See strip_comments.h. The digest again, unless it is a small text. */
    enum content_kind kind;
    unsigned marks;
};

/* Identifies the regular file of which stat_trusted gave `status` and `*stamp`, from the memo if it
 * can. Clears `*stamp` unless it will vouch for this content from now on. Fails if the file cannot
 * be read or has changed since. */
bool content_at(struct memo *memo, int directory, const char *path, const struct stat *status,
                uint64_t *stamp, struct content *content);
/* The same for whatever regular file is at `path` now. */
bool content_of(struct memo *memo, const char *path, struct content *content);
/* Whether any later change to a regular file will show in its trusted stamp. */
bool stamp_shows_changes(struct memo *memo, const char *path, const struct stat *status,
                         uint64_t stamp);

/* A key for what is remembered of a program, which changes whenever the file does. It costs a
 * reading of the file where no stamp can be trusted. 0 if nothing is there. */
uint64_t version_of(struct memo *memo, const char *path);
