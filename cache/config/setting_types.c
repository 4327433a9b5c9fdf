#include "cache/config/setting_types.h"

#include "cache/config/address.h"
#include "cache/config/spelling.h"
#include "cache/util/paths.h"

#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* Digits with an optional fraction. Returns what follows, or NULL. */
static const char *parse_amount(const char *text, double *amount) {
    if (!isdigit((unsigned char)*text))
        return NULL;
    for (*amount = 0; isdigit((unsigned char)*text); text++)
        *amount = *amount * 10 + (*text - '0');
    if (*text == '.') {
        double place = 1;
        for (text++; isdigit((unsigned char)*text); text++)
            *amount += (*text - '0') * (place /= 10);
    }
    return text + strspn(text, " ");
}

bool parse_size(const char *text, uint64_t *bytes) {
    static const char units[] = "KMGT";
    double amount;
    if (!(text = parse_amount(text, &amount)))
        return false;
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    if (unit) {
        amount *= (double)(1ULL << (10 * (unit - units + 1)));
        text += text[1] == 'i' ? 2 : 1;
    }
    text += *text == 'B' || *text == 'b';
    if (*text || amount < 1 || amount > (double)(1ULL << 60))
        return false;
    *bytes = (uint64_t)amount;
    return true;
}

static bool is_budget(const char *text) {
    uint64_t bytes;
    double share;
    const char *rest = parse_amount(text, &share);
    return parse_size(text, &bytes) || (rest && !strcmp(rest, "%") && share > 0 && share <= 100);
}

static bool parse_time(const char *text, uint64_t *milliseconds) {
    static const struct {
        const char *name;
        double milliseconds;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}};
    const double longest = 1e9;
    double amount;
    text = parse_amount(text, &amount);
    for (size_t i = 0; text && i < COUNT(units); i++) {
        double total = amount * units[i].milliseconds;
        if (!strcmp(text, units[i].name) && total >= 1 && total <= longest) {
            *milliseconds = (uint64_t)total;
            return true;
        }
    }
    return false;
}

static bool parse_number(const char *text, uint64_t *number) {
    double amount;
    if (strlen(text) > 2 || text[strspn(text, "0123456789")] || !parse_amount(text, &amount))
        return false;
    *number = (uint64_t)amount;
    return true;
}

static bool is_made_of(const char *text, size_t length, const char *punctuation) {
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)text[i]) && !strchr(punctuation, text[i]))
            return false;
    return length > 0;
}

/* Tidies each line to NAME=VALUE. gRPC takes only printable ASCII in a header. */
static bool parse_pairs(struct arena *arena, struct setting *setting, bool are_headers) {
    struct strvec lines = strvec_split(arena, setting->text, '\n'), pairs = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = ini_trim(arena, lines.items[i]), *equals = strchr(line, '=');
        if (!*line)
            continue;
        if (!equals || equals == line)
            return false;
        const char *name = ini_trim(arena, arena_copy(arena, line, (size_t)(equals - line)));
        for (const char *c = equals; are_headers && *c; c++)
            if (*c < ' ' || *c > '~')
                return false;
        /* A token in base64 ends with such signs, and is no header by itself. */
        bool is_token = !equals[strspn(equals, "=")] && (equals[1] || !spelling_is_words(name));
        if (are_headers && (!is_made_of(name, strlen(name), "-_.") || is_token))
            return false;
        strvec_push(arena, &pairs, arena_format(arena, "%s=%s", name, ini_trim(arena, equals + 1)));
    }
    setting->text = strvec_join(arena, pairs, '\n');
    return true;
}

static bool is_list_item(enum type type, const char *name) {
    size_t length = strlen(name);
    if (type == ADDRESSES)
        return address_is_valid(name) && !strpbrk(name, "$;\"'") && !strstr(name, "\xc2\xa0") &&
               !(address_kind(name) == STORE_HTTP && strchr(name, '@'));
    if (strpbrk(name, "$=;\"'") || strstr(name, "\xc2\xa0"))
        return false;
    /* A star is a wildcard only at either end. */
    if ((length > 2 && memchr(name + 1, '*', length - 2)) || strchr("[{(\\`", *name))
        return false;
    return type == NAMES || (*name != '-' && is_made_of(name, length, "_*-.%"));
}

