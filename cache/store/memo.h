/* A small on-disk cache for answers that are slow to work out, above all the digest of each file.
 * Any value may be forgotten at any time, so a caller must be able to work it out again.
 *
 * The file is a hash table of 64-byte slots (key, value, checksum) in buckets of eight. It is read
 * and written with single system calls and no lock, so even a hit can add to it. A torn or damaged
 * slot fails its checksum and counts as empty. */
#pragma once

#include "cache/store/folder.h"
#include "cache/util/digest.h"

enum { MEMO_VALUE_SIZE = 40 };

/* Keeps the users of the table apart. Stored: a topic whose values change their meaning
 * gets a new number. */
enum memo_topic {
    MEMO_FILE = 1,
    MEMO_PROGRAM = 2,
    MEMO_LATEST_KEY = 4,
    MEMO_WAS_STORED = 5,
    MEMO_LOCK_STALLED = 6,
    MEMO_IDENTITY = 7,
    MEMO_RULES = 8,
    MEMO_GPUS = 9,
    MEMO_PEAK = 10,
    MEMO_AGENT_SILENT = 12,
    MEMO_SHA256 = 13,
    MEMO_WORKERS_UNFIT = 14,
    MEMO_OWN_SHA256 = 15,
    MEMO_SHALLOW_FAILED = 16,
    MEMO_ALIGNMENT = 17,
    MEMO_LAYOUTS_AGREE = 18,
    MEMO_NAME_IN_FILE = 25,
    MEMO_NAMES_IN_FILES = 26,
    MEMO_BINARY = 27,
    MEMO_TEXT = 30,
    MEMO_CHECKED = 31,
    MEMO_MOUNT = 32,
    MEMO_TRIAL = 40,
    MEMO_PLAIN_ARCHIVE = 83,
    MEMO_HAS_NAME = 70,
    MEMO_PRECOMPILES = 71,
    MEMO_NOTICE = 41,
    MEMO_USED_HERE = 57,
    MEMO_SOURCE_TRAITS = 82,
    MEMO_ASSEMBLES_FILE = 81,
    MEMO_OBSERVER_HINT = 58,
};

struct memo {
    const struct folder *folder;
    int fd;
    bool opened;
};

/* The file is opened at first use. */
struct memo memo_in(const struct folder *folder);
void memo_release(struct memo *memo);
/* Removes the files of this form that were made for a larger max_size. */
void memo_trim(const struct folder *folder);

/* `size` is at most MEMO_VALUE_SIZE. */
bool memo_get(struct memo *memo, enum memo_topic topic, struct bytes key, void *value, size_t size);
void memo_put(struct memo *memo, enum memo_topic topic, struct bytes key, const void *value,
              size_t size);

/* A slot as it is stored, which no longer says what its topic and key were. */
struct memo_item {
    char name[DIGEST_SIZE], value[MEMO_VALUE_SIZE];
};

/* These two carry a table to another machine, so they suit only one whose values hold there. The
 * second leaves alone a value that is known already. */
size_t memo_list(struct memo *memo, struct memo_item **items);
void memo_offer(struct memo *memo, const struct memo_item *item);

/* For "this failed a moment ago, so do not wait for it again". Returns the count that was last set,
 * or 0 once that is `seconds` old. */
unsigned memo_recent_failures(struct memo *memo, enum memo_topic topic, struct bytes key,
                              int seconds);
void memo_set_failures(struct memo *memo, enum memo_topic topic, struct bytes key, unsigned count);
