#include "cache/util/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Under AddressSanitizer each allocation is a block of its own, so that overruns are caught. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 256 * 1024 };
#endif
/* For a step with very many paths, page faults would cost more than all the work. */
enum { HUGE_PAGE_SIZE = 2 << 20, LARGE_BLOCK_SIZE = 4 * HUGE_PAGE_SIZE };
enum { ALIGNMENT = 16, FIRST_CAPACITY = 8 };

struct arena_block {
    struct arena_block *previous;
    _Alignas(ALIGNMENT) char data[];
};

static char *add_block(struct arena *arena, size_t size) {
    struct arena_block *block = size < SIZE_MAX / 2 ? calloc(1, sizeof *block + size) : NULL;
    if (!block) {
        if (arena->on_exhaustion)
            longjmp(*arena->on_exhaustion, 1);
        abort();
    }
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->size += size;
#ifdef MADV_HUGEPAGE
    size_t lead = (uintptr_t)block % (size_t)getpagesize();
    if (size >= HUGE_PAGE_SIZE)
        madvise((char *)block - lead, size + lead, MADV_HUGEPAGE);
#endif
    return block->data;
}

void *arena_alloc(struct arena *arena, size_t size) {
    if (size + 1 > BLOCK_SIZE / 2)
        return add_block(arena, size);
    size = (size + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);
    if (size > arena->left) {
        size_t room = arena->size < HUGE_PAGE_SIZE ? BLOCK_SIZE : LARGE_BLOCK_SIZE;
        arena->next = add_block(arena, room);
        arena->left = room;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size) {
    if (!items)
        return arena_alloc(arena, FIRST_CAPACITY * item_size);
    /* Capacities are powers of two, so the count alone says when the array is full. */
    if (count < FIRST_CAPACITY || (count & (count - 1)))
        return items;
    return memcpy(arena_alloc(arena, 2 * count * item_size), items, count * item_size);
}

void *arena_reserve(struct arena *arena, const void *items, size_t count, size_t wanted,
                    size_t item_size) {
    size_t capacity = FIRST_CAPACITY;
    while (capacity < wanted)
        capacity *= 2;
    void *copy = arena_alloc(arena, capacity * item_size);
    arena_prefault(copy, wanted * item_size);
    return count ? memcpy(copy, items, count * item_size) : copy;
}

char *arena_copy(struct arena *arena, const void *data, size_t size) {
    char *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(struct arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text));
}

char *arena_concat(struct arena *arena, const char *first, const char *second) {
    size_t head = strlen(first), tail = strlen(second);
    char *text = arena_alloc(arena, head + tail + 1);
    memcpy(text, first, head + 1);
    memcpy(text + head, second, tail + 1);
    return text;
}

char *arena_format(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t size = length < 0 ? 1 : (size_t)length + 1;
    char *text = arena_alloc(arena, size);
    va_start(arguments, format);
    (void)vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_prefault(void *memory, size_t size) {
#ifdef MADV_POPULATE_WRITE
    enum { WORTH_A_CALL = 12 * 1024 };
    size_t lead = (uintptr_t)memory % (size_t)getpagesize();
    if (size >= WORTH_A_CALL)
        madvise((char *)memory - lead, size + lead, MADV_POPULATE_WRITE);
#else
    (void)memory, (void)size;
#endif
}

void arena_release(struct arena *arena) {
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    arena->next = NULL;
    arena->left = arena->size = 0;
}
