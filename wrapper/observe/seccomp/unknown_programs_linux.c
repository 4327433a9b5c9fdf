#include "wrapper/observe/seccomp/unknown_programs.h"

#ifdef __linux__

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "cache/util/same_program.h"
#include "wrapper/compiler/family.h"
#include "wrapper/mentions/binary.h"
#include "wrapper/mentions/shell.h"
#include "wrapper/observe/seccomp/kernel_files.h"
#include "wrapper/observe/seccomp/policy.h"
#include "wrapper/observe/seccomp/tools.h"
#include "wrapper/process/process.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char shells[] = "sh ash dash bash ksh ksh93 mksh zsh";

void unknowns_start(struct unknowns *unknowns, struct arena *arena, struct memo *memo) {
    *unknowns = (struct unknowns){.arena = arena, .memo = memo, .mentions.arena = arena};
    unknowns->zig.mentions = &unknowns->mentions;
    for (int language = 0; language < LANGUAGE_COUNT; language++)
        unknowns->interpreters[language] =
            (struct interpreter){.language = language, .script.mentions = &unknowns->mentions};
}

static uint64_t program_node(const struct unknowns *unknowns, pid_t pid) {
    struct stat status;
    const char *link = process_entry(unknowns->arena, pid, "exe");
    return link && stat(link, &status) == 0 ? node_of(&status) : 0;
}

struct process *unknowns_process(struct unknowns *unknowns, pid_t pid) {
    struct process *process = table_get(&unknowns->processes, VARIABLE_BYTES(pid));
    if (process)
        return process;
    uint64_t node = program_node(unknowns, pid);
    const struct process *like = table_get(&unknowns->programs, VARIABLE_BYTES(node));
    process = ARENA_NEW(unknowns->arena, struct process, 1);
    /* Until the first exec, the process is still ccshim. */
    *process = like
                   ? *like
                   : (struct process){.role = unknowns->programs.entries ? RUNS_OTHER : RUNS_KNOWN};
    table_put(unknowns->arena, &unknowns->processes, VARIABLE_BYTES(pid), process);
    return process;
}

bool unknowns_have(const struct unknowns *unknowns, pid_t pid) {
    return table_get(&unknowns->processes, VARIABLE_BYTES(pid));
}

void unknowns_forget(struct unknowns *unknowns, pid_t pid) {
    table_put(unknowns->arena, &unknowns->processes, VARIABLE_BYTES(pid), NULL);
}

/* Whether it is dash or bash under another name. */
static bool is_copy_of_shell(const char *path) {
    enum { LARGEST_SHELL = 4 << 20 };
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool is_shell = fd >= 0 && status.st_size < LARGEST_SHELL &&
                    (file_contains(fd, "GNU bash, version") ||
                     (file_contains(fd, "OPTIND=1") && file_contains(fd, "PPID=")));
    close_fd(&fd);
    return is_shell;
}

static struct process process_of(struct unknowns *unknowns, const char *path, struct strvec argv) {
    const char *name = path_name(path);
    if (!strcmp(name, "busybox") && argv.count)
        name = path_name(argv.items[0]);
    enum script_language language = interpreter_language(name);
    if (language != LANGUAGE_COUNT)
        return (struct process){.role = RUNS_OTHER, .reads = &unknowns->interpreters[language]};
    if (matches_any(name, shells) || (!path_in_system(path, SYSTEM_PACKAGED) &&
                                      name == path_name(path) && is_copy_of_shell(path)))
        return (struct process){.role = RUNS_SHELL};
    if (!strcmp(name, "env"))
        return (struct process){.role = RUNS_ENV};
    /* The compiler of ComputeCpp is a clang. */
    if (same_program_at(path, "/proc/self/exe") || !strcmp(name, "compute++"))
        return (struct process){.role = RUNS_KNOWN};
    if (zig_start(&unknowns->zig, path, argv))
        return (struct process){.role = RUNS_OTHER, .is_zig = true};
    return (struct process){.role = RUNS_OTHER, .tool = tool_at(path, name, argv)};
}

