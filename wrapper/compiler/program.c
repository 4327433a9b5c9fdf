#include "wrapper/compiler/program.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/elf.h"
#include "wrapper/compiler/family.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *without_version(char *name) {
    for (const char *flavour = "-posix\0-win32\0"; *flavour; flavour += strlen(flavour) + 1)
        if (has_suffix(name, flavour))
            name[strlen(name) - strlen(flavour)] = '\0';
    char *dash = strrchr(name, '-');
    if (dash && dash[1] && !dash[1 + strspn(dash + 1, "0123456789.")])
        *dash = '\0';
    return name;
}

static bool has_marks(int fd, const char *marks) {
    char mark[64];
    uint64_t start = elf_constants_offset(fd);
    for (size_t length; *marks; marks += length + (marks[length] != '\0')) {
        length = strcspn(marks, "\n");
        snprintf(mark, sizeof mark, "%.*s", (int)length, marks);
        if (!file_contains_near(fd, start, mark))
            return false;
    }
    return true;
}

/* Among the rows for this name, or if it is NULL, among those for any. */
static const struct known_program *find_row(int fd, const char *name) {
    FOR_FAMILIES (family)
        for (const struct known_program *row = family->programs; row && row->names; row++)
            if ((strcmp(row->names, ANY_NAME) != 0 ? name && matches_any(name, row->names)
                                                   : !name) &&
                has_marks(fd, row->marks))
                return row;
    return NULL;
}

/* LLVM can be built as one program, which acts as the tool that it is called as. */
static bool is_all_of_llvm(int fd, const char *name) {
    return matches_any(name, "llvm llvm-driver") || file_contains(fd, "llvm toolchain driver");
}

static unsigned examine(int fd, const char *path) {
    char real[PATH_MAX], called[PATH_MAX], head[2];
    size_t got;
    if (!realpath(path, real) || !read_at(fd, head, sizeof head, 0, &got) || got < sizeof head ||
        (head[0] >= ' ' && head[0] < 0x7f))
        return 1U << PROGRAM_UNKNOWN;
    const char *name = without_version((char *)path_name(real));
    const struct known_program *row = find_row(fd, name);
    if (!row && is_all_of_llvm(fd, name)) {
        snprintf(called, sizeof called, "%s", path_name(path));
        /* clang starts its own parts again under the file's real name. */
        name = matches_any(without_version(called), "llvm llvm-driver") ? "clang" : called;
        row = file_contains(fd, "CCSHIM_INSIDE") ? NULL : find_row(fd, name);
    } else if (!row) {
        row = find_row(fd, NULL);
    }
    return row ? row->traits : 1U << PROGRAM_UNKNOWN;
}

/* Part of the memo's key, so that any edit to a family's programs has them examined again. */
static uint64_t hash_of_known_programs(void) {
    static uint64_t hash;
    if (hash)
        return hash;
    FOR_FAMILIES (family) {
        for (const struct known_program *row = family->programs; row && row->names; row++) {
            hash = hash_of(row->names, strlen(row->names), hash + row->traits);
            hash = hash_of(row->marks, strlen(row->marks), hash);
        }
    }
    return hash;
}

unsigned program_traits(struct memo *memo, const char *path) {
    struct stat status;
    unsigned traits = 1U << PROGRAM_UNKNOWN;
    const char *called = path_name(path);
    const uint64_t version = version_of(memo, path),
                   name[] = {version, hash_of(called, strlen(called), hash_of_known_programs())};
    struct bytes key = VARIABLE_BYTES(name);
    if (version && !memo_get(memo, MEMO_PROGRAM, key, &traits, sizeof traits)) {
        int fd = open_regular(AT_FDCWD, path, &status);
        if (fd >= 0)
            traits = examine(fd, path);
        if (fd >= 0 && version_of(memo, path) == version)
            memo_put(memo, MEMO_PROGRAM, key, &traits, sizeof traits);
        close_fd(&fd);
    }
    return traits;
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

const char *program_on_path(struct arena *arena, const char *name) {
    return program_search(arena, name, program_search_path(), NULL, NULL);
}