/* A name that went unrecognized in key_env would leave its variable out of the key. */
static bool parse_list(struct arena *arena, enum type type, struct setting *setting) {
    struct strvec names = {0};
    for (const char *next = setting->text; *next; next += *next != '\0') {
        size_t length = strcspn(next, " \t\r\n,");
        const char *name = spelling_plain_quotes(arena, arena_copy(arena, next, length));
        name = type == ADDRESSES ? address_with_plain_scheme(arena, name) : name;
        if (length && !is_list_item(type, name))
            return false;
        if (length)
            strvec_push(arena, &names, name);
        next += length;
    }
    setting->text = strvec_join(arena, names, ' ');
    return true;
}

/* A comma separates flags, except inside one that is a list itself, such as -Wa,-x or -fa=b,c. */
static const char *end_of_flag(const char *flag) {
    const char *end = flag + strcspn(flag, " \t\r\n");
    bool is_list = flag[0] == '-' && flag[1] == 'W' && flag[2] && flag[3] == ',';
    for (const char *comma = flag; (comma = memchr(comma, ',', (size_t)(end - comma))); comma++)
        if (comma + 1 == end || (comma[1] == '-' && !is_list))
            return comma;
    return end;
}

static const char *parse_flags(struct arena *arena, struct setting *setting) {
    static const char separators[] = " \t\r\n,";
    struct strvec flags = {0};
    const char *forwarder = NULL;
    for (const char *next = setting->text; *(next += strspn(next, separators));) {
        const char *end = end_of_flag(next), *flag = arena_copy(arena, next, (size_t)(end - next));
        const char *star = strchr(flag, '*');
        next = end;
        if (*flag != '-' || !flag[strspn(flag, "-*")] || strpbrk(flag, "$;`") ||
            strpbrk(spelling_plain_quotes(arena, flag), "\"'") || strstr(flag, "\xc2\xa0"))
            return "flags that each start with a dash and a name, separated by spaces";
        if (star && star[1])
            return "a * only at the end of a flag";
        /* The operand says what the flag does, so it is the one that is listed. */
        forwarder = matches_any(flag, "-Xassembler -Xclang -Xpreprocessor -mllvm") ? flag : NULL;
        if (!forwarder)
            strvec_push(arena, &flags, flag);
    }
    if (forwarder)
        return arena_format(arena, "%s to be followed by the option that it forwards", forwarder);
    setting->text = strvec_join(arena, flags, ' ');
    return NULL;
}

/* If so, it is spelled as given here from now on. */
static bool is_keyword(struct setting *setting, const char *keyword) {
    if (strcasecmp(setting->text, keyword) != 0)
        return false;
    setting->text = keyword;
    return true;
}

