/* Works out whether a result would be the same at other places: see places.h.
 *
 * The compiler finds its own files through links whose text has a place in it. Each such fact
 * becomes a search, which holds wherever the link leads to the same spot in that checkout. What it
 * then reads lies under a root, and is checked there. That is wrong only if the path of a place
 * came from something that does not move with it, so each of those pins the place. */
#include "wrapper/step/infer.h"

#include "cache/trace/stamp.h"
#include "wrapper/mentions/binary.h"
#include "wrapper/step/hashing.h"
#include "wrapper/step/places.h"
#include "wrapper/step/roots.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

struct moving {
    const struct step *step;
    const struct finished_run *run;
    struct recording *recording;
    struct constraints *constraints;
};

static void pin(const struct moving *moving, size_t root, enum tie_cause cause,
                const char *subject) {
    moving->constraints->root_flags[root] |= ROOT_PINNED;
    ties_blame_pins(moving->step, moving->constraints, cause, subject);
}

/* Bazel's own caches take all of a checkout's sandboxes for one. */
static void pin_checkout(const struct moving *moving, enum tie_cause cause, const char *subject) {
    for (size_t i = 0; i < moving->step->roots.count; i++)
        if (!places_is_sandbox(moving->step, i))
            pin(moving, i, cause, subject);
}

static void add_search(const struct moving *moving, const char *name) {
    const struct step *step = moving->step;
    ADD_WORDS(step->arena, &moving->constraints->searches, name, step_search(step, name));
}

/* Makes the fact say nothing of its link's text. Fails if its path has changed since the step. */
static bool forget_link_text(const struct step *step, struct fact *fact) {
    struct fact same = *fact, rest = *fact;
    struct look look;
    rest.asks &= ~(unsigned)ASKS_OF_ENTRY;
    look_at(AT_FDCWD, fact->path, &look);
    if (!fact_learn(&step->store->memo, AT_FDCWD, fact->path, &look, &same) ||
        !fact_learn(&step->store->memo, AT_FDCWD, fact->path, &look, &rest) ||
        same.answer != fact->answer || rest.mtime_ns != fact->mtime_ns ||
        !digest_equal(rest.content.digest, fact->content.digest))
        return false;
    *fact = rest;
    fact->asks = rest.asks & ASKS_OF_TARGET ? rest.asks : 0;
    return true;
}

static void move_link(const struct moving *moving, struct fact *fact) {
    const struct step *step = moving->step;
    char text[PATH_MAX];
    ssize_t size = readlink(fact->path, text, sizeof text - 1);
    text[size > 0 ? size : 0] = '\0';
    bool enters = roots_index(step->roots, text) >= 0;
    /* Where such a link leads depends on where it lies. */
    bool climbs = *text != '/' && !is_system_path(fact->path) && strstr(text, "..");
    if (!enters && !climbs)
        return;
    add_search(moving, *fact->path == '/' ? places_hide(step, fact->path)
                                          : arena_concat(step->arena, "./", fact->path));
    if (enters && !forget_link_text(step, fact))
        pin_checkout(moving, TIE_RESOLVED, NULL);
}

/* The first place that lies below the folder, or -1. */
static int place_below(const struct step *step, const char *folder) {
    for (size_t i = 0; *folder == '/' && i < step->roots.count; i++)
        if (!places_is_sandbox(step, i) && path_below(step->roots.items[i], folder) &&
            strcmp(step->roots.items[i], folder) != 0)
            return (int)i;
    return -1;
}

/* The folders above a place are no facts of a step that only passes through them. But a script may
 * look for a file in each. */
static void look_above(const struct moving *moving, struct fact *fact) {
    const struct step *step = moving->step;
    if (*fact->path != '/' || roots_index(step->roots, fact->path) >= 0 ||
        is_system_path(fact->path))
        return;
    if (place_below(step, fact->path) >= 0 && !fact->is_link &&
        !(fact->asks & (ASK_READ | ASK_CAN_WRITE))) {
        fact->asks = 0;
        return;
    }
    const char *parent = path_parent(step->arena, fact->path);
    if (run_used(moving->run, PROGRAM_UNKNOWN) && parent[1] && place_below(step, parent) >= 0)
        pin_checkout(moving, TIE_ABSOLUTE_INPUT, fact->path);
}

static bool file_names(const struct step *step, const struct fact *fact, const char *place) {
    struct memo *memo = &step->store->memo;
    struct buffer key = {.arena = step->arena};
    struct stat status;
    bool has = true;
    put_digest(&key, fact->content.digest);
    put_string(&key, place);
    if (memo_get(memo, MEMO_HAS_NAME, buffer_bytes(&key), &has, sizeof has))
        return has;
    int fd = open_as_read(fact);
    if (fd < 0)
        return true;
    has = file_contains(fd, place);
    if (fstat(fd, &status) == 0 && status.st_size >= BINARY_WORTH_REMEMBERING)
        memo_put(memo, MEMO_HAS_NAME, buffer_bytes(&key), &has, sizeof has);
    close_fd(&fd);
    return has;
}

