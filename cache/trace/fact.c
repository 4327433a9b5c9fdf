#include "cache/trace/fact.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

static int look_once(int directory, const char *name, int flags, struct stat *status,
                     uint64_t *stamp) {
    *stamp = 0;
    int error = !*name                                                      ? ENOENT
                : stat_trusted(NULL, directory, name, flags, status, stamp) ? 0
                                                                            : errno;
    if (error)
        *status = (struct stat){0};
    return error;
}

static void look_at_entry(int directory, const char *name, int flags, struct look *look) {
    look->entry_error = look_once(directory, name, flags, &look->entry, &look->entry_stamp);
    look->link_prefix = NULL;
    look->target = look->entry;
    look->target_error = look->entry_error;
    look->target_stamp = look->entry_stamp;
}

void look_at(int directory, const char *name, struct look *look) {
    look_at_entry(directory, name, AT_SYMLINK_NOFOLLOW, look);
    if (S_ISLNK(look->entry.st_mode))
        look->target_error = look_once(directory, name, 0, &look->target, &look->target_stamp);
}

void look_through(int directory, const char *name, struct look *look) {
    look_at_entry(directory, name, 0, look);
}

/* The size of a file that is also read is left to its content, which may match by outline. */
static uint64_t describe(uint64_t answer, const struct stat *status, unsigned asks) {
    answer = hash_mix(answer, status->st_mode & S_IFMT);
    if (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode))
        answer = hash_mix(answer, (uint64_t)status->st_rdev);
    if (S_ISREG(status->st_mode) && (asks & (ASK_STAT | ASK_LSTAT))) {
        answer = hash_mix(answer, (status->st_mode & 0111) != 0);
        answer = hash_mix(answer, asks & ASK_READ ? 0 : (uint64_t)status->st_size);
    }
    return answer;
}

static bool may_be_module(const struct dirent *entry) {
    if (!strchr(entry->d_name, '.'))
        return entry->d_type != DT_REG && strcmp(entry->d_name, "__pycache__") != 0;
    return matches_any(entry->d_name, "*.py *.pyc *.pth") ||
           (has_suffix(entry->d_name, ".so") && !after_prefix(entry->d_name, "lib"));
}

