#include "wrapper/step/context.h"

#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/jobserver.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/process/capture.h"
#include "wrapper/process/process.h"
#include "wrapper/step/added_flags.h"
#include "wrapper/step/fixed_words.h"
#include "wrapper/step/places.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

static void add_variable(const struct step *step, struct strvec *words, const char *name) {
    struct arena *arena = step->arena;
    const char *value = step_variable(step, name);
    if (value)
        strvec_push(arena, words, arena_format(arena, FIELD_VARIABLE "%s=%s", name, value));
}

static void add_secret(const struct step *step, struct strvec *words, const char *name) {
    struct arena *arena = step->arena;
    const char *value = step_variable(step, name);
    if (value)
        strvec_push(arena, words,
                    environment_field(arena, arena_format(arena, "%s=%s", name, value)));
}

static struct strvec display_fields(struct arena *arena) {
    struct strvec words = capture_describe_display(arena);
    for (size_t i = 0; i < words.count; i++)
        words.items[i] = *words.items[i] == '$'
                             ? arena_concat(arena, FIELD_VARIABLE, words.items[i] + 1)
                             : arena_concat(arena, FIELD_OTHER, words.items[i]);
    return words;
}

static void add_digest(struct arena *arena, struct strvec *words, const char *name,
                       struct bytes value) {
    strvec_push(arena, words, field_for_content(arena, name, digest_of(value, 0)));
}

/* A script that asked the system about one of the next four gets it as a constraint. */
static struct strvec machine_host(struct arena *arena) {
    struct utsname names = {0};
    struct strvec words = {0};
    uname(&names);
    add_digest(arena, &words, "the host's name", bytes_of(names.nodename));
    add_digest(arena, &words, "the machine's type", bytes_of(names.machine));
    add_digest(arena, &words, "what uname says", VARIABLE_BYTES(names));
    return words;
}

static struct strvec machine_user(struct arena *arena) {
    struct strvec words = {0};
    int room = getgroups(0, NULL);
    gid_t *groups = ARENA_NEW(arena, gid_t, room > 0 ? (size_t)room : 1);
    int count = room > 0 ? getgroups(room, groups) : 0;
    const uint64_t ids[] = {getuid(), geteuid(), getgid(), getegid()};
    add_digest(arena, &words, "the user or group", VARIABLE_BYTES(ids));
    add_digest(
        arena, &words, "the list of the user's groups",
        (struct bytes){(const char *)groups, count > 0 ? (size_t)count * sizeof *groups : 0});
    return words;
}

static struct strvec machine_limits(struct arena *arena) {
    struct strvec words = {0};
    struct rlimit limits[RLIM_NLIMITS] = {{0}};
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &limits[resource]);
    add_digest(arena, &words, "a limit of ulimit", VARIABLE_BYTES(limits));
    add_digest(arena, &words, "the priority",
               bytes_of(arena_format(arena, "%d", getpriority(PRIO_PROCESS, 0))));
    add_digest(arena, &words, "the size of memory",
               bytes_of(arena_format(arena, "%ld", sysconf(_SC_PHYS_PAGES))));
    return words;
}

static struct strvec machine_cores(struct arena *arena) {
    struct strvec words = {0};
    struct buffer cores = {.arena = arena};
    buffer_add_text(&cores, arena_format(arena, "%ld %ld %u", sysconf(_SC_NPROCESSORS_CONF),
                                         sysconf(_SC_NPROCESSORS_ONLN), os_count_cores()));
    process_describe_affinity(&cores);
    add_digest(arena, &words, "the number or choice of processors", buffer_bytes(&cores));
    return words;
}

/* Unless the command says how many jobs to run, gcc warns if there is no jobserver. */
static struct strvec lto_jobs_fields(const struct step *step) {
    struct strvec words = {0}, typed = step->command.expansion.words;
    bool says_how_many = false;
    for (size_t i = 0; i < typed.count; i++) {
        const char *jobs = after_prefix(typed.items[i], "-flto=");
        if (jobs || !strcmp(typed.items[i], "-flto"))
            says_how_many = jobs && (!strcmp(jobs, "auto") || strtol(jobs, NULL, 10) > 1);
    }
    if (!says_how_many)
        strvec_push(step->arena, &words,
                    arena_concat(step->arena, FIELD_OTHER, jobserver_state(step->arena)));
    if (make_has_more_rules() || make_runs_nothing()) {
        FOR_STRINGS (name, STRINGS("MAKEFLAGS", "GNUMAKEFLAGS", "MAKEFILES"))
            add_secret(step, &words, name);
    }
    const char *make = step_variable(step, "MAKE");
    if (make && strcmp(make, "make") != 0)
        add_secret(step, &words, "MAKE");
    return words;
}

