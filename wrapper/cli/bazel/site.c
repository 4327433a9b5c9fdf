#include "wrapper/cli/bazel/site.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <dirent.h>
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

bool site_find(struct arena *arena, const char *start, struct site *site) {
    char real[PATH_MAX];
    *site = (struct site){.arena = arena, .record = {"", {0}, {0}, "", "", "", ""}};
    if (!realpath(arena_concat(arena, start, *start ? "/." : ""), real))
        return site_fail(site, start);
    const char *folder = arena_string(arena, real);
    for (; !is_workspace(arena, folder); folder = path_parent(arena, folder)) {
        if (!strcmp(folder, "/")) {
            site->problem = arena_format(arena,
                                         "%s is not in a Bazel workspace: there is no MODULE.bazel "
                                         "or WORKSPACE there or above it",
                                         real);
            return false;
        }
    }
    site->workspace = folder;
    site->folder = path_join(arena, folder, ".ccshim");
    return true;
}

const char *site_file(const struct site *site, const char *name) {
    return path_join(site->arena, site->folder, name);
}

bool site_fail(struct site *site, const char *path) {
    int error = errno;
    site->problem = arena_format(site->arena, "%s: %s", path,
                                 error == EINVAL ? "not a regular file" : strerror(error));
    errno = error;
    return false;
}

void site_lock(const struct site *site) {
    int fd = open(site->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (fd >= 0 && flock(fd, LOCK_EX) != 0 && errno == EINTR)
        continue;
}

bool site_load_record(struct site *site) {
    const char *path = site_file(site, "record");
    struct site_record record;
    struct bytes content;
    if (!read_file(site->arena, path, RECORD_LIMIT, &content))
        return site_fail(site, path);
    struct reader reader = reader_of(content);
    uint64_t version = get_number(&reader);
    record.program = get_string(&reader);
    record.variables = get_strvec(site->arena, &reader);
    record.import.added_line = get_number(&reader);
    record.import.created_file = get_number(&reader);
    record.import.added_breaks = get_number(&reader);
    record.survey = get_string(&reader);
    record.toolchain = get_string(&reader);
    record.unwatched = get_string(&reader);
    record.nonce = get_string(&reader);
    if (reader.failed || version != RECORD_VERSION) {
        site->problem = arena_format(
            site->arena, "%s is damaged or from another version; run `ccshim bazel-init`", path);
        errno = EILSEQ;
        return false;
    }
    site->record = record;
    return true;
}

bool site_save_record(struct site *site) {
    const struct site_record *record = &site->record;
    struct buffer content = {.arena = site->arena};
    put_number(&content, RECORD_VERSION);
    put_string(&content, record->program);
    put_strvec(&content, record->variables);
    put_number(&content, record->import.added_line);
    put_number(&content, record->import.created_file);
    put_number(&content, record->import.added_breaks);
    put_string(&content, record->survey);
    put_string(&content, record->toolchain);
    put_string(&content, record->unwatched);
    put_string(&content, record->nonce);
    return site_write(site, "record", buffer_bytes(&content), 0600);
}

bool site_write(struct site *site, const char *name, struct bytes content, mode_t mode) {
    const char *path = site_file(site, name), *temporary;
    struct bytes present;
    struct stat status;
    if (lstat(path, &status) == 0 && (status.st_mode & S_IRWXU) == (mode & S_IRWXU) &&
        !(status.st_mode & ~mode & (S_IRWXG | S_IRWXO)) &&
        read_file(site->arena, path, content.size, &present) && present.size == content.size &&
        (!content.size || !memcmp(present.data, content.data, content.size)))
        return true;
    if (!make_directories(site->arena, path_parent(site->arena, path)))
        return site_fail(site, path);
    int fd = create_unique(site->arena, site_file(site, "unfinished-"), mode, &temporary);
    if (fd < 0)
        return site_fail(site, path);
    bool written = write_all(fd, content.data, content.size);
    close_fd(&fd);
    if (written && rename(temporary, path) == 0)
        return true;
    site_fail(site, path);
    unlink(temporary);
    return false;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

bool site_list(struct site *site, const char *patterns, const char *except, struct strvec *paths) {
    *paths = (struct strvec){0};
    DIR *folder = opendir(site->folder);
    if (!folder)
        return site_fail(site, site->folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (matches_any(entry->d_name, patterns) && !matches_any(entry->d_name, except))
            strvec_push(site->arena, paths, site_file(site, entry->d_name));
    closedir(folder);
    return true;
}

bool site_remove(struct site *site, const char *patterns, const char *except) {
    struct strvec paths;
    if (!site_list(site, patterns, except, &paths))
        return false;
    for (size_t i = 0; i < paths.count; i++)
        if (nftw(paths.items[i], remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0)
            return site_fail(site, paths.items[i]);
    return true;
}

const char *shell_word(struct arena *arena, const char *text) {
    struct buffer word = {.arena = arena};
    buffer_add_char(&word, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buffer_add_text(&word, "'\\'");
        buffer_add_char(&word, *text);
    }
    buffer_add_char(&word, '\'');
    return buffer_text(&word);
}
