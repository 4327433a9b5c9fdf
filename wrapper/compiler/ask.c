#include "wrapper/compiler/ask.h"

#include "cache/util/files.h"
#include "wrapper/process/run.h"

#include <signal.h>
#include <unistd.h>

bool compiler_ask(struct memo *memo, const struct compiler *compiler, struct strvec arguments,
                  struct capture *capture) {
    struct arena *arena = memo->folder->arena;
    struct report report = {.ending = ENDING_NO_RESOURCES};
    struct launch launch = {.path = compiler->path,
                            .variable = compiler_marker(arena, compiler),
                            .memo = memo,
                            .stdin_fd = create_scratch(arena),
                            .capture = capture};
    strvec_push(arena, &launch.argv, compiler->name);
    strvec_extend(arena, &launch.argv, arguments);
    *capture = capture_new(arena, true);
    if (launch.stdin_fd >= 0)
        run_program(arena, &launch, &report);
    close_fd(&launch.stdin_fd);
    if (report.interrupted_by)
        kill(getpid(), report.interrupted_by);
    return report_succeeded(&report) && !capture->incomplete && !report.has_survivors;
}
