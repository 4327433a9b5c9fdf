/* Judges each system call of an observed step: which are facts and effects for the recorder, which
 * are noise, and which make the step uncacheable. It knows nothing of how calls are intercepted. */
#ifndef WRAPPER_RUN_WATCH_H
#define WRAPPER_RUN_WATCH_H

#include "cache/trace/recorder.h"
#include "cache/util/table.h"
#include "wrapper/run/detour.h"
#include "wrapper/run/program.h"
#include "wrapper/run/shortcut.h"

enum action {
    ACTION_ASK,  /* `flags` are an enum ask. */
    ACTION_OPEN, /* `flags` are open's. */
    ACTION_EXEC,
    ACTION_REMOVE,
    ACTION_RENAME,
    ACTION_MKDIR,
    ACTION_CHANGE,
    ACTION_CHDIR,
    ACTION_CONNECT,
    ACTION_READ_STDIN,
};

struct place {
    int directory; /* The caller's descriptor, or AT_FDCWD. */
    const char *path;
};

struct event {
    pid_t pid;
    enum action action;
    struct place at, to; /* `to` is for ACTION_RENAME. */
    unsigned flags;
};

/* When set, the step must be stopped at once and run again. */
enum rerun { RERUN_NO, RERUN_IN_FULL, /* With no shortcut. */ RERUN_TRACED, RERUN_UNOBSERVED };

/* What was seen, besides facts and effects. */
struct sightings {
    enum rerun rerun;
    unsigned programs;      /* A bit for each enum program_kind that ran. */
    unsigned clock_readers; /* The same, for those that looked up the time zone. */
    bool read_processor, read_environment;
    bool partial; /* Only the files that the preprocessor lists are known. */
};

struct watch {
    struct arena *arena;
    struct memo *memo;
    const char *cwd;
    const char *output;  /* A linker opens this only to replace it. May be NULL. */
    bool signal_safe;    /* Stopping a program at a call cannot disturb it. */
    bool gives_up;       /* No call goes on after a refusal. */
    bool stdin_is_keyed; /* Otherwise reading it makes the step uncacheable. */

    struct shortcut shortcut; /* With only its source set. */
    struct detour detour;

    bool took_detour; /* A path of the call just reported did. */
    int denial; /* The errno that the call just reported is to fail with, or 0 to let it be. */
    struct recorder *recorder;
    struct refusal refusal;
    struct sightings sightings;
    struct table kinds;                                       /* By pid. */
    const char *time_zone, *time_zone_folder, *ccache_folder; /* From the environment, or NULL. */
    bool changed_directory;
};

/* Call with the first group of fields set and the rest zero. */
void watch_start(struct watch *watch);
void watch_event(struct watch *watch, const struct event *event);
/* For a call that cannot be modelled. `disturbed`: nor will it work as it should while observed. */
void watch_refuse(struct watch *watch, enum reason reason, const char *subject, bool disturbed);

#endif
