/* The half of the hook that is preloaded into an action's programs: see bazel.h.
 *
 * Shells start a compiler with execve, which is replaced here, so even a static compiler is caught.
 * One that is started in another way is caught as it loads this library. Whatever fails, the
 * compiler runs as it would have. ccshim takes the library out of LD_PRELOAD, so there is no loop.
 */
#include "wrapper/observe/preload/bazel.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* A script of that name is a toolchain's wrapper, and the compiler is yet to come. */
static bool is_program(const char *path) {
    char start[5];
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    start[4] = '\0';
    bool is_elf = syscall(SYS_read, fd, start, 4) == 4 && hook_equal(start, "\177ELF");
    syscall(SYS_close, fd);
    return is_elf && syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

/* ccshim gives a compiler its path as its name, and looks for one with no slash on PATH. */
static bool keeps_its_name(const char *path, const char *name) {
    return hook_file_name(path) != path &&
           (hook_equal(name, path) || hook_equal(name, hook_file_name(path)));
}

/* Returns only if the program is no compiler, or ccshim cannot be started. */
static void hand_over(const char *path, char *const *argv, char *const *envp) {
    const char *ccshim = NULL;
    if (!path || !argv || !*argv || !hook_names_compiler(path) || !keeps_its_name(path, *argv))
        return;
    for (char *const *variable = envp; variable && *variable && !ccshim; variable++)
        ccshim = hook_after(*variable, HOOK_PROGRAM_VARIABLE "=");
    if (!ccshim || !is_program(path))
        return;
    size_t count = 0;
    while (argv[count])
        count++;
    /* A child of vfork may not allocate. */
    const char *volatile words[count + 2];
    words[0] = ccshim;
    words[1] = path;
    for (size_t i = 1; i <= count; i++)
        words[i + 1] = argv[i];
    syscall(SYS_execve, ccshim, words, envp);
}

/* The library comes last in LD_PRELOAD, so it hides no other's execve. */
EXPORTED int execve(const char *path, char *const argv[], char *const envp[]) {
    hand_over(path, argv, envp);
    return (int)syscall(SYS_execve, path, argv, envp);
}

extern const char *gnu_get_libc_version(void) __attribute__((weak));

/* Only glibc gives a constructor these arguments. */
__attribute__((constructor)) static void on_load(int count, char **argv, char **envp) {
    (void)count;
    if (gnu_get_libc_version)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is what the kernel put there. */
        hand_over((const char *)getauxval(AT_EXECFN), argv, envp);
}

/* Otherwise a tool that was built with AddressSanitizer refuses to start behind this library. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EXPORTED const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}
