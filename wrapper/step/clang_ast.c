/* The file is in LLVM's bitstream format: nested blocks of records, each a list of numbers. */
#include "wrapper/step/clang_ast.h"

#include "cache/util/files.h"

enum { END_BLOCK, ENTER_BLOCK, DEFINE_ABBREVIATION, PLAIN_RECORD, FIRST_ABBREVIATION };
enum encoding { LITERAL, FIXED, VARIABLE, ARRAY, CHARACTER, BLOB };
enum { CONTROL_BLOCK = 15, SOURCES_BLOCK = 16, SOURCE_RECORD = 1, IMPORT_RECORD = 2 };
enum { WORD_BITS = 32, BLOCK_LIMIT = 64 << 20 };

struct bits {
    struct arena *arena;
    struct bytes bytes;
    uint64_t at;
    bool failed;
};

struct operand {
    enum encoding encoding;
    uint64_t value; /* A literal, or a width. */
};

struct abbreviation {
    struct operand *operands;
    size_t count;
};

struct record {
    uint64_t *numbers; /* The first is its kind. */
    size_t count;
    struct bytes blob;
};

static uint64_t bits_left(const struct bits *bits) {
    return bits->failed ? 0 : bits->bytes.size * 8 - bits->at;
}

static bool skip(struct bits *bits, uint64_t count, unsigned width) {
    bits->failed |= count > bits_left(bits) / width;
    bits->at += bits->failed ? 0 : count * width;
    return !bits->failed;
}

static void align(struct bits *bits) {
    skip(bits, -bits->at % WORD_BITS, 1);
}

static uint64_t get_fixed(struct bits *bits, uint64_t width) {
    uint64_t value = 0, start = bits->at;
    bits->failed |= !width || width > WORD_BITS;
    for (bool fits = skip(bits, width, 1); fits && width--;)
        value = value << 1 |
                ((unsigned char)bits->bytes.data[(start + width) / 8] >> (start + width) % 8 & 1);
    return value;
}

/* The top bit of each piece says that another follows. */
static uint64_t get_variable(struct bits *bits, uint64_t width) {
    uint64_t value = 0;
    bits->failed |= width < 2 || width > WORD_BITS;
    for (uint64_t shift = 0; !bits->failed && shift < 64; shift += width - 1) {
        uint64_t piece = get_fixed(bits, width), more = 1ULL << (width - 1);
        value |= (piece & (more - 1)) << shift;
        if (!(piece & more))
            return value;
    }
    bits->failed = true;
    return 0;
}

static struct abbreviation get_abbreviation(struct bits *bits) {
    struct abbreviation made = {0};
    for (uint64_t left = get_variable(bits, 5); left && !bits->failed; left--) {
        struct operand *operand = ARENA_PUSH(bits->arena, made.operands, made.count);
        bool is_literal = get_fixed(bits, 1);
        uint64_t encoding = is_literal ? LITERAL : get_fixed(bits, 3);
        bits->failed |= encoding > BLOB;
        operand->encoding = bits->failed ? LITERAL : (enum encoding)encoding;
        operand->value = encoding > VARIABLE ? 0 : get_variable(bits, is_literal ? 8 : 5);
    }
    return made;
}

static void get_number_into(struct bits *bits, struct operand operand, struct record *record) {
    *ARENA_PUSH(bits->arena, record->numbers, record->count) =
        operand.encoding == LITERAL ? operand.value
        : operand.encoding == VARIABLE
            ? get_variable(bits, operand.value)
            : get_fixed(bits, operand.encoding == CHARACTER ? 6 : operand.value);
}

static struct record get_record(struct bits *bits, struct abbreviation form) {
    struct record record = {0};
    for (size_t i = 0; i < form.count; i++) {
        enum encoding encoding = form.operands[i].encoding;
        uint64_t length = encoding == ARRAY || encoding == BLOB ? get_variable(bits, 6) : 1;
        if (encoding == BLOB) {
            align(bits);
            const char *start = bits->bytes.data + bits->at / 8;
            record.blob = (struct bytes){start, skip(bits, length, 8) ? length : 0};
            align(bits);
            continue;
        }
        if (encoding == ARRAY)
            bits->failed |= ++i == form.count || form.operands[i].encoding == LITERAL;
        while (length-- && !bits->failed)
            get_number_into(bits, form.operands[i], &record);
    }
    return record;
}

