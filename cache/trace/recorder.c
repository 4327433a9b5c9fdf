#include "cache/trace/access.h"

#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MOST_PATHS = 1000 * 1000 };

static const struct look look_of_absence = {.entry_error = ENOENT, .target_error = ENOENT};

struct recorder *recorder_new(struct arena *arena, struct memo *memo, const char *cwd,
                              struct bypass *bypass) {
    struct recorder *recorder = ARENA_NEW(arena, struct recorder, 1);
    *recorder = (struct recorder){.arena = arena, .memo = memo, .cwd = cwd, .bypass = bypass};
    return recorder;
}

void recorder_expect_output(struct recorder *recorder, const char *path) {
    recorder->output = path;
}

void recorder_hide_prefix(struct recorder *recorder, const char *prefix) {
    recorder->link_prefix = prefix;
}

bool recorder_learn(const struct recorder *recorder, const char *path, struct look look,
                    struct fact *fact) {
    look.link_prefix = recorder->link_prefix;
    return fact_learn(recorder->memo, AT_FDCWD, path, &look, fact);
}

static uint64_t state_of(int error, const struct stat *status) {
    if (error)
        return (uint64_t)error;
    return S_ISREG(status->st_mode) || S_ISLNK(status->st_mode) ? stamp_of(status)
                                                                : node_of(status);
}

uint64_t path_state(const struct look *look) {
    return state_of(look->entry_error, &look->entry) * 3 +
           state_of(look->target_error, &look->target);
}

static struct path_use *add_use(struct recorder *recorder, const char *path,
                                const struct look *look) {
    struct path_use *use = ARENA_NEW(recorder->arena, struct path_use, 1);
    *use = (struct path_use){.path = arena_string(recorder->arena, path),
                             .is_link = S_ISLNK(look->entry.st_mode),
                             .is_absent = look->entry_error == ENOENT,
                             .mode = look->target.st_mode,
                             .state = path_state(look),
                             .first_seen = recorder->calls};
    table_add(recorder->arena, &recorder->by_path, bytes_of(use->path), use);
    *ARENA_PUSH(recorder->arena, recorder->uses, recorder->count) = use;
    if (recorder_path_count(recorder) > MOST_PATHS)
        refuse(recorder->bypass, REASON_FACTS, NULL);
    return use;
}

static struct path_use *known_use(struct recorder *recorder, const char *path) {
    recorder->calls++;
    return table_get(&recorder->by_path, bytes_of(path));
}

/* `*look` is filled in only for a path that is used for the first time, which `*is_new` tells. */
static struct path_use *find_use(struct recorder *recorder, const char *path, struct look *look,
                                 bool *is_new) {
    struct path_use *use = known_use(recorder, path);
    if (!(*is_new = !use))
        return use;
    look_at(AT_FDCWD, path, look);
    return add_use(recorder, path, look);
}

/* For a path that the step is about to change. */
static struct path_use *look_again(struct recorder *recorder, const char *path, struct look *look) {
    bool is_new;
    listings_expect_write(recorder, path);
    struct path_use *use = find_use(recorder, path, look, &is_new);
    if (!is_new)
        look_at(AT_FDCWD, path, look);
    return use;
}

static void learn_now(struct recorder *recorder, struct path_use *use, const struct look *look,
                      unsigned asks) {
    struct fact *fact = ARENA_NEW(recorder->arena, struct fact, 1);
    *fact = (struct fact){.path = use->path, .asks = asks};
    if (!recorder_learn(recorder, use->path, *look, fact))
        refuse(recorder->bypass, REASON_UNREADABLE, use->path);
    if (use->early && !digest_equal(use->early->content.digest, fact->content.digest))
        refuse(recorder->bypass, REASON_INPUT_CHANGED, use->path);
    use->early = fact;
}

mode_t record_ask(struct recorder *recorder, const char *path, unsigned asks, bool trusted) {
    struct look look;
    bool is_new;
    if (trusted && absence_is_covered(recorder, path))
        return 0;
    struct path_use *use = find_use(recorder, path, &look, &is_new);
    if (use->write)
        return 0;
    if (!trusted && (asks & (ASK_STAT | ASK_LSTAT)) && S_ISREG(use->mode))
        asks |= ASK_TIME;
    /* A stamp may not show a change to a file, and would not tell our own from others' changes to a
     * directory. */
    if ((asks & ~use->asks & ASK_READ) && (S_ISREG(use->mode) || S_ISDIR(use->mode))) {
        if (!is_new)
            look_at(AT_FDCWD, path, &look);
        if (S_ISDIR(use->mode) ||
            !stamp_shows_changes(recorder->memo, path, &look.target, look.target_stamp))
            learn_now(recorder, use, &look, ASK_READ);
    }
    use->asks |= asks;
    use->untrusted |= !trusted;
    return use->mode;
}

