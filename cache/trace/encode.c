#include "cache/trace/layout.h"

#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

struct member {
    const struct fact *fact;
    const char *name; /* In its directory. */
    bool of_siblings; /* It stands for those, and not for the fact itself. */
};

struct directory {
    const char *path;
    size_t root; /* As in struct group. */
    enum { IS_DIRECTORY, IS_ABSENT, IS_UNUSABLE } state;
    uint64_t stamp;
    struct members {
        struct member *items;
        size_t count, fact_count;
    } open, covered;
};

struct encoder {
    struct arena *arena;
    struct strvec roots;
    int64_t started_ns;
    struct table root_numbers, by_path, copies;
    struct directory **directories;
    size_t directory_count;
};

/* Each key's value points into `roots`. The innermost root wins. */
static size_t find_root(const struct encoder *encoder, struct bytes path) {
    for (size_t length = path.size; length >= 2 && encoder->roots.count; length--) {
        if (length < path.size && path.data[length] != '/')
            continue;
        const char **root = table_get(&encoder->root_numbers, (struct bytes){path.data, length});
        if (root)
            return (size_t)(root - encoder->roots.items) + 1;
    }
    return 0;
}

static struct directory *find_directory(struct encoder *encoder, struct bytes path) {
    struct directory *directory = table_get(&encoder->by_path, path);
    if (directory)
        return directory;
    directory = ARENA_NEW(encoder->arena, struct directory, 1);
    directory->path = arena_copy(encoder->arena, path.data, path.size);
    directory->root = find_root(encoder, path);
    const char *name = path.size ? directory->path : ".";
    struct look look;
    look_at(AT_FDCWD, name, &look);
    if (!S_ISDIR(look.target.st_mode))
        directory->state = look.entry_error == ENOENT ? IS_ABSENT : IS_UNUSABLE;
    else if (is_settled(&look.target, encoder->started_ns))
        directory->stamp = fact_stamp(ASK_STAT, &look);
    table_put(encoder->arena, &encoder->by_path, path, directory);
    *ARENA_PUSH(encoder->arena, encoder->directories, encoder->directory_count) = directory;
    return directory;
}

/* The length of what comes before the last slash of the first `length` bytes; 1 for "/". */
static size_t parent_length(const char *path, size_t length) {
    while (length && path[length - 1] != '/')
        length--;
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length;
}

static bool is_root(const struct encoder *encoder, struct bytes path) {
    return table_get(&encoder->root_numbers, path);
}

/* `parent` is the start of the fact's path. */
static void place_in(struct encoder *encoder, const struct fact *fact, struct bytes parent,
                     bool of_siblings) {
    struct directory *directory = find_directory(encoder, parent);
    /* One absent directory covers everything beneath it. */
    while (directory->state == IS_ABSENT && parent.size > (*fact->path == '/') &&
           !is_root(encoder, parent)) {
        parent.size = parent_length(fact->path, parent.size);
        directory = find_directory(encoder, parent);
    }
    const char *name = fact->path + parent.size;
    bool covered = directory->stamp && fact_follows_name(fact);
    struct members *members = covered ? &directory->covered : &directory->open;
    *ARENA_PUSH(encoder->arena, members->items, members->count) =
        (struct member){fact, name + strspn(name, "/"), of_siblings};
}

static void place(struct encoder *encoder, const struct fact *fact) {
    struct bytes whole = bytes_of(fact->path);
    struct bytes parent = {whole.data, parent_length(whole.data, whole.size)};
    place_in(encoder, fact, is_root(encoder, whole) ? whole : parent, false);
    if (fact->siblings.size)
        place_in(encoder, fact, parent, true);
}

static void count_copies(struct encoder *encoder, const struct fact *fact) {
    size_t *copies = table_get(&encoder->copies, VARIABLE_BYTES(fact->content.digest));
    if (!copies) {
        copies = ARENA_NEW(encoder->arena, size_t, 1);
        table_put(encoder->arena, &encoder->copies, VARIABLE_BYTES(fact->content.digest), copies);
    }
    ++*copies;
}

static void encode_siblings(struct fact fact, struct members *members, struct aliases *aliases,
                            struct buffer *scratch) {
    char path[2 * PATH_MAX];
    size_t length = (size_t)(path_name(fact.path) - fact.path);
    memcpy(path, fact.path, length);
    fact.path = path;
    for (size_t at = 0, size; at < fact.siblings.size; at += size, members->fact_count++) {
        size = strlen(fact.siblings.data + at) + 1;
        memcpy(path + length, fact.siblings.data + at, size);
        put_fact(scratch, &fact, false);
        aliases_add(aliases, &fact);
    }
}

static struct bytes encode_members(const struct encoder *encoder, struct members *members,
                                   bool covered, struct aliases *aliases, struct buffer *scratch) {
    scratch->size = 0;
    for (size_t i = 0; i < members->count; i++) {
        struct fact fact = *members->items[i].fact;
        fact.path = members->items[i].name;
        fact.stamp = covered ? 0 : fact.stamp;
        if (members->items[i].of_siblings) {
            encode_siblings(fact, members, aliases, scratch);
            continue;
        }
        members->fact_count++;
        const size_t *copies =
            fact_has_content(&fact)
                ? table_get(&encoder->copies, VARIABLE_BYTES(fact.content.digest))
                : NULL;
        put_fact(scratch, &fact, copies && *copies > 1);
        aliases_add(aliases, &fact);
    }
    return buffer_bytes(scratch);
}

/* Absent paths are left out, since temporary files add random ones. */
static uint64_t identify(const struct fact *fact) {
    uint64_t values[] = {fact->answer, fact->content.digest.low,
                         fact->asks & ASK_TIME ? (uint64_t)fact->mtime_ns : 0};
    if (fact->answer == ANSWER_ABSENT)
        return 0;
    return hash_of(values, sizeof values, hash_of(fact->path, strlen(fact->path), 0));
}

struct bytes facts_encode(struct arena *arena, const struct fact *facts, size_t count,
                          struct strvec roots, int64_t started_ns, uint64_t *identity) {
    struct encoder encoder = {.arena = arena, .roots = roots, .started_ns = started_ns};
    *identity = 0;
    for (size_t i = 0; i < roots.count; i++)
        table_put(arena, &encoder.root_numbers, bytes_of(roots.items[i]), &roots.items[i]);
    for (size_t i = 0; i < count; i++) {
        place(&encoder, &facts[i]);
        *identity += identify(&facts[i]);
        if (fact_has_content(&facts[i]))
            count_copies(&encoder, &facts[i]);
    }

    struct buffer encoded = {.arena = arena}, open = encoded, covered = encoded;
    struct aliases aliases = {.arena = arena};
    put_word(&encoded, 0);
    /* The project's own files change most, so they go first and a stale trace fails early. */
    for (int own = 1; own >= 0; own--) {
        for (size_t i = 0; i < encoder.directory_count; i++) {
            struct directory *d = encoder.directories[i];
            if (own != (d->root || *d->path != '/') || !(d->open.count + d->covered.count))
                continue;
            struct group group = {d->root, d->path, d->stamp, 0, {0}, {0}};
            group.directory += d->root ? strlen(roots.items[d->root - 1]) : 0;
            group.open = encode_members(&encoder, &d->open, false, &aliases, &open);
            group.open_count = d->open.fact_count;
            group.covered = encode_members(&encoder, &d->covered, true, &aliases, &covered);
            put_group(&encoded, &group);
        }
    }
    word_store(encoded.data, aliases.sum);
    *identity += aliases.sum;
    return buffer_bytes(&encoded);
}
