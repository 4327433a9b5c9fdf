#include "wrapper/cli/bazel/spawn.h"

#include "cache/util/digest.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/bazelrc.h"
#include "wrapper/cli/bazel/check.h"
#include "wrapper/cli/bazel/hook.h"
#include "wrapper/cli/bazel/server.h"
#include "wrapper/cli/bazel/stale.h"
#include "wrapper/compiler/program.h"
#include "wrapper/driver/plan.h"
#include "wrapper/observe/preload/bazel.h"
#include "wrapper/print/message.h"
#include "wrapper/process/signals.h"
#include "wrapper/step/places.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern char **environ;

/* Beside HOOK_PROGRAM_VARIABLE: the settings file, or what to fail a compiler with. */
#define CONFIG_VARIABLE "CCSHIM_BAZEL_CONFIG"
#define FAILURE_VARIABLE "CCSHIM_BAZEL_FAILURE"
/* Set if the action is in a sandbox, and has no PWD. */
#define NO_PWD_VARIABLE "CCSHIM_BAZEL_NO_PWD"

struct spawn {
    struct arena *arena;
    struct workspace ws;
    struct strvec runner;    /* linux-sandbox or process-wrapper, with its options. */
    struct strvec action;    /* Empty if those are not understood. */
    struct strvec variables; /* The action's. This process's own get replaced. */
    const char *cwd;
    const char *keyed;      /* The digest of rules that this build's keys have, or "". */
    bool needs_variable;    /* Only the key of an action with HOOK_RULES_VARIABLE has it. */
    bool must_reach_ccshim; /* Rules are in its key, or in force. */
};

static void split_command(struct spawn *spawn, char **command) {
    bool is_sandbox = !strcmp(path_name(*command), "linux-sandbox");
    size_t count = 1;
    while (command[count] && (is_sandbox ? strcmp(command[count - 1], "--") != 0
                                         : after_prefix(command[count], "--") != NULL))
        count++;
    strvec_extend(spawn->arena, &spawn->runner, (struct strvec){(const char **)command, count});
    spawn->action = strvec_of(spawn->arena, (const char *const *)command + count);
}

static bool is_sandboxed(const struct spawn *spawn) {
    return !strcmp(path_name(spawn->runner.items[0]), "linux-sandbox");
}

/* Whether the path leads elsewhere in the sandbox. `-M SOURCE -m TARGET` is a bind mount, and a
 * later one covers an earlier one. Before those, -e mounts an empty folder. -h hides all but the
 * inputs.
 */
static bool is_hidden(const struct spawn *spawn, const char *path) {
    const char *const *words = spawn->runner.items, *shown = path, *rest;
    if (!is_sandboxed(spawn))
        return false;
    for (size_t i = spawn->runner.count - 1; i > 3; i--) {
        if (strcmp(words[i - 1], "-m") != 0 || !(rest = path_below(shown, words[i])))
            continue;
        shown = arena_concat(spawn->arena, words[i - 2], rest);
        if (!strcmp(shown, path))
            return strvec_has(spawn->runner, "-h");
    }
    for (size_t i = 1; i + 1 < spawn->runner.count; i++)
        if (!strcmp(words[i], "-e") && path_below(shown, words[i + 1]))
            return true;
    return strcmp(shown, path) != 0 || strvec_has(spawn->runner, "-h");
}

/* Whether the action can see the path. Bazel's keys are the same in every sandbox, so for the sake
 * of rules a hermetic one is made to show it. */
static bool show(struct spawn *spawn, const char *path) {
    if (!spawn->must_reach_ccshim || !is_sandboxed(spawn) || !strvec_has(spawn->runner, "-h"))
        return !is_hidden(spawn, path);
    spawn->runner.count--;
    ADD_WORDS(spawn->arena, &spawn->runner, "-M", path, "-m", path, "--");
    return true;
}

static const char *variable_of(const struct spawn *spawn, const char *start) {
    for (size_t i = 0; i < spawn->variables.count; i++)
        if (after_prefix(spawn->variables.items[i], start))
            return after_prefix(spawn->variables.items[i], start);
    return NULL;
}

static void set_variable(struct spawn *spawn, const char *start, const char *value) {
    size_t i = 0;
    while (i < spawn->variables.count && !after_prefix(spawn->variables.items[i], start))
        i++;
    if (i == spawn->variables.count)
        strvec_push(spawn->arena, &spawn->variables, "");
    spawn->variables.items[i] = arena_concat(spawn->arena, start, value);
}

