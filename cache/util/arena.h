/* Memory that is freed all at once. Allocation never returns NULL: when the system has no more,
 * the arena jumps to `on_exhaustion`, or aborts if there is none.
 *
 *     struct arena arena = {0};
 *     char *name = arena_format(&arena, "%s.d", stem);
 *     arena_release(&arena);
 */
#pragma once

#include <setjmp.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left, size;
    jmp_buf *on_exhaustion;
};

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

/* Returns `items`, or a larger copy, with room at index `count`. Grow from NULL, by this alone. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size);

/* Appends a zeroed element to an array that began as NULL, and yields a pointer to it. */
#define ARENA_PUSH(arena, items, count)                                                            \
    ((items) = arena_grow(arena, items, count, sizeof *(items)), &(items)[(count)++])

/* A copy of such an array, with room for `wanted` items, which are about to be written. */
void *arena_reserve(struct arena *arena, const void *items, size_t count, size_t wanted,
                    size_t item_size);

/* Copies `size` bytes and ends them with a NUL. */
char *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_string(struct arena *arena, const char *text);
char *arena_concat(struct arena *arena, const char *first, const char *second);
char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For memory that is about to be written whole: one system call in place of a fault per page. */
void arena_prefault(void *memory, size_t size);

void arena_release(struct arena *arena);
