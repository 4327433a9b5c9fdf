#include "wrapper/step/nesting.h"

#include "cache/util/files.h"
#include "wrapper/step/roots.h"

#include <fcntl.h>

/* The index of the nearest root around root `inner`, or -1. Inner roots come first. */
static int outer_root(struct strvec roots, size_t inner) {
    for (size_t i = inner + 1; i < roots.count; i++)
        if (path_below(roots.items[inner], roots.items[i]))
            return (int)i;
    return -1;
}

/* A name at the very start of a piece has been seen, with what precedes it, in the piece before. */
static bool has_path_through(struct bytes piece, void *name_and_slash) {
    const char *end = piece.data + piece.size;
    for (const char *at = piece.data;
         (at = memmem(at, (size_t)(end - at), name_and_slash, strlen(name_and_slash))); at++)
        if (at > piece.data && !is_word(at[-1]))
            return true;
    return false;
}

static bool may_name(struct arena *arena, const struct fact *fact, const char *folder) {
    if (fact->content.marks & (MARK_INCLUDES_ANY_PATH | MARK_SEEKS_ANY_PATH | MARK_EMBEDS))
        return true;
    char *name = arena_concat(arena, path_name(folder), "/");
    struct stat status;
    struct digest digest;
    int fd = open_regular(AT_FDCWD, fact->path, &status);
    bool is_unchanged =
        fd >= 0 && (fact_keeps_stamp(fact, fd) ||
                    (digest_file(fd, &digest) && digest_equal(digest, fact->content.digest)));
    bool names = !is_unchanged || search_file(fd, strlen(name) + 1, has_path_through, name);
    close_fd(&fd);
    return names;
}

static bool is_above(struct arena *arena, const char *start, const char *folder) {
    const char *rest = *start == '/' ? path_below(folder, path_tidy(arena, "/", start)) : NULL;
    return rest && *rest;
}

static bool is_source(const struct fact *fact) {
    return fact_has_content(fact) && !(fact->asks & ASK_RUN) && fact->content.kind == CONTENT_TEXT;
}

/* Whether the compiler sought any file from a folder above this one. */
static bool searches_from_above(const struct step *step, const struct recording *recording,
                                const char *folder) {
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_DIRECTORY &&
            is_above(step->arena, argument->value, folder))
            return true;
    FOR_FACTS (fact, recording)
        if (is_source(fact) && !is_system_path(fact->path) &&
            ((fact->content.marks & (MARK_INCLUDES_PARENT | MARK_INCLUDES_ANY_PATH)) ||
             is_above(step->arena, path_parent(step->arena, fact->path), folder)))
            return true;
    return false;
}

static bool may_be_entered(const struct step *step, const struct recording *recording,
                           const char *folder) {
    const char *name = arena_concat(step->arena, path_name(folder), "/");
    bool is_used = false;
    FOR_FACTS (fact, recording) {
        const char *rest = path_below(fact->path, folder);
        /* It was tried as a header. */
        if (rest && !*rest && (fact->asks & ASK_READ))
            return true;
        is_used |= rest && *rest && fact->asks;
    }
    if (!is_used || !searches_from_above(step, recording, folder))
        return false;
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_HEADER && *argument->value != '/' &&
            strstr(argument->value, name))
            return true;
    FOR_FACTS (fact, recording)
        if (is_source(fact) && may_name(step->arena, fact, folder))
            return true;
    return false;
}

void nesting_find(const struct step *step, const struct recording *recording,
                  unsigned char *flags) {
    for (size_t i = 0; step->map_count && i < step->roots.count; i++)
        if (outer_root(step->roots, i) >= 0 && !(flags[i] & ROOT_PINNED) &&
            may_be_entered(step, recording, step->roots.items[i]))
            flags[i] |= ROOT_FOLLOWS_OUTER;
}

static bool keeps_its_place(struct strvec old, struct strvec now, size_t inner) {
    int outer = outer_root(old, inner);
    return outer == outer_root(now, inner) &&
           (outer < 0 || !strcmp(path_below(old.items[inner], old.items[outer]),
                                 path_below(now.items[inner], now.items[outer])));
}

/* Whether the map of root `inner` would rewrite the start of a path that belongs to an outer root.
 */
static bool catches(struct strvec roots, size_t inner, int root, const char *path) {
    return root > (int)inner && path_below(roots.items[inner], roots.items[root]) &&
           after_prefix(path, roots.items[inner]);
}

const char *nesting_check(const struct step *step, const struct constraints *constraints,
                          struct recording stored) {
    struct strvec old = constraints->roots, now = step->roots;
    for (size_t i = 0; step->map_count && i < old.count; i++) {
        if (keeps_its_place(old, now, i))
            continue;
        if (constraints->root_flags[i] & ROOT_FOLLOWS_OUTER)
            return arena_format(step->arena,
                                "an include may spell the name of the folder %s, which is now %s",
                                old.items[i], now.items[i]);
        FOR_FACTS (fact, &stored) {
            int root = roots_index(old, fact->path);
            const char *moved = path_move(step->arena, fact->path, old, now);
            if (fact_has_content(fact) &&
                (catches(old, i, root, fact->path) || catches(now, i, root, moved)))
                return arena_format(step->arena, "the prefix map of %s or %s also covers %s",
                                    old.items[i], now.items[i], moved);
        }
    }
    return NULL;
}
