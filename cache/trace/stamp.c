#include "cache/trace/stamp.h"

#include "cache/trace/include_marks.h"
#include "cache/trace/mount.h"
#include "cache/trace/strip_comments.h"
#include "cache/util/clock.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    FINE_TICK_NS = 12 * NS_PER_MS, /* The kernel's clock ticks at 100 Hz or faster. */
    COARSE_TICK_SECONDS = 2,       /* FAT's. */
    OUTLINE_LIMIT = 2 << 20,
    WORTH_RECALLING = 1024, /* A shorter text is outlined sooner than looked up. */
};

static uint64_t stamp_in(uint64_t scope, const struct stat *s) {
    uint64_t values[] = {scope,
                         s->st_ino,
                         (uint64_t)s->st_size,
                         s->st_mode,
                         (uint64_t)s->st_mtim.tv_sec,
                         (uint64_t)s->st_mtim.tv_nsec,
                         (uint64_t)s->st_ctim.tv_sec,
                         (uint64_t)s->st_ctim.tv_nsec,
                         (uint64_t)current_user() + 1};
    return hash_of(values, sizeof values, 0) | 1;
}

uint64_t stamp_of(const struct stat *status) {
    return stamp_in((uint64_t)status->st_dev, status);
}

bool stat_trusted(struct memo *memo, int directory, const char *name, int flags,
                  struct stat *status, uint64_t *stamp) {
    uint64_t scope;
    bool done = mount_stat(memo, directory, name, flags, status, &scope);
    *stamp = scope ? stamp_in(scope, status) : 0;
    return done;
}

bool is_settled(const struct stat *status, int64_t when_ns) {
    const struct timespec *changed = &status->st_ctim;
    int64_t when_seconds = when_ns / NS_PER_SECOND;
    if (changed->tv_sec > when_seconds)
        return false;
    if (!changed->tv_nsec)
        return changed->tv_sec + COARSE_TICK_SECONDS < when_seconds;
    return (int64_t)changed->tv_sec * NS_PER_SECOND + changed->tv_nsec + FINE_TICK_NS < when_ns;
}

uint64_t node_of(const struct stat *status) {
    uint64_t values[] = {(uint64_t)status->st_dev, status->st_ino};
    return hash_of(values, sizeof values, 0) | 1;
}

bool is_kernels_file(const struct stat *file) {
    static const char *const witnesses[] = {"/proc/self", "/sys/kernel"};
    static struct stat kernels[COUNT(witnesses)];
    static bool looked;
    bool found = false;
    for (size_t i = 0; i < COUNT(witnesses); i++) {
        if (!looked && stat(witnesses[i], &kernels[i]) != 0)
            kernels[i].st_mode = 0;
        found |= kernels[i].st_mode && kernels[i].st_dev == file->st_dev;
    }
    looked = true;
    return found;
}

static enum content_kind kind_of(struct bytes head) {
    if (!memchr(head.data, '\0', head.size) && (head.size < 4 || memcmp(head.data, "gpch", 4) != 0))
        return CONTENT_TEXT;
    if (head.size >= 4 && !memcmp(head.data, "CPCH", 4))
        return CONTENT_CLANG_AST;
    return head.size >= 4 && !memcmp(head.data, "gpch", 4) ? CONTENT_GCC_PCH : CONTENT_BINARY;
}

static bool follows(struct bytes text, const char *at, const char *word) {
    size_t length = strlen(word);
    while (at > text.data && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return (size_t)(at - text.data) >= length && !memcmp(at - length, word, length);
}

static bool has_phrase(struct bytes text, const char *first, const char *second) {
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = find_text(at, end, second)); at++)
        if (follows(text, at, first))
            return true;
    return false;
}

static bool enables(struct bytes text, const char *warning) {
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = find_text(at, end, warning)); at++)
        if (at > text.data && at[-1] == '"' && !follows(text, at - 1, "ignored") &&
            !follows(text, at - 1, "ignored \\"))
            return true;
    return false;
}

static bool add_marks(struct bytes text, void *context) {
    unsigned *marks = context;
    if (has_phrase(text, "GCC", "dependency") || has_phrase(text, "clang", "dependency"))
        *marks |= MARK_DATES;
    if (bytes_contain(text, "incbin") || bytes_contain(text, ".include") ||
        has_phrase(text, "#", "embed"))
        *marks |= MARK_EMBEDS;
    *marks |= includes_marks(text);
    if (enables(text, "-Wdocumentation") || enables(text, "-Weverything") ||
        enables(text, "-Wimplicit-fallthrough=") || enables(text, "-Wc90-c99-compat"))
        *marks |= MARK_READS_COMMENTS;
    return false;
}

/* `memo` is given for a file that must be read on every call. Its digest is quick to work out, and
 * the memo then has the rest. */
