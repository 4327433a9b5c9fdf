#include "wrapper/mentions/shell.h"

#include "cache/util/files.h"
#include "wrapper/args/words.h"

#include <fcntl.h>
#include <stdlib.h>

/* These change what a shell does, whatever its script says. */
static const char read_by_shells[] =
    "BASHOPTS BASH_COMPAT BASH_ENV BASH_FUNC_* BASH_XTRACEFD CDPATH EXECIGNORE FPATH FUNCNEST "
    "GLOBIGNORE GLOBSORT IFS OPTERR POSIX_PEDANTIC PS4 SHELLOPTS TMOUT ZDOTDIR";

static const struct naming variables[] = {
    {HIDDEN_HOST, "HOSTNAME HOST"},
    {HIDDEN_USER, "UID EUID GID EGID GROUPS USERNAME USER_ID"},
    {HIDDEN_CLOCK, "SECONDS EPOCHSECONDS EPOCHREALTIME BASH_MONOSECONDS"},
    {HIDDEN_RANDOM, "RANDOM SRANDOM"},
    {HIDDEN_PID, "PPID BASHPID"},
    {0},
};
static const struct naming commands[] = {
    {HIDDEN_LIMITS, "ulimit"},
    {HIDDEN_CLOCK, "time times"},
    {HIDDEN_PID, "jobs"},
    {0},
};

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

/* A shell keeps the host and the user in variables of its own. */
static void mention_any_name(struct mentions *mentions) {
    mentions->any_variable = true;
    mentions->hidden_inputs |= 1U << HIDDEN_HOST | 1U << HIDDEN_USER;
}

static void in_variable(struct mentions *mentions, struct bytes name) {
    /* A shell sets PWD itself, to the directory that the result depends on anyway. */
    if (!word_matches(name, "PWD"))
        mention_word(mentions, name);
    mentions->hidden_inputs |= hidden_inputs_named(name, variables);
}

/* A search for the first program of a name is seen as it happens. These go further: they list all
 * such programs, or take a file that is no program. */
static bool searches_all_of_path(struct bytes name, const char *rest) {
    rest += strspn(rest, " \t");
    size_t length = strcspn(rest, " \t\n;|&`<>");
    if (word_matches(name, "source ."))
        return !memchr(rest, '/', strcspn(rest, "\n;|&"));
    for (; *rest == '-' && word_matches(name, "type whence which");
         length = strcspn(rest, " \t\n;|&`<>")) {
        if (memchr(rest, 'a', length))
            return true;
        rest += length + strspn(rest + length, " \t");
    }
    return word_matches(name, "where");
}

static void in_command(struct mentions *mentions, struct bytes name) {
    const char *rest = name.data + name.size + is_one_of(name.data[name.size], "\"'");
    bool has_options = false, follows_names = false;
    if (searches_all_of_path(name, rest))
        mention_names(mentions, "PATH");
    for (rest += strspn(rest, " \t"); *rest == '-'; rest += strspn(rest, " \t")) {
        size_t length = strcspn(rest, " \t\n;|&)`<>");
        if (length == 1 && word_matches(name, "cd pushd"))
            mention_names(mentions, "OLDPWD");
        has_options = true;
        follows_names |= memchr(rest, 'n', length) || memchr(rest, 'p', length);
        rest += length;
    }
    bool has_operands = *rest && !is_one_of(*rest, "\n;|&)`>#") && !after_prefix(rest, "2>");
    if (word_matches(name, "eval compgen") ||
        (word_matches(name, "set") && !has_options && !has_operands) ||
        (word_matches(name, "export declare typeset local readonly") &&
         (!has_operands || follows_names)))
        mention_any_name(mentions);
    /* An operand that is not quoted may expand to nothing. */
    if (word_matches(name, "dirs pushd popd") ||
        (word_matches(name, "cd") && (!has_operands || *rest == '$')))
        mention_names(mentions, "HOME");
    mentions->hidden_inputs |= hidden_inputs_named(name, commands);
}

/* `at` follows a dollar sign. `command` is the name of the command that it is in. */
static void in_expansion(struct mentions *mentions, const char *at, const char *end,
                         struct bytes command) {
    if (after_prefix(at, "{!") && is_word(at[2])) {
        struct bytes name = word_at(at + 2, end);
        const char *rest = name.data + name.size;
        if (after_prefix(rest, "*}") || after_prefix(rest, "@}"))
            mention_name(mentions, name, NAME_START);
        else if (!after_prefix(rest, "[@]}"))
            mention_any_name(mentions);
        return;
    }
    /* zsh's flags, one of which takes a value for a name. */
    if (after_prefix(at, "{("))
        mention_any_name(mentions);
    at += after_prefix(at, "{#") ? 2 : *at == '{';
    if (is_one_of(*at, "$!") && at[1] != '#' && !word_matches(command, "kill wait"))
        mentions->hidden_inputs |= 1U << HIDDEN_PID;
    if (word_matches(word_at(at, end), "_"))
        mention_names(mentions, "_");
    in_variable(mentions, word_at(at, end));
}

/* Arithmetic and `test -v` need no dollar sign, and another program may be given the word. */
static void in_word(struct mentions *mentions, struct bytes word, char before) {
    const char *rest = word.data + word.size;
    if (!word_matches(word, "PATH") && (*rest != '=' || rest[1] == '='))
        in_variable(mentions, word);
    if (*rest == '$' && word.size > 1 && before != '$' && isupper((unsigned char)*word.data))
        mention_name(mentions, word, NAME_START);
}

