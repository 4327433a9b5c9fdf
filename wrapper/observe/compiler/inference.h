/* What the compiler observer has worked out so far about one step.
 *
 * Nothing watches the compiler here. The other modules of this folder work out which paths it must
 * have asked about, and tell the recorder as the seccomp observer would have. What is recorded
 * before the run is checked again after it. A file that is first looked at after the run must be
 * older than the run, and so must the way to it: see inference_read and folder_watch.h. */
#pragma once

#include "cache/util/table.h"
#include "wrapper/observe/compiler/folder_watch.h"
#include "wrapper/step/step.h"

struct inference {
    const struct step *step;
    struct arena *arena;
    struct recorder *recorder;
    struct bypass *bypass;
    unsigned programs, clock_readers; /* As in struct observations. */
    int64_t started_ns;               /* When the compiler was started; 0 until then. */
    struct table digests;             /* By node: of each file whose text was relied on. */
    struct table outputs;             /* By file name, and by the node of what was there. */
    struct folder_watch folders;
    bool sources_name_libraries; /* Their objects may, and are gone before they can be read. */
};

struct inference *inference_new(const struct step *step, struct bypass *bypass);
bool inference_finish(struct inference *inference, bool succeeded, struct recording *recording);

/* The step cannot be cached without watching it, because of `subject`. Returns false. */
bool inference_refuse(struct inference *inference, const char *subject);

/* The step writes this file, so it cannot be cached if it may look for it too. */
void inference_expect_output(struct inference *inference, const char *path,
                             const struct stat *before);

/* As record_ask. With no `asks` it only looks, and later calls give the same answer. */
mode_t inference_ask(struct inference *inference, const char *path, unsigned asks);
/* Records that whatever is at the path was read byte for byte. Fails for a pipe or a device, and
 * for a file that may have changed since the compiler was started. */
bool inference_read(struct inference *inference, const char *path);
/* For a path that is first looked at after the run, and that no list would have shown if it had
 * been there. If it is absent, inference_finish fails unless it was so when the compiler was
 * started. */
void inference_check_absence(struct inference *inference, const char *path);
/* Fails if the file or its link may have changed since then. */
bool inference_trusts(struct inference *inference, const char *path, const struct look *look);
/* The text of a regular file, followed by a NUL. If it becomes a fact, it must still be this. */
bool inference_text(struct inference *inference, struct arena *arena, const char *path,
                    struct bytes *text);

/* Resolves a path as realpath does, and records each link and folder on the way with `asks` added.
 * A relative path starts at `base`, which may be ".". */
const char *inference_resolve(struct inference *inference, const char *base, const char *path,
                              unsigned asks);

/* Something that takes a run of the compiler to find out, and holds for many steps. */
struct question {
    struct strvec key; /* All that the answer depends on, besides its facts and the variables. */
    bool depends_on_cwd;
    /* Writes the answer, and records its facts and programs in `inference`, which is a new one. */
    bool (*work_out)(struct inference *inference, struct question *question, struct buffer *answer);
    const void *context;
    bool is_fleeting; /* `work_out` sets this if the answer must not be kept. */
};

/* Takes the answer from the store while its facts hold, and otherwise works it out and stores it.
 * Either way, its facts and programs are added to `inference`. It is in questions.c. */
bool inference_answer(struct inference *inference, struct question question, struct bytes *answer);
