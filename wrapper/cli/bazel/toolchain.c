#include "wrapper/cli/bazel/toolchain.h"

#include "cache/trace/stamp.h"
#include "cache/util/clock.h"
#include "cache/util/digest.h"
#include "cache/util/paths.h"
#include "wrapper/args/words.h"
#include "wrapper/cli/bazel/compilers.h"
#include "wrapper/cli/bazel/scripts.h"
#include "wrapper/cli/bazel/xcode.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum { SIZE_LIMIT = 4 << 20, NAME_DIGITS = 12 };

/* These change with any upgrade of system headers and libraries, which Bazel does not track. */
static const char *const package_lists[] = {"/var/lib/dpkg/status",  "/var/lib/rpm/rpmdb.sqlite",
                                            "/var/lib/rpm/Packages", "/lib/apk/db/installed",
                                            "/var/log/pacman.log",   "/etc/ld.so.cache"};

static bool has_password_in_address(const char *text) {
    for (const char *at = text; (at = strstr(at, "://")); at++)
        if (at[strcspn(at, "@ \t\r\n")] == '@')
            return true;
    return false;
}

/* Even in a comment or under a misspelled name, a secret is one. */
static bool holds_secret(struct arena *arena, const struct ini_file *file) {
    struct bytes text;
    for (size_t i = 0; i < file->count; i++) {
        int meant = setting_meant_by(file->entries[i].name);
        if (meant >= 0 && setting_is_secret(meant))
            return true;
    }
    return read_file(arena, file->path, SIZE_LIMIT, &text) &&
           (strcasestr(text.data, "remote_header") || strcasestr(text.data, "remote-header") ||
            strstr(text.data, "PRIVATE KEY") || has_password_in_address(text.data));
}

/* A file that no call here reads, such as a project's that a nearer one hides, is tracked too. */
struct strvec toolchain_secret_files(const struct workspace *ws, const struct settings *settings) {
    struct strvec sources = in_force_sources(ws), secret = {0};
    for (size_t i = 0; i < sources.count; i++) {
        struct ini_file file = {.path = sources.items[i]};
        for (size_t j = 0; j < settings->file_count; j++)
            if (!strcmp(settings->files[j].path, file.path))
                file = settings->files[j];
        if (holds_secret(ws->arena, &file) && !strvec_has(secret, file.path))
            strvec_push(ws->arena, &secret, file.path);
    }
    return secret;
}

static const char *digest_text(struct arena *arena, struct buffer *text) {
    return digest_hex(arena, digest_of(buffer_bytes(text), 0));
}

static const char *digest_untracked(struct arena *arena, const struct settings *settings,
                                    struct strvec inputs) {
    struct buffer text = {.arena = arena};
    for (const struct ini_file *file = settings->files;
         file && file < settings->files + settings->file_count; file++) {
        for (size_t i = 0; !strvec_has(inputs, file->path) && i < file->count; i++) {
            const struct ini_entry *entry = &file->entries[i];
            /* The later settings cannot change a result. */
            if (setting_called(entry->name) < SETTING_REMOTE_UPLOAD)
                put_string(&text, arena_format(arena, "%s[%s]%s=%s", file->path, entry->section,
                                               entry->name, entry->value));
        }
    }
    return text.size ? digest_text(arena, &text) : "";
}

static const char *new_nonce(struct arena *arena) {
    return arena_format(arena, "%lld", (long long)clock_wall_ns());
}

static void renew_nonce(struct workspace *ws, const char *digest, bool has_untracked) {
    if (!has_untracked)
        ws->record.nonce = "";
    else if (!*ws->record.nonce || strcmp(digest, ws->record.untracked) != 0)
        ws->record.nonce = new_nonce(ws->arena);
    ws->record.untracked = digest;
}

static const char *input_name(struct arena *arena, const char *toolchain, size_t number) {
    return arena_format(arena, "%s/inputs/%zu", toolchain, number);
}