/* A field has only a digest of the value, so no place can be hidden in it. */
static bool is_compared(const struct moving *moving, const char *variable) {
    const char *field = environment_field(moving->step->arena, variable);
    bool found = strvec_has(moving->step->environment.words, field);
    for (int part = 0; part < CONTEXT_COUNT; part++)
        found |= strvec_has(moving->constraints->context_fields[part], field);
    return found;
}

/* The same file, macro or variable in another checkout would still lead to this one. */
static void find_fixed_mentions(const struct moving *moving, size_t root) {
    const struct step *step = moving->step;
    const char *place = step->roots.items[root];
    for (size_t i = 0; i < step->defines.count; i++)
        if (strstr(step->defines.items[i], place))
            pin(moving, root, TIE_NAMED_BY_WORD, step->defines.items[i] + 1);
    /* A key field has it only where the path could not be told from another. */
    if (count_containing(step->key_fields, place))
        pin(moving, root, TIE_PATH_AS_TYPED, NULL);
    struct strvec variables = step_variables(step);
    for (size_t i = 0; i < variables.count; i++)
        if (strstr(variables.items[i], place) && is_compared(moving, variables.items[i]))
            pin(moving, root, TIE_NAMED_BY_WORD,
                arena_copy(step->arena, variables.items[i], strcspn(variables.items[i], "=")));
    FOR_FACTS (fact, moving->recording)
        if (fact_has_content(fact) && !places_is_sandbox(step, root) &&
            !(moving->constraints->root_flags[root] & ROOT_PINNED) && file_names(step, fact, place))
            pin(moving, root, TIE_NAMED_BY_FILE, fact->path);
}

/* gcc spells a system header by its real path if that is the shorter. Then it matters how long the
 * path of the place is. */
static void note_lengths(const struct moving *moving) {
    const struct step *step = moving->step;
    struct arena *arena = step->arena;
    bool *matters = ARENA_NEW(arena, bool, step->roots.count);
    if (!run_used(moving->run, PROGRAM_RESOLVES_HEADERS) ||
        count_containing(step->command.expansion.words, "-fno-canonical-system-headers"))
        return;
    FOR_FACTS (fact, moving->recording) {
        if (!fact_has_content(fact) || fact->content.kind != CONTENT_TEXT ||
            is_system_path(fact->path))
            continue;
        const char *real = file_real_path(arena, fact->path);
        int root = roots_index(step->roots, real);
        if (root >= 0)
            matters[root] |= *fact->path == '/' ||
                             strlen(path_below(real, step->roots.items[root])) < strlen(fact->path);
    }
    for (size_t i = 0; i < step->roots.count; i++)
        if (matters[i] && !places_is_sandbox(step, i))
            add_search(moving, arena_concat(arena, places_hide(step, step->roots.items[i]), "/"));
}

/* Only a source that the compiler knows by an absolute path can put a place into a hash. */
static void note_sources(const struct moving *moving) {
    const struct step *step = moving->step;
    bool *has_sources = ARENA_NEW(step->arena, bool, step->roots.count);
    FOR_FACTS (fact, moving->recording) {
        int root = roots_index(step->roots, fact->path);
        if (root >= 0 && fact_has_content(fact) && fact->content.kind == CONTENT_TEXT &&
            !(fact->asks & ASK_RUN))
            has_sources[root] = true;
    }
    for (size_t i = 0; i < step->roots.count; i++)
        if (has_sources[i])
            moving->constraints->root_flags[i] |=
                hashing_root_flags(step, moving->run, step->roots.items[i]);
    ties_blame_pins(step, moving->constraints, TIE_HASH, NULL);
}

static void forget_temporary_files(const struct moving *moving) {
    const struct expansion *expansion = &moving->step->command.expansion;
    for (size_t i = 0; i < expansion->file_count; i++) {
        const char *path = expansion->files[i].path;
        if (!places_is_temporary(moving->step, path) || result_has_text(moving->run, path))
            continue;
        FOR_FACTS (fact, moving->recording)
            if (!strcmp(fact->path, path))
                fact->asks = 0;
    }
}

void infer_at_places(const struct step *step, const struct finished_run *run, bool stays,
                     struct constraints *constraints) {
    static const char precompiled[] = "*.gch *.pch *.pcm *.gcm";
    struct moving moving = {step, run, &run->report->recording, constraints};
    /* These have absolute paths where no search would find them. */
    if (recording_reads(moving.recording, precompiled) ||
        recording_writes(moving.recording, precompiled))
        pin_checkout(&moving, TIE_PRECOMPILED, NULL);
    if (!stays && command_compiles(&step->command))
        note_sources(&moving);
    forget_temporary_files(&moving);
    note_lengths(&moving);
    for (size_t i = 0; i < step->roots.count; i++)
        find_fixed_mentions(&moving, i);
    FOR_FACTS (fact, moving.recording) {
        if (fact->is_link && (fact->asks & ASKS_OF_ENTRY))
            move_link(&moving, fact);
        if (fact->asks)
            look_above(&moving, fact);
    }
}
