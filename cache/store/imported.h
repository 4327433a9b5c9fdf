/* Marks the content of an entry that came from an archive, whose maker may be hostile.
 *
 * The mark is a number too long for get_number. So only a reader that expects it can decode such an
 * entry, whatever key the archive gave it, and an older ccshim passes it by. */
#pragma once

#include "cache/util/buffer.h"

#define IMPORTED_MARK "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"

/* Returns whether the content has the mark, and if so takes it off. */
static inline bool imported_unmark(struct bytes *content) {
    enum { SIZE = sizeof IMPORTED_MARK - 1 };
    if (content->size < SIZE || memcmp(content->data, IMPORTED_MARK, SIZE) != 0)
        return false;
    *content = (struct bytes){content->data + SIZE, content->size - SIZE};
    return true;
}
