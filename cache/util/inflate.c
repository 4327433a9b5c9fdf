#include "cache/util/inflate.h"

enum { LONGEST_CODE = 15, SHORT_CODE = 9, MOST_SYMBOLS = 288, MOST_DISTANCES = 32 };
enum { END_OF_BLOCK = 256, LONGEST_MATCH = 285 };

struct inflater {
    const unsigned char *next, *end;
    uint32_t bits; /* Read but not yet taken, the oldest lowest. */
    unsigned bit_count;
    unsigned char *out;
    size_t written, size;
    bool failed;
};

/* A canonical Huffman code. */
struct code {
    uint16_t counts[LONGEST_CODE + 1]; /* Of the codes of each length. */
    uint16_t symbols[MOST_SYMBOLS];    /* In the order of their codes. */
    uint16_t by_bits[1 << SHORT_CODE]; /* For a short code, its symbol * 16 + its length; or 0. */
};

static uint32_t peek(struct inflater *in, unsigned count) {
    for (; in->bit_count < count && in->next < in->end; in->bit_count += 8)
        in->bits |= (uint32_t)*in->next++ << in->bit_count;
    return in->bits & ((1U << count) - 1);
}

static uint32_t take(struct inflater *in, unsigned count) {
    uint32_t value = peek(in, count);
    in->failed |= in->bit_count < count;
    in->bits >>= count;
    in->bit_count -= in->failed ? in->bit_count : count;
    return value;
}

static void make_code(struct code *code, const unsigned char *lengths, unsigned count) {
    unsigned next = 0, used = 0;
    *code = (struct code){.counts = {0}};
    for (unsigned length = 1; length <= LONGEST_CODE; length++, next *= 2) {
        for (unsigned symbol = 0; symbol < count; symbol++) {
            if (lengths[symbol] != length)
                continue;
            /* A code is stored with its first bit lowest. */
            unsigned stored = 0;
            for (unsigned bit = 0; bit < length; bit++)
                stored |= (next >> bit & 1) << (length - 1 - bit);
            for (; length <= SHORT_CODE && stored < COUNT(code->by_bits); stored += 1U << length)
                code->by_bits[stored] = (uint16_t)(symbol * 16 + length);
            code->symbols[used++] = (uint16_t)symbol;
            code->counts[length]++;
            next++;
        }
    }
}

static unsigned take_symbol(struct inflater *in, const struct code *code) {
    unsigned entry = code->by_bits[peek(in, SHORT_CODE)];
    if (entry) {
        take(in, entry % 16);
        return entry / 16;
    }
    /* `rank` is the place of the bits so far among the codes that are not shorter. */
    for (unsigned length = 1, rank = 0, skipped = 0; length <= LONGEST_CODE; length++) {
        rank = rank * 2 + take(in, 1);
        if (rank < code->counts[length])
            return code->symbols[skipped + rank];
        rank -= code->counts[length];
        skipped += code->counts[length];
    }
    in->failed = true;
    return 0;
}

static void put(struct inflater *in, unsigned byte) {
    if (!(in->failed |= in->written == in->size))
        in->out[in->written++] = (unsigned char)byte;
}

/* Lengths and distances come in groups of `group` symbols, each twice as coarse as the last. */
static size_t take_number(struct inflater *in, unsigned symbol, unsigned group) {
    if (symbol < 2 * group)
        return symbol;
    unsigned extra_bits = symbol / group - 1;
    return ((size_t)(group + symbol % group) << extra_bits) + take(in, extra_bits);
}

static void take_coded_block(struct inflater *in, const unsigned char *lengths, unsigned symbols,
                             unsigned distances) {
    struct code of_symbols, of_distances;
    make_code(&of_symbols, lengths, symbols);
    make_code(&of_distances, lengths + symbols, distances);
    for (unsigned symbol; !in->failed && (symbol = take_symbol(in, &of_symbols)) != END_OF_BLOCK;) {
        if (symbol < END_OF_BLOCK) {
            put(in, symbol);
            continue;
        }
        size_t length =
            symbol == LONGEST_MATCH ? 258 : 3 + take_number(in, symbol - END_OF_BLOCK - 1, 4);
        size_t distance = 1 + take_number(in, take_symbol(in, &of_distances), 2);
        in->failed |=
            symbol > LONGEST_MATCH || distance > in->written || length > in->size - in->written;
        for (; length && !in->failed; length--, in->written++)
            in->out[in->written] = in->out[in->written - distance];
    }
}

static void take_fixed_block(struct inflater *in) {
    unsigned char lengths[MOST_SYMBOLS + MOST_DISTANCES];
    for (unsigned i = 0; i < COUNT(lengths); i++)
        lengths[i] = i >= MOST_SYMBOLS ? 5 : i < 144 || i >= 280 ? 8 : i < 256 ? 9 : 7;
    take_coded_block(in, lengths, MOST_SYMBOLS, MOST_DISTANCES);
}

/* It starts with the lengths of its codes, which are coded too. */
static void take_dynamic_block(struct inflater *in) {
    static const unsigned char order[] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                          11, 4,  12, 3, 13, 2, 14, 1, 15};
    unsigned char lengths[MOST_SYMBOLS + MOST_DISTANCES] = {0};
    struct code of_lengths;
    unsigned symbols = 257 + take(in, 5);
    unsigned distances = 1 + take(in, 5);
    for (unsigned i = 0, count = 4 + take(in, 4); i < count; i++)
        lengths[order[i]] = (unsigned char)take(in, 3);
    make_code(&of_lengths, lengths, COUNT(order));
    for (unsigned i = 0; i < symbols + distances && !in->failed;) {
        unsigned symbol = take_symbol(in, &of_lengths);
        unsigned times = symbol < 16    ? 1
                         : symbol == 16 ? 3 + take(in, 2)
                         : symbol == 17 ? 3 + take(in, 3)
                                        : 11 + take(in, 7);
        in->failed |= i + times > symbols + distances || (symbol == 16 && !i);
        for (; times && !in->failed; times--, i++)
            lengths[i] = symbol < 16 ? (unsigned char)symbol : symbol == 16 ? lengths[i - 1] : 0;
    }
    if (!in->failed)
        take_coded_block(in, lengths, symbols, distances);
}

static void take_stored_block(struct inflater *in) {
    take(in, in->bit_count % 8);
    uint32_t length = take(in, 16);
    in->failed |= (length ^ take(in, 16)) != UINT16_MAX;
    for (; length && !in->failed; length--)
        put(in, take(in, 8));
}

bool inflate_zlib(struct bytes compressed, unsigned char *into, size_t size) {
    enum { DEFLATE = 8, HAS_DICTIONARY = 1 << 13 };
    const unsigned char *start = (const unsigned char *)compressed.data;
    struct inflater in = {start, start + compressed.size, .size = size};
    in.out = into;
    in.failed |= (take(&in, 16) & (HAS_DICTIONARY | 15)) != DEFLATE;
    for (bool is_last = false; !is_last && !in.failed;) {
        is_last = take(&in, 1);
        uint32_t kind = take(&in, 2);
        if (kind == 0)
            take_stored_block(&in);
        else if (kind == 1)
            take_fixed_block(&in);
        else if (kind == 2)
            take_dynamic_block(&in);
        else
            return false;
    }
    return !in.failed && in.written == size;
}
