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
    if (enters && (strstr(text, "/..") || !forget_link_text(step, fact)))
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

static bool is_source(const struct fact *fact) {
    return fact_has_content(fact) && fact->content.kind == CONTENT_TEXT && !(fact->asks & ASK_RUN);
}

static bool is_outside(const struct step *step, const char *path) {
    return *path == '/' && roots_index(step->roots, path) < 0 && !is_system_path(path);
}

/* Whether the compiler read a source by an absolute path that is in the folder. */
static bool has_source_in(const struct moving *moving, const char *folder) {
    FOR_FACTS (fact, moving->recording)
        if (is_source(fact) && path_below(fact->path, folder))
            return true;
    return false;
}

/* An include that is sought from above a place can spell its way in. In another checkout it would
 * still lead to this one. */
static void search_from(const struct moving *moving, const char *folder, enum tie_cause cause,
                        const char *subject) {
    const struct step *step = moving->step;
    if (*folder != '/')
        return;
    folder = path_tidy(step->arena, "/", folder);
    for (size_t i = 0; roots_index(step->roots, folder) < 0 && i < step->roots.count; i++)
        if (!places_is_sandbox(step, i) && path_below(step->roots.items[i], folder) &&
            has_source_in(moving, step->roots.items[i]))
            pin(moving, i, cause, subject);
}

static void find_searches_from_above(const struct moving *moving) {
    const struct step *step = moving->step;
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_DIRECTORY)
            search_from(moving, argument->value, TIE_NAMED_BY_WORD,
                        step->command.expansion.words.items[argument->first]);
    FOR_STRINGS (name, STRINGS("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH",
                               "OBJCPLUS_INCLUDE_PATH")) {
        const char *value = step_variable(step, name);
        struct strvec folders = strvec_split(step->arena, value ? value : "", ':');
        for (size_t i = 0; i < folders.count; i++)
            search_from(moving, folders.items[i], TIE_NAMED_BY_WORD, name);
    }
    FOR_FACTS (fact, moving->recording)
        if (is_source(fact) && is_outside(step, fact->path))
            search_from(moving, path_parent(step->arena, fact->path), TIE_NAMED_BY_FILE,
                        fact->path);
}

/* gcc tidies a path that climbs out of a place, and then nothing shows that it moves with it. */
static void find_ways_out(const struct moving *moving) {
    const struct step *step = moving->step;
    bool may_climb = false;
    if (!run_used(moving->run, PROGRAM_RESOLVES_HEADERS))
        return;
    FOR_ARGUMENTS (argument, &step->command)
        may_climb |= roots_may_come_from(argument) && strstr(argument->value, "..");
    FOR_FACTS (fact, moving->recording)
        may_climb |= (fact->content.marks & (MARK_INCLUDES_PARENT | MARK_INCLUDES_ANY_PATH)) &&
                     (*fact->path != '/' || roots_index(step->roots, fact->path) >= 0);
    FOR_FACTS (fact, moving->recording)
        if (may_climb && is_source(fact) && (fact->asks & ASKS_OF_ENTRY) &&
            is_outside(step, fact->path))
            pin_checkout(moving, TIE_RESOLVED, NULL);
}

/* The folders above a place are no facts of a step that only passes through them. But a script may
 * look for a file in each. */
static void look_above(const struct moving *moving, struct fact *fact) {
    const struct step *step = moving->step;
    if (!is_outside(step, fact->path))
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
        if (root >= 0 && is_source(fact))
            has_sources[root] = true;
    }
    for (size_t i = 0; i < step->roots.count; i++)
        if (has_sources[i])
            moving->constraints->root_flags[i] |=
                hashing_root_flags(step, moving->run, step->roots.items[i]);
    ties_blame_pins(step, moving->constraints, TIE_HASH, NULL);
}

/* Whether a prefix map takes away the start of the place's path, and leaves the rest. */
static bool is_partly_mapped(const struct step *step, const char *place) {
    const struct strvec words = step->command.expansion.words;
    for (size_t i = 0; i < words.count; i++) {
        const char *map = strstr(words.items[i], "prefix-map=");
        map = map ? strchr(map, '=') + 1 : NULL;
        size_t length = map ? strcspn(map, "=") : 0;
        if (map && length < strlen(place) && !strncmp(map, place, length))
            return true;
    }
    return false;
}

/* The outputs are searched for each place, but some flags put a path there in another form, and an
 * unknown one may. */
static void find_unreadable_mentions(const struct moving *moving) {
    const struct step *step = moving->step;
    const struct strvec words = step->command.expansion.words;
    bool encodes = step_has(step, TRAIT_HASHES_PATHS) ||
                   (step->command.unknown && !step_family(step)->has_own_syntax) ||
                   count_matching(words, "*-flto* -dlto *-emit-llvm* *-fembed-bitcode* *-coverage "
                                         "*-f*coverage-* *-fprofile-* *-gsplit-dwarf*");
    /* nvcc resolves the source's path for these, and compresses device code. */
    if (run_used(moving->run, PROGRAM_MULTI_PASS) &&
        count_matching(words, "-G --device-debug -lineinfo --generate-line-info"))
        pin_checkout(moving, TIE_HASH, NULL);
    for (size_t i = 0; i < step->roots.count; i++) {
        const char *place = step->roots.items[i];
        if (!places_is_sandbox(step, i) && (encodes || is_partly_mapped(step, place)) &&
            (path_below(step_logical_cwd(step), place) || count_containing(words, place) ||
             has_source_in(moving, place)))
            pin(moving, i, TIE_HASH, NULL);
    }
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
    find_unreadable_mentions(&moving);
    find_searches_from_above(&moving);
    find_ways_out(&moving);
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
