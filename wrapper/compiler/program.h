/* Recognizing a program by its file, and finding one on PATH.
 *
 * A program is known if a compiler family lists it (family.h), which means that its result depends
 * only on its arguments, its files and a few variables. The family also gives it traits: the ways
 * in which it behaves that other code must allow for. Answers are remembered in the memo. */
#pragma once

#include "cache/store/memo.h"
#include "cache/util/files.h"

#include <sys/types.h>

/* The numbers of bits. A run has the traits of all its programs together. */
enum program_trait {
    PROGRAM_UNKNOWN, /* Scripts too. It may read any variable, and react to any signal. */
    PROGRAM_OTHER_CACHE,
    /* Of a driver. */
    PROGRAM_C_DRIVER,              /* Takes gcc's options, prefix maps included, for C and C++. */
    PROGRAM_RESOLVES_OWN_PATH,     /* Acts the same through any link to its folder. */
    PROGRAM_LISTS_LIBRARY_FOLDERS, /* Looks for the linker's folders even when it does not link. */
    PROGRAM_LISTS_HEADERS,         /* -M and -v show all that a compile will read. */
    PROGRAM_KEEPS_HEADER_PATHS,    /* Never respells the path of a system header. */
    PROGRAM_SEEKS_TOOLKITS,        /* Looks for CUDA and ROCm, needed or not. */
    /* Of a program that reads sources. */
    PROGRAM_SKIPS_COMMENTS,    /* Reads files as C or C++, so their comments rarely matter. */
    PROGRAM_RESOLVES_HEADERS,  /* Calls realpath on system headers. */
    PROGRAM_OBEYS_EPOCH,       /* Takes the date from SOURCE_DATE_EPOCH, if that is set. */
    PROGRAM_IGNORES_INODES,    /* Never names an OpenMP kernel after its source's inode. */
    PROGRAM_INTEGRATED,        /* Is its own driver and assembler. */
    PROGRAM_HASHES_SOURCES,    /* Puts their checksums in debug information, and paths in types. */
    PROGRAM_WRITES_ASTS,       /* Its precompiled files record the mtimes of their sources. */
    PROGRAM_OMITS_FLAGS,       /* Does not list its flags in debug information. */
    PROGRAM_WIDE_DEPENDENCIES, /* Writes dependency files in STYLE_CLANG, not STYLE_GCC. */
    /* Opens the old output without using its content, as lld does to delete it later. */
    PROGRAM_OPENS_OLD_OUTPUT,
    /* Part of a compiler with a pass for each device, or the shell that runs the passes. It looks
     * at the clock to no effect, and its results hold only in the same folder. */
    PROGRAM_MULTI_PASS,
    PROGRAM_LEAVES_CHILD, /* Returns a moment before the child that did its work has ended. */
    PROGRAM_LTO_HELPER,   /* Only schedules the parts of an LTO link: see lto_jobs.h. */
    /* Of a driver that may take more flags from files: see flag_files.h. */
    PROGRAM_READS_SPECS,
    PROGRAM_READS_CONFIGURATION,
    /* Of a program that looks at the status of a source without reading it. */
    PROGRAM_DATES_FILES,    /* Writes its size and mtime into a table of lines. */
    PROGRAM_STATS_FOR_SEED, /* Only mixes them into a name that is random anyway. */
    /* Apple's /usr/bin/clang, which only finds the chosen Xcode and runs the clang in it. */
    PROGRAM_SEEKS_XCODE,
};

enum { TRAITS_OF_TOOL = 1U << PROGRAM_OPENS_OLD_OUTPUT };

unsigned program_traits(struct memo *memo, const char *path);

static inline bool program_has(unsigned traits, enum program_trait trait) {
    return traits & (1U << trait);
}

static inline bool program_is_known(unsigned traits) {
    return !(traits & (1U << PROGRAM_UNKNOWN | 1U << PROGRAM_OTHER_CACHE));
}

/* The file that the kernel loads to run this one: its #! interpreter or its ELF loader. NULL if
 * there is none. */
const char *program_interpreter(struct arena *arena, const char *path, bool *is_script);

/* The first executable file called `name` in the list of folders, or NULL. `skip` may be NULL. */
const char *program_search(struct arena *arena, const char *name, const char *folders,
                           bool (*skip)(const char *path, const struct stat *status, void *context),
                           void *context);
/* The same on PATH. */
const char *program_on_path(struct arena *arena, const char *name);
/* PATH, or what execvp uses without it. */
const char *program_search_path(void);