static void take_record(struct arena *arena, uint64_t block, struct record record,
                        struct dated_files *files) {
    const uint64_t *numbers = record.numbers;
    if (block == SOURCES_BLOCK && record.count > 3 && *numbers == SOURCE_RECORD && numbers[3])
        *ARENA_PUSH(arena, files->items, files->count) = (struct dated_file){
            numbers[2], numbers[3], arena_copy(arena, record.blob.data, record.blob.size)};
    if (block != CONTROL_BLOCK || !record.count || *numbers != IMPORT_RECORD)
        return;
    /* The fields of an import differ between versions, but its mtime always follows its size. */
    for (size_t i = 1; i + 1 < record.count; i++)
        if (numbers[i] > UINT8_MAX && numbers[i + 1])
            *ARENA_PUSH(arena, files->items, files->count) =
                (struct dated_file){numbers[i], numbers[i + 1], NULL};
}

struct block {
    uint64_t kind, width, words;
};

static struct block enter_block(struct bits *bits) {
    struct block block;
    block.kind = get_variable(bits, 8);
    block.width = get_variable(bits, 4);
    align(bits);
    block.words = get_fixed(bits, WORD_BITS);
    return block;
}

/* Returns whether it is the list of sources, or has that inside it. */
static bool read_block(struct bits *bits, struct block block, struct dated_files *files) {
    struct operand plain[] = {{VARIABLE, 6}, {ARRAY, 0}, {VARIABLE, 6}};
    struct abbreviation *forms = NULL;
    size_t form_count = 0;
    bool has_sources = block.kind == SOURCES_BLOCK;
    for (uint64_t code; (code = get_fixed(bits, block.width)) != END_BLOCK;) {
        if (code == ENTER_BLOCK) {
            struct block inner = enter_block(bits);
            if (!has_sources && inner.kind == SOURCES_BLOCK)
                has_sources = read_block(bits, inner, files);
            else
                skip(bits, inner.words, WORD_BITS);
        } else if (code == DEFINE_ABBREVIATION) {
            *ARENA_PUSH(bits->arena, forms, form_count) = get_abbreviation(bits);
        } else if (code < FIRST_ABBREVIATION + form_count) {
            struct abbreviation form = code == PLAIN_RECORD
                                           ? (struct abbreviation){plain, COUNT(plain)}
                                           : forms[code - FIRST_ABBREVIATION];
            take_record(bits->arena, block.kind, get_record(bits, form), files);
        } else {
            bits->failed = true;
        }
    }
    align(bits);
    return has_sources && !bits->failed;
}

static struct bits load(struct arena *arena, int fd, uint64_t offset, uint64_t size) {
    struct bits bits = {arena, {"", 0}, 0, size > BLOCK_LIMIT};
    if (!bits.failed) {
        char *data = arena_alloc(arena, size);
        bits.bytes.data = data;
        bits.failed = !read_at(fd, data, size, offset, &bits.bytes.size) || bits.bytes.size < size;
    }
    return bits;
}

bool clang_ast_dates(struct arena *arena, int fd, struct dated_files *files) {
    enum { MAGIC_SIZE = 4, HEADER_SIZE = 8, MOST_BLOCKS = 16 };
    struct bits bits = load(arena, fd, 0, MAGIC_SIZE);
    if (bits.failed || memcmp(bits.bytes.data, "CPCH", MAGIC_SIZE) != 0)
        return false;
    for (uint64_t offset = MAGIC_SIZE, left = MOST_BLOCKS; left; left--) {
        bits = load(arena, fd, offset, HEADER_SIZE);
        if (get_fixed(&bits, 2) != ENTER_BLOCK)
            break;
        struct block block = enter_block(&bits);
        offset += HEADER_SIZE;
        if (block.kind == CONTROL_BLOCK) {
            bits = load(arena, fd, offset, block.words * 4);
            return read_block(&bits, block, files);
        }
        offset += block.words * 4;
    }
    return false;
}
