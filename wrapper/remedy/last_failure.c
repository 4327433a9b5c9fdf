#include "wrapper/remedy/last_failure.h"

#include "cache/util/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIZE_LIMIT = 16 << 20 };

static const char marker[] = "ccshim's last failed step, version 1";

static const char *file_name(struct arena *arena) {
    return arena_format(arena, "failed-%lu", (unsigned long)current_user());
}

static const char *name_of(struct arena *arena, const char *variable) {
    return arena_copy(arena, variable, strcspn(variable, "="));
}

/* Those that `key_env` names are the user's own, and might be secrets. */
static struct strvec kept_variables(const struct step *step) {
    struct arena *arena = step->arena;
    struct settings settings = *step->settings;
    struct strvec all = step_variables(step), kept = {0};
    settings.of[SETTING_KEY_ENV].text = "";
    for (size_t i = 0; i < all.count; i++) {
        struct strvec one = {&all.items[i], 1};
        if (matches_any(name_of(arena, all.items[i]), "PATH PWD CCSHIM_CONFIG") ||
            environment_of_family(arena, one, step_family(step)).count ||
            environment_for_key(arena, one, &settings, &step->store->memo, step->compiler.path)
                .words.count)
            strvec_push(arena, &kept, all.items[i]);
    }
    return kept;
}

static bool is_private(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == current_user() &&
           !(status.st_mode & (S_IRWXG | S_IRWXO)) && status.st_nlink <= 1;
}

void last_failure_write(const struct step *step) {
    struct arena *arena = step->arena;
    const struct folder *folder = &step->store->folder;
    const struct command *command = &step->command;
    if (!step->cwd || folder->read_only || !folder_prepare(folder))
        return;
    struct buffer record = {.arena = arena};
    put_string(&record, marker);
    put_string(&record, step->cwd);
    put_string(&record, step->compiler.name);
    put_string(&record, step->compiler.path);
    put_string(&record, step->compiler.found_by ? step->compiler.found_by : "");
    put_number(&record, step->side);
    bool expands = command->expansion.file_count && !command->expansion.is_ambiguous;
    put_strvec(&record, expands ? command->expansion.words : command->typed);
    put_number(&record,
               (expands || step->needs_response_file) && !step_family(step)->has_own_syntax);
    put_strvec(&record, kept_variables(step));
    struct atomic_file *file;
    int fd =
        atomic_file_begin(arena, folder_file(folder, file_name(arena)), S_IRUSR | S_IWUSR, &file);
    /* Not every file system keeps modes. */
    if (fd >= 0 && is_private(fd) && write_all(fd, record.data, record.size))
        atomic_file_publish(file);
    atomic_file_end(file);
    close_fd(&fd);
}

void last_failure_forget(const struct folder *folder) {
    unlink(folder_file(folder, file_name(folder->arena)));
}

static bool decode(struct arena *arena, struct bytes record, struct last_failure *failure) {
    struct reader reader = reader_of(record);
    if (strcmp(get_string(&reader), marker) != 0)
        return false;
    failure->cwd = get_string(&reader);
    failure->compiler.name = get_string(&reader);
    failure->compiler.path = get_string(&reader);
    const char *self = get_string(&reader);
    failure->compiler.found_by = *self ? self : NULL;
    uint64_t side = get_number(&reader);
    failure->side = (enum side)(side & SIDE_NEITHER);
    failure->arguments = get_strvec(arena, &reader);
    failure->needs_response_file = get_number(&reader);
    failure->variables = get_strvec(arena, &reader);
    return !reader.failed && side <= SIDE_NEITHER;
}

const char *last_failure_read(const struct folder *folder, struct last_failure *failure) {
    struct arena *arena = folder->arena;
    const char *path = folder_file(folder, file_name(arena)), *problem = NULL;
    struct buffer record = {.arena = arena};
    int fd = folder_open(folder, file_name(arena), O_RDONLY | O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT)
        problem = "no failed step of yours is on record in this cache; build again, and then ask";
    else if (fd < 0)
        problem = arena_format(arena, "cannot open %s: %s", path, strerror(errno));
    else if (!is_private(fd))
        problem = arena_format(arena,
                               "%s is not yours alone, so its command is not run; remove it, and "
                               "build again",
                               path);
    else if (!read_rest(fd, &record, SIZE_LIMIT) || !decode(arena, buffer_bytes(&record), failure))
        problem = arena_format(arena, "%s is damaged; build again, and then ask", path);
    close_fd(&fd);
    return problem;
}

void last_failure_set_variables(const struct step *step, const struct last_failure *failure) {
    struct strvec present = kept_variables(step);
    for (size_t i = 0; i < present.count; i++)
        unsetenv(name_of(step->arena, present.items[i]));
    for (size_t i = 0; i < failure->variables.count; i++) {
        const char *variable = failure->variables.items[i], *equals = strchr(variable, '=');
        if (equals)
            setenv(name_of(step->arena, variable), equals + 1, true);
    }
}
