#include "wrapper/args/command.h"

#include "cache/util/paths.h"

static enum language language_named(const char *name) {
    return !strcmp(name, "c")                ? LANGUAGE_C
           : !strcmp(name, "c++")            ? LANGUAGE_CXX
           : matches_any(name, "assembler*") ? LANGUAGE_ASSEMBLY
                                             : LANGUAGE_OTHER;
}

static enum language language_of(const char *path, const char *chosen) {
    const char *extension = path_extension(path);
    if (strcmp(chosen, "none") != 0)
        return language_named(chosen);
    if (!strcmp(extension, ".c") || !strcmp(path, "-"))
        return LANGUAGE_C;
    if (matches_any(extension, ".cc .cpp .cxx .c++ .cp .C .CPP"))
        return LANGUAGE_CXX;
    if (matches_any(extension, ".s .S .sx"))
        return LANGUAGE_ASSEMBLY;
    return matches_any(extension, ".o .a .so .lo .obj .os .lib .dylib .tbd .ld .lds") ||
                   !*extension || strstr(path_name(path), ".so.")
               ? LANGUAGE_NONE
               : LANGUAGE_OTHER;
}

static enum mode mode_named(const char *name) {
    return !strcmp(name, "-c")              ? MODE_OBJECT
           : !strcmp(name, "-S")            ? MODE_ASSEMBLY
           : !strcmp(name, "-fsyntax-only") ? MODE_CHECK
                                            : MODE_PREPROCESS;
}

static bool is_opaque(const struct argument *argument) {
    const struct option *option = argument->option;
    const char *equals = strchr(argument->value, '=');
    /* gcc splits a map at its last equals sign, and clang at its first. */
    if (option->role == ROLE_PREFIX_MAP)
        return !equals || strchr(equals + 1, '=');
    return option->role == ROLE_OPAQUE || argument->language == LANGUAGE_OTHER ||
           ((option->traits & TRAIT_LIST) && strchr(argument->value, ',')) ||
           (option->role == ROLE_INPUT && *argument->value == '@');
}

static void summarize(struct command *command, struct argument *argument, const char **language) {
    const struct option *option = argument->option;
    const char *word = command->expansion.words.items[argument->first];
    command->traits |= option->traits;
    if (option->role == ROLE_LANGUAGE) {
        *language = argument->value;
    } else if (option->role == ROLE_MODE && mode_named(option->name) < command->mode) {
        command->mode = mode_named(option->name);
    } else if (option->role == ROLE_INPUT) {
        argument->language = language_of(word, *language);
        if (!command->source || (argument->language && !command->source->language))
            command->source = argument;
        command->input_count++;
    }
    if (option->role <= ROLE_PLAIN || option->role == ROLE_INPUT)
        command->native |= matches_any(argument->value, "*=native* native -xHost");
    if (!command->opaque && is_opaque(argument))
        command->opaque = word;
}

struct command command_parse(struct arena *arena, struct strvec typed) {
    struct command command = {typed, response_expand(arena, typed), .mode = MODE_LINK};
    struct strvec words = command.expansion.words;
    const char *language = "none";
    command.arguments = ARENA_NEW(arena, struct argument, words.count);
    for (size_t i = 0; i < words.count; i += command.arguments[command.count++].count) {
        struct argument *argument = &command.arguments[command.count];
        *argument = (struct argument){.first = i, .count = 1};
        argument->option = option_find(words.items[i], &argument->value);
        if (!argument->value && i + 1 < words.count) {
            argument->value = words.items[i + argument->count++];
        } else if (!argument->value) {
            argument->option = &option_unknown;
            argument->value = words.items[i];
        }
        summarize(&command, argument, &language);
    }
    if (!command.opaque && command.expansion.is_ambiguous)
        command.opaque = "a response file";
    return command;
}

const struct argument *command_find(const struct command *command, enum role role, size_t *count) {
    const struct argument *last = NULL;
    size_t found = 0;
    FOR_ARGUMENTS (argument, command) {
        if (argument->option->role == role) {
            last = argument;
            found++;
        }
    }
    if (count)
        *count = found;
    return last;
}

void command_spell(struct arena *arena, const struct command *command,
                   const struct argument *argument, struct strvec *words) {
    for (size_t i = 0; i < argument->count; i++)
        strvec_push(arena, words, command->expansion.words.items[argument->first + i]);
}

struct bytes macro_name(const char *value) {
    return (struct bytes){value, strcspn(value, "=( \t\n")};
}
