#include "wrapper/mend/libraries.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/elf.h"
#include "wrapper/step/preprocessor_check.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HEAD_SIZE = 256 };

static struct strvec search_folders(const struct flags *flags) {
    struct arena *arena = flags->arena;
    struct strvec folders = {0};
    const char *sysroot = getenv("SDKROOT"), *variable = getenv("LIBRARY_PATH"), *value;
    for (size_t i = 0; i < flags->count; i++) {
        const char *text = flags->items[i].text;
        if ((value = after_prefix(text, "-L")))
            strvec_push(arena, &folders, value);
        else if ((value = after_prefix(text, "-isysroot ")) ||
                 (value = after_prefix(text, "--sysroot=")) ||
                 (value = after_prefix(text, "-Wl,-syslibroot,")))
            sysroot = value;
    }
    if (variable && *variable)
        strvec_extend(arena, &folders, strvec_split(arena, variable, ':'));
    strvec_push(arena, &folders, arena_concat(arena, sysroot ? sysroot : "", "/usr/lib"));
    strvec_push(arena, &folders, arena_concat(arena, sysroot ? sysroot : "", "/usr/local/lib"));
    return folders;
}

struct library_path library_path_of(const struct flags *flags, bool darwin) {
    struct library_path path = {flags->arena, .darwin = darwin};
    struct strvec named = search_folders(flags);
    struct table seen = {0};
    for (const char **folder = named.items; folder < named.items + named.count; folder++) {
        if (!table_get(&seen, bytes_of(*folder)) && (!**folder || access(*folder, F_OK) == 0))
            strvec_push(path.arena, &path.folders, *folder);
        table_put(path.arena, &seen, bytes_of(*folder), folder);
    }
    return path;
}

static void add_candidates(struct arena *arena, const char *folder, const char *name, bool darwin,
                           struct strvec *found) {
    static const char *const suffixes[][4] = {{".so", ".a"}, {".tbd", ".dylib", ".a"}};
    const char *slash = !*folder || has_suffix(folder, "/") ? "" : "/";
    bool is_whole = *name == ':';
    char path[PATH_MAX];
    for (const char *const *suffix = suffixes[darwin]; *suffix; suffix++) {
        int length = snprintf(path, sizeof path, "%s%s%s%s%s", folder, slash, is_whole ? "" : "lib",
                              name + is_whole, is_whole ? "" : *suffix);
        if ((size_t)length < sizeof path && access(path, F_OK) == 0 && !strvec_has(*found, path))
            strvec_push(arena, found, arena_string(arena, path));
    }
}

/* What -lNAME could mean, in the order of search. */
static struct strvec library_candidates(struct library_path *path, const char *name) {
    struct strvec *found = table_get(&path->answers, bytes_of(name));
    if (found)
        return *found;
    found = ARENA_NEW(path->arena, struct strvec, 1);
    table_put(path->arena, &path->answers, bytes_of(name), found);
    for (size_t i = 0; i < path->folders.count; i++)
        add_candidates(path->arena, path->folders.items[i], name, path->darwin, found);
    return *found;
}

const char *library_find(struct library_path *path, const char *name) {
    struct strvec found = library_candidates(path, name);
    return found.count ? found.items[0] : NULL;
}

static uint32_t number_at(const unsigned char *at, size_t size, bool big_endian) {
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | at[big_endian ? i : size - 1 - i];
    return value;
}

static bool read_head(int fd, uint64_t offset, unsigned char head[HEAD_SIZE]) {
    size_t got;
    memset(head, 0, HEAD_SIZE);
    return fd >= 0 && read_at(fd, head, HEAD_SIZE - 1, offset, &got) && got;
}

static bool is_universal(const unsigned char *head) {
    return number_at(head, 4, true) == 0xcafebabe;
}

static bool starts_with(const char *path, const char *magic) {
    unsigned char head[HEAD_SIZE];
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    if (read_head(fd, 0, head) && is_universal(head))
        read_head(fd, number_at(head + 16, 4, true), head);
    close_fd(&fd);
    return after_prefix((const char *)head, magic);
}

