/* A log with one record for each call. The counters of `stats`, the answers of `why`, the report
 * and the order of eviction all come from it.
 *
 * A call appends its record with one write and no lock. Each record has a marker and a checksum, so
 * a reader skips damage. When `journal` is full it is renamed to `journal.old`, after the previous
 * `journal.old` has been added to `totals`. A call that still has the renamed file open loses
 * nothing, since that file is not added up until the next rotation.
 *
 * Older journals are kept as `history.1`, `history.2` and so on, as far as max_size allows. Only
 * journal_scan_history reads those, so they slow nothing else down. */
#pragma once

#include "cache/store/cause_totals.h"
#include "cache/store/entry.h"
#include "cache/store/folder.h"
#include "cache/util/reason.h"

/* Stored: add only at the end. */
enum outcome { OUTCOME_HIT, OUTCOME_MISS, OUTCOME_BYPASS, OUTCOME_ZERO, OUTCOME_NOTE };
enum counter {
    COUNTER_HITS,
    COUNTER_REMOTE_HITS,
    COUNTER_MISSES,
    COUNTER_BYPASSED,
    COUNTER_MENDED,
    COUNTER_FALLBACKS,
    COUNTER_REMOTE_EXECUTIONS,
    COUNTER_SAVED_US,
    COUNTER_REMOTE_ERRORS,
    COUNTER_UPLOADS,
    COUNTER_UPLOAD_ERRORS,
    COUNTER_VERIFIED,
    COUNTER_MISMATCHES,
    COUNTER_STAGE_HITS,
    COUNTER_STAGE_MISSES,
    COUNTER_COUNT
};

/* Stored: add only at the end. */
enum trouble_kind { TROUBLE_OF_CALL, TROUBLE_OF_UPLOAD, TROUBLE_OF_WORKER, TROUBLE_KIND_COUNT };

struct record {
    /* Two are no call: OUTCOME_ZERO resets the counters, and OUTCOME_NOTE is the agent's or a
     * stage's. */
    enum outcome outcome;
    enum reason reason;
    unsigned extra_counters; /* A bit for each further counter that the call adds one to. */
    uint64_t time_ms, duration_us, saved_us;
    struct entry_id entry; /* The one that it used or added. */
    const char *cwd, *source, *output, *why;

    uint64_t exit_code, peak_memory;
    uint64_t waited_us;   /* For memory; part of `duration_us`. */
    const char *rules;    /* The names of those that fired, a line each. */
    const char *fallback; /* What was done about a failure. */
    const char *culprit;  /* The file whose change caused the miss. */
    const char *trouble;  /* What went wrong with the remote or the agent. */
    enum trouble_kind trouble_kind;
    struct cause cause;      /* Of a miss. */
    const char *other_files; /* Its further sources and outputs, a line each. */
};

static inline bool record_is_call(const struct record *record) {
    return record->outcome < OUTCOME_ZERO;
}

/* What a call is known by: its source, or the output of a link. It may be "". */
const char *record_file(const struct record *record);
/* Whether the name is that of an object or a library. */
bool is_link_input(const char *path);

/* `text` less its middle if it has over `limit` bytes, so that a path keeps its name. `limit` is at
 * least 32. Records are stored so. */
const char *abridge(struct arena *arena, const char *text, size_t limit);

/* The totals keep this many causes of misses by name, and count the rest by their kind. */
enum { MOST_NAMED_CAUSES = 50 };

struct totals {
    uint64_t counters[COUNTER_COUNT];
    uint64_t reasons[REASON_COUNT];
    struct cause_totals causes; /* Largest first. They add up to the misses. */
};

typedef void record_visitor(const struct record *record, void *context);

/* Sets `*full` when it is time for journal_rotate. Fails with errno set. */
bool journal_append(const struct folder *folder, const struct record *record, bool *full);
/* Returns false, having done nothing, if another process is at it or has just done it. */
bool journal_rotate(const struct folder *folder);

/* Visits the records of `journal`, or of `journal.old`, from `offset` on. Returns the end. */
uint64_t journal_scan(const struct folder *folder, bool old, uint64_t offset, record_visitor *visit,
                      void *context);
/* Visits every record that is still kept, oldest first. Their text lasts as long as the arena. */
void journal_scan_history(const struct folder *folder, record_visitor *visit, void *context);
/* Removes the history that max_size has no room for. */
void journal_trim_history(const struct folder *folder);
struct totals journal_totals(const struct folder *folder);

/* The latest remote error of each kind since the counters were last reset. */
struct troubles {
    struct trouble {
        const char *text; /* The latest of its kind, or NULL. */
        uint64_t time_ms;
    } of[TROUBLE_KIND_COUNT];
    const char *latest;
    uint64_t uploaded_ms; /* When an upload last worked. */
};

struct troubles journal_troubles(const struct folder *folder);
