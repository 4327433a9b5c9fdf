#include "wrapper/cli/bazel/hook.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/server.h"
#include "wrapper/cli/bazel/stale.h"
#include "wrapper/cli/bazel/toolchain.h"
#include "wrapper/cli/bazel/update.h"
#include "wrapper/observe/preload/bazel.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __linux__
static const unsigned char library[] = {
#include "wrapper/observe/preload/bazel_hook.inc"
};
#else
static const unsigned char library[] = {0};
#endif

/* Bazel probes the compiler again when this changes, and reads it only on Windows. */
#define PROBE_VARIABLE "VS90COMNTOOLS"
/* The server runs in the workspace, so no line depends on where that is. */
#define LOAD_HOOK "--host_jvm_args=-agentpath:.ccshim/" HOOK_LIBRARY

bool hook_write_library(struct workspace *ws) {
    return workspace_write(ws, HOOK_LIBRARY, (struct bytes){(const char *)library, sizeof library},
                           0666);
}

bool hook_can_load(struct workspace *ws) {
    int fd = *library ? open(workspace_file(ws, ".gitignore"), O_RDONLY | O_CLOEXEC) : -1;
    void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    close_fd(&fd);
    return code != MAP_FAILED && munmap(code, 1) == 0;
}

bool hook_note(struct workspace *ws, const char *name) {
    return workspace_write(ws, name, bytes_of(""), 0666);
}

/* A probe of this build may have found the change already. */
void hook_note_build(struct workspace *ws, const struct setup *setup) {
    hook_note(ws, HOOK_SAW_BUILD);
    if (!setup->change && !workspace_has(ws, STALE_FILE))
        workspace_remove(ws, HOOK_OUTDATED, "");
}

static const char *link_target(struct arena *arena, const char *path) {
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return arena_copy(arena, target, length < 0 ? 0 : (size_t)length);
}

bool hook_has_foreign_inputs(const struct workspace *ws) {
    struct arena *arena = ws->arena;
    const char *base = server_output_base(arena);
    struct strvec repositories = base ? server_default_toolchains(arena, base) : (struct strvec){0};
    for (size_t i = 0; i < repositories.count; i++) {
        const char *inputs =
            link_target(arena, path_join(arena, repositories.items[i], SERVER_INPUTS_LINK));
        if (*inputs && !path_below(inputs, ws->folder))
            return true;
    }
    return false;
}

const char *hook_program(const struct workspace *ws) {
    return link_target(ws->arena, path_join(ws->arena, ws->root, HOOK_PROGRAM));
}

static bool link_program(struct workspace *ws) {
    const char *path = path_join(ws->arena, ws->root, HOOK_PROGRAM);
    const char *temporary = unique_name(ws->arena, workspace_file(ws, "unfinished-"));
    return !strcmp(hook_program(ws), ws->record.program) ||
           (symlink(ws->record.program, temporary) == 0 && rename(temporary, path) == 0) ||
           workspace_fail(ws, path);
}

/* Whether Bazel itself sees what has changed. In the first build, the probe may be yet to come; an
 * action that turns out to lack the inputs then fails by itself, unless it has kept its key and
 * does not run. A workspace that has moved gets a new output base, and its own inputs there. */
static bool inputs_show_change(const struct update *update) {
    const struct workspace *ws = update->ws;
    return update->setup->tracks_settings && *ws->record.toolchain &&
           !workspace_has(ws, HOOK_SAW_OTHER) &&
           (workspace_has(ws, HOOK_SAW_PROBE) ||
            (!workspace_has(ws, HOOK_SAW_BUILD) && !update->setup->shares_disk_cache)) &&
           !hook_has_foreign_inputs(ws) &&
           ((toolchain_has_moved(ws, ws->record.toolchain) && !update->untracked.count) ||
            !stale_settings(ws, &update->setup->in_force, ws->record.toolchain));
}

/* The digest that a build gets if it starts now, or "". */
static const char *read_rules(const struct workspace *ws) {
    struct bytes text;
    const char *line = read_file(ws->arena, workspace_file(ws, HOOK_RULES_FILE), SSIZE_MAX, &text)
                           ? strstr(text.data, LOAD_HOOK "=")
                           : NULL;
    const char *digest = line ? line + strlen(LOAD_HOOK "=") : "";
    return arena_copy(ws->arena, digest, strcspn(digest, "-\n"));
}

