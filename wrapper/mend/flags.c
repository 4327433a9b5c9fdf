#include "wrapper/mend/flags.h"

#include "cache/util/paths.h"

/* Options of GNU ld and of ld64 that take the next word. A name is listed once for each word. */
static const char *const linker_values[] = {
    "-z -e -u -T -h -R -o -m -l -L -soname -rpath -rpath-link -Map -map -version-script -wrap "
    "-exclude-libs -hash-style -dynamic-list -defsym -script -undefined -entry -dynamic-linker "
    "-plugin -install_name -framework -weak_framework -needed_framework -force_load -arch "
    "-exported_symbols_list -unexported_symbols_list -exported_symbol -unexported_symbol -U "
    "-needed_library -weak_library -reexport_library -syslibroot -filelist -order_file "
    "-compatibility_version -current_version -bundle_loader -object_path_lto -alias -sectcreate "
    "-platform_version -compress-debug-sections -hash-size -icf -icf-iterations -pack-dyn-relocs "
    "-require-defined -sort-section -thread-count -unresolved-symbols",
    "-alias -sectcreate -platform_version",
    "-sectcreate -platform_version",
};

/* The drivers' long names for options in the table. */
static const struct {
    const char *spelled, *canonical;
} aliases[] = {
    /* clang-format off */
    {"--std=", "-std="},         {"-target ", "--target="},      {"--define-macro=", "-D"},
    {"--undefine-macro=", "-U"}, {"--include-directory=", "-I"}, {"--library-directory=", "-L"},
    {"--include=", "-include "}, {"--include ", "-include "},    {"--pedantic", "-pedantic"},
    {"--optimize=", "-O"},       {"-Wp,-D", "-D"},               {"-Wp,-U", "-U"},
    /* clang-format on */
};

struct parser {
    struct flags *flags;
    size_t wanted; /* Words that the last flag, a linker's, still lacks. */
};

static const char *driver_text(struct arena *arena, const struct argument *argument) {
    const char *text = option_spell(arena, argument->option, argument->value);
    for (size_t i = 0; i < COUNT(aliases); i++) {
        const char *rest = after_prefix(text, aliases[i].spelled);
        if (rest && !(aliases[i].spelled[1] == 'W' && strchr(rest, ',')))
            return arena_concat(arena, aliases[i].canonical, rest);
    }
    return text;
}

static const char *linker_name(struct arena *arena, const char *word) {
    word += after_prefix(word, "--") != NULL;
    return arena_copy(arena, word, strcspn(word, "="));
}

static const char *linker_text(struct arena *arena, struct strvec words) {
    const char *word = words.items[0], *rest = words.count > 1 ? words.items[1] : "";
    if (*word != '-')
        return word;
    if (after_prefix(word, "-L") || (after_prefix(word, "-l") && !strchr(word, '_')))
        return arena_concat(arena, word, rest);
    struct strvec parts = WORDS(arena, "-Wl");
    if (after_prefix(word, "-z") && word[2]) {
        ADD_WORDS(arena, &parts, "-z", word + 2);
    } else {
        strvec_push(arena, &parts, linker_name(arena, word));
        if (strchr(word, '='))
            strvec_push(arena, &parts, strchr(word, '=') + 1);
    }
    strvec_extend(arena, &parts, (struct strvec){words.items + 1, words.count - 1});
    return strvec_join(arena, parts, ',');
}

static void add_linker_word(struct parser *parser, const char *word, size_t argument) {
    struct flags *flags = parser->flags;
    struct arena *arena = flags->arena;
    /* No value starts with a dash, and a rule may name an option without one. */
    if (*word == '-')
        parser->wanted = 0;
    if (parser->wanted) {
        parser->wanted--;
    } else {
        *ARENA_PUSH(arena, flags->items, flags->count) =
            (struct flag){.for_linker = true, .is_input = *word != '-', .first = argument};
        while (*word == '-' && !strchr(word, '=') && parser->wanted < COUNT(linker_values) &&
               matches_any(linker_name(arena, word), linker_values[parser->wanted]))
            parser->wanted++;
    }
    struct flag *flag = &flags->items[flags->count - 1];
    strvec_push(arena, &flag->words, word);
    flag->end = argument + 1;
    flag->text = linker_text(arena, flag->words);
}

