/* Settings, from the environment and from files, in the order that docs/settings.md gives.
 * Loading never fails: a bad value is listed in `problems` and the next source down decides. */
#ifndef CACHE_UTIL_SETTINGS_H
#define CACHE_UTIL_SETTINGS_H

#include "cache/util/ini_file.h"

enum setting_id {
    SETTING_DIR,
    SETTING_MAX_SIZE,
    SETTING_CACHE,
    SETTING_OBSERVER,
    SETTING_RELOCATE,
    SETTING_CC,
    SETTING_CXX,
    SETTING_KEY_ENV,
    SETTING_IGNORE_ENV,
    SETTING_LOG,
    SETTING_NVCC,
    SETTING_COMPUTECPP,
    SETTING_MEND,
    SETTING_DISABLE_RULES,
    SETTING_FALLBACK,
    SETTING_MEMORY,
    SETTING_REMOTE,
    SETTING_REMOTE_UPLOAD,
    SETTING_REMOTE_EXEC,
    SETTING_COUNT
};

/* The `number` of each setting that is a choice. An on/off setting is 1 or 0. */
enum cache_mode { CACHE_OFF, CACHE_ON, CACHE_READ_ONLY, CACHE_REFRESH };
enum observer_choice { OBSERVER_AUTO, OBSERVER_SECCOMP, OBSERVER_COMPILER };

struct setting {
    const char *text;   /* Never NULL; "" when there is no value. Paths are absolute. */
    uint64_t number;    /* Bytes for a size, the index for a choice. */
    const char *origin; /* A variable or a file; NULL for the default. */
    int line;           /* 0 unless from a file. */
};

struct settings {
    struct setting of[SETTING_COUNT];
    struct ini_file *files; /* Highest first. */
    size_t file_count;
    struct strvec problems; /* Each names its file and line, or its variable. */
};

/* `program` is the wrapper's path as invoked. It and `cwd` may be NULL. */
void settings_load(struct arena *arena, struct settings *settings, const char *program,
                   const char *cwd);

/* Their entries are left for the wrapper to read. */
bool is_rule_section(const char *section);

const char *setting_name(enum setting_id id);

/* Reads sizes such as "512M", "1.5 GiB" and "4096". The units are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

#endif
