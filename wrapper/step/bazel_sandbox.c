#include "wrapper/step/bazel_sandbox.h"

#include "cache/util/paths.h"
#include "wrapper/step/roots.h"

/* The numbered folder, or NULL. */
static const char *numbered_folder(const struct step *step) {
    const char *execroot = path_parent(step->arena, step->cwd);
    const char *folder = path_parent(step->arena, execroot), *number = path_name(folder);
    bool fits = !strcmp(path_name(execroot), "execroot") && *number &&
                !number[strspn(number, "0123456789")] &&
                has_suffix(path_parent(step->arena, folder), "-sandbox");
    return fits && !strcmp(step_logical_cwd(step), BAZEL_PWD) ? folder : NULL;
}

static bool command_names(const struct step *step, const char *folder) {
    return count_containing(step->command.expansion.words, folder) ||
           count_containing(step->environment.words, folder) ||
           strstr(step->compiler.path, folder) || roots_index(step->roots, folder) >= 0;
}

/* The search is for the folder's end, which has nothing that text would escape. */
static bool result_names(const struct finished_run *run, const char *folder) {
    const char *end = path_name(folder) - strlen("-sandbox/");
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (run->capture->channels[stream].size &&
            file_contains(run->capture->channels[stream].copy, end))
            return true;
    const struct recording *recording = &run->report->recording;
    for (size_t i = 0; i < recording->effect_count; i++)
        if (path_below(recording->effects[i].path, folder) ||
            (run->effect_fds[i] >= 0 && file_contains(run->effect_fds[i], end)))
            return true;
    return false;
}

/* One step of resolving the working directory. */
static bool is_on_the_way(const struct step *step, const struct fact *fact) {
    return path_below(step->cwd, fact->path) && !fact->is_link && !(fact->asks & ASK_READ);
}

bool leave_bazel_sandbox(const struct step *step, const struct finished_run *run) {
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
