#include "wrapper/remote/audit.h"

#include "cache/remote/content.h"
#include "cache/remote/questions.h"
#include "cache/trace/layout.h"
#include "cache/util/paths.h"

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
        bool is_kernels = path_below(ours.path, "/proc") || path_below(ours.path, "/sys");
        if (is_kernels || !question_answer(&step->store->memo, &ours) ||
            !agrees(step, worker, theirs, &ours)) {
            *ARENA_PUSH(arena, audit.disputed.facts, audit.disputed.fact_count) = *theirs;
            continue;
        }
        if (ours.kind == FACT_FILE && ours.mtime_ns != theirs->mtime_ns)
            table_put(arena, &audit.times, bytes_of(path_name(ours.path)), arena);
        likeness_add(&there, theirs);
        likeness_add(&here, &ours);
        *theirs = ours;
    }
    audit.same_likenesses = there.sum == here.sum;
    return audit;
}

/* Binding may have taken the working directory off a path. */
const char *audit_objection(const struct audit *audit, const struct product *product) {
    for (const struct fact *fact = product->facts;
         fact && fact < product->facts + product->fact_count; fact++) {
        if ((fact->asks & ASK_TIME) && table_get(&audit->times, bytes_of(path_name(fact->path))))
            return fact->path;
        for (size_t i = 0; !fact->stamp && i < audit->disputed.fact_count; i++) {
            const struct fact *disputed = &audit->disputed.facts[i];
            if (disputed->answer == fact->answer && has_suffix(disputed->path, fact->path))
                return disputed->path;
        }
    }
    return NULL;
}

const char *audit_foreign_file(const struct audit *audit, struct view *view, bool *is_program) {
    const char *found = NULL;
    FOR_FACTS (fact, &audit->disputed) {
        if (!(fact->asks & ASK_READ) || !view_borrows(view, fact->path))
            continue;
        *is_program = (fact->asks & ASK_RUN) || strstr(path_name(fact->path), ".so");
        found = !found || *is_program ? fact->path : found;
        if (*is_program && strcmp(fact->path, LOADER_CACHE) != 0)
            break;
    }
    return found;
}
