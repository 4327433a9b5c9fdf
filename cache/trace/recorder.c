#include "cache/trace/access.h"

#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MOST_PATHS = 1000 * 1000 };

struct recorder *recorder_new(struct arena *arena, struct memo *memo, const char *cwd,
                              struct bypass *bypass) {
    struct recorder *recorder = ARENA_NEW(arena, struct recorder, 1);
    *recorder = (struct recorder){.arena = arena, .memo = memo, .cwd = cwd, .bypass = bypass};
    return recorder;
}

void recorder_expect_output(struct recorder *recorder, const char *path) {
    recorder->output = path;
}

static uint64_t state_of(int error, const struct stat *status) {
    if (error)
        return (uint64_t)error;
    return S_ISREG(status->st_mode) || S_ISLNK(status->st_mode) ? stamp_of(status)
                                                                : node_of(status);
}

uint64_t touch_state(const struct look *look) {
    return state_of(look->entry_error, &look->entry) * 3 +
           state_of(look->target_error, &look->target);
}

/* `*look` is filled in only for a new touch, which `*is_new` tells. */
static struct touch *find_touch(struct recorder *recorder, const char *path, struct look *look,
                                bool *is_new) {
    struct touch *touch = table_get(&recorder->by_path, bytes_of(path));
    recorder->calls++;
    if ((*is_new = !touch)) {
        look_at(AT_FDCWD, path, look);
        touch = ARENA_NEW(recorder->arena, struct touch, 1);
        *touch = (struct touch){.path = arena_string(recorder->arena, path),
                                .is_link = S_ISLNK(look->entry.st_mode),
                                .mode = look->target.st_mode,
                                .state = touch_state(look),
                                .first_seen = recorder->calls};
        table_put(recorder->arena, &recorder->by_path, bytes_of(path), touch);
        *ARENA_PUSH(recorder->arena, recorder->touches, recorder->count) = touch;
        if (recorder->count > MOST_PATHS)
            refuse(recorder->bypass, REASON_FACTS, NULL);
    }
    return touch;
}

static struct touch *look_again(struct recorder *recorder, const char *path, struct look *look) {
    bool is_new;
    struct touch *touch = find_touch(recorder, path, look, &is_new);
    if (!is_new)
        look_at(AT_FDCWD, path, look);
    return touch;
}

static void learn_now(struct recorder *recorder, struct touch *touch, const struct look *look,
                      unsigned asks) {
    struct fact *fact = ARENA_NEW(recorder->arena, struct fact, 1);
    *fact = (struct fact){.path = touch->path, .asks = asks};
    if (!fact_learn(recorder->memo, AT_FDCWD, touch->path, look, fact))
        refuse(recorder->bypass, REASON_UNREADABLE, touch->path);
    if (touch->early && !digest_equal(touch->early->content.digest, fact->content.digest))
        refuse(recorder->bypass, REASON_INPUT_CHANGED, touch->path);
    touch->early = fact;
}

mode_t record_ask(struct recorder *recorder, const char *path, unsigned asks, bool trusted) {
    struct look look;
    bool is_new;
    if (trusted && absence_is_covered(recorder, path))
        return 0;
    struct touch *touch = find_touch(recorder, path, &look, &is_new);
    if (touch->write)
        return 0;
    if (!trusted && (asks & (ASK_STAT | ASK_LSTAT)) && S_ISREG(touch->mode))
        asks |= ASK_TIME;
    /* A stamp may not show a change to a file, and would not tell our own from others' changes to a
     * directory. */
    if ((asks & ~touch->asks & ASK_READ) && (S_ISREG(touch->mode) || S_ISDIR(touch->mode))) {
        if (!is_new)
            look_at(AT_FDCWD, path, &look);
        if (S_ISDIR(touch->mode) ||
            !stamp_shows_changes(recorder->memo, path, &look.target, look.target_stamp))
            learn_now(recorder, touch, &look, ASK_READ);
    }
    touch->asks |= asks;
    touch->untrusted |= !trusted;
    return touch->mode;
}

bool record_readlink(struct recorder *recorder, const char *path) {
    struct look look;
    bool is_new;
    struct touch *touch = find_touch(recorder, path, &look, &is_new);
    touch->asks |= touch->write ? 0 : ASK_READLINK;
    return touch->is_link;
}

