#include "wrapper/driver/compiler.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "cache/util/strvec.h"
#include "wrapper/run/program.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const char variable[] = "CCSHIM_INSIDE";
enum { MOST_NESTING = 32 };

struct exclusions {
    struct memo *memo;
    struct stat self;
    struct strvec entered;
    bool skipped;
};

bool compiler_is_nested(void) {
    const char *value = getenv(variable);
    return value && *value;
}

static const char *token_of(struct arena *arena, const struct stat *status) {
    return arena_format(arena, "%llx", (unsigned long long)node_of(status));
}

/* A real compiler may well be entered twice, as when a link runs it for LTO. */
static bool leads_back(const char *path, const struct stat *status, void *context) {
    struct exclusions *exclusions = context;
    struct memo *memo = exclusions->memo;
    bool excluded = same_file(status, &exclusions->self) ||
                    (exclusions->entered.count &&
                     strvec_has(exclusions->entered, token_of(memo->folder->arena, status)) &&
                     !program_is_known(program_kind_of(memo, path)));
    exclusions->skipped |= excluded;
    return excluded;
}

static int fail(const char **problem, int code, const char *text) {
    *problem = text;
    return code;
}

int compiler_find(struct memo *memo, const char *name, const char *self, struct compiler *compiler,
                  const char **problem) {
    struct arena *arena = memo->folder->arena;
    struct exclusions exclusions = {.memo = memo};
    struct stat status;
    if (!self || stat(self, &exclusions.self) != 0)
        exclusions.self = (struct stat){0};
    if (compiler_is_nested())
        exclusions.entered = strvec_split(arena, getenv(variable), ' ');
    if (exclusions.entered.count > 2 * (size_t)MOST_NESTING)
        return fail(problem, 127, arena_format(arena, "%s keeps calling ccshim in a loop", name));

    *compiler = (struct compiler){name, name};
    if (strchr(name, '/')) {
        if (stat(name, &status) != 0)
            return fail(problem, errno == EACCES ? 126 : 127,
                        arena_format(arena, "%s: %s", name, strerror(errno)));
        if (!leads_back(name, &status, &exclusions))
            return 0;
        name = path_name(name);
    }
    compiler->path = program_search(arena, name, program_search_path(), leads_back, &exclusions);
    if (!compiler->path && exclusions.skipped)
        return fail(problem, 127,
                    arena_format(arena,
                                 "%s leads back to ccshim, and PATH has no other %s; add the real "
                                 "compiler's folder to PATH, or name it in full",
                                 compiler->name, name));
    if (!compiler->path)
        return fail(problem, 127, arena_format(arena, "%s: not found on PATH", name));
    /* A compiler finds its own files by looking for its name on PATH, where it would find us. */
    if (exclusions.skipped)
        compiler->name = compiler->path;
    return 0;
}

void compiler_enter(struct arena *arena, const struct compiler *compiler, const char *self) {
    const char *paths[] = {self, compiler->path};
    struct strvec entered = {0};
    struct stat status;
    if (compiler_is_nested())
        strvec_push(arena, &entered, getenv(variable));
    for (size_t i = 0; i < COUNT(paths); i++)
        strvec_push(arena, &entered,
                    paths[i] && stat(paths[i], &status) == 0 ? token_of(arena, &status) : "-");
    setenv(variable, strvec_join(arena, entered, ' '), 1);
}
