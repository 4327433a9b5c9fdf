/* Turns the file operations of a running step into facts (its inputs) and effects (its outputs).
 *
 * An observer reports each system call before it takes place, while the step is stopped. The call's
 * return value is not needed: the recorder looks at the path itself. It looks again when the step
 * is over, and gives a bypass if an input has changed. A file that the step made and then read or
 * removed is a temporary. One that it read and then wrote is both a fact and an effect.
 *
 * `trusted` means that the program making the call is known to look at an output only in order to
 * replace it, and to ignore mtimes. */
#pragma once

#include "cache/trace/fact.h"
#include "cache/trace/output.h"

struct recording {
    struct fact *facts;
    size_t fact_count;
    struct effect *effects; /* In the order first written. Their blobs are not yet known. */
    size_t effect_count;
};

struct recorder;

/* Whatever cannot be recorded is noted in `bypass`, which must outlive the recorder. */
struct recorder *recorder_new(struct arena *arena, struct memo *memo, const char *cwd,
                              struct bypass *bypass);
/* Optional: where the step is likely to write. */
void recorder_expect_output(struct recorder *recorder, const char *path);
/* Optional: a link whose text starts with `prefix` is recorded as if it did not. */
void recorder_hide_prefix(struct recorder *recorder, const char *prefix);

/* Optional: lists in `set` the folders in which record_absence hears of many paths. Confirm or
 * withdraw the lists before recorder_finish. Both fail if a path that a list may have ruled out has
 * appeared. */
struct name_set;
void recorder_share_listings(struct recorder *recorder, struct name_set *set);
bool recorder_confirm_listings(struct recorder *recorder);
bool recorder_withdraw_listings(struct recorder *recorder);

/* Optional: lets facts have siblings. */
void recorder_allow_siblings(struct recorder *recorder);

/* A quick way to record that a list has denied a file to a compiler, where a header was sought in
 * vain in the same directory before. Fails if record_absence is needed. */
bool record_sibling(struct recorder *recorder, const char *path);

/* Returns the mode of what the path led to when first seen; 0 if nothing, or the step made it. */
mode_t record_ask(struct recorder *recorder, const char *path, unsigned asks, bool trusted);
/* A trusted ASK_READLINK. Returns whether the path was a link when first seen. */
bool record_readlink(struct recorder *recorder, const char *path);
/* These two are for a trusted call that has been made already, with what lstat said then. The
 * second comes before record_ask. `by_list`: see recorder_share_listings. */
void record_absence(struct recorder *recorder, const char *path, unsigned asks, bool by_list);
void recorder_note_entry(struct recorder *recorder, const char *path, const struct stat *entry);
/* `flags` are those of an open(2) that may write. */
void record_write(struct recorder *recorder, const char *path, int flags, bool trusted);
void record_remove(struct recorder *recorder, const char *path, bool trusted);
void record_rename(struct recorder *recorder, const char *from, const char *to, bool trusted);
/* A `scratch` directory has a random name, and is no effect even if it is left behind. */
void record_mkdir(struct recorder *recorder, const char *path, bool scratch);
/* A change of mode or size, which can be replayed only on a file that the step made. */
void record_change(struct recorder *recorder, const char *path);

/* A write that a trusted program has made already, unseen, on the step's behalf. `unique`: as with
 * O_EXCL. `replaces`: it would have unlinked any old file. */
void record_others_write(struct recorder *recorder, const char *path, bool unique, bool replaces);

/* For a step that has no recording: its effects have only the paths that it may have written. */
void recorder_list_writes(const struct recorder *recorder, struct recording *recording);
/* Whether the step has changed the path, under this spelling. */
bool recorder_has_write(const struct recorder *recorder, const char *path);
/* Keeps recorder_undo from removing the file. Afterwards the recording cannot be finished. */
void recorder_forget_write(struct recorder *recorder, const char *path);

bool recorder_finish(struct recorder *recorder, bool succeeded, struct recording *recording);
/* Whether it has changed no file whose old content it used. */
bool recorder_can_undo(const struct recorder *recorder);
/* Removes the files that an interrupted step had begun to write from scratch. */
void recorder_undo(const struct recorder *recorder);
