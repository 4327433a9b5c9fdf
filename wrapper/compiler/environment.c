#include "wrapper/compiler/environment.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"

extern char **environ;

/* Each entry is the start of NAME=value, so one that ends with "=" is a whole name. */
static const char *const *const read_by_tools =
    STRINGS("AS_SECURE_LOG_FILE=", "BINUTILS_ROOT=", "CCC_", "CC_LOG_", "CC_PRINT_",
            "CL=", "CLANG_", "COLLECT_", "COMPILER_PATH=", "CPATH=", "CPLUS_INCLUDE_PATH=",
            "CUDA_PATH=", "CXX_MODULE_MAPPER=", "C_INCLUDE_PATH=", "DEPENDENCIES_OUTPUT=",
            "DEVELOPER_DIR=", "DRIVERKIT_DEPLOYMENT_TARGET=", "DYLD_", "FORCE_CLANG_", "GCC_",
            "GCONV_PATH=", "GLIBC_TUNABLES=", "GNUTARGET=", "HIP_",
            "INCLUDE=", "IPHONEOS_DEPLOYMENT_TARGET=", "LANG=", "LANGUAGE=", "LC_ALL=", "LC_CTYPE=",
            "LC_MESSAGES=", "LDEMULATION=", "LD_", "LIB=", "LIBRARY_PATH=", "LLD_",
            "LLVM_OVERRIDE_PRODUCER=", "LOCPATH=", "LPATH=", "MACOSX_DEPLOYMENT_TARGET=", "MOLD_",
            "NLSPATH=", "OBJCPLUS_INCLUDE_PATH=", "OBJC_INCLUDE_PATH=", "OUTPUT_CHARSET=",
            "POSIXLY_CORRECT=", "QA_OVERRIDE_", "RC_DEBUG_",
            "ROCM_PATH=", "SDKROOT=", "SUNPRO_DEPENDENCIES=", "TVOS_DEPLOYMENT_TARGET=",
            "WATCHOS_DEPLOYMENT_TARGET=", "ZERO_AR_DATE=", "_CL_=");
/* These count only when the step prints something: see capture_describe_display. */
static const char *const *const for_display = STRINGS("GCC_COLORS=", "GCC_URLS=");
static const char *const *const adding_flags =
    STRINGS("CCC_", "CC_LOG_", "CC_PRINT_", "CL=", "CLANG_",
            "CXX_MODULE_MAPPER=", "DEPENDENCIES_OUTPUT=", "GCC_COMPARE_DEBUG=", "QA_OVERRIDE_",
            "RC_DEBUG_", "SUNPRO_DEPENDENCIES=", "_CL_=");
static const char *const *const preloading =
    STRINGS("LD_PRELOAD=", "LD_AUDIT=", "DYLD_INSERT_LIBRARIES=");

static bool listed(const char *variable, const char *const *list) {
    FOR_STRINGS (start, list)
        if (*start == *variable && after_prefix(variable, start))
            return true;
    return false;
}

static const char *name_of(struct arena *arena, const char *variable) {
    return arena_copy(arena, variable, strcspn(variable, "="));
}

static bool is_named_by(struct arena *arena, const char *variable, const struct setting *setting) {
    return *setting->text && matches_any(name_of(arena, variable), setting->text);
}

/* The value may be a secret. */
static const char *digested(struct arena *arena, const char *variable) {
    return arena_format(arena, FIELD_VARIABLE "%s=%s", name_of(arena, variable),
                        digest_hex(arena, digest_of(bytes_of(variable), 0)));
}

struct environment environment_for_key(struct arena *arena, const struct settings *settings) {
    struct environment environment = {0};
    for (char **next = environ; *next; next++) {
        const char *variable = *next;
        if (listed(variable, read_by_tools) && !listed(variable, for_display)) {
            strvec_push(arena, &environment.words, arena_concat(arena, FIELD_VARIABLE, variable));
            environment.preloads |= listed(variable, preloading) && !has_suffix(variable, "=");
            if (listed(variable, adding_flags))
                environment.opaque = name_of(arena, variable);
        } else if (is_named_by(arena, variable, &settings->of[SETTING_KEY_ENV])) {
            strvec_push(arena, &environment.words, digested(arena, variable));
        }
    }
    strvec_sort(&environment.words);
    return environment;
}

struct strvec environment_of_family(struct arena *arena, const struct compiler_family *family) {
    struct strvec words = {0};
    for (char **next = environ; *next; next++)
        if (listed(*next, family->variables) && !listed(*next, family->ignored_variables))
            strvec_push(arena, &words, digested(arena, *next));
    strvec_sort(&words);
    return words;
}

struct strvec environment_of_hidden_input(struct arena *arena, const struct settings *settings,
                                          enum hidden_input hidden) {
    struct strvec words = {0};
    for (char **next = environ; *next; next++)
        if (hidden_input_of_name(*next, strcspn(*next, "=")) == hidden &&
            !is_named_by(arena, *next, &settings->of[SETTING_IGNORE_ENV]))
            strvec_push(arena, &words, digested(arena, *next));
    strvec_sort(&words);
    return words;
}