bool setting_is_switch(const char *text) {
    static const char *const words[] = {"on", "yes", "true", "off", "no", "false", "none"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (!strcasecmp(text, words[i]))
            return true;
    return false;
}

static bool starts_with_variable(struct arena *arena, const char *path, const char *base) {
    const char *first = arena_copy(arena, path, strcspn(path, "/"));
    return (*first == '$' || *first == '%' || *first == '`' || (*first == '~' && first[1])) &&
           access(path_join(arena, base, first), F_OK) != 0;
}

static bool is_program(struct arena *arena, const char *path, const char *base) {
    struct stat status;
    return stat(path_join(arena, base, path), &status) == 0 && !S_ISDIR(status.st_mode);
}

/* Quotes around all of a list of programs may also be those of one path that has a space. */
static bool is_one_path(struct arena *arena, const char *text, const char *base) {
    const char *first = arena_copy(arena, text, strcspn(text, " \t,"));
    bool has_more_paths = matches_any(text + strlen(first), "*,/* *,~/* *,./*") ||
                          strstr(text, " /") || strstr(text, " ~/") || strstr(text, " ./");
    return is_program(arena, text, base) ||
           (strchr(text, '/') && !has_more_paths && !is_program(arena, first, base));
}

/* Splits at spaces and commas outside quotes. Returns false if a quote is left open. */
static bool split_paths(struct arena *arena, const char *text, const char *base,
                        struct strvec *names) {
    while (*(text += strspn(text, " \t\r\n,"))) {
        struct buffer name = {.arena = arena};
        const char *whole = arena_copy(arena, text, strcspn(text, " \t\r\n"));
        const char *ends =
            strchr(whole, ',') && is_program(arena, whole, base) ? " \t\r\n" : " \t\r\n,";
        char quote = 0;
        for (; *text && (quote || !strchr(ends, *text)); text++) {
            if (*text == '\\' && text[1])
                buffer_add_char(&name, *++text);
            else if (quote ? *text == quote : *text == '"' || *text == '\'')
                quote = (char)(quote ? 0 : *text);
            else
                buffer_add_char(&name, *text);
        }
        if (quote)
            return false;
        if (name.size)
            strvec_push(arena, names, buffer_text(&name));
    }
    return true;
}

static const char *with_home(struct arena *arena, const char *path, const char *home) {
    const char *rest = path_below(path, "~");
    return rest && home ? arena_concat(arena, home, rest) : path;
}

static const char *quoted_if_needed(struct arena *arena, const char *name) {
    if (!strpbrk(name, " \t\r\n,\"'\\#;"))
        return name;
    return arena_format(arena, "\"%s\"", escape_each(arena, name, "\"\\", "\\"));
}

const char *setting_parse_programs(struct arena *arena, struct setting *setting, const char *base,
                                   const char *home, const char *expected) {
    struct strvec names = {0};
    if (is_keyword(setting, "off") || is_keyword(setting, "no")) {
        setting->text = "off";
        return NULL;
    }
    if (!split_paths(arena, spelling_plain_quotes(arena, setting->text), base, &names))
        return "a closing quote";
    for (size_t i = 0; i < names.count; i++) {
        const char *name = with_home(arena, names.items[i], home);
        if (!strchr(name, '/'))
            name = spelling_plain_dashes(arena, name);
        else if (setting->line && is_program(arena, name, base))
            name = path_join(arena, base, name);
        bool is_stray = strchr(name, '/') ? (strchr("-[", *name) || strpbrk(name, ";:")) &&
                                                !is_program(arena, name, base)
                                          : *name == '-' || setting_is_switch(name) ||
                                                !is_made_of(name, strlen(name), "-+_.@ ");
        if (is_stray || starts_with_variable(arena, name, base))
            return expected;
        names.items[i] = quoted_if_needed(arena, name);
    }
    setting->text = strvec_join(arena, names, ' ');
    return NULL;
}

/* Returns what was expected of one item of a list of folders, if it is something else. */
static const char *check_folder(struct arena *arena, const char *name, const char *base) {
    if (starts_with_variable(arena, name, base) || matches_any(name, "*/$* ~*"))
        return "paths with no variable in them (~/ is the home folder)";
    if (strchr("-[", *name) || strpbrk(name, ";:") || setting_is_switch(name) ||
        strstr(name, "\xc2\xa0"))
        return "folders, separated by spaces";
    /* A prefix map ends at the first one. */
    return strchr(name, '=') ? "folders alone, with no = in them" : NULL;
}

const char *setting_parse_folders(struct arena *arena, struct setting *setting, const char *base,
                                  const char *home) {
    struct strvec names = {0};
    if (!split_paths(arena, spelling_plain_quotes(arena, setting->text), base, &names))
        return "a closing quote";
    for (size_t i = 0; i < names.count; i++) {
        const char *name = with_home(arena, names.items[i], home);
        const char *expected = check_folder(arena, name, base);
        if (expected)
            return expected;
        if (*name != '/' && !setting->line)
            return "absolute paths, as a build may run its steps in any folder";
        name = path_tidy(arena, base, name);
        if (is_system_path(name))
            return "folders that are not the system's own";
        names.items[i] = quoted_if_needed(arena, name);
    }
    setting->text = strvec_join(arena, names, ' ');
    return NULL;
}

/* As in "a=1, b=2". A value such as "A=1,B=2" or "Digest a=1, b=2" is that of a single pair. */
static bool has_second_pair(const char *value, enum type type) {
    const char *next = value + strcspn(value, "=, \n");
    if (*next != ',' && (*next != ' ' || type == HEADERS))
        return false;
    next += strspn(next, ", ");
    size_t length = strcspn(next, "=");
    return is_made_of(next, length, "-_.") && next[length + strspn(next + length, "=")];
}

/* Takes the quotes off each value, as a shell or Bazel would. */
static const char *tidy_pairs(struct arena *arena, enum type type, struct setting *setting) {
    struct strvec lines = strvec_split(arena, setting->text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *equals = strchr(line, '=');
        const char *value = ini_trim(arena, equals ? equals + 1 : "");
        const char *inner = spelling_unquoted(arena, value);
        if (!inner && has_second_pair(value, type))
            return "one NAME=VALUE on each line, or else quotes around the value";
        if (inner)
            lines.items[i] = arena_format(arena, "%.*s=%s", (int)(equals - line), line, inner);
    }
    setting->text = strvec_join(arena, lines, '\n');
    return NULL;
}

/* Whether a key was pasted in place of its file's name, or a header's line was joined to this. */
static bool has_stray_secret(const char *text) {
    const char *header = strstr(text, "remote_header");
    header = header ? header + strlen("remote_header") : "";
    return strstr(text, "-----BEGIN") || header[strspn(header, " \t")] == '=';
}

const char *setting_tidy(struct arena *arena, enum type type, struct setting *setting,
                         const char *base) {
    bool is_path = type == PATH || type == PROGRAM;
    bool may_hold_path = type == PATH || type == PROGRAMS || type == FOLDERS || type == HEADERS ||
                         (type == PROGRAM && strchr(setting->text, '/')) ||
                         strcasestr(setting->text, "unix:") || strcasestr(setting->text, "file:");
    if (has_stray_secret(setting->text))
        return strstr(setting->text, "-----BEGIN") ? "the name of a file, and not its content"
                                                   : "one setting on each line";
    if (!may_hold_path)
        setting->text = spelling_plain_dashes(arena, setting->text);
    const char *text = setting->text, *inner = spelling_unquoted(arena, text);
    if (inner) {
        if ((type != PROGRAMS && type != FOLDERS) || !is_one_path(arena, inner, base))
            setting->text = inner;
        return NULL;
    }
    char first = *spelling_plain_quotes(arena, text);
    if (first == '=' || (first == '>' && text[1] == ' '))
        return "a single = after the name";
    if ((is_path || type == TEXT || type == PAIRS) && (first == '"' || first == '\''))
        return "quotes around all of the value, and nothing after them";
    if (is_path && starts_with_variable(arena, text, base))
        return "a path with no variable in it (~/ is the home folder), or else the path in quotes";
    setting->seems_commented = setting->line && ini_has_comment(text);
    if (type == HEADERS || type == PAIRS)
        return tidy_pairs(arena, type, setting);
    return setting->seems_commented && !is_path && type != TEXT ? "a comment on a line of its own"
                                                                : NULL;
}

const char *setting_parse(struct arena *arena, enum type type, struct setting *setting) {
    const char *text = setting->text;
    switch (type) {
    case NAMES:
    case VARIABLES:
        return parse_list(arena, type, setting) ? NULL : "plain names, separated by spaces";
    case FLAGS:
        return parse_flags(arena, setting);
    case ADDRESSES:
        return parse_list(arena, type, setting) ? NULL
                                                : "addresses as in remote, with no password, "
                                                  "separated by spaces";
    case ADDRESS:
        setting->text = address_with_plain_scheme(arena, text);
        return !*text || address_is_valid(setting->text)
                   ? NULL
                   : "http(s)://[USER:PASSWORD@]HOST[:PORT][/PATH], s3://BUCKET[/PREFIX], "
                     "file:///ABSOLUTE/PATH, grpc(s)://HOST:PORT or unix:/PATH";
    case HEADERS:
    case PAIRS:
        return !*text || parse_pairs(arena, setting, type == HEADERS) ? NULL : "NAME=VALUE";
    case SIZE:
        return parse_size(text, &setting->number) ? NULL : "a size such as 500M or 10G";
    case BUDGET:
        return is_keyword(setting, "auto") || is_keyword(setting, "off") || is_budget(text)
                   ? NULL
                   : "auto, off, a size or a percentage";
    case TIME:
        return parse_time(text, &setting->number) ? NULL : "a time such as 500ms, 30s or 10m";
    case NUMBER:
        return parse_number(text, &setting->number) ? NULL : "a whole number below 100";
    default:
        return NULL;
    }
}
