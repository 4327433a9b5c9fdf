#include "cache/util/buffer.h"

char *buffer_reserve(struct buffer *buffer, size_t size) {
    if (buffer->capacity - buffer->size <= size) {
        size_t needed = buffer->size + size + 1;
        size_t doubled = buffer->capacity ? 2 * buffer->capacity : 240;
        size_t capacity = needed > doubled ? needed : doubled;
        char *data = arena_alloc(buffer->arena, capacity);
        if (buffer->size)
            memcpy(data, buffer->data, buffer->size);
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size) {
    if (size)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void buffer_add_text(struct buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char c) {
    *buffer_reserve(buffer, 1) = c;
    buffer->size++;
}

char *buffer_text(struct buffer *buffer) {
    *buffer_reserve(buffer, 0) = '\0';
    return buffer->data;
}

struct bytes buffer_bytes(const struct buffer *buffer) {
    return (struct bytes){buffer->data ? buffer->data : "", buffer->size};
}

static uint64_t little_endian(uint64_t word) {
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    return __builtin_bswap64(word);
#else
    return word;
#endif
}

uint64_t word_load(const void *from) {
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return little_endian(word);
}

void word_store(void *to, uint64_t word) {
    word = little_endian(word);
    memcpy(to, &word, sizeof word);
}

void put_number(struct buffer *buffer, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        buffer_add_char(buffer, (char)(number | 0x80));
    buffer_add_char(buffer, (char)number);
}

void put_word(struct buffer *buffer, uint64_t word) {
    word_store(buffer_reserve(buffer, sizeof word), word);
    buffer->size += sizeof word;
}

void put_bytes(struct buffer *buffer, struct bytes bytes) {
    put_number(buffer, bytes.size);
    buffer_add(buffer, bytes.data, bytes.size);
}

void put_string(struct buffer *buffer, const char *text) {
    put_bytes(buffer, (struct bytes){text, strlen(text) + 1});
}

struct reader reader_of(struct bytes bytes) {
    const char *data = bytes.data ? bytes.data : "";
    return (struct reader){data, data + bytes.size, false};
}

bool reader_more(const struct reader *reader) {
    return reader->next < reader->end;
}

static uint64_t fail(struct reader *reader) {
    reader->failed = true;
    reader->next = reader->end;
    return 0;
}

uint64_t get_number(struct reader *reader) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && reader_more(reader); shift += 7) {
        unsigned char byte = (unsigned char)*reader->next++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return fail(reader);
}

size_t get_count(struct reader *reader) {
    uint64_t count = get_number(reader);
    return count <= (uint64_t)(reader->end - reader->next) ? count : fail(reader);
}

uint64_t get_word(struct reader *reader) {
    if (reader->end - reader->next < (ptrdiff_t)sizeof(uint64_t))
        return fail(reader);
    reader->next += sizeof(uint64_t);
    return word_load(reader->next - sizeof(uint64_t));
}

struct bytes get_bytes(struct reader *reader) {
    size_t size = get_count(reader);
    reader->next += size;
    return (struct bytes){reader->next - size, size};
}

const char *get_string(struct reader *reader) {
    struct bytes bytes = get_bytes(reader);
    if (bytes.size && !bytes.data[bytes.size - 1])
        return bytes.data;
    fail(reader);
    return "";
}

/* Tries 16 places at once, by the first and the last byte. */
const char *find_text(const char *at, const char *end, const char *text) {
    typedef char block __attribute__((vector_size(16)));
    size_t size = strlen(text);
    for (; size && (size_t)(end - at) >= size + sizeof(block); at += sizeof(block)) {
        block firsts, lasts;
        uint64_t halves[2];
        memcpy(&firsts, at, sizeof firsts);
        memcpy(&lasts, at + size - 1, sizeof lasts);
        block fits = (block)((firsts == text[0]) & (lasts == text[size - 1]));
        memcpy(halves, &fits, sizeof halves);
        for (size_t i = 0; (halves[0] | halves[1]) && i < sizeof fits; i++)
            if (fits[i] && !memcmp(at + i, text, size))
                return at + i;
    }
    return memmem(at, (size_t)(end - at), text, size);
}
