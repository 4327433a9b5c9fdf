#include "wrapper/observe/compiler/inference.h"

#include "wrapper/step/infer.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum { TEXT_LIMIT = 256 << 20, MOST_LINKS = 40 };

struct inference *inference_new(const struct step *step, struct bypass *bypass) {
    struct inference *inference = ARENA_NEW(step->arena, struct inference, 1);
    *inference = (struct inference){
        step, step->arena, recorder_new(step->arena, &step->store->memo, step->cwd, bypass),
        .bypass = bypass, .folders.arena = step->arena};
    folder_watch_note(&inference->folders, step->cwd);
    return inference;
}

bool inference_finish(struct inference *inference, bool succeeded, struct recording *recording) {
    if (inference->bypass->reason || !recorder_finish(inference->recorder, succeeded, recording))
        return false;
    FOR_FACTS (fact, recording) {
        const struct digest *relied_on =
            fact_has_content(fact) ? table_get(&inference->digests, VARIABLE_BYTES(fact->node))
                                   : NULL;
        if (relied_on && !digest_equal(*relied_on, fact->content.digest))
            return refuse(inference->bypass, REASON_INPUT_CHANGED, fact->path);
    }
    const char *moved = folder_watch_first_changed(&inference->folders, inference->started_ns);
    return !moved || refuse(inference->bypass, REASON_INPUT_CHANGED, moved);
}

bool inference_refuse(struct inference *inference, const char *subject) {
    return refuse(inference->bypass, REASON_NOT_PLAIN, subject);
}

void inference_expect_output(struct inference *inference, const char *path,
                             const struct stat *before) {
    uint64_t node = node_of(before);
    table_put(inference->arena, &inference->outputs, bytes_of(path_name(path)), (void *)path);
    if (before->st_mode)
        table_put(inference->arena, &inference->outputs, VARIABLE_BYTES(node), (void *)path);
}

static bool is_no_output(struct inference *inference, uint64_t node) {
    const char *output = table_get(&inference->outputs, VARIABLE_BYTES(node));
    return !output || refuse(inference->bypass, REASON_ODD_OUTPUT, output);
}

mode_t inference_ask(struct inference *inference, const char *path, unsigned asks) {
    const char *output = table_get(&inference->outputs, bytes_of(path_name(path)));
    if (output &&
        same_file_at(path_parent(inference->arena, path), path_parent(inference->arena, output)))
        refuse(inference->bypass, REASON_ODD_OUTPUT, output);
    const char *in_cwd = after_prefix(path, BAZEL_PWD "/");
    path = in_cwd && *in_cwd ? in_cwd : path;
    mode_t mode = record_ask(inference->recorder, path, asks, true);
    if (inference->started_ns && asks && mode)
        folder_watch_add(&inference->folders, path, true);
    else if (!inference->started_ns && mode)
        folder_watch_note(&inference->folders, path);
    return mode;
}

void inference_check_absence(struct inference *inference, const char *path) {
    if (inference->started_ns && !inference_ask(inference, path, 0))
        folder_watch_add(&inference->folders, path, false);
}

bool inference_trusts(struct inference *inference, const char *path, const struct look *look) {
    int64_t started = inference->started_ns;
    return !started || (is_settled(&look->entry, started) && is_settled(&look->target, started)) ||
           refuse(inference->bypass, REASON_INPUT_CHANGED, path);
}

bool inference_read(struct inference *inference, const char *path) {
    struct look look;
    mode_t mode = inference_ask(inference, path, 0);
    inference_ask(inference, path, S_ISDIR(mode) ? ASK_STAT : ASK_READ | ASK_VERBATIM);
    if (!mode || S_ISDIR(mode))
        return true;
    look_at(AT_FDCWD, path, &look);
    if (is_null_device(&look.target))
        return true;
    if (!S_ISREG(mode) || (matches_any(path, "/proc/* /sys/*") && !path_below(path, BAZEL_PWD)))
        return refuse(inference->bypass, REASON_SPECIAL_FILE, path);
    return is_no_output(inference, node_of(&look.target)) &&
           inference_trusts(inference, path, &look);
}

bool inference_text(struct inference *inference, struct arena *arena, const char *path,
                    struct bytes *text) {
    struct stat status;
    size_t size = 0;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool fits = fd >= 0 && status.st_size < TEXT_LIMIT;
    /* One byte more than expected shows up files whose size is not their length. */
    char *data = fits ? arena_alloc(arena, (size_t)status.st_size + 2) : NULL;
    bool done = fits && read_at(fd, data, (size_t)status.st_size + 1, 0, &size) &&
                size == (size_t)status.st_size;
    close_fd(&fd);
    if (!done)
        return false;
    *text = (struct bytes){data, size};
    uint64_t node = node_of(&status);
    struct digest *digest = ARENA_NEW(inference->arena, struct digest, 1);
    *digest = digest_of(*text, 0);
    if (!table_get(&inference->digests, VARIABLE_BYTES(node)))
        table_put(inference->arena, &inference->digests, VARIABLE_BYTES(node), digest);
    return is_no_output(inference, node);
}

/* `folder` has no link in it. */
static const char *step_into(struct arena *arena, const char *folder, const char *name) {
    if (!strcmp(name, "..") && !matches_any(path_name(folder), ". .."))
        return path_parent(arena, folder);
    return strcmp(folder, ".") != 0 ? path_join(arena, folder, name) : name;
}

const char *inference_resolve(struct inference *inference, const char *base, const char *path,
                              unsigned asks) {
    struct arena *arena = inference->arena;
    const char *at = *path == '/' ? "/" : base;
    char target[PATH_MAX];
    for (int links = 0; *(path += strspn(path, "/")) && links < MOST_LINKS;) {
        const char *name = arena_copy(arena, path, strcspn(path, "/"));
        path += strlen(name);
        if (!strcmp(name, "."))
            continue;
        const char *next = step_into(arena, at, name);
        bool is_named = strcmp(name, "..") != 0;
        bool is_link = is_named && record_readlink(inference->recorder, next);
        if (!inference->started_ns)
            folder_watch_note(&inference->folders, next);
        else if (is_link)
            folder_watch_add(&inference->folders, next, true);
        if (is_named && asks)
            record_ask(inference->recorder, next, asks, true);
        ssize_t size = is_link ? readlink(next, target, sizeof target) : 0;
        if (size <= 0) {
            at = next;
            continue;
        }
        links++;
        path = arena_concat(arena, arena_copy(arena, target, (size_t)size), path);
        at = *path == '/' ? "/" : at;
    }
    return at;
}
