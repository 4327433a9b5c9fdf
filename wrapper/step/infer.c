#include "wrapper/step/infer.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/compiler/failure.h"
#include "wrapper/compiler/nvcc_stages.h"
#include "wrapper/step/added_flags.h"
#include "wrapper/step/comments.h"
#include "wrapper/step/gpu.h"
#include "wrapper/step/hashing.h"
#include "wrapper/step/hipcc.h"
#include "wrapper/step/places.h"

#include <fcntl.h>
#include <stdlib.h>

enum { TEXT_LIMIT = 4 << 20 };

struct inference {
    const struct step *step;
    const struct finished_run *run;
    struct recording *recording;
    struct constraints *constraints;
    bool predictable; /* Only known programs ran, and nothing gave them flags behind our back. */
    bool precompiled; /* It reads or writes a compiler's own memory image. */
    bool has_text;
};

void drop_unasked(struct recording *recording) {
    size_t kept = 0;
    FOR_FACTS (fact, recording)
        if (fact->asks)
            recording->facts[kept++] = *fact;
    recording->fact_count = kept;
}

bool recording_has_mark(const struct recording *recording, enum mark mark, bool system_too) {
    FOR_FACTS (fact, recording)
        if ((fact->content.marks & mark) && (system_too || !is_system_path(fact->path)))
            return true;
    return false;
}

bool recording_reads(const struct recording *recording, const char *names) {
    FOR_FACTS (fact, recording)
        if (fact_has_content(fact) && matches_any(path_name(fact->path), names))
            return true;
    return false;
}

bool recording_writes(const struct recording *recording, const char *names) {
    for (size_t i = 0; i < recording->effect_count; i++)
        if (matches_any(path_name(recording->effects[i].path), names))
            return true;
    return false;
}

int open_as_read(const struct fact *fact) {
    struct stat status;
    struct digest digest;
    int fd = open_regular(AT_FDCWD, fact->path, &status);
    if (fd >= 0 && !fact_keeps_stamp(fact, fd) &&
        !(digest_file(fd, &digest) && digest_equal(digest, fact->content.digest)))
        close_fd(&fd);
    return fd;
}

static bool reads(const struct inference *infer, const char *names) {
    return recording_reads(infer->recording, names);
}

static bool reads_kind(const struct inference *infer, enum content_kind kind) {
    FOR_FACTS (fact, infer->recording)
        if (fact_has_content(fact) && fact->content.kind == kind)
            return true;
    return false;
}

static bool infer_from_failure(const struct inference *infer, struct bypass *bypass) {
    const struct finished_run *run = infer->run;
    struct bytes text = capture_text(run->capture, STREAM_ERR, TEXT_LIMIT);
    enum failure failure = failure_of(infer->step->arena, run->report->wait_status, text);
    if (failure == FAILURE_CRASH || failure == FAILURE_STARVED || failure == FAILURE_OBSTRUCTED)
        return refuse(bypass, REASON_CRASH, NULL);
    /* Translated messages cannot be told apart. */
    if (failure == FAILURE_UNCLEAR ||
        (failure &&
         (text.size == TEXT_LIMIT || reads(infer, "*.mo") || failure_may_be_circumstantial())))
        return refuse(bypass, REASON_FAILURE, NULL);
    return true;
}

/* Other messages are about the command line, and may quote it or follow its order. */
static bool is_about_sources(const struct inference *infer, struct bytes text) {
    struct arena *arena = infer->step->arena;
    struct strvec lines = diagnostic_lines(arena, text);
    struct table files = {0};
    if (!text.size)
        return true;
    FOR_FACTS (fact, infer->recording)
        if (fact_has_content(fact) && !(fact->asks & ASK_RUN))
            table_put(arena, &files, bytes_of(fact->path), fact);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *colon = strchr(line, ':');
        bool is_quoted = i + 1 < lines.count && strchr(lines.items[i + 1], '^');
        if (colon && *line != ' ' && !is_quoted && !after_prefix(line, "In ") &&
            !table_get(&files, (struct bytes){line, (size_t)(colon - line)}))
            return false;
    }
    return text.size < TEXT_LIMIT && !bytes_contain(text, "<command");
}

static enum dependency_style find_style(const struct inference *infer, size_t effect) {
    const struct step *step = infer->step;
    enum dependency_style style =
        run_used(infer->run, PROGRAM_WIDE_DEPENDENCIES) ? STYLE_CLANG : STYLE_GCC;
    size_t size = infer->recording->effects[effect].blob.size;
    char *data = arena_alloc(step->arena, size < TEXT_LIMIT ? size : 0);
    struct bytes again;
    bool reproduced = size < TEXT_LIMIT &&
                      read_at(infer->run->effect_fds[effect], data, size, 0, &size) &&
                      dependencies_rewrite(step->arena, (struct bytes){data, size}, style,
                                           step->names.targets, step->roots, step->roots, &again) &&
                      again.size == size && !memcmp(again.data, data, size);
    return reproduced ? style : STYLE_UNKNOWN;
}

