#include "wrapper/observe/seccomp/fixed_calls.h"

#ifdef __linux__

#include "cache/util/paths.h"
#include "wrapper/observe/seccomp/tracee.h"
#include "wrapper/step/fixed_words.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Code may use this much below the stack pointer without moving it. */
enum { RED_ZONE = 128 };
enum { MOST_ARGUMENTS = 1 << 16, SHEBANG_LIMIT = 256 };

/* What is left to do when a process's call returns. */
struct pending {
    bool has_changed; /* Its arguments have, from these. */
    uint64_t arguments[ARGUMENT_COUNT];
    uint64_t answer, room; /* Where the kernel will put a path; or 0. */
    bool is_getcwd, is_chdir, opens;
    bool arrives; /* It opens or enters a path that starts in one of the folders. */
};

struct entry {
    struct policy *policy;
    pid_t pid;
    uint64_t stack; /* The lowest address in use. */
    struct seccomp_data *call;
    struct pending *pending;
};

/* A step that cannot run at real names goes on as well as it can. */
static void need_real_names(struct policy *policy) {
    if (policy->fixed_only)
        policy_refuse(policy, REASON_SYSTEM_CALL, "one that fixed names do not work with", false);
    else
        policy->observations.rerun = RERUN_AT_REAL_NAMES;
}

bool fixed_calls_may_go_on(struct policy *policy) {
    if (policy->observations.had_side_effect || policy->observations.reads_input ||
        policy->must_release) {
        policy->must_release = false;
        if (!policy->fixed_only)
            need_real_names(policy);
    }
    return !policy->observations.rerun;
}

void fixed_calls_note_base(struct policy *policy, const char *real) {
    const char *rest;
    const struct fixed_folder *folder = fixed_folder_of(policy->fixed, real, &rest);
    /* Only a fact under a folder's usual name moves with it. */
    if (folder && !path_below(real, folder->real) && strcmp(real, policy->cwd) != 0)
        policy->observations.real_names |= 1U << (folder - policy->fixed->folders);
}

bool fixed_calls_is_own_file(const struct policy *policy, const char *path) {
    struct arena *arena = policy->arena;
    const char *rest, *fixed = to_fixed(arena, policy->fixed, path), *output = policy->output;
    if (path_below(path, temporary_directory()) && !fixed_folder_of(policy->fixed, path, &rest))
        return recorder_has_write(policy->recorder, path_parent(arena, path)) ||
               (matches_any(path_name(path), "tmp*") && access(path, F_OK) != 0);
    bool may_be_input = access(path, F_OK) == 0 && !has_suffix(path, ".d") &&
                        !recorder_has_write(policy->recorder, path);
    for (size_t i = 1; i < policy->argv.count && !may_be_input; i++) {
        const char *word = policy->argv.items[i];
        if (has_suffix(word, fixed) &&
            (!strcmp(word, fixed) || strchr("=,", word[strlen(word) - strlen(fixed) - 1])))
            return true;
    }
    return output && !strcmp(path, path_with_extension(arena, output, ".d"));
}

static struct pending *pending_of(struct policy *policy, pid_t pid) {
    struct pending *pending = table_get(&policy->fixed_calls, VARIABLE_BYTES(pid));
    if (!pending)
        table_put(policy->arena, &policy->fixed_calls, VARIABLE_BYTES(pid),
                  pending = ARENA_NEW(policy->arena, struct pending, 1));
    return pending;
}

static uint64_t push(struct entry *entry, const void *data, size_t size) {
    entry->stack = (entry->stack - size) & ~(uint64_t)15;
    if (!tracee_write(entry->pid, entry->stack, data, size))
        need_real_names(entry->policy);
    entry->pending->has_changed = true;
    return entry->stack;
}

static uint64_t push_text(struct entry *entry, const char *text) {
    return push(entry, text, strlen(text) + 1);
}

