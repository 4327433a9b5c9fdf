#include "wrapper/cli/bazel/toolchain.h"

#include "cache/trace/stamp.h"
#include "cache/util/clock.h"
#include "cache/util/digest.h"
#include "cache/util/paths.h"
#include "wrapper/cli/bazel/compilers.h"
#include "wrapper/cli/bazel/scripts.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { SIZE_LIMIT = 4 << 20, NAME_DIGITS = 12 };

/* These change with any upgrade of the system's headers and libraries, which Bazel does not watch.
 */
static const char *const package_lists[] = {"/var/lib/dpkg/status",  "/var/lib/rpm/rpmdb.sqlite",
                                            "/var/lib/rpm/Packages", "/lib/apk/db/installed",
                                            "/var/log/pacman.log",   "/etc/ld.so.cache"};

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
            strstr(text.data, "PRIVATE KEY"));
}

/* A file that no call here reads, such as a project's that a nearer one hides, is watched too. */
struct strvec toolchain_secret_files(const struct site *site, const struct settings *settings) {
    struct strvec sources = in_force_sources(site), secret = {0};
    for (size_t i = 0; i < sources.count; i++) {
        struct ini_file file = {.path = sources.items[i]};
        for (size_t j = 0; j < settings->file_count; j++)
            if (!strcmp(settings->files[j].path, file.path))
                file = settings->files[j];
        if (holds_secret(site->arena, &file) && !strvec_has(secret, file.path))
            strvec_push(site->arena, &secret, file.path);
    }
    return secret;
}

static bool can_change_results(const struct ini_entry *entry) {
    for (int id = SETTING_REMOTE_UPLOAD; id < SETTING_COUNT; id++)
        if (!strcasecmp(entry->name, setting_name(id)))
            return false;
    return true;
}

static const char *digest_text(struct arena *arena, struct buffer *text) {
    return digest_hex(arena, digest_of(buffer_bytes(text), 0));
}

static const char *digest_unwatched(struct arena *arena, const struct settings *settings,
                                    struct strvec inputs) {
    struct buffer text = {.arena = arena};
    for (const struct ini_file *file = settings->files;
         file && file < settings->files + settings->file_count; file++) {
        for (size_t i = 0; !strvec_has(inputs, file->path) && i < file->count; i++) {
            const struct ini_entry *entry = &file->entries[i];
            if (can_change_results(entry))
                put_string(&text, arena_format(arena, "%s[%s]%s=%s", file->path, entry->section,
                                               entry->name, entry->value));
        }
    }
    return text.size ? digest_text(arena, &text) : "";
}

static const char *new_nonce(struct arena *arena) {
    return arena_format(arena, "%lld", (long long)clock_wall_ns());
}

static void renew_nonce(struct site *site, const char *digest, bool has_unwatched) {
    if (!has_unwatched)
        site->record.nonce = "";
    else if (!*site->record.nonce || strcmp(digest, site->record.unwatched) != 0)
        site->record.nonce = new_nonce(site->arena);
    site->record.unwatched = digest;
}

static const char *input_name(struct arena *arena, const char *toolchain, size_t number) {
    return arena_format(arena, "%s/inputs/%zu", toolchain, number);
}

/* Where each link in `inputs` leads; "" for one that has been taken out. */
static struct strvec read_inputs(const struct site *site, const char *toolchain) {
    struct strvec inputs = {0};
    for (char target[PATH_MAX];;) {
        const char *link = site_file(site, input_name(site->arena, toolchain, inputs.count));
        ssize_t length = readlink(link, target, sizeof target);
        if (length < 0 && errno != EINVAL)
            return inputs;
        strvec_push(site->arena, &inputs,
                    arena_copy(site->arena, target, length < 0 ? 0 : (size_t)length));
    }
}

/* A build may be about to digest the input, so what replaces it is like no earlier content. */
bool toolchain_stop_watching(struct site *site, const char *toolchain, struct strvec unwatched) {
    struct strvec inputs = read_inputs(site, toolchain);
    for (size_t i = 0; i < inputs.count; i++)
        if (strvec_has(unwatched, inputs.items[i]) &&
            !site_write(site, input_name(site->arena, toolchain, i),
                        bytes_of(new_nonce(site->arena)), 0666))
            return false;
    return true;
}

bool toolchain_missed_an_edit(const struct site *site, const struct settings *settings,
                              const char *toolchain) {
    return strcmp(digest_unwatched(site->arena, settings, read_inputs(site, toolchain)),
                  site->record.unwatched) != 0;
}

/* Bazel passes over a link to nothing, but fails on a file that it cannot read. */
static void policy(struct arena *arena, struct strvec *inputs, const char *path) {
    struct stat status;
    bool usable =
        stat(path, &status) == 0 ? S_ISREG(status.st_mode) && !access(path, R_OK) : errno == ENOENT;
    if (usable && !strvec_has(*inputs, path))
        strvec_push(arena, inputs, path);
}

static const char *resolved(struct arena *arena, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? arena_string(arena, real) : path;
}