/* Where each link in `inputs` leads; "" for one that has been taken out. */
static struct strvec read_inputs(const struct workspace *ws, const char *toolchain) {
    struct strvec inputs = {0};
    for (char target[PATH_MAX];;) {
        const char *link = workspace_file(ws, input_name(ws->arena, toolchain, inputs.count));
        ssize_t length = readlink(link, target, sizeof target);
        if (length < 0 && errno != EINVAL)
            return inputs;
        strvec_push(ws->arena, &inputs,
                    arena_copy(ws->arena, target, length < 0 ? 0 : (size_t)length));
    }
}

/* A build may be about to digest the input, so what replaces it is like no earlier content. */
bool toolchain_stop_tracking(struct workspace *ws, const char *toolchain, struct strvec untracked) {
    struct strvec inputs = read_inputs(ws, toolchain);
    for (size_t i = 0; i < inputs.count; i++)
        if (strvec_has(untracked, inputs.items[i]) &&
            !workspace_write(ws, input_name(ws->arena, toolchain, i),
                             bytes_of(new_nonce(ws->arena)), 0666))
            return false;
    return true;
}

bool toolchain_missed_an_edit(const struct workspace *ws, const struct settings *settings,
                              const char *toolchain) {
    return strcmp(digest_untracked(ws->arena, settings, read_inputs(ws, toolchain)),
                  ws->record.untracked) != 0;
}

bool toolchain_has_moved(const struct workspace *ws, const char *toolchain) {
    struct strvec inputs = read_inputs(ws, toolchain);
    return count_matching(inputs, "*/.ccshim/ccshim.conf") &&
           !strvec_has(inputs, workspace_file(ws, "ccshim.conf"));
}

/* Bazel passes over a link to nothing, but fails on a file that it cannot read. */
static void add_input(struct arena *arena, struct strvec *inputs, const char *path) {
    struct stat status;
    bool usable =
        stat(path, &status) == 0 ? S_ISREG(status.st_mode) && !access(path, R_OK) : errno == ENOENT;
    if (usable && !strvec_has(*inputs, path))
        strvec_push(arena, inputs, path);
}

const char *toolchain_wrapper(const struct workspace *ws, const char *compiler) {
    return arena_concat(ws->arena, workspace_file(ws, ws->record.toolchain), compiler);
}

bool toolchain_missed_a_link(const struct workspace *ws, struct strvec compilers) {
    char target[PATH_MAX];
    for (size_t i = 0; i < compilers.count; i++) {
        ssize_t length = readlink(toolchain_wrapper(ws, compilers.items[i]), target, sizeof target);
        const char *then = arena_copy(ws->arena, target, length < 0 ? 0 : (size_t)length);
        if (strstr(path_name(then), "clang") &&
            strcmp(then, toolchain_wrapper(ws, file_real_path(ws->arena, compilers.items[i]))) != 0)
            return true;
    }
    return false;
}

static bool make_link(struct workspace *ws, const char *target, const char *path) {
    return (make_directories(ws->arena, path_parent(ws->arena, path)) &&
            (symlink(target, path) == 0 || errno == EEXIST)) ||
           workspace_fail(ws, path);
}

/* Bazel's probes look for a linker and for clang-scan-deps beside the wrapper. */
static bool link_neighbours(struct workspace *ws, const char *compiler) {
    struct strvec paths = compilers_neighbours(ws->arena, compiler);
    for (size_t i = 0; i < paths.count; i++)
        if (!make_link(ws, paths.items[i], toolchain_wrapper(ws, paths.items[i])))
            return false;
    return true;
}

/* Bazel 7 follows the links of a clang, so those of its wrapper lead to the same place. */
static bool write_wrapper(struct workspace *ws, const char *compiler) {
    const char *real = file_real_path(ws->arena, compiler), *name = ws->record.toolchain;
    return workspace_write(ws, arena_concat(ws->arena, name, real),
                           script_for_compiler(ws, name, real), 0777) &&
           make_link(ws, toolchain_wrapper(ws, real), toolchain_wrapper(ws, compiler)) &&
           link_neighbours(ws, compiler) && link_neighbours(ws, real);
}

