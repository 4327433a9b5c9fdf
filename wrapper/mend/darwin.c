#include "wrapper/mend/darwin.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/mend/exports.h"
#include "wrapper/mend/libraries.h"
#include "wrapper/mend/trial.h"
#include "wrapper/step/preprocessor_check.h"

#include <stdio.h>
#include <unistd.h>

static void replace(struct flags *flags, size_t index, const char *name, const char *value) {
    struct flag flag = linker_flag(flags->arena, name, value);
    flags_splice(flags, index, &flag, 1);
}

/* Removes an option that GNU linkers turn on and off, and says of each remaining flag whether it
 * was on there. */
static bool *take_regions(struct flags *flags, const char *name) {
    const char *on = arena_concat(flags->arena, "-Wl,-", name),
               *off = arena_concat(flags->arena, "-Wl,-no-", name);
    bool *regions = ARENA_NEW(flags->arena, bool, flags->count);
    bool *switches = ARENA_NEW(flags->arena, bool, flags->count);
    uint64_t states = 0; /* A stack, with its top in the lowest bit. */
    for (size_t i = 0, kept = 0; i < flags->count; i++) {
        const char *text = flags->items[i].text;
        if (!strcmp(text, on) || !strcmp(text, off)) {
            states = (states & ~1ULL) | !strcmp(text, on);
            switches[i] = true;
            continue;
        }
        if (!strcmp(text, "-Wl,-push-state"))
            states = states << 1 | (states & 1);
        else if (!strcmp(text, "-Wl,-pop-state"))
            states >>= 1;
        regions[kept++] = states & 1;
    }
    flags_remove(flags, switches);
    return regions;
}

/* The file that an input or a -l stands for, or NULL. */
static const char *file_of(struct library_path *libraries, const struct flag *flag) {
    const char *name = after_prefix(flag->text, "-l");
    if (!name || *name == ':')
        return flag->is_input ? flag->text : NULL;
    return library_find(libraries, name);
}

static void translate_whole_archive(struct flags *flags) {
    const bool *whole = take_regions(flags, "whole-archive");
    struct library_path libraries = library_path_of(flags, true);
    for (size_t i = 0; i < flags->count; i++) {
        const char *path = whole[i] ? file_of(&libraries, &flags->items[i]) : NULL;
        if (path && (is_archive(path) || (has_suffix(path, ".a") && access(path, F_OK) != 0)))
            replace(flags, i, "-force_load", path);
    }
}

static void keep_library(struct flags *flags, struct library_path *libraries, size_t index) {
    const char *text = flags->items[index].text, *path = file_of(libraries, &flags->items[index]);
    const char *framework = after_prefix(text, "-framework ");
    framework = framework ? framework : after_prefix(text, "-Wl,-framework,");
    if (framework)
        replace(flags, index, "-needed_framework", framework);
    else if (path && matches_any(path_extension(path), ".dylib .tbd .so"))
        replace(flags, index, "-needed_library", path);
}

static void translate_as_needed(struct flags *flags) {
    bool wanted = flags_have(flags, "-Wl,-as-needed");
    const bool *as_needed = take_regions(flags, "as-needed");
    struct library_path libraries = library_path_of(flags, true);
    for (size_t i = 0; wanted && i < flags->count; i++)
        if (!as_needed[i])
            keep_library(flags, &libraries, i);
    if (wanted && !flags_have(flags, "-Wl,-dead_strip_dylibs"))
        replace(flags, flags->count, "-dead_strip_dylibs", NULL);
}

static const char *with_loader_path(struct arena *arena, const char *folder) {
    const char *rest = path_below(folder, "$ORIGIN");
    rest = rest ? rest : path_below(folder, "${ORIGIN}");
    return rest ? arena_concat(arena, "@loader_path", rest) : folder;
}

/* A linker that accepts a colon takes it for part of the folder's name, and so may the user. */
static bool rpath_works(const struct step *step, const struct flags *flags,
                        const struct flag *flag) {
    if (strstr(flag->text, "$ORIGIN") || strstr(flag->text, "${ORIGIN}"))
        return false;
    struct flags pattern = flags_parse(flags->arena, "-Wl,-rpath,*:*");
    return !strcmp(flag->words.items[0], "-rpath") ||
           (strchr(flag->text, ':') && trial_of_flags(step, flags, &pattern));
}

