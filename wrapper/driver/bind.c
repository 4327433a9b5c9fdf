#include "wrapper/driver/bind.h"

#include "cache/util/paths.h"
#include "wrapper/command/nvcc.h"
#include "wrapper/driver/hashing.h"
#include "wrapper/driver/proof.h"
#include "wrapper/driver/roots.h"
#include "wrapper/run/failure.h"
#include "wrapper/run/mentions.h"

#include <stdlib.h>

enum { TEXT_LIMIT = 4 << 20 };

struct binding {
    const struct step *step;
    const struct result *result;
    struct findings *findings;
    struct terms *terms;
    bool predictable; /* Only known programs ran, and nothing gave them flags behind our back. */
    bool precompiled; /* It reads or writes a compiler's own memory image. */
    bool has_text;
};

void drop_unasked(struct findings *findings) {
    size_t kept = 0;
    FOR_FACTS (fact, findings) {
        if (fact->asks)
            findings->facts[kept++] = *fact;
    }
    findings->fact_count = kept;
}

bool findings_have_mark(const struct findings *findings, enum mark mark, bool system_too) {
    FOR_FACTS (fact, findings) {
        if ((fact->content.marks & mark) && (system_too || !is_system_path(fact->path)))
            return true;
    }
    return false;
}

static bool reads(const struct binding *binding, const char *names) {
    FOR_FACTS (fact, binding->findings) {
        if (fact_has_content(fact) && matches_any(path_name(fact->path), names))
            return true;
    }
    return false;
}

static bool reads_kind(const struct binding *binding, enum content_kind kind) {
    FOR_FACTS (fact, binding->findings) {
        if (fact_has_content(fact) && fact->content.kind == kind)
            return true;
    }
    return false;
}

static bool writes(const struct binding *binding, const char *names) {
    for (size_t i = 0; i < binding->findings->effect_count; i++)
        if (matches_any(path_name(binding->findings->effects[i].path), names))
            return true;
    return false;
}

static bool writes_clang_ast(const struct binding *binding) {
    for (size_t i = 0; i < binding->findings->effect_count; i++) {
        char magic[4] = "";
        size_t got;
        int fd = binding->result->effect_fds[i];
        if (fd >= 0 && read_at(fd, magic, sizeof magic, 0, &got) && !memcmp(magic, "CPCH", 4))
            return true;
    }
    return writes(binding, "*.pch *.pcm");
}

static void pin_times(const struct binding *binding) {
    FOR_FACTS (fact, binding->findings) {
        if (fact->kind == FACT_FILE && (fact->asks & (ASK_STAT | ASK_READ)) &&
            !(fact->asks & ASK_RUN) && fact->content.kind != CONTENT_CLANG_AST)
            fact->asks |= ASK_TIME;
    }
}

static bool bind_clock(const struct binding *binding, struct refusal *refusal) {
    const struct step *step = binding->step;
    unsigned readers = binding->result->report->sightings.clock_readers;
    bool only_gcc = readers == 1U << PROGRAM_GCC_PROPER && binding->predictable;
    /* Linkers date some formats by it; and only glibc is known to show a look at the calendar. */
    if (readers || step->command.mode == MODE_LINK || step->opaque || !reads(binding, "libc.so.6"))
        terms_tie(binding->terms, step, TIE_EPOCH);
    if (!readers)
        return true;
    /* gcc then takes the date from the variable, but __TIMESTAMP__ still from the mtime. */
    const char *epoch = getenv("SOURCE_DATE_EPOCH");
    if (only_gcc && epoch && *epoch) {
        pin_times(binding);
        return true;
    }
    /* gcc notes in a module when it was built, which nothing reads. */
    return (only_gcc && writes(binding, "*.gcm") && proof_of_timelessness(step)) ||
           refuse(refusal, REASON_CLOCK, NULL);
}

static bool is_preloaded(const char *name) {
    const char *lists[] = {getenv("LD_PRELOAD"), getenv("LD_AUDIT")};
    return (lists[0] && strstr(lists[0], name)) || (lists[1] && strstr(lists[1], name));
}

static bool is_named_by_flag(const struct step *step, const char *name) {
    FOR_ARGUMENTS (argument, &step->command) {
        if ((argument->option->traits & TRAIT_SCRIPTED) && strstr(argument->value, name))
            return true;
    }
    return false;
}

