#include "wrapper/mend/openmp.h"

#include "cache/util/paths.h"
#include "wrapper/mend/libraries.h"
#include "wrapper/mend/trial.h"

/* The library that the driver adds for the last of its OpenMP flags, or NULL. */
static const char *runtime_of(const struct flags *flags) {
    const char *runtime = "-lomp";
    bool is_on = false;
    for (size_t i = 0; i < flags->count; i++) {
        const char *text = flags->items[i].text, *named = after_prefix(text, "-fopenmp=lib");
        if (named)
            runtime = arena_concat(flags->arena, "-l", named);
        if (named || matches_any(text, "-fopenmp -fno-openmp"))
            is_on = strcmp(text, "-fno-openmp") != 0;
    }
    return is_on ? runtime : NULL;
}

static bool asks_for_libomp(const struct flags *flags) {
    const char *runtime = runtime_of(flags);
    return runtime && strcmp(runtime, "-lgomp") != 0;
}

static bool is_libomp(const struct flag *flag) {
    return matches_any(flag->text, "-lomp -lomp5 -liomp5") ||
           (flag->is_input && matches_any(path_name(flag->text), "libomp.* libiomp5.*"));
}

static size_t place_of_libgomp(const struct flags *flags) {
    size_t place = 0;
    while (place < flags->count && strcmp(flags->items[place].text, "-lgomp") != 0)
        place++;
    return place;
}

/* The inputs, and the libraries in the command's folders, apart from the two runtimes. */
static struct strvec files_of(const struct identity *identity, const struct flags *flags) {
    struct library_path libraries = library_path_of(flags, !strcmp(identity->os, "darwin"));
    struct strvec files = {0};
    for (const struct flag *flag = flags->items; flag < flags->items + flags->count; flag++) {
        const char *name = after_prefix(flag->text, "-l");
        const char *path = flag->is_input ? flag->text
                           : name         ? library_find(&libraries, name)
                                          : NULL;
        if (path && !is_libomp(flag) && strcmp(flag->text, "-lgomp") != 0)
            strvec_push(flags->arena, &files, path);
    }
    return files;
}

static bool any_mentions(struct strvec files, const char *text) {
    for (size_t i = 0; i < files.count; i++)
        if (file_mentions(files.items[i], text))
            return true;
    return false;
}

static bool may_hold_clangs_code(struct strvec files) {
    for (size_t i = 0; i < files.count; i++)
        if (is_thin_archive(files.items[i]))
            return true;
    return any_mentions(files, "__kmpc_");
}

static bool lacks_libgomp(const struct step *step, const struct flags *flags) {
    struct flags pattern = flags_parse(flags->arena, "-lgomp -fopenmp=libgomp");
    return !trial_of_flags(step, flags, &pattern) &&
           trial_of_flags(step, flags, &(struct flags){0});
}

bool openmp_links_as_typed(const struct step *step, const struct flags *flags) {
    return asks_for_libomp(flags) && !lacks_libgomp(step, flags);
}

bool openmp_link_is_broken(const struct step *step, const struct identity *identity,
                           const struct flags *flags) {
    struct strvec files = files_of(identity, flags);
    size_t libgomp = place_of_libgomp(flags), libomp = 0;
    while (libomp < flags->count && !is_libomp(&flags->items[libomp]))
        libomp++;
    if (libgomp < libomp && asks_for_libomp(flags) && command_compiles(&step->command))
        return true;
    if (lacks_libgomp(step, flags))
        return !trial_of_link(step, flags, files);
    if (libomp < libgomp || !may_hold_clangs_code(files))
        return false;
    if (asks_for_libomp(flags) || libomp < flags->count)
        return libgomp < flags->count;
    return !trial_of_link(step, flags, files);
}

static void insert(struct flags *flags, size_t index, struct flags more) {
    if (index < flags->count)
        *ARENA_PUSH(flags->arena, more.items, more.count) = flags->items[index];
    flags_splice(flags, index, more.items, more.count);
}

static void remove_all(struct flags *flags, const char *texts) {
    for (size_t i = flags->count; i--;)
        if (matches_any(flags->items[i].text, texts))
            flags_splice(flags, i, NULL, 0);
}

/* -fopenmp tells the driver where libomp is, but must not turn on the pragmas of a source. */
static struct flags name_libomp(const struct step *step, const struct identity *identity,
                                struct flags *flags) {
    struct arena *arena = flags->arena;
    if (!asks_for_libomp(flags) && !command_compiles(&step->command))
        insert(flags, flags->count, flags_parse(arena, "-fopenmp=libomp"));
    if (asks_for_libomp(flags))
        return flags_parse(arena, runtime_of(flags));
    struct flags named = {.arena = arena};
    const char *path = find_libomp(step, identity, flags);
    *ARENA_PUSH(arena, named.items, named.count) = linker_flag(arena, path ? path : "-lomp", NULL);
    return named;
}

void openmp_put_libomp_first(const struct step *step, const struct identity *identity,
                             struct flags *flags) {
    struct arena *arena = flags->arena;
    struct strvec files = files_of(identity, flags);
    bool has_libgomp = !lacks_libgomp(step, flags), is_gnu = strcmp(identity->os, "darwin") != 0;
    struct flags switches = flags_parse(arena, "-Wl,-Bstatic -Wl,-static -Wl,-dn");
    bool is_partly_static = flags_find(flags, &switches) && !flags_have(flags, "-static");
    if (place_of_libgomp(flags) == flags->count)
        insert(flags, flags->count, flags_parse(arena, "-lgomp"));
    struct flags libomp = name_libomp(step, identity, flags);
    if (is_partly_static)
        insert(flags, place_of_libgomp(flags), flags_parse(arena, "-Wl,--push-state,-Bdynamic"));
    insert(flags, place_of_libgomp(flags), libomp);
    if (is_partly_static)
        insert(flags, place_of_libgomp(flags), flags_parse(arena, "-Wl,--pop-state"));
    /* The linker cannot see a need that is weak, or arises only when the program runs. */
    if (has_libgomp && (!is_gnu || is_partly_static || any_mentions(files, "acc_") ||
                        any_mentions(files, "GOMP_") || any_mentions(files, "dlsym")))
        return;
    remove_all(flags, "-lgomp");
    if (has_libgomp)
        insert(flags, flags->count,
               flags_parse(arena, "-Wl,--push-state,--as-needed -lgomp -Wl,--pop-state"));
}
