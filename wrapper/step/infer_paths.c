/* Works out whether a result would be the same in another directory, or under other roots. */
#include "wrapper/step/infer.h"

#include "cache/util/paths.h"
#include "wrapper/step/fixed_constraints.h"
#include "wrapper/step/hashing.h"
#include "wrapper/step/message_paths.h"
#include "wrapper/step/nesting.h"
#include "wrapper/step/origins.h"
#include "wrapper/step/places.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/resolved.h"
#include "wrapper/step/roots.h"

#include <stdlib.h>

struct path_use {
    const struct step *step;
    const struct finished_run *run;
    struct recording *recording;
    struct strvec paths; /* The roots, then the working directory, then its logical name. */
    bool *pinned;        /* For each: the result depends on it. */
    size_t cwd;          /* Its index. */
    struct constraints *constraints;
};

/* Notes the cause for each path that has been pinned since the last call: see ties.h. */
static void blame(const struct path_use *use, enum tie_cause cause, const char *subject) {
    for (size_t i = 0; i < use->paths.count; i++)
        if (use->pinned[i])
            ties_add(use->step->arena, &use->constraints->ties,
                     (struct tie){TIED_TO_FOLDER, cause, use->paths.items[i], subject});
}

static void pin_all(const struct path_use *use) {
    memset(use->pinned, true, use->paths.count);
}

static void pin_around(const struct path_use *use, const char *path) {
    for (size_t i = 0; i < use->paths.count; i++)
        use->pinned[i] |= path_below(path, use->paths.items[i]) != NULL;
}

static bool is_named_by_command(const struct step *step, const char *path) {
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_DIRECTORY && path_below(argument->value, path) &&
            strlen(argument->value) <= strlen(path) + 1)
            return true;
    return false;
}

/* Compilers check that $PWD is the working directory, and that they can write temporary files. */
static void forget_housekeeping(const struct path_use *use) {
    const char *pwd = getenv("PWD"), *temporary = temporary_directory();
    FOR_FACTS (fact, use->recording) {
        const char *rest = path_below(fact->path, temporary);
        bool is_pwd = pwd && !strcmp(fact->path, pwd);
        bool is_temporary = rest && strlen(rest) <= 1;
        if ((is_pwd || is_temporary || !strcmp(fact->path, ".")) && !(fact->asks & ASK_READ) &&
            !is_named_by_command(use->step, fact->path) &&
            (is_temporary || !(fact->asks & ASK_CAN_WRITE)) &&
            !(fact->is_link && (fact->asks & ASK_READLINK)))
            fact->asks = 0;
    }
}

/* gcc lists its library folders for the linker even when it will not run one. */
static void forget_library_folders(const struct path_use *use) {
    FOR_ARGUMENTS (argument, &use->step->command)
        if (!strcmp(argument->option->name, "-B"))
            return;
    FOR_FACTS (fact, use->recording)
        if (fact->asks == ASK_STAT && has_suffix(fact->path, "/.") && is_system_path(fact->path) &&
            !strstr(fact->path, "include"))
            fact->asks = 0;
}

static void search_text(const struct path_use *use, struct bytes text) {
    for (size_t i = 0; i < use->paths.count; i++)
        use->pinned[i] |= !use->paths.items[i][1] || bytes_contain(text, use->paths.items[i]);
}

static void search_messages(const struct path_use *use) {
    const struct step *step = use->step;
    const struct channel *channel = &use->run->capture->channels[STREAM_ERR];
    struct bytes text = capture_text(use->run->capture, STREAM_ERR, MOVABLE_TEXT_LIMIT);
    bool *named = ARENA_NEW(step->arena, bool, use->cwd);
    if (!channel->size)
        return;
    /* Messages may hold a path with escapes, where no search would find it. */
    for (size_t i = 0; i < use->cwd; i++)
        use->pinned[i] |= !messages_can_name(step, use->paths.items[i]);
    blame(use, TIE_ESCAPES, NULL);
    if (text.size == channel->size)
        search_text(use, messages_without_paths(step, use->recording, text, named));
    else
        roots_search(channel->copy, use->paths, use->pinned);
    for (size_t i = 0; i < use->cwd; i++)
        use->constraints->root_flags[i] |= named[i] ? ROOT_IN_MESSAGES : 0;
    if (memchr(named, true, use->cwd) && messages_may_wrap(step, use->run))
        constraints_add(use->constraints, step, CONTEXT_ROOT_LENGTHS);
    blame(use, TIE_HELD_IN_MESSAGE, NULL);
}

