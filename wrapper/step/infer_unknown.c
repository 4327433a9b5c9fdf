/* The part of infer.h that concerns scripts, unknown programs and code that is loaded into known
 * ones: the variables and the hidden inputs that they may have used. */
#include "wrapper/step/infer.h"

#include "wrapper/compiler/elf.h"
#include "wrapper/mentions/binary.h"
#include "wrapper/step/variables.h"

#include <fcntl.h>

static bool is_preloaded(const struct step *step, const char *name) {
    FOR_STRINGS (variable, STRINGS("LD_PRELOAD", "LD_AUDIT")) {
        const char *list = step_variable(step, variable);
        if (list && strstr(list, name))
            return true;
    }
    return false;
}

/* As with -fplugin=a.so, -Xclang -load -Xclang a.so and -Wl,-plugin,a.so. gcc adds the ".so". */
static bool is_plugin(const struct step *step, const char *name) {
    const struct strvec words = step->command.expansion.words;
    if (!matches_any(name, "*.so *.so.*") || matches_any(name, "liblto_plugin.so* LLVMgold*"))
        return false;
    const char *stem = arena_copy(step->arena, name, (size_t)(strstr(name, ".so") - name));
    for (size_t i = 0; i < words.count; i++) {
        size_t count = words.count - i < 3 ? words.count - i : 3;
        if (matches_any(words.items[i], "*plugin* *-load *-load=* *-load,*") &&
            (count_containing((struct strvec){words.items + i, count}, name) ||
             !strcmp(words.items[i], arena_concat(step->arena, "-fplugin=", stem))))
            return true;
    }
    return false;
}

static bool holds_text(const char *path, const char *text) {
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool found = fd >= 0 && file_contains(fd, text);
    close_fd(&fd);
    return found;
}

/* Plugins and preloaded libraries act inside known programs, so only their text can tell. Whatever
 * is read after one may be its library or its data. What is preloaded into every program, such as
 * an allocator, has its own uses for the clock. Returns whether there was any. */
static bool add_loaded_code(const struct step *step, const struct recording *recording,
                            struct mentions *mentions) {
    bool is_loaded = false;
    FOR_FACTS (fact, recording) {
        const char *name = path_name(fact->path);
        if (!fact_has_content(fact) || (fact->asks & ASK_RUN))
            continue;
        unsigned usable = is_plugin(step, name) ? HIDDEN_INPUTS_ALL
                          : step->environment.preloads && is_preloaded(step, name)
                              ? HIDDEN_INPUTS_OF_MACHINE
                              : 0;
        if (usable)
            mentions->hidden_inputs |= binary_hidden_inputs(fact->path) & usable;
        is_loaded |= usable != 0;
        if (usable || (is_loaded && !matches_any(name, "libLLVM* libclang-cpp* libbfd* libopcodes* "
                                                       "liblto_plugin* libstdc++*")))
            binary_read(mentions, &step->store->memo, fact->path, false);
    }
    const struct strvec words = step->command.expansion.words;
    for (size_t i = 0; is_loaded && i < words.count; i++)
        mention_words(mentions, bytes_of(words.items[i]));
    return is_loaded;
}

/* A specs file reads a variable only in this way. One that it includes may have any name. */
static void add_specs(const struct step *step, const struct recording *recording,
                      struct mentions *mentions) {
    FOR_FACTS (fact, recording)
        if (fact_has_content(fact) && fact->content.kind == CONTENT_TEXT &&
            !matches_any(path_extension(fact->path), ".h .hpp") &&
            holds_text(fact->path, "%:getenv"))
            strvec_push(step->arena, &mentions->files, fact->path);
}

static const struct compiler_family *family_listing_variables(const char *program) {
    FOR_FAMILIES (family)
        for (const struct known_program *row = family->programs; row && row->names; row++)
            if (family->variables && matches_any(path_name(program), row->names))
                return family;
    return NULL;
}

/* The passes of such a compiler read more variables than a key has. */
static void add_passes(const struct step *step, const struct recording *recording,
                       struct mentions *mentions) {
    FOR_FACTS (fact, recording) {
        if (!fact_has_content(fact) || !(fact->asks & ASK_RUN) ||
            !program_has(program_traits(&step->store->memo, fact->path), PROGRAM_MULTI_PASS))
            continue;
        const struct compiler_family *family = family_listing_variables(fact->path);
        if (!family)
            strvec_push(step->arena, &mentions->files, fact->path);
        FOR_STRINGS (start, family && family != step_family(step) ? family->variables : NULL)
            mention_name(mentions, (struct bytes){start, strcspn(start, "=")},
                         has_suffix(start, "=") ? NAME_WHOLE : NAME_START);
    }
}

/* HIP needs only the bundler, whose variables are in the key. */
static bool ran_passes(const struct step *step, const struct finished_run *run) {
    if (!step->command.is_for_gpus)
        return run_used(run, PROGRAM_MULTI_PASS);
    FOR_FACTS (fact, &run->report->recording)
        if (fact_has_content(fact) && (fact->asks & ASK_RUN) &&
            !after_prefix(path_name(fact->path), "clang-offload-bundler") &&
            program_has(program_traits(&step->store->memo, fact->path), PROGRAM_MULTI_PASS))
            return true;
    return false;
}

