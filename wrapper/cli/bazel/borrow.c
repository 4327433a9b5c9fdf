#include "wrapper/cli/bazel/borrow.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/bazelrc.h"
#include "wrapper/cli/bazel/server.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIZE_LIMIT = 4 << 20 };

const char *borrow_folder_in_use(const struct workspace *ws) {
    struct arena *arena = ws->arena;
    const char *rc = rc_last_import(arena, workspace_file(ws, "bazelrc"));
    if (rc && access(rc, F_OK) == 0) {
        const char *folder = path_parent(arena, rc);
        /* The wrappers of a folder that has no spare are too old to be borrowed. */
        bool can_lend = access(path_join(arena, folder, "spare.bazelrc"), F_OK) == 0;
        return can_lend || !strcmp(folder, ws->folder) ? folder : NULL;
    }
    rc = rc_last_import(arena, workspace_file(ws, "spare.bazelrc"));
    return rc && access(rc, F_OK) == 0 ? path_parent(arena, rc) : NULL;
}

static const char *workspace_of(struct arena *arena, const char *output_base) {
    struct bytes text;
    return read_file(arena, path_join(arena, output_base, "DO_NOT_BUILD_HERE"), PATH_MAX, &text)
               ? text.data
               : NULL;
}

const char *borrow_workspace_of(struct arena *arena, const char *repository) {
    return workspace_of(arena, path_parent(arena, path_parent(arena, repository)));
}

bool borrow_redirect(struct workspace *ws, const char *repository) {
    struct arena *arena = ws->arena;
    struct workspace probed = {.arena = arena, .folder = repository};
    const char *toolchain = workspace_file(ws, ws->record.toolchain);
    const char *link = workspace_file(&probed, SERVER_INPUTS_LINK);
    /* The second line puts the untracked settings into the keys of Bazel's actions. */
    const char *lines = arena_format(arena, "%s\n%s\n", ws->folder, toolchain);
    return (workspace_write(&probed, BORROWER_FILE, bytes_of(lines), 0666) &&
            symlink(path_join(arena, toolchain, "inputs"), link) == 0) ||
           workspace_fail(ws, link);
}

bool borrow_awaits_probe(const struct workspace *ws, const char *lender) {
    struct arena *arena = ws->arena;
    const char *base = server_output_base(arena),
               *workspace = base ? workspace_of(arena, base) : NULL;
    struct workspace built;
    if (!workspace || !workspace_find(arena, workspace, &built) ||
        strcmp(built.folder, ws->folder) != 0)
        return false;
    struct strvec repositories = server_default_toolchains(arena, base);
    /* An output base that has served the original is not probed again. */
    for (size_t i = 0; i < repositories.count; i++) {
        struct bytes text;
        if (read_file(arena, path_join(arena, repositories.items[i], "BUILD"), SIZE_LIMIT, &text) &&
            strstr(text.data, arena_concat(arena, lender, "/toolchain-")))
            return false;
    }
    return true;
}