/* gcc writes a long string in pieces. */
static void search_assembly(const struct path_use *use, int fd) {
    enum { SIZE_LIMIT = 64 << 20 };
    static const char *const seams[] = {"\"\n\t.ascii\t\"", "\"\n\t.ascii \"", "\"\n\t.string\t\""};
    struct arena own = {.on_exhaustion = use->step->arena->on_exhaustion};
    struct stat status;
    size_t size = 0, kept = 0;
    bool fits = fstat(fd, &status) == 0 && status.st_size < SIZE_LIMIT;
    char *text = arena_alloc(&own, fits ? (size_t)status.st_size + 1 : 1);
    if (!fits || !read_at(fd, text, (size_t)status.st_size, 0, &size))
        pin_all(use);
    for (const char *at = text; at < text + size;) {
        const char *rest = NULL;
        for (size_t i = 0; *at == '"' && !rest && i < COUNT(seams); i++)
            rest = after_prefix(at, seams[i]);
        if (!rest)
            text[kept++] = *at;
        at = rest ? rest : at + 1;
    }
    search_text(use, (struct bytes){text, kept});
    arena_release(&own);
}

static bool is_text_output(const struct path_use *use, const struct effect *effect) {
    return use->step->command.mode != MODE_LINK && !effect->role &&
           !has_suffix(effect->path, ".dwo");
}

static void search_results(const struct path_use *use) {
    const struct finished_run *run = use->run;
    const struct channel *out = &run->capture->channels[STREAM_OUT];
    bool is_assembly = use->step->command.mode == MODE_ASSEMBLY && use->cwd;
    bool has_text = out->size || use->step->command.mode < MODE_OBJECT;
    for (size_t i = 0; i < use->recording->effect_count; i++)
        has_text |= is_text_output(use, &use->recording->effects[i]);
    /* Text may hold a path with escapes, where no search would find it. */
    for (size_t i = 0; has_text && i < use->cwd; i++)
        use->pinned[i] |= !path_needs_no_escape(use->paths.items[i]);
    blame(use, TIE_ESCAPES, NULL);
    search_messages(use);
    if (out->size)
        roots_search(out->copy, use->paths, use->pinned);
    if (out->size && is_assembly)
        search_assembly(use, out->copy);
    blame(use, TIE_HELD_IN_MESSAGE, NULL);
    for (size_t i = 0; i < use->recording->effect_count; i++) {
        const struct effect *effect = &use->recording->effects[i];
        int fd = run->effect_fds[i];
        if (!effect->role && *effect->path == '/')
            pin_around(use, effect->path);
        blame(use, TIE_EXTRA_OUTPUT, effect->path);
        if (fd < 0 || effect->role == OUTPUT_DEPENDENCIES)
            continue;
        roots_search(fd, use->paths, use->pinned);
        if (is_assembly)
            search_assembly(use, fd);
        bool may_hide = hashing_hides_paths(use->step, fd) &&
                        !hashing_search_hidden(use->step, fd, use->paths, use->pinned);
        blame(use, TIE_HELD_IN_OUTPUT, effect->path);
        if (may_hide)
            pin_all(use);
        blame(use, TIE_COMPRESSED, effect->path);
    }
}

