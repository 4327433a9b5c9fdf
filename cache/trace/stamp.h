/* Stamps: knowing that a file is unchanged without reading it.
 *
 * A stamp covers device, inode, size, mode, mtime and ctime, and who is asking. It vouches for the
 * content only if the file was settled when read: older than the file system's tick, so that any
 * later change must move ctime. A changed stamp means "read it again", never "miss". */
#ifndef CACHE_TRACE_STAMP_H
#define CACHE_TRACE_STAMP_H

#include "cache/store/memo.h"
#include "cache/util/files.h"

/* Never 0, which stands for "no stamp". */
uint64_t stamp_of(const struct stat *status);
/* Whether a change made at or after `when_ns` would show in the stamp. */
bool is_settled(const struct stat *status, int64_t when_ns);
/* The same for every name of one file or directory. Never 0. */
uint64_t node_of(const struct stat *status);

enum content_kind { CONTENT_TEXT, CONTENT_BINARY, CONTENT_GCC_PCH, CONTENT_CLANG_AST };

/* Phrases in a text that make more than its tokens matter.  */
enum mark {
    MARK_DATES = 1,  /* #pragma GCC dependency, which compares mtimes. */
    MARK_EMBEDS = 2, /* A way to include a file byte for byte. */
    MARK_PRETTY_FUNCTION = 4,
    MARK_READS_COMMENTS = 8, /* A pragma may turn on a warning about comments. */
    MARK_SHELL_CLOCK = 16,   /* A shell variable that changes with no system call to show for it. */

};

struct content {
    struct digest digest;
    struct digest outline; /* See outline.h. The digest again, for what is not a small text. */
    enum content_kind kind;
    unsigned marks;
};

/* Identifies the regular file that `status` describes, from the memo if it can. Fails if the file
 * cannot be read or no longer has that stamp. */
bool content_of(struct memo *memo, int directory, const char *path, const struct stat *status,
                struct content *content);

#endif
