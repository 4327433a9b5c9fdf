/* Compresses the files of a result for a store that does not. Such a file has COMPRESSED_SUFFIX
 * after its name in the entry, and its blob is as frames.h says. */
#pragma once

#include "cache/agent/backend/blob.h"

/* No file expands to another that is. */
bool file_is_compressed(const struct cas_blob *file);
/* Makes `file` the compressed one if that is smaller, with only the size of its digest set. It is
 * appended to `*scratch`, which is opened if it is -1. */
bool file_compress(struct task *task, struct cas_blob *file, int *scratch);
/* Fills `plain` with the plain form of each download that is compressed, whose digest has only a
 * size. The caller must close all `*found` of them, even after a failure. */
bool files_expand(struct task *task, const struct cas_blob *files, size_t count,
                  struct cas_blob *plain, size_t *found);
