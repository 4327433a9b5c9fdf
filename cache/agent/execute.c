#include "cache/agent/execute.h"

#include "cache/agent/breaker.h"
#include "cache/agent/entries.h"
#include "cache/agent/inputs.h"
#include "cache/agent/job_slots.h"

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

static bool is_wanted(struct task *task, const struct operation *operation) {
    if (operation->request->races)
        job_slot_offer(task);
    return breaker_spares_operations(task);
}

/* In a task of its own, since the first has failed. */
static void cancel(const struct task *task, const char *name) {
    struct task canceller = task_new(&(struct endpoint){task->settings, task->backend},
                                     task->abandoned ? -1 : task->wrapper);
    canceller.action_id = task->action_id;
    if (breaker_is_closed(&canceller))
        task->backend->cancel(&canceller, name);
    task_release(&canceller);
}

static bool upload_and_run(struct task *task, struct operation *operation, bool trusts_memory) {
    if (!inputs_upload(task, operation->blobs, operation->blob_count, trusts_memory))
        return false;
    bool done = task->backend->execute(task, operation);
    if (task->abandoned)
        job_slot_take(task, JOB_SLOT_NONE);
    if (operation->name)
        cancel(task, operation->name);
    return done;
}

static bool run(struct task *task, const struct execution *request, struct message *reply) {
    struct operation operation = {request, .is_wanted = is_wanted};
    for (size_t i = 0; i < request->inputs.count; i++) {
        const struct named_file *input = &request->inputs.items[i];
        *ARENA_PUSH(&task->arena, operation.blobs, operation.blob_count) = (struct cas_blob){
            .digest = input->digest,
            .data = input->content.size == input->digest.size ? input->content.data : NULL,
            .fd = -1};
    }
    task->backend->describe(task, &operation);
    if (!upload_and_run(task, &operation, true)) {
        if (!operation.may_work_next_time)
            return false;
        task_clear_failure(task);
        if (!upload_and_run(task, &operation, false))
            return false;
    }
    if (operation.exit_code == CANNOT_EXECUTE || operation.exit_code == NOT_FOUND)
        return task_fail(
            task, FAULT_WORKER,
            "the worker cannot run ccshim's program: it may be of another system or architecture");
    if (operation.exit_code)
        return task_fail(task, FAULT_OTHER,
                         arena_format(&task->arena,
                                      "the action was killed, or ended with exit code %d",
                                      operation.exit_code));
    return entry_download(task, &operation.outputs, reply);
}

bool execute(struct task *task, const struct execution *request, struct message *reply) {
    struct server_status server;
    job_slot_take(task, JOB_SLOT_NONE);
    task->patience_ms *= BUSY_PATIENCE;
    task->is_patient = task->expects_load = true;
    if (!breaker_is_closed(task) || !task->backend->connect(task, false, &server))
        return false;
    if (!server.executes)
        return task_fail(task, FAULT_REQUEST, "the server does not offer execution");
    if (request->races)
        job_slot_offer(task);
    breaker_count_operation(1);
    bool done = run(task, request, reply);
    breaker_count_operation(-1);
    breaker_record(task, false);
    return done;
}