static void add_linker_words(struct parser *parser, struct strvec words, size_t argument) {
    for (size_t i = 0; i < words.count; i++) {
        struct expansion file = {0};
        if (*words.items[i] == '@' && !parser->wanted)
            file = response_expand(parser->flags->arena, (struct strvec){words.items + i, 1});
        if (!file.words.count || file.is_ambiguous)
            file = (struct expansion){.words = {words.items + i, 1}};
        parser->flags->has_linker_response |= file.file_count > 0;
        for (size_t j = 0; j < file.words.count; j++)
            add_linker_word(parser, file.words.items[j], argument);
    }
}

struct flags flags_of(struct arena *arena, const struct command *command) {
    struct flags flags = {arena, command, .changed = ARENA_NEW(arena, bool, command->count)};
    struct parser parser = {&flags, 0};
    for (size_t i = 0; i < command->count; i++) {
        const struct argument *argument = &command->arguments[i];
        const char *name = argument->option->name, *value = argument->value;
        if (!strcmp(name, "-Wl,")) {
            add_linker_words(&parser, strvec_split(arena, value, ','), i);
        } else if (!strcmp(name, "-Xlinker")) {
            add_linker_words(&parser, (struct strvec){&value, 1}, i);
        } else if (!strcmp(name, "-z") || !strcmp(name, "-rpath")) {
            parser.wanted = 0;
            add_linker_words(&parser, (struct strvec){(const char *[]){name, value}, 2}, i);
        } else if (parser.wanted && argument->option->role == ROLE_INPUT) {
            add_linker_word(&parser, value, i);
        } else {
            struct flag *flag = ARENA_PUSH(arena, flags.items, flags.count);
            *flag = (struct flag){.text = driver_text(arena, argument),
                                  .is_input = argument->option->role == ROLE_INPUT,
                                  .first = i,
                                  .end = i + 1};
            command_spell(arena, command, argument, &flag->words);
            parser.wanted = 0;
        }
    }
    return flags;
}

struct flags flags_parse(struct arena *arena, const char *text) {
    struct strvec words = {0};
    struct command *command = ARENA_NEW(arena, struct command, 1);
    response_split(arena, bytes_of(text), &words);
    *command = command_parse(arena, words);
    return flags_of(arena, command);
}

struct flag linker_flag(struct arena *arena, const char *name, const char *value) {
    struct flag flag = {.words = WORDS(arena, name, value), .for_linker = true};
    flag.text = linker_text(arena, flag.words);
    return flag;
}

static void mark_changed(struct flags *flags, const struct flag *flag) {
    for (size_t i = flag->first; i < flag->end; i++)
        flags->changed[i] = true;
}

void flags_remove(struct flags *flags, const bool *unwanted) {
    size_t kept = 0;
    for (size_t i = 0; i < flags->count; i++) {
        if (unwanted[i])
            mark_changed(flags, &flags->items[i]);
        else
            flags->items[kept++] = flags->items[i];
    }
    flags->splices += flags->count - kept;
    flags->count = kept;
}

void flags_splice(struct flags *flags, size_t index, const struct flag *items, size_t count) {
    size_t removed = index < flags->count, tail = flags->count - index - removed;
    if (removed)
        mark_changed(flags, &flags->items[index]);
    for (size_t i = removed; i < count; i++)
        (void)ARENA_PUSH(flags->arena, flags->items, flags->count);
    if (tail && count != removed)
        memmove(&flags->items[index + count], &flags->items[index + removed], tail * sizeof *items);
    flags->count = index + count + tail;
    flags->splices++;
    for (size_t i = 0; i < count; i++) {
        flags->items[index + i] = items[i];
        flags->items[index + i].first = flags->items[index + i].end = 0;
    }
}

void flags_prepend(struct flags *flags, const struct flag *items, size_t count) {
    size_t others = flags->count;
    flags_splice(flags, others, items, count);
    memmove(flags->items + count, flags->items, others * sizeof *items);
    memcpy(flags->items, items, count * sizeof *items);
}

bool flag_is_for_link(const struct flag *flag) {
    return flag->for_linker || matches_any(flag->text, "-l* -framework*");
}

