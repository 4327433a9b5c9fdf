/* Setting a worker's facts against this machine. */
#ifndef WRAPPER_REMOTE_AUDIT_H
#define WRAPPER_REMOTE_AUDIT_H

#include "wrapper/keep.h"
#include "wrapper/remote/view.h"

struct audit {
    struct findings disputed;  /* The worker's facts that are not so here. */
    const char *stray_program; /* One that only one of the two would find on its search, or NULL. */
    bool same_likenesses;
};

/* Replaces each fact that holds here with this machine's own, stamps and all, and marks the rest.
 */
struct audit audit_facts(const struct step *step, struct worker_report *worker);

/* The path of a fact that the bound product still depends on, and that does not hold; or NULL. */
const char *audit_objection(const struct audit *audit, const struct product *product);
/* A program or header in the worker's own folders that is not as it is here; or NULL. */
const char *audit_foreign_file(const struct audit *audit, struct view *view, bool *is_program);

#endif
