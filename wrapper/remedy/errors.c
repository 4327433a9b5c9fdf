#include "wrapper/remedy/errors.h"

#include "cache/config/ini_file.h"
#include "wrapper/compiler/failure.h"
#include "wrapper/compiler/family.h"
#include "wrapper/mend/typing.h"

const char *quoted_after(struct arena *arena, const char *text, const char *opening) {
    const char *start = strstr(text, opening);
    if (!start)
        return NULL;
    start += strlen(opening);
    size_t length = strcspn(start, "'\"");
    return length && start[length] ? arena_copy(arena, start, length) : NULL;
}

static bool is_caret_line(const char *line) {
    return strchr(line, '^') && !line[strspn(line, " \t~^")];
}

/* gcc puts a margin before the source that it quotes. Older clang and nvcc only point into it. */
static bool is_quoted_source(struct strvec lines, size_t index) {
    const char *line = lines.items[index];
    return line[strspn(line, " +0123456789")] == '|' || is_caret_line(line) ||
           (index + 1 < lines.count && is_caret_line(lines.items[index + 1]));
}

/* clang may fold a message to the width of the terminal. */
static bool continues_message(struct strvec lines, size_t index) {
    enum { CLANG_INDENT = 6 };
    return index < lines.count && strspn(lines.items[index], " ") == CLANG_INDENT &&
           !is_quoted_source(lines, index);
}

/* Where the word "error" is, if that is the line's severity. */
static const char *find_severity(const char *line) {
    const char *first = after_prefix(line, "error: ") ? line : NULL;
    FOR_STRINGS (mark, STRINGS(": error: ", ": error #",
                               ": fatal error: ", ": warning: ", ": warning #", ": note: ")) {
        const char *at = strstr(line, mark);
        if (at && (!first || at + 2 < first))
            first = at + 2;
    }
    return first && matches_any(first, "error* fatal*") ? first : NULL;
}

/* From "a.c:1:2: " or nvcc's "a.cu(1): ". */
static const char *file_before(struct arena *arena, const char *line, const char *severity) {
    const char *end = severity == line ? line : severity - 2, *at = end;
    while (at > line && strchr("0123456789:()", at[-1]))
        at--;
    at += strspn(at, "0123456789");
    return at > line && at < end ? arena_copy(arena, line, (size_t)(at - line)) : NULL;
}

static struct error parse_error(struct arena *arena, const char *line, const char *severity) {
    const char *message = strstr(severity, ": ");
    message = message ? message + 2 : "";
    struct error error = {file_before(arena, line, severity), message, "", line, {0}};
    const char *number = after_prefix(severity, "error #"), *bracket = strrchr(message, '[');
    if (number) {
        error.tag = arena_copy(arena, number - 1, strcspn(number, ":") + 1);
    } else if (bracket && bracket > message && matches_any(bracket, "[-W* [-f*") &&
               has_suffix(bracket, "]")) {
        error.tag = arena_copy(arena, bracket + 1, strlen(bracket) - 2);
        error.message = arena_copy(arena, message, (size_t)(bracket - message - 1));
    }
    return error;
}

static bool only_sums_up(const char *message) {
    FOR_STRINGS (start, STRINGS("ld returned ", "linker command failed", "too many errors emitted"))
        if (after_prefix(message, start))
            return true;
    return false;
}

struct errors errors_read(struct arena *arena, struct bytes diagnostics) {
    struct strvec lines = diagnostic_lines(arena, diagnostics);
    for (size_t i = 0; i < lines.count; i++)
        lines.items[i] = typing_plain(arena, lines.items[i]);
    struct errors errors = {.lines = lines};
    for (size_t i = 0; i < lines.count; i++) {
        if (is_quoted_source(lines, i) || !find_severity(lines.items[i])) {
            if (errors.count)
                strvec_push(arena, &errors.items[errors.count - 1].following, lines.items[i]);
            continue;
        }
        struct strvec parts = {0};
        strvec_push(arena, &parts, ini_trim(arena, lines.items[i]));
        while (continues_message(lines, i + 1))
            strvec_push(arena, &parts, ini_trim(arena, lines.items[++i]));
        const char *line = strvec_join(arena, parts, ' '), *severity = find_severity(line);
        struct error error = severity ? parse_error(arena, line, severity) : (struct error){0};
        if (severity && !only_sums_up(error.message))
            *ARENA_PUSH(arena, errors.items, errors.count) = error;
    }
    return errors;
}