bool toolchain_write_wrappers(struct workspace *ws, struct strvec compilers) {
    for (size_t i = 0; i < compilers.count; i++)
        if (!write_wrapper(ws, compilers.items[i]))
            return false;
    return true;
}

static bool link_inputs(struct workspace *ws, struct strvec inputs) {
    struct strvec present = read_inputs(ws, ws->record.toolchain);
    for (size_t i = 0; i < inputs.count; i++) {
        const char *path = workspace_file(ws, input_name(ws->arena, ws->record.toolchain, i));
        /* The file has lost its secret, and so an earlier folder is in use again. */
        if (i < present.count && !*present.items[i])
            unlink(path);
        if (!make_link(ws, inputs.items[i], path))
            return false;
    }
    return true;
}

bool toolchain_update(struct workspace *ws, const struct in_force *in_force,
                      struct strvec compilers, struct strvec untracked, bool thorough) {
    struct arena *arena = ws->arena;
    struct workspace_record *record = &ws->record;
    struct strvec sources = in_force_sources(ws);
    struct strvec all = compilers_of_rules(ws, in_force), inputs = {0}, tracked = {0};
    strvec_extend(arena, &all, compilers);
    add_input(arena, &inputs, record->program);
    for (size_t i = 0; i < sources.count; i++)
        if (!strvec_has(untracked, sources.items[i]))
            add_input(arena, &tracked, sources.items[i]);
    for (size_t i = 0; i < COUNT(package_lists); i++)
        add_input(arena, &inputs, package_lists[i]);
    struct strvec versions = xcode_version_files(arena);
    for (size_t i = xcode_is_installed(arena) ? 0 : versions.count; i < versions.count; i++)
        add_input(arena, &inputs, versions.items[i]);
    renew_nonce(ws, digest_untracked(arena, &in_force->settings, tracked), untracked.count);

    struct buffer design = {.arena = arena}, fingerprint = {.arena = arena};
    put_bytes(&design, record->uses_hook ? bytes_of("") : script_for_compiler(ws, "", ""));
    put_string(&design, record->nonce);
    put_strvec(&design, compilers);
    struct folder nowhere = folder_at(arena, "", 0);
    struct memo memo = memo_in(&nowhere);
    for (size_t i = 0; i < all.count; i++) {
        put_string(&design, file_real_path(arena, all.items[i]));
        put_word(&fingerprint, version_of(&memo, all.items[i]));
    }
    put_bytes(&fingerprint, buffer_bytes(&design));
    put_strvec(&fingerprint, inputs);
    put_strvec(&fingerprint, tracked);
    const char *new_fingerprint = digest_text(arena, &fingerprint), *previous = record->toolchain;
    if (!thorough && !strcmp(new_fingerprint, record->fingerprint) &&
        (record->uses_hook ? workspace_has(ws, previous)
                           : access(toolchain_wrapper(ws, compilers.items[0]), X_OK) == 0))
        return true;

    for (size_t i = 0; i < all.count; i++) {
        struct strvec parts = compilers_parts(arena, all.items[i]);
        for (size_t j = 0; j < parts.count; j++)
            add_input(arena, &inputs, parts.items[j]);
    }
    /* Last, since their number depends on the workspace's path, and the inputs' names are in the
     * keys of Bazel's actions. */
    strvec_extend(arena, &inputs, tracked);
    put_strvec(&design, inputs);
    record->fingerprint = new_fingerprint;
    record->toolchain =
        arena_format(arena, "toolchain-%.*s", NAME_DIGITS, digest_text(arena, &design));
    /* The build that is running may still need the one before. */
    return (record->uses_hook || toolchain_write_wrappers(ws, compilers)) &&
           link_inputs(ws, inputs) &&
           (!strcmp(previous, record->toolchain) ||
            workspace_remove(ws, "toolchain-*",
                             arena_format(arena, "%s %s", record->toolchain, previous)));
}