/* A path at the start of a word's value moves with its root. */
static const char *without_root(const struct step *step, const char *word) {
    const char *path = strchr(word, '/');
    for (size_t i = 0; path && i < step->roots.count; i++) {
        const char *rest = after_prefix(path, step->roots.items[i]);
        if (rest && strchr("/=", *rest))
            return arena_format(step->arena, FIELD_ROOTED_FLAG "%.*s<root %zu>%s",
                                (int)(path - word), word, i + 1, rest);
    }
    return arena_concat(step->arena, FIELD_FLAG, word);
}

static struct strvec rooted_spelling(const struct step *step) {
    const struct command *command = &step->command;
    struct strvec words = {0};
    strvec_extend(step->arena, &words, command->typed);
    if (command->expansion.file_count)
        strvec_extend(step->arena, &words, command->expansion.words);
    for (size_t i = 0; i < words.count; i++)
        words.items[i] = without_root(step, words.items[i]);
    strvec_push(step->arena, &words,
                arena_concat(step->arena, FIELD_COMPILER, step->compiler.name));
    return words;
}

struct strvec context_fields(const struct step *step, enum context_part part) {
    struct arena *arena = step->arena;
    struct strvec words = {0};
    struct buffer processor = {.arena = arena};
    switch (part) {
    case CONTEXT_LOGICAL_CWD:
    case CONTEXT_CWD:
        strvec_push(arena, &words, part == CONTEXT_CWD ? step->cwd : step_logical_cwd(step));
        break;
    case CONTEXT_SPELLING:
        words = fields_of_kind(arena, FIELD_FLAG, fixed_words(step, step->command.typed));
        for (size_t i = 0; i < words.count; i++)
            if (words.items[i][1] == '@' && places_is_temporary(step, words.items[i] + 2))
                words.items[i] = FIELD_FLAG "@<temporary file>";
        strvec_push(arena, &words,
                    arena_concat(arena, FIELD_COMPILER, step_fixed(step, step->compiler.name)));
        return places_hide_all(step, words);
    case CONTEXT_DISPLAY:
        return display_fields(arena);
    case CONTEXT_ENVIRONMENT:
        strvec_push(arena, &words,
                    arena_format(arena, FIELD_OTHER "a umask of %03o", (unsigned)current_umask()));
        break;
    case CONTEXT_PROCESSOR:
        os_describe_processor(&processor);
        add_digest(arena, &words, "the processor", buffer_bytes(&processor));
        break;
    case CONTEXT_SEED:
        FOR_ARGUMENTS (argument, &step->command)
            if (argument->option->traits & TRAIT_RECORDED)
                command_spell(arena, &step->command, argument, &words);
        return fields_of_kind(arena, FIELD_FLAG, fixed_words(step, words));
    case CONTEXT_FAMILY_ENVIRONMENT:
        return environment_of_family(arena, step_variables(step), step_family(step));
    case CONTEXT_MERGING:
        strvec_push(arena, &words,
                    capture_would_merge() ? FIELD_OTHER "one stream for stdout and stderr"
                                          : FIELD_OTHER "a stream each for stdout and stderr");
        break;
    case CONTEXT_HOST:
        return machine_host(arena);
    case CONTEXT_USER:
        return machine_user(arena);
    case CONTEXT_LIMITS:
        return machine_limits(arena);
    case CONTEXT_CORES:
        return machine_cores(arena);
    case CONTEXT_HARMLESS:
        return harmless_fields(step);
    case CONTEXT_STRICT_KEY:
        return places_hide_all(step, added_flags_strict_key(step));
    case CONTEXT_LTO_JOBS:
        return lto_jobs_fields(step);
    case CONTEXT_ROOTED_SPELLING:
        return rooted_spelling(step);
    case CONTEXT_ROOT_LENGTHS:
        for (size_t i = 0; i < step->roots.count; i++)
            strvec_push(arena, &words,
                        arena_format(arena, FIELD_OTHER "a folder whose path has %zu characters",
                                     strlen(step->roots.items[i])));
        break;
    case CONTEXT_VARIABLES:
    case CONTEXT_CURRENT:
    case CONTEXT_COUNT:
        break;
    case CONTEXT_EPOCH:
        add_variable(step, &words, "SOURCE_DATE_EPOCH");
        add_variable(step, &words, "TZ");
        add_variable(step, &words, "TZDIR");
    }
    return words;
}

bool step_may_append(const struct step *step) {
    const struct strvec words = step->command.expansion.words;
    if (step->environment.opaque)
        return true;
    for (size_t i = 0; step->opaque && i < words.count; i++)
        if (strchr(words.items[i], '=') &&
            matches_any(words.items[i], "-time=* -fopt-info* -fdump-* -fproc-stat-report=* "
                                        "*-info-output-file=*"))
            return true;
    return false;
}

bool native_is_hidden(const struct step *step) {
    if (!step->opaque)
        return false;
    const struct compiler_family *family = step_family(step);
    FOR_STRINGS (name, family->flag_variables) {
        const char *flags = getenv(name);
        if (flags && strstr(flags, "=native"))
            return true;
    }
    return count_containing(step->environment.words, "=native") ||
           (family->expand &&
            count_containing(family->expand(step->arena, step->command.typed), "=native"));
}