/* Returns whether the result would be the same under other output names. */
static bool assign_roles(const struct inference *infer) {
    const struct step *step = infer->step;
    const struct names *names = &step->names;
    /* An object may name its other outputs, even where it holds them itself. */
    bool free = !names->main || !step_has(step, TRAIT_SIDE_OUTPUT);
    for (size_t i = 0; names->main && i < infer->recording->effect_count; i++) {
        struct effect *effect = &infer->recording->effects[i];
        if (effect->kind == EFFECT_WRITE && !strcmp(effect->path, names->main)) {
            int fd = infer->run->effect_fds[i];
            effect->role = OUTPUT_MAIN;
            /* CodeView records the object's name. */
            free &= !step_has(step, TRAIT_DEBUG) || !(fd >= 0 && file_contains(fd, ".debug$S"));
            free &= !hashing_is_gcc_lto(step, infer->run);
        } else if (effect->kind == EFFECT_WRITE && names->dependencies &&
                   !strcmp(effect->path, names->dependencies) &&
                   (infer->constraints->dependency_style = find_style(infer, i))) {
            effect->role = OUTPUT_DEPENDENCIES;
            infer->constraints->dependency_targets = names->targets;
        } else if (!step_is_side_output(step, effect->path)) {
            free = false;
        }
    }
    return free;
}

/* Response files are in the key by their words. Returns false if one changed in between. */
static bool forget_response_files(const struct inference *infer, bool forget) {
    const struct step *step = infer->step;
    const struct expansion *expansion = &step->command.expansion;
    struct table digests = {0};
    for (size_t i = 0; i < expansion->file_count; i++) {
        struct response_file *file = &expansion->files[i];
        const char *spellings[] = {file->path, path_join(step->arena, step->cwd, file->path)};
        for (size_t j = 0; j < COUNT(spellings); j++) {
            const struct digest *earlier = table_get(&digests, bytes_of(spellings[j]));
            if (earlier && !digest_equal(*earlier, file->digest))
                return false;
            table_put(step->arena, &digests, bytes_of(spellings[j]), &file->digest);
        }
    }
    FOR_FACTS (fact, infer->recording) {
        const struct digest *digest = table_get(&digests, bytes_of(fact->path));
        if (digest && fact_has_content(fact) && !digest_equal(fact->content.digest, *digest))
            return false;
        if ((digest && forget) || (step->response_file && !strcmp(fact->path, step->response_file)))
            fact->asks = 0;
    }
    drop_unasked(infer->recording);
    return true;
}

/* A host compiler resolves its source's path, to see that it is not the output's. */
static void forget_way_to_stage(const struct inference *infer) {
    const struct step_stage *stage = infer->step->stage;
    FOR_FACTS (fact, infer->recording)
        if (!strcmp(fact->path, stage->folder) ||
            (!(fact->asks & ASK_READ) && (path_below(fact->path, stage->real_folder) ||
                                          path_below(stage->real_folder, fact->path))))
            fact->asks = 0;
    drop_unasked(infer->recording);
}

/* For each of PATH's folders: whether a search may find a program there without having tried
 * another folder in vain. Some searches pass over folders that are relative or missing. */
static struct table survey_path(struct arena *arena, const char *folders) {
    struct strvec list = strvec_split(arena, folders, ':');
    struct table on_path = {0};
    bool may_be_first = true;
    for (size_t i = 0; i < list.count; i++) {
        const char *inside = path_join(arena, *list.items[i] ? list.items[i] : ".", "x");
        const char *folder = path_parent(arena, inside);
        struct stat status;
        if (!table_get(&on_path, bytes_of(folder)))
            table_put(arena, &on_path, bytes_of(folder),
                      arena_copy(arena, &may_be_first, sizeof(bool)));
        if (may_be_first && *folder == '/' && stat(folder, &status) == 0 && S_ISDIR(status.st_mode))
            may_be_first = false;
    }
    return on_path;
}

/* PATH counts only by what it leads to, so its dead ends are no facts. A known program that goes
 * straight to a later folder, as nvcc does to its own, has not searched PATH at all. */
static void note_searches(const struct inference *infer) {
    const struct step *step = infer->step;
    struct arena *arena = step->arena;
    const char *own_folder = path_parent(arena, step->compiler.path);
    struct table on_path = survey_path(arena, program_search_path()), noted = {0};
    FOR_FACTS (fact, infer->recording) {
        const char *name = path_name(fact->path);
        const char *folder =
            fact->asks & (ASK_STAT | ASK_CAN_RUN) && *name ? path_parent(arena, fact->path) : NULL;
        const bool *may_be_first = folder ? table_get(&on_path, bytes_of(folder)) : NULL;
        if (!may_be_first || (!*may_be_first && fact->kind != FACT_ABSENT && infer->predictable))
            continue;
        /* The compiler's own name was sought when the key was made. */
        if (!table_get(&noted, bytes_of(name)) && strcmp(name, step->compiler.name) != 0) {
            table_put(arena, &noted, bytes_of(name), arena);
            ADD_WORDS(arena, &infer->constraints->searches, name, step_search(step, name));
        }
        if (fact->kind == FACT_ABSENT && (fact->asks & ASK_CAN_RUN) &&
            strcmp(folder, own_folder) != 0)
            fact->asks = 0;
    }
    drop_unasked(infer->recording);
}

