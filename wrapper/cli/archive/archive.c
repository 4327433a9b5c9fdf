#include "wrapper/cli/archive/archive.h"

#include "cache/util/clock.h"
#include "wrapper/cli/archive/moment.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/print/message.h"

static bool take_time(struct arena *arena, const char *text, uint64_t *since_ms) {
    uint64_t now_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS);
    if (!moment_parse(ini_trim(arena, text), now_ms, since_ms)) {
        say(arena,
            "--since is \"%s\"; expected a duration such as 2h, seconds since 1970 as from "
            "`date +%%s`, or a time such as 2025-01-31T12:00:00Z",
            text);
        return false;
    }
    if (*since_ms > now_ms)
        say(arena, "--since names a time in the future: %s",
            format_moment(arena, *since_ms * (NS_PER_MS / NS_PER_US)));
    return true;
}

bool request_parse(const struct cli *cli, const char *command, const char *usage,
                   struct strvec arguments, struct request *request) {
    bool takes_time = strstr(usage, "--since"), takes_file = strstr(usage, "FILE");
    const char *problem = NULL;
    *request = (struct request){0};
    for (size_t i = 0; i < arguments.count && !problem; i++) {
        const char *word = arguments.items[i];
        if (takes_time && matches_any(word, "--since --since=*")) {
            const char *text = after_prefix(word, "--since=");
            if (!text && ++i == arguments.count)
                problem = "--since needs a time";
            else if (!take_time(cli->arena, text ? text : arguments.items[i], &request->since_ms))
                return false;
        } else if (takes_file && !request->file && (*word != '-' || !word[1])) {
            request->file = word;
        } else {
            problem = arena_concat(cli->arena, "unexpected argument ", word);
        }
    }
    if (!problem && takes_file && (!request->file || !*request->file))
        problem = "no file is named";
    if (problem)
        say(cli->arena, "%s; usage: ccshim %s %s", problem, command, usage);
    return !problem;
}

const char *describe_refusal(const struct cli *cli, const struct bypass *bypass) {
    return arena_format(cli->arena, "%s (%s)", reason_text(bypass->reason),
                        bypass->subject ? bypass->subject : cli->store->folder.path);
}

bool with_passing_arena(struct store *store, bool (*work)(struct arena *arena, void *context),
                        void *context, struct bypass *bypass) {
    struct arena *lasting = store->folder.arena,
                 passing = {.on_exhaustion = lasting->on_exhaustion};
    store->folder.arena = &passing;
    bool done = work(&passing, context);
    store->folder.arena = lasting;
    if (bypass->subject)
        bypass->subject = arena_string(lasting, bypass->subject);
    arena_release(&passing);
    return done;
}
