#include "wrapper/step/comments.h"

#include "cache/util/paths.h"
#include "wrapper/step/gpu.h"
#include "wrapper/step/hashing.h"

#include <limits.h>

enum { MESSAGES_LIMIT = 256 << 10 };

/* The sources that nothing is yet known to name. A name is found by its last dot. */
struct candidates {
    struct candidate {
        struct fact *fact;
        const char *name;
        size_t length, dot;
    } * items;
    size_t count;
    bool may_precede_dot[UCHAR_MAX + 1], may_follow_dot[UCHAR_MAX + 1];
};

/* Any other name may be written with escapes. */
static bool is_plain_name(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && dot != name && dot[1] &&
           !name[strspn(name,
                        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-")];
}

static void add_candidate(struct candidates *candidates, struct fact *fact) {
    const char *name = path_name(fact->path), *dot = strrchr(name, '.');
    candidates->items[candidates->count++] =
        (struct candidate){fact, name, strlen(name), (size_t)(dot - name)};
    candidates->may_precede_dot[(unsigned char)dot[-1]] = true;
    candidates->may_follow_dot[(unsigned char)dot[1]] = true;
}

static bool strike_from_piece(struct bytes piece, void *context) {
    struct candidates *candidates = context;
    const char *end = piece.data + piece.size;
    for (const char *at = piece.data; (at = memchr(at, '.', (size_t)(end - at))); at++) {
        size_t offset = (size_t)(at - piece.data);
        if (!offset || at + 1 == end || !candidates->may_precede_dot[(unsigned char)at[-1]] ||
            !candidates->may_follow_dot[(unsigned char)at[1]])
            continue;
        for (size_t i = candidates->count; i-- > 0;) {
            struct candidate *item = &candidates->items[i];
            if (item->dot <= offset && offset - item->dot + item->length <= piece.size &&
                !memcmp(at - item->dot, item->name, item->length))
                *item = candidates->items[--candidates->count];
        }
    }
    return !candidates->count;
}

static void strike_named_in(struct candidates *candidates, int fd) {
    if (candidates->count && search_file(fd, NAME_MAX, strike_from_piece, candidates))
        candidates->count = 0;
}

static const char *skip_blanks(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

/* After #line a file goes by another name. A directive that is spelled oddly may be one. */
static bool may_rename(struct bytes piece, void *unused) {
    const char *end = piece.data + piece.size;
    (void)unused;
    for (const char *at = piece.data; (at = memchr(at, '#', (size_t)(end - at)));) {
        at = skip_blanks(at + 1, end);
        if (at < end && strchr("0123456789/\\\f\v", *at))
            return true;
        if (end - at >= 2 && at[0] == 'l' && (at[1] == 'i' || at[1] == '\\'))
            return true;
    }
    return bytes_contain(piece, "%:");
}

/* gcc knows such a header again by a checksum, which it keeps in a precompiled header. */
static bool may_be_once_only(struct bytes piece, void *unused) {
    (void)unused;
    return (bytes_contain(piece, "ragma") && bytes_contain(piece, "once")) ||
           bytes_contain(piece, "#import");
}

static bool has_text(const struct fact *fact, bool (*search)(struct bytes piece, void *unused)) {
    enum { LONGEST_DIRECTIVE = 256 };
    int fd = open_as_read(fact);
    bool found = fd < 0 || search_file(fd, LONGEST_DIRECTIVE, search, NULL);
    close_fd(&fd);
    return found;
}

/* Debug information then has only the rest of the name. */
static bool is_mapped_within_name(const struct step *step, const struct fact *fact) {
    const char *name = path_name(fact->path);
    FOR_ARGUMENTS (map, &step->command) {
        if (!(map->option->traits & TRAIT_MAPS_DEBUG))
            continue;
        const char *old = arena_copy(step->arena, map->value, strcspn(map->value, "="));
        if (*path_name(old) && after_prefix(name, path_name(old)) &&
            !after_prefix(fact->path, arena_concat(step->arena, old, "/")))
            return true;
    }
    return false;
}

static bool is_precompiled(int output) {
    char magic[4] = "";
    size_t got;
    return !read_at(output, magic, sizeof magic, 0, &got) || !memcmp(magic, "CPCH", sizeof magic) ||
           !memcmp(magic, "gpch", sizeof magic);
}

/* Some releases of hipcc print an empty line. */
static bool has_printed(const struct finished_run *run) {
    uint64_t size = run->capture->channels[STREAM_OUT].size;
    return size > 1 || (size && *capture_text(run->capture, STREAM_OUT, 1).data != '\n');
}

/* What in a result may depend on a comment. */
struct uses {
    bool messages, checksums, clang_ast, gcc_pch;
};

/* Returns false if any file may be affected. */
static bool find_uses(const struct step *step, const struct finished_run *run, struct uses *uses) {
    const struct recording *recording = &run->report->recording;
    uses->messages = run->capture->channels[STREAM_ERR].size;
    uses->checksums = run_used(run, PROGRAM_HASHES_SOURCES) && step_has(step, TRAIT_DEBUG);
    FOR_FACTS (fact, recording) {
        if (!fact_has_content(fact))
            continue;
        uses->gcc_pch |= fact->content.kind == CONTENT_GCC_PCH;
        uses->clang_ast |= fact->content.kind == CONTENT_CLANG_AST;
        if (fact->content.kind != CONTENT_GCC_PCH && fact->content.kind != CONTENT_CLANG_AST &&
            matches_any(path_name(fact->path), "*.gch *.pch *.pcm *.gcm"))
            return false;
    }
    for (size_t i = 0; i < recording->effect_count; i++) {
        int fd = run->effect_fds[i];
        if (fd >= 0 && (is_precompiled(fd) || gpu_keeps_offsets(step, fd) ||
                        (uses->checksums &&
                         (step->command.mode != MODE_OBJECT || hashing_hides_paths(step, fd)))))
            return false;
    }
    /* clang's assembler is not a program of its own, whose reading could be told apart. */
    return !step_has(step, TRAIT_COMMENTS) && !step_has(step, TRAIT_MACROS) && !has_printed(run) &&
           !recording_writes(recording, "*.gch *.pch *.pcm *.gcm") &&
           !recording_has_mark(recording, MARK_READS_COMMENTS, true) &&
           !(run_used(run, PROGRAM_INTEGRATED) && recording_has_mark(recording, MARK_EMBEDS, true));
}

static void strike_named(const struct finished_run *run, struct uses uses,
                         struct candidates *candidates) {
    const struct recording *recording = &run->report->recording;
    for (size_t i = 0; uses.checksums && i < recording->effect_count; i++)
        if (run->effect_fds[i] >= 0 && recording->effects[i].role != OUTPUT_DEPENDENCIES)
            strike_named_in(candidates, run->effect_fds[i]);
    FOR_FACTS (fact, recording)
        if (candidates->count && fact_has_content(fact) &&
            fact->content.kind == CONTENT_CLANG_AST) {
            int fd = open_as_read(fact);
            strike_named_in(candidates, fd);
            close_fd(&fd);
        }
}

void comments_allow_edits(const struct step *step, const struct finished_run *run,
                          struct constraints *constraints) {
    struct recording *recording = &run->report->recording;
    struct uses uses = {0};
    if (!find_uses(step, run, &uses))
        return;
    struct candidates candidates = {
        .items = ARENA_NEW(step->arena, struct candidate, recording->fact_count)};
    bool goes_by_name = uses.messages || uses.checksums || uses.clang_ast;
    FOR_FACTS (fact, recording) {
        if (!fact_has_content(fact) || (fact->asks & (ASK_VERBATIM | ASK_RUN | ASK_TIME)) ||
            is_system_path(fact->path) ||
            (run_used(run, PROGRAM_INTEGRATED) && !extension_is_usual(fact->path)))
            continue;
        bool is_text = fact->content.kind == CONTENT_TEXT;
        if (uses.gcc_pch && (!is_text || has_text(fact, may_be_once_only)))
            continue;
        if (!goes_by_name)
            fact->asks |= ASK_OUTLINE;
        else if (is_text && is_plain_name(path_name(fact->path)) &&
                 !(uses.checksums && is_mapped_within_name(step, fact)))
            add_candidate(&candidates, fact);
    }
    strike_named(run, uses, &candidates);
    struct bytes messages = capture_text(run->capture, STREAM_ERR, MESSAGES_LIMIT);
    struct quoting *quoting = quoting_begin(step, messages);
    for (size_t i = 0; messages.size < MESSAGES_LIMIT && i < candidates.count; i++) {
        struct fact *fact = candidates.items[i].fact;
        if (!has_text(fact, may_rename) && quoting_add(quoting, fact))
            fact->asks |= ASK_OUTLINE;
    }
    constraints->quoted = quoting_finish(quoting);
}
