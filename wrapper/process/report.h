/* What is known about a program once it has run: how it ended, and what was observed. */
#pragma once

#include "cache/trace/recorder.h"

enum ending {
    ENDING_RAN,
    ENDING_NO_OBSERVER,  /* The observer does not work here. Nothing was run. */
    ENDING_NO_RESOURCES, /* Nothing was run. */
    ENDING_NO_EXEC,      /* `error` says why. */
    ENDING_GAVE_WAY,     /* It was ended, to be started again. run_program never reports this. */
};

/* The observer stopped the program before its first side effect, and wants it run another way. */
enum rerun {
    RERUN_NO,
    RERUN_WITHOUT_PRELOAD,
    RERUN_TRACED,
    RERUN_UNOBSERVED,
    RERUN_AT_REAL_NAMES,
};

/* What became of a compiler's stages (handover.h). */
struct stage_totals {
    unsigned count, hits;
    enum {
        STAGE_RAN_REMOTELY = 1 << 0,
        STAGE_WAS_RETRIED = 1 << 1,
        STAGE_GAVE_UP = 1 << 2, /* One that builds device code crashed or was killed each time. */
        STAGE_MADE_MODULE_ID = 1 << 3,
        STAGE_MUST_RUN_AGAIN = 1 << 4, /* A second run of the compiler would not find its result. */
        STAGE_TEXTS_DIFFER = 1 << 5,   /* Among those that have a target, and print anything. */
    } events;
    uint64_t text_size,
        text_hash;      /* Of all that they printed; and of what one with a target did. */
    char random_id[24]; /* The random part of the module id, or "". */
};

/* What was observed, besides facts and effects. */
struct observations {
    enum rerun rerun;
    unsigned programs;      /* The traits of all that ran: see compiler/program.h. */
    unsigned clock_readers; /* The same, for those that looked up the time zone. */
    unsigned real_names;    /* A bit for each folder with a fixed name whose real one it learned. */
    struct bytes mentions;  /* Of scripts and unknown programs, encoded: see mentions.h. */
    struct stage_totals stages;
    bool read_processor, read_environment;
    bool had_side_effect; /* It may have done something that must not be done twice. */
    bool was_misled;   /* A list of names may have denied it a file that another process added. */
    bool was_released; /* It went on unobserved. */
    bool reads_input;  /* It reads stdin or a terminal, so someone may be waiting for its prompt. */
    bool is_inferred; /* Nothing watched it, so only the flags that were typed are accounted for. */
};

struct report {
    enum ending ending;
    int error;
    int wait_status;
    int interrupted_by;   /* A signal that was passed on, or 0. */
    bool has_survivors;   /* A process that it started is still running. */
    bool was_intercepted; /* Its system calls were, so `had_side_effect` can be trusted. */
    int64_t started_ns;
    uint64_t duration_us, peak_memory;
    struct observations observations;
    struct bypass bypass;       /* Why there is no recording. */
    struct recording recording; /* Only when observed. */
    /* For each effect of a run at fixed names: a copy of the file from before it got real names, or
     * -1 if it is unchanged. NULL for any other run. */
    int *originals;
};

/* To pass it to another process of this same program. */
struct bytes report_encode(struct arena *arena, const struct report *report);
/* Fails if that process died before it had written everything. */
bool report_decode(struct arena *arena, struct bytes message, struct report *report);

static inline bool report_succeeded(const struct report *report) {
    return report->ending == ENDING_RAN && !report->wait_status;
}
