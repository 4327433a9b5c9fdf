#include "wrapper/cli/cli.h"

#include "cache/store/maintenance.h"
#include "cache/util/os.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/print/json.h"
#include "wrapper/print/message.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static const char *const counter_keys[COUNTER_COUNT] = {
    [COUNTER_HITS] = "hits",
    [COUNTER_REMOTE_HITS] = "remote_hits",
    [COUNTER_MISSES] = "misses",
    [COUNTER_BYPASSED] = "bypassed",
    [COUNTER_MENDED] = "mended",
    [COUNTER_FALLBACKS] = "fallbacks",
    [COUNTER_REMOTE_EXECUTIONS] = "remote_executions",
    [COUNTER_REMOTE_ERRORS] = "remote_errors",
    [COUNTER_UPLOADS] = "remote_uploads",
    [COUNTER_UPLOAD_ERRORS] = "remote_upload_errors",
    [COUNTER_VERIFIED] = "verified",
    [COUNTER_MISMATCHES] = "mismatches",
    [COUNTER_STAGE_HITS] = "stage_hits",
    [COUNTER_STAGE_MISSES] = "stage_misses",
};

static json_t *causes_as_json(struct arena *arena, struct cause_totals causes) {
    json_t *list = json_array();
    for (size_t i = 0; i < causes.count; i++) {
        const struct cause_total *total = causes.items[i];
        json_t *item = json_object();
        json_add_text(arena, item, "cause", cause_name(total->cause.kind));
        json_add_text(arena, item, "subject", total->cause.subject);
        json_add_number(item, "misses", total->misses);
        json_array_append_new(list, item);
    }
    return list;
}

static void print_json(const struct cli *cli, const struct totals *totals) {
    json_t *object = json_object(), *reasons = json_object();
    uint64_t size;
    store_size(cli->store, &size);
    for (size_t i = 0; i < COUNT(counter_keys); i++)
        if (counter_keys[i])
            json_add_number(object, counter_keys[i], totals->counters[i]);
    json_add_number(object, "size_bytes", size);
    json_add_number(object, "max_size_bytes", cli->store->folder.max_size);
    json_add_number(object, "time_saved_ms", totals->counters[COUNTER_SAVED_US] / 1000);
    for (int reason = 1; reason < REASON_COUNT; reason++)
        if (totals->reasons[reason])
            json_add_number(reasons, reason_name(reason), totals->reasons[reason]);
    json_object_set_new(object, "bypassed_by_reason", reasons);
    json_object_set_new(object, "misses_by_cause", causes_as_json(cli->arena, totals->causes));
    printf("%s", json_finish(cli->arena, object));
}

static void print_remote(const struct cli *cli, const uint64_t *count) {
    uint64_t errors = count[COUNTER_REMOTE_ERRORS] + count[COUNTER_UPLOAD_ERRORS];
    if (!*cli->settings->of[SETTING_REMOTE].text &&
        !(errors + count[COUNTER_REMOTE_HITS] + count[COUNTER_UPLOADS] +
          count[COUNTER_REMOTE_EXECUTIONS]))
        return;
    printf("Remote      %" PRIu64 " hits, %" PRIu64 " uploads, %" PRIu64 " executions\n",
           count[COUNTER_REMOTE_HITS], count[COUNTER_UPLOADS], count[COUNTER_REMOTE_EXECUTIONS]);
    if (!errors)
        return;
    const char *latest = journal_troubles(&cli->store->folder).latest;
    printf("  Errors    in %" PRIu64 " calls and %" PRIu64 " uploads; see ccshim doctor\n",
           count[COUNTER_REMOTE_ERRORS], count[COUNTER_UPLOAD_ERRORS]);
    if (latest)
        printf("  Latest    %s\n", printable(cli->arena, latest));
}

static void print_causes(struct arena *arena, struct cause_totals causes) {
    enum { MOST_LINES = 10 };
    uint64_t left = causes.sum;
    for (size_t i = 0; i < causes.count && i < MOST_LINES; i++) {
        printf("  %6" PRIu64 "    %s\n", causes.items[i]->misses,
               printable(arena, cause_text(arena, causes.items[i]->cause)));
        left -= causes.items[i]->misses;
    }
    if (left)
        printf("  %6" PRIu64 "    rarer causes; see stats --json\n", left);
}

static void print_text(const struct cli *cli, const struct totals *totals) {
    struct arena *arena = cli->arena;
    const uint64_t *count = totals->counters;
    uint64_t calls = count[COUNTER_HITS] + count[COUNTER_MISSES] + count[COUNTER_BYPASSED], size;
    bool is_readable = store_size(cli->store, &size);
    printf("Cache       %s\n", printable(arena, cli->settings->of[SETTING_DIR].text));
    printf("Size        %s of %s\n", format_size(arena, size),
           format_size(arena, cli->store->folder.max_size));
    printf("Hits        %" PRIu64, count[COUNTER_HITS]);
    if (calls)
        printf(" (%.1f%% of calls)", 100.0 * (double)count[COUNTER_HITS] / (double)calls);
    if (count[COUNTER_VERIFIED])
        printf("\n  Verified  %" PRIu64 ", of which %" PRIu64 " differed", count[COUNTER_VERIFIED],
               count[COUNTER_MISMATCHES]);
    printf("\nMisses      %" PRIu64 "\n", count[COUNTER_MISSES]);
    print_causes(arena, totals->causes);
    printf("Bypassed    %" PRIu64 "\n", count[COUNTER_BYPASSED]);
    for (int reason = 1; reason < REASON_COUNT; reason++)
        if (totals->reasons[reason])
            printf("  %6" PRIu64 "    %s: %s\n", totals->reasons[reason], reason_name(reason),
                   reason_text(reason));
    if (count[COUNTER_STAGE_HITS] + count[COUNTER_STAGE_MISSES])
        printf("Stages      %" PRIu64 " hits and %" PRIu64 " misses, inside calls of nvcc\n",
               count[COUNTER_STAGE_HITS], count[COUNTER_STAGE_MISSES]);
    printf("Mended      %" PRIu64 "\nFallbacks   %" PRIu64 "\n", count[COUNTER_MENDED],
           count[COUNTER_FALLBACKS]);
    print_remote(cli, count);
    double saved = (double)count[COUNTER_SAVED_US] / 1e6;
    printf("Time saved  %s\n", saved < 60 ? arena_format(arena, "%.2f s", saved)
                                          : format_duration(arena, count[COUNTER_SAVED_US]));
    const char *unrecorded = cli_why_unrecorded(cli);
    if (unrecorded)
        printf("Your calls are neither stored nor counted: %s.\n", printable(arena, unrecorded));
    if (!is_readable)
        printf("The store cannot be read, so its size is unknown; see ccshim doctor.\n");
    if (os_is_network_folder(cli->store->folder.path))
        printf("Nothing is stored: %s.\n", reason_text(REASON_NETWORK_FOLDER));
}

int cli_stats(const struct cli *cli, struct strvec arguments) {
    const struct folder *folder = &cli->store->folder;
    bool full;
    if (!cli_can_read(cli, "journal"))
        return 1;
    if (strvec_has(arguments, "--zero") &&
        !journal_append(folder, &(struct record){.outcome = OUTCOME_ZERO}, &full) &&
        errno != ENOENT) {
        say(cli->arena, "cannot reset the counters in %s: %s", folder->path, strerror(errno));
        return 1;
    }
    struct totals totals = journal_totals(folder);
    (strvec_has(arguments, "--json") ? print_json : print_text)(cli, &totals);
    return 0;
}