/* A program may be told the name of a variable to read. */
static void start_program(struct unknowns *unknowns, struct process *process, const char *path,
                          struct strvec argv) {
    struct mentions *mentions = &unknowns->mentions;
    const struct tool *tool = process->tool;
    for (size_t i = 1; i < argv.count; i++)
        mention_words(mentions, bytes_of(argv.items[i]));
    if (process->role == RUNS_ENV)
        return;
    unknowns->unused_names += tool && tool->makes_temporary;
    if (!strcmp(path_name(path), "printenv") && argv.count > 1 && *argv.items[1] != '-') {
        for (size_t i = 1; i < argv.count; i++)
            mention_name(mentions, bytes_of(argv.items[i]), NAME_WHOLE);
        return;
    }
    unknowns->ran_compiled |= !tool;
    const char *litter = family_called(path)->litter_prefix;
    if (litter)
        unknowns->litter = path_join(unknowns->arena, temporary_directory(), litter);
    binary_read(mentions, unknowns->memo, path, true);
    if (!path_in_system(path, SYSTEM_PACKAGED) && binary_is_rust(unknowns->memo, path))
        process->starting_calls |= 1U << HIDDEN_PID | 1U << HIDDEN_CORES;
}

static void note_command(struct mentions *mentions, const char *path, struct strvec argv) {
    if (!argv.count || (argv.count == 2 && matches_any(argv.items[1], "--version -print-*")))
        return;
    argv.items[0] = arena_string(mentions->arena, path);
    mentions->command_count++;
    mentions->last_command = argv;
}

void unknowns_note_exec(struct unknowns *unknowns, pid_t pid, bool is_known) {
    struct arena *arena = unknowns->arena;
    struct process *process = unknowns_process(unknowns, pid);
    char path[PATH_MAX] = "";
    const char *link = process_entry(arena, pid, "exe");
    if (!link || !realpath(link, path))
        *path = '\0';
    if (is_known && process->role != RUNS_KNOWN)
        note_command(&unknowns->mentions, path, process_arguments(arena, pid));
    struct strvec argv = is_known ? (struct strvec){0} : process_arguments(arena, pid);
    for (size_t i = 0; i < argv.count; i++)
        argv.items[i] = to_real(arena, unknowns->fixed, argv.items[i]);
    unknowns->listers -= process->role == RUNS_ENV;
    *process = is_known ? (struct process){.role = RUNS_KNOWN} : process_of(unknowns, path, argv);
    unknowns->listers += process->role == RUNS_ENV;
    uint64_t node = program_node(unknowns, pid);
    table_put(arena, &unknowns->programs, VARIABLE_BYTES(node),
              memcpy(ARENA_NEW(arena, struct process, 1), process, sizeof *process));
    process->starting_calls = 1U << HIDDEN_LIMITS | 1U << HIDDEN_RANDOM;

    if (process->role == RUNS_SHELL)
        shell_start(&unknowns->mentions, argv);
    else if (process->reads)
        interpreter_start(process, pid, argv);
    else if (process->role != RUNS_KNOWN && !process->is_zig)
        start_program(unknowns, process, path, argv);
}

static unsigned ignored_by(const struct process *process) {
    /* It takes the version of the kernel for part of its target. */
    if (process->is_zig)
        return HIDDEN_INPUTS_ALL & ~(1U << HIDDEN_HOST);
    return process->tool ? process->tool->ignored : 0;
}

static void note_read(struct unknowns *unknowns, const struct process *process, const char *path) {
    if (path_below(path, "/proc") || path_below(path, "/sys"))
        unknowns->mentions.hidden_inputs |=
            hidden_bit(kernel_file_at(path)->hidden) & ~ignored_by(process);
    else if (process->role == RUNS_SHELL && !binary_is_support(path))
        shell_read_file(&unknowns->mentions, path);
    else if (process->role == RUNS_OTHER && !process->reads)
        binary_read(&unknowns->mentions, unknowns->memo, path, false);
}

