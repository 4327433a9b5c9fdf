/* verify, trim and clear. */
#include "wrapper/cli/cli.h"

#include "cache/store/db.h"
#include "cache/store/upkeep.h"
#include "wrapper/cli/reach.h"
#include "wrapper/message.h"

#include <inttypes.h>
#include <stdio.h>

static int complain(const struct cli *cli, const struct refusal *refusal) {
    say(cli->arena, "%s (%s)", reason_text(refusal->reason),
        refusal->subject ? refusal->subject : cli->store->folder.path);
    return 1;
}

static const char discarded[] = "The cache's file was damaged, and has been discarded.";

static const char *entries(uint64_t count) {
    return count == 1 ? "entry" : "entries";
}

int cli_verify(const struct cli *cli, struct strvec arguments) {
    struct verdict verdict;
    struct refusal refusal = {0};
    (void)arguments;
    if (!reach_file(cli, DB_FILE))
        return 1;
    if (!store_verify(cli->store, &verdict, &refusal))
        return complain(cli, &refusal);
    if (verdict.discarded) {
        puts(discarded);
        return 1;
    }
    printf("Checked %" PRIu64 " %s", verdict.entries, entries(verdict.entries));
    if (verdict.unfinished)
        printf(", %" PRIu64 " of them incomplete", verdict.unfinished);
    if (verdict.damaged)
        printf("; removed %" PRIu64 " damaged records.\n", verdict.damaged);
    else
        printf("; nothing is damaged.\n");
    return verdict.damaged > 0;
}

int cli_trim(const struct cli *cli, struct strvec arguments) {
    uint64_t evicted;
    struct refusal refusal = {0};
    (void)arguments;
    if (!reach_file(cli, DB_FILE))
        return 1;
    if (!store_trim(cli->store, &evicted, &refusal)) {
        if (refusal.reason != REASON_STORE_DAMAGED)
            return complain(cli, &refusal);
        puts(discarded);
    }
    printf("Evicted %" PRIu64 " %s; the cache holds %s of %s.\n", evicted, entries(evicted),
           format_size(cli->arena, store_size(cli->store)),
           format_size(cli->arena, cli->store->folder.max_size));
    return 0;
}

int cli_clear(const struct cli *cli, struct strvec arguments) {
    struct refusal refusal = {0};
    (void)arguments;
    if (!store_clear(cli->store, &refusal))
        return complain(cli, &refusal);
    printf("The cache is empty.\n");
    return 0;
}
