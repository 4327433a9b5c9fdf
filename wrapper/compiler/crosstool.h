/* The "crosstool" convention of TensorFlow's and JAX's Bazel toolchains. They write every command
 * for clang, with its CUDA flags, and leave it to one program to run nvcc or the host compiler.
 * These functions rewrite the words; driver/cuda.c chooses the compilers. */
#pragma once

#include "cache/util/strvec.h"

enum crosstool_route {
    ROUTE_NVCC,      /* nvcc's own command line. */
    ROUTE_CROSSTOOL, /* A CUDA source with clang's flags: see crosstool_to_nvcc. */
    ROUTE_HOST,      /* A gcc or clang command line with no CUDA source. */
    ROUTE_EITHER,    /* Valid for both. */
};

struct crosstool_command {
    /* With response files expanded, and words such as "-isystem dir" split in two. */
    struct strvec words;
    enum crosstool_route route;
    bool follows_convention; /* It has `-x cuda` or another of clang's CUDA flags. */
    bool has_clang_flags;    /* It has some that crosstool_for_gcc would change. */
    const char *cuda_path;   /* The value of --cuda-path, or NULL. */
    const char *target;      /* The value of --target, or NULL. */
};

struct crosstool_command crosstool_parse(struct arena *arena, struct strvec expanded);

/* For a host source or a link: without the flags that are about device code. */
struct strvec crosstool_to_host(struct arena *arena, struct strvec words);
/* For a CUDA source: with the flags about device code as that version of nvcc spells them. The host
 * compiler's flags are left for nvcc_forward_host_flags. */
struct strvec crosstool_to_nvcc(struct arena *arena, struct strvec words, unsigned major_version);

/* Without clang's own flags that have no effect on the code, and without --target, which the caller
 * must have checked with crosstool_same_target. */
struct strvec crosstool_for_gcc(struct arena *arena, struct strvec words);
/* Lets nvcc use any version of clang as its host compiler. */
struct strvec crosstool_for_clang(struct arena *arena, struct strvec words);
/* Whether two triples differ only in spelling and vendor. */
bool crosstool_same_target(struct arena *arena, const char *one, const char *other);
