#include "wrapper/cli/bazel/workspace.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { RECORD_VERSION = 1, RECORD_LIMIT = 4 << 20, OPEN_FOLDERS = 16 };

static bool is_workspace(struct arena *arena, const char *folder) {
    static const char *const marks[] = {"MODULE.bazel", "REPO.bazel", "WORKSPACE.bazel",
                                        "WORKSPACE"};
    struct stat status;
    for (size_t i = 0; i < COUNT(marks); i++)
        if (stat(path_join(arena, folder, marks[i]), &status) == 0 && !S_ISDIR(status.st_mode))
            return true;
    return false;
}

bool workspace_find(struct arena *arena, const char *start, struct workspace *ws) {
    char real[PATH_MAX];
    *ws = (struct workspace){
        .arena = arena, .record = {"", {0}, {0}, "", "", "", "", false, false, {0}}, .lock = -1};
    if (!realpath(arena_concat(arena, start, *start ? "/." : ""), real))
        return workspace_fail(ws, start);
    const char *folder = arena_string(arena, real);
    for (; !is_workspace(arena, folder); folder = path_parent(arena, folder)) {
        if (!strcmp(folder, "/")) {
            ws->problem = arena_format(arena,
                                       "%s is not in a Bazel workspace: there is no MODULE.bazel "
                                       "or WORKSPACE there or above it",
                                       real);
            return false;
        }
    }
    ws->root = folder;
    ws->folder = path_join(arena, folder, ".ccshim");
    return true;
}

const char *workspace_file(const struct workspace *ws, const char *name) {
    return path_join(ws->arena, ws->folder, name);
}

bool workspace_has(const struct workspace *ws, const char *name) {
    return access(workspace_file(ws, name), F_OK) == 0;
}

bool workspace_fail(struct workspace *ws, const char *path) {
    int error = errno;
    ws->problem = arena_format(ws->arena, "%s: %s", path,
                               error == EINVAL ? "not a regular file" : strerror(error));
    errno = error;
    return false;
}

void workspace_lock(struct workspace *ws) {
    ws->lock = open(ws->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (ws->lock >= 0 && flock(ws->lock, LOCK_EX) != 0 && errno == EINTR)
        continue;
}

void workspace_unlock(struct workspace *ws) {
    close_fd(&ws->lock);
}

bool workspace_load_record(struct workspace *ws) {
    const char *path = workspace_file(ws, "record");
    struct workspace_record record = {0};
    struct bytes content;
    if (!read_file(ws->arena, path, RECORD_LIMIT, &content)) {
        int error = errno;
        workspace_fail(ws, path);
        ws->problem = arena_concat(ws->arena, ws->problem, "; run `ccshim bazel-init`");
        errno = error;
        return false;
    }
    struct reader reader = reader_of(content);
    uint64_t version = get_number(&reader);
    record.program = get_string(&reader);
    record.variables = get_strvec(ws->arena, &reader);
    record.import.added_line = get_number(&reader);
    record.import.created_file = get_number(&reader);
    record.import.added_breaks = get_number(&reader);
    record.fingerprint = get_string(&reader);
    record.toolchain = get_string(&reader);
    record.untracked = get_string(&reader);
    record.nonce = get_string(&reader);
    if (reader_more(&reader)) {
        record.uses_hook = get_number(&reader);
        record.keeps_keys = get_number(&reader);
        record.compilers = get_strvec(ws->arena, &reader);
    }
    if (reader.failed || version != RECORD_VERSION) {
        ws->problem = arena_format(
            ws->arena, "%s is damaged or from another version; run `ccshim bazel-init`", path);
        errno = EILSEQ;
        return false;
    }
    ws->record = record;
    return true;
}

bool workspace_save_record(struct workspace *ws) {
    const struct workspace_record *record = &ws->record;
    struct buffer content = {.arena = ws->arena};
    put_number(&content, RECORD_VERSION);
    put_string(&content, record->program);
    put_strvec(&content, record->variables);
    put_number(&content, record->import.added_line);
    put_number(&content, record->import.created_file);
    put_number(&content, record->import.added_breaks);
    put_string(&content, record->fingerprint);
    put_string(&content, record->toolchain);
    put_string(&content, record->untracked);
    put_string(&content, record->nonce);
    put_number(&content, record->uses_hook);
    put_number(&content, record->keeps_keys);
    put_strvec(&content, record->compilers);
    return workspace_write(ws, "record", buffer_bytes(&content), 0600);
}

bool workspace_write(struct workspace *ws, const char *name, struct bytes content, mode_t mode) {
    const char *path = workspace_file(ws, name), *temporary;
    struct stat status;
    if (lstat(path, &status) == 0 && (status.st_mode & S_IRWXU) == (mode & S_IRWXU) &&
        !(status.st_mode & ~mode & (S_IRWXG | S_IRWXO)) && file_holds(ws->arena, path, content))
        return true;
    if (!make_directories(ws->arena, path_parent(ws->arena, path)))
        return workspace_fail(ws, path);
    int fd = create_unique(ws->arena, workspace_file(ws, "unfinished-"), mode, &temporary);
    if (fd < 0)
        return workspace_fail(ws, path);
    bool written = write_all(fd, content.data, content.size);
    /* It may fail where root has no say over owners, and the file is then no worse. */
    if (!current_user() && stat(ws->folder, &status) == 0)
        (void)!fchown(fd, status.st_uid, status.st_gid);
    close_fd(&fd);
    if (written && rename(temporary, path) == 0)
        return true;
    workspace_fail(ws, path);
    unlink(temporary);
    return false;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

bool workspace_list(struct workspace *ws, const char *patterns, const char *except,
                    struct strvec *paths) {
    *paths = (struct strvec){0};
    struct strvec names;
    if (!read_folder(ws->arena, ws->folder, patterns, &names))
        return workspace_fail(ws, ws->folder);
    for (size_t i = 0; i < names.count; i++)
        if (!matches_any(names.items[i], except))
            strvec_push(ws->arena, paths, workspace_file(ws, names.items[i]));
    return true;
}

bool workspace_remove(struct workspace *ws, const char *patterns, const char *except) {
    struct strvec paths;
    if (!workspace_list(ws, patterns, except, &paths))
        return false;
    for (size_t i = 0; i < paths.count; i++)
        if (nftw(paths.items[i], remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0)
            return workspace_fail(ws, paths.items[i]);
    return true;
}
