#include "cache/trace/fact.h"

#include "cache/util/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

void look_at(int directory, const char *name, struct look *look) {
    look->entry_error = fstatat(directory, name, &look->entry, AT_SYMLINK_NOFOLLOW) ? errno : 0;
    if (look->entry_error)
        look->entry = (struct stat){0};
    look->target = look->entry;
    look->target_error = look->entry_error;
    if (S_ISLNK(look->entry.st_mode) && fstatat(directory, name, &look->target, 0) != 0) {
        look->target_error = errno;
        look->target = (struct stat){0};
    }
}

static uint64_t mix(uint64_t answer, uint64_t value) {
    return hash_of(&value, sizeof value, answer) | 1;
}

/* The size of a file that is also read is left to its content, which may match by outline. */
static uint64_t describe(uint64_t answer, const struct stat *status, unsigned asks) {
    answer = mix(answer, status->st_mode & S_IFMT);
    if (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode))
        answer = mix(answer, (uint64_t)status->st_rdev);
    if (S_ISREG(status->st_mode) && (asks & (ASK_STAT | ASK_LSTAT))) {
        answer = mix(answer, (status->st_mode & 0111) != 0);
        answer = mix(answer, asks & ASK_READ ? 0 : (uint64_t)status->st_size);
    }
    return answer;
}

static bool list_names(int directory, const char *name, uint64_t *sum) {
    int fd = openat(directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    *sum = stream ? 0 : (uint64_t)errno;
    if (!stream) {
        close_fd(&fd);
        return errno == EACCES;
    }
    for (const struct dirent *entry; (entry = readdir(stream));)
        *sum += hash_of(entry->d_name, strlen(entry->d_name), 0);
    closedir(stream);
    return true;
}

static struct bytes hidden_prefix;

void fact_hide_prefix(const char *prefix) {
    hidden_prefix = bytes_of(prefix);
}

static uint64_t answer_entry(int directory, const char *name, const struct look *look,
                             unsigned asks) {
    uint64_t answer = mix(0, (uint64_t)look->entry_error);
    if (S_ISLNK(look->entry.st_mode)) {
        char target[PATH_MAX];
        ssize_t size = readlinkat(directory, name, target, sizeof target);
        size_t length = size < 0 ? 0 : (size_t)size, hidden = hidden_prefix.size;
        if (hidden && (length <= hidden || memcmp(target, hidden_prefix.data, hidden) != 0))
            hidden = 0;
        return hash_of(target + hidden, length - hidden, answer) | 1;
    }
    return asks & ASK_LSTAT ? describe(answer, &look->entry, asks) : answer;
}

static uint64_t answer_access(uint64_t answer, int directory, const char *name, unsigned asks) {
    static const int modes[] = {R_OK, W_OK, X_OK};
    for (size_t i = 0; i < COUNT(modes); i++)
        if (asks & (ASK_CAN_READ << i))
            answer = mix(answer, faccessat(directory, name, modes[i], 0) == 0);
    return answer;
}

static enum fact_kind kind_of(const struct look *look) {
    if (look->target_error)
        return FACT_ABSENT;
    return S_ISREG(look->target.st_mode)   ? FACT_FILE
           : S_ISDIR(look->target.st_mode) ? FACT_DIRECTORY
                                           : FACT_OTHER;
}

uint64_t fact_stamp(const struct fact *fact, const struct look *look) {
    bool of_link = fact->is_link && (fact->asks & ASKS_OF_ENTRY);
    return of_link ? mix(stamp_of(&look->target), stamp_of(&look->entry)) : stamp_of(&look->target);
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
        fact->answer = describe(mix(fact->answer, (uint64_t)look->target_error), target, asks);
    if (fact->kind == FACT_ABSENT)
        return true;
    fact->answer = answer_access(fact->answer, directory, name, asks);
    fact->node = node_of(target);
    int64_t now = clock_wall_ns();
    fact->stamp =
        is_settled(target, now) && is_settled(&look->entry, now) ? fact_stamp(fact, look) : 0;
    fact->mtime_ns =
        (int64_t)((uint64_t)target->st_mtim.tv_sec * NS_PER_SECOND) + target->st_mtim.tv_nsec;

    if (fact->kind == FACT_DIRECTORY && (asks & ASK_READ)) {
        uint64_t names;
        bool listed = list_names(directory, name, &names);
        fact->answer = mix(fact->answer, names);
        return listed;
    }
    if (!fact_has_content(fact) || content_of(memo, directory, name, target, &fact->content))
        return true;
    /* That a file may not be read is an answer too; but a program can run all the same. */
    fact->answer = mix(fact->answer, EACCES);
    return !(asks & ASK_RUN) && faccessat(directory, name, R_OK, 0) != 0 && errno == EACCES;
}
