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

bool import_add(struct workspace *ws) {
    struct arena *arena = ws->arena;
    const char *path = path_join(arena, ws->root, ".bazelrc");
    struct bytes text = {"", 0};
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && !read_file(arena, path, SIZE_LIMIT, &text))
        return workspace_fail(ws, path);
    const char *ending = strstr(text.data, "\r\n") ? "\r\n" : "\n";
    const char *breaks = breaks_after(arena, text.data, ending);
    const char *addition = arena_format(arena, "%s%s%s", breaks, IMPORT_LINE, ending);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    bool written = fd >= 0 && write_all(fd, addition, strlen(addition));
    if (!written)
        workspace_fail(ws, path);
    if (!written && fd >= 0 && (exists ? ftruncate(fd, (off_t)text.size) : unlink(path)) != 0)
        ws->problem = arena_concat(arena, ws->problem, "; check its last line");
    close_fd(&fd);
    if (written)
        ws->record.import = (struct import_edit){true, !exists, strlen(breaks)};
    return written;
}

bool import_remove(struct workspace *ws, bool *removed) {
    const struct import_edit *edit = &ws->record.import;
    const char *path = path_join(ws->arena, ws->root, ".bazelrc");
    struct bytes text;
    size_t start, end;
    *removed = false;
    if (!read_file(ws->arena, path, SIZE_LIMIT, &text))
        return errno == ENOENT || workspace_fail(ws, path);
    if (!find_line(ws->arena, text, &start, &end))
        return true;
    *removed = true;
    size_t rest = text.size - end;
    if (!start && !rest && edit->created_file)
        return unlink(path) == 0 || workspace_fail(ws, path);
    /* Lines that were added since need those breaks. */
    for (uint64_t i = 0; !rest && i < edit->added_breaks; i++)
        start -= start && strchr("\r\n", text.data[start - 1]);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && lseek(fd, (off_t)start, SEEK_SET) >= 0 &&
                   write_all(fd, text.data + end, rest) &&
                   ftruncate(fd, (off_t)(start + rest)) == 0;
    close_fd(&fd);
    return written || workspace_fail(ws, path);
}
