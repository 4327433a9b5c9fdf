/* Compresses the files of a result for a store that does not. Such a file has ".zst" after its name
 * in the entry, and its blob is one frame of zstd that states its size. */
#pragma once

#include "cache/agent/backend/blob.h"

/* Makes `file` the compressed one if that is smaller, with only the size of its digest set. It is
 * appended to `*scratch`, which is opened if it is -1. */
bool file_compress(struct task *task, struct cas_blob *file, int *scratch);
/* Replaces each compressed download with the plain file, whose digest has only a size. */
bool files_expand(struct task *task, struct cas_blob *files, size_t count);
