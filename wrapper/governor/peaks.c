#include "wrapper/governor/peaks.h"

#include "cache/util/paths.h"
#include "wrapper/governor/reservations.h"
#include "wrapper/step/probe.h"

#include <fcntl.h>

static const uint64_t mebibyte = 1 << 20;

/* Bazel gives each action a folder of its own, above the execution root. */
static const char *place_of(const struct step *step) {
    const char *cwd = step->cwd ? step->cwd : "", *root = strstr(cwd, "/execroot/");
    return root ? root : cwd;
}

static const char *without_cwd(const struct step *step, const char *word) {
    const char *at = step->cwd && step->cwd[1] ? strstr(word, step->cwd) : NULL;
    const char *rest = at ? path_below(at, step->cwd) : NULL;
    return rest ? arena_format(step->arena, "%.*s%s", (int)(at - word), word, rest + (*rest == '/'))
                : word;
}

/* The last two names of a path, which another checkout shares. */
static const char *tail_of(const char *path) {
    const char *at = path_name(path);
    for (at -= at > path; at > path && at[-1] != '/';)
        at--;
    return at;
}

static bool shapes_code(const char *word) {
    return matches_any(word, "-O* -g* -flto* -fsanitize=* -fsycl* -fuse-ld=* -G");
}

static void name_step(struct peaks *peaks, const struct step *step) {
    struct arena *arena = step->arena;
    const struct command *command = &step->command;
    struct strvec words = {0}, flags = {0};
    for (size_t i = 0; i < command->expansion.words.count; i++) {
        const char *word = command->expansion.words.items[i];
        strvec_push(arena, &words, without_cwd(step, word));
        if (shapes_code(word))
            strvec_push(arena, &flags, word);
    }
    enum language language = command->source ? command->source->language : LANGUAGE_NONE;
    const char *output = without_cwd(step, step_output(step) ? step_output(step) : "");
    const char *subject = language ? without_cwd(step, command->source->value) : output;
    if (step->stage) {
        subject = without_cwd(step, step->stage->subject);
        output = "";
    }
    const char *folder = step->store->folder.path, *place = place_of(step);
    /* Probes are many and tiny, and must not lower the estimates of real steps. */
    const char *kind = arena_format(arena, "%s\n%s\n%d %d %d %d", folder ? folder : "",
                                    path_name(step->compiler.name), command->mode, language,
                                    step->side, probe_of(step));
    const char *like = arena_format(arena, "%s\n%s", kind, strvec_join(arena, flags, ' '));
    const char **names = peaks->names;
    names[NAME_BY_COMMAND] =
        arena_format(arena, "c%s\n%s\n%s", kind, place, strvec_join(arena, words, '\n'));
    names[NAME_BY_TARGET] = arena_format(arena, "t%s\n%s\n%s\n%s", like, place, subject, output);
    names[NAME_BY_SOURCE] = arena_format(arena, "s%s\n%s", like, tail_of(subject));
    names[NAME_BY_FOLDER] =
        arena_format(arena, "d%s\n%s\n%s", like, place, path_parent(arena, subject));
    names[NAME_BY_FLAGS] = arena_concat(arena, "f", like);
    names[NAME_BY_LANGUAGE] = arena_concat(arena, "l", kind);
}

/* Bytes of memory for each byte of input. Link-time optimization compiles its inputs. */
enum { LINK_FACTOR = 3, COMPILE_FACTOR = 100 };

static uint64_t size_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}

/* Shared libraries and the system's own add little. */
static uint64_t archive_size(const struct step *step, const char *name) {
    uint64_t size = 0;
    FOR_ARGUMENTS (folder, &step->command)
        if (!size && !strcmp(folder->option->name, "-L"))
            size = size_of(arena_format(step->arena, "%s/lib%s.a", folder->value, name));
    return size;
}

static uint64_t compiler_size(const struct step *step, enum language language) {
    if (language == LANGUAGE_ASSEMBLY)
        return 32 * mebibyte;
    if (step_family(step)->with_host || step->side != SIDE_HOST || language == LANGUAGE_GPU)
        return 512 * mebibyte;
    /* In C++ most of the work comes from headers, which cannot be seen beforehand. */
    return (step_may_be_cxx(step) ? 256 : 40) * mebibyte;
}

