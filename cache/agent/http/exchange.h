/* Makes HTTP requests, several at once, over connections that are kept open between tasks.
 *
 * No redirect is followed, so credentials go to no host but the one that they are for. */
#pragma once

#include "cache/agent/backend/credentials.h"
#include "cache/agent/keyed/transfer.h"

#include <curl/curl.h>

/* Where requests go, and who they say that they come from. */
struct destination {
    const char *url; /* Of the prefix, with no slash at its end. */
    struct credentials credentials;
    bool is_renewed;         /* The credentials were asked for again after a refusal. */
    const char *authorities; /* A file to use if tls_certificate is not set, or NULL. */
    bool hides_absence;      /* S3's AccessDenied may only mean that the name does not exist. */
    struct {
        const char *region;
        const char *key_id, *secret; /* NULL unless requests are signed. */
        uint64_t edition;            /* Of those keys. */
    } s3;
};

/* One try at a transfer. */
struct exchange {
    struct transfer *transfer;
    long status;       /* 0 if no whole answer came. */
    CURLcode code;     /* Why not: CURLE_OPERATION_TIMEDOUT if the batch stalled. */
    const char *cause; /* The same in words, with no secret in them. */
    char body[2048];   /* The start of an answer that is no success. */
    char region[64];   /* Of the bucket, if a header names it. */
};

void exchanges_start(void);
/* Closes the connections that are not in use. */
void exchanges_reconnect(void);
/* Fails only if they could not be tried, or the wrapper has gone. */
bool exchanges_run(struct task *task, const struct destination *destination,
                   struct exchange *exchanges, size_t count, struct pace pace);
/* The text of an element in the XML of an answer from S3, or "". */
const char *exchange_element(struct arena *arena, const struct exchange *exchange,
                             const char *name);