bool record_readlink(struct recorder *recorder, const char *path) {
    struct look look;
    bool is_new;
    struct path_use *use = find_use(recorder, path, &look, &is_new);
    use->asks |= use->write ? 0 : ASK_READLINK;
    return use->is_link;
}

struct path_use *recorder_add_absence(struct recorder *recorder, const char *path, unsigned asks,
                                      bool by_list) {
    struct path_use *use = known_use(recorder, path);
    use = use ? use : add_use(recorder, path, &look_of_absence);
    use->asks |= use->write ? 0 : asks;
    use->is_unlisted |= by_list;
    return use;
}

void record_absence(struct recorder *recorder, const char *path, unsigned asks, bool by_list) {
    if (!by_list)
        listings_count_absence(recorder, path);
    if (absence_is_covered(recorder, path))
        return;
    struct path_use *use = recorder_add_absence(recorder, path, asks, by_list);
    if (by_list)
        siblings_begin(recorder, use);
}

void recorder_note_entry(struct recorder *recorder, const char *path, const struct stat *entry) {
    struct look look = {.entry = *entry, .target = *entry};
    if (known_use(recorder, path))
        return;
    if (S_ISLNK(entry->st_mode))
        look_at(AT_FDCWD, path, &look);
    look.entry = *entry;
    look.entry_error = 0;
    add_use(recorder, path, &look);
}

/* `asks` are those that the change itself implies. */
static void begin_writing(struct recorder *recorder, struct path_use *use, const struct look *look,
                          unsigned asks, bool trusted) {
    if (S_ISLNK(look->entry.st_mode))
        refuse(recorder->bypass, REASON_ODD_OUTPUT, use->path);
    else if (use->state != path_state(look))
        refuse(recorder->bypass, REASON_INPUT_CHANGED, use->path);
    bool depends = asks || (use->asks & ASK_READ) || (use->asks && use->untrusted);
    if (depends)
        learn_now(recorder, use, look, use->asks | asks);
    use->untrusted |= !trusted;
    use->write = ARENA_NEW(recorder->arena, struct writing, 1);
    *use->write =
        (struct writing){.before = look->entry, .started = recorder->calls, .depends = depends};
}

/* If the directory forbids it the call will fail, and the reason why is the fact. */
static bool directory_allows(struct recorder *recorder, const char *path) {
    const char *parent = path_parent(recorder->arena, path);
    if (access(arena_concat(recorder->arena, parent, "/."), W_OK) == 0)
        return true;
    record_ask(recorder, parent, ASK_STAT | ASK_CAN_WRITE | ASK_CAN_RUN, true);
    record_ask(recorder, path, ASK_LSTAT, true);
    return false;
}

static bool open_would_write(struct recorder *recorder, const char *path, const struct look *look,
                             int flags) {
    if (look->entry_error == ENOENT && (flags & O_CREAT))
        return directory_allows(recorder, path);
    if (look->target_error == ENOENT && (flags & O_CREAT) && !(flags & O_EXCL))
        return true;
    mode_t mode = look->target.st_mode;
    if (S_ISREG(mode) && !(flags & O_EXCL) && access(path, W_OK) == 0)
        return true;
    if (mode && !S_ISREG(mode) && !S_ISDIR(mode) && !is_null_device(&look->target))
        refuse(recorder->bypass, REASON_SPECIAL_FILE, arena_string(recorder->arena, path));
    record_ask(recorder, path, ASK_STAT | ASK_LSTAT | ASK_CAN_WRITE, true);
    return false;
}

void record_write(struct recorder *recorder, const char *path, int flags, bool trusted) {
    struct look look;
    struct path_use *use = look_again(recorder, path, &look);
    if (use->write || !open_would_write(recorder, path, &look, flags))
        return;
    unsigned asks = flags & O_EXCL ? (trusted ? 0 : ASK_LSTAT) : flags & O_TRUNC ? 0 : ASK_READ;
    begin_writing(recorder, use, &look, asks, trusted);
    use->write->unique = flags & O_EXCL;
    /* The way of binutils: look at the output, unlink it unless it is empty, and create it. */
    use->write->clears = trusted && (use->asks & ASK_STAT) && (flags & O_ACCMODE) == O_RDWR;
}