const char *toolchain_wrapper(const struct site *site, const char *compiler) {
    return arena_concat(site->arena, site_file(site, site->record.toolchain), compiler);
}

bool toolchain_missed_a_link(const struct site *site, struct strvec compilers) {
    char target[PATH_MAX];
    for (size_t i = 0; i < compilers.count; i++) {
        ssize_t length =
            readlink(toolchain_wrapper(site, compilers.items[i]), target, sizeof target);
        const char *then = arena_copy(site->arena, target, length < 0 ? 0 : (size_t)length);
        if (strstr(path_name(then), "clang") &&
            strcmp(then, toolchain_wrapper(site, resolved(site->arena, compilers.items[i]))) != 0)
            return true;
    }
    return false;
}

static bool make_link(struct site *site, const char *target, const char *path) {
    return (make_directories(site->arena, path_parent(site->arena, path)) &&
            (symlink(target, path) == 0 || errno == EEXIST)) ||
           site_fail(site, path);
}

/* Bazel's probes look for a linker beside the wrapper. */
static bool link_neighbours(struct site *site, const char *compiler) {
    struct strvec paths = compilers_neighbours(site->arena, compiler);
    for (size_t i = 0; i < paths.count; i++)
        if (!make_link(site, paths.items[i], toolchain_wrapper(site, paths.items[i])))
            return false;
    return true;
}

/* Bazel 7 follows the links of a clang, so those of its wrapper lead to the same place. */
static bool write_wrapper(struct site *site, const char *compiler) {
    const char *real = resolved(site->arena, compiler), *name = site->record.toolchain;
    return site_write(site, arena_concat(site->arena, name, real),
                      script_for_compiler(site, name, real), 0777) &&
           make_link(site, toolchain_wrapper(site, real), toolchain_wrapper(site, compiler)) &&
           link_neighbours(site, compiler) && link_neighbours(site, real);
}

bool toolchain_write_wrappers(struct site *site, struct strvec compilers) {
    for (size_t i = 0; i < compilers.count; i++)
        if (!write_wrapper(site, compilers.items[i]))
            return false;
    return true;
}

static bool link_inputs(struct site *site, struct strvec inputs) {
    struct strvec present = read_inputs(site, site->record.toolchain);
    for (size_t i = 0; i < inputs.count; i++) {
        const char *path = site_file(site, input_name(site->arena, site->record.toolchain, i));
        /* The file has lost its secret, and so an earlier folder is in use again. */
        if (i < present.count && !*present.items[i])
            unlink(path);
        if (!make_link(site, inputs.items[i], path))
            return false;
    }
    return true;
}

bool toolchain_update(struct site *site, const struct in_force *in_force, struct strvec compilers,
                      struct strvec unwatched, bool thorough) {
    struct arena *arena = site->arena;
    struct site_record *record = &site->record;
    struct strvec sources = in_force_sources(site);
    struct strvec all = compilers_of_rules(site, in_force), inputs = {0};
    strvec_extend(arena, &all, compilers);
    policy(arena, &inputs, record->program);
    for (size_t i = 0; i < sources.count; i++)
        if (!strvec_has(unwatched, sources.items[i]))
            policy(arena, &inputs, sources.items[i]);
    for (size_t i = 0; i < COUNT(package_lists); i++)
        policy(arena, &inputs, package_lists[i]);
    renew_nonce(site, digest_unwatched(arena, &in_force->settings, inputs), unwatched.count);

    struct buffer design = {.arena = arena}, survey = {.arena = arena};
    put_bytes(&design, script_for_compiler(site, "", ""));
    put_string(&design, record->nonce);
    put_strvec(&design, compilers);
    struct folder nowhere = folder_at(arena, "", 0);
    struct memo memo = memo_in(&nowhere);
    for (size_t i = 0; i < all.count; i++) {
        put_string(&design, resolved(arena, all.items[i]));
        put_word(&survey, version_of(&memo, all.items[i]));
    }
    put_bytes(&survey, buffer_bytes(&design));
    put_strvec(&survey, inputs);
    const char *surveyed = digest_text(arena, &survey), *previous = record->toolchain;
    if (!thorough && !strcmp(surveyed, record->survey) &&
        access(toolchain_wrapper(site, compilers.items[0]), X_OK) == 0)
        return true;

    for (size_t i = 0; i < all.count; i++) {
        struct strvec parts = compilers_parts(arena, all.items[i]);
        for (size_t j = 0; j < parts.count; j++)
            policy(arena, &inputs, parts.items[j]);
    }
    put_strvec(&design, inputs);
    record->survey = surveyed;
    record->toolchain =
        arena_format(arena, "toolchain-%.*s", NAME_DIGITS, digest_text(arena, &design));
    /* The build that is running may still need the one before. */
    return toolchain_write_wrappers(site, compilers) && link_inputs(site, inputs) &&
           (!strcmp(previous, record->toolchain) ||
            site_remove(site, "toolchain-*",
                        arena_format(arena, "%s %s", record->toolchain, previous)));
}