/* For a step that has never run: from its command and the sizes of its inputs. */
static struct guess guess_memory(const struct step *step) {
    const struct command *command = &step->command;
    enum language language = command->source ? command->source->language : LANGUAGE_NONE;
    uint64_t largest_source = 0, linked = 0;
    bool optimizes = false;
    if (probe_of(step) || command->mode == MODE_PREPROCESS)
        return (struct guess){32 * mebibyte, UINT64_MAX};
    if (step->stage) {
        uint64_t size = 0;
        for (size_t i = 0; i < step->stage->inputs.count; i++)
            size += size_of(step->stage->inputs.items[i]);
        return (struct guess){128 * mebibyte + COMPILE_FACTOR * size, UINT64_MAX};
    }
    FOR_ARGUMENTS (argument, command) {
        uint64_t size = argument->option->role == ROLE_INPUT ? size_of(argument->value)
                        : !strcmp(argument->option->name, "-l")
                            ? archive_size(step, argument->value)
                            : 0;
        if (!argument->language || argument->language == LANGUAGE_ASSEMBLY)
            linked += size;
        else if (size > largest_source)
            largest_source = size;
        optimizes |= matches_any(command->expansion.words.items[argument->first], "-flto* -fsycl*");
    }
    if (language)
        return (struct guess){compiler_size(step, language) + COMPILE_FACTOR * largest_source +
                                  LINK_FACTOR * linked,
                              UINT64_MAX};
    uint64_t most = 64 * mebibyte + COMPILE_FACTOR * linked;
    return (struct guess){optimizes ? most : 24 * mebibyte + LINK_FACTOR * linked, most};
}

static struct memo *memo_of(struct peaks *peaks) {
    struct folder *folder = &peaks->folder;
    const char *path;
    if (peaks->memo.opened)
        return &peaks->memo;
    int fd = !folder->read_only && folder_prepare(folder)
                 ? folder_open(folder, "peaks", O_RDWR | O_CREAT)
                 : -1;
    if (fd < 0)
        fd = reservations_open_shared(folder->arena, "peaks-v1", &path);
    peaks->memo = (struct memo){folder, fd, true};
    return &peaks->memo;
}

static uint64_t get(struct peaks *peaks, enum peak_name name) {
    char word[sizeof(uint64_t)];
    return memo_get(memo_of(peaks), MEMO_PEAK, bytes_of(peaks->names[name]), word, sizeof word)
               ? word_load(word)
               : 0;
}

static void put(struct peaks *peaks, enum peak_name name, uint64_t bytes) {
    char word[sizeof(uint64_t)];
    word_store(word, bytes);
    memo_put(memo_of(peaks), MEMO_PEAK, bytes_of(peaks->names[name]), word, sizeof word);
}

void peaks_open(struct peaks *peaks, const struct step *step) {
    *peaks = (struct peaks){.folder = step->store->folder, .step = step};
    /* The table is then an eighth of the size of the memo, and 4 MiB at most. */
    uint64_t allowance = peaks->folder.max_size / 8;
    peaks->folder.max_size = allowance < 128 * mebibyte ? allowance : 128 * mebibyte;
    name_step(peaks, step);
    peaks_estimate(peaks);
}

void peaks_estimate(struct peaks *peaks) {
    uint64_t found = 0;
    for (int name = 0; name < PEAK_NAME_COUNT && !found; name++) {
        found = get(peaks, name);
        peaks->recorded = name < NAME_BY_FOLDER ? found : 0;
    }
    if (!peaks->recorded && !peaks->guess.likely)
        peaks->guess = guess_memory(peaks->step);
    if (!peaks->recorded && found > peaks->guess.most)
        found = peaks->guess.most;
    peaks->estimate = found ? found : peaks->guess.likely;
}

/* Too low an estimate costs more than too high a one, so records rise at once and sink slowly. */
void peaks_learn(struct peaks *peaks, uint64_t peak) {
    for (int name = 0; name < PEAK_NAME_COUNT; name++) {
        uint64_t old = get(peaks, name);
        put(peaks, name, old <= peak ? peak : old - (old - peak) / (name < NAME_BY_FOLDER ? 2 : 4));
    }
}

void peaks_raise(struct peaks *peaks, uint64_t least) {
    if (least <= peaks->recorded)
        return;
    peaks->recorded = least;
    for (int name = 0; name < NAME_BY_FOLDER; name++)
        if (get(peaks, name) < least)
            put(peaks, name, least);
}

void peaks_close(struct peaks *peaks) {
    if (peaks->memo.opened)
        memo_release(&peaks->memo);
}
