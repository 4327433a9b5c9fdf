#include "wrapper/governor/peaks.h"

#include "cache/util/paths.h"
#include "wrapper/governor/reservations.h"
#include "wrapper/step/places.h"
#include "wrapper/step/probe.h"

#include <fcntl.h>
#include <sys/param.h>

static const uint64_t mebibyte = 1 << 20;

/* Bazel gives each action a folder of its own, above the execution root. */
static const char *place_of(const struct step *step) {
    const char *cwd = step->cwd ? step->cwd : "", *root = places_from_execroot(cwd);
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

/* Its source, or else its output. */
static const char *subject_of(const struct step *step) {
    const struct argument *source = step->command.source;
    const char *path = step->stage                  ? step->stage->subject
                       : source && source->language ? source->value
                                                    : step_output(step);
    return without_cwd(step, path ? path : "");
}

/* Probes are many and tiny, and must not lower the estimates of real steps. */
static const char *kind_of(const struct step *step) {
    const struct command *command = &step->command;
    return arena_format(step->arena, "%s\n%d %d %d %d", path_name(step->compiler.name),
                        command->mode, command->source ? command->source->language : LANGUAGE_NONE,
                        step->side, probe_of(step));
}

static const char *code_flags(const struct step *step) {
    struct strvec words = step->command.expansion.words, flags = {0};
    for (size_t i = 0; i < words.count; i++)
        if (shapes_code(words.items[i]))
            strvec_push(step->arena, &flags, words.items[i]);
    return strvec_join(step->arena, flags, ' ');
}

const char *peaks_short_subject(const struct step *step) {
    return tail_of(subject_of(step));
}

const char *peaks_portable_name(const struct step *step) {
    return arena_format(step->arena, "%s\n%s\n%s", kind_of(step), code_flags(step),
                        peaks_short_subject(step));
}

static void name_step(struct peaks *peaks, const struct step *step) {
    struct arena *arena = step->arena;
    struct strvec words = {0};
    for (size_t i = 0; i < step->command.expansion.words.count; i++)
        strvec_push(arena, &words, without_cwd(step, step->command.expansion.words.items[i]));
    const char *output =
        step->stage || !step_output(step) ? "" : without_cwd(step, step_output(step));
    const char *subject = subject_of(step), *place = place_of(step);
    const char *folder = step->store->folder.path ? step->store->folder.path : "";
    const char *kind = arena_format(arena, "%s\n%s", folder, kind_of(step));
    const char *like = arena_format(arena, "%s\n%s", kind, code_flags(step));
    const char **names = peaks->names;
    names[NAME_BY_COMMAND] =
        arena_format(arena, "c%s\n%s\n%s", kind, place, strvec_join(arena, words, '\n'));
    names[NAME_BY_TARGET] = arena_format(arena, "t%s\n%s\n%s\n%s", like, place, subject, output);
    names[NAME_BY_SOURCE] = arena_format(arena, "s%s\n%s", folder, peaks_portable_name(step));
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

/* `highest` is the record. The last two peaks are 0 until there have been that many. */
struct peak_record {
    uint64_t highest, last, last_but_one;
};

enum { WORD = sizeof(uint64_t) };

static struct peak_record get(struct peaks *peaks, enum peak_name name) {
    char words[3][WORD] = {{0}};
    memo_get(memo_of(peaks), MEMO_PEAK, bytes_of(peaks->names[name]), words, sizeof words);
    return (struct peak_record){word_load(words[0]), word_load(words[1]), word_load(words[2])};
}

static void put(struct peaks *peaks, enum peak_name name, struct peak_record record) {
    char words[3][WORD];
    word_store(words[0], record.highest);
    word_store(words[1], record.last);
    word_store(words[2], record.last_but_one);
    memo_put(memo_of(peaks), MEMO_PEAK, bytes_of(peaks->names[name]), words, sizeof words);
}

/* One large step says little about the next. Two in a row do. */
static uint64_t typical_of(struct peak_record record) {
    uint64_t typical = record.last ? MIN(record.highest, record.last) : record.highest;
    return record.last_but_one ? MIN(typical, record.last_but_one) : typical;
}

/* Anyone who can write to the remote, or supply an archive, can state any size. */
static const uint64_t most_remote = 64ULL << 30;

/* The table is then an eighth of the size of the memo, and 4 MiB at most. */
static struct folder table_folder(struct folder cache) {
    cache.max_size = MIN(cache.max_size / 8, 128 * mebibyte);
    return cache;
}

static void begin(struct peaks *peaks, const struct step *step, uint64_t remote) {
    *peaks = (struct peaks){.folder = table_folder(step->store->folder),
                            .step = step,
                            .remote = MIN(remote, most_remote)};
    name_step(peaks, step);
}

void peaks_open(struct peaks *peaks, const struct step *step, uint64_t remote) {
    begin(peaks, step, remote);
    peaks_estimate(peaks);
}

void peaks_adopt(struct peaks *peaks, const struct step *step, uint64_t remote) {
    begin(peaks, step, remote);
    if (!get(peaks, NAME_BY_TARGET).highest)
        peaks_learn(peaks, peaks->remote);
}

static struct peak_record first_of(struct peaks *peaks, enum peak_name from, enum peak_name end) {
    struct peak_record found = {0};
    for (int name = from; name < (int)end && !found.highest; name++)
        found = get(peaks, name);
    return found;
}

void peaks_estimate(struct peaks *peaks) {
    uint64_t own = first_of(peaks, NAME_BY_COMMAND, NAME_BY_FOLDER).highest;
    peaks->estimate = peaks->typical = peaks->recorded = own ? own : peaks->remote;
    if (peaks->recorded)
        return;
    if (!peaks->guess.likely)
        peaks->guess = guess_memory(peaks->step);
    struct peak_record others = first_of(peaks, NAME_BY_FOLDER, PEAK_NAME_COUNT);
    peaks->estimate = others.highest ? MIN(others.highest, peaks->guess.most) : peaks->guess.likely;
    peaks->typical = others.highest ? MIN(typical_of(others), peaks->estimate) : peaks->estimate;
}

uint64_t peaks_of_others(struct peaks *peaks) {
    return typical_of(first_of(peaks, NAME_BY_FOLDER, PEAK_NAME_COUNT));
}

/* Close enough that writing it down would change no decision. */
static bool is_just_below(uint64_t value, uint64_t stored) {
    return value <= stored && stored - value <= MAX(stored / 32, 2 * mebibyte);
}

/* Too low an estimate costs more than too high a one, so records rise at once and sink slowly. */
void peaks_learn(struct peaks *peaks, uint64_t peak) {
    for (int name = 0; name < PEAK_NAME_COUNT; name++) {
        struct peak_record old = get(peaks, name);
        bool is_shared = name >= NAME_BY_FOLDER;
        uint64_t highest =
            old.highest <= peak ? peak : old.highest - (old.highest - peak) / (is_shared ? 4 : 2);
        if (!is_just_below(peak, old.highest) || !is_just_below(typical_of(old), old.highest))
            put(peaks, name, (struct peak_record){highest, is_shared ? peak : 0, old.last});
    }
}

void peaks_raise(struct peaks *peaks, uint64_t least) {
    if (least <= peaks->recorded)
        return;
    peaks->recorded = least;
    for (int name = 0; name < NAME_BY_FOLDER; name++)
        if (get(peaks, name).highest < least)
            put(peaks, name, (struct peak_record){.highest = least});
}

void peaks_close(struct peaks *peaks) {
    if (peaks->memo.opened)
        memo_release(&peaks->memo);
}

size_t peaks_list(const struct folder *cache, struct memo_item **items) {
    struct folder folder = table_folder(*cache);
    struct memo memo = {&folder, folder_open(&folder, "peaks", O_RDONLY), true};
    size_t count = memo_list(&memo, items);
    memo_release(&memo);
    return count;
}

void peaks_offer(const struct folder *cache, const struct memo_item *items, size_t count) {
    struct peaks peaks = {.folder = table_folder(*cache)};
    for (size_t i = 0; i < count; i++) {
        struct memo_item item = items[i];
        for (char *word = item.value; word < item.value + sizeof item.value; word += WORD)
            word_store(word, MIN(word_load(word), most_remote));
        memo_offer(memo_of(&peaks), &item);
    }
    peaks_close(&peaks);
}
