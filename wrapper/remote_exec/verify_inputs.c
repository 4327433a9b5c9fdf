#include "wrapper/remote_exec/verify_inputs.h"

#include "cache/trace/content_sha256.h"
#include "cache/trace/layout.h"
#include "cache/trace/portable_facts.h"
#include "cache/util/paths.h"

/* Beside those of enum mark. They stay with a fact even if infer_constraints respells its path. */
enum { MARK_DISPUTED = 1 << 29, MARK_OTHER_TIME = 1 << 30 };

static bool agrees(const struct step *step, const struct worker_report *worker,
                   const struct fact *theirs, const struct fact *ours) {
    const struct recording *recording = &worker->report.recording;
    if (ours->answer != theirs->answer || ours->kind != theirs->kind)
        return false;
    return digest_equal(ours->content.digest, theirs->content.digest) ||
           (!strcmp(ours->path, LOADER_CACHE) &&
            cas_digest_equal(
                worker->loader_cache,
                content_of_loader_cache(step->arena, recording->facts, recording->fact_count)));
}

struct input_check verify_inputs(const struct step *step, struct worker_report *worker) {
    struct arena *arena = step->arena;
    struct input_check check = {.same_aliases = true};
    struct aliases there = {.arena = arena}, here = there;
    FOR_FACTS (theirs, &worker->report.recording) {
        struct fact ours = {.path = theirs->path, .asks = theirs->asks};
        if (!question_answer(&step->store->memo, &ours) || !agrees(step, worker, theirs, &ours)) {
            theirs->content.marks = MARK_DISPUTED;
            *ARENA_PUSH(arena, check.disputed.facts, check.disputed.fact_count) = *theirs;
            /* infer_constraints forgets where PATH led nowhere. */
            if ((ours.asks & ASK_CAN_RUN) && (ours.kind == FACT_FILE || theirs->kind == FACT_FILE))
                check.stray_program = ours.path;
            continue;
        }
        ours.content.marks |=
            ours.kind == FACT_FILE && ours.mtime_ns != theirs->mtime_ns ? MARK_OTHER_TIME : 0;
        aliases_add(&there, theirs);
        aliases_add(&here, &ours);
        *theirs = ours;
    }
    check.same_aliases = there.sum == here.sum;
    return check;
}

const char *input_check_objection(const struct input_check *check, const struct result *result) {
    FOR_FACTS (fact, result)
        if ((fact->asks & ASK_INODE) ||
            fact->content.marks & (MARK_DISPUTED | (fact->asks & ASK_TIME ? MARK_OTHER_TIME : 0)))
            return fact->path;
    return check->stray_program;
}

const char *input_check_foreign_file(const struct input_check *check, struct input_root *root,
                                     bool *is_program) {
    const char *header = NULL;
    *is_program = false;
    FOR_FACTS (fact, &check->disputed) {
        struct stat status;
        bool runs = (fact->asks & ASK_RUN) || strstr(path_name(fact->path), ".so") ||
                    (stat(fact->path, &status) == 0 && S_ISREG(status.st_mode) &&
                     (status.st_mode & S_IXUSR));
        if (!(runs || (fact->asks & ASK_READ)) || !input_root_borrows(root, fact->path))
            continue;
        /* The loader's cache differs because of a library, which says more. */
        if ((*is_program = runs && strcmp(fact->path, LOADER_CACHE) != 0))
            return fact->path;
        header = header ? header : fact->path;
    }
    return header;
}
