/* What kind of program a file is. A name alone proves nothing, so each known one must also hold a
 * string that the real program does. */
#ifndef WRAPPER_COMPILER_PROGRAM_H
#define WRAPPER_COMPILER_PROGRAM_H

#include "cache/store/memo.h"
#include "cache/util/files.h"

#include <sys/types.h>

/* Remembered in the memo: never renumber. */
enum program_kind {
    PROGRAM_UNKNOWN,    /* Scripts too. It may read any variable, and mind any signal. */
    PROGRAM_GCC,        /* The driver and its helpers. */
    PROGRAM_GCC_PROPER, /* cc1 and its kin. */
    PROGRAM_CLANG,
    PROGRAM_BINUTILS, /* Assemblers and linkers. */
    PROGRAM_OTHER_CACHE,
    /* The drivers and passes of nvcc and DPC++, and the shell that nvcc runs them by. Their looks
       at the clock do not reach the result. */
    PROGRAM_OFFLOAD,
    PROGRAM_KIND_COUNT
};

enum program_kind program_kind_of(struct memo *memo, const char *path);

static inline bool program_is_known(enum program_kind kind) {
    return kind != PROGRAM_UNKNOWN && kind != PROGRAM_OTHER_CACHE;
}

/* The file that the kernel loads to run this one: its #! interpreter or its ELF loader. NULL if
 * there is none. */
const char *program_interpreter(struct arena *arena, const char *path, bool *is_script);

/* The first executable file called `name` in the list of folders, or NULL. `skip` may be NULL. */
const char *program_search(struct arena *arena, const char *name, const char *folders,
                           bool (*skip)(const char *path, const struct stat *status, void *context),
                           void *context);
/* PATH, or what execvp uses without it. */
const char *program_search_path(void);

#endif
