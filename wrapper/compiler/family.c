#include "wrapper/compiler/family.h"

#include "cache/util/paths.h"

/* Of two that claim a program, the first wins. Of two that claim a banner, the last does. */
#define FAMILIES(ROW)                                                                              \
    ROW(family_other_caches)                                                                       \
    ROW(family_look_alikes)                                                                        \
    ROW(family_gfortran)                                                                           \
    ROW(family_gcc)                                                                                \
    ROW(family_llvm_clang)                                                                         \
    ROW(family_apple_clang)                                                                        \
    ROW(family_nvcc)                                                                               \
    ROW(family_nvcc_stages)                                                                        \
    ROW(family_hipcc)                                                                              \
    ROW(family_dpcpp)                                                                              \
    ROW(family_binutils)

#define DECLARE(family) extern const struct compiler_family family;
#define ADDRESS(family) &(family),
FAMILIES(DECLARE)
const struct compiler_family *const families[] = {FAMILIES(ADDRESS) NULL};

const struct compiler_family *family_called(const char *compiler) {
    static const struct compiler_family none;
    FOR_FAMILIES (family)
        if (family->commands && matches_any(path_name(compiler), family->commands))
            return family;
    return &none;
}

const struct compiler_family *family_translating(const char *what) {
    FOR_FAMILIES (family)
        if (family->translations && matches_any(what, family->translations))
            return family;
    return NULL;
}

bool family_owns_scratch(const char *name) {
    FOR_FAMILIES (family)
        if (family->scratch_prefix && after_prefix(name, family->scratch_prefix))
            return true;
    return false;
}
