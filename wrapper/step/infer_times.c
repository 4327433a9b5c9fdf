/* Works out whether a result depends on the clock, and on which files' mtimes. */
#include "wrapper/step/infer.h"

#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/step/clang_ast.h"
#include "wrapper/step/preprocessor_check.h"

#include <stdlib.h>

static bool may_be_dated(const struct fact *fact) {
    return fact->kind == FACT_FILE && (fact->asks & (ASK_STAT | ASK_READ)) &&
           !(fact->asks & ASK_RUN);
}

static void pin_sources(struct recording *recording) {
    FOR_FACTS (fact, recording)
        if (may_be_dated(fact) && fact->content.kind != CONTENT_CLANG_AST)
            fact->asks |= ASK_TIME;
}

/* The preprocessor can be asked about it, and would write no file. */
static bool can_be_asked(const struct step *step, bool makes_module) {
    const struct command *command = &step->command;
    return command->input_count == 1 && command_compiles(command) && step->stdin_fd < 0 &&
           !step_has(step, TRAIT_SIDE_OUTPUT) &&
           (!step->opaque ||
            (makes_module &&
             !count_matching(command->expansion.words,
                             "-Wp,-M* -Xpreprocessor -save-temps* -fdump-* -time*")));
}

bool infer_from_clock(const struct step *step, const struct finished_run *run, bool predictable,
                      struct constraints *constraints, struct bypass *bypass) {
    struct recording *recording = &run->report->recording;
    unsigned readers = run->report->observations.clock_readers;
    /* Linkers date some formats by it; and only glibc is known to show a look at the calendar. */
    if (readers || step->command.mode == MODE_LINK || step->opaque ||
        !recording_reads(recording, "libc.so.6"))
        constraints_add(constraints, step, CONTEXT_EPOCH);
    if (!readers)
        return true;
    if (readers != 1U << PROGRAM_OBEYS_EPOCH || !predictable)
        return refuse(bypass, REASON_CLOCK, NULL);
    const char *epoch = getenv("SOURCE_DATE_EPOCH");
    bool makes_module = recording_writes(recording, "*.gcm");
    bool can_ask = can_be_asked(step, makes_module);
    /* gcc then takes the date from the variable, but __TIMESTAMP__ still from the mtime. */
    if (epoch && *epoch) {
        if (!can_ask || preprocessor_may_expand(step, WORDS(step->arena, "__TIMESTAMP__")))
            pin_sources(recording);
        return true;
    }
    /* gcc notes in a module when it was built, which nothing reads. */
    return (makes_module && can_ask &&
            !preprocessor_may_expand(
                step, WORDS(step->arena, "__DATE__", "__TIME__", "__TIMESTAMP__"))) ||
           refuse(bypass, REASON_CLOCK, NULL);
}

/* What a step's precompiled files say of mtimes. */
struct dates {
    const struct step *step;
    struct dated_files files;
    bool has_ast;
    bool of_every_source; /* The mtime of any source may count. */
};

/* With -gmodules it is wrapped in an object, and only its name tells. */
static bool is_named_as_ast(const struct finished_run *run, const char *path) {
    return run_used(run, PROGRAM_WRITES_ASTS) && matches_any(path, "*.pch *.pcm *.gch");
}

static void add_input(struct dates *dates, const struct fact *fact) {
    int fd = open_as_read(fact);
    dates->has_ast = true;
    dates->of_every_source |= fd < 0 || !clang_ast_dates(dates->step->arena, fd, &dates->files);
    close_fd(&fd);
}

/* One that dates its sources also dates headers that only a module map names. */
static void add_output(struct dates *dates, int fd, bool is_named) {
    char magic[4] = "";
    size_t got, before = dates->files.count;
    if (fd < 0 ||
        !(is_named || (read_at(fd, magic, sizeof magic, 0, &got) && !memcmp(magic, "CPCH", 4))))
        return;
    dates->has_ast = true;
    dates->of_every_source |= !clang_ast_dates(dates->step->arena, fd, &dates->files);
    for (size_t i = before; i < dates->files.count; i++)
        dates->of_every_source |= dates->files.items[i].name != NULL;
}

