#include "wrapper/remote_cache/slot.h"

/* No selector starts with this number. */
enum { MARKER = 0x50 };

struct bytes slot_decode(struct arena *arena, struct slot_peaks *peaks, struct bytes slot) {
    struct reader reader = reader_of(slot);
    if (get_number(&reader) != MARKER)
        return slot;
    uint64_t *peak = ARENA_NEW(arena, uint64_t, 1);
    *peak = get_number(&reader);
    struct bytes selector = get_bytes(&reader);
    if (reader.failed)
        return bytes_of("");
    peaks->newest = peaks->newest ? peaks->newest : *peak;
    if (!table_get(&peaks->by_selector, selector))
        table_put(arena, &peaks->by_selector, selector, peak);
    return selector;
}

/* Slots that differ in a byte take a place each, and no two runs take quite the same memory. So the
 * peak is rounded up, and one that the remote has already is repeated while it is near enough. */
struct bytes slot_encode(struct arena *arena, const struct slot_peaks *peaks, struct bytes selector,
                         uint64_t peak) {
    struct buffer slot = {.arena = arena};
    const uint64_t *stated = table_get(&peaks->by_selector, selector);
    uint64_t unit = 32 << 20;
    while (unit < peak / 16)
        unit *= 2;
    bool is_near = stated && peak <= *stated + *stated / 4 && *stated <= 2 * peak + unit;
    put_number(&slot, MARKER);
    put_number(&slot, is_near ? *stated : (peak + unit - 1) / unit * unit);
    put_bytes(&slot, selector);
    return buffer_bytes(&slot);
}