/* Some rules, such as those of rules_cuda, give their actions none of --action_env. A property
 * reaches all, but a remote executor would look for workers that have it.
 *
 * Workers apply no rules, so their results must not get the digest. A variable with no value is
 * taken from Bazel's environment, which lacks it. */
static void add_digest(const struct rc_choices *choices, const char *digest, struct buffer *rc) {
    buffer_add_text(rc, UPDATE_HEADING);
    rc_add_option(
        rc, "startup", LOAD_HOOK "=",
        arena_concat(rc->arena, digest, choices->has_remote_executor ? HOOK_ONLY_IN_VARIABLE : ""));
    for (size_t i = 0; i < choices->count; i++) {
        const char *name = choices->sections[i].name;
        const char *executor = choices->sections[i].of[RC_EXECUTOR];
        const char *value = executor && *executor ? "" : arena_concat(rc->arena, "=", digest);
        if (i && !executor)
            continue;
        rc_add_option(rc, name, "--action_env=" HOOK_RULES_VARIABLE, value);
        rc_add_option(rc, name, "--host_action_env=" HOOK_RULES_VARIABLE, value);
    }
    if (!choices->has_remote_executor)
        rc_add_option(rc, "build", "--remote_default_exec_properties=ccshim-rules=", digest);
    if (!choices->may_run_remotely)
        rc_add_option(rc, "build", UPDATE_KEEP_LOCAL, "");
}

static bool write_rules(const struct update *update, const char *digest) {
    struct buffer rc = {.arena = update->ws->arena};
    if (*digest)
        add_digest(&update->choices, digest, &rc);
    return workspace_write(update->ws, HOOK_RULES_FILE, bytes_of(buffer_text(&rc)), 0666);
}

static bool update_inputs(struct update *update, bool thorough, struct buffer *rc) {
    struct workspace *ws = update->ws;
    if (!update->setup->tracks_settings) {
        ws->record.toolchain = ws->record.fingerprint = "";
        return workspace_remove(ws, HOOK_SAW_PROBE, "");
    }
    if (!toolchain_update(ws, &update->setup->in_force, update->distinct, update->untracked,
                          thorough))
        return false;
    rc_add_option(rc, "build", "--repo_env=" PROBE_VARIABLE "=", ws->record.toolchain);
    return true;
}

bool hook_update(struct update *update, const char *in_use, struct buffer *rc) {
    struct workspace *ws = update->ws;
    struct setup *setup = update->setup;
    struct buffer compilers = {.arena = ws->arena};
    buffer_add_text(&compilers, UPDATE_HEADING);
    choice_add_options(update, NULL, &compilers);

    const char *rules = in_force_digest(ws, &setup->in_force), *keyed = read_rules(ws);
    const char *previous = ws->record.toolchain;
    bool is_shown = in_use && inputs_show_change(update);
    if (in_use &&
        !file_holds(ws->arena, workspace_file(ws, "compiler.bazelrc"), buffer_bytes(&compilers)))
        setup->change = CHANGE_OF_COMPILER;
    else if (in_use && !is_shown && strcmp(rules, keyed) != 0)
        setup->change = "the rules or settings have changed";
    /* Before anything else is written: see spawn.c. */
    if ((setup->change && !hook_note(ws, HOOK_OUTDATED)) || !update_inputs(update, !in_use, rc))
        return false;
    /* A new digest would make Bazel run every action once more, in the build after this. But
     * with a disk cache, there may be compiles without the inputs that have never run here. */
    if (!is_shown || setup->shares_disk_cache || strcmp(previous, ws->record.toolchain) != 0)
        keyed = rules;
    ws->record.compilers = update->distinct;
    if (!update_settings(update))
        return false;

    rc_add_option(rc, "startup", LOAD_HOOK, "");
    if (setup->shows_tmp)
        rc_add_option(rc, "build", "--sandbox_add_mount_pair=", "/tmp");
    rc_add_option(rc, "try-import", "", "%workspace%/.ccshim/compiler.bazelrc");
    rc_add_option(rc, "try-import", "", "%workspace%/.ccshim/" HOOK_RULES_FILE);
    return hook_write_library(ws) && link_program(ws) && write_rules(update, keyed) &&
           workspace_write(ws, "compiler.bazelrc", buffer_bytes(&compilers), 0666);
}
