#include "cache/util/setting_types.h"

#include "cache/util/paths.h"

#include <ctype.h>
#include <strings.h>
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

static bool is_address(const char *text) {
    const char *host = after_prefix(text, "grpc://"), *path = after_prefix(text, "unix:");
    host = host ? host : after_prefix(text, "grpcs://");
    host = host ? host : text;
    if (path)
        return *path == '/';
    return is_made_of(host, strlen(host) - has_suffix(host, "/"), ".-_:[]");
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
        if (are_headers && !is_made_of(name, strlen(name), "-_."))
            return false;
        strvec_push(arena, &pairs, arena_format(arena, "%s=%s", name, ini_trim(arena, equals + 1)));
    }
    setting->text = strvec_join(arena, pairs, '\n');
    return true;
}

/* A name that went unrecognized in key_env would leave its variable out of the key. */
static bool parse_names(struct arena *arena, struct setting *setting) {
    struct strvec names = {0};
    for (const char *next = setting->text; *next; next += *next != '\0') {
        size_t length = strcspn(next, " \t\n,");
        const char *name = arena_copy(arena, next, length);
        if (strpbrk(name, "$=;\"'") || strstr(name, "\xc2\xa0"))
            return false;
        if (length)
            strvec_push(arena, &names, name);
        next += length;
    }
    setting->text = strvec_join(arena, names, ' ');
    return true;
}

/* If so, it is spelled as given here from now on. */
static bool is_keyword(struct setting *setting, const char *keyword) {
    if (strcasecmp(setting->text, keyword) != 0)
        return false;
    setting->text = keyword;
    return true;
}

static bool starts_with_variable(struct arena *arena, const char *path, const char *base) {
    const char *first = arena_copy(arena, path, strcspn(path, "/"));
    return (*first == '$' || (*first == '~' && first[1])) &&
           access(path_join(arena, base, first), F_OK) != 0;
}

const char *setting_unquote(struct arena *arena, enum type type, struct setting *setting,
                            const char *base) {
    const char *text = setting->text;
    size_t length = strlen(text);
    bool is_path = type == PATH || type == PROGRAM;
    if ((*text == '"' || *text == '\'') && strchr(text + 1, *text) == text + length - 1) {
        if (type != WORDS)
            setting->text = arena_copy(arena, text + 1, length - 2);
        return NULL;
    }
    if (is_path && starts_with_variable(arena, text, base))
        return "a path with no variable in it (~/ is the home folder), or else the path in quotes";
    setting->seems_commented = ini_has_comment(text);
    bool is_free_text = is_path || type == TEXT || type == HEADERS || type == PAIRS;
    return setting->seems_commented && !is_free_text ? "a comment on a line of its own" : NULL;
}

const char *setting_parse(struct arena *arena, enum type type, struct setting *setting) {
    const char *text = setting->text;
    switch (type) {
    case NAMES:
        return parse_names(arena, setting) ? NULL : "plain names, separated by spaces";
    case WORDS:
        is_keyword(setting, "off");
        return NULL;
    case ADDRESS:
        return !*text || is_address(text)
                   ? NULL
                   : "grpc://HOST:PORT, grpcs://HOST:PORT or unix:/PATH, with no user or password";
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
