#include "wrapper/compiler/compiler.h"

#include "cache/trace/stamp.h"
#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "cache/util/same_program.h"
#include "wrapper/compiler/program.h"
#include "wrapper/process/run.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char variable[] = "CCSHIM_INSIDE";
enum { MOST_NESTING = 32, LONGEST_FORWARDER = 2048 };

struct exclusions {
    struct memo *memo;
    const char *self_path;
    struct stat self, latest;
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
    bool excluded = same_program(path, status, exclusions->self_path, &exclusions->self) ||
                    (exclusions->entered.count &&
                     strvec_has(exclusions->entered, token_of(memo->folder->arena, status)) &&
                     !program_is_known(program_traits(memo, path)));
    exclusions->skipped |= excluded;
    exclusions->latest = *status;
    return excluded;
}

static int fail(const char **problem, int code, const char *text) {
    *problem = text;
    return code;
}

static const char *describe_absence(struct arena *arena, const char *path, int error) {
    char cwd[PATH_MAX];
    if (*path == '/' || !getcwd(cwd, sizeof cwd))
        return arena_format(arena,
                            "%s: %s; install that compiler, or correct its path in the toolchain",
                            path, strerror(error));
    return arena_format(arena,
                        "%s: %s; the path is relative, and this step runs in %s, so name the "
                        "compiler by its absolute path",
                        path, strerror(error), cwd);
}

/* The shell gives none of these a meaning. */
static const char plain_characters[] =
    "/._+-ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/* Returns what follows `word` and the blanks before it, or NULL. `text` may be NULL. */
static const char *after_word(const char *text, const char *word) {
    return text ? after_prefix(text + strspn(text, " \t"), word) : NULL;
}

static const char *after_comments(const char *text) {
    while (text && *(text += strspn(text, " \t\n")) == '#')
        text += strcspn(text, "\n");
    return text;
}

/* Another shell, or this one with a flag, may read a file of settings first. */
static const char *parse_forwarder(struct arena *arena, const char *text) {
    text = after_word(after_word(after_prefix(text, "#!"), "/bin/sh"), "\n");
    const char *path = after_word(after_word(after_comments(text), "exec "), "");
    if (!path)
        return NULL;
    bool is_quoted = *path == '"';
    path += is_quoted;
    size_t length = strspn(path, plain_characters);
    text = after_word(after_prefix(path + length, is_quoted ? "\" " : " "), "\"$@\"");
    return text && *path == '/' && !text[strspn(text, " \t\n")] ? arena_copy(arena, path, length)
                                                                : NULL;
}

/* The known compiler of the same name that the file forwards to, or NULL. Packages often put such a
 * script on PATH:
 *
 *     #!/bin/sh
 *     exec /usr/local/cuda-13.0/bin/nvcc "$@"
 *
 * ccshim runs the compiler in place of such a script. That matters because any other script may
 * depend on the whole environment, so its results are seldom shared and it is never run remotely.
 */
static const char *forwarder_target(struct memo *memo, const char *path,
                                    const struct stat *status) {
    struct arena *arena = memo->folder->arena;
    struct bytes script;
    if (status->st_size > LONGEST_FORWARDER ||
        !read_file(arena, path, LONGEST_FORWARDER, &script) || strlen(script.data) != script.size)
        return NULL;
    const char *target = parse_forwarder(arena, script.data);
    return target && !strcmp(path_name(target), path_name(path)) && access(path, X_OK) == 0 &&
                   access(target, X_OK) == 0 && program_is_known(program_traits(memo, target))
               ? target
               : NULL;
}

static int accept(struct compiler *compiler, const struct exclusions *exclusions) {
    const char *target = forwarder_target(exclusions->memo, compiler->path, &exclusions->latest);
    if (target)
        compiler->name = compiler->path = target;
    return 0;
}