/* The copy that stands in for the file, or else `path` itself. */
static const char *copy_or_file(const struct entry *entry, int directory, const char *path) {
    const struct policy *policy = entry->policy;
    for (size_t i = 0; i < policy->fixed->source_count; i++) {
        const struct fixed_source *source = &policy->fixed->sources[i];
        if (strcmp(path_name(path), path_name(source->real)) != 0)
            continue;
        const char *base = process_descriptor(policy->arena, entry->pid, directory);
        if (base && same_file_at(path_join(policy->arena, base, path), source->real))
            return source->copy;
    }
    return path;
}

/* For each include, gcc with modules seeks a header unit by a name that has the header's path in
 * it. That is harmless as long as it would find none by the real path either. */
static bool seeks_absent_header_unit(const struct entry *entry, int directory, const char *path) {
    const struct policy *policy = entry->policy;
    struct bytes real = fixed_names_remove(policy->arena, policy->fixed, bytes_of(path), false);
    const char *base = process_descriptor(policy->arena, entry->pid, directory);
    return has_suffix(path, ".gcm") && !entry->pending->opens && base &&
           access(path_join(policy->arena, base, real.data), F_OK) != 0;
}

/* Notes whether a path that has no fixed name shows where a folder really is. */
static void judge_as_given(struct policy *policy, const char *path) {
    const char *rest;
    const struct fixed_folder *folder = fixed_folder_of(policy->fixed, path, &rest);
    if (folder)
        policy->observations.real_names |= 1U << (folder - policy->fixed->folders);
}

/* Whether what a process has open, or its working directory, is in one of the folders. If not,
 * `real` says where it is. */
static bool is_inside(struct policy *policy, pid_t pid, int fd, char real[PATH_MAX]) {
    const char *link = process_descriptor(policy->arena, pid, fd), *rest;
    ssize_t size = link ? readlink(link, real, PATH_MAX - 1) : -1;
    real[size < 0 ? 0 : size] = '\0';
    return fixed_folder_of(policy->fixed, real, &rest) || !strcmp(real, policy->cwd);
}

/* By ".." or a link, a path that starts in a folder may end outside them all. What the kernel says
 * of that place then depends on where the folder is, and so do the facts found from there. */
static void note_arrival(struct policy *policy, pid_t pid, int fd) {
    char real[PATH_MAX];
    struct stat status;
    if (is_inside(policy, pid, fd, real) || is_system_path(real))
        return;
    if (stat(real, &status) == 0 && S_ISDIR(status.st_mode))
        policy->observations.real_names = ~0U;
    else
        table_put(policy->arena, &policy->files_outside, bytes_of(real), policy);
}

/* A script that cuts the last name off a link gets the link's own parent, and ".." leads to
 * another. A program that resolves a path only looks at the folders on its way. */
static bool climbs_past_link(const struct entry *entry, const char *given, const char *real,
                             const char *rest) {
    const char *end = rest;
    while (after_prefix(end, "/..") && strchr("/", end[strlen("/..")]))
        end += strlen("/..");
    if (end == rest || strstr(given, "/..") || (!*end && !entry->pending->arrives) ||
        !program_has(entry->policy->observations.programs, PROGRAM_UNKNOWN))
        return false;
    const char *above = arena_copy(entry->policy->arena, real, (size_t)(end - real));
    return !same_file_at(above, path_tidy(entry->policy->arena, "/", above));
}

/* Returns the path that the kernel is to get. */
static const char *real_path(struct entry *entry, int directory, const char *given) {
    struct policy *policy = entry->policy;
    const char *real = to_real(policy->arena, policy->fixed, given), *rest;
    if (real == given) {
        judge_as_given(policy, given);
        /* A program has made another name out of a fixed one. */
        if (strstr(given, FIXED_MARK) && !seeks_absent_header_unit(entry, directory, given))
            need_real_names(policy);
    } else if (strstr(real, FIXED_MARK) || !fixed_folder_of(policy->fixed, real, &rest) ||
               climbs_past_link(entry, given, real, rest)) {
        need_real_names(policy);
    } else if (!*rest) {
        /* Its real name may be that of a link. */
        real = arena_concat(policy->arena, real, "/.");
    }
    char base[PATH_MAX];
    entry->pending->arrives &=
        real != given || (*given != '/' && is_inside(policy, entry->pid, directory, base));
    return copy_or_file(entry, directory, real);
}

