/* The commands that copy the local cache's entries: to a file, from one, and to the remote. */
#pragma once

#include "wrapper/cli/common/context.h"

#define EXPORT_USAGE "[--since TIME] FILE"
#define IMPORT_USAGE "FILE"
#define SEED_USAGE "[--since TIME]"

/* Each checks its own arguments. */
int cli_export(const struct cli *cli, struct strvec arguments);
int cli_import(const struct cli *cli, struct strvec arguments);
int cli_seed(const struct cli *cli, struct strvec arguments);

/* The rest is what they share. */
struct request {
    const char *file;
    uint64_t since_ms; /* 0 for all entries. */
};

/* Takes what `usage` has of --since and FILE. If it fails, it has said why. */
bool request_parse(const struct cli *cli, const char *command, const char *usage,
                   struct strvec arguments, struct request *request);

/* Such as "the cache's disk is full (/a/v1)". */
const char *describe_refusal(const struct cli *cli, const struct bypass *bypass);

/* Calls `work` while the store allocates from a new arena, which is released afterwards. Only the
 * subject of `bypass` is carried over. */
bool with_passing_arena(struct store *store, bool (*work)(struct arena *arena, void *context),
                        void *context, struct bypass *bypass);
