/* A trace is what the store holds for one run of a step: the facts and constraints that it depended
 * on, and its exit code, output streams and effects. This encodes and decodes one. */
#pragma once

#include "cache/trace/output.h"

enum stream { STREAM_OUT, STREAM_ERR, STREAM_COUNT };

struct trace {
    struct bytes constraints; /* What else must be so. Only the wrapper can read them. */
    struct bytes facts;       /* See facts.h. */
    int exit_code;
    uint64_t duration_us, peak_memory;
    struct blob streams[STREAM_COUNT];
    struct effect *effects;
    size_t effect_count;
    bool is_imported;       /* See wrapper/result/portable.h. */
    struct bytes libraries; /* If so, this may stand in for the fact of the loader's cache. */
};

struct bytes trace_encode(struct arena *arena, const struct trace *trace);
/* Fails on damage, or on a version that it does not know. The trace points into `encoded`. */
bool trace_decode(struct arena *arena, struct bytes encoded, struct trace *trace);
/* For a trace from another machine: what else stood at its outputs' paths says nothing of ours. */
void trace_forget_old_outputs(struct trace *trace);
