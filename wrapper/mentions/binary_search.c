/* Searches a file for the names of many variables in one pass. */
#include "wrapper/mentions/binary.h"

#include "cache/trace/stamp.h"
#include "wrapper/args/words.h"

#include <fcntl.h>
#include <limits.h>

/* A longer name is sought by its start. */
enum { LONGEST_PATTERN = 128 };
/* A shorter one turns up in most programs by chance, or as a piece of another word. */
enum { DISTINCTIVE = 5 };
/* An optimizer may build a short string on the stack, from pieces of these sizes. */
enum { SMALL_OPERAND = 4, LARGE_OPERAND = 8, VECTOR = 16 };
/* From the opcode of a store to its operand. */
enum { LONGEST_LEAD = 7 };

struct pattern {
    struct bytes text;
    enum name_part part;
    bool is_piece; /* The first of those pieces. */
    bool *found;
    struct pattern *next;
};

struct search {
    struct arena *arena;
    bool is_text;
    struct pattern *by_first_byte[UCHAR_MAX + 1];
};

static struct pattern *add_pattern(struct search *search, struct bytes text, enum name_part part,
                                   bool *found) {
    struct pattern **first = &search->by_first_byte[(unsigned char)*text.data];
    struct pattern *pattern = ARENA_NEW(search->arena, struct pattern, 1);
    *pattern = (struct pattern){text, part, false, found, *first};
    return *first = pattern;
}

static void add_name(struct search *search, const char *name, bool *found) {
    size_t length = strlen(name);
    if (length > LONGEST_PATTERN) {
        *found = true;
        return;
    }
    if (length && strcmp(name, "_") != 0)
        add_pattern(search, bytes_of(name), NAME_WHOLE, found);
    for (size_t size = SMALL_OPERAND; size <= length && size <= VECTOR; size *= 2)
        if (size > SMALL_OPERAND || length < LARGE_OPERAND)
            add_pattern(search, (struct bytes){name, size}, NAME_START, found)->is_piece = true;
    for (size_t cut = 1; cut < length; cut++) {
        if (cut > 2 && (name[cut - 1] == '_' || isdigit((unsigned char)name[cut])))
            add_pattern(search, (struct bytes){name, cut}, NAME_START, found);
        if (length - cut > 3 && name[cut] == '_')
            add_pattern(search, bytes_of(name + cut), NAME_END, found);
    }
}

/* `before` and `after` are the bytes around the match. In a program, a linker may keep a string
 * only as the tail of a longer one, and some languages put nothing between strings. */
static bool stands_alone(const struct search *search, const struct pattern *pattern,
                         const char *before, char after) {
    bool is_distinctive = !search->is_text && pattern->text.size >= DISTINCTIVE;
    if (pattern->part == NAME_END)
        return !is_word(after) && (!is_word(*before) || (*before == 's' && before[-1] == '%'));
    if (pattern->part == NAME_START)
        return (is_distinctive || !is_word(*before)) &&
               (search->is_text ? !is_word(after) : !after || after == '%' || after == '{');
    if (search->is_text)
        return !is_word(*before) && !is_word(after);
    return is_distinctive || (!is_word(after) && (pattern->text.size > 2 || !*before || !after));
}

/* Whether x86 code moves the bytes at `at` into a register or into memory. */
static bool is_operand(struct bytes piece, size_t at) {
    enum { MOVE_TO_REGISTER = 0xb8, REGISTER_BITS = 7, MOVE_TO_MEMORY = 0xc7 };
    size_t lead = at < LONGEST_LEAD ? at : LONGEST_LEAD;
    return (at && ((unsigned char)piece.data[at - 1] & ~REGISTER_BITS) == MOVE_TO_REGISTER) ||
           memchr(piece.data + at - lead, MOVE_TO_MEMORY, lead);
}

static bool search_piece(struct bytes piece, void *context) {
    const struct search *search = context;
    for (size_t at = 0; at < piece.size; at++) {
        const char *here = piece.data + at;
        for (const struct pattern *pattern = search->by_first_byte[(unsigned char)*here]; pattern;
             pattern = pattern->next) {
            size_t end = at + pattern->text.size;
            if (end > piece.size || piece.data[end - 1] != pattern->text.data[end - at - 1] ||
                memcmp(here, pattern->text.data, pattern->text.size) != 0)
                continue;
            const char before[] = {*(at > 1 ? here - 2 : ""), *(at ? here - 1 : "")};
            if (pattern->is_piece)
                *pattern->found |=
                    !search->is_text && (pattern->text.size == VECTOR || is_operand(piece, at));
            else
                *pattern->found |= stands_alone(search, pattern, before + 1,
                                                *(end < piece.size ? piece.data + end : ""));
        }
    }
    return false;
}

static struct bytes memo_key(struct arena *arena, struct digest digest, const char *name) {
    struct buffer key = {.arena = arena};
    put_digest(&key, digest);
    buffer_add_text(&key, name);
    return buffer_bytes(&key);
}

static bool search_for(struct search *search, struct memo *memo, const char *path,
                       struct digest digest) {
    char head[512];
    size_t got;
    struct stat status;
    struct content content;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool is_read = fd >= 0 && read_at(fd, head, sizeof head, 0, &got);
    search->is_text = is_read && !memchr(head, '\0', got);
    is_read = is_read && !search_file(fd, LONGEST_PATTERN + 3, search_piece, search);
    close_fd(&fd);
    return is_read && content_of(memo, path, &content) && digest_equal(content.digest, digest);
}

bool binary_search(struct arena *arena, struct memo *memo, const char *path, struct digest digest,
                   struct strvec names, bool *found) {
    struct search search = {.arena = arena};
    struct stat status;
    bool remembers = stat(path, &status) == 0 && status.st_size >= BINARY_WORTH_REMEMBERING;
    bool *here = ARENA_NEW(arena, bool, names.count), *sought = ARENA_NEW(arena, bool, names.count);
    bool any = false;
    for (size_t i = 0; i < names.count; i++) {
        unsigned char answer = 0;
        sought[i] = !remembers || !memo_get(memo, MEMO_NAME_IN_FILE,
                                            memo_key(arena, digest, names.items[i]), &answer, 1);
        here[i] = answer;
        if (sought[i])
            add_name(&search, names.items[i], &here[i]);
        any |= sought[i];
    }
    if (any && !search_for(&search, memo, path, digest))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        if (remembers && sought[i])
            memo_put(memo, MEMO_NAME_IN_FILE, memo_key(arena, digest, names.items[i]), &here[i], 1);
        found[i] |= here[i];
    }
    return true;
}
