#include "cache/trace/trace.h"

#include "cache/store/imported.h"

enum { TRACE_VERSION = 1 };

static void put_blob(struct buffer *buffer, struct blob blob) {
    put_number(buffer, blob.size);
    if (blob.size)
        put_digest(buffer, blob.digest);
}

static struct blob get_blob(struct reader *reader) {
    struct blob blob = {.size = get_number(reader)};
    if (blob.size)
        blob.digest = get_digest(reader);
    return blob;
}

static void put_effect(struct buffer *buffer, const struct effect *effect) {
    put_string(buffer, effect->path);
    put_number(buffer, effect->role);
    put_number(buffer, effect->kind);
    put_number(buffer, effect->suits_plain);
    put_number(buffer, effect->suits_any_file);
    put_number(buffer, effect->before);
    put_number(buffer, effect->replace);
    put_number(buffer, effect->exact_mode);
    put_number(buffer, effect->mode);
    put_blob(buffer, effect->blob);
}

static void get_effect(struct reader *reader, struct effect *effect) {
    effect->path = get_string(reader);
    effect->role = (unsigned)get_number(reader);
    uint64_t kind = get_number(reader);
    reader->failed |= kind > EFFECT_MKDIR;
    effect->kind = (enum effect_kind)kind;
    effect->suits_plain = get_number(reader);
    effect->suits_any_file = get_number(reader);
    effect->before = get_number(reader);
    effect->replace = get_number(reader);
    effect->exact_mode = get_number(reader);
    effect->mode = get_number(reader) & 07777;
    effect->blob = get_blob(reader);
}

struct bytes trace_encode(struct arena *arena, const struct trace *trace) {
    struct buffer buffer = {.arena = arena};
    if (trace->is_imported)
        buffer_add_text(&buffer, IMPORTED_MARK);
    put_number(&buffer, TRACE_VERSION);
    put_number(&buffer, (uint64_t)trace->exit_code);
    put_number(&buffer, trace->duration_us);
    put_number(&buffer, trace->peak_memory);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        put_blob(&buffer, trace->streams[stream]);
    put_number(&buffer, trace->effect_count);
    for (size_t i = 0; i < trace->effect_count; i++)
        put_effect(&buffer, &trace->effects[i]);
    put_bytes(&buffer, trace->constraints);
    put_bytes(&buffer, trace->facts);
    if (trace->is_imported)
        put_bytes(&buffer, trace->libraries);
    return buffer_bytes(&buffer);
}

bool trace_decode(struct arena *arena, struct bytes encoded, struct trace *trace) {
    *trace = (struct trace){.is_imported = imported_unmark(&encoded), .libraries = bytes_of("")};
    struct reader reader = reader_of(encoded);
    if (get_number(&reader) != TRACE_VERSION)
        return false;
    trace->exit_code = (int)(get_number(&reader) & 0xff);
    trace->duration_us = get_number(&reader);
    trace->peak_memory = get_number(&reader);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        trace->streams[stream] = get_blob(&reader);
    for (size_t left = get_count(&reader); left && !reader.failed; left--)
        get_effect(&reader, ARENA_PUSH(arena, trace->effects, trace->effect_count));
    trace->constraints = get_bytes(&reader);
    trace->facts = get_bytes(&reader);
    if (trace->is_imported)
        trace->libraries = get_bytes(&reader);
    return !reader.failed;
}

void trace_forget_old_outputs(struct trace *trace) {
    for (size_t i = 0; i < trace->effect_count; i++)
        trace->effects[i].before = 0;
}