static void note_creation(struct unknowns *unknowns, const struct process *process,
                          const char *path) {
    bool is_mktemp = process->tool && process->tool->makes_temporary;
    if (!(is_mktemp || (process->reads && process->reads->script.makes_temporaries)) ||
        access(path, F_OK) == 0)
        return;
    unknowns->unused_names -= is_mktemp;
    strvec_push(unknowns->arena, &unknowns->mentions.temporaries,
                arena_string(unknowns->arena, path_name(path)));
}

/* A tool opens the working directory to come back to it. To list one it adds O_NONBLOCK. */
static bool only_holds_folder(const char *path, unsigned flags) {
    return !strcmp(path, ".") && !(flags & O_NONBLOCK) && (flags & O_ACCMODE) == O_RDONLY;
}

bool unknowns_take_event(struct unknowns *unknowns, struct recorder *recorder,
                         const struct event *event, const char *path) {
    struct process *process = unknowns_process(unknowns, event->pid);
    bool opens = event->action == ACTION_OPEN;
    if (process->role == RUNS_KNOWN)
        return false;
    if (process->reads && interpreter_take_event(process, recorder, event, path))
        return true;
    if (process->is_zig)
        return zig_take_event(&unknowns->zig, event, path);
    if (process->tool && opens && only_holds_folder(path, event->flags)) {
        record_ask(recorder, path, ASK_STAT, false);
        return true;
    }
    if (event->action == ACTION_MKDIR || (opens && (event->flags & O_EXCL)))
        note_creation(unknowns, process, path);
    if (opens && (event->flags & O_ACCMODE) != O_WRONLY)
        note_read(unknowns, process, path);
    return false;
}

void unknowns_note_call(struct unknowns *unknowns, pid_t pid, enum hidden_input hidden,
                        bool may_be_libc) {
    struct process *process = unknowns_process(unknowns, pid);
    unsigned bit = 1U << hidden;
    if (may_be_libc && (process->starting_calls & bit))
        process->starting_calls &= ~bit;
    else if (process->reads)
        interpreter_note_call(process, hidden);
    else if (process->role == RUNS_OTHER)
        unknowns->mentions.hidden_inputs |= bit & ~ignored_by(process);
}

/* Nothing need remove a file again whose path had a random name in it. */
static void drop_temporaries(struct strvec names, struct recording *recording) {
    size_t kept = 0;
    for (size_t i = 0; i < recording->effect_count; i++) {
        bool is_gone = false;
        for (size_t n = 0; n < names.count && recording->effects[i].kind == EFFECT_REMOVE; n++)
            is_gone |= strstr(recording->effects[i].path, names.items[n]) != NULL;
        if (!is_gone)
            recording->effects[kept++] = recording->effects[i];
    }
    recording->effect_count = kept;
}

/* A hit need not leave behind what the front end only forgot to remove. */
static void drop_litter(const struct unknowns *unknowns, struct recording *recording) {
    size_t kept = 0;
    for (size_t i = 0; i < recording->effect_count; i++)
        if (!after_prefix(recording->effects[i].path, unknowns->litter))
            recording->effects[kept++] = recording->effects[i];
    recording->effect_count = kept;
}

struct bytes unknowns_finish(struct unknowns *unknowns, struct recording *recording) {
    struct mentions *mentions = &unknowns->mentions;
    drop_temporaries(mentions->temporaries, recording);
    if (unknowns->litter)
        drop_litter(unknowns, recording);
    for (int language = 0; language < LANGUAGE_COUNT; language++) {
        struct interpreter *interpreter = &unknowns->interpreters[language];
        interpreter_finish(interpreter);
        /* A script can hand any of its words to such a program. */
        if (unknowns->ran_compiled)
            strvec_extend(unknowns->arena, &mentions->files, interpreter->files);
    }
    mentions->any_variable |= unknowns->listers > 0;
    mentions->hidden_inputs |= unknowns->unused_names > 0 ? 1U << HIDDEN_RANDOM : 0;
    return mentions_encode(mentions);
}

#endif
