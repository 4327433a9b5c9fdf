/* Does transfers as GET and PUT requests: says what each answer means, and tries again where that
 * may help. */
#pragma once

#include "cache/agent/http/exchange.h"

/* What differs between kinds of server. */
struct dialect {
    /* Fills in the destination, which starts zeroed. It is called again before another try, with
     * the exchange that `is_curable` held for. */
    bool (*aim)(struct task *task, const struct exchange *refused, struct destination *destination);
    /* Whether new credentials or another region may cure this refusal. */
    bool (*is_curable)(struct task *task, const struct destination *destination,
                       const struct exchange *refused);
};

bool requests_run(struct task *task, const struct dialect *dialect, struct transfer *transfers,
                  size_t count);
