/* ccshim seed. */
#include "wrapper/cli/archive/archive.h"

#include "cache/store/db_file.h"
#include "cache/util/progress.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/print/message.h"
#include "wrapper/remote_cache/recover.h"

#include <stdio.h>

/* The agent's queue is emptied this often, so that it never fills and builds still find room. */
enum { UPLOADS_AT_ONCE = 128, BYTES_AT_ONCE = 512 << 20 };

enum fate { SENT, PRESENT, CHANGED, UNSHARED, UNKNOWN, IMPORTED, INCOMPLETE, FATE_COUNT, STOPPED };

static const char *const reasons[FATE_COUNT] = {
    [CHANGED] = "an input has changed or is gone, so its SHA-256 cannot be had",
    [UNSHARED] = "a kind of result that stays local, such as a failure",
    [UNKNOWN] = "the command was too long to keep",
    [IMPORTED] = "it was imported, and an archive has no commands",
    [INCOMPLETE] = "an output is missing from the cache",
};

struct seeding {
    const struct cli *cli;
    const struct entry_use *use;
    struct bypass bypass;
    uint64_t counts[FATE_COUNT];
    uint64_t queued, queued_bytes, failed;
    const char *trouble; /* Why it stopped. */
};

static bool load_files(struct seeding *seeding, struct arena *arena, struct result *result) {
    bool is_whole = true;
    result->fds = ARENA_NEW(arena, int, result_blob_count(result));
    for (size_t i = 0; i < result_blob_count(result); i++) {
        struct blob blob = *result_blob(result, i);
        int fd = result->fds[i] = is_whole && blob.size ? create_scratch(arena) : -1;
        is_whole &= !blob.size || (fd >= 0 && store_copy_blob(seeding->cli->store, blob, fd));
        seeding->queued_bytes += blob.size;
    }
    return is_whole;
}

static enum fate publish(struct seeding *seeding, struct remote *remote, const struct step *step,
                         struct result *result) {
    bool is_there;
    if (!remote_would_accept(step, result))
        return UNSHARED;
    if (!remote_has(remote, step, result, &is_there))
        return remote->trouble ? STOPPED : CHANGED;
    if (is_there)
        return PRESENT;
    if (!load_files(seeding, step->arena, result))
        return INCOMPLETE;
    return remote_publish(remote, step, result) ? SENT : remote->trouble ? STOPPED : CHANGED;
}

static bool seed_one(struct arena *arena, void *context) {
    struct seeding *seeding = context;
    const struct cli *cli = seeding->cli;
    struct stored_entry entry;
    struct result result;
    struct step step = cli->call->step;
    step.arena = arena;
    if (!store_load_entries(cli->store, seeding->use, &entry, &(size_t){1}, &seeding->bypass))
        return false;
    enum recovery_status status = recover_result(&step, seeding->use, entry.content, &result);
    if (status == NOT_A_RESULT)
        return true;
    struct remote *remote = remote_new(&step, cli->call->self);
    enum fate fate = result.trace.is_imported  ? IMPORTED
                     : status == RECOVERED     ? publish(seeding, remote, &step, &result)
                     : status == INPUTS_DIFFER ? CHANGED
                                               : UNKNOWN;
    result_close(&result);
    client_close(&remote->client);
    if (fate == STOPPED)
        seeding->trouble = arena_string(cli->arena, remote->trouble);
    else
        ++*(fate == SENT ? &seeding->queued : &seeding->counts[fate]);
    return fate != STOPPED;
}

/* An upload counts as sent only once the agent has said so. */
static bool await_uploads(struct seeding *seeding, struct client *client) {
    struct message reply;
    bool is_flushed = client_call(client, &(struct message){.kind = MESSAGE_FLUSH}, &reply);
    struct strvec failures = agent_folder_take_failures(&client->home);
    uint64_t failed = is_flushed && !client->losses && failures.count < seeding->queued
                          ? failures.count
                          : seeding->queued;
    seeding->counts[SENT] += seeding->queued - failed;
    seeding->failed += failed;
    seeding->queued = seeding->queued_bytes = 0;
    if (!seeding->trouble && (failed || !is_flushed))
        seeding->trouble = failures.count ? failures.items[0] : client->trouble;
    return !seeding->trouble;
}