/* What the user has named as CC is one, whatever it is. Any other script runs as it is. */
static bool is_compiler(const struct spawn *spawn, const char *name) {
    const struct strvec chosen = spawn->ws.record.compilers;
    for (size_t i = 0; *name == '/' && i < chosen.count; i++)
        if (same_file_at(name, chosen.items[i]))
            return true;
    bool is_script = false;
    const char *path = !hook_names_compiler(name) ? NULL
                       : strchr(name, '/')        ? name
                                                  : program_on_path(spawn->arena, name);
    if (!path || access(path, X_OK) != 0)
        return false;
    program_interpreter(spawn->arena, path, &is_script);
    return !is_script;
}

/* C++ actions have that PWD. rules_cuda gives its actions none, and may run the same script. */
static bool is_of_toolchain(const struct spawn *spawn) {
    return is_bazel_action() ||
           (strvec_has(spawn->action, "-c") && strvec_has(spawn->action, "-o"));
}

/* Links the inputs into the repository that Bazel is configuring. The folder is brought up to date
 * first, since the status command may run later, and the workspace may be a copy. */
static void see_probe(struct spawn *spawn) {
    struct arena *arena = spawn->arena;
    struct workspace *ws = &spawn->ws;
    const char *link = path_join(arena, spawn->cwd, SERVER_INPUTS_LINK);
    struct stat status;
    struct setup setup;
    if (lstat(link, &status) == 0)
        return;
    workspace_lock(ws);
    if (!workspace_load_record(ws) || !*ws->record.toolchain)
        return;
    hook_note(ws, HOOK_SAW_PROBE);
    if (setup_update(ws, ws->folder, &setup) && setup.change)
        stale_mark(ws, stale_after_repair(arena, setup.change));
    if (*ws->record.toolchain && make_directories(arena, path_parent(arena, link)) &&
        symlink(path_join(arena, workspace_file(ws, ws->record.toolchain), "inputs"), link) != 0)
        hook_note(ws, HOOK_SAW_OTHER);
}

/* Outside the sandbox every repository of the build is in view, so the tool has a say too. */
static bool has_inputs(const struct spawn *spawn, struct strvec repositories) {
    const char *tool = spawn->action.items[0];
    if (!*spawn->ws.record.toolchain || (!is_sandboxed(spawn) && is_bazel_action() &&
                                         *tool != '/' && !strstr(tool, "local_config_cc/")))
        return false;
    for (size_t i = 0; i < repositories.count; i++)
        if (access(path_join(spawn->arena, repositories.items[i], SERVER_INPUTS_LINK), F_OK) == 0)
            return true;
    return false;
}

/* Whether the action's key stands for these settings. If not, its result would spoil Bazel's
 * caches. A status command that finds a change marks the folder as outdated before it updates it.
 */
static bool is_keyed_rightly(const struct spawn *spawn, const struct in_force *in_force,
                             bool sees_edits) {
    const struct workspace *ws = &spawn->ws;
    return !strcmp(spawn->keyed, in_force_digest(ws, in_force)) ||
           (sees_edits && !hook_has_foreign_inputs(ws) &&
            !stale_settings(ws, in_force, ws->record.toolchain) &&
            !workspace_has(ws, HOOK_OUTDATED));
}

/* The status command compares with in-force.conf, so only it may replace that. */
static const char *settings_file(struct workspace *ws, const struct in_force *in_force) {
    struct bytes text = in_force_render(ws, in_force, "");
    const char *name =
        arena_format(ws->arena, "fresh-%s.conf", digest_hex(ws->arena, digest_of(text, 0)));
    if (file_holds(ws->arena, workspace_file(ws, "in-force.conf"), text))
        return workspace_file(ws, "in-force.conf");
    return workspace_write(ws, name, text, 0600) ? workspace_file(ws, name) : NULL;
}

/* LD_PRELOAD has no way to spell some paths. Bazel needs an output base without them anyway. */
static bool add_preload(struct spawn *spawn) {
    static const char special[] = " :$";
    struct workspace place = spawn->ws;
    const char *others = variable_of(spawn, "LD_PRELOAD=");
    if (strpbrk(place.folder, special)) {
        place.folder = server_output_base(spawn->arena);
        if (!place.folder || strpbrk(place.folder, special) || !hook_write_library(&place))
            return false;
    }
    const char *path = workspace_file(&place, HOOK_LIBRARY);
    if (!show(spawn, path))
        return false;
    set_variable(spawn,
                 "LD_PRELOAD=", others ? arena_format(spawn->arena, "%s:%s", others, path) : path);
    return true;
}

