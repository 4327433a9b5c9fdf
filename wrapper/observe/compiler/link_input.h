/* Reads one of a linker's inputs for the other files that it leads to: an object, an archive, a
 * shared library, a stub for one, or a script. The file may be damaged, or none of these. */
#pragma once

#include "wrapper/observe/compiler/inference.h"

struct link_input {
    struct strvec members;   /* Of a thin archive, as it names them. */
    struct strvec needed;    /* The names of shared libraries. */
    struct strvec run_paths; /* Where those are sought. */
    struct strvec named;     /* By a script: files, and libraries as -lNAME. */
    struct strvec folders;   /* That a script adds to the search. */
    struct strvec words;     /* Options for the linker, in a Mach-O object. */
    bool is_for_lto;
    bool has_debug_link; /* An object names a file that has its debug information. */
    bool has_output;     /* A script that names one. */
    bool may_lead_on;    /* To files that only the linker can list. */
};

/* Fails if it cannot be read. */
bool link_input_read(struct inference *inference, const char *path, bool is_macho,
                     struct link_input *input);
