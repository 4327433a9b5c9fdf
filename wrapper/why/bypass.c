#include "wrapper/why/bypass.h"

#include "wrapper/compiler/failure.h"
#include "wrapper/step/infer.h"
#include "wrapper/why/tie_text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>

static const char *bypass_remedy(enum reason reason) {
    switch (reason) {
    case REASON_CACHE_OFF:
        return "`ccshim config` shows where that is set";
    case REASON_NO_FOLDER:
        return "set dir to a folder that you can write";
    case REASON_STORE_LOCKED:
    case REASON_STORE_FAILED:
    case REASON_NO_OBSERVER:
        return "see ccshim doctor";
    case REASON_STORE_FULL:
        return "free some space, or lower max_size";
    case REASON_STORE_NEWER:
        return "upgrade ccshim, or set dir to another folder";
    case REASON_NO_RESOURCES:
        return "check `ulimit -a` and the room in TMPDIR";
    case REASON_DESCRIPTOR:
        return "use an ordinary file instead";
    case REASON_STDIN:
        return "put the input in a file";
    case REASON_OTHER_CACHE:
        return "take the other cache's folder off PATH, or name the real compiler in full";
    case REASON_INPUT_CHANGED:
        return "if that repeats, the build lacks a dependency on the job that writes it";
    case REASON_SHARED_FILE:
        return "give each step a file of its own, and remove it first";
    case REASON_CHANCE:
    case REASON_SOCKET:
    case REASON_SURVIVOR:
        return "if the compiler is a script or a launcher, call the real compiler instead";
    default:
        return NULL;
    }
}

/* Such as "a.c has __TIME__", or NULL. */
static const char *find_clock_macro(const struct step *step, const struct recording *recording) {
    const char *found = NULL;
    FOR_FACTS (fact, recording) {
        struct stat status;
        if (found || !fact_has_content(fact) || fact->content.kind != CONTENT_TEXT ||
            (fact->asks & ASK_RUN) || is_system_path(fact->path))
            continue;
        int fd = open_regular(AT_FDCWD, fact->path, &status);
        FOR_STRINGS (macro, STRINGS("__TIME__", "__DATE__", "__TIMESTAMP__"))
            if (!found && fd >= 0 && file_contains(fd, macro))
                found = arena_format(step->arena, "%s has %s", fact->path, macro);
        close_fd(&fd);
    }
    return found;
}

static const char *explain_clock(const struct step *step, const struct recording *recording) {
    const char *macro = find_clock_macro(step, recording);
    if (!macro)
        return NULL;
    return arena_format(step->arena, "the step reads the clock, and %s; remove the macro%s", macro,
                        step_compiler_has(step, PROGRAM_INTEGRATED) || getenv("SOURCE_DATE_EPOCH")
                            ? ""
                            : ", or with gcc set SOURCE_DATE_EPOCH");
}

/* How a step ended that crashed, or failed in an unusual way. */
static const char *describe_ending(struct arena *arena, enum reason reason, int wait_status) {
    if (WIFSIGNALED(wait_status))
        return arena_concat(arena, "its signal was: ", strsignal(WTERMSIG(wait_status)));
    if (WEXITSTATUS(wait_status) > 1)
        return arena_format(arena, "it exited with %d", WEXITSTATUS(wait_status));
    if (reason == REASON_CRASH || !wait_status)
        return NULL;
    return failure_may_be_circumstantial()
               ? "a ulimit is set, the disk is nearly full, or the temporary folder is unusable"
               : "its messages are not those of an ordinary error";
}

const char *bypass_explain(const struct step *step, struct bypass bypass, int wait_status,
                           const struct recording *recording) {
    struct arena *arena = step->arena;
    const char *text = reason_text(bypass.reason), *remedy = bypass_remedy(bypass.reason);
    bool is_clock = bypass.reason == REASON_CLOCK;
    const char *clock =
        is_clock && !bypass.subject && recording ? explain_clock(step, recording) : NULL;
    if (clock)
        return clock;
    struct tie program = {.cause = TIE_NONE};
    if (is_clock || bypass.reason == REASON_CHANCE)
        program = tie_of_unknown_program(step, recording ? recording : &(struct recording){0});
    const char *zone = getenv("TZ");
    if (is_clock && program.cause && !(zone && !strcmp(zone, ":"))) {
        text = "the step reads the clock";
        remedy = bypass_remedy(REASON_CHANCE);
    }
    if (!bypass.subject && (bypass.reason == REASON_CRASH || bypass.reason == REASON_FAILURE))
        bypass.subject = describe_ending(arena, bypass.reason, wait_status);
    if (bypass.subject)
        text = arena_format(arena, "%s (%s)", text, bypass.subject);
    if (program.cause)
        text = arena_format(arena, "%s, and %s", text, tie_text(step, program));
    return remedy ? arena_format(arena, "%s; %s", text, remedy) : text;
}
