#include "wrapper/pipeline/nvcc_stage_files.h"

#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "wrapper/args/words.h"
#include "wrapper/compiler/nvcc_stages.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* Set-ups for coverage leave out the generated sources by "tmpxft" or "cudafe1" in their names. */
#define NEW_PREFIX "ccshim_" NVCC_SCRATCH_PREFIX
#define GENERATED ".cudafe1."
/* In the private folder: a link to the link, so that whoever removes one finds the other. */
#define BACK_LINK "link"
#define LINK_PREFIX "ccshim-stage-"

enum { SIZE_LIMIT = INT_MAX, PID_DIGITS = 8 };

bool stage_files_write(const char *path, struct bytes content) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
    bool is_written = fd >= 0 && write_all(fd, content.data, content.size);
    return fd >= 0 && close(fd) == 0 && is_written;
}

static const char *link_text(struct arena *arena, const char *path) {
    char text[PATH_MAX];
    ssize_t size = readlink(path, text, sizeof text);
    return arena_copy(arena, text, size > 0 ? (size_t)size : 0);
}

void stage_files_remove(struct arena *arena, const char *folder) {
    struct strvec names = {0};
    const char *link = link_text(arena, path_join(arena, folder, BACK_LINK));
    if (*link && same_file_at(link, folder))
        unlink(link);
    read_folder(arena, folder, "*", &names);
    for (size_t i = 0; i < names.count; i++)
        unlink(path_join(arena, folder, names.items[i]));
    rmdir(folder);
}

static const char *path_for_nvcc(const struct stage_files *files, const char *name) {
    return to_real(files->arena, files->fixed, path_join(files->arena, files->temporaries, name));
}

static struct stage_file *file_called(struct stage_files *files, const char *name) {
    for (size_t i = 0; i < files->count; i++)
        if (!strcmp(files->files[i].name, name))
            return &files->files[i];
    const char *new_name =
        arena_format(files->arena, NEW_PREFIX "%zu%s", files->count,
                     strstr(name, GENERATED) ? strstr(name, GENERATED) : path_extension(name));
    struct stage_file *file = ARENA_PUSH(files->arena, files->files, files->count);
    *file = (struct stage_file){name, new_name, false};
    return file;
}

static bool is_their_folder(const struct stage_files *files, const char *folder) {
    return !strcmp(path_tidy(files->arena, "/.", folder),
                   path_tidy(files->arena, "/.", files->temporaries));
}

/* A word with no folder only tells the stage what to call a file in its output. */
static bool take_word(struct stage_files *files, const char **word) {
    const char *name = path_name(*word), *start = strstr(*word, NVCC_SCRATCH_PREFIX);
    if (!start)
        return true;
    size_t length = strlen(NVCC_SCRATCH_PREFIX) + PID_DIGITS;
    if (start != name || **word == '-' || strlen(name) <= length)
        return false;
    files->prefix = files->prefix ? files->prefix : arena_copy(files->arena, name, length);
    struct stage_file *file = file_called(files, name);
    if (name != *word) {
        const char *folder = arena_copy(files->arena, *word, (size_t)(name - *word) - 1);
        files->temporaries = files->temporaries ? files->temporaries : folder;
        if (!is_their_folder(files, folder))
            return false;
        file->is_input = true;
    }
    *word = name != *word ? arena_concat(files->arena, "/", file->new_name) : file->new_name;
    return after_prefix(name, files->prefix);
}

/* Generated sources name one another between quotes, in includes and line markers. */
static bool rename_inside(struct stage_files *files, struct bytes *text) {
    struct buffer renamed = {.arena = files->arena};
    const char *done = text->data, *end = done + text->size;
    for (const char *at; (at = find_text(done, end, files->prefix));) {
        size_t length = strcspn(at, "\"\n\\");
        const char *start = at;
        while (start > done && start[-1] != '"' && start[-1] != '\n')
            start--;
        if (start == done || start[-1] != '"' || at[length] != '"' ||
            (start != at &&
             !is_their_folder(files, arena_copy(files->arena, start, (size_t)(at - start)))))
            return false;
        struct stage_file *file = file_called(files, arena_copy(files->arena, at, length));
        file->is_input = true;
        buffer_add(&renamed, done, (size_t)(start - done));
        buffer_add_text(&renamed, file->new_name);
        done = at + length;
    }
    if (renamed.size) {
        buffer_add(&renamed, done, (size_t)(end - done));
        *text = buffer_bytes(&renamed);
    }
    return true;
}

/* Those that do not exist yet are the stage's outputs. A hard link would not do: making or removing
 * one changes the file's stamp, while another stage may be reading it. */
static bool copy_inputs(struct stage_files *files) {
    struct arena *arena = files->arena;
    struct buffer digests = {.arena = arena};
    for (size_t i = 0; i < files->count; i++) {
        const char *path = path_for_nvcc(files, files->files[i].name);
        struct bytes text;
        if (!(files->files[i].is_input &= access(path, F_OK) == 0))
            continue;
        if (!read_file(arena, path, SIZE_LIMIT, &text) || bytes_contain(text, NEW_PREFIX))
            return false;
        if (!rename_inside(files, &text) ||
            !stage_files_write(path_join(arena, files->folder, files->files[i].new_name), text))
            return false;
        put_digest(&digests, digest_of(text, 0));
    }
    files->inputs_digest = digest_of(buffer_bytes(&digests), 0);
    return true;
}

