/* The heart of a hit: are a trace's facts still so? */
#include "cache/trace/layout.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

/* Opening and closing a directory pays once this many paths are spared the walk to it. */
enum { WORTH_OPENING = 4 };

enum verdict { HOLDS, FAILS, NEEDS_LIKENESS };

struct walk {
    struct check *check;
    /* NULL on the quick pass, which gives up if any file may have changed its likenesses. */
    struct likeness *likeness;
    char path[2 * PATH_MAX];
    size_t directory_length;
    struct bytes absent[8]; /* Names in this directory that have been found absent. */
    size_t absent_count;
    int directory; /* AT_FDCWD, or the directory that `path` starts with. */
};

/* The whole path is left in `walk->path` unless the directory is open. */
static const char *name_of(struct walk *walk, const char *name, bool whole) {
    size_t size = strlen(name) + 1;
    if (size > PATH_MAX)
        return "";
    if (walk->directory >= 0 && !whole)
        return *name ? name : ".";
    memcpy(walk->path + walk->directory_length, name, size);
    return walk->path;
}

static enum verdict fail(struct walk *walk, const struct fact *fact, enum change change) {
    walk->check->change = change;
    walk->check->path = arena_string(walk->check->arena, name_of(walk, fact->path, true));
    walk->check->asks = fact->asks;
    return FAILS;
}

static enum verdict accept(struct walk *walk, const struct fact *fact) {
    const struct check *check = walk->check;
    for (size_t i = 0; i < check->output_count && fact_has_content(fact); i++)
        if (check->outputs[i] == fact->node)
            return fail(walk, fact, CHANGE_LIKENESS);
    if (walk->likeness)
        likeness_add(walk->likeness, fact);
    return HOLDS;
}

static enum verdict compare(struct walk *walk, const struct fact *was, const struct fact *is,
                            bool has_twin) {
    if (is->answer != was->answer)
        return fail(walk, was,
                    was->kind == FACT_ABSENT  ? CHANGE_APPEARED
                    : is->kind == FACT_ABSENT ? CHANGE_VANISHED
                                              : CHANGE_ALTERED);
    if ((was->asks & ASK_TIME) && is->mtime_ns != was->mtime_ns)
        return fail(walk, was, CHANGE_ALTERED);
    bool edited = !digest_equal(is->content.digest, was->content.digest);
    if (edited &&
        !((was->asks & ASK_OUTLINE) && digest_equal(is->content.outline, was->content.outline)))
        return fail(walk, was, CHANGE_ALTERED);
    walk->check->by_outline |= edited;
    if (!walk->likeness && (edited || has_twin || (fact_has_node(was) && is->node != was->node)))
        return NEEDS_LIKENESS;
    return accept(walk, is);
}

static bool keeps_stamp(int directory, const char *name, const struct fact *fact,
                        struct look *look) {
    bool of_entry = fact->asks & ASKS_OF_ENTRY;
    if (!fact->stamp)
        return false;
    if (fact->is_link && of_entry)
        look_at(directory, name, look);
    else if (fstatat(directory, name, &look->target, of_entry ? AT_SYMLINK_NOFOLLOW : 0) != 0)
        return false;
    return fact_stamp(fact, look) == fact->stamp;
}

/* One absent directory answers for every path beneath it. */
static bool lies_under_absence(struct walk *walk, const char *path) {
    char top[NAME_MAX + 1];
    struct stat status;
    size_t length = strcspn(path, "/");
    if (!path[length] || !length || length >= sizeof top)
        return false;
    for (size_t i = 0; i < walk->absent_count; i++)
        if (walk->absent[i].size == length && !memcmp(walk->absent[i].data, path, length))
            return true;
    memcpy(top, path, length);
    top[length] = '\0';
    if (walk->absent_count == COUNT(walk->absent) ||
        fstatat(walk->directory, name_of(walk, top, false), &status, 0) == 0 || errno != ENOENT)
        return false;
    walk->absent[walk->absent_count++] = (struct bytes){path, length};
    return true;
}

static enum verdict check_fact(struct walk *walk, struct fact *was, bool has_twin) {
    if (was->answer == ANSWER_ABSENT && was->kind == FACT_ABSENT &&
        lies_under_absence(walk, was->path))
        return accept(walk, was);
    const char *name = name_of(walk, was->path, false);
    struct look look;
    if (keeps_stamp(walk->directory, name, was, &look)) {
        was->mtime_ns = (int64_t)((uint64_t)look.target.st_mtim.tv_sec * NS_PER_SECOND);
        return accept(walk, was);
    }
    struct fact is = {.path = was->path, .asks = was->asks};
    look_at(walk->directory, name, &look);
    if (!fact_learn(walk->check->memo, walk->directory, name, &look, &is))
        return fail(walk, was, CHANGE_ALTERED);
    return compare(walk, was, &is, has_twin);
}

static enum verdict check_each(struct walk *walk, struct bytes facts, bool vouched_for) {
    struct reader reader = reader_of(facts);
    enum verdict verdict = HOLDS;
    while (verdict == HOLDS && reader_more(&reader)) {
        struct fact fact;
        bool has_twin;
        get_fact(&reader, &fact, &has_twin);
        verdict = reader.failed ? FAILS
                  : vouched_for ? accept(walk, &fact)
                                : check_fact(walk, &fact, has_twin);
    }
    return verdict;
}

static enum verdict check_group(struct walk *walk, const struct group *group) {
    struct stat status;
    int fd = walk->directory_length && group->open_count >= WORTH_OPENING
                 ? os_open_directory(walk->path)
                 : -1;
    bool unchanged =
        !group->covered.size ||
        ((fd >= 0 ? fstat(fd, &status) : stat(*walk->path ? walk->path : ".", &status)) == 0 &&
         stamp_of(&status) == group->stamp);
    walk->directory = fd >= 0 ? fd : AT_FDCWD;
    walk->absent_count = 0;
    enum verdict verdict = check_each(walk, group->open, false);
    if (verdict == HOLDS && (!unchanged || walk->likeness))
        verdict = check_each(walk, group->covered, unchanged);
    close_fd(&fd);
    return verdict;
}

static enum verdict check_all(struct check *check, struct bytes encoded,
                              struct likeness *likeness) {
    struct walk walk;
    walk.check = check;
    walk.likeness = likeness;
    struct reader reader = reader_of(encoded);
    uint64_t expected_likeness = get_word(&reader);
    enum verdict verdict = reader.failed ? FAILS : HOLDS;
    while (verdict == HOLDS && reader_more(&reader)) {
        struct group group;
        bool sound =
            get_group(&reader, check->roots, &group, walk.path, PATH_MAX, &walk.directory_length);
        verdict = sound ? check_group(&walk, &group) : FAILS;
    }
    if (verdict == HOLDS && likeness && likeness->sum != expected_likeness) {
        check->change = CHANGE_LIKENESS;
        return FAILS;
    }
    return verdict;
}

bool facts_check(struct check *check, struct bytes encoded) {
    check->change = CHANGE_NONE;
    check->path = NULL;
    check->by_outline = false;
    enum verdict verdict = check_all(check, encoded, NULL);
    if (verdict == NEEDS_LIKENESS)
        verdict = check_all(check, encoded, &(struct likeness){.arena = check->arena});
    return verdict == HOLDS;
}
