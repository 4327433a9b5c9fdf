#include "cache/trace/stamp.h"

#include "cache/trace/outline.h"
#include "cache/util/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FINE_TICK_NS = 12 * NS_PER_MS, /* The kernel's clock ticks at 100 Hz or faster. */
    COARSE_TICK_SECONDS = 2,       /* FAT's. */
    OUTLINE_LIMIT = 2 << 20,
};

struct fields {
    uint64_t values[9];
};

static struct fields fields_of(const struct stat *s) {
    static uint64_t user_plus_one;
    if (!user_plus_one)
        user_plus_one = (uint64_t)geteuid() + 1;
    return (struct fields){{(uint64_t)s->st_dev, s->st_ino, (uint64_t)s->st_size, s->st_mode,
                            (uint64_t)s->st_mtim.tv_sec, (uint64_t)s->st_mtim.tv_nsec,
                            (uint64_t)s->st_ctim.tv_sec, (uint64_t)s->st_ctim.tv_nsec,
                            user_plus_one}};
}

uint64_t stamp_of(const struct stat *status) {
    struct fields fields = fields_of(status);
    return hash_of(&fields, sizeof fields, 0) | 1;
}

bool is_settled(const struct stat *status, int64_t when_ns) {
    const struct timespec *changed = &status->st_ctim;
    int64_t when_seconds = when_ns / NS_PER_SECOND;
    /* Read-only images often date everything to 1970, and reuse device and inode numbers. */
    if (changed->tv_sec <= 1 || changed->tv_sec > when_seconds)
        return false;
    if (!changed->tv_nsec)
        return changed->tv_sec + COARSE_TICK_SECONDS < when_seconds;
    return (int64_t)changed->tv_sec * NS_PER_SECOND + changed->tv_nsec + FINE_TICK_NS < when_ns;
}

uint64_t node_of(const struct stat *status) {
    uint64_t values[] = {(uint64_t)status->st_dev, status->st_ino};
    return hash_of(values, sizeof values, 0) | 1;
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
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), second, strlen(second)));
         at++)
        if (follows(text, at, first))
            return true;
    return false;
}

static bool enables(struct bytes text, const char *warning) {
    const char *end = text.data + text.size;
    for (const char *at = text.data;
         (at = memmem(at, (size_t)(end - at), warning, strlen(warning))); at++)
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
    if (bytes_contain(text, "__PRETTY_FUNCTION__"))
        *marks |= MARK_PRETTY_FUNCTION;
    if (enables(text, "-Wdocumentation") || enables(text, "-Weverything") ||
        enables(text, "-Wimplicit-fallthrough=") || enables(text, "-Wc90-c99-compat"))
        *marks |= MARK_READS_COMMENTS;
    if (bytes_contain(text, "EPOCHSECONDS") || bytes_contain(text, "EPOCHREALTIME") ||
        has_phrase(text, "$", "RANDOM") || has_phrase(text, "${", "RANDOM"))
        *marks |= MARK_SHELL_CLOCK;
    return false;
}

static bool read_content(int fd, uint64_t size, struct content *content) {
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
    if (done) {
        content->digest = digest_of((struct bytes){text, size}, 0);
        add_marks((struct bytes){text, size}, &content->marks);
        content->outline = digest_of((struct bytes){text, outline_text(text, size)}, 0);
    }
    free(text);
    return done;
}

bool content_of(struct memo *memo, int directory, const char *path, const struct stat *status,
                struct content *content) {
    struct fields fields = fields_of(status);
    struct bytes key = {(const char *)&fields, sizeof fields};
    _Static_assert(sizeof *content <= MEMO_VALUE_SIZE, "a content fits a slot");
    if (memo_get(memo, MEMO_FILE, key, content, sizeof *content))
        return true;

    *content = (struct content){0};
    int64_t started = clock_wall_ns();
    struct stat now;
    int fd = open_regular(directory, path, &now);
    bool done = fd >= 0 && read_content(fd, (uint64_t)now.st_size, content) &&
                fstat(fd, &now) == 0 && stamp_of(&now) == stamp_of(status);
    close_fd(&fd);
    if (done && is_settled(status, started))
        memo_put(memo, MEMO_FILE, key, content, sizeof *content);
    return done;
}
