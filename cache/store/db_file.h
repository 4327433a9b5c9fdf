/* Names the store's LMDB file. LMDB 0.9 and 1.0 each take the other's file for a damaged one, which
 * a writer would discard. So each keeps a file of its own.
 *
 * That is FIRST_DB_FILE for 0.9, and data-lmdbN.mdb for major version N. But ccshim 0.1.0 uses
 * FIRST_DB_FILE with any LMDB, so one that it left stays with the version that can read it. */
#pragma once

#include "cache/store/folder.h"
#include "cache/util/strvec.h"

#define FIRST_DB_FILE "data.mdb"

/* The name in the folder. The file need not exist. */
const char *db_file_name(const struct folder *folder);
/* What that nearly always gives, with no system call. */
const char *db_file_usual_name(struct arena *arena);
/* The names of the files that are there, for any LMDB. */
struct strvec db_file_names(const struct folder *folder);

static inline const char *db_file_path(const struct folder *folder) {
    return folder_file(folder, db_file_name(folder));
}
