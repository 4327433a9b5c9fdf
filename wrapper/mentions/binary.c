#include "wrapper/mentions/binary.h"

#include "cache/trace/stamp.h"
#include "wrapper/args/words.h"
#include "wrapper/compiler/elf.h"
#include "wrapper/mentions/main_arguments.h"

#include <fcntl.h>

/* Remembered in the memo under MEMO_BINARY: never renumber. */
enum sign {
    SIGN_ENVIRON = 1,   /* It can walk through the variables, or is given them as an argument. */
    SIGN_PASSES_ON = 2, /* It is known to do so only to start another program. */
    SIGN_EXECVE = 4,
    SIGN_RUST = 8,
};

static const struct {
    const char *text;
    bool is_symbol; /* Between two NULs. */
    enum sign sign;
} signs[] = {
    {"environ", true, SIGN_ENVIRON},
    {"_environ", true, SIGN_ENVIRON},
    {"__environ", true, SIGN_ENVIRON},
    {"wordexp", true, SIGN_ENVIRON},
    {"/proc/self/environ", true, SIGN_ENVIRON},
    {"Go buildinf:", false, SIGN_ENVIRON},
    {"execve", true, SIGN_EXECVE},
    {"execvpe", true, SIGN_EXECVE},
    {"execle", true, SIGN_EXECVE},
    {"posix_spawn", true, SIGN_EXECVE},
    {"posix_spawnp", true, SIGN_EXECVE},
    {"RUST_BACKTRACE", false, SIGN_RUST},
    /* gcc, binutils, whatever is built on LLVM, tcc, find and xargs. */
    {"COLLECT_GCC_OPTIONS", false, SIGN_PASSES_ON},
    {"COLLECT_NO_DEMANGLE", false, SIGN_PASSES_ON},
    {"GGC heuristics", false, SIGN_PASSES_ON},
    {"sourceware.org/bugzilla", false, SIGN_PASSES_ON},
    {"LLVM ERROR: ", false, SIGN_PASSES_ON},
    {"Tiny C Compiler", false, SIGN_PASSES_ON},
    {"GNU findutils", false, SIGN_PASSES_ON},
};

static const struct naming functions[] = {
    {HIDDEN_HOST, "uname gethostname getdomainname"},
    {HIDDEN_USER, "getuid geteuid getgid getegid getgroups getlogin"},
    {HIDDEN_LIMITS, "getrlimit getrlimit64 getpriority sysconf"},
    {HIDDEN_CORES, "sched_getaffinity get_nprocs sysconf"},
    {HIDDEN_CLOCK, "time gettimeofday clock_gettime timespec_get"},
    {HIDDEN_RANDOM, "getrandom getentropy arc4random*"},
    {HIDDEN_PID, "getpid getppid"},
    {0},
};

enum { LONGEST_SIGN = 64 };

bool binary_is_support(const char *path) {
    const char *name = path_name(path);
    return matches_any(name, "libc.so* libc-2.* ld-linux* ld-musl-* ld-2.* ld.so.cache libm.so* "
                             "libdl.so* librt.so* libpthread.so* libselinux.so* libbsd.so* "
                             "libedit.so* libtinfo.so* libtinfow.so* libncurses* libz3.so* "
                             "libxml2.so* libicu*") ||
           (path_in_system(path, SYSTEM_PACKAGED) &&
            matches_any(name, "locale-archive locale.alias LC_* SYS_LC_* *.mo gconv-modules*"));
}

static bool find_signs(struct bytes piece, void *found) {
    for (size_t i = 0; i < COUNT(signs); i++) {
        char text[LONGEST_SIGN] = "";
        size_t nul = signs[i].is_symbol, length = strlen(signs[i].text);
        memcpy(text + nul, signs[i].text, length);
        if (!(*(unsigned *)found & signs[i].sign) &&
            memmem(piece.data, piece.size, text, length + 2 * nul))
            *(unsigned *)found |= signs[i].sign;
    }
    return false;
}

