#include "wrapper/observe/seccomp/unknown_programs.h"

#ifdef __linux__

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/mentions.h"
#include "wrapper/observe/seccomp/kernel_files.h"
#include "wrapper/process/process.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

static const char shells[] = "sh ash dash bash ksh ksh93 mksh zsh";

/* In /usr these use the clock and chance only for temporary names and for timing themselves. */
static const char steady_tools[] = "sed cp mv xargs strip *-strip mold";

/* These name variables for the sake of calls that are observed in other ways. */
static const char system_files[] = "libc.so* libc-2.* ld-* ld.so.cache libselinux.so* "
                                   "locale-archive LC_* *.mo gconv-modules*";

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

static enum process_role role_of(const char *path, struct strvec argv) {
    const char *name = path_name(path);
    if (!strcmp(name, "busybox") && argv.count)
        name = path_name(argv.items[0]);
    if (matches_any(name, shells) || (!path_in_system(path, SYSTEM_PACKAGED) &&
                                      name == path_name(path) && is_copy_of_shell(path)))
        return RUNS_SHELL;
    if (!strcmp(name, "env"))
        return RUNS_ENV;
    /* The compiler of ComputeCpp is a clang. */
    if (same_file_at(path, "/proc/self/exe") || !strcmp(name, "compute++") ||
        (path_in_system(path, SYSTEM_PACKAGED) && matches_any(name, steady_tools)))
        return RUNS_KNOWN;
    return RUNS_OTHER;
}

/* A script's own text is searched when the shell opens it. */
static unsigned in_shell_arguments(struct strvec argv) {
    bool has_commands = false;
    for (size_t i = 1; i < argv.count; i++) {
        const char *word = argv.items[i];
        if (*word != '-' && *word != '+')
            return has_commands ? mentions_in_script(bytes_of(word)) : 0;
        if (word[0] && word[1] != '-' && strchr(word, 's'))
            break;
        has_commands |= word[1] != '-' && strchr(word, 'c');
        i += word[1] != '-' && strpbrk(word, "oO");
    }
    /* Its commands come from its stdin, where they cannot be searched. */
    return HIDDEN_INPUTS_BY_ANY_NAME | 1U << HIDDEN_LIMITS;
}

void unknowns_note_exec(struct unknowns *unknowns, pid_t pid, bool is_known) {
    struct arena *arena = unknowns->arena;
    struct process *process = unknowns_process(unknowns, pid);
    char path[PATH_MAX] = "";
    const char *link = process_entry(arena, pid, "exe");
    if (!link || !realpath(link, path))
        *path = '\0';
    struct strvec argv = is_known ? (struct strvec){0} : process_arguments(arena, pid);
    enum process_role role = is_known ? RUNS_KNOWN : role_of(path, argv);
    unknowns->listers += (role == RUNS_ENV) - (process->role == RUNS_ENV);
    *process = (struct process){.role = role};
    uint64_t node = program_node(unknowns, pid);
    table_put(arena, &unknowns->programs, VARIABLE_BYTES(node),
              memcpy(ARENA_NEW(arena, struct process, 1), process, sizeof *process));
    process->starting_calls = 1U << HIDDEN_LIMITS | 1U << HIDDEN_RANDOM;

    if (role == RUNS_SHELL)
        unknowns->hidden_inputs |= in_shell_arguments(argv);
    if (role == RUNS_OTHER)
        unknowns->hidden_inputs |=
            *path ? mentions_in_file(unknowns->memo, path) : HIDDEN_INPUTS_OF_VARIABLES;
    for (size_t i = 1; role > RUNS_SHELL && i < argv.count; i++)
        unknowns->hidden_inputs |= mentions_in_data(bytes_of(argv.items[i]));
}

void unknowns_note_read(struct unknowns *unknowns, pid_t pid, const char *path) {
    enum process_role role = unknowns_process(unknowns, pid)->role;
    if (role == RUNS_KNOWN ||
        (path_in_system(path, SYSTEM_PACKAGED) && matches_any(path_name(path), system_files)))
        return;
    if (path_below(path, "/proc") || path_below(path, "/sys"))
        unknowns->hidden_inputs |= hidden_bit(kernel_file_at(path)->hidden);
    else if (role == RUNS_SHELL)
        unknowns->hidden_inputs |= mentions_in_script_file(path);
    else
        unknowns->hidden_inputs |= mentions_in_file(unknowns->memo, path);
}

void unknowns_note_call(struct unknowns *unknowns, pid_t pid, enum hidden_input hidden,
                        bool may_be_libc) {
    struct process *process = unknowns_process(unknowns, pid);
    unsigned bit = 1U << hidden;
    if (may_be_libc && (process->starting_calls & bit))
        process->starting_calls &= ~bit;
    else if (process->role == RUNS_OTHER)
        unknowns->hidden_inputs |= bit;
}

unsigned unknowns_hidden_inputs(const struct unknowns *unknowns) {
    return unknowns->hidden_inputs | (unknowns->listers > 0 ? HIDDEN_INPUTS_OF_VARIABLES : 0);
}

#endif
