#include "wrapper/process/fixed_names.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

/* Stored results hold fixed names, so a change to their form must change the keys too. It does:
 * the keys have the names in full. */
#define FIXED_START "/ccshim-"
/* A program that cuts a level out of a name leaves the mark. And a linker, which keeps a string as
 * the tail of a longer one, finds no identifier there. */
#define LEVEL "/" FIXED_MARK "-"
enum { TOP_SIZE = 150, LEVEL_SIZE = sizeof LEVEL - 1, NAME_LIMIT = 40 };

/* What may come before and after a path in a flag, a variable or a line of text. */
static const char separators[] = "=,:;@ \t\n\"'<>";

static bool is_usable(const char *path) {
    for (const char *c = path; *c; c++)
        if ((unsigned char)*c < ' ' || strchr("\\\"':=;", *c))
            return false;
    /* Padding must never leave exactly two slashes at the start, which POSIX reserves. */
    return strlen(path) <= TOP_SIZE - 2 && !strstr(path, FIXED_MARK);
}

bool fixed_names_add(struct arena *arena, struct fixed_names *names, const char *name,
                     const char *real) {
    const char *physical = file_real_path(arena, real);
    if (names->count == MOST_FIXED_FOLDERS || strlen(name) > NAME_LIMIT || !is_usable(real) ||
        !is_usable(physical))
        return false;
    struct buffer fixed = {.arena = arena};
    buffer_format(&fixed, FIXED_START "%s_", name);
    while (fixed.size < TOP_SIZE)
        buffer_add_text(&fixed, "fixed-");
    fixed.size = TOP_SIZE;
    for (int level = 0; level < FIXED_LEVELS; level++)
        buffer_add_text(&fixed, LEVEL);
    *ARENA_PUSH(arena, names->folders, names->count) =
        (struct fixed_folder){name, real, physical, buffer_text(&fixed)};
    return true;
}

static const struct fixed_folder *folder_at_start(const struct fixed_names *names, const char *text,
                                                  const char *endings, const char **rest) {
    for (size_t i = 0; i < 2 * names->count; i++) {
        const struct fixed_folder *folder = &names->folders[i / 2];
        *rest = after_prefix(text, i % 2 ? folder->physical : folder->real);
        if (*rest && (**rest == '/' || strchr(endings, **rest)))
            return folder;
    }
    return NULL;
}

const struct fixed_folder *fixed_folder_of(const struct fixed_names *names, const char *path,
                                           const char **rest) {
    return folder_at_start(names, path, "", rest);
}

/* Whether a path starts after `before`, which has no separator. In -Ilib/src none does. */
static bool may_precede_path(struct arena *arena, struct bytes before) {
    return !before.size ||
           (*before.data == '-' &&
            matches_any(arena_copy(arena, before.data, before.size),
                        "-I -L -F -B -J -T -o -MF -MT -MQ -isystem -iquote -idirafter -include "
                        "-imacros -isysroot -iframework -iprefix -cxx-isystem"));
}

const char *to_fixed(struct arena *arena, const struct fixed_names *names, const char *text) {
    struct buffer changed = {.arena = arena};
    const char *copied = text, *at = text, *rest;
    /* A path after -I= or -L= is relative to the sysroot. */
    if (!names || !strchr(text, '/') || after_prefix(text, "-I=") || after_prefix(text, "-L="))
        return text;
    while (*at) {
        size_t length = strcspn(at, separators), flag = strcspn(at, "/");
        const struct fixed_folder *folder =
            flag < length && may_precede_path(arena, (struct bytes){at, flag})
                ? folder_at_start(names, at + flag, "=,:;\"'>", &rest)
                : NULL;
        if (folder) {
            buffer_add(&changed, copied, (size_t)(at + flag - copied));
            buffer_add_text(&changed, folder->fixed);
            at = copied = rest;
            length = strcspn(at, separators);
        }
        at += length + (at[length] != '\0');
    }
    if (copied == text)
        return text;
    buffer_add_text(&changed, copied);
    return buffer_text(&changed);
}