int compiler_find(struct memo *memo, const char *name, const char *self, struct compiler *compiler,
                  const char **problem) {
    struct arena *arena = memo->folder->arena;
    struct exclusions exclusions = {.memo = memo, .self_path = self};
    struct stat status;
    if (!self || stat(self, &exclusions.self) != 0)
        exclusions.self = (struct stat){0};
    if (compiler_is_nested())
        exclusions.entered = strvec_split(arena, getenv(variable), ' ');
    if (exclusions.entered.count > 2 * (size_t)MOST_NESTING)
        return fail(problem, 127, arena_format(arena, "%s keeps calling ccshim in a loop", name));

    *compiler = (struct compiler){name, name, self};
    if (strchr(name, '/')) {
        if (stat(name, &status) != 0)
            return fail(problem, errno == EACCES ? 126 : 127, describe_absence(arena, name, errno));
        if (!leads_back(name, &status, &exclusions))
            return accept(compiler, &exclusions);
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
        return fail(
            problem, 127,
            arena_format(
                arena, "%s: not found on PATH; install it, or name it by its absolute path", name));
    /* A compiler finds its own files by looking for its name on PATH, where it would find us. */
    if (exclusions.skipped)
        compiler->name = compiler->path;
    return accept(compiler, &exclusions);
}

/* The same name with `from` as `to`, or NULL. */
static const char *twin_name(struct arena *arena, const char *name, const char *from,
                             const char *to) {
    const char *at = strstr(path_name(name), from);
    return at ? arena_format(arena, "%.*s%s%s", (int)(at - name), name, to, at + strlen(from))
              : NULL;
}

int compiler_find_like(struct memo *memo, const char *name, const struct compiler *original,
                       const char *self, struct compiler *compiler, const char **problem) {
    static const char *const drivers[][2] = {{"clang", "clang++"}, {"gcc", "g++"}, {"cc", "c++"}};
    bool wants_cxx = strstr(path_name(original->name), "++"),
         is_cxx = strstr(path_name(name), "++");
    for (size_t i = 0; i < COUNT(drivers) && wants_cxx != is_cxx; i++) {
        const char *twin =
            twin_name(memo->folder->arena, name, drivers[i][is_cxx], drivers[i][wants_cxx]);
        if (twin && !compiler_find(memo, twin, self, compiler, problem))
            return 0;
    }
    return compiler_find(memo, name, self, compiler, problem);
}

static bool is_compiler_name(const char *name, bool cxx) {
    const char *rest = after_prefix(name, cxx ? "clang++" : "clang");
    rest = rest ? rest : after_prefix(name, cxx ? "g++" : "gcc");
    return rest &&
           (!*rest || (*rest == '-' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789.")]));
}

struct strvec compiler_list_others(struct arena *arena, const struct compiler *compiler,
                                   const char *self) {
    struct strvec folders = strvec_split(arena, program_search_path(), ':'), names = {0},
                  seen = {0};
    const char *excluded[] = {self, compiler->path};
    struct stat status;
    for (size_t i = 0; i < COUNT(excluded); i++)
        if (excluded[i] && stat(excluded[i], &status) == 0)
            strvec_push(arena, &seen, token_of(arena, &status));
    for (size_t i = 0; i < folders.count; i++) {
        DIR *folder = opendir(folders.items[i]);
        for (const struct dirent *entry; folder && (entry = readdir(folder));)
            if (is_compiler_name(entry->d_name, strstr(path_name(compiler->name), "++")) &&
                !strvec_has(names, entry->d_name) &&
                fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
                !strvec_has(seen, token_of(arena, &status)))
                strvec_push(arena, &names, arena_string(arena, entry->d_name));
        if (folder)
            closedir(folder);
    }
    strvec_sort(&names);
    return names;
}

const char *compiler_marker(struct arena *arena, const struct compiler *compiler) {
    const char *paths[] = {compiler->found_by, compiler->path};
    struct strvec entered = {0};
    struct stat status;
    if (compiler_is_nested())
        strvec_push(arena, &entered, getenv(variable));
    for (size_t i = 0; i < COUNT(paths); i++)
        strvec_push(arena, &entered,
                    paths[i] && stat(paths[i], &status) == 0 ? token_of(arena, &status) : "-");
    return arena_format(arena, "%s=%s", variable, strvec_join(arena, entered, ' '));
}

bool compiler_ask(struct memo *memo, const struct compiler *compiler, struct strvec arguments,
                  struct capture *capture) {
    struct arena *arena = memo->folder->arena;
    struct report report = {.ending = ENDING_NO_RESOURCES};
    struct launch launch = {.path = compiler->path,
                            .variable = compiler_marker(arena, compiler),
                            .memo = memo,
                            .stdin_fd = create_scratch(arena),
                            .capture = capture};
    strvec_push(arena, &launch.argv, compiler->name);
    strvec_extend(arena, &launch.argv, arguments);
    *capture = capture_new(arena, true);
    if (launch.stdin_fd >= 0)
        run_program(arena, &launch, &report);
    close_fd(&launch.stdin_fd);
    if (report.interrupted_by)
        kill(getpid(), report.interrupted_by);
    return report_succeeded(&report) && !capture->incomplete && !report.has_survivors;
}
