#include "wrapper/driver/layouts.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"

#include <inttypes.h>

/* Bounds the chains that damaged input could make endless. */
enum { MOST_DEPTH = 200 };

static const struct type unknown = {.kind = TYPE_UNKNOWN};

struct comparison {
    struct arena *arena;
    struct table seen;
    struct types shared;
    bool shares_bytes; /* A kernel gets a pointer to void or to characters. */
};

static const struct type *resolved(const struct type *type) {
    for (int depth = 0; type && type->kind == TYPE_ALIAS && depth < MOST_DEPTH; depth++)
        type = type->inner;
    return type && type->kind != TYPE_ALIAS ? type : &unknown;
}

/* The type itself if it is no array. `count` may be NULL. */
static const struct type *element_of(const struct type *type, uint64_t *count) {
    type = resolved(type);
    for (int depth = 0; type->kind == TYPE_ARRAY && depth < MOST_DEPTH; depth++) {
        if (count)
            *count *= type->count;
        type = resolved(type->inner);
    }
    return type;
}

static bool is_number(const struct type *type) {
    return type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT;
}

/* In bits, or 0 if that is not known. Pointers have one size on both sides, which is left out. */
static uint64_t size_of(const struct type *type) {
    uint64_t count = 1;
    type = element_of(type, &count);
    return is_number(type) || type->kind == TYPE_RECORD ? count * type->size : 0;
}

static bool points(const struct type *type) {
    return type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE;
}

/* Compilers spell template arguments in their own ways. */
static struct bytes bare_name(const struct type *type) {
    const char *name = type->name && !is_number(type) ? type->name : "";
    return (struct bytes){name, strcspn(name, "<")};
}

static bool same_name(const struct type *a, const struct type *b) {
    struct bytes first = bare_name(a), second = bare_name(b);
    return first.size == second.size && !memcmp(first.data, second.data, first.size);
}

/* The host never sees it. */
static bool is_local_memory(const struct type *type) {
    return type->is_sycl && type->name && after_prefix(type->name, "local_accessor");
}

static bool is_new(struct comparison *state, const struct type *a, const struct type *b) {
    const struct type *pair[] = {a, b};
    struct bytes key = VARIABLE_BYTES(pair);
    if (table_get(&state->seen, key))
        return false;
    table_put(state->arena, &state->seen, key, state);
    return true;
}

/* Finding the shared types. Each comes after those that it leads to. */

static void mark_shared(struct comparison *state, const struct type *type, int depth) {
    type = element_of(type, NULL);
    if (depth == MOST_DEPTH || !is_new(state, type, NULL))
        return;
    if (points(type)) {
        state->shares_bytes |= resolved(type->inner) == &unknown ||
                               (is_number(resolved(type->inner)) && size_of(type->inner) == 8);
        mark_shared(state, type->inner, depth + 1);
    } else if (type->kind == TYPE_RECORD && type->is_sycl) {
        for (size_t i = 0; i < type->argument_count && !is_local_memory(type); i++)
            mark_shared(state, type->arguments[i].type, depth + 1);
    } else if (type->kind == TYPE_RECORD) {
        for (size_t i = 0; i < type->member_count; i++)
            mark_shared(state, type->members[i].type, depth + 1);
        types_add(state->arena, &state->shared, (struct type *)type);
    }
}

/* Libraries cast between their own templates all the time, with no memory of the host's in it. */
static void share_cast_targets(struct comparison *state, struct types device) {
    bool shares_bytes = state->shares_bytes;
    for (size_t i = 0; i < device.count; i++) {
        const struct type *pointer = device.items[i], *target = element_of(pointer->inner, NULL);
        if (pointer->kind == TYPE_POINTER && (pointer->is_cast_target || shares_bytes) &&
            !target->is_closure && !(target->is_in_namespace && target->argument_count))
            mark_shared(state, target, 0);
    }
}

/* Finding the same type on the host. */