bool is_thin_archive(const char *path) {
    return starts_with(path, "!<thin>\n");
}

bool is_archive(const char *path) {
    return starts_with(path, "!<arch>\n") || is_thin_archive(path);
}

static void add_machine(struct arena *arena, bool is_elf, uint32_t machine, struct strvec *names) {
    static const struct {
        uint32_t elf, mach_o;
        const char *name;
    } machines[] = {
        {62, 0x1000007, "x86_64"}, {3, 7, "i386"}, {183, 0x100000c, "arm64"}, {40, 12, "arm"}};
    for (size_t i = 0; i < COUNT(machines); i++)
        if (machine == (is_elf ? machines[i].elf : machines[i].mach_o))
            strvec_push(arena, names, machines[i].name);
}

static bool add_architectures(struct arena *arena, const unsigned char *head,
                              struct strvec *names) {
    enum { SLICE_SIZE = 20, MOST_SLICES = 8 };
    unsigned machine = elf_machine((struct bytes){(const char *)head, HEAD_SIZE});
    if (machine)
        add_machine(arena, true, machine, names);
    else if ((number_at(head, 4, false) | 1) == 0xfeedfacf)
        add_machine(arena, false, number_at(head + 4, 4, false), names);
    for (size_t i = 0; is_universal(head) && i < number_at(head + 4, 4, true) && i < MOST_SLICES;
         i++)
        add_machine(arena, false, number_at(head + 8 + i * SLICE_SIZE, 4, true), names);
    return names->count;
}

struct strvec file_architectures(struct arena *arena, const char *path) {
    enum { MEMBER_HEADER = 60, SIZE_FIELD = 48, MOST_MEMBERS = 8 };
    struct strvec names = {0};
    unsigned char head[HEAD_SIZE];
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool in_archive = read_head(fd, 0, head) && !add_architectures(arena, head, &names) &&
                      !memcmp(head, "!<arch>\n", 8);
    uint64_t offset = 8;
    for (int i = 0; in_archive && !names.count && i < MOST_MEMBERS && read_head(fd, offset, head);
         i++) {
        uint64_t size = strtoull((const char *)head + SIZE_FIELD, NULL, 10);
        /* BSD archives put a long name before the content. */
        uint64_t name_size =
            memcmp(head, "#1/", 3) ? 0 : strtoull((const char *)head + 3, NULL, 10);
        if (read_head(fd, offset + MEMBER_HEADER + name_size, head))
            add_architectures(arena, head, &names);
        offset += MEMBER_HEADER + size + size % 2;
    }
    close_fd(&fd);
    return names;
}

static bool suits(struct strvec has, const struct identity *identity) {
    for (size_t i = 0; has.count && i < identity->architectures.count; i++)
        if (matches_any(identity->architectures.items[i], "x86_64 i386 arm64 arm") &&
            !strvec_has(has, identity->architectures.items[i]))
            return false;
    return true;
}

static const char *first_to_suit(struct arena *arena, struct strvec paths,
                                 const struct identity *identity) {
    for (size_t i = 0; i < paths.count; i++)
        if (suits(file_architectures(arena, paths.items[i]), identity))
            return paths.items[i];
    return NULL;
}

bool file_mentions(const char *path, const char *symbol) {
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool found = fd >= 0 && file_contains(fd, symbol);
    close_fd(&fd);
    return found;
}

bool is_content_with_libgomp(const struct flags *flags) {
    struct library_path libraries = library_path_of(flags, false);
    bool has_input = false;
    for (const struct flag *flag = flags->items; flag < flags->items + flags->count; flag++) {
        const char *name = after_prefix(flag->text, "-l");
        const char *library = name ? library_find(&libraries, name) : NULL;
        if (after_prefix(flag->text, "-fopenmp") ||
            (library && file_mentions(library, "__kmpc_")) ||
            (flag->is_input &&
             (access(flag->text, R_OK) != 0 || file_mentions(flag->text, "__kmpc_"))))
            return false;
        has_input |= flag->is_input;
    }
    return has_input;
}

