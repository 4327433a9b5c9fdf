#include "wrapper/step/fixed_outputs.h"

#include "cache/util/table.h"
#include "wrapper/compiler/dependencies.h"
#include "wrapper/compiler/elf.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

struct output {
    const struct step *step;
    const char *path;
    int fd;
    struct stat status;
    struct bytes bytes; /* Mapped. Empty if there is nothing to change. */
};

static bool is_for_compiler(const struct output *output) {
    char magic[5] = "";
    size_t got;
    read_at(output->fd, magic, 4, 0, &got);
    return matches_any(magic, "CPCH gpch BC\xc0\xde") || has_suffix(output->path, ".gcm");
}

/* Fails if there is a file that cannot be read. */
static bool open_output(const struct step *step, const char *path, struct output *output) {
    struct stat entry;
    if (lstat(path, &entry) == 0 && S_ISLNK(entry.st_mode))
        path = file_real_path(step->arena, path);
    *output = (struct output){step, path, -1, .bytes = {"", 0}};
    if (lstat(path, &output->status) != 0 || !S_ISREG(output->status.st_mode))
        return true;
    if ((output->fd = open_regular(AT_FDCWD, path, &output->status)) < 0)
        return false;
    size_t size = (size_t)output->status.st_size;
    if (!size || is_for_compiler(output))
        return true;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, output->fd, 0);
    if (data != MAP_FAILED)
        output->bytes = (struct bytes){data, size};
    return data != MAP_FAILED;
}

static void close_output(struct output *output) {
    if (output->bytes.size)
        munmap((void *)output->bytes.data, output->bytes.size);
    close_fd(&output->fd);
}

static bool names_counts(const struct output *output, struct fixed_match match) {
    const char *start = output->bytes.data + match.start;
    return memchr(start, '\0', output->bytes.size - match.start) && has_suffix(start, ".gcda");
}

/* Bitcode that waits for a device link keeps its fixed names, as a file of bitcode does. */
static bool gets_real_name(const struct output *output, struct fixed_match match) {
    return match.real &&
           !(output->step->command.is_for_gpus && elf_is_excluded_at(output->bytes, match.start));
}

/* With __FILE__ mapped, a loaded string that starts with a path is the compiler's own, as for
 * coverage or a sanitizer. Nothing knows its length, or points into it. Device code is loaded too,
 * and may be in any format. */
static bool may_shorten(const struct output *output, struct fixed_match match) {
    return output->step->command.mode == MODE_OBJECT &&
           ((step_has(output->step, TRAIT_MAPS_MACRO) && !output->step->command.is_for_gpus) ||
            names_counts(output, match)) &&
           elf_is_loaded_at(output->bytes, match.start) &&
           (!match.start || output->bytes.data[match.start - 1] != ' ');
}

/* As in the symbols that `ld -b binary` names after a file, or in an include guard. */
static bool has_garbled_name(struct bytes bytes) {
    FOR_STRINGS (mark, STRINGS("fixed_fixed_fixed", "FIXED_FIXED_FIXED", "FIXED-FIXED-FIXED",
                               "fixedfixedfixed"))
        if (bytes_contain(bytes, mark))
            return true;
    return false;
}

/* Any other step puts no name into debug information. */
static bool makes_code(const struct step *step) {
    return command_compiles(&step->command) || step->command.opaque ||
           count_matching(step->command.expansion.words, "-flto*") ||
           step_compiler_has(step, PROGRAM_UNKNOWN);
}

static bool may_have_compressed_name(const struct output *output) {
    const struct step *step = output->step;
    if (!makes_code(step) || !elf_has_compressed_section(output->fd))
        return false;
    int expanded = create_scratch(step->arena);
    bool may = expanded >= 0 && elf_expand_sections(output->fd, expanded)
                   ? file_contains(expanded, FIXED_MARK)
                   : step->command.mode == MODE_LINK || !step_has(step, TRAIT_MAPS_DEBUG);
    close_fd(&expanded);
    return may;
}

/* Intermediate code has __FILE__ where it cannot be found, and so has llvm-cov's list of files. */
static bool may_hide_name(const struct output *output) {
    char magic[5] = "";
    size_t got;
    if (output->fd < 0 || !command_compiles(&output->step->command))
        return false;
    read_at(output->fd, magic, 4, 0, &got);
    return bytes_contain(output->bytes, "__llvm_covmap") ||
           (!output->step->map_count &&
            (!strcmp(magic, "BC\xc0\xde") || bytes_contain(output->bytes, ".gnu.lto_")));
}

/* A program in another format may be signed, or have a checksum. */
static bool may_be_sealed(const struct output *output) {
    return output->step->command.mode == MODE_LINK && output->bytes.size > 4 &&
           (!memcmp(output->bytes.data + 1, "\xfa\xed\xfe", 3) ||
            !memcmp(output->bytes.data, "MZ", 2));
}