/* gcc puts two underscores before the name of a captured variable. */
static bool same_part(const struct part *a, const struct part *b) {
    const char *first = after_prefix(a->name, "__"), *second = after_prefix(b->name, "__");
    return !strcmp(a->name, b->name) || (first && !strcmp(first, b->name)) ||
           (second && !strcmp(a->name, second));
}

/* Parts with no name go by their order. */
static const struct part *counterpart(const struct part *parts, size_t index,
                                      const struct part *others, size_t count) {
    size_t earlier = 0;
    for (size_t i = 0; i < index && !*parts[index].name; i++)
        earlier += !*parts[i].name;
    for (size_t i = 0; i < count; i++)
        if (same_part(&parts[index], &others[i]) && !earlier--)
            return &others[i];
    return NULL;
}

/* Either compiler may leave out an argument, or a class's definition. */
static bool may_be_same(const struct type *a, const struct type *b, int depth) {
    a = resolved(a);
    b = resolved(b);
    if (!a->kind || !b->kind || depth == MOST_DEPTH)
        return true;
    if (a->kind != b->kind || !same_name(a, b))
        return false;
    if (a->kind != TYPE_RECORD)
        return is_number(a) ? a->size == b->size : may_be_same(a->inner, b->inner, depth + 1);
    for (size_t i = 0; i < a->argument_count; i++) {
        const struct part *own = &a->arguments[i];
        const struct part *other = counterpart(a->arguments, i, b->arguments, b->argument_count);
        /* A number in a short form may have lost its sign. */
        if (other && *own->name &&
            (own->has_value && other->has_value
                 ? own->value != other->value && (int32_t)own->value >= 0 &&
                       (int32_t)other->value >= 0
                 : !own->has_value && !other->has_value &&
                       !may_be_same(own->type, other->type, depth + 1)))
            return false;
    }
    return true;
}

/* Names need not be unique, and lambdas have none, so members count too. 0 if it is another. */
static size_t similarity(const struct type *device, const struct type *host) {
    size_t same_lines = 0, same_types = 0;
    if (host->kind != TYPE_RECORD || host->is_sycl || !may_be_same(device, host, 0))
        return 0;
    for (size_t i = 0; i < device->member_count; i++) {
        const struct part *own = &device->members[i];
        const struct part *other =
            counterpart(device->members, i, host->members, host->member_count);
        if (other && *own->name)
            same_lines += (own->line == other->line) + (device->line == host->line);
        same_types += other && may_be_same(own->type, other->type, 0);
    }
    return same_lines || bare_name(device).size ? 1 + 2 * same_lines + same_types : 0;
}

/* Comparing. */

static const char *title_of(struct arena *arena, const struct type *record) {
    if (bare_name(record).size)
        return arena_format(arena, "`%.200s`", record->name);
    return arena_format(arena, "the %s at line %" PRIu64,
                        record->is_closure ? "lambda" : "unnamed struct", record->line);
}

static const char *contrast(struct arena *arena, const char *subject, const char *verb,
                            uint64_t device_bits, uint64_t host_bits) {
    bool in_bits = device_bits % 8 || host_bits % 8;
    return arena_format(arena, "%s %s %" PRIu64 " %s on the host and %" PRIu64 " on the device",
                        subject, verb, host_bits / (in_bits ? 1 : 8), in_bits ? "bits" : "bytes",
                        device_bits / (in_bits ? 1 : 8));
}

static const char *compare(struct comparison *state, const char *subject, const struct type *device,
                           const struct type *host, int depth);

/* The sides may keep the same bytes under different names, as in a vector and in an array. */
static bool is_covered(const struct part *own, const struct type *host) {
    for (size_t i = 0; host->members && i < host->member_count; i++)
        if (host->members[i].offset == own->offset &&
            size_of(host->members[i].type) == size_of(own->type))
            return true;
    return false;
}

