/* Tells a damaged LMDB file from a real shortage. LMDB trusts its file, so some damage is reported
 * as a lack of memory or disk, or as a newer format. If we believed that, the file would never be
 * discarded and the cache would stay out of use for good. */
#pragma once

#include "cache/util/buffer.h"

/* For the child that writes. A damaged count of pages can have LMDB list thousands of millions, so
 * its heap and its processor time are held to what a sound file could need. Past the latter,
 * `on_overrun` is called as a signal's handler. */
void corruption_limit_resources(uint64_t file_size, uint64_t growth, void (*on_overrun)(int));

/* Whether an errno or a code of LMDB's can only have come from damage. Call it once the file is
 * closed; `map_size` is what LMDB was asked to map. */
bool corruption_is_found(const char *path, int error, uint64_t map_size);
