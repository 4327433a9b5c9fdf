#include "wrapper/compiler/mentions.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "wrapper/args/words.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>

enum { LONGEST_WORD = 32 };

/* Names, separated by spaces, that stand for a hidden input. */
struct naming {
    enum hidden_input hidden;
    const char *names;
};

static const struct naming shell_variables[] = {
    {HIDDEN_HOST, "HOSTNAME HOST"},
    {HIDDEN_USER, "UID EUID GID EGID GROUPS USERNAME USER_ID"},
    {HIDDEN_CLOCK, "SECONDS EPOCHSECONDS EPOCHREALTIME BASH_MONOSECONDS"},
    {HIDDEN_RANDOM, "RANDOM SRANDOM"},
    {HIDDEN_PID, "PPID BASHPID"},
};
static const struct naming shell_commands[] = {
    {HIDDEN_LIMITS, "ulimit"},
    {HIDDEN_CLOCK, "time times"},
    {HIDDEN_PID, "jobs"},
};
static const struct naming functions[] = {
    {HIDDEN_HOST, "uname gethostname getdomainname"},
    {HIDDEN_USER, "getuid geteuid getgid getegid getgroups getlogin"},
    {HIDDEN_LIMITS, "getrlimit getrlimit64 getpriority sysconf"},
    {HIDDEN_CORES, "sched_getaffinity get_nprocs sysconf"},
    {HIDDEN_CLOCK, "time gettimeofday clock_gettime timespec_get"},
    {HIDDEN_RANDOM, "getrandom getentropy arc4random*"},
    {HIDDEN_PID, "getpid getppid"},
};