static const char *compare_members(struct comparison *state, const struct type *device,
                                   const struct type *host, int depth) {
    struct arena *arena = state->arena;
    const char *difference = NULL, *title = title_of(arena, device);
    for (size_t i = 0; i < device->member_count && !difference; i++) {
        const struct part *own = &device->members[i];
        const struct part *other =
            counterpart(device->members, i, host->members, host->member_count);
        const char *subject = *own->name ? arena_format(arena, "`%s` in %s", own->name, title)
                                         : arena_concat(arena, "a part of ", title);
        /* Padding and virtual bases have no names, and each compiler lists them in its own way. */
        if (!*own->name && (!other || !may_be_same(own->type, other->type, 0)))
            continue;
        if (!other)
            difference = device->is_closure || !is_covered(own, host)
                             ? arena_concat(arena, subject, " is on the device alone")
                             : NULL;
        else if (own->offset != other->offset)
            difference = contrast(arena, subject, "is at an offset of", own->offset, other->offset);
        else if (own->width && other->width && own->width != other->width)
            difference = contrast(arena, subject, "takes", own->width, other->width);
        else
            difference = compare(state, subject, own->type, other->type, depth + 1);
    }
    return difference || device->size == host->size
               ? difference
               : contrast(arena, title, "takes", device->size, host->size);
}

static const char *compare_arguments(struct comparison *state, const char *subject,
                                     const struct type *device, const struct type *host,
                                     int depth) {
    const char *difference = NULL;
    for (size_t i = 0; i < device->argument_count && !difference; i++) {
        const struct part *other =
            counterpart(device->arguments, i, host->arguments, host->argument_count);
        if (other && *other->name && !other->has_value)
            difference = compare(state, arena_concat(state->arena, "an element of ", subject),
                                 device->arguments[i].type, other->type, depth + 1);
    }
    return difference;
}

static const char *compare(struct comparison *state, const char *subject, const struct type *device,
                           const struct type *host, int depth) {
    struct arena *arena = state->arena;
    uint64_t device_size = size_of(device), host_size = size_of(host);
    const struct type *own = element_of(device, NULL), *other = element_of(host, NULL);
    const char *difference = NULL;
    if (!own->kind || !other->kind || depth >= MOST_DEPTH || is_local_memory(own))
        return NULL;
    if (own->kind == TYPE_RECORD && other->kind == TYPE_RECORD && is_new(state, own, other))
        difference = own->is_sycl || other->is_sycl
                         ? compare_arguments(state, subject, own, other, depth)
                         : compare_members(state, own, other, depth);
    else if (points(own) && points(other))
        difference = compare(state, arena_format(arena, "what %s points to", subject), own->inner,
                             other->inner, depth + 1);
    if (!difference && device_size && host_size && device_size != host_size)
        return contrast(arena, subject, "takes", device_size, host_size);
    if (is_number(own) && is_number(other) &&
        (own->kind != other->kind || (own->kind == TYPE_FLOAT && own->size != other->size)))
        return arena_concat(arena, subject, " holds another kind of number on each side");
    return difference;
}

/* Where several types of the host are equally like it, one that agrees is taken to be the same. */
static const char *compare_with_host(struct arena *arena, const struct type *device,
                                     struct types host) {
    const char *difference = NULL;
    size_t best = 0;
    for (size_t i = 0; i < host.count; i++) {
        size_t score = similarity(device, host.items[i]);
        if (!score || score < best || (score == best && !difference))
            continue;
        struct comparison state = {.arena = arena};
        difference = compare(&state, title_of(arena, device), device, host.items[i], 0);
        best = score;
    }
    return difference;
}

bool layouts_have_kernels(struct types types) {
    for (size_t i = 0; i < types.count; i++)
        if (types.items[i]->is_argument)
            return true;
    return false;
}

const char *layouts_difference(struct arena *arena, struct types device, struct types host) {
    struct comparison state = {.arena = arena};
    const char *difference = NULL;
    for (size_t i = 0; i < device.count; i++)
        if (device.items[i]->is_argument)
            mark_shared(&state, device.items[i], 0);
    share_cast_targets(&state, device);
    for (size_t i = 0; i < state.shared.count && !difference; i++)
        difference = compare_with_host(arena, state.shared.items[i], host);
    return difference;
}
