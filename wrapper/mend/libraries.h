/* Finds the libraries that a link would read, libomp among them, and tells which architectures they
 * were built for. Rules use this to decide whether they apply, and to explain a failed link. */
#pragma once

#include "cache/util/table.h"
#include "wrapper/mend/flags.h"
#include "wrapper/step/step.h"

/* Where -l looks: the folders that the command and LIBRARY_PATH name, and those of its sysroot. */
struct library_path {
    struct arena *arena;
    struct strvec folders; /* Those that exist, each once. */
    bool darwin;
    struct table answers; /* By name. */
};

struct library_path library_path_of(const struct flags *flags, bool darwin);
/* The file that -lNAME means, or NULL. */
const char *library_find(struct library_path *path, const char *name);

/* False if it cannot be read. */
bool file_mentions(const char *path, const char *symbol);
bool is_archive(const char *path);
bool is_thin_archive(const char *path);
/* Those of an ELF or Mach-O file, or of an archive's first object. Empty if unknown. */
struct strvec file_architectures(struct arena *arena, const char *path);

/* The libomp that the compiler could link, or NULL. */
const char *find_libomp(const struct step *step, const struct identity *identity,
                        const struct flags *flags);
/* Whether it is a link of gcc's objects alone, which may need what only libgomp has. */
bool is_content_with_libgomp(const struct flags *flags);
/* Whether the compiler can link libomp. If it lies in a package
 * manager's folder, adds the flags that lead there. */
bool provide_libomp(const struct step *step, const struct identity *identity, struct flags *flags);

/* A note on the first file that the diagnostics name and that is for another architecture. */
const char *diagnose_architecture(const struct flags *flags, const struct identity *identity,
                                  struct bytes diagnostics);
