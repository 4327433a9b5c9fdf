#include "wrapper/remote_exec/scan.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/dependencies.h"
#include "wrapper/observe/observers.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/special_includes.h"

#include <signal.h>
#include <unistd.h>

/* Some flags write files even when the compiler only preprocesses. */
static struct strvec scan_arguments(const struct step *step) {
    struct strvec all = preprocessor_arguments(step, (struct strvec){0}), kept = {0};
    for (size_t i = 0; i + 1 < all.count; i++) {
        const char *word = all.items[i];
        if (!(step_family(step)->has_own_syntax && step_family(step)->stops_before_link(word)) &&
            !matches_any(word, "-save-temps* --save-temps -keep --keep -Wp,-M* -ftime-trace*"))
            strvec_push(step->arena, &kept, word);
    }
    strvec_push(step->arena, &kept, "-M");
    return kept;
}

void scan_distrust_shallow(const struct step *step) {
    memo_set_failures(&step->store->memo, MEMO_SHALLOW_FAILED, bytes_of(step->compiler.path), 1);
}

/* Only the system's own gcc is known to have no folder but /usr/local/include that must be sent. */
static bool shallow_may_suffice(const struct step *step) {
    enum { DISTRUST_SECONDS = 600 };
    FOR_ARGUMENTS (argument, &step->command)
        if (matches_any(argument->option->name, "*sysroot* -B -nostdinc"))
            return false;
    return matches_any(step->compiler.path, "/usr/bin/* /bin/*") &&
           matches_any(path_name(step->compiler.path), "cc c++ gcc g++ gcc-* g++-*") &&
           !memo_recent_failures(&step->store->memo, MEMO_SHALLOW_FAILED,
                                 bytes_of(step->compiler.path), DISTRUST_SECONDS);
}

enum scan scan_next(struct input_root *root, enum scan last) {
    const struct step *step = root->step;
    /* Only an observed scan is stopped before it opens a pipe or a device. */
    if (last >= SCAN_LISTED || !step_compiler_has(step, PROGRAM_LISTS_HEADERS) ||
        !step_is_plain_compile(step) || !input_root_borrows(root, step->compiler.path) ||
        includes_special_file(step))
        return SCAN_OBSERVED;
    return !last && shallow_may_suffice(step) ? SCAN_SHALLOW : SCAN_LISTED;
}

/* gcc -v shows where it looks for headers, a line each, and for its assembler. */
static void add_search_folders(struct input_root *root, const char *text) {
    struct arena *arena = root->step->arena;
    struct strvec lines = strvec_split(arena, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *list = after_prefix(lines.items[i], "COMPILER_PATH=");
        struct strvec folders = list ? strvec_split(arena, list, ':') : (struct strvec){0};
        for (size_t f = 0; f < folders.count; f++)
            input_root_add(root, path_join(arena, folders.items[f], "as"), ASK_READ);
        if (*lines.items[i] == ' ')
            input_root_add(root, lines.items[i] + 1, 0);
    }
}

static bool scan_listed(struct input_root *root, bool is_shallow) {
    const struct step *step = root->step;
    struct capture capture;
    struct dependencies listed;
    struct strvec arguments = scan_arguments(step);
    strvec_push(step->arena, &arguments, "-v");
    if (is_shallow)
        ADD_WORDS(step->arena, &arguments, "-nostdinc", "-MG", "-idirafter", "/usr/local/include");
    bool scanned = ask_compiler(step, arguments, &capture);
    add_search_folders(root, capture_text(&capture, STREAM_ERR, TEXT_SIZE_LIMIT).data);
    /* What a list with an unusual name leaves out shows in the worker's facts. */
    if (scanned && dependencies_parse(step->arena,
                                      capture_text(&capture, STREAM_OUT, TEXT_SIZE_LIMIT), &listed))
        for (size_t i = 0; i < listed.files.count; i++)
            /* -MG lists <vector> as if it lay here, where a program may have that name. */
            if (!is_shallow || strpbrk(listed.files.items[i], "./"))
                input_root_add(root, listed.files.items[i], ASK_READ);
    capture_release(&capture);
    return scanned;
}

static bool scan_observed(struct input_root *root) {
    const struct step *step = root->step;
    struct capture capture = capture_new(step->arena, true);
    struct launch launch = step_launch(step, scan_arguments(step));
    struct report report;
    launch.capture = &capture;
    /* A source may include /dev/stdin, which can be read only once. */
    if ((launch.stdin_fd = create_scratch(step->arena)) < 0)
        return false;
    struct observed_run run = {step->arena, step, .gives_up = true};
    observer_run(observer_best(), &run, &launch, &report);
    close_fd(&launch.stdin_fd);
    capture_release(&capture);
    if (report.interrupted_by)
        kill(getpid(), report.interrupted_by);
    /* A flag that ccshim does not know made the scan write, and the compile is to write that
     * instead. */
    for (size_t i = 0; i < report.recording.effect_count; i++)
        if (report.recording.effects[i].replace)
            unlink(report.recording.effects[i].path);
    input_root_add_facts(root, &report.recording);
    /* Such a compiler cannot scan every command, and what it lacks shows in the worker's facts. */
    return report.ending == ENDING_RAN &&
           ((!report.wait_status && !report.bypass.reason) || step_family(step)->has_own_syntax);
}

bool scan_run(struct input_root *root, enum scan scan) {
    /* A stage for device code has no headers to find. */
    if (root->step->stage && step_family(root->step)->has_own_syntax)
        return true;
    return scan == SCAN_OBSERVED ? scan_observed(root) : scan_listed(root, scan == SCAN_SHALLOW);
}