static unsigned look_up(const char *word, const struct naming *namings, size_t count) {
    unsigned found = 0;
    for (size_t i = 0; i < count; i++)
        if (matches_any(word, namings[i].names))
            found |= 1U << namings[i].hidden;
    return found;
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

/* Copies the start of the word at `at`, and returns the length of all of it. */
static size_t take_word(const char *at, const char *end, char word[LONGEST_WORD]) {
    size_t length = 0;
    while (at + length < end && is_word(at[length]))
        length++;
    size_t kept = length < LONGEST_WORD ? length : LONGEST_WORD - 1;
    memcpy(word, at, kept);
    word[kept] = '\0';
    return length;
}

static unsigned in_variable(const char *name) {
    /* A shell sets PWD itself, to the directory that the result depends on anyway. */
    if (!strcmp(name, "PWD"))
        return 0;
    return hidden_bit(hidden_input_of_name(name, strlen(name))) |
           look_up(name, shell_variables, COUNT(shell_variables));
}

/* `rest` follows the command's name. */
static unsigned in_command(const char *name, const char *rest) {
    bool has_options = false, follows_names = false;
    for (rest += strspn(rest, " \t"); *rest == '-'; rest += strspn(rest, " \t")) {
        size_t length = strcspn(rest, " \t\n;|&)`<>");
        if (!strcmp(name, "cd") && length == 1)
            return 1U << HIDDEN_SHELL;
        has_options = true;
        follows_names |= memchr(rest, 'n', length) || memchr(rest, 'p', length);
        rest += length;
    }
    bool has_operands = *rest && !is_one_of(*rest, "\n;|&)`>#") && !after_prefix(rest, "2>");
    if (matches_any(name, "eval compgen") ||
        (!strcmp(name, "set") && !has_options && !has_operands) ||
        (matches_any(name, "export declare typeset local readonly") &&
         (!has_operands || follows_names)))
        return HIDDEN_INPUTS_BY_ANY_NAME;
    return look_up(name, shell_commands, COUNT(shell_commands));
}

/* `at` follows a dollar sign. `command` is the name of the command that it is in. */
static unsigned in_expansion(const char *at, const char *end, const char *command) {
    char name[LONGEST_WORD];
    if (*at == '{' && at[1] == '!' && is_word(at[2])) {
        bool lists_indices = after_prefix(at + 2 + take_word(at + 2, end, name), "[@]}");
        return lists_indices ? 0 : HIDDEN_INPUTS_BY_ANY_NAME;
    }
    at += after_prefix(at, "{#") ? 2 : *at == '{';
    if (is_one_of(*at, "$!") && at[1] != '#')
        return matches_any(command, "kill wait") ? 0 : 1U << HIDDEN_PID;
    take_word(at, end, name);
    return in_variable(name);
}

/* Quotes are not followed, so what only looks like a command or an expansion counts too. Expansions
 * count even in a comment, since it may be a line of a here-document. */
unsigned mentions_in_script(struct bytes text) {
    const char *end = text.data + text.size;
    char word[LONGEST_WORD], command[LONGEST_WORD] = "";
    bool starts_command = true, in_comment = false, starts_line = true;
    unsigned found = 0;
    for (const char *at = text.data; at < end;) {
        size_t length = take_word(at, end, word);
        if (length && !in_comment) {
            /* Arithmetic needs no dollar sign. It has no use for PATH or for _. */
            if (!matches_any(word, "PATH _") && (at[length] != '=' || at[length + 1] == '='))
                found |= in_variable(word);
            if (starts_command && !is_one_of(at[length], "=-./"))
                found |= in_command(memcpy(command, word, sizeof word), at + length);
            starts_command &= matches_any(word, "if then elif else while until do builtin command");
        } else if (*at == '$') {
            found |= in_expansion(at + 1, end, command);
        } else if (*at == '#' && starts_line) {
            in_comment = true;
        } else if (is_one_of(*at, "\n;&|()`") || (is_one_of(*at, "{!") && at[1] == ' ')) {
            starts_command = true;
            in_comment &= *at != '\n';
            *command = '\0';
        } else if (!length && !is_one_of(*at, " \t\\")) {
            starts_command = false;
        }
        starts_line = *at == '\n' || (starts_line && is_one_of(*at, " \t"));
        at += length ? length : 1;
    }
    /* These are printf's format for a date, a prompt's expansion, and the tilde for OLDPWD. */
    if (bytes_contain(text, "%(") && bytes_contain(text, ")T"))
        found |= 1U << HIDDEN_CLOCK;
    if (bytes_contain(text, "@P}"))
        found |= HIDDEN_INPUTS_BY_ANY_NAME | 1U << HIDDEN_CLOCK;
    return found | (bytes_contain(text, "~-") ? 1U << HIDDEN_SHELL : 0);
}

/* A linker may keep a string only as the tail of a longer one. */
static unsigned in_tails(const char *word, size_t length) {
    unsigned found = 0;
    for (size_t start = 1; start + 2 < length; start++)
        if (word[start - 1] == '_')
            found |= hidden_bit(hidden_input_of_name(word + start, length - start));
    return found;
}

unsigned mentions_in_data(struct bytes data) {
    unsigned found = 0;
    for (size_t at = 0, length; at < data.size; at += length + 1) {
        const char *word = data.data + at;
        for (length = 0; at + length < data.size && is_word(word[length]);)
            length++;
        bool ends_string = at + length < data.size && !word[length];
        if (length > 2 && isupper((unsigned char)*word))
            found |= hidden_bit(hidden_input_of_name(word, length)) |
                     (ends_string ? in_tails(word, length) : 0);
        else if (ends_string && matches_any(word, "environ _environ __environ"))
            found |= HIDDEN_INPUTS_OF_VARIABLES;
    }
    return found;
}

static bool search_data(struct bytes piece, void *found) {
    *(unsigned *)found |= mentions_in_data(piece);
    return false;
}

static bool search_functions(struct bytes piece, void *found) {
    const char *end = piece.data + piece.size;
    for (const char *at = piece.data, *nul; (nul = memchr(at, '\0', (size_t)(end - at)));
         at = nul + 1)
        if (at > piece.data && islower((unsigned char)*at))
            *(unsigned *)found |= look_up(at, functions, COUNT(functions));
    return false;
}

static unsigned search(const char *path, bool (*searcher)(struct bytes piece, void *found)) {
    struct stat status;
    unsigned found = 0;
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd >= 0 && search_file(fd, 2 * (size_t)LONGEST_WORD, searcher, &found))
        found |= HIDDEN_INPUTS_BY_ANY_NAME;
    close_fd(&fd);
    return found;
}

unsigned mentions_of_functions(const char *path) {
    return search(path, search_functions);
}

unsigned mentions_in_file(struct memo *memo, const char *path) {
    enum { WORTH_REMEMBERING = 256 << 10 };
    struct stat status;
    struct content content;
    unsigned found;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    if (status.st_size < WORTH_REMEMBERING || !content_of(memo, path, &content))
        return search(path, search_data);
    struct bytes key = VARIABLE_BYTES(content.digest);
    if (!memo_get(memo, MEMO_MENTIONS, key, &found, sizeof found)) {
        found = search(path, search_data);
        memo_put(memo, MEMO_MENTIONS, key, &found, sizeof found);
    }
    return found;
}

unsigned mentions_in_script_file(const char *path) {
    /* A larger file is data, or a script with an archive at its end. */
    enum { LONGEST_SCRIPT = 4 << 20 };
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd < 0)
        return 0;
    size_t size = status.st_size < LONGEST_SCRIPT ? (size_t)status.st_size : LONGEST_SCRIPT;
    char *text = calloc(size + 1, 1);
    unsigned found = size == LONGEST_SCRIPT ? HIDDEN_INPUTS_BY_ANY_NAME : 0;
    if (!text || !read_at(fd, text, size, 0, &size))
        found = HIDDEN_INPUTS_BY_ANY_NAME | 1U << HIDDEN_CLOCK;
    else if (!after_prefix(text, "\177ELF"))
        found |= mentions_in_script((struct bytes){text, size});
    free(text);
    close_fd(&fd);
    return found;
}