/* Specs, plugins and preloaded libraries act inside known programs, so only their text can tell.
 * What is preloaded into every program, such as an allocator, has its own uses for the clock. */
static unsigned influences_inside(const struct binding *binding) {
    const struct step *step = binding->step;
    const unsigned steady = (1U << INFLUENCE_CLOCK) - 1;
    unsigned found = 0;
    FOR_FACTS (fact, binding->findings) {
        const char *name = path_name(fact->path);
        if (!fact_has_content(fact) || (fact->asks & ASK_RUN))
            continue;
        bool is_named = step_has(step, TRAIT_SCRIPTED) && is_named_by_flag(step, name);
        if (is_named || is_preloaded(name) || matches_any(name, "specs *.specs"))
            found |= mentions_in_file(&step->store->memo, fact->path) |
                     (mentions_of_functions(fact->path) & (is_named ? ~0U : steady));
    }
    return found;
}

static bool bind_influences(const struct binding *binding, struct refusal *refusal) {
    const struct sightings *sightings = &binding->result->report->sightings;
    unsigned influences = sightings->influences |
                          (sightings->read_environment ? INFLUENCES_OF_VARIABLES : 0) |
                          (binding->predictable ? 0 : influences_inside(binding));
    if (influences & (1U << INFLUENCE_CLOCK))
        return refuse(refusal, REASON_CLOCK, "in a script or an unknown program");
    if (influences >= 1U << INFLUENCE_RANDOM)
        return refuse(refusal, REASON_CHANCE,
                      influences & (1U << INFLUENCE_RANDOM) ? "a random number"
                      : influences & (1U << INFLUENCE_PID)  ? "a process id"
                                                            : "the kernel's figures of the moment");
    for (int influence = 0; influence < INFLUENCE_CLOCK; influence++)
        if (influences & (1U << influence))
            terms_tie(binding->terms, binding->step, (enum tie)(TIE_PATH + influence));
    return true;
}

static bool bind_failure(const struct binding *binding, struct refusal *refusal) {
    const struct result *result = binding->result;
    struct bytes text = capture_text(result->capture, STREAM_ERR, TEXT_LIMIT);
    enum failure failure = failure_of(binding->step->arena, result->report->wait_status, text);
    if (failure == FAILURE_CRASH || failure == FAILURE_STARVED || failure == FAILURE_OBSTRUCTED)
        return refuse(refusal, REASON_CRASH, NULL);
    /* Translated messages cannot be told apart. */
    if (failure == FAILURE_UNCLEAR ||
        (failure &&
         (text.size == TEXT_LIMIT || reads(binding, "*.mo") || failure_may_be_circumstantial())))
        return refuse(refusal, REASON_FAILURE, NULL);
    return true;
}

/* Other messages are about the command line, and may quote it or follow its order. */
static bool is_about_sources(const struct binding *binding, struct bytes text) {
    struct arena *arena = binding->step->arena;
    struct strvec lines = diagnostic_lines(arena, text);
    struct table files = {0};
    if (!text.size)
        return true;
    FOR_FACTS (fact, binding->findings) {
        if (fact_has_content(fact) && !(fact->asks & ASK_RUN))
            table_put(arena, &files, bytes_of(fact->path), fact);
    }
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *colon = strchr(line, ':');
        bool is_quoted = i + 1 < lines.count && strchr(lines.items[i + 1], '^');
        if (colon && *line != ' ' && !is_quoted && !after_prefix(line, "In ") &&
            !table_get(&files, (struct bytes){line, (size_t)(colon - line)}))
            return false;
    }
    return text.size < TEXT_LIMIT && !bytes_contain(text, "<command");
}

static bool output_contains(const struct binding *binding, size_t effect, const char *text) {
    int fd = binding->result->effect_fds[effect];
    return fd >= 0 && file_contains(fd, text);
}

static enum dependency_style find_style(const struct binding *binding, size_t effect) {
    const struct step *step = binding->step;
    enum dependency_style style =
        result_ran(binding->result, PROGRAM_CLANG) ? STYLE_CLANG : STYLE_GCC;
    size_t size = binding->findings->effects[effect].blob.size;
    char *data = arena_alloc(step->arena, size < TEXT_LIMIT ? size : 0);
    struct bytes again;
    bool reproduced = size < TEXT_LIMIT &&
                      read_at(binding->result->effect_fds[effect], data, size, 0, &size) &&
                      dependencies_rewrite(step->arena, (struct bytes){data, size}, style,
                                           step->names.targets, step->roots, step->roots, &again) &&
                      again.size == size && !memcmp(again.data, data, size);
    return reproduced ? style : STYLE_UNKNOWN;
}