/* The kernel would give a script's interpreter the real path, so this starts the interpreter as the
 * kernel does, but with the fixed one. Returns the program to start. */
static const char *start_script(struct entry *entry, const char *given, const char *real) {
    struct arena *arena = entry->policy->arena;
    char line[SHEBANG_LIMIT + 1] = "";
    struct stat status;
    size_t size = 0, count = 0;
    int fd = access(real, X_OK) == 0 ? open_regular(AT_FDCWD, real, &status) : -1;
    bool is_script = fd >= 0 && read_at(fd, line, SHEBANG_LIMIT, 0, &size) &&
                     after_prefix(line, "#!") && strchr(line, '\n');
    close_fd(&fd);
    if (!is_script)
        return real;
    policy_event(entry->policy,
                 &(struct event){entry->pid, ACTION_EXEC, {AT_FDCWD, real}, .flags = ASK_STAT});
    char *end = strchr(line, '\n'), *program = line + 2 + strspn(line + 2, " \t");
    while (end > program && strchr(" \t", end[-1]))
        end--;
    *end = '\0';
    const char *interpreter = arena_copy(arena, program, strcspn(program, " \t"));
    const char *option = program + strlen(interpreter);
    option += strspn(option, " \t");

    uint64_t *argv = NULL, word = 0;
    *ARENA_PUSH(arena, argv, count) = push_text(entry, interpreter);
    if (*option)
        *ARENA_PUSH(arena, argv, count) = push_text(entry, option);
    *ARENA_PUSH(arena, argv, count) = push_text(entry, given);
    for (uint64_t at = entry->call->args[1], i = 0; !i || word; at += sizeof word, i++) {
        if (i == MOST_ARGUMENTS || !tracee_read(entry->pid, at, &word, sizeof word) ||
            (!i && !word)) {
            need_real_names(entry->policy);
            return real;
        }
        if (i)
            *ARENA_PUSH(arena, argv, count) = word;
    }
    entry->call->args[1] = push(entry, argv, count * sizeof *argv);
    judge_as_given(entry->policy, interpreter);
    return interpreter;
}

static void translate_path(struct entry *entry, struct path_argument at, bool answers_path) {
    char given[PATH_MAX];
    __u64 *arguments = entry->call->args;
    if (!at.path || !syscalls_read_path(entry->pid, arguments[at.path - 1], given) || !*given)
        return;
    const char *real =
        real_path(entry, at.directory ? (int)arguments[at.directory - 1] : AT_FDCWD, given);
    if (real != given && entry->call->nr == SYS_execve)
        real = start_script(entry, given, real);
    if (real != given)
        arguments[at.path - 1] = push_text(entry, real);
    /* Any other link says the same under any name, and its text is a fact. */
    if (answers_path && (after_prefix(given, "/proc/") || after_prefix(given, "/dev/fd/"))) {
        entry->pending->answer = arguments[at.path];
        entry->pending->room = arguments[at.path + 1];
    }
}

void fixed_calls_enter(struct policy *policy, pid_t pid, uint64_t stack,
                       struct seccomp_data *call) {
    struct call_paths paths = syscalls_paths(call);
    struct entry entry = {policy, pid, stack - RED_ZONE, call, pending_of(policy, pid)};
    *entry.pending = (struct pending){.is_getcwd = call->nr == SYS_getcwd,
                                      .opens = paths.opens,
                                      .is_chdir = call->nr == SYS_chdir,
                                      .arrives = paths.opens || call->nr == SYS_chdir};
    memcpy(entry.pending->arguments, call->args, sizeof call->args);
    if (paths.are_unknown)
        need_real_names(policy);
    if (entry.pending->is_getcwd) {
        entry.pending->answer = call->args[0];
        entry.pending->room = call->args[1];
    }
    translate_path(&entry, paths.first, paths.reads_link);
    translate_path(&entry, paths.second, false);
    uint64_t arguments[ARGUMENT_COUNT];
    memcpy(arguments, call->args, sizeof arguments);
    if (entry.pending->has_changed && !tracee_set_arguments(pid, arguments, false) &&
        errno != ESRCH)
        need_real_names(policy);
}

