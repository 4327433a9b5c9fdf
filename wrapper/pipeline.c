/* One call, from its arguments to its result:
 *
 *     parse -> mend -> plan -> look up, here and on the remote -- hit ------------> deliver
 *                                 \-- miss -> admit -> run, observed -> store and publish
 *                                               ^--- fall back --/     (or run on a worker)
 */
#include "wrapper/pipeline.h"

#include "wrapper/fallback.h"
#include "wrapper/mend/notice.h"
#include "wrapper/message.h"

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
    struct attempt *attempt = attempt_new(call, (struct rung){0}, false);
    if (attempt->mending.problem)
        say(call->step.arena, "%s", attempt->mending.problem);
    if (attempt->mending.warning)
        notice_warning(&attempt->step, attempt->mending.warning);
    attempt_plan(attempt);
    attempt = look_up_or_run(attempt);
    if (attempt->account.wait_status)
        attempt = fallback_recover(attempt);

    call->wait_status = attempt->account.wait_status;
    call->settled = true;
    /* A fallback has said what was done already. */
    if (!call->wait_status && !attempt->rung.compiler && !attempt->rung.rule)
        notice_drops(&attempt->step, &attempt->mending);
    for (size_t i = 0; i < attempt->mending.fired.count; i++)
        if (!attempt->mending.fired.items[i].unreported)
            strvec_push(call->step.arena, &attempt->account.rules,
                        attempt->mending.fired.items[i].name);
    if (call->remote) {
        attempt->account.trouble = call->remote->trouble;
        client_close(&call->remote->client);
    }
    account_for(&attempt->step, &attempt->account, call->started_ns);
}
