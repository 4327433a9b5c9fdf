/* Reads and rewrites nvcc's command lines, and converts TensorFlow's "crosstool" command lines to
 * them. It works on plain words, because the option table describes gcc's syntax and not nvcc's.
 * Only nvcc's family (nvcc.c) and the ccshim-nvcc drop-in use it. */
#pragma once

#include "cache/util/strvec.h"

enum nvcc_route {
    ROUTE_NVCC,      /* nvcc's own command line. */
    ROUTE_CROSSTOOL, /* `-x cuda`: see nvcc_from_crosstool. */
    ROUTE_HOST,      /* A gcc command line with no CUDA source. */
    ROUTE_EITHER,    /* Valid for both. */
};

/* What a command given to ccshim-nvcc is meant for. */
enum nvcc_route nvcc_route(struct arena *arena, struct strvec words);
struct strvec nvcc_from_crosstool(struct arena *arena, struct strvec words);
/* Hands the flags that nvcc would reject to the host compiler or the linker. */
struct strvec nvcc_forward_host_flags(struct arena *arena, struct strvec words);

/* With the contents of each --options-file in its place. */
struct strvec nvcc_expand(struct arena *arena, struct strvec words);
/* With this host compiler in place of any other. */
struct strvec nvcc_with_host(struct arena *arena, struct strvec words, const char *host);
bool nvcc_names_host(struct strvec words);

/* Without the -gencode and -arch options for architectures outside `supported` ("compute_75"),
 * whose names go to `dropped`. Unchanged if none would remain. */
struct strvec nvcc_drop_architectures(struct arena *arena, struct strvec words,
                                      struct strvec supported, struct strvec *dropped);