static void infer_from_context(const struct inference *infer) {
    const struct step *step = infer->step;
    const struct capture *capture = infer->run->capture;
    struct constraints *constraints = infer->constraints;
    if (!infer->predictable || capture->channels[STREAM_ERR].size ||
        (infer->has_text && step->opaque))
        constraints_add(constraints, step, CONTEXT_DISPLAY);
    if (!infer->predictable || (capture->channels[STREAM_ERR].size &&
                                (capture->merged || capture->channels[STREAM_OUT].size)))
        constraints_add(constraints, step, CONTEXT_MERGING);
    if (!infer->predictable || step->command.native ||
        infer->run->report->observations.read_processor)
        constraints_add(constraints, step, CONTEXT_PROCESSOR);
    if (step->names.main && step_has(step, TRAIT_DEBUG) &&
        !run_used(infer->run, PROGRAM_OMITS_FLAGS))
        constraints_add(constraints, step, CONTEXT_SEED);
    if (reads(infer, "lto1"))
        constraints_add(constraints, step, CONTEXT_LTO_JOBS);
    note_searches(infer);
}

bool infer_constraints(const struct step *step, const struct finished_run *run,
                       struct constraints *constraints, struct bypass *bypass) {
    const struct channel *channels = run->capture->channels;
    struct inference infer = {step,
                              run,
                              &run->report->recording,
                              constraints,
                              false,
                              false,
                              channels[STREAM_OUT].size || channels[STREAM_ERR].size};
    *constraints = (struct constraints){.roots = step->roots,
                                        .root_flags = arena_alloc(step->arena, step->roots.count),
                                        .defines = step->defines,
                                        .key_fields = constraints_key_fields(step)};
    if (step->stage)
        forget_way_to_stage(&infer);
    harmless_allow_programs(step, run, constraints);
    struct strvec added = {0};
    bool ran_hipcc = hipcc_allow(step, run, constraints, &added);
    infer.step = step = added_flags_apply(step, run, added, constraints);
    if (run->report->observations.is_inferred && step->as_typed &&
        step->opaque != step->as_typed->opaque)
        return refuse(bypass, REASON_NOT_PLAIN, step->opaque);
    infer.predictable = !run_used(run, PROGRAM_UNKNOWN) && !step_has(step, TRAIT_SCRIPTED) &&
                        !step->environment.preloads;
    infer.precompiled = infer_times(step, run) || reads_kind(&infer, CONTENT_GCC_PCH) ||
                        reads(&infer, "*.gch *.pch *.pcm *.gcm");
    if (!infer_from_failure(&infer, bypass) ||
        !infer_from_clock(step, run, infer.predictable, constraints, bypass) ||
        !infer_from_unknown_code(step, run, infer.predictable, constraints, bypass))
        return false;

    bool stays = !infer.predictable || hashing_uses_offsets(step, run) || step->opaque ||
                 (run_used(run, PROGRAM_MULTI_PASS) && !step->command.is_for_gpus);
    enum id_use id_use = gpu_id_use(step, run);
    bool names_are_free = assign_roles(&infer);
    bool about_sources =
        is_about_sources(&infer, capture_text(run->capture, STREAM_ERR, TEXT_LIMIT));
    bool is_ordinary = !stays && names_are_free && report_succeeded(run->report);
    /* hipcc reads the words in ways of its own. */
    if (!is_ordinary || !about_sources || id_use || ran_hipcc)
        constraints_add(constraints, step,
                        !stays && !id_use && !step->fixed && !step->has_places && step->roots.count
                            ? CONTEXT_ROOTED_SPELLING
                            : CONTEXT_SPELLING);
    if (!forget_response_files(&infer, !(constraints->context & (1U << CONTEXT_SPELLING))))
        return refuse(bypass, REASON_INPUT_CHANGED, "a response file");
    if (!hashing_pin_inodes(step, run, bypass))
        return false;
    if (infer.predictable && !step_has(step, TRAIT_UNKNOWN) && !run_used(run, PROGRAM_MULTI_PASS))
        infer_twins(step, run);
    infer_from_context(&infer);
    ties_blame_run(step, run, (struct verdict){infer.predictable, stays, infer.precompiled, id_use},
                   constraints);
    infer_path_constraints(step, run, stays || infer.precompiled || id_use == ID_OF_PATH,
                           constraints);

    if (is_ordinary && (step_is_plain_compile(step) || gpu_is_plain_compile(step))) {
        /* A diagnostic can suggest the name of a macro. */
        constraints->ignores_unused_macros = !step->command.is_for_gpus && !infer.precompiled &&
                                             !infer.has_text && !step_has(step, TRAIT_MACROS);
        comments_allow_edits(step, run, constraints);
    } else if (run->report->observations.stages.count && infer.predictable && !infer.has_text &&
               report_succeeded(run->report) && !step->environment.opaque &&
               nvcc_drops_comments(step->arena, nvcc_all_words(step->arena, step->command.typed))) {
        comments_allow_edits(step, run, constraints);
    }
    return true;
}