/* A stage holds a lock on its folder, so a link to one with no lock is left from a killed call.
 * Returns false if the name is taken by what this user can never remove. */
static bool remove_if_abandoned(struct arena *arena, const char *link) {
    struct stat status;
    const char *folder = link_text(arena, link);
    if (lstat(link, &status) != 0)
        return true;
    if (status.st_uid != current_user() || !S_ISLNK(status.st_mode))
        return false;
    if (!after_prefix(path_name(folder), "ccshim-"))
        return true;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT)
        unlink(link);
    else if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        stage_files_remove(arena, folder);
    close_fd(&fd);
    return true;
}

/* An identical stage may have the link. A short one is worth waiting for, since its result will
 * hit. Otherwise this one runs under a name that no other has. */
static const char *make_link(const struct stage_files *files, struct digest digest) {
    enum { PATIENCE_MS = 3000, PAUSE_US = 10000 };
    struct arena *arena = files->arena;
    const char *folder = file_real_path(arena, files->folder);
    const char *link = arena_format(arena, "%s/" LINK_PREFIX "%s",
                                    access("/tmp", W_OK) == 0 ? "/tmp" : path_parent(arena, folder),
                                    digest_hex(arena, digest));
    if (symlink(link, path_join(arena, folder, BACK_LINK)) != 0)
        return folder;
    for (uint64_t deadline = clock_steady_ms() + PATIENCE_MS; symlink(folder, link) != 0;) {
        if (errno != EEXIST || clock_steady_ms() > deadline || !remove_if_abandoned(arena, link))
            return folder;
        clock_sleep_us(PAUSE_US);
    }
    return link;
}

bool stage_files_begin(struct stage_files *files, struct strvec *argv, const char *salt) {
    struct arena *arena = files->arena;
    struct strvec words = {0};
    strvec_extend(arena, &words, *argv);
    for (size_t i = 1; i < words.count; i++)
        if (!take_word(files, &words.items[i]))
            return false;
    /* As with --keep, whose files have the same names each time. */
    if (!files->temporaries) {
        files->link = files->folder;
        return !files->count;
    }
    /* The lock lasts as long as this process. */
    int fd = mkdir(files->folder, 0700) == 0 ? open(files->folder, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || (flock(fd, LOCK_SH) != 0 && errno == EINTR) || !copy_inputs(files))
        return false;
    struct buffer name = {.arena = arena};
    put_strvec(&name, words);
    put_digest(&name, files->inputs_digest);
    put_string(&name, salt);
    files->link = make_link(files, digest_of(buffer_bytes(&name), 0));
    files->is_unshared = !after_prefix(path_name(files->link), LINK_PREFIX);
    for (size_t i = 0; i < words.count; i++)
        if (after_prefix(words.items[i], "/" NEW_PREFIX))
            words.items[i] =
                arena_concat(arena, to_fixed(arena, files->fixed, files->link), words.items[i]);
    for (size_t i = 0; i < files->count; i++)
        if (files->files[i].is_input)
            strvec_push(arena, &files->inputs,
                        path_join(arena, files->link, files->files[i].new_name));
    *argv = words;
    return true;
}

bool stage_files_own(const struct stage_files *files, const char *path) {
    return path_below(path, files->link) || path_below(path, files->folder);
}

bool stage_files_remove_stray(const char *path) {
    bool is_stray = after_prefix(path_name(path), NEW_PREFIX);
    if (is_stray)
        unlink(path);
    return is_stray;
}

static const struct stage_file *file_at(const struct stage_files *files, const char *text) {
    for (size_t i = 0; i < files->count; i++)
        if (after_prefix(text, files->files[i].new_name))
            return &files->files[i];
    return NULL;
}

struct bytes stage_files_translate(const struct stage_files *files, struct bytes text) {
    if (!files->count || !bytes_contain(text, NEW_PREFIX))
        return text;
    struct buffer result = {.arena = files->arena};
    const char *done = text.data, *end = done + text.size;
    const char *link = to_fixed(files->arena, files->fixed, files->link);
    size_t folder_size = strlen(link) + 1;
    for (const char *at; (at = find_text(done, end, NEW_PREFIX));) {
        const struct stage_file *file = file_at(files, at);
        bool has_folder =
            (size_t)(at - done) >= folder_size && after_prefix(at - folder_size, link);
        buffer_add(&result, done, (size_t)(at - done) - (has_folder ? folder_size : 0));
        if (has_folder)
            buffer_format(&result, "%s/", files->temporaries);
        buffer_add_text(&result, file ? file->name : NEW_PREFIX);
        done = at + strlen(file ? file->new_name : NEW_PREFIX);
    }
    buffer_add(&result, done, (size_t)(end - done));
    return buffer_bytes(&result);
}

const char *stage_files_deliver(const struct stage_files *files, const char *path) {
    const struct stage_file *file = file_at(files, path_name(path));
    struct bytes content;
    if (!file || strcmp(file->new_name, path_name(path)) != 0 ||
        !read_file(files->arena, path_join(files->arena, files->folder, file->new_name), SIZE_LIMIT,
                   &content))
        return NULL;
    /* An object keeps the name of its source, which is of no use to anyone. */
    bool is_text = !memchr(content.data, '\0', content.size);
    content = is_text ? stage_files_translate(files, content) : content;
    const char *target = path_for_nvcc(files, file->name);
    return !(is_text && bytes_contain(content, NEW_PREFIX)) && stage_files_write(target, content)
               ? target
               : NULL;
}
