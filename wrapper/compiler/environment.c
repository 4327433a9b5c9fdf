#include "wrapper/compiler/environment.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"

/* In these lists each entry is the start of NAME=value, so one that ends with "=" is a whole name.
 * Give only the start of a name if nothing else uses it: builds have their own LD_FOR_TARGET,
 * GCC_AR, CLANG_FORMAT and HIP_VISIBLE_DEVICES. */
static const char *const *const read_by_tools = STRINGS(
    /* The loader and the C library. */
    "DYLD_", "GCONV_PATH=", "GLIBC_TUNABLES=", "LANG=", "LANGUAGE=", "LC_ALL=", "LC_CTYPE=",
    "LC_MESSAGES=", "LD_ASSUME_KERNEL=", "LD_AUDIT=", "LD_BIND_", "LD_DEBUG", "LD_DYNAMIC_WEAK=",
    "LD_HWCAP_MASK=", "LD_LIBRARY_PATH=", "LD_ORIGIN_PATH=", "LD_PRELOAD=", "LD_PROFILE",
    "LD_SHOW_AUXV=", "LD_TRACE_", "LD_VERBOSE=", "LD_WARN",
    "LOCPATH=", "NLSPATH=", "OUTPUT_CHARSET=", "POSIXLY_CORRECT=",
    /* gcc, and clang where it does the same. */
    "BINUTILS_ROOT=", "COLLECT_AS_OPTIONS=", "COLLECT_GCC", "COLLECT_LTO_",
    "COLLECT_NO_DEMANGLE=", "COMPILER_PATH=", "CPATH=", "CPLUS_INCLUDE_PATH=", "CXX_MODULE_MAPPER=",
    "C_INCLUDE_PATH=", "DEPENDENCIES_OUTPUT=", "GCC_COMPARE_DEBUG=", "GCC_DIAGNOSTICS_LOG=",
    "GCC_EXEC_PREFIX=", "GCC_EXTRA_DIAGNOSTIC_OUTPUT=", "GCC_ROOT=", "GCC_SPECS=", "LIBRARY_PATH=",
    "LPATH=", "OBJCPLUS_INCLUDE_PATH=", "OBJC_INCLUDE_PATH=", "SUNPRO_DEPENDENCIES=",
    /* clang. */
    "AS_SECURE_LOG_FILE=", "CCC_OVERRIDE_OPTIONS=", "CCC_ADD_ARGS=", "CC_LOG_DIAGNOSTICS",
    "CC_PRINT_", "CL=", "CLANG_CONFIG_",
    "CLANG_MODULE_CACHE_PATH=", "CLANG_NO_DEFAULT_CONFIG=", "CLANG_TOOLCHAIN_PROGRAM_TIMEOUT=",
    "CUDA_PATH=", "EXTERNAL_INCLUDE=", "LIBCLANG_DISABLE_PCH_VALIDATION=", "NCC_C",
    "SCE_ORBIS_SDK_DIR=", "SCE_PROSPERO_SDK_DIR=", "XCC_C", "FORCE_CLANG_", "HIP_DEVICE_LIB_PATH=",
    "HIP_PATH=", "INCLUDE=", "LIB=", "LLVM_OVERRIDE_PRODUCER=", "OFFLOAD_BUNDLER_", "QA_OVERRIDE_",
    "RC_DEBUG_", "ROCM_PATH=", "_CL_=",
    /* Linkers. */
    "GNUTARGET=", "LDEMULATION=", "LD_RUN_PATH=", "LD_STATS=", "LIBCTF_DEBUG=", "TBB_VERSION=",
    "LINK=", "_LINK_=", "LLD_IN_TEST=", "LLD_LD64_",
    "LLD_REPRODUCE=", "LLD_VERSION=", "MOLD_DEBUG=", "MOLD_JOBS=", "MOLD_REPRO=",
    /* Apple's tools. */
    "CLANG_CACHE_",
    "DEVELOPER_DIR=", "DRIVERKIT_DEPLOYMENT_TARGET=", "IPHONEOS_DEPLOYMENT_TARGET=", "LD_ALLOW_",
    "LD_APPLICATION_EXTENSION_SAFE=", "LD_DEAD_STRIP=", "LD_DISALLOW_",
    "LD_DYLD_PATH=", "LD_DYLIB_", "LD_FORCE_", "LD_NO_", "LD_OBJC_",
    "LD_PIPELINE_FIFO=", "LD_PREBIND", "LD_PREFER_", "LD_PRINT_", "LD_SPLITSEGS_",
    "BRIDGEOS_DEPLOYMENT_TARGET=", "RC_BUILDIT=", "RC_Project", "RC_TRACE_",
    "RC_UUID_SALT=", "RC_XBS=", "MACOSX_DEPLOYMENT_TARGET=", "SDKROOT=", "TVOS_DEPLOYMENT_TARGET=",
    "WATCHOS_DEPLOYMENT_TARGET=", "XROS_DEPLOYMENT_TARGET=", "ZERO_AR_DATE=");
/* conda patches its clang to read this, and sets it for gcc too. */
static const char of_conda_clang[] = "CONDA_BUILD_SYSROOT=";
/* Of those. */
static const char *const *const adding_flags =
    STRINGS("CCC_", "CC_LOG_", "CC_PRINT_", "CL=", "CLANG_", "CXX_MODULE_MAPPER=",
            "DEPENDENCIES_OUTPUT=", "GCC_COMPARE_DEBUG=", "GCC_SPECS=", "QA_OVERRIDE_", "RC_DEBUG_",
            "SUNPRO_DEPENDENCIES=", "_CL_=");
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

const char *environment_field(struct arena *arena, const char *variable) {
    return arena_format(arena, FIELD_VARIABLE "%s=%s", name_of(arena, variable),
                        digest_hex(arena, digest_of(bytes_of(variable), 0)));
}

struct environment environment_for_key(struct arena *arena, struct strvec variables,
                                       const struct settings *settings, struct memo *memo,
                                       const char *compiler) {
    struct environment environment = {0};
    for (size_t i = 0; i < variables.count; i++) {
        const char *variable = variables.items[i];
        if (listed(variable, read_by_tools) ||
            (after_prefix(variable, of_conda_clang) &&
             !program_has(program_traits(memo, compiler), PROGRAM_READS_SPECS))) {
            strvec_push(arena, &environment.words, arena_concat(arena, FIELD_VARIABLE, variable));
            environment.preloads |= listed(variable, preloading) && !has_suffix(variable, "=");
            if (listed(variable, adding_flags))
                environment.opaque = name_of(arena, variable);
        } else if (is_named_by(arena, variable, &settings->of[SETTING_KEY_ENV])) {
            strvec_push(arena, &environment.words, environment_field(arena, variable));
        }
    }
    strvec_sort(&environment.words);
    return environment;
}

struct strvec environment_of_family(struct arena *arena, struct strvec variables,
                                    const struct compiler_family *family) {
    struct strvec words = {0};
    for (size_t i = 0; i < variables.count; i++)
        if (listed(variables.items[i], family->variables) &&
            !listed(variables.items[i], family->ignored_variables))
            strvec_push(arena, &words, environment_field(arena, variables.items[i]));
    strvec_sort(&words);
    return words;
}