static void replace_entry(struct recorder *recorder, struct path_use *use, const struct look *look,
                          unsigned asks, bool trusted) {
    if (!use->write) {
        if (look->entry.st_mode && !S_ISREG(look->entry.st_mode))
            refuse(recorder->bypass, REASON_ODD_OUTPUT, use->path);
        if (!directory_allows(recorder, use->path))
            return;
        begin_writing(recorder, use, look, asks, trusted);
    }
    use->write->replaced = true;
}

void record_remove(struct recorder *recorder, const char *path, bool trusted) {
    struct look look;
    struct path_use *use = look_again(recorder, path, &look);
    if (look.entry_error)
        record_ask(recorder, path, ASK_LSTAT, trusted);
    else
        replace_entry(recorder, use, &look, trusted ? 0 : ASK_LSTAT, trusted);
}

void record_rename(struct recorder *recorder, const char *from, const char *to, bool trusted) {
    struct look look;
    struct path_use *source = look_again(recorder, from, &look);
    /* The way of mold, which also changes what the old output's other names lead to. */
    bool reuses = trusted && !source->write && recorder->output && !strcmp(from, recorder->output);
    source->is_reused |= reuses;
    if (reuses && S_ISREG(look.entry.st_mode) && look.entry.st_nlink == 1)
        replace_entry(recorder, source, &look, 0, trusted);
    if (look.entry_error) {
        record_ask(recorder, from, ASK_LSTAT, trusted);
        return;
    }
    if (!source->write || !S_ISREG(look.entry.st_mode))
        refuse(recorder->bypass, REASON_SYSTEM_CALL, "rename of a file that it did not write");
    else
        source->write->replaced = true;
    struct path_use *target = look_again(recorder, to, &look);
    replace_entry(recorder, target, &look, 0, trusted);
    if (reuses && target->write)
        target->write->unique |= !target->write->before.st_mode;
}

void record_mkdir(struct recorder *recorder, const char *path, bool scratch) {
    struct look look;
    struct path_use *use = look_again(recorder, path, &look);
    if (use->write)
        return;
    if (look.entry_error != ENOENT) {
        record_ask(recorder, path, ASK_LSTAT, true);
    } else if (directory_allows(recorder, path)) {
        begin_writing(recorder, use, &look, ASK_LSTAT, true);
        use->write->unique = true;
        use->write->scratch = scratch;
    }
}

void record_change(struct recorder *recorder, const char *path) {
    struct look look;
    const struct path_use *use = look_again(recorder, path, &look);
    if (look.target_error || is_null_device(&look.target))
        record_ask(recorder, path, ASK_STAT, true);
    else if (!use->write)
        refuse(recorder->bypass, REASON_SYSTEM_CALL,
               arena_concat(recorder->arena, "a change to ", path));
}

void record_others_write(struct recorder *recorder, const char *path, bool unique, bool replaces) {
    struct look look;
    struct path_use *use = look_again(recorder, path, &look);
    if (use->write)
        return;
    if ((use->asks & ASK_READ) || use->untrusted)
        refuse(recorder->bypass, REASON_ODD_OUTPUT, use->path);
    use->write = ARENA_NEW(recorder->arena, struct writing, 1);
    *use->write =
        (struct writing){.started = recorder->calls, .unique = unique, .replaced = replaces};
}

static bool changes_an_input(const struct path_use *use) {
    return use->write && use->write->depends && fact_has_content(use->early);
}

bool recorder_can_undo(const struct recorder *recorder) {
    for (size_t i = 0; i < recorder->count; i++)
        if (changes_an_input(recorder->uses[i]))
            return false;
    return true;
}

void recorder_undo(const struct recorder *recorder) {
    for (size_t i = recorder->count; i--;) {
        const struct path_use *use = recorder->uses[i];
        const struct writing *write = use->write;
        struct stat now;
        if (!write || lstat(use->path, &now) != 0 || !S_ISREG(now.st_mode))
            continue;
        if (!changes_an_input(use) && stamp_of(&now) != stamp_of(&write->before))
            unlink(use->path);
    }
}