static bool list_names(int directory, const char *name, unsigned asks, uint64_t *sum) {
    int fd = openat(directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    *sum = stream ? 0 : (uint64_t)errno;
    if (!stream) {
        close_fd(&fd);
        return errno == EACCES;
    }
    for (const struct dirent *entry; (entry = readdir(stream));)
        if ((asks & ASK_READ) || may_be_module(entry))
            *sum += hash_of(entry->d_name, strlen(entry->d_name), 0);
    closedir(stream);
    return true;
}

static uint64_t answer_entry(int directory, const char *name, const struct look *look,
                             unsigned asks) {
    uint64_t answer = hash_mix(0, (uint64_t)look->entry_error);
    if (S_ISLNK(look->entry.st_mode)) {
        char target[PATH_MAX];
        ssize_t size = readlinkat(directory, name, target, sizeof target);
        size_t length = size < 0 ? 0 : (size_t)size;
        size_t hidden = look->link_prefix ? strlen(look->link_prefix) : 0;
        if (hidden && (length <= hidden || memcmp(target, look->link_prefix, hidden) != 0))
            hidden = 0;
        return hash_of(target + hidden, length - hidden, answer) | 1;
    }
    return asks & ASK_LSTAT ? describe(answer, &look->entry, asks) : answer;
}

static uint64_t answer_access(uint64_t answer, int directory, const char *name, unsigned asks) {
    static const int modes[] = {R_OK, W_OK, X_OK};
    for (size_t i = 0; i < COUNT(modes); i++)
        if (asks & (ASK_CAN_READ << i))
            answer = hash_mix(answer, faccessat(directory, name, modes[i], 0) == 0);
    return answer;
}

static enum fact_kind kind_of(const struct look *look) {
    if (look->target_error)
        return FACT_ABSENT;
    return S_ISREG(look->target.st_mode)   ? FACT_FILE
           : S_ISDIR(look->target.st_mode) ? FACT_DIRECTORY
                                           : FACT_OTHER;
}

uint64_t fact_stamp(unsigned asks, const struct look *look) {
    bool of_link = S_ISLNK(look->entry.st_mode) && (asks & ASKS_OF_ENTRY);
    /* A mount can become read-only, or writable, with no change to its files. */
    if (!look->target_stamp || (of_link && !look->entry_stamp) || (asks & ASK_CAN_WRITE))
        return 0;
    uint64_t stamp = hash_mix(look->target_stamp, (uint64_t)look->target.st_dev);
    return of_link ? hash_mix(stamp, look->entry_stamp) : stamp;
}

bool fact_keeps_stamp(const struct fact *fact, int fd) {
    struct look look = {0};
    return fact->stamp && stat_trusted(NULL, fd, "", 0, &look.target, &look.target_stamp) &&
           fact_stamp(fact->asks, &look) == fact->stamp;
}

bool fact_follows_name(const struct fact *fact) {
    if (fact->is_link)
        return !(fact->asks & ASKS_OF_TARGET);
    if (fact->kind == FACT_ABSENT)
        return fact->answer == ANSWER_ABSENT;
    unsigned lasting =
        ASK_READLINK | ASK_RUN | (fact->kind == FACT_FILE ? 0 : ASK_STAT | ASK_LSTAT);
    return !(fact->asks & ~lasting);
}

bool fact_learn(struct memo *memo, int directory, const char *name, const struct look *look,
                struct fact *fact) {
    const struct stat *target = &look->target;
    unsigned asks = fact->asks;
    *fact = (struct fact){.path = fact->path,
                          .asks = asks,
                          .kind = kind_of(look),
                          .is_link = S_ISLNK(look->entry.st_mode)};
    if (look->target_error == ENOENT && !(fact->is_link && (asks & ASKS_OF_ENTRY)))
        return true;

    if (asks & ASKS_OF_ENTRY)
        fact->answer = answer_entry(directory, name, look, asks);
    if (asks & ASKS_OF_TARGET)
        fact->answer = describe(hash_mix(fact->answer, (uint64_t)look->target_error), target, asks);
    if (fact->kind == FACT_ABSENT)
        return true;
    fact->answer = answer_access(fact->answer, directory, name, asks);
    /* clang warns of an #include that is spelled in another case than the file. */
    fact->answer += os_other_spelling(directory, name);
    fact->node = node_of(target);
    if (asks & ASK_INODE)
        fact->answer = hash_mix(fact->answer, fact->node);
    int64_t now = clock_wall_ns();
    fact->stamp =
        is_settled(target, now) && is_settled(&look->entry, now) ? fact_stamp(asks, look) : 0;
    fact->mtime_ns =
        (int64_t)((uint64_t)target->st_mtim.tv_sec * NS_PER_SECOND) + target->st_mtim.tv_nsec;

    if (fact->kind == FACT_DIRECTORY && (asks & (ASK_READ | ASK_MODULES))) {
        uint64_t names;
        bool listed = list_names(directory, name, asks, &names);
        fact->answer = hash_mix(fact->answer, names);
        return listed;
    }
    if (!fact_has_content(fact))
        return true;
    uint64_t stamp = look->target_stamp;
    bool is_read = content_at(memo, directory, name, target, &stamp, &fact->content);
    fact->stamp = stamp ? fact->stamp : 0;
    if (is_read)
        return true;
    /* That a file may not be read is an answer too; but a program can run all the same. */
    fact->answer = hash_mix(fact->answer, EACCES);
    return !(asks & ASK_RUN) && faccessat(directory, name, R_OK, 0) != 0 && errno == EACCES;
}
