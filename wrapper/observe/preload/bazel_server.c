/* The half of the hook that runs in Bazel's server: see bazel.h.
 *
 * The JVM Tool Interface lets an agent replace a native method as it is bound. Java starts every
 * process by one such method. If that has another signature than this file knows, or anything else
 * is refused, the server runs as it would without the hook.
 *
 * The numbers are places in the function tables, which the JNI and JVM TI specifications fix. */
#include "wrapper/observe/preload/bazel.h"

#include <linux/limits.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void (*any_function)(void);
typedef const any_function *const *interface;
typedef struct java_array *array;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `parameters` has its own. */
#define CALL(object, place, result, parameters) ((result(*) parameters)(*(object))[place])

enum { VM_GET_ENV = 6 };
enum { JNI_ARRAY_LENGTH = 171, JNI_NEW_BYTES = 176, JNI_GET_BYTES = 200, JNI_SET_BYTES = 208 };
/* The specification counts these from 1. */
enum {
    TOOL_SET_EVENT_MODE = 2 - 1,
    TOOL_DEALLOCATE = 47 - 1,
    TOOL_METHOD_NAME = 64 - 1,
    TOOL_SET_CALLBACKS = 122 - 1,
    TOOL_ADD_CAPABILITIES = 142 - 1,
};
enum { TOOL_VERSION = 0x30010000, FIRST_EVENT = 50, BIND_EVENT = 67, BIND_CAPABILITY = 30 };

/* `program` ends with a NUL, as does each of the `count` words in `arguments`. */
typedef int32_t fork_and_exec(interface java, void *process, int32_t mode, array helper,
                              array program, array arguments, int32_t count, array variables,
                              int32_t variable_count, array directory, array streams,
                              uint8_t merges_errors);
static const char signature_known[] = "(I[B[B[BI[BI[B[IZ)I";

static fork_and_exec *original;

/* One or more words, each with its NUL. */
struct words {
    char text[2 * PATH_MAX];
    int32_t size, count;
};
static struct words ccshim, status_script, flags;

static void add_word(struct words *words, const char *start, const char *end) {
    while (*start && words->size < PATH_MAX)
        words->text[words->size++] = *start++;
    while (*end)
        words->text[words->size++] = *end++;
    words->size++;
    words->count++;
}

/* NULL if the command is to run as it is. */
static const struct words *first_program(void) {
    if (syscall(SYS_faccessat, 0, ccshim.text, X_OK) == 0)
        return &ccshim;
    return flags.count > 1 ? &status_script : NULL;
}

static int32_t length_of(interface java, array bytes) {
    return CALL(java, JNI_ARRAY_LENGTH, int32_t, (interface, array))(java, bytes);
}

static array new_bytes(interface java, int32_t size) {
    return CALL(java, JNI_NEW_BYTES, array, (interface, int32_t))(java, size);
}

static void get_bytes(interface java, array from, int32_t at, int32_t size, char *to) {
    CALL(java, JNI_GET_BYTES, void, (interface, array, int32_t, int32_t, char *))
    (java, from, at, size, to);
}

static void set_bytes(interface java, array to, int32_t at, int32_t size, const char *from) {
    CALL(java, JNI_SET_BYTES, void, (interface, array, int32_t, int32_t, const char *))
    (java, to, at, size, from);
}

/* Returns where the copy ends. */
static int32_t copy_into(interface java, array to, int32_t at, array from) {
    enum { PIECE = 4096 };
    char piece[PIECE];
    int32_t length = length_of(java, from);
    for (int32_t done = 0; done < length; done += PIECE) {
        int32_t size = length - done < PIECE ? length - done : PIECE;
        get_bytes(java, from, done, size, piece);
        set_bytes(java, to, at + done, size, piece);
    }
    return at + length;
}

/* Bazel runs local actions and the commands of repository rules under one of these two. */
static bool runs_actions(interface java, array program) {
    char path[PATH_MAX];
    int32_t length = length_of(java, program);
    if (length < 1 || length > PATH_MAX)
        return false;
    get_bytes(java, program, 0, length, path);
    return !path[length - 1] && (hook_equal(hook_file_name(path), "linux-sandbox") ||
                                 hook_equal(hook_file_name(path), "process-wrapper"));
}

static int32_t start_process(interface java, void *process, int32_t mode, array helper,
                             array program, array arguments, int32_t count, array variables,
                             int32_t variable_count, array directory, array streams,
                             uint8_t merges_errors) {
    const struct words *front = runs_actions(java, program) ? first_program() : NULL;
    if (front) {
        int32_t at = flags.size;
        array words = new_bytes(java, at + length_of(java, program) + length_of(java, arguments));
        array first = words ? new_bytes(java, front->size) : NULL;
        /* Java's OutOfMemoryError is pending. */
        if (!first)
            return -1;
        set_bytes(java, first, 0, front->size, front->text);
        set_bytes(java, words, 0, at, flags.text);
        copy_into(java, words, copy_into(java, words, at, program), arguments);
        program = first;
        arguments = words;
        count += flags.count + 1;
    }
    return original(java, process, mode, helper, program, arguments, count, variables,
                    variable_count, directory, streams, merges_errors);
}

static void on_bind(interface tool, interface java, void *thread, void *method,
                    fork_and_exec *address, fork_and_exec **replacement) {
    char *name, *signature;
    (void)java, (void)thread;
    if (CALL(tool, TOOL_METHOD_NAME, int,
             (interface, void *, char **, char **, char **))(tool, method, &name, &signature, NULL))
        return;
    if (!original && hook_equal(name, "forkAndExec") && hook_equal(signature, signature_known)) {
        original = address;
        *replacement = start_process;
    }
    CALL(tool, TOOL_DEALLOCATE, int, (interface, char *))(tool, name);
    CALL(tool, TOOL_DEALLOCATE, int, (interface, char *))(tool, signature);
}

static bool find_programs(void) {
    static char workspace[PATH_MAX];
    if (syscall(SYS_getcwd, workspace, sizeof workspace) < 2 || *workspace != '/')
        return false;
    add_word(&ccshim, workspace, "/" HOOK_PROGRAM);
    add_word(&status_script, workspace, "/" HOOK_STATUS_SCRIPT);
    return true;
}

/* Any answer but 0 would keep the server from starting. */
__attribute__((visibility("default"))) int32_t Agent_OnLoad(interface vm, char *options,
                                                            void *reserved) {
    static const uint32_t capabilities[4] = {1U << BIND_CAPABILITY};
    static any_function callbacks[BIND_EVENT - FIRST_EVENT + 1];
    interface tool;
    (void)reserved;
    /* The option comes with a second load, and two rc files may have the import line. */
    if (!flags.count)
        add_word(&flags, HOOK_SPAWN_FLAG, "");
    if (flags.count == 1 && options && *options)
        add_word(&flags, options, "");
    if (ccshim.count || !find_programs())
        return 0;
    callbacks[BIND_EVENT - FIRST_EVENT] = (any_function)on_bind;
    if (!CALL(vm, VM_GET_ENV, int32_t, (interface, interface *, int32_t))(vm, &tool,
                                                                          TOOL_VERSION) &&
        !CALL(tool, TOOL_ADD_CAPABILITIES, int, (interface, const void *))(tool, capabilities) &&
        !CALL(tool, TOOL_SET_CALLBACKS, int, (interface, const void *, int32_t))(tool, callbacks,
                                                                                 sizeof callbacks))
        CALL(tool, TOOL_SET_EVENT_MODE, int, (interface, int, int, void *, ...))
    (tool, 1, BIND_EVENT, NULL);
    return 0;
}