/* A script may cut a name up. Its template gives the pieces that are all small letters. */
static bool holds_name(struct bytes text, const char *name) {
    enum { PIECE = 6 };
    for (const char *at = name; strlen(at) >= PIECE; at++)
        if (word_at(at, at + PIECE).size == PIECE &&
            (strspn(at, "abcdefghijklmnopqrstuvwxyz_") < PIECE || !at[PIECE]) &&
            memmem(text.data, text.size, at, PIECE))
            return true;
    return bytes_contain(text, name);
}

static bool holds_any_name(struct bytes text, void *context) {
    const struct strvec *names = context;
    for (size_t i = 0; i < names->count; i++)
        if (holds_name(text, names->items[i]))
            return true;
    return false;
}

static bool may_hold_any_name(int fd, struct strvec *names) {
    enum { LONGEST_NAME = 256 };
    char head[4] = "";
    size_t got;
    return fd >= 0 && (search_file(fd, LONGEST_NAME, holds_any_name, names) ||
                       elf_has_compressed_section(fd) || file_contains(fd, ".gnu.lto_") ||
                       !read_at(fd, head, sizeof head, 0, &got) || !memcmp(head, "BC\xc0\xde", 4) ||
                       !memcmp(head, "CPCH", 4));
}

/* Whether the random name of a temporary file may have reached the result. */
static bool shows_temporary(const struct finished_run *run, struct strvec names) {
    const struct recording *recording = &run->report->recording;
    for (size_t i = 0; i < recording->effect_count; i++)
        if (holds_any_name(bytes_of(recording->effects[i].path), &names) ||
            may_hold_any_name(run->effect_fds[i], &names))
            return true;
    return may_hold_any_name(run->capture->channels[STREAM_OUT].copy, &names) ||
           may_hold_any_name(run->capture->channels[STREAM_ERR].copy, &names);
}

static bool infer_from_hidden_inputs(const struct step *step, unsigned hidden_inputs,
                                     struct constraints *constraints, struct bypass *bypass) {
    if (hidden_inputs & (1U << HIDDEN_CLOCK))
        return refuse(bypass, REASON_CLOCK, "in a script or an unknown program");
    if (hidden_inputs >= 1U << HIDDEN_RANDOM)
        return refuse(bypass, REASON_CHANCE,
                      hidden_inputs & (1U << HIDDEN_RANDOM)
                          ? "a random number, or the order of a set or a hash"
                      : hidden_inputs & (1U << HIDDEN_PID) ? "a process id"
                                                           : "the kernel's figures of the moment");
    for (int hidden = 0; hidden < HIDDEN_CLOCK; hidden++)
        if (hidden_inputs & (1U << hidden))
            constraints_add(constraints, step, (enum context_part)(CONTEXT_HOST + hidden));
    return true;
}

bool infer_from_unknown_code(const struct step *step, const struct finished_run *run,
                             bool predictable, struct constraints *constraints,
                             struct bypass *bypass) {
    const struct observations *observations = &run->report->observations;
    struct recording *recording = &run->report->recording;
    struct mentions mentions = mentions_decode(step->arena, observations->mentions);
    bool is_multi_pass = ran_passes(step, run);
    bool has_code = (step->opaque || !predictable) && add_loaded_code(step, recording, &mentions);
    if (mentions.obstacle)
        return refuse(bypass, REASON_CHANCE,
                      arena_concat(step->arena, "or it may, through ", mentions.obstacle));
    if (mentions.temporaries.count && shows_temporary(run, mentions.temporaries))
        return refuse(bypass, REASON_CHANCE, "the name of a temporary file");
    if (!infer_from_hidden_inputs(step, mentions.hidden_inputs, constraints, bypass))
        return false;
    if (step_family(step)->variables)
        constraints_add(constraints, step, CONTEXT_FAMILY_ENVIRONMENT);
    if (predictable && !has_code && !observations->read_environment &&
        !(constraints->context & (1U << CONTEXT_VARIABLES)) &&
        (!is_multi_pass || step_family(step)->variables))
        return true;

    mentions.any_variable |= observations->read_environment;
    if (!predictable)
        add_specs(step, recording, &mentions);
    if (is_multi_pass)
        add_passes(step, recording, &mentions);
    struct strvec selection = variables_select(step, &mentions, recording);
    /* hipcc names these only for its temporary files, and for searches that are facts. */
    if (predictable && !has_code && !mentions.any_variable && step_family(step)->starts_clang)
        variables_except(step->arena, &selection, "HOME PATH TEMP TMP TMPDIR");
    constraints_add(constraints, step, CONTEXT_ENVIRONMENT);
    constraints_add(constraints, step, CONTEXT_VARIABLES);
    return variables_apply(step, selection, *recording,
                           &constraints->context_fields[CONTEXT_VARIABLES]) ||
           refuse(bypass, REASON_INPUT_CHANGED, "a file that may name a variable");
}