/* Returns whether the result would be the same under other output names. */
static bool assign_roles(const struct binding *binding) {
    const struct step *step = binding->step;
    const struct names *names = &step->names;
    bool free = true;
    for (size_t i = 0; names->main && i < binding->findings->effect_count; i++) {
        struct effect *effect = &binding->findings->effects[i];
        if (effect->kind == EFFECT_WRITE && !strcmp(effect->path, names->main)) {
            effect->role = OUTPUT_MAIN;
            /* CodeView records the object's name. */
            free &= !step_has(step, TRAIT_DEBUG) || !output_contains(binding, i, ".debug$S");
        } else if (effect->kind == EFFECT_WRITE && names->dependencies &&
                   !strcmp(effect->path, names->dependencies) &&
                   (binding->terms->dependency_style = find_style(binding, i))) {
            effect->role = OUTPUT_DEPENDENCIES;
            binding->terms->dependency_targets = names->targets;
        } else {
            free = false;
        }
    }
    return free;
}

/* Response files are in the key by their words. Returns false if one changed in between. */
static bool forget_response_files(const struct binding *binding, bool forget) {
    const struct step *step = binding->step;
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
    FOR_FACTS (fact, binding->findings) {
        const struct digest *digest = table_get(&digests, bytes_of(fact->path));
        if (digest && fact_has_content(fact) && !digest_equal(fact->content.digest, *digest))
            return false;
        if ((digest && forget) || (step->response_file && !strcmp(fact->path, step->response_file)))
            fact->asks = 0;
    }
    drop_unasked(binding->findings);
    return true;
}