/* GCOV_PREFIX_STRIP counts the slashes in the path of the counts. And a string that a script has
 * put into the program may have a known length. */
static bool keeps_meaning(const struct output *output, struct fixed_match match, bool ran_scripts) {
    if (names_counts(output, match))
        return output->step->command.mode == MODE_OBJECT;
    return !ran_scripts || !may_shorten(output, match);
}

/* It may have a checksum of a file of debug information that is about to be patched. */
static bool has_debug_link(const struct output *output) {
    return makes_code(output->step) && output->bytes.size > 4 &&
           !memcmp(output->bytes.data, "\177ELF", 4) &&
           bytes_contain(output->bytes, ".gnu_debuglink");
}

/* A header that was reached by its real name too would be listed twice. */
static bool lists_file_twice(const struct output *output) {
    const struct step *step = output->step;
    struct dependencies listed;
    struct table names = {0};
    if (!has_suffix(output->path, ".d") ||
        !dependencies_parse(
            step->arena, bytes_of(arena_copy(step->arena, output->bytes.data, output->bytes.size)),
            &listed))
        return false;
    for (size_t i = 0; i < listed.files.count; i++)
        table_put(step->arena, &names, bytes_of(listed.files.items[i]), step->arena);
    for (size_t i = 0; i < listed.files.count; i++) {
        const char *real = to_real(step->arena, step->fixed, listed.files.items[i]);
        if (real != listed.files.items[i] && table_get(&names, bytes_of(real)))
            return true;
    }
    return false;
}

bool fixed_output_is_usable(const struct step *step, const char *path, bool ran_scripts) {
    struct output output;
    bool is_usable = open_output(step, path, &output);
    for (struct fixed_match match = {0};
         is_usable && fixed_names_next(step->arena, step->fixed, output.bytes, &match);)
        is_usable =
            match.real && !may_be_sealed(&output) && keeps_meaning(&output, match, ran_scripts);
    is_usable = is_usable && !has_garbled_name(output.bytes) && !may_hide_name(&output) &&
                !has_debug_link(&output) && !lists_file_twice(&output) &&
                !(output.bytes.size && may_have_compressed_name(&output));
    close_output(&output);
    return is_usable;
}

/* The way from one folder to a path in the same fixed folder, or NULL. */
static const char *way_between(const struct step *step, const char *folder, const char *path) {
    const char *way = "", *rest;
    const struct fixed_folder *around = fixed_folder_of(step->fixed, folder, &rest);
    if (!around || around != fixed_folder_of(step->fixed, path, &rest))
        return NULL;
    path = arena_concat(step->arena, around->physical, rest);
    for (; !path_below(path, folder); folder = path_parent(step->arena, folder))
        way = arena_concat(step->arena, way, "/..");
    return arena_concat(step->arena, way, path_below(path, folder));
}

bool fixed_output_expose_source(const struct step *step, const char *path) {
    /* The record comes after the flags, and before any other path that is stored as plain bytes. */
    enum { HEAD_SIZE = 1 << 20 };
    struct arena *arena = step->arena;
    if (!command_compiles(&step->command) || !matches_any(path, "*.pch *.gch"))
        return true;
    const char *source = path_join(arena, step_logical_cwd(step), step->command.source->value);
    const char *fixed = step_fixed(step, source);
    const char *way = way_between(step, step->cwd, path_tidy(arena, "/", source));
    char *head = arena_alloc(arena, HEAD_SIZE + 1);
    size_t size = 0, room = strlen(fixed);
    int fd = way ? open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    char *at = fd >= 0 && read_at(fd, head, HEAD_SIZE, 0, &size) && after_prefix(head, "CPCH")
                   ? memmem(head, size, fixed, room)
                   : NULL;
    bool is_done = true;
    if (at && strlen(BAZEL_PWD) + strlen(way) <= room) {
        memset(at, '/', room);
        memcpy(at, BAZEL_PWD, sizeof BAZEL_PWD - 1);
        memcpy(at + room - strlen(way), way, strlen(way)); /* NOLINT(bugprone-not-null-*) */
        is_done = pwrite(fd, at, room, at - head) == (ssize_t)room;
    }
    close_fd(&fd);
    return is_done;
}

static bool is_make_rule(struct bytes text) {
    const char *colon = memchr(text.data, ':', text.size), *end = text.data + text.size;
    for (const char *at = text.data; colon && at < colon; at++)
        if (*at == '\n' && (at == text.data || at[-1] != '\\'))
            return false;
    return colon && colon + 1 < end && strchr(" \n", colon[1]) && !strchr("#{[\"", *text.data);
}