/* Their failures must not be taken for ours. */
static bool await_earlier_uploads(const struct cli *cli, struct client *client) {
    struct message reply;
    if (!client_call(client, &(struct message){.kind = MESSAGE_FLUSH}, &reply)) {
        say(cli->arena, "cannot seed the remote: %s", client->trouble);
        return false;
    }
    struct strvec failures = agent_folder_take_failures(&client->home);
    if (failures.count)
        say(cli->arena, "%s had failed before; the first: %s",
            format_amount(cli->arena, failures.count, "upload", "uploads"), failures.items[0]);
    return true;
}

static void report(struct arena *arena, const struct seeding *seeding) {
    uint64_t skipped = 0;
    for (int fate = CHANGED; fate < FATE_COUNT; fate++)
        skipped += seeding->counts[fate];
    printf("Sent %s; %s there already; skipped %s.\n",
           format_amount(arena, seeding->counts[SENT], "entry", "entries"),
           format_amount(arena, seeding->counts[PRESENT], "was", "were"),
           format_count(arena, skipped));
    for (int fate = CHANGED; fate < FATE_COUNT; fate++)
        if (seeding->counts[fate])
            printf("%8s  %s\n", format_count(arena, seeding->counts[fate]), reasons[fate]);
}

static const char *find_obstacle(const struct settings *settings) {
    if (!*settings->of[SETTING_REMOTE].text)
        return "no remote is set; set remote, or CCSHIM_REMOTE";
    if (!settings->of[SETTING_REMOTE_UPLOAD].number)
        return "remote_upload is off";
    return remote_uploads(settings) ? NULL : "the cache setting is read-only";
}

int cli_seed(const struct cli *cli, struct strvec arguments) {
    struct arena *arena = cli->arena;
    struct seeding seeding = {.cli = cli};
    struct progress progress = {.label = "Seeding entries"};
    struct request request;
    struct entry_use *uses;
    size_t count = 0;
    if (!request_parse(cli, "seed", SEED_USAGE, arguments, &request))
        return 2;
    const char *obstacle = find_obstacle(cli->settings);
    if (!obstacle && !cli_can_read(cli, db_file_name(&cli->store->folder)))
        return 1;
    if (!obstacle && !store_list(cli->store, request.since_ms, &uses, &count, &seeding.bypass))
        obstacle = describe_refusal(cli, &seeding.bypass);
    if (obstacle) {
        say(arena, "cannot seed the remote: %s", obstacle);
        return 1;
    }
    /* The working directory is about to change. */
    if (cli->call->self)
        cli->call->self = file_real_path(arena, cli->call->self);
    struct client client = client_new(arena, cli->settings, NULL, cli->call->self);
    if (!await_earlier_uploads(cli, &client))
        return 1;
    /* The most recently used are the most wanted, should this be cut short. */
    for (size_t i = 0; i < count; i++) {
        progress_show(&progress, i, count);
        seeding.use = &uses[count - 1 - i];
        if (!with_passing_arena(cli->store, seed_one, &seeding, &seeding.bypass) ||
            ((seeding.queued == UPLOADS_AT_ONCE || seeding.queued_bytes > BYTES_AT_ONCE) &&
             !await_uploads(&seeding, &client)))
            break;
    }
    await_uploads(&seeding, &client);
    progress_end(&progress);
    client_close(&client);
    report(arena, &seeding);
    (void)fflush(stdout);
    if (seeding.bypass.reason)
        seeding.trouble = describe_refusal(cli, &seeding.bypass);
    if (seeding.failed)
        say(arena, "seeding stopped after %s failed: %s",
            format_amount(arena, seeding.failed, "upload", "uploads"), seeding.trouble);
    else if (seeding.trouble)
        say(arena, "seeding stopped: %s", seeding.trouble);
    return seeding.trouble != NULL;
}
