#include "cache/agent/http/requests.h"

#include "cache/util/clock.h"

#include <ctype.h>

enum { MOST_CURES = 2, LONGEST_ERROR_CODE = 40 };

/* S3's name for the error, such as NoSuchBucket, or "". No other text of a server's is ever shown,
 * since it may quote a credential in any encoding. */
static const char *error_code(struct task *task, const struct destination *destination,
                              const struct exchange *exchange) {
    const char *code = exchange_element(&task->arena, exchange, "Code");
    for (const char *c = code; *c; c++)
        if (!isalnum((unsigned char)*c) || c - code >= LONGEST_ERROR_CODE)
            return "";
    return credentials_scrub(&task->arena, &destination->credentials, bytes_of(code));
}

/* Whether its transfer is done. */
static bool settle(struct task *task, const struct destination *destination,
                   const struct exchange *exchange) {
    struct transfer *transfer = exchange->transfer;
    long status = exchange->status;
    if (transfer->upload)
        return status / 100 == 2;
    const char *code = error_code(task, destination, exchange);
    transfer->found = status == 200;
    transfer->is_hidden =
        status == 403 && destination->hides_absence && !strcmp(code, "AccessDenied");
    return transfer->found || transfer->is_hidden || status == 204 || status == 410 ||
           (status == 404 && strcmp(code, "NoSuchBucket") != 0);
}

static bool is_transient(const struct exchange *exchange) {
    long status = exchange->status;
    if (!status)
        return exchange->code != CURLE_PEER_FAILED_VERIFICATION &&
               exchange->code != CURLE_SSL_CERTPROBLEM &&
               exchange->code != CURLE_SSL_CACERT_BADFILE;
    return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

static bool report(struct task *task, const struct destination *destination,
                   const struct exchange *exchange) {
    static const struct {
        long first, last;
        enum fault fault;
        const char *meaning;
    } statuses[] = {
        {300, 399, FAULT_REQUEST, "a redirect, which ccshim does not follow"},
        {401, 401, FAULT_CREDENTIALS, "the credentials are missing or wrong"},
        {403, 403, FAULT_CREDENTIALS, "it is not allowed"},
        {404, 404, FAULT_REQUEST, "the server has no such place"},
        {405, 405, FAULT_CREDENTIALS, "the server does not allow that method"},
        {407, 407, FAULT_UNREACHABLE, "the proxy wants credentials"},
        {413, 413, FAULT_OTHER,
         "a file is larger than the server allows; nginx calls that client_max_body_size"},
        {429, 429, FAULT_SLOW, "too many requests"},
        {500, 500, FAULT_OTHER, "an error in the server"},
        {501, 501, FAULT_CREDENTIALS, "the server does not allow that method"},
        {502, 504, FAULT_UNREACHABLE, "the server is not available"},
        {507, 507, FAULT_OTHER, "the server is full"},
        {0, 999, FAULT_REQUEST, "the server did not accept the request"},
    };
    struct arena *arena = &task->arena;
    const char *method = exchange->transfer->upload ? "PUT" : "GET";
    if (!exchange->status)
        return task_fail(task,
                         exchange->code == CURLE_OPERATION_TIMEDOUT ? FAULT_SLOW
                         : is_transient(exchange)                   ? FAULT_UNREACHABLE
                                                                    : FAULT_CREDENTIALS,
                         arena_format(arena, "%s: %s", method, exchange->cause));
    size_t row = 0;
    while (row < COUNT(statuses) - 1 &&
           (exchange->status < statuses[row].first || exchange->status > statuses[row].last))
        row++;
    const char *code = error_code(task, destination, exchange);
    /* S3 answers 400 to a token that has expired. */
    return task_fail(task, strstr(code, "Token") ? FAULT_CREDENTIALS : statuses[row].fault,
                     arena_format(arena, "%s: HTTP %ld%s%s: %s", method, exchange->status,
                                  *code ? " " : "", code, statuses[row].meaning));
}

bool requests_run(struct task *task, const struct dialect *dialect, struct transfer *transfers,
                  size_t count) {
    struct exchange *left = ARENA_NEW(&task->arena, struct exchange, count);
    struct destination destination = {0};
    for (size_t i = 0; i < count; i++)
        left[i].transfer = &transfers[i];
    if (!dialect->aim(task, NULL, &destination))
        return false;
    struct pace pace = pace_of(transfers, count);
    const uint64_t started_ms = pace.started_ms;
    for (unsigned tries = 0, cures = 0; exchanges_run(task, &destination, left, count, pace);) {
        size_t kept = 0, worst = 0;
        for (size_t i = 0; i < count; i++) {
            if (settle(task, &destination, &left[i]))
                continue;
            worst = is_transient(&left[i]) ? worst : kept;
            left[kept++] = left[i];
        }
        if (!(count = kept))
            return true;
        const struct exchange *failed = &left[worst];
        if (cures < MOST_CURES && dialect->is_curable(task, &destination, failed)) {
            cures++;
            if (!dialect->aim(task, failed, &destination))
                return false;
        } else if (!is_transient(failed) || !task_may_retry(task, tries, started_ms) ||
                   !task_back_off(task, tries++)) {
            return report(task, &destination, failed);
        }
        pace.moved_ms = clock_steady_ms();
        pace.started_ms = task->is_patient || !is_transient(failed) ? pace.moved_ms : started_ms;
    }
    return false;
}
