/* One call, from its arguments to its result:
 *
 *     parse -> mend -> plan -> look up, here and on the remote -- hit ------------> deliver
 *                                 \-- miss -> admit -> run, observed -> store and publish
 *                                               ^--- fall back --/     (or run on a worker)
 */
#include "wrapper/pipeline/pipeline.h"

#include "wrapper/mend/notice.h"
#include "wrapper/pipeline/fallback.h"
#include "wrapper/print/message.h"

static struct attempt *look_up_or_run(struct attempt *first) {
    while (!attempt_look_up(first)) {
        struct attempt *recalled = fallback_recall(first);
        if (recalled)
            return recalled;
        if (attempt_run(first))
            break;
    }
    return first;
}

void pipeline_run(struct call *call) {
    call->remote = remote_new(&call->step, call->self);
    struct attempt *attempt = attempt_new(call, (struct fallback_choice){0}, false);
    if (attempt->mending.problem)
        say(call->step.arena, "%s", attempt->mending.problem);
    if (attempt->mending.warning)
        notice_warning(&attempt->step, attempt->mending.warning);
    attempt_plan(attempt);
    attempt = look_up_or_run(attempt);
    if (attempt->call_record.wait_status)
        attempt = fallback_recover(attempt);

    call->wait_status = attempt->call_record.wait_status;
    call->settled = true;
    /* A fallback has said what was done already. */
    if (!call->wait_status && !attempt->fallback_choice.compiler && !attempt->fallback_choice.rule)
        notice_drops(&attempt->step, &attempt->mending);
    for (size_t i = 0; i < attempt->mending.fired.count; i++)
        if (!attempt->mending.fired.items[i].unreported)
            strvec_push(call->step.arena, &attempt->call_record.rules,
                        attempt->mending.fired.items[i].name);
    if (call->remote) {
        attempt->call_record.trouble = call->remote->trouble;
        client_close(&call->remote->client);
    }
    call_record_write(&attempt->step, &attempt->call_record, call->started_ns);
}
