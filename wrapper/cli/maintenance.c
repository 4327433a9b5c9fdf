/* verify, trim and clear. */
#include "wrapper/cli/cli.h"

#include "cache/store/db.h"
#include "cache/store/maintenance.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/print/message.h"
#include "wrapper/remedy/last_failure.h"

#include <inttypes.h>
#include <stdio.h>

static int complain(const struct cli *cli, const struct bypass *bypass) {
    say(cli->arena, "%s (%s)", reason_text(bypass->reason),
        bypass->subject ? bypass->subject : cli->store->folder.path);
    return 1;
}

static const char discarded[] = "The cache's file was damaged, and has been discarded.";

static const char *entries(uint64_t count) {
    return count == 1 ? "entry" : "entries";
}

int cli_verify(const struct cli *cli, struct strvec arguments) {
    struct verify_counts counts;
    struct bypass bypass = {0};
    (void)arguments;
    if (!cli_can_read(cli, db_file_name(&cli->store->folder)))
        return 1;
    if (!store_verify(cli->store, &counts, &bypass))
        return complain(cli, &bypass);
    if (counts.discarded) {
        puts(discarded);
        return 1;
    }
    printf("Checked %" PRIu64 " %s", counts.entries, entries(counts.entries));
    if (counts.unfinished)
        printf(", %" PRIu64 " of them incomplete", counts.unfinished);
    if (counts.damaged)
        printf("; removed %" PRIu64 " damaged records.\n", counts.damaged);
    else
        printf("; nothing is damaged.\n");
    return counts.damaged > 0;
}

int cli_trim(const struct cli *cli, struct strvec arguments) {
    uint64_t evicted, size;
    struct bypass bypass = {0};
    (void)arguments;
    if (!cli_can_read(cli, db_file_name(&cli->store->folder)))
        return 1;
    if (!store_trim(cli->store, &evicted, &bypass)) {
        if (bypass.reason != REASON_STORE_DAMAGED)
            return complain(cli, &bypass);
        puts(discarded);
    }
    store_size(cli->store, &size);
    printf("Evicted %" PRIu64 " %s; the cache holds %s of %s.\n", evicted, entries(evicted),
           format_size(cli->arena, size), format_size(cli->arena, cli->store->folder.max_size));
    return 0;
}

int cli_clear(const struct cli *cli, struct strvec arguments) {
    struct bypass bypass = {0};
    (void)arguments;
    last_failure_forget(&cli->store->folder);
    if (!store_clear(cli->store, &bypass))
        return complain(cli, &bypass);
    printf("The cache is empty.\n");
    return 0;
}
