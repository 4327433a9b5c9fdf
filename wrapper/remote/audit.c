#include "wrapper/remote/audit.h"

#include "cache/remote/content.h"
#include "cache/remote/questions.h"
#include "cache/trace/layout.h"
#include "cache/util/paths.h"

/* Beside those of enum mark. They stay with a fact however binding respells its path. */
enum { MARK_DISPUTED = 1 << 29, MARK_OTHER_TIME = 1 << 30 };

static bool agrees(const struct step *step, const struct worker_report *worker,
                   const struct fact *theirs, const struct fact *ours) {
    const struct findings *findings = &worker->report.findings;
    if (ours->answer != theirs->answer || ours->kind != theirs->kind)
        return false;
    return digest_equal(ours->content.digest, theirs->content.digest) ||
           (!strcmp(ours->path, LOADER_CACHE) &&
            cas_digest_equal(
                worker->loader_cache,
                content_of_loader_cache(step->arena, findings->facts, findings->fact_count)));
}

struct audit audit_facts(const struct step *step, struct worker_report *worker) {
    struct arena *arena = step->arena;
    struct audit audit = {.same_likenesses = true};
    struct likeness there = {.arena = arena}, here = there;
    FOR_FACTS (theirs, &worker->report.findings) {
        struct fact ours = {.path = theirs->path, .asks = theirs->asks};
        if (!question_answer(&step->store->memo, &ours) || !agrees(step, worker, theirs, &ours)) {
            theirs->content.marks = MARK_DISPUTED;
            *ARENA_PUSH(arena, audit.disputed.facts, audit.disputed.fact_count) = *theirs;
            /* Binding forgets where PATH led nowhere. */
            if ((ours.asks & ASK_CAN_RUN) && (ours.kind == FACT_FILE || theirs->kind == FACT_FILE))
                audit.stray_program = ours.path;
            continue;
        }
        ours.content.marks |=
            ours.kind == FACT_FILE && ours.mtime_ns != theirs->mtime_ns ? MARK_OTHER_TIME : 0;
        likeness_add(&there, theirs);
        likeness_add(&here, &ours);
        *theirs = ours;
    }
    audit.same_likenesses = there.sum == here.sum;
    return audit;
}

const char *audit_objection(const struct audit *audit, const struct product *product) {
    for (size_t i = 0; i < product->fact_count; i++) {
        const struct fact *fact = &product->facts[i];
        if ((fact->asks & ASK_INODE) ||
            fact->content.marks & (MARK_DISPUTED | (fact->asks & ASK_TIME ? MARK_OTHER_TIME : 0)))
            return fact->path;
    }
    return audit->stray_program;
}

const char *audit_foreign_file(const struct audit *audit, struct view *view, bool *is_program) {
    const char *header = NULL;
    *is_program = false;
    FOR_FACTS (fact, &audit->disputed) {
        struct stat status;
        bool runs = (fact->asks & ASK_RUN) || strstr(path_name(fact->path), ".so") ||
                    (stat(fact->path, &status) == 0 && S_ISREG(status.st_mode) &&
                     (status.st_mode & S_IXUSR));
        if (!(runs || (fact->asks & ASK_READ)) || !view_borrows(view, fact->path))
            continue;
        /* The loader's cache differs because of a library, which says more. */
        if ((*is_program = runs && strcmp(fact->path, LOADER_CACHE) != 0))
            return fact->path;
        header = header ? header : fact->path;
    }
    return header;
}
