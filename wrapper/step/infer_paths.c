/* Whether a result would be the same in another directory, and with its roots elsewhere. */
#include "wrapper/step/infer.h"

#include "cache/util/paths.h"
#include "wrapper/step/bazel_sandbox.h"
#include "wrapper/step/hashing.h"
#include "wrapper/step/origins.h"
#include "wrapper/step/resolved.h"
#include "wrapper/step/roots.h"

#include <ctype.h>
#include <stdlib.h>

struct places {
    const struct step *step;
    const struct finished_run *run;
    struct recording *recording;
    struct strvec paths; /* The roots, then the working directory, then its logical name. */
    bool *held;          /* For each: the result depends on it. */
    size_t cwd;          /* Its index. */
};

static void hold_all(const struct places *places) {
    memset(places->held, true, places->paths.count);
}

static void hold_around(const struct places *places, const char *path) {
    for (size_t i = 0; i < places->paths.count; i++)
        places->held[i] |= path_below(path, places->paths.items[i]) != NULL;
}

static bool is_named_by_command(const struct step *step, const char *path) {
    FOR_ARGUMENTS (argument, &step->command) {
        if (argument->option->role == ROLE_DIRECTORY && path_below(argument->value, path) &&
            strlen(argument->value) <= strlen(path) + 1)
            return true;
    }
    return false;
}

/* Compilers check that $PWD is the working directory, and that they can write temporary files. */
static void forget_housekeeping(const struct places *places) {
    const char *pwd = getenv("PWD"), *temporary = temporary_directory();
    FOR_FACTS (fact, places->recording) {
        const char *rest = path_below(fact->path, temporary);
        bool is_pwd = pwd && !strcmp(fact->path, pwd);
        bool is_temporary = rest && strlen(rest) <= 1;
        if ((is_pwd || is_temporary || !strcmp(fact->path, ".")) && !(fact->asks & ASK_READ) &&
            !is_named_by_command(places->step, fact->path) &&
            (is_temporary || !(fact->asks & ASK_CAN_WRITE)) &&
            !(fact->is_link && (fact->asks & ASK_READLINK)))
            fact->asks = 0;
    }
}

/* gcc lists its library folders for the linker even when it will not run one. */
static void forget_library_folders(const struct places *places) {
    FOR_ARGUMENTS (argument, &places->step->command) {
        if (!strcmp(argument->option->name, "-B"))
            return;
    }
    FOR_FACTS (fact, places->recording) {
        if (fact->asks == ASK_STAT && has_suffix(fact->path, "/.") && is_system_path(fact->path) &&
            !strstr(fact->path, "include"))
            fact->asks = 0;
    }
}

static bool is_plain_text(const char *path) {
    for (; *path; path++)
        if (!isalnum((unsigned char)*path) && !strchr("/._-+@,~", *path))
            return false;
    return true;
}

static void search_results(const struct places *places) {
    const struct finished_run *run = places->run;
    bool has_text = run->capture->channels[STREAM_OUT].size ||
                    run->capture->channels[STREAM_ERR].size ||
                    places->step->command.mode < MODE_OBJECT;
    for (size_t i = 0; i < places->recording->effect_count; i++)
        has_text |= !places->recording->effects[i].role && places->step->command.mode != MODE_LINK;
    /* Text may hold a path with escapes, where no search would find it. */
    for (size_t i = 0; has_text && i < places->cwd; i++)
        places->held[i] |= !is_plain_text(places->paths.items[i]);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (run->capture->channels[stream].size)
            roots_search(run->capture->channels[stream].copy, places->paths, places->held);
    for (size_t i = 0; i < places->recording->effect_count; i++) {
        const struct effect *effect = &places->recording->effects[i];
        int fd = run->effect_fds[i];
        if (!effect->role && *effect->path == '/')
            hold_around(places, effect->path);
        if (fd < 0 || effect->role == OUTPUT_DEPENDENCIES)
            continue;
        roots_search(fd, places->paths, places->held);
        if (hashing_hides_paths(places->step, fd))
            hold_all(places);
    }
}

static void infer_from_facts(const struct places *places, struct constraints *constraints) {
    const struct step *step = places->step;
    bool *has_sources = ARENA_NEW(step->arena, bool, places->paths.count);
    FOR_FACTS (fact, places->recording) {
        int index = roots_index(places->paths, fact->path);
        if (index < 0 || !fact->asks || is_system_path(fact->path))
            continue;
        /* Beyond the roots, the paths are those of the working directory. */
        places->held[index] |= (size_t)index >= places->cwd;
        has_sources[index] |= fact_has_content(fact);
    }
    for (size_t i = 0; i < places->cwd; i++)
        if (has_sources[i])
            constraints->root_flags[i] |=
                hashing_root_flags(step, places->run, places->paths.items[i]);
}

static void infer_from_programs(const struct places *places) {
    FOR_FACTS (fact, places->recording) {
        if (!(fact->asks & ASK_RUN) || fact->kind != FACT_FILE || is_system_path(fact->path))
            continue;
        hold_around(places, fact->path);
        if (*fact->path != '/')
            hold_all(places);
    }
}

static bool runs_lto(const struct places *places) {
    FOR_FACTS (fact, places->recording) {
        if ((fact->asks & ASK_RUN) && after_prefix(path_name(fact->path), "lto"))
            return true;
    }
    return false;
}

void infer_path_constraints(const struct step *step, const struct finished_run *run, bool rigid,
                            struct constraints *constraints) {
    struct places places = {step, run, &run->report->recording, {0}, NULL, step->roots.count};
    const char *logical = step_logical_cwd(step);
    strvec_extend(step->arena, &places.paths, step->roots);
    strvec_push(step->arena, &places.paths, step->cwd);
    strvec_push(step->arena, &places.paths, logical);
    places.held = ARENA_NEW(step->arena, bool, places.paths.count);

    if (!run_used(run, PROGRAM_UNKNOWN))
        forget_housekeeping(&places);
    if (rigid || runs_lto(&places)) {
        hold_all(&places);
    } else {
        if (step_is_plain_compile(step) && run_used(run, PROGRAM_LISTS_LIBRARY_FOLDERS))
            forget_library_folders(&places);
        infer_from_programs(&places);
        if (!infer_from_resolved_paths(step, places.recording, report_succeeded(run->report),
                                       run_used(run, PROGRAM_RESOLVES_HEADERS), constraints))
            hold_all(&places);
        infer_from_facts(&places, constraints);
        search_results(&places);
        origins_find(step, places.recording, constraints->root_flags);
    }
    if (places.held[places.cwd] && leave_bazel_sandbox(step, run)) {
        places.held[places.cwd] = false;
        places.held[places.cwd + 1] = true;
    }
    drop_unasked(places.recording);

    bool records_cwd = step_has(step, TRAIT_DEBUG) && !step_has(step, TRAIT_HIDES_CWD) &&
                       !roots_are_mapped(step, logical, TRAIT_MAPS_DEBUG) && step->command.source &&
                       step->command.source->language;
    /* Only a plain compile can be put to the preprocessor. */
    for (size_t i = 0; i < places.cwd; i++)
        if (places.held[i] ||
            ((constraints->root_flags[i] & ROOT_CHECKS) && !step_is_plain_compile(step)))
            constraints->root_flags[i] |= ROOT_PINNED;
    constraints_add(constraints, step, CONTEXT_CURRENT);
    if (places.held[places.cwd])
        constraints_add(constraints, step, CONTEXT_CWD);
    if (places.held[places.cwd + 1] || records_cwd)
        constraints_add(constraints, step, CONTEXT_LOGICAL_CWD);
}
