/* Reads C++ types from a compiler's debug information, in DWARF (dwarf.c) or SPIR-V (spirv.c), into
 * one form that layouts.h can compare. Both readers accept bytes that may be damaged. */
#pragma once

#include "cache/util/buffer.h"

enum type_kind {
    TYPE_UNKNOWN, /* Such as void, a function, or a class that is only declared. */
    TYPE_ALIAS,   /* A typedef or a qualifier. */
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_ARRAY,
    TYPE_RECORD,
};

/* A data member, a base class or a template's argument. */
struct part {
    const char *name;  /* "" for a base class, and for an anonymous struct or union. */
    struct type *type; /* May be NULL. */
    uint64_t offset;   /* In bits. */
    uint64_t width;    /* Of a bit-field, or 0. */
    uint64_t line;
    bool has_value; /* It is an argument that is a number. */
    uint32_t value;
};

struct type {
    enum type_kind kind;
    const char *name;   /* Without its scope. NULL if it has none. */
    uint64_t size;      /* In bits. Not of an alias or an array. */
    uint64_t count;     /* Of an array's elements. */
    uint64_t line;      /* Of a record. */
    struct type *inner; /* What it stands for, points to or is an array of. May be NULL. */
    struct part *members, *arguments;
    size_t member_count, argument_count;

    bool is_sycl; /* It is in SYCL's namespace. */
    bool is_in_namespace;
    bool is_closure;
    bool is_argument;    /* Of a kernel: the function object, or what the kernel is given. */
    bool is_cast_target; /* A pointer type that no parameter, member or other type has. */
};

struct types {
    struct type **items;
    size_t count;
};

static inline void types_add(struct arena *arena, struct types *types, struct type *type) {
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers. */
    *ARENA_PUSH(arena, types->items, types->count) = type;
}

/* From a little-endian ELF object with DWARF 4. */
bool types_from_dwarf(struct arena *arena, struct bytes object, struct types *types);
/* From a module with NonSemantic.Shader.DebugInfo. Fails if its kernels are not described. */
bool types_from_spirv(struct arena *arena, struct bytes module, struct types *types);