/* `asks` are those that the change itself implies. */
static void begin_writing(struct recorder *recorder, struct touch *touch, const struct look *look,
                          unsigned asks, bool trusted) {
    if (S_ISLNK(look->entry.st_mode))
        refuse(recorder->bypass, REASON_ODD_OUTPUT, touch->path);
    else if (touch->state != touch_state(look))
        refuse(recorder->bypass, REASON_INPUT_CHANGED, touch->path);
    bool depends = asks || (touch->asks & ASK_READ) || (touch->asks && touch->untrusted);
    if (depends)
        learn_now(recorder, touch, look, touch->asks | asks);
    touch->untrusted |= !trusted;
    touch->write = ARENA_NEW(recorder->arena, struct writing, 1);
    *touch->write =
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
    struct touch *touch = look_again(recorder, path, &look);
    if (touch->write || !open_would_write(recorder, path, &look, flags))
        return;
    unsigned asks = flags & O_EXCL ? (trusted ? 0 : ASK_LSTAT) : flags & O_TRUNC ? 0 : ASK_READ;
    begin_writing(recorder, touch, &look, asks, trusted);
    touch->write->unique = flags & O_EXCL;
    /* The way of binutils: look at the output, unlink it unless it is empty, and create it. */
    touch->write->clears = trusted && (touch->asks & ASK_STAT) && (flags & O_ACCMODE) == O_RDWR;
}

static void replace_entry(struct recorder *recorder, struct touch *touch, const struct look *look,
                          unsigned asks, bool trusted) {
    if (!touch->write) {
        if (look->entry.st_mode && !S_ISREG(look->entry.st_mode))
            refuse(recorder->bypass, REASON_ODD_OUTPUT, touch->path);
        if (!directory_allows(recorder, touch->path))
            return;
        begin_writing(recorder, touch, look, asks, trusted);
    }
    touch->write->replaced = true;
}

void record_remove(struct recorder *recorder, const char *path, bool trusted) {
    struct look look;
    struct touch *touch = look_again(recorder, path, &look);
    if (look.entry_error)
        record_ask(recorder, path, ASK_LSTAT, trusted);
    else
        replace_entry(recorder, touch, &look, trusted ? 0 : ASK_LSTAT, trusted);
}

void record_rename(struct recorder *recorder, const char *from, const char *to, bool trusted) {
    struct look look;
    struct touch *source = look_again(recorder, from, &look);
    if (look.entry_error) {
        record_ask(recorder, from, ASK_LSTAT, trusted);
        return;
    }
    if (!source->write || !S_ISREG(look.entry.st_mode))
        refuse(recorder->bypass, REASON_SYSTEM_CALL, "rename of a file that it did not write");
    else
        source->write->replaced = true;
    struct touch *target = look_again(recorder, to, &look);
    replace_entry(recorder, target, &look, 0, trusted);
}

void record_mkdir(struct recorder *recorder, const char *path, bool scratch) {
    struct look look;
    struct touch *touch = look_again(recorder, path, &look);
    if (touch->write)
        return;
    if (look.entry_error != ENOENT) {
        record_ask(recorder, path, ASK_LSTAT, true);
    } else if (directory_allows(recorder, path)) {
        begin_writing(recorder, touch, &look, ASK_LSTAT, true);
        touch->write->unique = true;
        touch->write->scratch = scratch;
    }
}

void record_change(struct recorder *recorder, const char *path) {
    struct look look;
    const struct touch *touch = look_again(recorder, path, &look);
    if (look.target_error || is_null_device(&look.target))
        record_ask(recorder, path, ASK_STAT, true);
    else if (!touch->write)
        refuse(recorder->bypass, REASON_SYSTEM_CALL,
               arena_concat(recorder->arena, "a change to ", path));
}

void recorder_undo(const struct recorder *recorder) {
    for (size_t i = recorder->count; i--;) {
        const struct touch *touch = recorder->touches[i];
        const struct writing *write = touch->write;
        struct stat now;
        if (!write || lstat(touch->path, &now) != 0 || !S_ISREG(now.st_mode))
            continue;
        bool is_input = write->depends && fact_has_content(touch->early);
        if (!is_input && stamp_of(&now) != stamp_of(&write->before))
            unlink(touch->path);
    }
}
