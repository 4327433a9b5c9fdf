#include "wrapper/step/quoted_lines.h"

#include "cache/trace/strip_comments.h"
#include "wrapper/compiler/failure.h"
#include "wrapper/step/infer.h"
#include "wrapper/step/roots.h"

#include <ctype.h>
#include <stdlib.h>

enum { FILE_LIMIT = 2 << 20, QUOTED_LIMIT = 1 << 20, MOST_LINES = 1024, MOST_FILES = 64 };

struct numbers {
    uint64_t *items;
    size_t count;
};

static int ascending(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* `numbers` are in ascending order. A line beyond the end is empty. */
static void add_lines(struct buffer *into, struct bytes text, struct numbers numbers) {
    const char *at = text.data, *end = at + text.size;
    uint64_t line = 1;
    for (size_t i = 0; i < numbers.count; i++) {
        const char *stop;
        while ((stop = memchr(at, '\n', (size_t)(end - at))) && line < numbers.items[i])
            at = stop + 1, line++;
        if (!i || numbers.items[i] != numbers.items[i - 1])
            put_bytes(into, (struct bytes){at, line < numbers.items[i]
                                                   ? 0
                                                   : (size_t)((stop ? stop : end) - at)});
    }
}

static bool is_among(const struct recording *facts, const char *path) {
    FOR_FACTS (fact, facts)
        if (fact_has_content(fact) && !strcmp(fact->path, path))
            return true;
    return false;
}

struct digest quoted_lines_digest(const struct step *step, struct bytes lines,
                                  const struct recording *facts) {
    struct arena *arena = step->arena;
    struct buffer quoted = {.arena = arena};
    struct reader reader = reader_of(lines);
    for (int files = 0; reader_more(&reader); files++) {
        uint64_t root = get_number(&reader);
        const char *path = get_string(&reader);
        struct numbers numbers = {0};
        struct bytes text;
        for (size_t left = get_count(&reader); left && numbers.count < MOST_LINES; left--)
            *ARENA_PUSH(arena, numbers.items, numbers.count) = get_number(&reader);
        if (reader.failed || root > step->roots.count || files == MOST_FILES ||
            quoted.size >= QUOTED_LIMIT)
            return (struct digest){0};
        path = root ? arena_concat(arena, step->roots.items[root - 1], path) : path;
        struct arena own = {.on_exhaustion = arena->on_exhaustion};
        bool is_read =
            (!facts || is_among(facts, path)) && read_file(&own, path, FILE_LIMIT, &text);
        if (is_read)
            add_lines(&quoted, text, numbers);
        arena_release(&own);
        if (!is_read)
            return (struct digest){0};
    }
    return digest_of(buffer_bytes(&quoted), 0);
}

/* With these, a compiler may show a line without its number. gcc before 9 always does. */
static bool numbers_each_line(const struct step *step) {
    enum { GCC_NUMBERS_LINES = 9 };
    struct strvec words = step->command.expansion.words;
    return count_matching(words,
                          "-fdiagnostics-* -fno-diagnostics-* -fcaret-* -fno-show-* -fanalyzer*") ==
               count_matching(words,
                              "-fdiagnostics-color* -fno-diagnostics-color -fdiagnostics-urls* "
                              "-fdiagnostics-show-option -fno-diagnostics-show-option "
                              "-fno-diagnostics-show-caret -fdiagnostics-plain-output") &&
           step_identity(step).version[0] >= GCC_NUMBERS_LINES;
}

struct quoting {
    const struct step *step;
    struct strvec messages; /* Line by line. */
    struct numbers margins; /* The numbers beside quoted lines, of whichever file. */
    struct buffer lines, quoted;
    size_t file_count;
};

struct quoting *quoting_begin(const struct step *step, struct bytes messages) {
    struct arena *arena = step->arena;
    struct quoting *quoting = ARENA_NEW(arena, struct quoting, 1);
    *quoting = (struct quoting){step, diagnostic_lines(arena, messages), .lines.arena = arena,
                                .quoted.arena = arena};
    for (size_t i = 0; i < quoting->messages.count; i++) {
        char *rest;
        uint64_t number = strtoull(quoting->messages.items[i], &rest, 10);
        if (number && after_prefix(rest, " |"))
            *ARENA_PUSH(arena, quoting->margins.items, quoting->margins.count) = number;
    }
    return quoting;
}

/* A message about the end of the file moves with the comments after the last token. */
static bool lies_after_tokens(struct bytes outline, uint64_t line, uint64_t column) {
    uint64_t count = 1, length = 0;
    for (size_t i = 0; i + 1 < outline.size; i++) {
        count += outline.data[i] == '\n';
        length = outline.data[i] == '\n' ? 0 : length + 1;
    }
    return line > count || (line == count && (!column || column > length));
}

static bool names_an_includer(const char *message) {
    return after_prefix(message, "In file included from ") ||
           (*message == ' ' && after_prefix(message + strspn(message, " "), "from "));
}

static bool find_numbers(const struct quoting *quoting, const char *path, struct bytes outline,
                         struct numbers *numbers) {
    struct arena *arena = quoting->step->arena;
    const char *mark = arena_concat(arena, path_name(path), ":");
    for (size_t i = 0; i < quoting->messages.count && numbers->count <= MOST_LINES; i++) {
        const char *message = quoting->messages.items[i];
        for (const char *at = message; !names_an_includer(message) && (at = strstr(at, mark));) {
            char *rest;
            at += strlen(mark);
            if (!isdigit((unsigned char)*at))
                continue;
            uint64_t line = strtoull(at, &rest, 10);
            if (lies_after_tokens(outline, line, *rest == ':' ? strtoull(rest + 1, NULL, 10) : 0))
                return false;
            *ARENA_PUSH(arena, numbers->items, numbers->count) = line;
        }
    }
    for (size_t i = 0; numbers->count && i < quoting->margins.count; i++)
        *ARENA_PUSH(arena, numbers->items, numbers->count) = quoting->margins.items[i];
    return numbers->count <= MOST_LINES;
}

static bool add_text(struct quoting *quoting, const char *path, struct bytes text, char *copy) {
    const struct step *step = quoting->step;
    struct numbers numbers = {0};
    int root = roots_index(step->roots, path);
    if (!find_numbers(quoting, path, (struct bytes){copy, outline_text(copy, text.size)}, &numbers))
        return false;
    if (!numbers.count)
        return true;
    qsort(numbers.items, numbers.count, sizeof *numbers.items, ascending);
    put_number(&quoting->lines, (uint64_t)root + 1);
    put_string(&quoting->lines, path + (root < 0 ? 0 : strlen(step->roots.items[root])));
    put_number(&quoting->lines, numbers.count);
    for (size_t i = 0; i < numbers.count; i++)
        put_number(&quoting->lines, numbers.items[i]);
    add_lines(&quoting->quoted, text, numbers);
    quoting->file_count++;
    return true;
}

bool quoting_add(struct quoting *quoting, const struct fact *source) {
    if (!count_containing(quoting->messages, path_name(source->path)))
        return true;
    struct arena own = {.on_exhaustion = quoting->step->arena->on_exhaustion};
    struct bytes text;
    bool is_added = quoting->file_count < MOST_FILES && quoting->quoted.size < QUOTED_LIMIT &&
                    numbers_each_line(quoting->step) &&
                    read_file(&own, source->path, FILE_LIMIT, &text) &&
                    digest_equal(digest_of(text, 0), source->content.digest) &&
                    add_text(quoting, source->path, text, arena_copy(&own, text.data, text.size));
    arena_release(&own);
    return is_added;
}

struct quoted_lines quoting_finish(const struct quoting *quoting) {
    return (struct quoted_lines){buffer_bytes(&quoting->lines),
                                 digest_of(buffer_bytes(&quoting->quoted), 0)};
}
