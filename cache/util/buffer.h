/* Growable bytes in an arena, and the encoding that every stored format is made of:
 * numbers as LEB128, 64-bit words as little-endian, strings with a length and a final NUL. */
#pragma once

#include "cache/util/arena.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Bytes that someone else owns. */
struct bytes {
    const char *data;
    size_t size;
};

/* Start with `struct buffer buffer = {.arena = arena}`. */
struct buffer {
    struct arena *arena;
    char *data;
    size_t size, capacity;
};

/* Makes room for `size` more bytes and a NUL, and returns where they go. The size is unchanged. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char c);
#define buffer_format(buffer, ...)                                                                 \
    buffer_add_text(buffer, arena_format((buffer)->arena, __VA_ARGS__))
/* The contents, ended by a NUL. */
char *buffer_text(struct buffer *buffer);
struct bytes buffer_bytes(const struct buffer *buffer);

void put_number(struct buffer *buffer, uint64_t number);
void put_word(struct buffer *buffer, uint64_t word);
void put_bytes(struct buffer *buffer, struct bytes bytes);
void put_string(struct buffer *buffer, const char *text);

/* Reads what put_* wrote, from bytes that may be damaged. Past a fault every read yields zero or
 * an empty string and `failed` stays set, so check it once at the end. Results point into the
 * input. */
struct reader {
    const char *next, *end;
    bool failed;
};

struct reader reader_of(struct bytes bytes);
bool reader_more(const struct reader *reader);
uint64_t get_number(struct reader *reader);
/* A number of items to come; fails if the input is too short to hold them. */
size_t get_count(struct reader *reader);
uint64_t get_word(struct reader *reader);
struct bytes get_bytes(struct reader *reader);
const char *get_string(struct reader *reader);

uint64_t word_load(const void *from);
void word_store(void *to, uint64_t word);

/* The memory of a variable or an array, as the key of a table or of the memo. */
#define VARIABLE_BYTES(variable) ((struct bytes){(const char *)&(variable), sizeof(variable)})

static inline struct bytes bytes_of(const char *text) {
    return (struct bytes){text, strlen(text)};
}

/* The first place of `text` between `at` and `end`, or NULL. A miss searches megabytes of source,
 * and on such text this is several times as fast as the C library's memmem. */
const char *find_text(const char *at, const char *end, const char *text);

static inline bool bytes_contain(struct bytes bytes, const char *text) {
    return bytes.size && find_text(bytes.data, bytes.data + bytes.size, text);
}
