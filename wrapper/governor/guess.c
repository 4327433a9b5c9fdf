#include "wrapper/governor/guess.h"

#include "cache/util/paths.h"
#include "wrapper/step/probe.h"

static const uint64_t mebibyte = 1 << 20;

/* Bytes of memory for each byte of input. Link-time optimization compiles its inputs. */
enum { LINK_FACTOR = 3, COMPILE_FACTOR = 100 };

static uint64_t size_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}

/* Shared libraries and the system's own add little. */
static uint64_t archive_size(const struct step *step, const char *name) {
    uint64_t size = 0;
    FOR_ARGUMENTS (folder, &step->command) {
        if (!size && !strcmp(folder->option->name, "-L"))
            size = size_of(arena_format(step->arena, "%s/lib%s.a", folder->value, name));
    }
    return size;
}

static uint64_t compiler_size(const struct step *step, enum language language) {
    if (language == LANGUAGE_ASSEMBLY)
        return 32 * mebibyte;
    if (step_family(step)->with_host || step->side != SIDE_HOST)
        return 512 * mebibyte;
    /* In C++ most of the work comes from headers, which cannot be seen beforehand. */
    return (step_may_be_cxx(step) ? 256 : 40) * mebibyte;
}

struct guess guess_memory(const struct step *step) {
    const struct command *command = &step->command;
    enum language language = command->source ? command->source->language : LANGUAGE_NONE;
    uint64_t largest_source = 0, linked = 0;
    bool optimizes = false;
    if (probe_of(step) || command->mode == MODE_PREPROCESS)
        return (struct guess){32 * mebibyte, UINT64_MAX};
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
