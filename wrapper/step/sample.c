#include "wrapper/step/sample.h"

#include "cache/util/paths.h"
#include "wrapper/step/ancestor.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { SHORT_SOURCE = 2048, SHORT_OBJECT = 4096 };

struct summary {
    size_t declarations, functions;
    bool has_main, does_work;
    bool has_unseen_code; /* In a header of its own, or from a macro. */
};

/* The end of the comment, literal, word or single character at `at`. */
static const char *token_end(const char *at) {
    const char *end = at + 1;
    if (after_prefix(at, "/*"))
        return (end = strstr(at + 2, "*/")) ? end + 2 : at + strlen(at);
    if (*at == '#' || after_prefix(at, "//"))
        return at + strcspn(at, "\n");
    if (*at == '"' || *at == '\'') {
        while (*end && *end != *at)
            end += *end == '\\' && end[1] ? 2 : 1;
        return end + (*end != '\0');
    }
    while (is_word(*at) && is_word(*end))
        end++;
    return end;
}

static struct summary summarize(struct arena *arena, const char *text) {
    struct summary summary = {0};
    int depth = 0;
    char previous = 0;
    for (const char *at = text, *end; *at; at = end) {
        end = token_end(at);
        const char *token = arena_copy(arena, at, (size_t)(end - at));
        if (*at == '#')
            summary.has_unseen_code |= strstr(token, "include") && strchr(token, '"');
        if (isspace((unsigned char)*at) || *at == '#' || (*at == '/' && token[1]))
            continue;
        if (*at == '{' || *at == '}') {
            summary.functions += *at == '{' && !depth && previous == ')';
            depth += *at == '{' ? 1 : -1;
        } else if (depth) {
            summary.does_work |= !matches_any(token, "return void argc argv 0 ( ) ;");
        } else {
            summary.declarations += *at == ';';
            summary.has_main |= !strcmp(token, "main");
        }
        previous = *at;
    }
    summary.has_unseen_code |= previous && previous != ';' && previous != '}';
    return summary;
}

static enum substance substance_of_text(struct arena *arena, const char *text) {
    struct summary summary = summarize(arena, text);
    if (summary.has_unseen_code && !summary.has_main)
        return SUBSTANCE_SMALL;
    if (!summary.does_work && summary.declarations + summary.functions <= 1)
        return SUBSTANCE_NONE;
    return summary.has_main && summary.functions == 1 ? SUBSTANCE_MAIN : SUBSTANCE_SMALL;
}

bool sample_is_stdin(const char *path) {
    return matches_any(path, "- /dev/stdin /dev/fd/0 /proc/self/fd/0");
}

/* What cannot be looked at counts as empty, since it is mostly probes that come this way. */
static size_t read_stdin(const struct step *step, char *text, size_t room) {
    enum { WRITER_WAIT_MS = 100 };
    struct pollfd hangup = {STDIN_FILENO, POLLHUP, 0};
    size_t size = 0;
    if (!read_at(step->stdin_fd >= 0 ? step->stdin_fd : STDIN_FILENO, text, room, 0, &size) &&
        (poll(&hangup, 1, WRITER_WAIT_MS) < 0 || !peek_at_pipe(text, room, &size)))
        return 0;
    return size;
}

enum substance sample_substance(const struct step *step) {
    const struct argument *source = step->command.source;
    char text[SHORT_SOURCE + 1];
    struct stat status;
    size_t size = 0;
    if (!source || step->command.input_count > 1)
        return SUBSTANCE_LARGE;
    if (sample_is_stdin(source->value)) {
        size = read_stdin(step, text, SHORT_SOURCE);
    } else if (stat(source->value, &status) != 0) {
        return SUBSTANCE_LARGE;
    } else if (!source->language) {
        return status.st_size < SHORT_OBJECT ? SUBSTANCE_MAIN : SUBSTANCE_LARGE;
    } else if (S_ISREG(status.st_mode)) {
        int fd =
            status.st_size < SHORT_SOURCE ? open_regular(AT_FDCWD, source->value, &status) : -1;
        if (fd < 0 || !read_at(fd, text, SHORT_SOURCE, 0, &size))
            size = SHORT_SOURCE;
        close_fd(&fd);
    }
    text[size] = '\0';
    return size == SHORT_SOURCE ? SUBSTANCE_LARGE : substance_of_text(step->arena, text);
}
