#include "wrapper/bazel/toolchain.h"

#include "cache/trace/stamp.h"
#include "cache/util/clock.h"
#include "cache/util/digest.h"
#include "cache/util/paths.h"
#include "wrapper/bazel/compilers.h"
#include "wrapper/bazel/scripts.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { SIZE_LIMIT = 4 << 20, NAME_DIGITS = 12 };

/* Even in a comment, a secret is one. */
static bool holds_secret(struct arena *arena, const char *path) {
    struct bytes text;
    if (!read_file(arena, path, SIZE_LIMIT, &text))
        return false;
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_is_secret(id) && strcasestr(text.data, setting_name(id)))
            return true;
    return false;
}

struct strvec toolchain_unwatched(const struct site *site) {
    struct strvec sources = in_force_sources(site), unwatched = {0};
    for (size_t i = 0; i < sources.count; i++)
        if (holds_secret(site->arena, sources.items[i]) && !strvec_has(unwatched, sources.items[i]))
            strvec_push(site->arena, &unwatched, sources.items[i]);
    return unwatched;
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

static void renew_nonce(struct site *site, const struct settings *settings,
                        struct strvec unwatched) {
    struct arena *arena = site->arena;
    struct buffer text = {.arena = arena};
    for (const struct ini_file *file = settings->files;
         file && file < settings->files + settings->file_count; file++) {
        for (size_t i = 0; strvec_has(unwatched, file->path) && i < file->count; i++) {
            const struct ini_entry *entry = &file->entries[i];
            if (can_change_results(entry))
                put_string(&text, arena_format(arena, "%s[%s]%s=%s", file->path, entry->section,
                                               entry->name, entry->value));
        }
    }
    const char *digest = text.size ? digest_text(arena, &text) : "";
    if (!unwatched.count)
        site->record.nonce = "";
    else if (!*site->record.nonce || strcmp(digest, site->record.unwatched) != 0)
        site->record.nonce = arena_format(arena, "%lld", (long long)clock_wall_ns());
    site->record.unwatched = digest;
}

/* Bazel passes over a link to nothing, but fails on a file that it cannot read. */
static void watch(struct arena *arena, struct strvec *inputs, const char *path) {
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

static bool write_folder(struct site *site, struct strvec compilers, struct strvec inputs) {
    struct arena *arena = site->arena;
    for (size_t i = 0; i < compilers.count; i++)
        if (!write_wrapper(site, compilers.items[i]))
            return false;
    for (size_t i = 0; i < inputs.count; i++)
        if (!make_link(
                site, inputs.items[i],
                site_file(site, arena_format(arena, "%s/inputs/%zu", site->record.toolchain, i))))
            return false;
    return true;
}

bool toolchain_update(struct site *site, const struct in_force *in_force, struct strvec compilers,
                      bool thorough) {
    struct arena *arena = site->arena;
    struct site_record *record = &site->record;
    struct strvec sources = in_force_sources(site), unwatched = toolchain_unwatched(site);
    struct strvec all = compilers_of_rules(site, in_force), inputs = {0};
    strvec_extend(arena, &all, compilers);
    renew_nonce(site, &in_force->settings, unwatched);
    watch(arena, &inputs, record->program);
    for (size_t i = 0; i < sources.count; i++)
        if (!strvec_has(unwatched, sources.items[i]))
            watch(arena, &inputs, sources.items[i]);

    struct buffer design = {.arena = arena}, survey = {.arena = arena};
    put_bytes(&design, script_for_compiler(site, "", ""));
    put_string(&design, record->nonce);
    put_strvec(&design, compilers);
    for (size_t i = 0; i < all.count; i++) {
        struct stat status = {0};
        put_string(&design, resolved(arena, all.items[i]));
        put_word(&survey, stat(all.items[i], &status) == 0 ? stamp_of(&status) : 0);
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
            watch(arena, &inputs, parts.items[j]);
    }
    put_strvec(&design, inputs);
    record->survey = surveyed;
    record->toolchain =
        arena_format(arena, "toolchain-%.*s", NAME_DIGITS, digest_text(arena, &design));
    /* The build that is running may still need the one before. */
    return write_folder(site, compilers, inputs) &&
           (!strcmp(previous, record->toolchain) ||
            site_remove(site, "toolchain-*",
                        arena_format(arena, "%s %s", record->toolchain, previous)));
}
