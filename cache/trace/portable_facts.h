/* Encodes what a step asked about each path, without the answers, so that another machine can ask
 * the same questions of its own files and compare.
 *
 *   questions = (asks root shared rest)*
 *
 * `root` is 0, or one more than the index of the root that the path is relative to. The paths are
 * sorted, and each is the first `shared` bytes of the one before, followed by `rest`. */
#pragma once

#include "cache/trace/fact.h"
#include "cache/util/strvec.h"

/* Sorts the facts into the order in which they are encoded, which is the same under any roots. */
struct bytes questions_encode(struct arena *arena, struct fact *facts, size_t count,
                              struct strvec roots);
/* Appends facts that have only their path and asks, to a copy of the array. Fails if there are too
 * many. */
bool questions_decode(struct arena *arena, struct bytes encoded, struct strvec roots,
                      struct fact **facts, size_t *count);

/* Fills in a fact from this machine's files. Fails for one of the kernel's. */
bool question_answer(struct memo *memo, struct fact *fact);
