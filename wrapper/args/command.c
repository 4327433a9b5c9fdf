#include "wrapper/args/command.h"

#include "cache/util/paths.h"
#include "wrapper/args/forwarded.h"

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
    {".h .hh .hpp .hxx .inl .tcc .cu .cuh .hip", LANGUAGE_OTHER, true, true},
    {".cp .CPP", LANGUAGE_CXX, false, true},
    {".S .sx", LANGUAGE_ASSEMBLY, false, true},
    {".s", LANGUAGE_ASSEMBLY, false, false},
    {".H .inc .ipp", LANGUAGE_OTHER, false, true},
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
        return dialect->is_for_gpus && matches_any(chosen, "cuda hip") ? LANGUAGE_GPU
                                                                       : language_named(chosen);
    if (!strcmp(path, "-"))
        return LANGUAGE_C;
    if (dialect->extensions && matches_any(path_extension(path), dialect->extensions))
        return dialect->is_for_gpus ? LANGUAGE_GPU : LANGUAGE_DIALECT;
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

/* The other sanitizers name types by a hash, or tag memory by a hash of the source's path. */
static bool are_plain_sanitizers(struct arena *arena, const char *list) {
    struct strvec names = strvec_split(arena, list, ',');
    return count_matching(names,
                          "address alignment array-bounds bool bounds* builtin enum float-* "
                          "function fuzzer* implicit-* integer* kernel-address kernel-memory leak "
                          "local-bounds memory nonnull-attribute null* object-size pointer-* "
                          "realtime return* safe-stack shadow-call-stack shift* signed-* thread "
                          "undefined unreachable unsigned-* vla-bound vptr") == names.count;
}

static bool are_definitions(struct arena *arena, const char *list) {
    struct strvec words = strvec_split(arena, list, ',');
    return count_matching(words, "-D* -U*") == words.count && !count_matching(words, "-D -U");
}

static bool is_opaque(struct arena *arena, const struct argument *argument) {
    const struct option *option = argument->option;
    const char *equals = strchr(argument->value, '=');
    /* gcc splits a map at its last equals sign, and clang at its first. */
    if (option->role == ROLE_PREFIX_MAP)
        return !equals || strchr(equals + 1, '=');
    if (option->traits & TRAIT_LIST) {
        const char *comma = strchr(argument->value, ',');
        return option->name[1] == 'f' ? !are_plain_sanitizers(arena, argument->value)
                                      : comma && !are_definitions(arena, comma + 1);
    }
    return option->role == ROLE_OPAQUE || argument->language == LANGUAGE_OTHER ||
           (option->role == ROLE_INPUT && *argument->value == '@');
}

/* The word that says what the argument does. */
static const char *telling_word(const struct command *command, const struct argument *argument) {
    bool forwards = argument->option->traits & TRAIT_FORWARDS;
    return command->expansion.words.items[argument->first + (forwards ? argument->count - 1 : 0)];
}

static void find_opaque(struct arena *arena, struct command *command) {
    command->opaque = command->unknown = NULL;
    command->traits = 0;
    FOR_ARGUMENTS (argument, command) {
        command->traits |= argument->option->traits;
        if (!command->opaque && is_opaque(arena, argument))
            command->opaque = telling_word(command, argument);
        if (!command->unknown && (argument->option->traits & TRAIT_UNKNOWN))
            command->unknown = telling_word(command, argument);
    }
    if (!command->opaque && command->expansion.is_ambiguous)
        command->opaque = "a response file";
}

static void summarize(struct command *command, const struct dialect *dialect,
                      struct argument *argument, const char **language) {
    const struct option *option = argument->option;
    const char *word = command->expansion.words.items[argument->first];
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
}

struct command command_parse(struct arena *arena, struct strvec typed) {
    return command_parse_as(arena, &(struct dialect){0}, typed);
}

struct command command_parse_as(struct arena *arena, const struct dialect *dialect,
                                struct strvec typed) {
    struct command command = {typed, response_expand(arena, typed), .mode = MODE_LINK,
                              .is_for_gpus = dialect->is_for_gpus};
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
        if (argument->option->traits & TRAIT_FORWARDS)
            argument->option = forwarded_option(arena, &command, argument);
        summarize(&command, dialect, argument, &language);
    }
    find_opaque(arena, &command);
    return command;
}

/* A wildcard does not overrule what is known of a flag, unless it stands for the value alone. */
static bool is_declared(struct arena *arena, const struct option *option, const char *word,
                        const char *harmless) {
    if (option->traits & TRAIT_UNKNOWN)
        return matches_any(word, harmless);
    struct strvec listed = strvec_split(arena, harmless, ' ');
    return option->role == ROLE_OPAQUE &&
           (strvec_has(listed, word) ||
            (strchr(word, '=') &&
             strvec_has(listed, arena_format(arena, "%.*s=*", (int)strcspn(word, "="), word))));
}

struct strvec command_opaque_flags(struct arena *arena, const struct command *command,
                                   bool are_unknown) {
    struct strvec flags = {0};
    FOR_ARGUMENTS (argument, command)
        if (argument->option->role != ROLE_INPUT && is_opaque(arena, argument) &&
            are_unknown == ((argument->option->traits & TRAIT_UNKNOWN) != 0))
            strvec_push(arena, &flags, telling_word(command, argument));
    return flags;
}

void command_allow(struct arena *arena, struct command *command, unsigned traits,
                   const char *harmless) {
    bool follows_declared = false;
    for (size_t i = 0; i < command->count; i++) {
        struct argument *argument = &command->arguments[i];
        struct option option = *argument->option;
        const char *word = telling_word(command, argument);
        /* Such as the 4 in -Xclang -width -Xclang 4. */
        bool is_value = follows_declared && (option.traits & TRAIT_FORWARDS) && *word != '-';
        follows_declared =
            is_value ? option.role == ROLE_OPAQUE : is_declared(arena, &option, word, harmless);
        if (!follows_declared && !(option.traits & traits))
            continue;
        option.role = ROLE_PLAIN;
        option.group = "recorded";
        option.traits &= ~(unsigned)(TRAIT_UNKNOWN | TRAIT_SCRIPTED | TRAITS_OF_ONE_COMPILER);
        option.traits |= TRAIT_RECORDED | TRAIT_ORDERED | (follows_declared ? TRAIT_DECLARED : 0);
        struct option *kept = ARENA_NEW(arena, struct option, 1);
        *kept = option;
        argument->option = kept;
    }
    find_opaque(arena, command);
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
