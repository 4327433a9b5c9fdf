#include "wrapper/mend/typing.h"

#include "cache/config/spelling.h"
#include "cache/util/paths.h"
#include "wrapper/args/options.h"

#include <ctype.h>

/* What word processors and web pages put in place of ASCII, beside dashes and quotes. */
static const struct look_alike {
    const char *text, *ascii;
} look_alikes[] = {
    {"\u00a0", " "}, {"\u2002", " "}, {"\u2003", " "}, {"\u2009", " "}, {"\u202f", " "},
    {"\u3000", " "}, {"\u00ad", ""},  {"\u200b", ""},  {"\u200e", ""},  {"\u2060", ""},
    {"\ufeff", ""},  {"\uff0c", ","}, {"\uff0a", "*"}, {"\u2217", "*"}, {"\u2026", "..."},
};

static const struct look_alike *look_alike_at(const char *text) {
    for (size_t i = 0; (unsigned char)*text > 0x7f && i < COUNT(look_alikes); i++)
        if (after_prefix(text, look_alikes[i].text))
            return &look_alikes[i];
    return NULL;
}

static bool is_ascii(const char *text) {
    while (*text && (unsigned char)*text <= 0x7f)
        text++;
    return !*text;
}

const char *typing_plain(struct arena *arena, const char *text) {
    struct buffer plain = {.arena = arena};
    while (*text) {
        const struct look_alike *found = look_alike_at(text);
        if (found)
            buffer_add_text(&plain, found->ascii);
        else
            buffer_add_char(&plain, *text);
        text += found ? strlen(found->text) : 1;
    }
    return spelling_plain_quotes(arena, spelling_plain_dashes(arena, buffer_text(&plain)));
}

const char *typing_tidy(struct arena *arena, const char *list) {
    if (!strchr(list, ',') && is_ascii(list))
        return list;
    struct buffer tidy = {.arena = arena};
    char quote = 0;
    for (const char *at = list; *at; at++) {
        const struct look_alike *found = quote ? NULL : look_alike_at(at);
        const struct look_alike *next = look_alike_at(at + 1);
        if (found && (!*found->ascii || *found->ascii == ' ')) {
            buffer_add_text(&tidy, found->ascii);
            at += strlen(found->text) - 1;
        } else if (*at == ',' && !quote &&
                   (!at[1] || isspace((unsigned char)at[1]) || (next && *next->ascii == ' '))) {
            buffer_add_char(&tidy, ' ');
        } else {
            if (*at == '\\' && at[1])
                buffer_add_char(&tidy, *at++);
            else if (quote ? *at == quote : *at == '"' || *at == '\'')
                quote = (char)(quote ? 0 : *at);
            buffer_add_char(&tidy, *at);
        }
    }
    return buffer_text(&tidy);
}

const char *typing_check_characters(struct arena *arena, const char *word, bool is_path) {
    /* A file's name or a macro's value may really have such a character inside it. */
    size_t name_end = is_path ? 0 : strcspn(word, "=/");
    for (const char *at = word; *at; at++) {
        if ((unsigned char)*at < 0xc0)
            continue;
        size_t size = 1;
        while (((unsigned char)at[size] & 0xc0) == 0x80)
            size++;
        const char *character = arena_copy(arena, at, size),
                   *plain = typing_plain(arena, character);
        bool starts_value = (size_t)(at - word) == name_end + !is_path;
        if (strcmp(plain, character) != 0 &&
            (at < word + name_end || starts_value || *plain == '*' ||
             (!after_prefix(word, "-D") && !is_path && !strchr(word, '/'))))
            return arena_format(arena, "\"%s\" has a typographic %s; type %s in its place", word,
                                character, plain);
    }
    return NULL;
}

static const char *complain(struct arena *arena, const char *word, const char *cause) {
    return cause ? arena_format(arena, "\"%s\" %s", word, cause) : NULL;
}

static bool takes_next_word(const char *word) {
    const char *value;
    return option_find(word, &value) && !value;
}

static const char *fault_of_input(const char *word, bool is_pattern) {
    if (strchr("[({`$", *word) || strpbrk(word, ",;"))
        return "is not a flag; list flags with only spaces between them";
    bool is_file = strpbrk(word, "./*") || (!is_pattern && *word == '@');
    return is_file ? NULL : "is neither a flag nor a file's name; a flag starts with -";
}

