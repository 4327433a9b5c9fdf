/* Loads the settings from the environment and from files, in the order that docs/settings.md gives.
 * Loading never fails: a bad value is listed in `problems`, and the next source down decides.
 *
 * To add a setting, give it an id here and a row in the table in settings.c. */
#pragma once

#include "cache/config/ini_file.h"

enum setting_id {
    SETTING_DIR,
    SETTING_MAX_SIZE,
    SETTING_CACHE,
    SETTING_OBSERVER,
    SETTING_RELOCATE,
    SETTING_RELOCATE_FOLDERS,
    SETTING_CC,
    SETTING_CXX,
    SETTING_KEY_ENV,
    SETTING_IGNORE_ENV,
    SETTING_HARMLESS_FLAGS,
    SETTING_HARMLESS_PROGRAMS,
    SETTING_LOG,
    SETTING_NVCC,
    SETTING_COMPUTECPP,
    SETTING_MEND,
    SETTING_DISABLE_RULES,
    SETTING_FALLBACK,
    SETTING_MEMORY,
    SETTING_TUNE,
    SETTING_REMOTE_UPLOAD,
    SETTING_REMOTE_EXEC,
    SETTING_TRUSTED_REMOTES,
    /* From here on they are the agent's. */
    SETTING_REMOTE,
    SETTING_REMOTE_INSTANCE_NAME,
    SETTING_REMOTE_HEADER,
    SETTING_REMOTE_TIMEOUT,
    SETTING_REMOTE_RETRIES,
    SETTING_REMOTE_MAX_SIZE,
    SETTING_REMOTE_CACHE_COMPRESSION,
    SETTING_REMOTE_DEFAULT_EXEC_PROPERTIES,
    SETTING_REMOTE_QUEUE_TIMEOUT,
    SETTING_REMOTE_EXEC_TIMEOUT,
    SETTING_TLS_CERTIFICATE,
    SETTING_TLS_CLIENT_CERTIFICATE,
    SETTING_TLS_CLIENT_KEY,
    SETTING_CREDENTIAL_HELPER,
    SETTING_AWS_CREDENTIALS,
    SETTING_AGENT_IDLE,
    SETTING_COUNT
};

/* The `number` of each setting that is a choice. An on/off setting is 1 or 0. */
enum cache_mode { CACHE_OFF, CACHE_ON, CACHE_READ_ONLY, CACHE_REFRESH, CACHE_VERIFY };
enum observer_choice { OBSERVER_AUTO, OBSERVER_SECCOMP, OBSERVER_COMPILER };
enum mend_mode { MEND_OFF, MEND_ON, MEND_RELAXED };
enum exec_mode { EXEC_OFF, EXEC_ON, EXEC_RACE };

struct setting {
    /* Never NULL; "" when there is no value. Paths are absolute. A setting that may be repeated
     * has a line for each value. */
    const char *text;
    uint64_t number;      /* Bytes for a size, milliseconds for a time, the index for a choice. */
    const char *origin;   /* A variable or a file; NULL for the default. */
    int line;             /* 0 unless from a file. */
    bool seems_commented; /* What looks like a comment after it has been taken as part of it. */
    int replaced_line;    /* An earlier line of its file that set it otherwise, or 0. */
};

struct settings {
    struct setting of[SETTING_COUNT];
    struct ini_file *files; /* Highest first. */
    size_t file_count;
    struct strvec problems; /* Each names its file and line, or its variable. */
    struct strvec warnings; /* On variables that seem to be misspelled settings. */
    const char *withheld;   /* Which credentials were meant for another server and why, or NULL. */
    /* The usual cache folder, if `dir` is a local one in its place (local_folder.h); or NULL. */
    const char *network_dir;
};

/* `program` is the wrapper's path as invoked. It and `cwd` may be NULL. */
void settings_load(struct arena *arena, struct settings *settings, const char *program,
                   const char *cwd);
bool settings_have_file(const struct settings *settings, const char *path);

/* Their entries are left for the wrapper to read. */
bool is_rule_section(const char *section);

const char *setting_name(enum setting_id id);
const char *setting_variable(struct arena *arena, enum setting_id id);
/* The setting of that name, in any case, or -1. */
int setting_called(const char *name);
/* The setting that a misspelled name was probably meant for, or -1. */
int setting_meant_by(const char *name);
/* One line of a setting's text, spelled so that a file gives it back; and all of it, for a
 * variable. */
const char *setting_for_file(struct arena *arena, enum setting_id id, const char *line);
const char *setting_for_variable(struct arena *arena, enum setting_id id, const char *text);
/* Its text must not be shown, nor written where others can read it. */
bool setting_is_secret(enum setting_id id);

/* Reads sizes such as "512M", "1.5 GiB" and "4096". The units are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