static const char *fixed_answer(struct policy *policy, const char *real) {
    const char *rest;
    for (size_t i = 0; i < policy->fixed->source_count; i++)
        if (!strcmp(path_name(real), path_name(policy->fixed->sources[i].copy)))
            real = policy->fixed->sources[i].real;
    const struct fixed_folder *folder = fixed_folder_of(policy->fixed, real, &rest);
    if (folder)
        return arena_concat(policy->arena, folder->fixed, rest);
    if (table_get(&policy->files_outside, bytes_of(real)))
        policy->observations.real_names = ~0U;
    return real;
}

static void translate_answer(struct policy *policy, pid_t pid, const struct pending *pending,
                             size_t size) {
    char real[PATH_MAX + 1] = "";
    if (size > PATH_MAX || !tracee_read(pid, pending->answer, real, size))
        return;
    const char *fixed = fixed_answer(policy, real);
    if (fixed == real)
        return;
    size = strlen(fixed) + pending->is_getcwd;
    bool fails = size > pending->room && pending->is_getcwd;
    size = size < pending->room ? size : pending->room;
    if (!(fails || tracee_write(pid, pending->answer, fixed, size)) ||
        !tracee_set_result(pid, fails ? -ERANGE : (int64_t)size))
        need_real_names(policy);
}

void fixed_calls_leave(struct policy *policy, pid_t pid, int64_t result) {
    struct pending *pending = pending_of(policy, pid);
    if (pending->has_changed)
        tracee_set_arguments(pid, pending->arguments, true);
    if (pending->arrives && result >= 0)
        note_arrival(policy, pid, pending->is_chdir ? AT_FDCWD : (int)result);
    if (pending->answer && result > 0)
        translate_answer(policy, pid, pending, (size_t)result);
    *pending = (struct pending){0};
}

/* A script may have put a path that it was given into a -D or an rpath. */
static bool has_fixed_run_time_path(struct arena *arena, struct strvec words) {
    bool is_open = false;
    for (size_t i = 0; i < words.count; i++)
        if (is_for_run_time(arena, words.items[i], &is_open) && strstr(words.items[i], FIXED_MARK))
            return true;
    return false;
}

/* Go makes system calls on stacks that have no room to spare below them. */
static bool is_written_in_go(struct policy *policy, pid_t pid) {
    static const char note[] = "\4\0\0\0Go\0";
    char head[8192];
    struct stat status;
    size_t size = 0;
    int fd = open_regular(AT_FDCWD, arena_format(policy->arena, "/proc/%d/exe", pid), &status);
    if (fd >= 0)
        read_at(fd, head, sizeof head, 0, &size);
    close_fd(&fd);
    return memmem(head, size, note, sizeof note) ||
           bytes_contain((struct bytes){head, size}, "Go build ID");
}

void fixed_calls_exec(struct policy *policy, pid_t pid) {
    *pending_of(policy, pid) = (struct pending){0};
    struct strvec words = process_arguments(policy->arena, pid);
    /* A script or a specs file may have added such a flag. */
    if (!policy->fixed_only && words_need_real_names(words, strvec_has(words, "-c")))
        need_real_names(policy);
    if (program_has(policy->observations.programs, PROGRAM_UNKNOWN) &&
        (is_written_in_go(policy, pid) || has_fixed_run_time_path(policy->arena, words)))
        need_real_names(policy);
}

#endif
