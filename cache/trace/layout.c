#include "cache/trace/layout.h"

#include "cache/util/clock.h"

#include <limits.h>

/* Above the bits of enum ask. */
enum {
    KIND_SHIFT = 10,
    IS_LINK = 1 << 12,
    HAS_ANSWER = 1 << 13,
    HAS_STAMP = 1 << 14,
    HAS_TWIN = 1 << 15,
};

void put_group(struct buffer *buffer, const struct group *group) {
    put_number(buffer, group->root);
    put_string(buffer, group->directory);
    put_word(buffer, group->stamp);
    put_number(buffer, group->open_count);
    put_bytes(buffer, group->open);
    put_bytes(buffer, group->covered);
}

bool get_group(struct reader *reader, struct strvec roots, struct group *group, char *path,
               size_t room, size_t *length) {
    group->root = get_number(reader);
    group->directory = get_string(reader);
    group->stamp = get_word(reader);
    group->open_count = get_number(reader);
    group->open = get_bytes(reader);
    group->covered = get_bytes(reader);
    if (reader->failed || group->root > roots.count)
        return false;
    const char *root = group->root ? roots.items[group->root - 1] : "";
    if (strlen(root) + strlen(group->directory) + 2 > room)
        return false;
    char *end = stpcpy(stpcpy(path, root), group->directory);
    if (end > path && end[-1] != '/')
        end = stpcpy(end, "/");
    *length = (size_t)(end - path);
    return true;
}

void put_fact(struct buffer *buffer, const struct fact *fact, bool has_twin) {
    put_number(buffer, (fact->asks & ASK_ALL) | (unsigned)fact->kind << KIND_SHIFT |
                           (fact->is_link ? IS_LINK : 0) | (fact->answer ? HAS_ANSWER : 0) |
                           (fact->stamp ? HAS_STAMP : 0) | (has_twin ? HAS_TWIN : 0));
    put_string(buffer, fact->path);
    if (fact->answer)
        put_word(buffer, fact->answer);
    if (fact_has_node(fact))
        put_word(buffer, fact->node);
    if (fact->stamp)
        put_word(buffer, fact->stamp);
    if (fact->asks & ASK_TIME)
        put_word(buffer, (uint64_t)fact->mtime_ns);
    if (fact_has_content(fact))
        put_digest(buffer, fact->content.digest);
    if (fact_has_content(fact) && (fact->asks & ASK_OUTLINE))
        put_digest(buffer, fact->content.outline);
}

void get_fact(struct reader *reader, struct fact *fact, bool *has_twin) {
    uint64_t flags = get_number(reader);
    *has_twin = flags & HAS_TWIN;
    *fact = (struct fact){.path = get_string(reader),
                          .asks = flags & ASK_ALL,
                          .kind = (enum fact_kind)(flags >> KIND_SHIFT & 3),
                          .is_link = flags & IS_LINK};
    if (flags & HAS_ANSWER)
        fact->answer = get_word(reader);
    if (fact_has_node(fact))
        fact->node = get_word(reader);
    if (flags & HAS_STAMP)
        fact->stamp = get_word(reader);
    if (fact->asks & ASK_TIME)
        fact->mtime_ns = (int64_t)get_word(reader);
    if (fact_has_content(fact))
        fact->content.digest = get_digest(reader);
    if (fact_has_content(fact) && (fact->asks & ASK_OUTLINE))
        fact->content.outline = get_digest(reader);
}

static void note_class(struct aliases *aliases, const void *class, size_t size) {
    struct bytes key = {class, size};
    uint64_t *first = table_get(&aliases->first_seen, key);
    if (first) {
        uint64_t pair[] = {*first, aliases->position, size};
        aliases->sum += hash_of(pair, sizeof pair, 0);
        return;
    }
    first = ARENA_NEW(aliases->arena, uint64_t, 1);
    *first = aliases->position;
    table_put(aliases->arena, &aliases->first_seen, key, first);
}

void aliases_add(struct aliases *aliases, const struct fact *fact) {
    aliases->position++;
    if (fact_has_node(fact))
        note_class(aliases, &fact->node, sizeof fact->node);
    if (fact_has_content(fact) && !(fact->asks & ASK_NO_TWINS)) {
        uint64_t twin[] = {fact->content.digest.low, (uint64_t)(fact->mtime_ns / NS_PER_SECOND)};
        note_class(aliases, twin, sizeof twin);
    }
}

bool facts_decode(struct arena *arena, struct bytes encoded, struct strvec roots,
                  struct fact **facts, size_t *count) {
    struct reader reader = reader_of(encoded);
    struct group group;
    char directory[PATH_MAX];
    size_t length;
    bool has_twin;
    *facts = NULL;
    *count = 0;
    get_word(&reader);
    while (reader_more(&reader)) {
        if (!get_group(&reader, roots, &group, directory, sizeof directory, &length))
            return false;
        struct reader parts[] = {reader_of(group.open), reader_of(group.covered)};
        for (struct reader *part = parts; part < parts + COUNT(parts); part++) {
            while (reader_more(part)) {
                struct fact *fact = ARENA_PUSH(arena, *facts, *count);
                get_fact(part, fact, &has_twin);
                fact->path = arena_concat(arena, directory, fact->path);
            }
            reader.failed |= part->failed;
        }
    }
    return !reader.failed;
}

/* `*room` is the memory that decoding may still take. */
static bool strip_each(struct bytes facts, size_t directory_length, size_t *room,
                       struct buffer *stripped) {
    struct reader reader = reader_of(facts);
    stripped->size = 0;
    while (reader_more(&reader)) {
        struct fact fact;
        bool has_twin;
        get_fact(&reader, &fact, &has_twin);
        size_t size = sizeof fact + directory_length + strlen(fact.path);
        if (size > *room)
            return false;
        *room -= size;
        fact.stamp = fact.node = 0;
        put_fact(stripped, &fact, has_twin);
    }
    return !reader.failed;
}

bool facts_strip(struct arena *arena, struct strvec roots, struct bytes *encoded) {
    struct reader reader = reader_of(*encoded);
    struct buffer stripped = {.arena = arena}, open = stripped, covered = stripped;
    struct group group;
    char directory[PATH_MAX];
    size_t length, room = 256 << 20;
    put_word(&stripped, get_word(&reader));
    while (reader_more(&reader)) {
        if (!get_group(&reader, roots, &group, directory, sizeof directory, &length) ||
            !strip_each(group.open, length, &room, &open) ||
            !strip_each(group.covered, length, &room, &covered))
            return false;
        put_group(&stripped, &(struct group){group.root, group.directory, 0, group.open_count,
                                             buffer_bytes(&open), buffer_bytes(&covered)});
    }
    *encoded = buffer_bytes(&stripped);
    return !reader.failed;
}