void flag_spell(struct arena *arena, const struct flag *flag, struct strvec *words) {
    bool has_comma = false;
    for (size_t i = 0; i < flag->words.count; i++)
        has_comma |= strchr(flag->words.items[i], ',') || !*flag->words.items[i];
    if (!flag->for_linker) {
        strvec_extend(arena, words, flag->words);
    } else if (!has_comma) {
        strvec_push(arena, words,
                    arena_concat(arena, "-Wl,", strvec_join(arena, flag->words, ',')));
    } else {
        for (size_t i = 0; i < flag->words.count; i++)
            ADD_WORDS(arena, words, "-Xlinker", flag->words.items[i]);
    }
}

/* A flag can span arguments, and an argument hold several flags, so a change spreads. */
static void spread_change(const struct flags *flags, const struct flag *flag) {
    if (memchr(flags->changed + flag->first, true, flag->end - flag->first))
        memset(flags->changed + flag->first, true, flag->end - flag->first);
}

struct strvec flags_spell(const struct flags *flags) {
    struct strvec words = {0};
    size_t next = 0;
    for (size_t i = 0; i < flags->count; i++)
        spread_change(flags, &flags->items[i]);
    for (size_t i = flags->count; i--;)
        spread_change(flags, &flags->items[i]);
    for (size_t i = 0; i < flags->count; i++) {
        const struct flag *flag = &flags->items[i];
        if (!flag->end || flags->changed[flag->first]) {
            flag_spell(flags->arena, flag, &words);
            continue;
        }
        for (next = next > flag->first ? next : flag->first; next < flag->end; next++)
            command_spell(flags->arena, flags->command, &flags->command->arguments[next], &words);
    }
    return words;
}

static bool glob(const char *pattern, const char *text, struct captures *captures) {
    for (; *pattern != '*'; pattern++, text++)
        if (*pattern != *text || !*pattern)
            return *pattern == *text;
    if (captures->count == MOST_WILDCARDS)
        return false;
    size_t slot = captures->count;
    for (size_t length = pattern[1] ? 0 : strlen(text);; length++) {
        captures->of[slot] = (struct bytes){text, length};
        captures->count = slot + 1;
        if (glob(pattern + 1, text + length, captures))
            return true;
        if (!text[length])
            return false;
    }
}

bool flag_matches(const struct flag *pattern, const struct flag *flag, struct captures *captures) {
    const char *rest = after_prefix(flag->text, pattern->text);
    captures->count = 0;
    if (pattern->is_input != flag->is_input)
        return false;
    /* -W* is about warnings. */
    if (!pattern->for_linker && matches_any(flag->text, "-Wl,* -Wa,* -Wp,*") &&
        !strchr(pattern->text, ','))
        return false;
    return (pattern->for_linker && rest && *rest == ',') ||
           glob(pattern->text, flag->text, captures);
}

const struct flag *flag_pattern(const struct flags *patterns, const struct flag *flag,
                                struct captures *captures) {
    for (size_t i = 0; i < patterns->count; i++)
        if (flag_matches(&patterns->items[i], flag, captures))
            return &patterns->items[i];
    return NULL;
}

const struct flag *flags_find(const struct flags *flags, const struct flags *patterns) {
    struct captures captures;
    for (size_t i = 0; i < flags->count; i++)
        if (flag_pattern(patterns, &flags->items[i], &captures))
            return &flags->items[i];
    return NULL;
}

bool flags_have(const struct flags *flags, const char *text) {
    for (size_t i = 0; i < flags->count; i++)
        if (!strcmp(flags->items[i].text, text))
            return true;
    return false;
}

static const char *fill(struct arena *arena, const char *pattern, const struct captures *captures,
                        size_t *used) {
    struct buffer text = {.arena = arena};
    for (; *pattern; pattern++) {
        if (*pattern == '*' && *used < captures->count) {
            buffer_add(&text, captures->of[*used].data, captures->of[*used].size);
            ++*used;
        } else {
            buffer_add_char(&text, *pattern);
        }
    }
    return buffer_text(&text);
}

struct flag flag_fill(struct arena *arena, const struct flag *pattern,
                      const struct captures *captures) {
    struct flag flag = *pattern;
    size_t used = 0;
    flag.text = fill(arena, pattern->text, captures, &used);
    flag.words = (struct strvec){0};
    used = 0;
    for (size_t i = 0; i < pattern->words.count; i++)
        strvec_push(arena, &flag.words, fill(arena, pattern->words.items[i], captures, &used));
    return flag;
}
