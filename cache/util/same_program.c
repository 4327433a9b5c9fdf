#include "cache/util/same_program.h"

#include "cache/util/files.h"

#include <fcntl.h>

/* This holds a program's headers, and the hash by which the linker identifies it. */
enum { HEAD_SIZE = 4096 };

static bool read_head(const char *path, char head[HEAD_SIZE]) {
    struct stat status;
    size_t got = 0;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool is_read = fd >= 0 && read_at(fd, head, HEAD_SIZE, 0, &got) && got == HEAD_SIZE;
    close_fd(&fd);
    return is_read;
}

bool same_program(const char *a, const struct stat *a_status, const char *b,
                  const struct stat *b_status) {
    char a_head[HEAD_SIZE], b_head[HEAD_SIZE];
    return same_file(a_status, b_status) ||
           (a_status->st_size == b_status->st_size && a_status->st_size >= HEAD_SIZE &&
            read_head(a, a_head) && read_head(b, b_head) && !memcmp(a_head, b_head, HEAD_SIZE));
}

bool same_program_at(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && same_program(a, &first, b, &second);
}