static void allow_writing(struct spawn *spawn, struct strvec folders) {
    struct strvec runner = WORDS(spawn->arena, spawn->runner.items[0]);
    for (size_t i = 0; is_sandboxed(spawn) && i < folders.count; i++)
        if (!is_hidden(spawn, folders.items[i]))
            ADD_WORDS(spawn->arena, &runner, "-w", folders.items[i]);
    strvec_extend(spawn->arena, &runner,
                  (struct strvec){spawn->runner.items + 1, spawn->runner.count - 1});
    spawn->runner = runner;
}

/* Selects the settings for the action's compilers. Returns NULL, or what to fail those with. */
static const char *give_settings(struct spawn *spawn, bool compiles, struct strvec repositories) {
    struct arena *arena = spawn->arena;
    struct workspace *ws = &spawn->ws;
    bool sees_edits = has_inputs(spawn, repositories);
    if (compiles && !sees_edits && *ws->record.toolchain)
        hook_note(ws, HOOK_SAW_OTHER);

    struct in_force in_force;
    in_force_load(ws, &in_force);
    spawn->must_reach_ccshim |= *in_force_digest(ws, &in_force) != '\0';
    for (size_t i = 0; compiles && i < in_force.settings.problems.count; i++)
        say(arena, "%s", in_force.settings.problems.items[i]);
    allow_writing(spawn, in_force_writable(arena, &in_force));
    const char *config = settings_file(ws, &in_force);
    if (!config)
        return ws->problem;
    set_variable(spawn, CONFIG_VARIABLE "=", config);
    return is_keyed_rightly(spawn, &in_force, sees_edits)
               ? NULL
               : "the rules or settings have changed; run `ccshim bazel-init`, and build again";
}

/* The same, where the record is lost. */
static const char *give_saved_settings(struct spawn *spawn) {
    set_variable(spawn, CONFIG_VARIABLE "=", workspace_file(&spawn->ws, "in-force.conf"));
    return in_force_is_current(&spawn->ws) ? NULL : spawn->ws.problem;
}

/* Returns false if the action may run a compiler that ccshim cannot get in front of. */
static bool see_action(struct spawn *spawn) {
    struct arena *arena = spawn->arena;
    struct workspace *ws = &spawn->ws;
    const char *tool = spawn->action.items[0];
    /* ccshim_cc_toolchain has settings of its own. */
    if (getenv("TEST_SRCDIR") || after_prefix(path_name(tool), "ccshim-") ||
        (spawn->needs_variable && !getenv(HOOK_RULES_VARIABLE)))
        return true;
    bool has_record = workspace_load_record(ws), is_direct = is_compiler(spawn, tool);
    bool compiles = is_direct || is_of_toolchain(spawn);
    /* Such as a genrule that uses $(CC), or a build by CMake. */
    struct strvec repositories = server_default_toolchains(arena, spawn->cwd);
    if (!compiles && !repositories.count)
        return true;
    const char *program = hook_program(ws);
    const char *failure =
        has_record ? give_settings(spawn, compiles, repositories) : give_saved_settings(spawn);
    spawn->must_reach_ccshim |= !has_record;
    if (count_containing(spawn->action, CHECK_FOLDER "/"))
        failure = CHECK_REACHED;
    if (!show(spawn, program) || !show(spawn, ws->folder) || (!is_direct && !add_preload(spawn)))
        return false;
    set_variable(spawn, HOOK_PROGRAM_VARIABLE "=", program);
    if (failure)
        set_variable(spawn, FAILURE_VARIABLE "=", failure);
    if (compiles && is_sandboxed(spawn) && !variable_of(spawn, "PWD="))
        set_variable(spawn, NO_PWD_VARIABLE "=", "1");
    if (is_direct)
        strvec_push(arena, &spawn->runner, program);
    return true;
}

