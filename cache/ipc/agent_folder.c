#include "cache/ipc/agent_folder.h"

#include "cache/ipc/agent_variables.h"
#include "cache/ipc/protocol.h"
#include "cache/util/files.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "cache/util/version.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LOCK_WAIT_MS = 2000, NAME_LENGTH = 16, FAILURES_LIMIT = 64 << 20 };

static bool is_private(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & 077);
}

struct folder agent_folder_find(struct arena *arena, const struct settings *settings, bool make) {
    const char *dir = settings->of[SETTING_DIR].text;
    const char *name = arena_format(arena, "agent-%lu", (unsigned long)geteuid());
    struct folder home = {.arena = arena, .path = path_join(arena, dir, name)};
    if (*dir && make && make_directories(arena, dir) && !os_is_network_folder(dir))
        mkdir(home.path, 0700);
    if (*dir && is_private(home.path))
        return home;
    home.path = arena_format(arena, "/tmp/ccshim-%s-%.*s", name, NAME_LENGTH,
                             cas_digest_hex(arena, cas_digest_of(bytes_of(dir))));
    if (make)
        mkdir(home.path, 0700);
    home.path = is_private(home.path) ? home.path : NULL;
    return home;
}

static const char *name_for(struct arena *arena, const struct settings *settings,
                            struct strvec variables, const char *suffix) {
    struct buffer text = {.arena = arena};
    put_string(&text, CCSHIM_VERSION);
    put_number(&text, PROTOCOL_VERSION);
    for (int id = SETTING_REMOTE; id < SETTING_COUNT; id++)
        put_string(&text, settings->of[id].text);
    put_strvec(&text, variables);
    const char *hex = cas_digest_hex(arena, cas_digest_of(buffer_bytes(&text)));
    return arena_concat(arena, arena_copy(arena, hex, NAME_LENGTH), suffix);
}

const char *agent_folder_socket_name(struct arena *arena, const struct settings *settings) {
    return name_for(arena, settings, agent_variables(arena, settings), SOCKET_SUFFIX);
}

const char *agent_folder_link_name(struct arena *arena, const struct settings *settings) {
    return name_for(arena, settings, (struct strvec){0},
                    agent_has_variables(settings) ? ".link" : SOCKET_SUFFIX);
}

void agent_folder_link(const struct folder *home, const struct settings *settings) {
    struct arena *arena = home->arena;
    if (!agent_has_variables(settings))
        return;
    const char *path = folder_file(home, agent_folder_link_name(arena, settings)),
               *temporary = unique_name(arena, path);
    if (symlink(agent_folder_socket_name(arena, settings), temporary) == 0 &&
        rename(temporary, path) != 0)
        unlink(temporary);
}

struct strvec agent_folder_list(const struct folder *home, const char *suffix) {
    struct strvec names = {0};
    if (home->path)
        read_folder(home->arena, home->path, arena_concat(home->arena, "*", suffix), &names);
    return names;
}

int agent_folder_lock(const struct folder *home) {
    return folder_lock(home, "lock", true, LOCK_WAIT_MS);
}

static bool use_address(int fd, const char *path, bool listens) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    if (strlen(path) >= sizeof address.sun_path)
        return false;
    memcpy(address.sun_path, path, strlen(path));
    return (listens ? bind : connect)(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

/* An address holds about a hundred bytes, so a longer path is reached from inside its folder. */
static bool use_from_inside(int fd, const struct folder *home, const char *name, bool listens) {
    int back = os_open_directory(".");
    bool done = back >= 0 && chdir(home->path) == 0 && use_address(fd, name, listens);
    int error = errno;
    done &= back >= 0 && fchdir(back) == 0;
    close_fd(&back);
    errno = error;
    return done;
}

static int open_socket(const struct folder *home, const char *name, bool listens) {
    errno = ENOENT;
    int fd = home->path ? socket(AF_UNIX, SOCK_STREAM, 0) : -1;
    if (fd < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0 ||
        !(use_address(fd, folder_file(home, name), listens) ||
          (errno == ENAMETOOLONG && use_from_inside(fd, home, name, listens))))
        close_fd(&fd);
    return fd;
}

bool peer_is_owner(int socket) {
#ifdef SO_PEERCRED
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
#else
    uid_t user;
    gid_t group;
    return getpeereid(socket, &user, &group) == 0 && user == geteuid();
#endif
}

int agent_folder_connect(const struct folder *home, const char *name) {
    int fd = open_socket(home, name, false);
    if (fd >= 0 && !peer_is_owner(fd)) {
        errno = EPERM;
        close_fd(&fd);
    }
    return fd;
}

int agent_folder_listen(const struct folder *home, const char *name) {
    unlink(folder_file(home, name));
    int fd = open_socket(home, name, true);
    if (fd >= 0 && (chmod(folder_file(home, name), 0600) != 0 || listen(fd, SOMAXCONN) != 0))
        close_fd(&fd);
    return fd;
}

int agent_folder_scratch(const struct folder *home) {
    struct arena *arena = home->arena;
    const char *path;
    int fd = home->path ? create_unique(arena, folder_file(home, "scratch-"), 0600, &path) : -1;
    if (fd < 0)
        fd = create_unique(arena, arena_concat(arena, temporary_directory(), "/ccshim-"), 0600,
                           &path);
    if (fd >= 0)
        unlink(path);
    return fd;
}

struct strvec agent_folder_take_failures(const struct folder *home) {
    struct strvec failures = {0}, debts = agent_folder_list(home, OWED_SUFFIX);
    struct bytes text;
    if (read_file(home->arena, folder_file(home, FAILED_FILE), FAILURES_LIMIT, &text) &&
        text.size) {
        failures =
            strvec_split(home->arena, arena_copy(home->arena, text.data, text.size - 1), '\n');
        unlink(folder_file(home, FAILED_FILE));
    }
    for (size_t i = 0; i < debts.count; i++) {
        int lock = folder_lock(home, debts.items[i], false, 0);
        if (lock >= 0 && unlink(folder_file(home, debts.items[i])) == 0)
            strvec_push(home->arena, &failures, "the agent ended with uploads still in its queue");
        close_fd(&lock);
    }
    return failures;
}
