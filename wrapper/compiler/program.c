#include "wrapper/compiler/program.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/elf.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *names; /* Of the real file, less any version at its end. */
    const char *mark;
    enum program_kind kind;
} known[] = {
    {"ccache sccache buildcache distcc icecc recc", "", PROGRAM_OTHER_CACHE},
    {"gcc g++ cc c++ cpp *-gcc *-g++ *-cc *-c++ *-cpp", "COLLECT_GCC_OPTIONS", PROGRAM_GCC},
    {"collect2 lto-wrapper", "COLLECT_GCC", PROGRAM_GCC},
    {"cc1 cc1plus cc1obj cc1objplus lto1", "GGC heuristics", PROGRAM_GCC_PROPER},
    {"clang clang++ cc c++ gcc g++ *-clang *-clang++", "CCC_OVERRIDE_OPTIONS", PROGRAM_CLANG},
    {"as *-as", "GNU assembler", PROGRAM_BINUTILS},
    {"ld ld.bfd *-ld *-ld.bfd", "GNU ld ", PROGRAM_BINUTILS},
    {"ld.gold *-ld.gold", "GNU gold", PROGRAM_BINUTILS},
    {"lld ld.lld ld64.lld", "LLD_VERSION", PROGRAM_BINUTILS},
    {"nvcc cudafe++ cicc ptxas fatbinary nvlink", "NVIDIA", PROGRAM_OFFLOAD},
    {"icpx icx dpcpp", "Intel", PROGRAM_OFFLOAD},
    {"clang-offload-* llvm-link llvm-spirv llvm-foreach llvm-objcopy llc sycl-post-link "
     "file-table-tform append-file spirv-to-ir-wrapper",
     "LLVM", PROGRAM_OFFLOAD},
    {"llvm-symbolizer", "llvm-symbolizer", PROGRAM_BINUTILS},
    {"objcopy *-objcopy", "--extract-dwo", PROGRAM_BINUTILS},
};

static const char *without_version(char *name) {
    for (const char *flavour = "-posix\0-win32\0"; *flavour; flavour += strlen(flavour) + 1)
        if (has_suffix(name, flavour))
            name[strlen(name) - strlen(flavour)] = '\0';
    char *dash = strrchr(name, '-');
    if (dash && dash[1] && !dash[1 + strspn(dash + 1, "0123456789.")])
        *dash = '\0';
    return name;
}

static enum program_kind examine(int fd, const char *path) {
    char real[PATH_MAX], head[2];
    size_t got;
    if (!realpath(path, real) || !read_at(fd, head, sizeof head, 0, &got) || got < sizeof head ||
        (head[0] >= ' ' && head[0] < 0x7f))
        return PROGRAM_UNKNOWN;
    const char *name = without_version((char *)path_name(real));
    for (size_t i = 0; i < COUNT(known); i++)
        if (matches_any(name, known[i].names) && file_contains(fd, known[i].mark))
            return known[i].kind;
    return PROGRAM_UNKNOWN;
}

enum program_kind program_kind_of(struct memo *memo, const char *path) {
    struct stat status;
    uint64_t version = version_of(memo, path);
    if (!version)
        return PROGRAM_UNKNOWN;
    /* What an older table did not know is examined again. */
    const uint64_t name[] = {version, COUNT(known)};
    struct bytes key = {(const char *)name, sizeof name};
    unsigned char kind = PROGRAM_UNKNOWN;
    if (!memo_get(memo, MEMO_PROGRAM, key, &kind, sizeof kind)) {
        int fd = open_regular(AT_FDCWD, path, &status);
        if (fd >= 0)
            kind = (unsigned char)examine(fd, path);
        if (fd >= 0 && version_of(memo, path) == version)
            memo_put(memo, MEMO_PROGRAM, key, &kind, sizeof kind);
        close_fd(&fd);
    }
    return kind < PROGRAM_KIND_COUNT ? (enum program_kind)kind : PROGRAM_UNKNOWN;
}

const char *program_interpreter(struct arena *arena, const char *path, bool *is_script) {
    char head[257] = "";
    size_t got;
    struct stat status;
    const char *interpreter = NULL;
    int fd = open_regular(AT_FDCWD, path, &status);
    *is_script = fd >= 0 && read_at(fd, head, sizeof head - 1, 0, &got) && after_prefix(head, "#!");
    if (*is_script) {
        const char *start = head + 2 + strspn(head + 2, " \t");
        interpreter = arena_copy(arena, start, strcspn(start, " \t\n"));
    } else if (fd >= 0) {
        interpreter = elf_interpreter(arena, fd);
    }
    close_fd(&fd);
    return interpreter && *interpreter ? interpreter : NULL;
}

const char *program_search(struct arena *arena, const char *name, const char *folders,
                           bool (*skip)(const char *path, const struct stat *status, void *context),
                           void *context) {
    char path[PATH_MAX];
    for (const char *folder = folders; folder;) {
        size_t length = strcspn(folder, ":");
        struct stat status;
        if (length + strlen(name) + 3 <= sizeof path) {
            memcpy(path, length ? folder : ".", length ? length : 1);
            stpcpy(stpcpy(path + (length ? length : 1), "/"), name);
            if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0 &&
                !(skip && skip(path, &status, context)))
                return arena_string(arena, path);
        }
        folder = folder[length] ? folder + length + 1 : NULL;
    }
    return NULL;
}

const char *program_search_path(void) {
    const char *folders = getenv("PATH");
    return folders ? folders : "/bin:/usr/bin";
}