/* Returns only if the command could not be given what it needs. */
static void run_changed(struct spawn *spawn, const char *link, char **command) {
    struct arena *arena = spawn->arena;
    const char *cwd = spawn->cwd;
    spawn->variables = strvec_of(arena, (const char *const *)environ);
    split_command(spawn, command);
    if (!spawn->action.count ||
        !workspace_find(arena, path_parent(arena, path_parent(arena, link)), &spawn->ws))
        return;
    if (has_suffix(cwd, "local_config_cc") && has_suffix(path_parent(arena, cwd), "/external"))
        see_probe(spawn);
    else if (places_from_execroot(cwd) && !see_action(spawn))
        return;
    strvec_extend(arena, &spawn->runner, spawn->action);
    signals_restore();
    execve(*command, strvec_array(arena, spawn->runner), strvec_array(arena, spawn->variables));
}

int spawn_for_bazel(const char *link, char **command) {
    static jmp_buf exhausted;
    static struct arena arena = {.on_exhaustion = &exhausted};
    static char cwd[PATH_MAX], **given, **words;
    static struct spawn spawn = {.arena = &arena, .cwd = cwd};
    /* The runner is given by its path. */
    words = command + (command[1] && !strchr(*command, '/'));
    const volatile bool has_option = words != command;
    if (!getcwd(cwd, sizeof cwd))
        *cwd = '\0';
    spawn.must_reach_ccshim = has_option && places_from_execroot(cwd);
    spawn.needs_variable = has_option && has_suffix(*command, HOOK_ONLY_IN_VARIABLE);
    if (!setjmp(exhausted)) {
        spawn.keyed = has_option ? arena_copy(&arena, *command, strcspn(*command, "-")) : "";
        given = strvec_array(&arena, strvec_of(&arena, (const char *const *)environ));
        run_changed(&spawn, link, words);
    }
    if (spawn.must_reach_ccshim) {
        (void)fputs(
            "ccshim: your rules cannot be applied to this action, as when its sandbox hides "
            "ccshim or .ccshim; run `ccshim bazel-init`, or `ccshim bazel-init --undo` to "
            "build without them\n",
            stderr);
        return 1;
    }
    signals_restore();
    execve(*words, words, given ? given : environ);
    (void)fprintf(stderr, "ccshim: %s: %s\n", *words, strerror(errno));
    return 127;
}

static void remove_preload(struct arena *arena) {
    const char *given = getenv("LD_PRELOAD");
    char *list = arena_string(arena, given ? given : "");
    /* The loader takes both, and a script may have used either. */
    for (char *space = list; (space = strchr(space, ' '));)
        *space = ':';
    struct strvec all = strvec_split(arena, list, ':'), kept = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!has_suffix(all.items[i], "/" HOOK_LIBRARY))
            strvec_push(arena, &kept, all.items[i]);
    if (!kept.count)
        unsetenv("LD_PRELOAD");
    else if (kept.count < all.count)
        setenv("LD_PRELOAD", strvec_join(arena, kept, ':'), 1);
}

/* As Bazel does for C++. Debug information would name a sandbox that is gone by then. Only the
 * compiler gets it, since a script's "$PWD/file" must still lead there after a `cd`. */
static void name_sandbox_as_bazel_does(struct arena *arena) {
    char cwd[PATH_MAX];
    const char *sandbox;
    if (getenv(NO_PWD_VARIABLE) && getcwd(cwd, sizeof cwd) &&
        (places_output_base(arena, cwd, &sandbox) || sandbox))
        setenv("PWD", BAZEL_PWD, 1);
}

bool spawn_accept(struct arena *arena, char **argv) {
    if (!getenv(HOOK_PROGRAM_VARIABLE))
        return true;
    const char *failure = getenv(FAILURE_VARIABLE), *config = getenv(CONFIG_VARIABLE);
    bool is_launcher = plan_is_launcher(path_name(*argv)) && argv[1];
    if (failure && !strcmp(failure, CHECK_REACHED))
        (void)fprintf(stderr, CHECK_REACHED "%s\n", argv[is_launcher]);
    else if (failure)
        say(arena, "%s", failure);
    else if (config)
        setenv("CCSHIM_CONFIG", config, 1);
    remove_preload(arena);
    name_sandbox_as_bazel_does(arena);
    FOR_STRINGS (
        name, STRINGS(HOOK_PROGRAM_VARIABLE, CONFIG_VARIABLE, NO_PWD_VARIABLE, HOOK_RULES_VARIABLE))
        unsetenv(name);
    return !failure;
}
