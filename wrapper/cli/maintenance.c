/* verify, trim and clear. */
#include "wrapper/cli/cli.h"

#include "cache/store/db.h"
#include "cache/store/maintenance.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/print/message.h"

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
    struct verdict verdict;
    struct bypass bypass = {0};
    (void)arguments;
    if (!cli_can_read(cli, DB_FILE))
        return 1;
    if (!store_verify(cli->store, &verdict, &bypass))
        return complain(cli, &bypass);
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
    uint64_t evicted, size;
    struct bypass bypass = {0};
    (void)arguments;
    if (!cli_can_read(cli, DB_FILE))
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
    if (!store_clear(cli->store, &bypass))
        return complain(cli, &bypass);
    printf("The cache is empty.\n");
    return 0;
}