static void translate_rpaths(const struct step *step, struct flags *flags) {
    struct arena *arena = flags->arena;
    for (size_t i = 0; i < flags->count; i++) {
        const char *value = after_prefix(flags->items[i].text, "-Wl,-rpath,");
        if (!value || rpath_works(step, flags, &flags->items[i]))
            continue;
        struct strvec folders = strvec_split(arena, value, ':');
        struct flag *each = ARENA_NEW(arena, struct flag, folders.count);
        size_t count = 0;
        for (size_t j = 0; j < folders.count; j++) {
            const char *folder = with_loader_path(arena, folders.items[j]);
            each[count] = linker_flag(arena, "-rpath", folder);
            /* dyld refuses a file that has one rpath twice. */
            count += *folder && (folder == folders.items[j] ||
                                 !flags_have(flags, arena_concat(arena, "-Wl,-rpath,", folder)));
        }
        flags_splice(flags, i, each, count);
        i += count - 1;
    }
}

/* Named by its content, so that the mended command is the same each time. */
static const char *write_list(const struct step *step, struct bytes list, bool pretend) {
    struct arena *arena = step->arena;
    const char *dir = step->settings->of[SETTING_DIR].text, *temporary;
    const char *folder = path_join(arena, *dir ? dir : temporary_directory(), "exports");
    const char *path = path_join(arena, folder, digest_hex(arena, digest_of(list, 0)));
    if (pretend || file_holds(arena, path, list))
        return path;
    int fd =
        *dir && make_directories(arena, folder) ? create_unique(arena, path, 0666, &temporary) : -1;
    bool written = fd >= 0 && write_all(fd, list.data, list.size) && rename(temporary, path) == 0;
    if (fd >= 0 && !written)
        unlink(temporary);
    close_fd(&fd);
    return written ? path : write_temporary(arena, list);
}

static void translate_version_scripts(const struct step *step, struct flags *flags, bool pretend) {
    enum { SCRIPT_LIMIT = 64 << 20 };
    for (size_t i = flags->count; i--;) {
        const char *path = after_prefix(flags->items[i].text, "-Wl,-version-script,");
        struct bytes script;
        struct exports exports;
        if (!path || !read_file(step->arena, path, SCRIPT_LIMIT, &script) ||
            !exports_from_script(step->arena, script, &exports))
            continue;
        if (!exports.list.size)
            flags_splice(flags, i, NULL, 0);
        else if ((path = write_list(step, exports.list, pretend)))
            replace(flags, i,
                    exports.hides_the_rest ? "-exported_symbols_list" : "-unexported_symbols_list",
                    path);
    }
}

/* For an option that GNU linkers turn on and off for the whole link: the last one decides. */
static void translate_switch(struct flags *flags, const char *name, const char *counterpart) {
    const char *on = arena_concat(flags->arena, "-Wl,-", name),
               *off = arena_concat(flags->arena, "-Wl,-no-", name);
    bool decided = false;
    for (size_t i = flags->count; i--;) {
        bool wanted = !strcmp(flags->items[i].text, on);
        if (!wanted && strcmp(flags->items[i].text, off) != 0)
            continue;
        if (wanted && !decided)
            replace(flags, i, counterpart, NULL);
        else
            flags_splice(flags, i, NULL, 0);
        decided = true;
    }
}

void darwin_translate(const struct step *step, const char *what, struct flags *flags,
                      bool pretend) {
    if (!strcmp(what, "rpath"))
        translate_rpaths(step, flags);
    else if (!strcmp(what, "version-script"))
        translate_version_scripts(step, flags, pretend);
    else if (!strcmp(what, "whole-archive"))
        translate_whole_archive(flags);
    else if (!strcmp(what, "gc-sections"))
        translate_switch(flags, what, "-dead_strip");
    else if (!strcmp(what, "fatal-warnings"))
        translate_switch(flags, what, "-fatal_warnings");
    else
        translate_as_needed(flags);
}
