#include "wrapper/args/command.h"

#include "cache/util/paths.h"

static enum language language_named(const char *name) {
    return !strcmp(name, "c")                ? LANGUAGE_C
           : !strcmp(name, "c++")            ? LANGUAGE_CXX
           : matches_any(name, "assembler*") ? LANGUAGE_ASSEMBLY
                                             : LANGUAGE_OTHER;
}

static const struct extension {
    const char *names;
    enum language language;
    bool is_usual, is_handwritten;
} extensions[] = {
    {".c", LANGUAGE_C, true, true},
    {".cc .cpp .cxx .c++ .C", LANGUAGE_CXX, true, true},
    {".o .a .so .lo .obj .os .lib .dylib .tbd .ld .lds", LANGUAGE_NONE, false, false},
    {".h .hh .hpp .hxx .inl .tcc", LANGUAGE_OTHER, true, true},
    {".cp .CPP", LANGUAGE_CXX, false, true},
    {".S .sx", LANGUAGE_ASSEMBLY, false, true},
    {".s", LANGUAGE_ASSEMBLY, false, false},
    {".cu .cuh .H .inc .ipp", LANGUAGE_OTHER, false, true},
    {"*", LANGUAGE_OTHER, false, false},
};

static const struct extension *extension_of(const char *path) {
    const struct extension *row = extensions;
    for (const char *name = path_extension(path); !matches_any(name, row->names);)
        row++;
    return row;
}

bool extension_is_c(const char *path) {
    enum language language = extension_of(path)->language;
    return language == LANGUAGE_C || language == LANGUAGE_CXX;
}

bool extension_is_usual(const char *path) {
    return extension_of(path)->is_usual;
}

bool extension_is_handwritten(const char *path) {
    return extension_of(path)->is_handwritten;
}

static enum language language_of(const struct dialect *dialect, const char *path,
                                 const char *chosen) {
    if (strcmp(chosen, "none") != 0)
        return language_named(chosen);
    if (!strcmp(path, "-"))
        return LANGUAGE_C;
    if (dialect->extensions && matches_any(path_extension(path), dialect->extensions))
        return LANGUAGE_DIALECT;
    enum language language = extension_of(path)->language;
    bool is_for_linker = !*path_extension(path) || strstr(path_name(path), ".so.");
    return language == LANGUAGE_OTHER && is_for_linker ? LANGUAGE_NONE : language;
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

static void summarize(struct command *command, const struct dialect *dialect,
                      struct argument *argument, const char **language) {
    const struct option *option = argument->option;
    const char *word = command->expansion.words.items[argument->first];
    command->traits |= option->traits;
    if (option->role == ROLE_LANGUAGE) {
        *language = argument->value;
    } else if (option->role == ROLE_MODE && mode_named(option->name) < command->mode) {
        command->mode = mode_named(option->name);
    } else if (option->role == ROLE_INPUT) {
        argument->language = language_of(dialect, word, *language);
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
    return command_parse_as(arena, &(struct dialect){0}, typed);
}

struct command command_parse_as(struct arena *arena, const struct dialect *dialect,
                                struct strvec typed) {
    struct command command = {typed, response_expand(arena, typed), .mode = MODE_LINK};
    struct strvec words = command.expansion.words;
    const char *language = "none";
    command.arguments = ARENA_NEW(arena, struct argument, words.count);
    for (size_t i = 0; i < words.count; i += command.arguments[command.count++].count) {
        struct argument *argument = &command.arguments[command.count];
        *argument = (struct argument){.first = i, .count = 1};
        argument->option = dialect->options
                               ? option_find_in(dialect, words.items[i], &argument->value)
                               : &option_unknown;
        if (argument->option == &option_unknown)
            argument->option = option_find(words.items[i], &argument->value);
        if (!argument->value && i + 1 < words.count) {
            argument->value = words.items[i + argument->count++];
        } else if (!argument->value) {
            argument->option = &option_unknown;
            argument->value = words.items[i];
        }
        summarize(&command, dialect, argument, &language);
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