static void infer_from_facts(const struct path_use *use, struct constraints *constraints) {
    const struct step *step = use->step;
    bool *has_sources = ARENA_NEW(step->arena, bool, use->paths.count);
    struct strvec cwds = {use->paths.items + use->cwd, use->paths.count - use->cwd};
    FOR_FACTS (fact, use->recording) {
        /* Most are absent paths, and there may be hundreds of roots to try. */
        if (!fact_has_content(fact) && roots_index(cwds, fact->path) < 0)
            continue;
        int index = roots_index(use->paths, fact->path);
        if (index < 0 || !fact->asks || is_system_path(fact->path))
            continue;
        /* Beyond the roots, the paths are those of the working directory. */
        use->pinned[index] |= (size_t)index >= use->cwd;
        if ((size_t)index >= use->cwd)
            blame(use, TIE_ABSOLUTE_INPUT, fact->path);
        has_sources[index] |= fact_has_content(fact);
    }
    for (size_t i = 0; i < use->cwd; i++)
        if (has_sources[i])
            constraints->root_flags[i] |= hashing_root_flags(step, use->run, use->paths.items[i]);
}

static void infer_from_programs(const struct path_use *use) {
    FOR_FACTS (fact, use->recording) {
        if (!(fact->asks & ASK_RUN) || fact->kind != FACT_FILE || is_system_path(fact->path))
            continue;
        pin_around(use, fact->path);
        if (*fact->path != '/')
            pin_all(use);
        blame(use, TIE_PROGRAM_INSIDE, fact->path);
    }
}

static bool runs_lto(const struct path_use *use) {
    FOR_FACTS (fact, use->recording)
        if ((fact->asks & ASK_RUN) && after_prefix(path_name(fact->path), "lto"))
            return true;
    return false;
}

/* The numbered folder of Bazel's sandbox, or NULL. */
static const char *numbered_folder(const struct step *step) {
    const char *folder;
    places_output_base(step->arena, step->cwd, &folder);
    return folder && !strcmp(step_logical_cwd(step), BAZEL_PWD) ? folder : NULL;
}

static bool command_names(const struct step *step, const char *folder) {
    return count_containing(step->command.expansion.words, folder) ||
           count_containing(step->environment.words, folder) ||
           strstr(step->compiler.path, folder) || roots_index(step->roots, folder) >= 0;
}

bool result_has_text(const struct finished_run *run, const char *text) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (run->capture->channels[stream].size &&
            file_contains(run->capture->channels[stream].copy, text))
            return true;
    for (size_t i = 0; i < run->report->recording.effect_count; i++)
        if (run->effect_fds[i] >= 0 && file_contains(run->effect_fds[i], text))
            return true;
    return false;
}

/* The search is for the folder's end, which has nothing that text would escape. */
static bool result_names(const struct finished_run *run, const char *folder) {
    const struct recording *recording = &run->report->recording;
    for (size_t i = 0; i < recording->effect_count; i++)
        if (path_below(recording->effects[i].path, folder))
            return true;
    return result_has_text(run, path_name(folder) - strlen("-sandbox/"));
}

/* One step of resolving the working directory. */
static bool is_on_the_way(const struct step *step, const struct fact *fact) {
    return path_below(step->cwd, fact->path) && !fact->is_link && !(fact->asks & ASK_READ);
}

/* Lets a result be used in another of Bazel's sandboxes, by making its facts relative. Returns
 * false, having changed nothing, if the step ran in none or the result needs it.
 *
 * Bazel runs each action in a folder with a new number, ...-sandbox/N/execroot/NAME. A result that
 * holds only in its own directory, such as one with an unknown flag, would never hit again. But
 * Bazel's own caches treat all such folders as the same. So does ccshim, unless the number appears
 * in the command or in the result. */
static bool leave_bazel_sandbox(const struct step *step, const struct finished_run *run) {
    struct recording *recording = &run->report->recording;
    const char *folder = numbered_folder(step);
    if (!folder || command_names(step, folder) || result_names(run, folder))
        return false;
    FOR_FACTS (fact, recording) {
        const char *rest = path_below(fact->path, folder),
                   *inside = path_below(fact->path, step->cwd);
        if (rest && is_on_the_way(step, fact))
            fact->asks = 0;
        else if (inside)
            fact->path = inside[strspn(inside, "/")] ? inside + strspn(inside, "/") : ".";
        else if (rest)
            fact->path = arena_concat(step->arena, "../..", rest);
    }
    return true;
}