/* A command may follow assignments. `at` is the equals sign of one. */
static void in_assignment(struct mentions *mentions, const char *at, const char *end) {
    at += strcspn(at, " \t\n;&|()`");
    struct bytes next = word_at(at + strspn(at, " \t"), end);
    if (word_matches(next, "set eval export declare typeset compgen") &&
        !is_one_of(next.data[next.size], "=-./"))
        in_command(mentions, next);
}

static void in_phrases(struct mentions *mentions, struct bytes text) {
    /* These are printf's format for a date, a prompt's expansion, and the tilde for OLDPWD. */
    if ((bytes_contain(text, "%(") && bytes_contain(text, ")T")) || bytes_contain(text, "@P}"))
        mentions->hidden_inputs |= 1U << HIDDEN_CLOCK;
    /* A result does not record whether stdin is a terminal. */
    if (bytes_contain(text, "[ -t 0") || bytes_contain(text, "! -t 0") ||
        bytes_contain(text, "test -t 0"))
        mention_obstacle(mentions, bytes_of("-t 0"));
    if (bytes_contain(text, "~-"))
        mention_names(mentions, "OLDPWD");
    static const char *const taking_names[] = {"@P}",      "[ -v $",    "[ -v \"$",   "! -v $",
                                               "! -v \"$", "test -v $", "test -v \"$"};
    for (size_t i = 0; i < COUNT(taking_names); i++)
        if (bytes_contain(text, taking_names[i]))
            mention_any_name(mentions);
}

/* Quotes are not followed, so what only looks like a command or an expansion counts too. Expansions
 * count even in a comment, since it may be a line of a here-document. */
void shell_read_text(struct mentions *mentions, struct bytes text) {
    const char *end = text.data + text.size;
    struct bytes command = {"", 0};
    bool starts_command = true, in_comment = false, starts_line = true;
    for (const char *at = text.data; at < end;) {
        struct bytes word = word_at(at, end);
        const char before = *(at > text.data ? at - 1 : "\n");
        if (word.size && !in_comment) {
            in_word(mentions, word, before);
            if (starts_command && !is_one_of(at[word.size], "=-./"))
                in_command(mentions, command = word);
            if (at[word.size] == '=')
                in_assignment(mentions, at + word.size, end);
            starts_command &=
                word_matches(word, "if then elif else while until do builtin command");
        } else if (before == '\\' && after_prefix(at, "$$") && (is_word(at[2]) || at[2] == '{')) {
            /* No pid, but a name that is built to be expanded later. */
            mention_any_name(mentions);
            starts_command = false;
        } else if (*at == '$') {
            in_expansion(mentions, at + 1, end, command);
        } else if (*at == '.' && starts_command && !in_comment && is_one_of(at[1], " \t")) {
            in_command(mentions, command = (struct bytes){at, 1});
            starts_command = false;
        } else if (*at == '#' && starts_line) {
            in_comment = true;
        } else if (is_one_of(*at, "\n;&|()`") || (is_one_of(*at, "{!") && at[1] == ' ')) {
            starts_command = true;
            in_comment &= *at != '\n';
            command.size = 0;
        } else if (!word.size && !is_one_of(*at, " \t\\\"'")) {
            starts_command = false;
        }
        if (*at == '~' && !in_comment && !(before == '=' && at[-2 * (at > text.data + 1)] == ' '))
            mention_names(mentions, "HOME");
        starts_line = *at == '\n' || (starts_line && is_one_of(*at, " \t"));
        at += word.size ? word.size : 1;
    }
    in_phrases(mentions, text);
}

void shell_read_file(struct mentions *mentions, const char *path) {
    /* A larger file is data, or a script with an archive at its end. */
    enum { LONGEST_SCRIPT = 4 << 20 };
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd < 0)
        return;
    size_t size = status.st_size < LONGEST_SCRIPT ? (size_t)status.st_size : LONGEST_SCRIPT;
    char *text = calloc(size + 1, 1);
    if (size == LONGEST_SCRIPT)
        mention_any_name(mentions);
    if (!text || !read_at(fd, text, size, 0, &size))
        mentions->hidden_inputs |= 1U << HIDDEN_CLOCK;
    else if (!after_prefix(text, "\177ELF"))
        shell_read_text(mentions, (struct bytes){text, size});
    free(text);
    close_fd(&fd);
}

void shell_start(struct mentions *mentions, struct strvec argv) {
    bool has_commands = false;
    mention_names(mentions, read_by_shells);
    /* These read files in the home folder. */
    if (argv.count && matches_any(path_name(argv.items[0]), "*zsh -*"))
        mention_names(mentions, "HOME");
    for (size_t i = 1; i < argv.count; i++) {
        const char *word = argv.items[i];
        if (*word != '-' && *word != '+') {
            if (has_commands)
                shell_read_text(mentions, bytes_of(word));
            /* Arithmetic takes a value for a name. */
            while (++i < argv.count)
                mention_words(mentions, bytes_of(argv.items[i]));
            return;
        }
        if (word[1] == '-' ? !strcmp(word, "--login") : strpbrk(word, "il") != NULL)
            mention_names(mentions, "ENV HOME");
        if (word[1] != '-' && strchr(word, 's'))
            break;
        has_commands |= word[1] != '-' && strchr(word, 'c');
        i += word[1] != '-' && strpbrk(word, "oO");
    }
    /* Its commands come from its stdin, where they cannot be searched. */
    mention_any_name(mentions);
    mentions->hidden_inputs |= 1U << HIDDEN_LIMITS;
}
