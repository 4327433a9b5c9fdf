/* Flag files give a compiler flags that nobody typed: gcc's specs files, and clang's configuration
 * files. This reads them for what they add. The caller knows which of them the compiler opened. */
#pragma once

#include "cache/util/strvec.h"

/* Start with the first three fields set, and the rest zero. */
struct flag_files {
    struct arena *arena;
    /* The text of the file that the compiler opened under this name, or NULL. `*path` is where it
     * was found. */
    const char *(*read)(void *context, const char *name, const char **path);
    void *context;

    struct strvec words;     /* Every flag that they may add, as it would be typed. */
    struct strvec variables; /* The names of those that they read. */
    bool names_own_folder;   /* A word has the absolute path of a file's folder. */
    /* They do something that no word stands for, so the result holds only for this very command. */
    bool is_unclear;
    bool is_unreadable; /* Nothing can be said of them. */
};

/* Reads specs files in the order in which gcc did. `built_in` is what gcc -dumpspecs prints. */
void specs_read(struct flag_files *files, const char *built_in, struct strvec names);

/* Reads one of clang's configuration files. Some flags apply only if the step `links`. */
void clang_config_read(struct flag_files *files, const char *name, bool links);
