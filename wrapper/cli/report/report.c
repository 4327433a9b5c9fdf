#include "wrapper/cli/report/report.h"

#include "cache/util/atomic_file.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/common/format.h"
#include "wrapper/cli/report/page.h"
#include "wrapper/print/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct table reasons_of_rules(const struct cli *cli) {
    struct arena *arena = cli->arena;
    const struct rules lists[] = {
        rules_built_in(arena, cli->settings, cli->call->rules, NULL, NULL), cli->call->rules};
    struct table reasons = {0};
    for (const struct rules *list = lists; list < lists + COUNT(lists); list++)
        for (size_t i = 0; i < list->count; i++)
            table_put(arena, &reasons, bytes_of(list->items[i].name),
                      (void *)rule_text(arena, &list->items[i], KEY_WHY));
    return reasons;
}

/* `ccshim report a.c` is an easy slip, since that is how `why` is used. */
static bool holds_something_else(const char *path) {
    char start[sizeof PAGE_START] = "";
    struct stat status;
    size_t got = 0;
    if (matches_any(path, "*.html *.htm"))
        return false;
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd >= 0)
        read_at(fd, start, sizeof start - 1, 0, &got);
    close_fd(&fd);
    return got && strcmp(start, PAGE_START) != 0;
}

/* `old` is the file that is there, or NULL. */
static bool replace_whole(struct arena *arena, const char *path, const struct stat *old,
                          struct bytes page) {
    struct atomic_file *file;
    if (old && access(path, W_OK) != 0)
        return false;
    int fd = atomic_file_begin(arena, path, old ? 0600 : 0666, &file);
    if (fd < 0)
        return false;
    if (old)
        fchmod(fd, old->st_mode & 0777);
    bool done = write_all(fd, page.data, page.size) && atomic_file_publish(file);
    atomic_file_end(file);
    close_fd(&fd);
    return done;
}

/* Fails with errno set. A link is followed, and a device or a pipe is written to. */
static bool save(struct arena *arena, const char *path, struct bytes page) {
    char real[PATH_MAX];
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT && replace_whole(arena, path, NULL, page);
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && realpath(path, real))
        return replace_whole(arena, real, &status, page);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd >= 0 && write_all(fd, page.data, page.size))
        return close(fd) == 0;
    close_fd(&fd);
    return false;
}

static bool is_standard_output(const char *path) {
    struct stat named, ours;
    return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &ours) == 0 && same_file(&named, &ours);
}

int cli_report(const struct cli *cli, struct strvec arguments) {
    struct arena *arena = cli->arena;
    if (!arguments.count || !*arguments.items[0]) {
        say(arena, "name the file to write; usage: ccshim report FILE.html");
        return 2;
    }
    const char *path = arguments.items[0], *dir = cli->settings->of[SETTING_DIR].text;
    bool to_stdout = is_standard_output(path);
    if (!to_stdout && holds_something_else(path)) {
        say(arena, "%s exists and is not an HTML page; name a file such as report.html", path);
        return 1;
    }
    if (!cli_can_read(cli, "journal"))
        return 1;
    struct history history = history_load(&cli->store->folder);
    struct table reasons = reasons_of_rules(cli);
    struct bytes page = page_render(arena, &history, dir, &reasons);
    if (!(to_stdout ? write_all(STDOUT_FILENO, page.data, page.size) : save(arena, path, page))) {
        say(arena, "cannot write %s: %s", path, strerror(errno));
        return 1;
    }
    if (!to_stdout)
        printf("Wrote %s: %s in %s.\n", printable(arena, path),
               format_amount(arena, history.whole.count, "step", "steps"),
               format_amount(arena, history.build_count, "build", "builds"));
    return 0;
}
