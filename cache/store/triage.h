/* LMDB believes its file, so some damage looks like a lack of memory or disk, or like a newer
 * format. Were that taken at its word, the store would stay out of use for good. */
#ifndef CACHE_STORE_TRIAGE_H
#define CACHE_STORE_TRIAGE_H

#include "cache/util/buffer.h"

/* Whether an errno or a code of LMDB's can only have come from damage. Call it once the file is
 * closed; `map_size` is what LMDB was asked to map. */
bool triage_finds_damage(const char *path, int error, uint64_t map_size);

#endif