const char *fixed_variable(struct arena *arena, const struct fixed_names *names,
                           const char *variable) {
    /* A linker takes this one for an rpath. */
    return after_prefix(variable, "LD_RUN_PATH=") ? variable : to_fixed(arena, names, variable);
}

/* The folder whose fixed name `bytes` start with, or that of `*above` folders above it. */
static const struct fixed_folder *parse(const struct fixed_names *names, struct bytes bytes,
                                        size_t *size, int *above) {
    for (size_t i = 0; i < names->count && bytes.size >= TOP_SIZE; i++) {
        if (memcmp(bytes.data, names->folders[i].fixed, TOP_SIZE) != 0)
            continue;
        *size = TOP_SIZE;
        for (*above = FIXED_LEVELS; *above && bytes.size >= *size + LEVEL_SIZE; --*above) {
            size_t end = *size + LEVEL_SIZE;
            bool goes_on = *above > 1 && end < bytes.size && bytes.data[end] != '/' &&
                           !strchr(separators, bytes.data[end]);
            if (memcmp(bytes.data + *size, LEVEL, LEVEL_SIZE) != 0 || goes_on)
                break;
            *size = end;
        }
        return &names->folders[i];
    }
    return NULL;
}

const char *to_real(struct arena *arena, const struct fixed_names *names, const char *path) {
    size_t size;
    int above;
    const struct fixed_folder *folder = names && after_prefix(path, FIXED_START)
                                            ? parse(names, bytes_of(path), &size, &above)
                                            : NULL;
    if (!folder)
        return path;
    struct buffer real = {.arena = arena};
    buffer_add_text(&real, folder->real);
    while (above--)
        buffer_add_text(&real, "/..");
    buffer_add_text(&real, path + size);
    return buffer_text(&real);
}

static const char *real_above(struct arena *arena, const struct fixed_folder *folder, int above,
                              bool has_more) {
    const char *real = above ? folder->physical : folder->real;
    while (above--)
        real = path_parent(arena, real);
    return has_more && !real[1] ? "" : real;
}

bool fixed_names_next(struct arena *arena, const struct fixed_names *names, struct bytes bytes,
                      struct fixed_match *match) {
    const char *from = bytes.data + match->start + match->size, *end = bytes.data + bytes.size;
    const char *mark = from < end ? find_text(from, end, FIXED_MARK) : NULL;
    if (!mark)
        return false;
    const char *start = mark;
    while (start > from && *start != '/' && mark - start < TOP_SIZE)
        start--;
    size_t size;
    int above;
    const struct fixed_folder *folder =
        parse(names, (struct bytes){start, (size_t)(end - start)}, &size, &above);
    if (folder)
        *match = (struct fixed_match){
            (size_t)(start - bytes.data), size,
            real_above(arena, folder, above, start + size < end && start[size] == '/')};
    else
        *match = (struct fixed_match){(size_t)(mark - bytes.data), strlen(FIXED_MARK), NULL};
    return true;
}

struct bytes fixed_names_remove(struct arena *arena, const struct fixed_names *names,
                                struct bytes text, bool is_for_make) {
    struct buffer changed = {.arena = arena};
    size_t copied = 0;
    for (struct fixed_match match = {0}; fixed_names_next(arena, names, text, &match);) {
        if (!match.real)
            continue;
        buffer_add(&changed, text.data + copied, match.start - copied);
        buffer_add_text(
            &changed, is_for_make
                          ? escape_each(arena, escape_each(arena, match.real, "$", "$"), " #", "\\")
                          : match.real);
        copied = match.start + match.size;
    }
    if (!copied)
        return text;
    buffer_add(&changed, text.data + copied, text.size - copied);
    return buffer_bytes(&changed);
}
