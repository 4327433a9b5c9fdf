/* Tells whether a path that was first looked at after the run led through the same folders and
 * links during it, and whether one that is absent now was so then. A folder's ctime alone will not
 * do, since each new file in it changes that. */
#pragma once

#include "cache/util/strvec.h"
#include "cache/util/table.h"

/* Start with all but `arena` zero. */
struct folder_watch {
    struct arena *arena;
    struct table entries;  /* What was there before the run, by the folder's node and the name. */
    struct table listings; /* The names in a folder before the run, by its node. */
    struct table noted, is_late;
    struct strvec present, absent; /* The late paths. */
};

/* Before the run, for a path that exists. */
void folder_watch_note(struct folder_watch *watch, const char *path);
/* Before the run, for a folder that may be written to during it. Without this, any change to the
 * folder could have been the removal of an absent path. */
void folder_watch_list(struct folder_watch *watch, const char *path);
/* After it, for a path that the result depends on. */
void folder_watch_add(struct folder_watch *watch, const char *path, bool exists);
/* The first of those that may have led elsewhere since then, or NULL. */
const char *folder_watch_first_changed(struct folder_watch *watch, int64_t started_ns);