static struct strvec targets_of(struct arena *arena, struct bytes rules) {
    const char *colon = memchr(rules.data, ':', rules.size);
    struct strvec targets = {0},
                  words = strvec_split(
                      arena, arena_copy(arena, rules.data, (size_t)(colon - rules.data)), ' ');
    for (size_t i = 0; i < words.count; i++)
        if (*words.items[i] && strcmp(words.items[i], "\\\n") != 0)
            strvec_push(arena, &targets, words.items[i]);
    return targets;
}

static struct bytes real_rules(const struct step *step, struct bytes rules) {
    struct arena *arena = step->arena;
    const struct fixed_names *names = step->fixed;
    const struct strvec none = {0};
    struct strvec targets = targets_of(arena, rules), real_targets = {0};
    struct bytes real = fixed_names_remove(arena, names, rules, true), again;
    for (size_t i = 0; i < targets.count; i++) {
        struct bytes target = fixed_names_remove(arena, names, bytes_of(targets.items[i]), true);
        strvec_push(arena, &real_targets, arena_copy(arena, target.data, target.size));
    }
    for (enum dependency_style style = STYLE_GCC; style <= STYLE_CLANG; style++)
        if (dependencies_rewrite(arena, rules, style, targets, none, none, &again) &&
            again.size == rules.size && !memcmp(again.data, rules.data, rules.size) &&
            dependencies_rewrite(arena, real, style, real_targets, none, none, &again))
            return again;
    return real;
}

static struct bytes real_text(const struct step *step, struct bytes text) {
    return is_make_rule(text) ? real_rules(step, text)
                              : fixed_names_remove(step->arena, step->fixed, text, false);
}

/* Assembly and its kin state the lengths of their strings. */
static bool may_change_size(const struct output *output) {
    return !memchr(output->bytes.data, '\0', output->bytes.size) &&
           (is_make_rule(output->bytes) || (output->step->command.mode != MODE_ASSEMBLY &&
                                            !matches_any(output->path, "*.s *.ll")));
}

/* nvcc notes the source's path beside the device code, where no prefix map reaches. Returns what
 * the step's maps call the folder, or NULL. */
static const char *alias_beside_device_code(const struct step *step, const char *folder) {
    for (size_t i = 0; step_family(step)->has_stages && i < step->map_count; i++) {
        const char *rest = after_prefix(strchr(step->command.typed.items[i], '/'), folder);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

static bool patch(const struct output *output, int fd) {
    const struct step *step = output->step;
    bool is_done = true;
    for (struct fixed_match match = {0};
         is_done && fixed_names_next(step->arena, step->fixed, output->bytes, &match);) {
        if (!gets_real_name(output, match))
            continue;
        const char *start = output->bytes.data + match.start;
        const char *end = memchr(start, '\0', output->bytes.size - match.start);
        const char *alias = alias_beside_device_code(step, match.real);
        bool shortens = end && !alias && may_shorten(output, match);
        match.size = shortens ? (size_t)(end - start) : match.size;
        char *room = arena_alloc(step->arena, match.size);
        struct bytes real = shortens ? fixed_names_remove(step->arena, step->fixed,
                                                          (struct bytes){start, match.size}, false)
                                     : bytes_of(alias ? alias : match.real);
        memset(room, shortens ? '\0' : '/', match.size);
        memcpy(shortens || alias ? room : room + match.size - real.size, real.data, real.size);
        is_done = pwrite(fd, room, match.size, (off_t)match.start) == (ssize_t)match.size;
    }
    return is_done;
}

static bool rewrite(const struct output *output) {
    mode_t mode = output->status.st_mode & 07777;
    bool is_locked = !(mode & S_IWUSR) && fchmod(output->fd, mode | S_IWUSR) == 0;
    int fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    bool is_done = fd >= 0;
    if (is_done && may_change_size(output)) {
        struct bytes text = real_text(output->step, output->bytes);
        is_done = write_all(fd, text.data, text.size) && ftruncate(fd, (off_t)text.size) == 0;
    } else if (is_done) {
        is_done = patch(output, fd);
    }
    if (is_locked)
        fchmod(output->fd, mode);
    return fd >= 0 && close(fd) == 0 && is_done;
}

static bool has_name(const struct output *output) {
    const struct step *step = output->step;
    struct fixed_match match = {0};
    while (fixed_names_next(step->arena, step->fixed, output->bytes, &match))
        if (gets_real_name(output, match))
            return true;
    return false;
}

bool fixed_output_rewrite(const struct step *step, const char *path, int *original) {
    struct output output;
    bool is_done = open_output(step, path, &output);
    if (is_done && has_name(&output)) {
        if (original && (*original = create_scratch(step->arena)) >= 0)
            scratch_expect(step->arena, *original, output.bytes.size, NULL);
        is_done = (!original || write_all(*original, output.bytes.data, output.bytes.size)) &&
                  rewrite(&output);
    }
    close_output(&output);
    return is_done;
}