/* A source counts by its name, even if its mtime is another now. A file that was reached under
 * another name, as through an overlay, counts if it has a listed size and mtime. */
static void pin_listed(const struct dates *dates, struct recording *recording) {
    struct arena *arena = dates->step->arena;
    struct table names = {0}, states = {0};
    for (size_t i = 0; i < dates->files.count; i++) {
        const struct dated_file *file = &dates->files.items[i];
        uint64_t state[] = {file->size, file->mtime};
        table_put(arena, &states, VARIABLE_BYTES(state), arena);
        if (file->name)
            table_put(arena, &names, bytes_of(path_name(file->name)), arena);
    }
    FOR_FACTS (fact, recording) {
        struct stat status = {0};
        if (!may_be_dated(fact))
            continue;
        bool is_there = stat(fact->path, &status) == 0;
        uint64_t state[] = {(uint64_t)status.st_size, (uint64_t)(fact->mtime_ns / NS_PER_SECOND)};
        /* An mtime of 0 is written as no mtime is. The cache of modules keeps its own dates. */
        if (!is_there || (uint64_t)status.st_mtim.tv_sec != state[1] || !state[1] ||
            has_suffix(fact->path, ".timestamp") || table_get(&states, VARIABLE_BYTES(state)) ||
            table_get(&names, bytes_of(path_name(fact->path))))
            fact->asks |= ASK_TIME;
    }
}

static void spare_response_files(const struct step *step, struct recording *recording) {
    const struct expansion *expansion = &step->command.expansion;
    FOR_FACTS (fact, recording)
        for (size_t i = 0; fact_has_content(fact) && i < expansion->file_count; i++)
            if (digest_equal(fact->content.digest, expansion->files[i].digest) &&
                !strcmp(path_name(fact->path), path_name(expansion->files[i].path)))
                fact->asks &= ~(unsigned)ASK_TIME;
}

struct mtime_search {
    struct table mtimes; /* In seconds. */
    uint32_t earliest, latest;
};

static bool has_mtime(struct bytes piece, void *context) {
    const struct mtime_search *search = context;
    for (size_t at = 0; at + sizeof(uint64_t) <= piece.size; at++) {
        uint64_t value;
        memcpy(&value, piece.data + at, sizeof value);
        if (value >= search->earliest && value <= search->latest &&
            table_get(&search->mtimes, VARIABLE_BYTES(value)))
            return true;
    }
    return false;
}

static bool may_be_linked(const struct fact *fact) {
    return may_be_dated(fact) && fact_has_content(fact) && fact->content.kind != CONTENT_TEXT &&
           !is_system_path(fact->path);
}

/* A Mach-O program may list its objects with their mtimes, which debuggers compare. */
static void pin_debug_map(const struct step *step, struct recording *recording, int output) {
    char magic[4] = "";
    size_t got;
    if (output < 0 || !read_at(output, magic, sizeof magic, 0, &got) ||
        (memcmp(magic + 1, "\xfa\xed\xfe", 3) != 0 && memcmp(magic, "\xca\xfe\xba", 3) != 0))
        return;
    struct mtime_search search = {.earliest = UINT32_MAX};
    FOR_FACTS (fact, recording) {
        uint64_t mtime = (uint32_t)(fact->mtime_ns / NS_PER_SECOND);
        if (!may_be_linked(fact))
            continue;
        table_put(step->arena, &search.mtimes, VARIABLE_BYTES(mtime), fact);
        search.earliest = mtime < search.earliest ? (uint32_t)mtime : search.earliest;
        search.latest = mtime > search.latest ? (uint32_t)mtime : search.latest;
    }
    bool has_narrow_values = *magic == '\xce';
    if (has_narrow_values || search_file(output, sizeof(uint64_t), has_mtime, &search))
        FOR_FACTS (fact, recording)
            fact->asks |= may_be_linked(fact) ? ASK_TIME : 0;
}

