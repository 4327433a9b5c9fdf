#include "wrapper/step/message_paths.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/compiler/failure.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_made_of(const char *path, const char *signs) {
    for (; *path; path++)
        if (!isalnum((unsigned char)*path) && !strchr(signs, *path))
            return false;
    return true;
}

bool path_needs_no_escape(const char *path) {
    return is_made_of(path, "/._-+@,~");
}

static bool has_word(const struct step *step, const char *patterns) {
    return count_matching(step->command.expansion.words, patterns);
}

static bool asks_to_wrap(const struct step *step) {
    return count_matching(step->command.expansion.words, "-fmessage-length*") >
           count_matching(step->command.expansion.words, "-fmessage-length=0");
}

/* Where lines are not wrapped, plain messages have a space or a bracket as it is. */
bool messages_can_name(const struct step *step, const char *path) {
    return path_needs_no_escape(path) ||
           (is_made_of(path, "/._-+@,~ =()#$") && !asks_to_wrap(step) &&
            !has_word(step, "-fdiagnostics-format*") &&
            !(isatty(STDERR_FILENO) && step_compiler_has(step, PROGRAM_INTEGRATED)));
}

bool messages_may_wrap(const struct step *step, const struct finished_run *run) {
    /* These versions of clang take the width from the variable alone. */
    enum { FIRST_BLIND = 14, LAST_BLIND = 20 };
    if (asks_to_wrap(step))
        return true;
    if (!run_used(run, PROGRAM_INTEGRATED) || !isatty(STDERR_FILENO))
        return false;
    unsigned version = step_identity(step).version[0];
    return getenv("COLUMNS") || version < FIRST_BLIND || version > LAST_BLIND;
}

static int root_at(struct strvec roots, const char *at, const char *end) {
    for (size_t i = 0; i < roots.count; i++) {
        size_t length = strlen(roots.items[i]);
        if ((size_t)(end - at) > length && !memcmp(at, roots.items[i], length) && at[length] == '/')
            return (int)i;
    }
    return -1;
}

/* The text from `start` to `end`, without colours. */
static const char *uncoloured(struct arena *arena, const char *start, const char *end) {
    return diagnostic_lines(arena, (struct bytes){start, (size_t)(end - start)}).items[0];
}

/* Whether the rest of the line shows it to be one of clang's messages that the source dictates. */
static bool has_users_words(const char *at, struct bytes text) {
    size_t left = text.size - (size_t)(at - text.data);
    const char *end = memchr(at, '\n', left);
    struct bytes rest = {at, end ? (size_t)(end - at) : left};
    return bytes_contain(rest, "[-W#") || bytes_contain(rest, "[-Wuser-defined") ||
           bytes_contain(rest, "[-Wattribute-warning") || bytes_contain(rest, "[-Wdeprecated-decl");
}

/* Whether what precedes `at` on its line is the compiler's own introduction of a file. */
static bool introduces_file(struct arena *arena, struct bytes text, const char *at) {
    enum { LONGEST_LEAD = 4096 };
    static const char *const fields[] = {"\"file\": \"", "\"uri\": \"", "fix-it:\""};
    const char *start = at;
    for (size_t i = 0; i < COUNT(fields); i++) {
        size_t length = strlen(fields[i]);
        if ((size_t)(at - text.data) >= length && !memcmp(at - length, fields[i], length))
            return true;
    }
    while (start > text.data && start[-1] != '\n' && at - start < LONGEST_LEAD)
        start--;
    const char *lead = uncoloured(arena, start, at), *words = lead + strspn(lead, " ");
    if (!*lead || !strcmp(words, "from ") || !strcmp(lead, "In file included from "))
        return true;
    return has_suffix(lead, " at ") && !strstr(lead, "pragma message") &&
           !has_users_words(at, text) &&
           (after_prefix(words, "inlined from ") || has_suffix(lead, "(lambda at ") ||
            strstr(lead, "(unnamed ") || strstr(lead, "(anonymous "));
}

/* The end of the path of a file that was read, if that starts at `at`; or NULL. */
static const char *end_of_file(const struct table *files, const char *at, const char *end) {
    for (const char *next = at; next < end && *next != '\n'; next++)
        if (*next == ':' || *next == '"')
            return table_get(files, (struct bytes){at, (size_t)(next - at)}) ? next : NULL;
    return NULL;
}

/* A word that is the same in every checkout could bring the path into a message. */
static bool has_fixed_word(const struct step *step, const char *root) {
    FOR_ARGUMENTS (argument, &step->command) {
        enum role role = argument->option->role;
        const char *fixed = role == ROLE_PREFIX_MAP ? strchr(argument->value, '=')
                            : role == ROLE_DEFINE || role == ROLE_PLAIN ? argument->value
                                                                        : NULL;
        if (fixed && strstr(fixed, root))
            return true;
    }
    return false;
}

struct bytes messages_without_paths(const struct step *step, const struct recording *recording,
                                    struct bytes text, bool *named) {
    struct arena *arena = step->arena;
    struct buffer rest = {.arena = arena};
    struct table files = {0};
    bool *may_move = ARENA_NEW(arena, bool, step->roots.count);
    for (size_t i = 0; i < step->roots.count; i++)
        may_move[i] = messages_can_name(step, step->roots.items[i]) &&
                      !has_fixed_word(step, step->roots.items[i]);
    FOR_FACTS (fact, recording)
        if (fact_has_content(fact) && fact->content.kind == CONTENT_TEXT)
            table_put(arena, &files, bytes_of(fact->path), fact);
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        int root = *at == '/' ? root_at(step->roots, at, end) : -1;
        const char *after = root >= 0 && may_move[root] && introduces_file(arena, text, at)
                                ? end_of_file(&files, at, end)
                                : NULL;
        if (after)
            named[root] = true;
        else
            buffer_add_char(&rest, *at);
        at = after ? after : at + 1;
    }
    return buffer_bytes(&rest);
}

struct bytes messages_move(struct arena *arena, struct bytes text, struct strvec from,
                           struct strvec to) {
    struct buffer moved = {.arena = arena};
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        int root = *at == '/' ? root_at(from, at, end) : -1;
        if (root >= 0 && introduces_file(arena, text, at)) {
            buffer_add_text(&moved, to.items[root]);
            at += strlen(from.items[root]);
        } else {
            buffer_add_char(&moved, *at++);
        }
    }
    return buffer_bytes(&moved);
}
