#include "cache/trace/content_sha256.h"

#include "cache/store/single_flight.h"
#include "cache/trace/strip_comments.h"
#include "cache/util/paths.h"
#include "cache/util/table.h"

#include <fcntl.h>
#include <stdlib.h>

enum { LOADER_CACHE_LIMIT = 16 << 20, WORTH_WAITING_FOR = 256 << 10 };

static bool digest_outline(int fd, size_t size, const struct fact *fact,
                           struct cas_digest *digest) {
    size_t got;
    char *text = malloc(size + 1);
    bool same = text && read_at(fd, text, size, 0, &got) &&
                digest_equal(digest_of((struct bytes){text, got}, 0), fact->content.digest);
    if (same)
        *digest = cas_digest_of((struct bytes){text, outline_text(text, got)});
    free(text);
    return same;
}

static bool digest_whole(int fd, const struct stat *before, const struct fact *fact,
                         struct cas_digest *digest) {
    struct digest now;
    struct stat after;
    return cas_digest_file(fd, 0, (uint64_t)before->st_size, -1, digest) && digest_file(fd, &now) &&
           digest_equal(now, fact->content.digest) && fstat(fd, &after) == 0 &&
           stamp_of(&after) == stamp_of(before);
}

bool content_digest(struct memo *memo, const struct fact *fact, bool of_outline,
                    struct cas_digest *digest) {
    of_outline = of_outline && !digest_equal(fact->content.outline, fact->content.digest);
    const uint64_t name[] = {fact->node, (uint64_t)fact->mtime_ns, fact->content.digest.low,
                             fact->content.digest.high, of_outline};
    struct bytes key = VARIABLE_BYTES(name);
    _Static_assert(sizeof *digest <= MEMO_VALUE_SIZE, "a digest fits a slot");
    if (memo_get(memo, MEMO_SHA256, key, digest, sizeof *digest))
        return true;
    struct stat status;
    struct single_flight single_flight = {.fd = -1};
    int fd = open_regular(AT_FDCWD, fact->path, &status);
    bool done = false;
    /* Every compile that starts a build wants the digests of the same large programs. */
    if (fd >= 0 && status.st_size >= WORTH_WAITING_FOR && !memo->folder->read_only) {
        single_flight_join(&single_flight, memo->folder, SINGLE_FLIGHT_HASHING,
                           hash_of(name, sizeof name, 0));
        done = memo_get(memo, MEMO_SHA256, key, digest, sizeof *digest);
    }
    if (fd >= 0 && !done &&
        (done = of_outline ? digest_outline(fd, (size_t)status.st_size, fact, digest)
                           : digest_whole(fd, &status, fact, digest)))
        memo_put(memo, MEMO_SHA256, key, digest, sizeof *digest);
    single_flight_leave(&single_flight, true);
    close_fd(&fd);
    return done;
}

/* glibc's format, in this machine's byte order. Strings are at offsets from the header. */
struct loader_header {
    char magic[20];
    uint32_t count, unused[6];
};

struct loader_entry {
    uint32_t flags, name, path, kernel;
    uint64_t hardware;
};

/* `cache` is followed by a NUL. */
static bool add_loader_entries(struct bytes cache, const struct table *names, struct buffer *kept) {
    static const char magic[] = "glibc-ld.so.cache1.1";
    struct loader_header header;
    struct loader_entry entry;
    const char *start = memmem(cache.data, cache.size, magic, sizeof magic - 1);
    size_t size = start ? (size_t)(cache.data + cache.size - start) : 0;
    if (size < sizeof header)
        return false;
    memcpy(&header, start, sizeof header);
    if (header.count > (size - sizeof header) / sizeof entry)
        return false;
    for (size_t i = 0; i < header.count; i++) {
        memcpy(&entry, start + sizeof header + i * sizeof entry, sizeof entry);
        if (entry.name >= size || entry.path >= size)
            return false;
        if (!table_get(names, bytes_of(start + entry.name)))
            continue;
        put_string(kept, start + entry.path);
        put_number(kept, entry.flags);
        put_number(kept, entry.hardware);
    }
    return true;
}

struct bytes loader_cache_read(struct arena *arena) {
    struct bytes cache;
    return read_file(arena, LOADER_CACHE, LOADER_CACHE_LIMIT, &cache) ? cache : bytes_of("");
}

struct cas_digest loader_cache_digest(struct arena *arena, struct bytes cache,
                                      const struct fact *facts, size_t count) {
    struct table names = {0};
    struct buffer kept = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        if (strstr(path_name(facts[i].path), ".so"))
            table_put(arena, &names, bytes_of(path_name(facts[i].path)), arena);
    bool understood = !names.entries || add_loader_entries(cache, &names, &kept);
    return cas_digest_of(understood ? buffer_bytes(&kept) : cache);
}
