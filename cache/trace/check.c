/* Checks whether stored facts are still true, which is most of the work of a hit.
 *
 * A trace's stamps go stale for good after `touch`, in another checkout or under a new mount. So
 * once its facts have been checked in full, the memo keeps a sum of the stamps that the files have
 * now. The next check assumes that those facts hold, and is right if it arrives at the same sum. */
#include "cache/trace/layout.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

/* Opening and closing a directory pays once this many paths are spared the walk to it. */
enum { WORTH_OPENING = 4 };

/* The memo is written only if that spares the next check this many facts. */
enum { WORTH_REMEMBERING = 8 };

enum check_status { HOLDS, FAILS, NEEDS_ALIASES, ASSUMED_WRONGLY };

struct tally {
    uint64_t sum; /* Of each stamp, and of the identity of each file that has none. */
    uint64_t by_outline;
};

struct walk {
    struct check *check;
    struct bytes encoded;
    int64_t started_ns;
    uint64_t key[2]; /* In the memo: the facts, and the first stamp that was not as stored. */
    struct tally remembered;
    bool assumes;

    /* The rest is of one pass. */
    uint64_t sum;
    size_t stale_count;
    bool may_remember; /* Each stamp in the sum vouches for its facts. */
    /* NULL on the quick pass, which gives up if the aliases among the files may have changed. */
    struct aliases *aliases;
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

static enum check_status fail(struct walk *walk, const struct fact *fact, enum change change) {
    walk->check->change = change;
    walk->check->path = arena_string(walk->check->arena, name_of(walk, fact->path, true));
    walk->check->asks = fact->asks;
    return FAILS;
}

static enum check_status accept(struct walk *walk, const struct fact *fact) {
    const struct check *check = walk->check;
    for (size_t i = 0; i < check->output_count && fact_has_content(fact); i++)
        if (check->outputs[i] == fact->node)
            return fail(walk, fact, CHANGE_ALIASES);
    if (walk->aliases)
        aliases_add(walk->aliases, fact);
    return HOLDS;
}

static enum check_status compare(struct walk *walk, const struct fact *was, const struct fact *is,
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
    if (!walk->aliases && !walk->assumes &&
        (edited || has_twin || (fact_has_node(was) && is->node != was->node)))
        return NEEDS_ALIASES;
    return accept(walk, is);
}

/* `place` points into the encoded facts, and tells one from another. */
static void add_to_sum(struct walk *walk, const char *place, uint64_t value) {
    uint64_t values[] = {(uint64_t)(place - walk->encoded.data), value};
    walk->sum = hash_of(values, sizeof values, walk->sum);
}

/* Adds a stamp to the sum, unless it is of no use there: a folder that changed a moment ago is
 * likely to change again. The first stale one decides whether stale facts are assumed to hold. */
static bool count_stamp(struct walk *walk, const char *place, uint64_t stamp, uint64_t stored,
                        const struct stat *status) {
    if (!stamp || (stamp != stored && S_ISDIR(status->st_mode) &&
                   !is_settled(status, walk->started_ns - NS_PER_SECOND)))
        return false;
    add_to_sum(walk, place, stamp);
    if (stamp != stored && !walk->key[1]) {
        walk->key[0] =
            hash_of(walk->encoded.data, walk->encoded.size, walk->check->is_exempt != NULL);
        walk->key[1] = stamp;
        walk->assumes = memo_get(walk->check->memo, MEMO_CHECKED, VARIABLE_BYTES(walk->key),
                                 &walk->remembered, sizeof walk->remembered);
    }
    return true;
}

/* One absent directory answers for every path beneath it. */
static bool lies_under_absence(struct walk *walk, const char *path) {
    char top[NAME_MAX + 1];
    struct stat status;
    size_t length = strcspn(path, "/");
    if (!path[length] || !length || length >= sizeof top)
        return false;
    for (size_t i = 0; i < walk->absent_count && i < COUNT(walk->absent); i++)
        if (walk->absent[i].size == length && !memcmp(walk->absent[i].data, path, length))
            return true;
    memcpy(top, path, length);
    top[length] = '\0';
    if (fstatat(walk->directory, name_of(walk, top, false), &status, AT_SYMLINK_NOFOLLOW) == 0 ||
        errno != ENOENT)
        return false;
    walk->absent[walk->absent_count++ % COUNT(walk->absent)] = (struct bytes){path, length};
    return true;
}

static bool learn(const struct walk *walk, const char *name, struct look *look, struct fact *is) {
    if (fact_learn(walk->check->memo, walk->directory, name, look, is))
        return true;
    /* Opening a file can refresh what a network file system had cached of its status. */
    look_at(walk->directory, name, look);
    return fact_learn(walk->check->memo, walk->directory, name, look, is);
}

static bool is_under_absence(struct walk *walk, const struct fact *fact) {
    return fact->answer == ANSWER_ABSENT && fact->kind == FACT_ABSENT &&
           lies_under_absence(walk, fact->path);
}

static enum check_status check_alone(struct walk *walk, struct fact *was, bool has_twin) {
    if (is_under_absence(walk, was))
        return accept(walk, was);
    const char *name = name_of(walk, was->path, false);
    struct look look;
    (was->asks & ASKS_OF_ENTRY ? look_at : look_through)(walk->directory, name, &look);
    uint64_t stamp = fact_stamp(was->asks, &look);
    bool is_counted = count_stamp(walk, was->path, stamp, was->stamp, &look.target);
    if (is_counted && (stamp == was->stamp || walk->assumes)) {
        was->node = node_of(&look.target);
        was->mtime_ns = (int64_t)((uint64_t)look.target.st_mtim.tv_sec * NS_PER_SECOND);
        return accept(walk, was);
    }
    struct fact is = {.path = was->path, .asks = was->asks};
    if (!learn(walk, name, &look, &is))
        return fail(walk, was, CHANGE_ALTERED);
    if (is_counted) {
        walk->stale_count++;
        walk->may_remember &= is.stamp == stamp;
    } else if (fact_has_node(&is)) {
        uint64_t identity[] = {is.node, is.content.digest.low,
                               fact_has_content(&is) ? (uint64_t)is.mtime_ns : 0};
        add_to_sum(walk, was->path, hash_of(identity, sizeof identity, 0));
    }
    return compare(walk, was, &is, has_twin);
}

/* For a fact whose directory's stamp is stale, and is to vouch for it next time. */
static enum check_status check_covered(struct walk *walk, struct fact *was, bool has_twin) {
    walk->stale_count++;
    if (is_under_absence(walk, was))
        return accept(walk, was);
    const char *name = name_of(walk, was->path, false);
    struct fact is = {.path = was->path, .asks = was->asks};
    struct look look;
    look_at(walk->directory, name, &look);
    if (!learn(walk, name, &look, &is))
        return fail(walk, was, CHANGE_ALTERED);
    walk->may_remember &= fact_follows_name(&is) && !strchr(is.path, '/');
    return compare(walk, was, &is, has_twin);
}

static enum check_status take_as_stored(struct walk *walk, struct fact *was, bool has_twin) {
    (void)has_twin;
    return accept(walk, was);
}

static bool is_exempt(struct walk *walk, struct fact fact) {
    fact.path = name_of(walk, fact.path, true);
    return walk->check->is_exempt(&fact, walk->check->context);
}

static enum check_status check_each(struct walk *walk, struct bytes facts,
                                    enum check_status (*check)(struct walk *, struct fact *,
                                                               bool)) {
    struct reader reader = reader_of(facts);
    enum check_status status = HOLDS;
    while (status == HOLDS && reader_more(&reader)) {
        struct fact fact;
        bool has_twin;
        get_fact(&reader, &fact, &has_twin);
        if (reader.failed)
            status = FAILS;
        else if (walk->check->is_exempt && is_exempt(walk, fact))
            status = accept(walk, &(struct fact){.path = fact.path});
        else
            status = check(walk, &fact, has_twin);
    }
    return status;
}

static enum check_status check_under_directory(struct walk *walk, const struct group *group) {
    struct look look = {0};
    walk->path[walk->directory_length] = '\0';
    const char *name = walk->directory >= 0 ? "" : *walk->path ? walk->path : ".";
    stat_trusted(walk->check->memo, walk->directory, name, 0, &look.target, &look.target_stamp);
    uint64_t stamp = fact_stamp(ASK_STAT, &look);
    if (!count_stamp(walk, group->covered.data - 1, stamp, group->stamp, &look.target))
        return check_each(walk, group->covered, check_alone);
    if (stamp != group->stamp && !walk->assumes)
        return check_each(walk, group->covered, check_covered);
    return walk->aliases ? check_each(walk, group->covered, take_as_stored) : HOLDS;
}

static enum check_status check_group(struct walk *walk, const struct group *group) {
    int fd = walk->directory_length && group->open_count >= WORTH_OPENING
                 ? os_open_directory(walk->path)
                 : -1;
    walk->directory = fd >= 0 ? fd : AT_FDCWD;
    walk->absent_count = 0;
    enum check_status status = check_each(walk, group->open, check_alone);
    /* An absence that was seen before the directory is stamped says nothing of that stamp. */
    walk->absent_count = 0;
    if (status == HOLDS && group->covered.size)
        status = check_under_directory(walk, group);
    close_fd(&fd);
    return status;
}

static enum check_status check_all(struct walk *walk, struct aliases *aliases) {
    struct check *check = walk->check;
    struct reader reader = reader_of(walk->encoded);
    uint64_t expected_aliases = get_word(&reader);
    enum check_status status = reader.failed ? FAILS : HOLDS;
    walk->aliases = aliases;
    walk->sum = walk->stale_count = 0;
    walk->may_remember = true;
    while (status == HOLDS && reader_more(&reader)) {
        struct group group;
        bool sound =
            get_group(&reader, check->roots, &group, walk->path, PATH_MAX, &walk->directory_length);
        status = sound ? check_group(walk, &group) : FAILS;
    }
    /* A failure is looked into again too, so that the first change is the one that is named. */
    if (walk->assumes)
        return status == HOLDS && walk->sum == walk->remembered.sum ? HOLDS : ASSUMED_WRONGLY;
    if (status == HOLDS && aliases && aliases->sum != expected_aliases) {
        check->change = CHANGE_ALIASES;
        return FAILS;
    }
    return status;
}

bool facts_check(struct check *check, struct bytes encoded) {
    struct walk walk;
    walk.check = check;
    walk.encoded = encoded;
    walk.started_ns = clock_wall_ns();
    walk.key[1] = 0;
    enum check_status status = HOLDS;
    for (bool with_aliases = false;; with_aliases |= status == NEEDS_ALIASES) {
        check->change = CHANGE_NONE;
        check->path = NULL;
        check->by_outline = walk.assumes = false;
        status = check_all(&walk, with_aliases ? &(struct aliases){.arena = check->arena} : NULL);
        if (status == HOLDS || status == FAILS)
            break;
    }
    if (walk.assumes) {
        check->by_outline = walk.remembered.by_outline;
    } else if (status == HOLDS && walk.may_remember && walk.stale_count >= WORTH_REMEMBERING) {
        struct tally tally = {walk.sum, check->by_outline};
        memo_put(check->memo, MEMO_CHECKED, VARIABLE_BYTES(walk.key), &tally, sizeof tally);
    }
    return status == HOLDS;
}
