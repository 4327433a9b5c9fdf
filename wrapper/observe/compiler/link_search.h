/* Looks wherever a linker could look for its inputs, and records what is there.
 *
 * Each library is sought in every folder, and not only up to the first that has it. So neither the
 * order of the folders matters, nor whether the linker passes over a file for another machine. Each
 * file that is found is read for the files that it leads to, until there are no more. */
#pragma once

#include "wrapper/observe/compiler/link_options.h"
#include "wrapper/observe/compiler/link_toolchain.h"

/* How many names have been sought in how many folders. */
struct link_progress {
    size_t names, folders;
};

struct link_search {
    struct inference *inference;
    struct link_toolchain toolchain;
    struct link_options options; /* Its lists grow as files are read. */
    bool has_debug_link;         /* As in struct link_input. */
    bool is_incomplete;          /* Only the linker can list some of its inputs. */

    struct table visited, followed;
    struct table found; /* By absolute path and by node: a struct link_file. */
    struct link_file *for_lto;
    struct strvec folders, framework_folders; /* With each sysroot applied. */
    struct strvec needed, needed_folders;     /* What ELF libraries need, and where any may be. */
    struct strvec with_shared; /* Archives beside a shared library, without their extension. */
    size_t files_done, folders_done, framework_folders_done;
    struct link_progress of_names, of_libraries, of_frameworks;
};

struct link_file {
    const char *path;
    bool is_for_lto;
};

/* Asks the toolchain, and follows the step's command. */
bool link_search_begin(struct link_search *search, struct inference *inference);
/* After the run: follows what has been added to the options since. `listed` are the files that the
 * linker read, and may be empty. */
bool link_search_conclude(struct link_search *search, struct strvec listed);
/* The file that it has read at this path, however that is spelled; or NULL. */
const struct link_file *link_search_file(const struct link_search *search, const char *path);