/* The key has the working directory by its place, so only the places can be pinned. */
static void search_at_places(const struct path_use *use, bool is_lto) {
    const struct step *step = use->step;
    /* gcc's intermediate code is compressed. */
    for (size_t i = 0; is_lto && i < use->cwd; i++)
        use->pinned[i] = count_containing(step->command.expansion.words, use->paths.items[i]);
    blame(use, TIE_LTO, NULL);
    search_results(use);
    use->pinned[use->cwd] = use->pinned[use->cwd + 1] = false;
    /* A map may have left only the end of the sandbox's path. */
    if (places_is_sandbox(step, 0) &&
        (use->pinned[0] || count_containing(step->command.expansion.words, "prefix-map=/")))
        use->pinned[0] = result_names(use->run, use->paths.items[0]);
}

void infer_path_constraints(const struct step *step, const struct finished_run *run, bool stays,
                            struct constraints *constraints) {
    struct path_use use = {step,       run, &run->report->recording, {0}, NULL, step->roots.count,
                           constraints};
    const char *logical = step_logical_cwd(step);
    bool is_lto = runs_lto(&use) || hashing_is_gcc_lto(step, run);
    strvec_extend(step->arena, &use.paths, step->roots);
    strvec_push(step->arena, &use.paths, step->cwd);
    strvec_push(step->arena, &use.paths, logical);
    use.pinned = ARENA_NEW(step->arena, bool, use.paths.count);

    if (!run_used(run, PROGRAM_UNKNOWN))
        forget_housekeeping(&use);
    if (step->fixed) {
        infer_at_fixed_names(step, run, constraints);
        return;
    }
    if (step->has_places) {
        infer_at_places(step, run, stays, constraints);
        search_at_places(&use, is_lto);
    } else if (stays) {
        pin_all(&use);
    } else {
        /* gcc's intermediate code is compressed, and has paths as typed and the value of PWD. */
        for (size_t i = 0; is_lto && i < use.paths.count; i++)
            use.pinned[i] = i != use.cwd;
        blame(&use, TIE_LTO, NULL);
        if (preprocessor_can_check(step) && run_used(run, PROGRAM_LISTS_LIBRARY_FOLDERS))
            forget_library_folders(&use);
        infer_from_programs(&use);
        if (!infer_from_resolved_paths(step, use.recording, report_succeeded(run->report),
                                       run_used(run, PROGRAM_RESOLVES_HEADERS), constraints))
            pin_all(&use);
        blame(&use, TIE_RESOLVED, NULL);
        infer_from_facts(&use, constraints);
        search_results(&use);
        ties_blame_pins(step, constraints, TIE_HASH, NULL);
        origins_find(step, use.recording, constraints);
        nesting_find(step, use.recording, constraints->root_flags);
    }
    if (use.pinned[use.cwd] && leave_bazel_sandbox(step, run)) {
        use.pinned[use.cwd] = false;
        use.pinned[use.cwd + 1] = true;
    }
    drop_unasked(use.recording);

    bool records_cwd = step_has(step, TRAIT_DEBUG) && !step_has(step, TRAIT_HIDES_CWD) &&
                       !roots_are_mapped(step, logical, TRAIT_MAPS_DEBUG) &&
                       command_compiles(&step->command) &&
                       (step->command.mode >= MODE_ASSEMBLY || !path_needs_no_escape(logical));
    for (size_t i = 0; i < use.cwd; i++)
        if (use.pinned[i] ||
            ((constraints->root_flags[i] & ROOT_CHECKS) && !preprocessor_can_check(step)))
            constraints->root_flags[i] |= ROOT_PINNED;
    ties_blame_pins(step, constraints, stays ? TIE_NONE : TIE_NO_CHECK, NULL);
    if (records_cwd)
        ties_add(step->arena, &constraints->ties,
                 (struct tie){TIED_TO_FOLDER, TIE_DEBUG, logical, NULL});
    constraints_add(constraints, step, CONTEXT_CURRENT);
    if (step->stage && step->stage->ignores_cwd)
        return;
    if (use.pinned[use.cwd])
        constraints_add(constraints, step, CONTEXT_CWD);
    if (use.pinned[use.cwd + 1] || records_cwd)
        constraints_add(constraints, step, CONTEXT_LOGICAL_CWD);
}