static unsigned signs_of(struct memo *memo, const char *path, int fd, off_t size) {
    struct content content;
    unsigned found = 0;
    bool remembers = size >= BINARY_WORTH_REMEMBERING && content_of(memo, path, &content);
    if (remembers &&
        memo_get(memo, MEMO_BINARY, VARIABLE_BYTES(content.digest), &found, sizeof found))
        return found;
    if (search_file(fd, LONGEST_SIGN, find_signs, &found))
        return SIGN_ENVIRON;
    if (remembers)
        memo_put(memo, MEMO_BINARY, VARIABLE_BYTES(content.digest), &found, sizeof found);
    return found;
}

/* gzip, zip, xz, zstd, bzip2 and lz4. */
static bool is_compressed(const char *head) {
    static const char *const magics[] = {"\x1f\x8b",         "PK\3\4", "\3757zXZ",
                                         "\x28\xb5\x2f\xfd", "BZh",    "\x04\x22\x4d\x18"};
    for (size_t i = 0; i < COUNT(magics); i++)
        if (after_prefix(head, magics[i]))
            return true;
    return false;
}

/* What compilers and linkers take in. None of it runs, or tells them to read a variable. */
static bool is_plain_input(const char *path, const char *head) {
    enum { TYPE = 16, RELOCATABLE = 1 };
    return after_prefix(head, "!<arch>\n") ||
           (after_prefix(head, "\177ELF") && head[TYPE] + head[TYPE + 1] == RELOCATABLE) ||
           (strstr(path, "/include/") && matches_any(path_extension(path), ".h .hpp .tcc")) ||
           path_below(path, "/usr/include");
}

void binary_read(struct mentions *mentions, struct memo *memo, const char *path, bool is_run) {
    struct arena *arena = mentions->arena;
    const char *key = arena_concat(arena, is_run ? "ran " : "read ", path);
    if ((!is_run && binary_is_support(path)) || table_get(&mentions->seen, bytes_of(key)))
        return;
    char head[24] = "";
    size_t got;
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd < 0 || !read_at(fd, head, sizeof head - 1, 0, &got) || is_compressed(head)) {
        mentions->any_variable |= is_run || fd >= 0;
    } else if (!is_plain_input(path, head)) {
        table_put(arena, &mentions->seen, bytes_of(key), arena);
        bool is_code = after_prefix(head, "\177ELF");
        strvec_push(arena, is_code ? &mentions->programs : &mentions->files,
                    arena_string(arena, path));
        unsigned found = is_code ? signs_of(memo, path, fd, status.st_size) : 0;
        /* A static program shows nothing of what it uses. One that passes variables on without
         * naming `environ` has them from the third argument of main. */
        bool has_all = (found & SIGN_ENVIRON) ||
                       (is_run && ((found & SIGN_EXECVE) || !elf_interpreter(arena, fd) ||
                                   main_takes_variables(fd)));
        mentions->any_variable |= has_all && !(found & SIGN_PASSES_ON);
    }
    close_fd(&fd);
}

bool binary_is_rust(struct memo *memo, const char *path) {
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool is_rust = fd >= 0 && (signs_of(memo, path, fd, status.st_size) & SIGN_RUST);
    close_fd(&fd);
    return is_rust;
}

static bool find_functions(struct bytes piece, void *found) {
    const char *end = piece.data + piece.size;
    for (const char *at = piece.data, *nul; (nul = memchr(at, '\0', (size_t)(end - at)));
         at = nul + 1)
        if (at > piece.data && islower((unsigned char)*at))
            *(unsigned *)found |= hidden_inputs_named(bytes_of(at), functions);
    return false;
}

unsigned binary_hidden_inputs(const char *path) {
    struct stat status;
    unsigned found = 0;
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd >= 0 && search_file(fd, LONGEST_SIGN, find_functions, &found))
        found = HIDDEN_INPUTS_ALL;
    close_fd(&fd);
    return found;
}