/* Not every option that takes the next word is in the table: nvcc has many. */
static bool may_be_value(const char *previous, const char *word) {
    return *previous == '-' && *word && *word != ',' &&
           !matches_any(word, "and or & + | W* O0 O1 O2 O3 Os g fno-* fPIC fpic std=* march=*");
}

static bool holds_another_flag(const char *word) {
    const char *dash = strstr(word, " -");
    return dash && (isalpha((unsigned char)dash[2]) || dash[2] == '-');
}

static const char *fault_of_flag(struct arena *arena, const char *word, bool is_pattern) {
    const char *space = strchr(word, ' ');
    /* These carry any text. */
    bool has_list = matches_any(word, "-Wl,* -Wa,* -Wp,* -X* --*-options*");
    bool has_text = after_prefix(word, "-D") && strchr(word, '=');
    if (space && !has_list &&
        (has_text ? strstr(word, " -D") || space < strchr(word, '=')
                  : holds_another_flag(word) ||
                        takes_next_word(arena_copy(arena, word, (size_t)(space - word)))))
        return "is quoted as one word; quote only a value that has a space in it";
    if (has_text ? strstr(word, ",-D") != NULL
                 : (!has_list && strstr(word, ",-")) || strpbrk(word, ";|`"))
        return "is not one flag; list flags with only spaces between them";
    if (!is_pattern || has_text)
        return NULL;
    if (strpbrk(word, "?[{") && !strchr(word, '/'))
        return "would match only itself; the one wildcard in flags is *";
    if (has_suffix(word, "=") || matches_any(word, "-march -mtune -mcpu -mfpu -std -fuse-ld"))
        return "has no value; end it with =* to match any";
    return NULL;
}

const char *typing_check_flags(struct arena *arena, struct strvec words, bool are_patterns) {
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *next = i + 1 < words.count ? words.items[i + 1] : "";
        const char *fault = NULL;
        if (*word != '-')
            fault = i && may_be_value(words.items[i - 1], word)
                        ? NULL
                        : fault_of_input(word, are_patterns);
        else if (!takes_next_word(word))
            fault = !strcmp(word, "-std") && isalpha((unsigned char)*next)
                        ? NULL
                        : fault_of_flag(arena, word, are_patterns);
        else if (i + 1 == words.count || (*next == '-' && !matches_any(word, "-X* -mllvm --*")))
            fault = are_patterns ? "has no value; follow it with * to match any" : "has no value";
        else
            i++;
        if (fault)
            return complain(arena, word, fault);
    }
    return NULL;
}

const char *typing_check_source(struct arena *arena, const char *word) {
    const char *fault = NULL;
    if (strchr(word, '{') && strchr(word, ','))
        fault = "has braces, which a glob lacks; list each pattern";
    else if (strpbrk(word, ",;|`") || strstr(word, "* ") || strstr(word, "/ "))
        fault = "is not one pattern; list patterns with only spaces between them";
    else if (*word == '!')
        fault = "cannot exclude sources; list those that the rule is for";
    else if (*word == '~' || *word == '$')
        fault = "is not expanded; give the path from this file's folder, or whole";
    else if (*word == '^' || has_suffix(word, "$") || has_suffix(word, "/.*"))
        fault = "looks like a regular expression; use a glob, such as dir/*";
    return complain(arena, word, fault);
}

const char *typing_check_target(struct arena *arena, const char *word) {
    static const char known[] =
        "linux darwin windows x86_64* amd64 i386 i486 i586 i686 arm* aarch64* thumb* riscv* "
        "powerpc* ppc* s390* systemz mips* loongarch* wasm* sparc* avr* bpf* nvptx* amdgcn r600 "
        "spir* xtensa* msp430 m68k hexagon hppa* alpha* ia64 sh sh2* sh3* sh4* arc* csky or1k ve "
        "microblaze* nios2 lanai xcore rx rl78 v850* h8300 mingw32";
    if (strpbrk(word, ",;| "))
        return complain(arena, word, "is not one target; list them with only spaces between them");
    for (const char *at = word; *at; at++)
        if (isupper((unsigned char)*at))
            return complain(arena, word, "has a capital letter, which no target has");
    if (strpbrk(word, "-*?[") ? strcmp(word, "x86-64") != 0 : matches_any(word, known))
        return NULL;
    return complain(arena, word,
                    "is not linux, darwin, windows or an architecture such as x86_64; a glob such "
                    "as *-freebsd* matches the triple");
}