static void allow_comment_edits(const struct binding *binding) {
    const struct step *step = binding->step;
    bool is_clang = result_ran(binding->result, PROGRAM_CLANG);
    /* clang's debug information has a checksum of each file; and its assembler is not a program of
     * its own, whose reading could be told apart. */
    if (step_has(step, TRAIT_COMMENTS) || step_has(step, TRAIT_MACROS) ||
        findings_have_mark(binding->findings, MARK_READS_COMMENTS, true) ||
        (is_clang &&
         (step_has(step, TRAIT_DEBUG) || findings_have_mark(binding->findings, MARK_EMBEDS, true))))
        return;
    FOR_FACTS (fact, binding->findings) {
        const char *extension = path_extension(fact->path);
        if (fact_has_content(fact) && !(fact->asks & (ASK_VERBATIM | ASK_RUN | ASK_TIME)) &&
            !is_system_path(fact->path) &&
            (!is_clang ||
             matches_any(extension, ".c .cc .cpp .cxx .c++ .C .h .hh .hpp .hxx .inl .tcc")))
            fact->asks |= ASK_OUTLINE;
    }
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
static void note_searches(const struct binding *binding) {
    const struct step *step = binding->step;
    struct arena *arena = step->arena;
    const char *folders = program_search_path(),
               *own_folder = path_parent(arena, step->compiler.path);
    struct table on_path = survey_path(arena, folders), noted = {0};
    FOR_FACTS (fact, binding->findings) {
        const char *name = path_name(fact->path);
        const char *folder =
            fact->asks & (ASK_STAT | ASK_CAN_RUN) && *name ? path_parent(arena, fact->path) : NULL;
        const bool *may_be_first = folder ? table_get(&on_path, bytes_of(folder)) : NULL;
        if (!may_be_first || (!*may_be_first && fact->kind != FACT_ABSENT && binding->predictable))
            continue;
        /* The compiler's own name was sought when the key was made. */
        if (!table_get(&noted, bytes_of(name)) && strcmp(name, step->compiler.name) != 0) {
            const char *found = program_search(arena, name, folders, NULL, NULL);
            table_put(arena, &noted, bytes_of(name), arena);
            strvec_push(arena, &binding->terms->searches, name);
            strvec_push(arena, &binding->terms->searches, found ? found : "");
        }
        if (fact->kind == FACT_ABSENT && (fact->asks & ASK_CAN_RUN) &&
            strcmp(folder, own_folder) != 0)
            fact->asks = 0;
    }
    drop_unasked(binding->findings);
}

static void bind_surroundings(const struct binding *binding) {
    const struct step *step = binding->step;
    const struct capture *capture = binding->result->capture;
    struct terms *terms = binding->terms;
    bool offloads = result_ran(binding->result, PROGRAM_OFFLOAD),
         is_nvcc = nvcc_is_named(step->compiler.path);
    if (offloads && is_nvcc)
        terms_tie(terms, step, TIE_NVCC_ENVIRONMENT);
    if (!binding->predictable || (offloads && !is_nvcc) ||
        binding->result->report->sightings.read_environment)
        terms_tie(terms, step, TIE_ENVIRONMENT);
    if (!binding->predictable || capture->channels[STREAM_ERR].size ||
        (binding->has_text && step->opaque))
        terms_tie(terms, step, TIE_DISPLAY);
    if (!binding->predictable || (capture->channels[STREAM_ERR].size &&
                                  (capture->merged || capture->channels[STREAM_OUT].size)))
        terms_tie(terms, step, TIE_MERGING);
    if (!binding->predictable || step->command.native ||
        binding->result->report->sightings.read_processor)
        terms_tie(terms, step, TIE_PROCESSOR);
    if (step->names.main && step_has(step, TRAIT_DEBUG) &&
        !result_ran(binding->result, PROGRAM_CLANG))
        terms_tie(terms, step, TIE_SEED);
    note_searches(binding);
}

bool bind_result(const struct step *step, const struct result *result, struct terms *terms,
                 struct refusal *refusal) {
    const struct channel *channels = result->capture->channels;
    struct binding binding = {step,
                              result,
                              &result->report->findings,
                              terms,
                              false,
                              false,
                              channels[STREAM_OUT].size || channels[STREAM_ERR].size};
    *terms = (struct terms){.roots = step->roots,
                            .root_flags = arena_alloc(step->arena, step->roots.count),
                            .defines = step->defines,
                            .recipe = terms_recipe(step)};
    binding.predictable = !result_ran(result, PROGRAM_UNKNOWN) && !step_has(step, TRAIT_SCRIPTED) &&
                          !step->environment.preloads && !reads(&binding, "specs *.specs *.cfg");
    /* clang records the mtimes of a precompiled file's sources, and checks them. */
    bool has_clang_ast = reads_kind(&binding, CONTENT_CLANG_AST) ||
                         (result_ran(result, PROGRAM_CLANG) && writes_clang_ast(&binding));
    binding.precompiled = has_clang_ast || reads_kind(&binding, CONTENT_GCC_PCH) ||
                          reads(&binding, "*.gch *.pch *.pcm *.gcm");
    if (!bind_failure(&binding, refusal) || !bind_clock(&binding, refusal) ||
        !bind_influences(&binding, refusal))
        return false;
    if (has_clang_ast || findings_have_mark(binding.findings, MARK_DATES, true))
        pin_times(&binding);

    bool rigid = !binding.predictable || step->opaque || result_ran(result, PROGRAM_OFFLOAD);
    bool names_are_free = assign_roles(&binding);
    bool about_sources =
        is_about_sources(&binding, capture_text(result->capture, STREAM_ERR, TEXT_LIMIT));
    /* After #line, gcc quotes a file that the preprocessor never read. */
    if (!about_sources && result->report->sightings.partial)
        return refuse(refusal, REASON_NOT_PLAIN, "a diagnostic is about none of its sources");
    bool as_typed = rigid || !names_are_free || !report_succeeded(result->report) || !about_sources;
    if (as_typed)
        terms_tie(terms, step, TIE_SPELLING);
    if (!forget_response_files(&binding, !as_typed))
        return refuse(refusal, REASON_INPUT_CHANGED, "a response file");
    if (!hashing_pin_inodes(step, result, refusal))
        return false;
    bind_surroundings(&binding);
    bind_places(step, result, rigid || binding.precompiled, terms);

    /* A diagnostic can quote a comment, or suggest the name of a macro. */
    if (!as_typed && !binding.precompiled && !binding.has_text && step_is_plain_compile(step)) {
        terms->ignores_unused_macros = !step_has(step, TRAIT_MACROS);
        allow_comment_edits(&binding);
    }
    return true;
}