bool infer_times(const struct step *step, const struct finished_run *run) {
    struct recording *recording = &run->report->recording;
    const struct channel *out = &run->capture->channels[STREAM_OUT];
    struct dates dates = {.step = step};
    FOR_FACTS (fact, recording)
        if (fact_has_content(fact) &&
            (fact->content.kind == CONTENT_CLANG_AST ||
             (fact->content.kind == CONTENT_BINARY && is_named_as_ast(run, fact->path))))
            add_input(&dates, fact);
    if (run_used(run, PROGRAM_WRITES_ASTS)) {
        for (size_t i = 0; i < recording->effect_count; i++)
            add_output(&dates, run->effect_fds[i],
                       is_named_as_ast(run, recording->effects[i].path));
        add_output(&dates, out->size ? out->copy : -1, false);
    }
    for (size_t i = 0; step->command.mode == MODE_LINK && i < recording->effect_count; i++)
        pin_debug_map(step, recording, run->effect_fds[i]);
    /* The failure may be about any of them. */
    bool failed_on_dates = dates.files.count && !report_succeeded(run->report);
    FOR_FACTS (fact, recording)
        fact->asks |= failed_on_dates && may_be_dated(fact) ? ASK_TIME : 0;
    if (dates.of_every_source || recording_has_mark(recording, MARK_DATES, true) ||
        (dates.has_ast && count_containing(step->command.expansion.words, "-fbuild-session-file")))
        pin_sources(recording);
    if (dates.has_ast && !run_used(run, PROGRAM_UNKNOWN))
        spare_response_files(step, recording);
    if (dates.has_ast)
        pin_listed(&dates, recording);
    return dates.has_ast;
}

static bool may_include_once(struct bytes piece, void *is_system) {
    if (*(bool *)is_system)
        return bytes_contain(piece, "ragma once") || bytes_contain(piece, "\"once\"") ||
               bytes_contain(piece, "#import");
    return bytes_contain(piece, "once") || bytes_contain(piece, "import");
}

static bool gcc_may_compare_files(const struct step *step, const struct recording *recording) {
    enum { LONGEST_PHRASE = 16 };
    bool may = count_containing(step->command.expansion.words, "once");
    FOR_FACTS (fact, recording) {
        may |= fact->content.kind == CONTENT_GCC_PCH || has_suffix(fact->path, ".gcm");
        if (may || !fact_has_content(fact) || fact->content.kind != CONTENT_TEXT)
            continue;
        bool is_system = is_system_path(fact->path);
        int fd = open_as_read(fact);
        may = fd < 0 || search_file(fd, LONGEST_PHRASE, may_include_once, &is_system);
        close_fd(&fd);
    }
    return may;
}

void infer_twins(const struct step *step, const struct finished_run *run) {
    struct recording *recording = &run->report->recording;
    struct table first_with = {0};
    struct fact **twins = NULL;
    size_t count = 0;
    FOR_FACTS (fact, recording) {
        if (!fact_has_content(fact) || is_system_path(fact->path))
            continue;
        struct fact *first = table_get(&first_with, VARIABLE_BYTES(fact->content.digest));
        if (!first)
            table_put(step->arena, &first_with, VARIABLE_BYTES(fact->content.digest), fact);
        if (first && first->node != fact->node) {
            *ARENA_PUSH(step->arena, twins, count) = first;
            *ARENA_PUSH(step->arena, twins, count) = fact;
        }
    }
    bool is_clang_alone =
        run_used(run, PROGRAM_INTEGRATED) && !run_used(run, PROGRAM_RESOLVES_HEADERS);
    if (count && (is_clang_alone || !gcc_may_compare_files(step, recording)))
        while (count--)
            twins[count]->asks |= ASK_NO_TWINS;
}