static bool read_content(struct memo *memo, int fd, uint64_t size, struct content *content) {
    enum { LONGEST_PHRASE = 256 };
    char head[512];
    size_t got;
    if (!read_at(fd, head, sizeof head, 0, &got))
        return false;
    content->kind = kind_of((struct bytes){head, got});
    if (content->kind != CONTENT_TEXT || size > OUTLINE_LIMIT) {
        bool done = digest_file(fd, &content->digest);
        content->outline = content->digest;
        return done && (content->kind != CONTENT_TEXT ||
                        !search_file(fd, LONGEST_PHRASE, add_marks, &content->marks));
    }
    /* One byte more than expected shows up files whose size is not their length. */
    char *text = malloc(size + 1);
    bool done = text && read_at(fd, text, size + 1, 0, &got) && got == size;
    struct digest digest = done ? digest_of((struct bytes){text, size}, 0) : content->digest;
    content->digest = digest;
    if (done &&
        !(memo && memo_get(memo, MEMO_TEXT, VARIABLE_BYTES(digest), content, sizeof *content))) {
        add_marks((struct bytes){text, size}, &content->marks);
        content->outline = digest_of((struct bytes){text, outline_text(text, size)}, 0);
        if (memo)
            memo_put(memo, MEMO_TEXT, VARIABLE_BYTES(digest), content, sizeof *content);
    }
    free(text);
    return done;
}

static bool recall(struct memo *memo, const struct stat *status, uint64_t stamp,
                   struct content *content) {
    const uint64_t name[] = {stamp, status->st_ino};
    return stamp && memo_get(memo, MEMO_FILE, VARIABLE_BYTES(name), content, sizeof *content);
}

_Static_assert(sizeof(struct content) <= MEMO_VALUE_SIZE, "a content fits a slot");

static bool will_vouch(int fd, const struct stat *status, uint64_t stamp) {
    return stamp && is_settled(status, clock_wall_ns()) && mount_dates_writes(fd, status);
}

bool content_at(struct memo *memo, int directory, const char *path, const struct stat *status,
                uint64_t *stamp, struct content *content) {
    if (recall(memo, status, *stamp, content))
        return true;
    *content = (struct content){0};
    /* They claim to be empty, except for a few that are vast. */
    if ((!status->st_size || status->st_size >> 32) && is_kernels_file(status))
        return false;
    struct stat now;
    uint64_t stamp_now;
    int fd = open_regular(directory, path, &now);
    bool vouches = fd >= 0 && will_vouch(fd, status, *stamp);
    bool recalls = !vouches && status->st_size >= WORTH_RECALLING;
    bool done =
        fd >= 0 && read_content(recalls ? memo : NULL, fd, (uint64_t)now.st_size, content) &&
        stat_trusted(memo, fd, "", 0, &now, &stamp_now) && stamp_of(&now) == stamp_of(status);
    close_fd(&fd);
    const uint64_t name[] = {*stamp, status->st_ino};
    if (done && vouches && stamp_now == *stamp)
        memo_put(memo, MEMO_FILE, VARIABLE_BYTES(name), content, sizeof *content);
    else
        *stamp = 0;
    return done;
}

bool content_of(struct memo *memo, const char *path, struct content *content) {
    struct stat status;
    uint64_t stamp;
    /* Opening a file can refresh what a network file system had cached of its status. */
    for (int tries = 0; tries < 2; tries++) {
        if (!stat_trusted(memo, AT_FDCWD, path, 0, &status, &stamp) || !S_ISREG(status.st_mode))
            return false;
        if (content_at(memo, AT_FDCWD, path, &status, &stamp, content))
            return true;
    }
    return false;
}

bool stamp_shows_changes(struct memo *memo, const char *path, const struct stat *status,
                         uint64_t stamp) {
    struct content content;
    struct stat now;
    if (!stamp || recall(memo, status, stamp, &content))
        return stamp;
    int fd = open_regular(AT_FDCWD, path, &now);
    bool shows = fd >= 0 && will_vouch(fd, status, stamp);
    close_fd(&fd);
    return shows;
}

uint64_t version_of(struct memo *memo, const char *path) {
    /* One call asks several times about its compiler. */
    static uint64_t last_stamp, last_version;
    struct stat status;
    struct content content = {0};
    uint64_t stamp;
    if (!stat_trusted(memo, AT_FDCWD, path, 0, &status, &stamp))
        return 0;
    /* With no memo to keep its digest, the file would be read each time. */
    if (!memo->folder->path && stamp && is_settled(&status, clock_wall_ns()))
        return stamp;
    if (stamp_of(&status) == last_stamp)
        return last_version;
    last_stamp = stamp_of(&status);
    if (S_ISREG(status.st_mode))
        content_at(memo, AT_FDCWD, path, &status, &stamp, &content);
    return last_version = hash_of(&content.digest, sizeof content.digest, last_stamp) | 1;
}
