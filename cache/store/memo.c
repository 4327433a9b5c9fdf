#include "cache/store/memo.h"

#include "cache/util/clock.h"
#include "cache/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { SLOTS_PER_BUCKET = 8 };

struct slot {
    char key[DIGEST_SIZE];
    char value[MEMO_VALUE_SIZE];
    char checksum[sizeof(uint64_t)];
};

struct bucket {
    struct digest key;
    uint64_t offset;
    struct slot slots[SLOTS_PER_BUCKET];
};

struct memo memo_in(const struct folder *folder) {
    return (struct memo){folder, -1, false};
}

void memo_release(struct memo *memo) {
    close_fd(&memo->fd);
    memo->opened = false;
}

static uint64_t allowance(const struct folder *folder) {
    return folder_allowance(folder, 32, 32 << 10, 32 << 20);
}

void memo_trim(const struct folder *folder) {
    static const char *const names[] = {"memo", "peaks"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *path = folder_file(folder, names[i]);
        struct stat status;
        if (stat(path, &status) == 0 && (uint64_t)status.st_size > allowance(folder))
            unlink(path);
    }
}

static uint64_t checksum(const struct slot *slot) {
    return hash_of(slot, offsetof(struct slot, checksum), 0);
}

static bool is_sound(const struct slot *slot) {
    return word_load(slot->checksum) == checksum(slot);
}

static bool open_file(struct memo *memo) {
    if (!memo->opened) {
        if (!memo->folder->read_only)
            memo->fd = folder_open(memo->folder, "memo", O_RDWR | O_CREAT);
        if (memo->fd < 0)
            memo->fd = folder_open(memo->folder, "memo", O_RDONLY);
        memo->opened = true;
    }
    return memo->fd >= 0;
}

static bool read_bucket(struct memo *memo, struct digest key, struct bucket *bucket) {
    uint64_t size = allowance(memo->folder);
    *bucket = (struct bucket){.key = key};
    bucket->offset = bucket->key.low % (size / sizeof bucket->slots) * sizeof bucket->slots;
    return open_file(memo) &&
           pread(memo->fd, bucket->slots, sizeof bucket->slots, (off_t)bucket->offset) >= 0;
}

static struct slot *find(struct bucket *bucket) {
    for (struct slot *slot = bucket->slots; slot < bucket->slots + SLOTS_PER_BUCKET; slot++)
        if (digest_equal(digest_load(slot->key), bucket->key) && is_sound(slot))
            return slot;
    return NULL;
}

bool memo_get(struct memo *memo, enum memo_topic topic, struct bytes key, void *value,
              size_t size) {
    struct bucket bucket;
    const struct slot *slot =
        read_bucket(memo, digest_of(key, topic), &bucket) ? find(&bucket) : NULL;
    if (slot && size)
        memcpy(value, slot->value, size);
    return slot;
}

static void write_slot(struct memo *memo, struct bucket *bucket, const void *value, size_t size) {
    struct slot *slot = find(bucket);
    for (int i = 0; !slot && i < SLOTS_PER_BUCKET; i++)
        if (!is_sound(&bucket->slots[i]))
            slot = &bucket->slots[i];
    /* A victim that depends on the whole bucket, so that no two keys keep displacing each other. */
    if (!slot)
        slot = &bucket->slots[hash_of(bucket, sizeof *bucket, 0) % SLOTS_PER_BUCKET];

    *slot = (struct slot){0};
    digest_store(slot->key, bucket->key);
    if (size)
        memcpy(slot->value, value, size);
    word_store(slot->checksum, checksum(slot));
    uint64_t offset = bucket->offset + (uint64_t)(slot - bucket->slots) * sizeof *slot;
    if (pwrite(memo->fd, slot, sizeof *slot, (off_t)offset) < 0)
        errno = 0; /* Forgetting is allowed. */
}

void memo_put(struct memo *memo, enum memo_topic topic, struct bytes key, const void *value,
              size_t size) {
    struct bucket bucket;
    if (read_bucket(memo, digest_of(key, topic), &bucket))
        write_slot(memo, &bucket, value, size);
}

size_t memo_list(struct memo *memo, struct memo_item **items) {
    struct slot slots[64 * SLOTS_PER_BUCKET];
    size_t count = 0, got = sizeof slots;
    *items = NULL;
    for (uint64_t at = 0; at < allowance(memo->folder) && got == sizeof slots && open_file(memo) &&
                          read_at(memo->fd, slots, sizeof slots, at, &got);
         at += got)
        for (size_t i = 0; i < got / sizeof *slots; i++)
            if (is_sound(&slots[i]))
                memcpy(ARENA_PUSH(memo->folder->arena, *items, count), &slots[i], sizeof **items);
    return count;
}

void memo_offer(struct memo *memo, const struct memo_item *item) {
    struct bucket bucket;
    if (read_bucket(memo, digest_load(item->name), &bucket) && !find(&bucket))
        write_slot(memo, &bucket, item->value, sizeof item->value);
}

struct failures {
    int64_t when, count;
};

unsigned memo_recent_failures(struct memo *memo, enum memo_topic topic, struct bytes key,
                              int seconds) {
    struct failures failures;
    int64_t now = clock_wall_ns() / NS_PER_SECOND;
    bool is_recent = memo_get(memo, topic, key, &failures, sizeof failures) &&
                     failures.when <= now && failures.when > now - seconds;
    return is_recent ? (unsigned)failures.count : 0;
}

void memo_set_failures(struct memo *memo, enum memo_topic topic, struct bytes key, unsigned count) {
    const struct failures failures = {count ? clock_wall_ns() / NS_PER_SECOND : 0, count};
    memo_put(memo, topic, key, &failures, sizeof failures);
}