const char *find_libomp(const struct step *step, const struct identity *identity,
                        const struct flags *flags) {
    struct arena *arena = step->arena;
    bool darwin = !strcmp(identity->os, "darwin");
    struct library_path libraries = library_path_of(flags, darwin);
    struct strvec found = library_candidates(&libraries, "omp");
    char real[PATH_MAX];
    if (!darwin && realpath(step->compiler.path, real))
        add_candidates(arena, path_join(arena, path_parent(arena, real), "../lib"), "omp", false,
                       &found);
    if (flags_have(flags, "-static") && step->command.mode == MODE_LINK) {
        for (size_t i = 0; i < found.count; i++)
            if (has_suffix(found.items[i], ".a"))
                return found.items[i];
        return NULL;
    }
    if (first_to_suit(arena, found, identity) || darwin)
        return first_to_suit(arena, found, identity);
    struct strvec arguments = WORDS(arena, arena_concat(arena, "--target=", identity->triple),
                                    "-print-file-name=libomp.so");
    const char *path = ini_trim(arena, ask_for_text(step, arguments, PATH_MAX).data);
    return *path == '/' ? first_to_suit(arena, (struct strvec){&path, 1}, identity) : NULL;
}

static void add_folder(struct flags *flags, const char *option, const char *folder) {
    struct flag flag = {.text = arena_concat(flags->arena, option, folder)};
    strvec_push(flags->arena, &flag.words, flag.text);
    if (!flags_have(flags, flag.text))
        flags_splice(flags, flags->count, &flag, 1);
}

bool provide_libomp(const struct step *step, const struct identity *identity, struct flags *flags) {
    static const struct {
        const char *variable, *prefix, *libraries, *headers;
    } managers[] = {
        {"HOMEBREW_PREFIX", "/opt/homebrew", "opt/libomp/lib", "opt/libomp/include"},
        {"", "/usr/local", "opt/libomp/lib", "opt/libomp/include"},
        {"", "/opt/local", "lib/libomp", "include/libomp"},
    };
    struct arena *arena = step->arena;
    if (find_libomp(step, identity, flags))
        return true;
    for (size_t i = 0; i < COUNT(managers) && !strcmp(identity->os, "darwin"); i++) {
        const char *named = getenv(managers[i].variable),
                   *prefix = named ? named : managers[i].prefix;
        const char *folder = path_join(arena, prefix, managers[i].libraries);
        struct strvec found = {0};
        add_candidates(arena, folder, "omp", true, &found);
        if (!first_to_suit(arena, found, identity))
            continue;
        if (command_compiles(&step->command))
            add_folder(flags, "-I", path_join(arena, prefix, managers[i].headers));
        if (step->command.mode == MODE_LINK)
            add_folder(flags, "-L", folder);
        return true;
    }
    /* With no link to fail yet, Apple clang is worth mending regardless; so is its link, which
     * then names the library that is really missing. */
    return !strcmp(family_name(identity->family), "apple-clang");
}

const char *diagnose_architecture(const struct flags *flags, const struct identity *identity,
                                  struct bytes diagnostics) {
    struct arena *arena = flags->arena;
    struct library_path libraries = library_path_of(flags, !strcmp(identity->os, "darwin"));
    for (size_t i = 0; i < flags->count; i++) {
        const char *text = flags->items[i].text, *library = after_prefix(text, "-l");
        const char *forced = after_prefix(text, "-Wl,-force_load,");
        struct strvec paths =
            library ? library_candidates(&libraries, library) : (struct strvec){0};
        if (forced || flags->items[i].is_input)
            strvec_push(arena, &paths, forced ? forced : text);
        for (size_t j = 0; j < paths.count; j++) {
            const char *path = paths.items[j];
            struct strvec has = file_architectures(arena, path);
            if (!suits(has, identity) && bytes_contain(diagnostics, path_name(path)))
                return arena_format(
                    arena,
                    "%s is built for %s, but this link is for %s; rebuild it, or put the "
                    "folder of the right one first among the -L flags",
                    path, strvec_join(arena, has, '+'),
                    strvec_join(arena, identity->architectures, '+'));
        }
    }
    return NULL;
}
