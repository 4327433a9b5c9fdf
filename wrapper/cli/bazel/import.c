#include "wrapper/cli/bazel/import.h"

#include "cache/config/ini_file.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { SIZE_LIMIT = 16 << 20 };

/* From its first byte to just past its line ending. */
static bool find_line(struct arena *arena, struct bytes text, size_t *start, size_t *end) {
    for (*start = 0; *start < text.size; *start = *end) {
        const char *line = text.data + *start, *newline = memchr(line, '\n', text.size - *start);
        *end = newline ? (size_t)(newline + 1 - text.data) : text.size;
        if (!strcmp(ini_trim(arena, arena_copy(arena, line, *end - *start)), IMPORT_LINE))
            return true;
    }
    return false;
}

/* Ends the last line, and then any continuation that it asks for. */
static const char *breaks_after(struct arena *arena, const char *text, const char *ending) {
    const char *breaks = *text && !has_suffix(text, "\n") ? ending : "";
    const char *ended = arena_concat(arena, text, breaks);
    bool continues = has_suffix(ended, "\\\n") || has_suffix(ended, "\\\r\n");
    return arena_concat(arena, breaks, continues ? ending : "");
}

bool import_add(struct site *site) {
    struct arena *arena = site->arena;
    const char *path = path_join(arena, site->workspace, ".bazelrc");
    struct bytes text = {"", 0};
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && !read_file(arena, path, SIZE_LIMIT, &text))
        return site_fail(site, path);
    const char *ending = strstr(text.data, "\r\n") ? "\r\n" : "\n";
    const char *breaks = breaks_after(arena, text.data, ending);
    const char *addition = arena_format(arena, "%s%s%s", breaks, IMPORT_LINE, ending);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    bool written = fd >= 0 && write_all(fd, addition, strlen(addition));
    if (!written)
        site_fail(site, path);
    if (!written && fd >= 0 && (exists ? ftruncate(fd, (off_t)text.size) : unlink(path)) != 0)
        site->problem = arena_concat(arena, site->problem, "; check its last line");
    close_fd(&fd);
    if (written)
        site->record.import = (struct import_edit){true, !exists, strlen(breaks)};
    return written;
}

bool import_remove(struct site *site, bool *removed) {
    const struct import_edit *edit = &site->record.import;
    const char *path = path_join(site->arena, site->workspace, ".bazelrc");
    struct bytes text;
    size_t start, end;
    *removed = false;
    if (!read_file(site->arena, path, SIZE_LIMIT, &text))
        return errno == ENOENT || site_fail(site, path);
    if (!find_line(site->arena, text, &start, &end))
        return true;
    *removed = true;
    size_t rest = text.size - end;
    if (!start && !rest && edit->created_file)
        return unlink(path) == 0 || site_fail(site, path);
    /* Lines that were added since need those breaks. */
    for (uint64_t i = 0; !rest && i < edit->added_breaks; i++)
        start -= start && strchr("\r\n", text.data[start - 1]);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && lseek(fd, (off_t)start, SEEK_SET) >= 0 &&
                   write_all(fd, text.data + end, rest) &&
                   ftruncate(fd, (off_t)(start + rest)) == 0;
    close_fd(&fd);
    return written || site_fail(site, path);
}
