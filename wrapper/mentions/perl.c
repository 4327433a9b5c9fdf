/* Finds what Perl code mentions. Only Perl can tell its strings from its code, so a word counts
 * wherever it stands, unless its whole line is a comment. */
#include "wrapper/mentions/scripts.h"

#include "wrapper/args/words.h"

/* All that these can learn, besides files and arguments, is behind the words below. */
static const char trusted_files[] =
    "*/strict.pm */warnings.pm */warnings/register.pm */vars.pm */constant.pm */lib.pm */utf8.pm "
    "*/feature.pm */parent.pm */base.pm */bytes.pm */bytes_heavy.pl */integer.pm */overload.pm "
    "*/overloading.pm */re.pm */re.so */Config.pm */Config_heavy.pl */Config_git.pl */Carp.pm "
    "*/Carp/Heavy.pm */Exporter.pm */Exporter/Heavy.pm */XSLoader.pm */DynaLoader.pm */Cwd.pm "
    "*/Cwd.so */FindBin.pm */File/Basename.pm */File/Spec.pm */File/Spec/* */File/Temp.pm "
    "*/File/Path.pm */File/Copy.pm */Getopt/Long.pm */Getopt/Long/Parser.pm */Getopt/Std.pm "
    "*/POSIX.pm */POSIX.so */Tie/Hash.pm */Fcntl.pm */Fcntl.so */Errno.pm */IO.pm */IO.so "
    "*/IO/Handle.pm */IO/File.pm */IO/Seekable.pm */Symbol.pm */SelectSaver.pm */Scalar/Util.pm "
    "*/List/Util.pm */List/Util/Util.so */Text/ParseWords.pm */IPC/Open2.pm */IPC/Open3.pm "
    "*/Time/HiRes.pm */HiRes.so */File/Glob.pm */Glob.so */unicore/*";

static const struct naming exposing[] = {
    {HIDDEN_HOST, "uname"},
    {HIDDEN_USER, "getuid geteuid getgid getegid getgroups getlogin cuserid"},
    {HIDDEN_LIMITS, "getpriority sysconf nice"},
    {HIDDEN_CORES, "sysconf"},
    {HIDDEN_CLOCK, "time times localtime gmtime clock clock_gettime gettimeofday tv_interval"},
    {HIDDEN_RANDOM, "rand srand shuffle sample tmpnam tempnam OPEN urandom"},
    {HIDDEN_PID, "getpid getppid getpgrp"},
    {0},
};

bool perl_trusts(const char *path) {
    return matches_any(path, "*/lib/perl* */lib64/perl* */share/perl* *-linux-gnu/perl*") &&
           matches_any(path, trusted_files);
}

struct scan {
    struct script *script;
    struct bytes text;
    const char *end;
};

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " \t\r\n");
}

/* Whether the text before `at` ends with `phrase`, leaving out spaces and opening brackets. */
static bool comes_after(const struct scan *scan, const char *at, const char *phrase) {
    size_t length = strlen(phrase);
    while (at > scan->text.data && strchr(" \t\r\n(", at[-1]))
        at--;
    if ((size_t)(at - scan->text.data) < length || memcmp(at - length, phrase, length) != 0)
        return false;
    return at - length == scan->text.data || !is_word(*phrase) || !is_word(*(at - length - 1));
}

/* `at` follows "$ENV{". */
static void in_key(const struct scan *scan, const char *at) {
    at = skip_spaces(at);
    bool is_quoted = *at == '\'' || *at == '"';
    struct bytes name = word_at(at + is_quoted, scan->end);
    const char *rest = name.data + name.size;
    bool is_closed = !is_quoted || *rest == *at;
    const char *next = skip_spaces(rest + (is_quoted && is_closed));
    bool is_whole = is_closed && *next == '}';
    if (is_whole || (is_quoted && (!is_closed || *next == '.')))
        mention_key(scan->script->mentions, name, is_whole);
    else
        scan->script->mentions->any_variable = true;
}

/* The order of a hash's keys is random. */
static void in_listing(const struct scan *scan, const char *at) {
    static const char *const harmless[] = {"sort", "scalar", "{ $a cmp $b }", "{$a cmp $b}"};
    for (size_t i = 0; i < COUNT(harmless); i++)
        if (comes_after(scan, at, harmless[i]))
            return;
    scan->script->shows_order = true;
}

static bool is_assigned(const char *rest) {
    rest = skip_spaces(rest);
    return *rest == '=' && rest[1] != '=' && rest[1] != '~';
}

/* It could also be a format's "%s", or a remainder. */
static bool names_hash(const struct scan *scan, struct bytes name) {
    for (const char *at = scan->text.data; name.size && (at = strpbrk(at, "$@%")); at++) {
        struct bytes word = word_at(at + 1, scan->end);
        const char *rest = word.data + word.size;
        if (word.size == name.size && !memcmp(word.data, name.data, name.size) &&
            (*at == '%'
                 ? is_assigned(rest) || comes_after(scan, at, "my") || comes_after(scan, at, "our")
                 : *rest == '{'))
            return true;
    }
    return false;
}

/* `at` is a percent sign. A hash that is used as a list shows its order. */
static void in_hash(const struct scan *scan, const char *at) {
    static const char *const harmless[] = {"my",   "our", "local",  "\\", "keys",   "values",
                                           "each", "if",  "unless", "!",  "scalar", "undef"};
    struct bytes name = word_at(at + 1, scan->end);
    if (scan->script->shows_order || is_assigned(name.data + name.size) ||
        (at[1] != '$' && at[1] != '{' && !names_hash(scan, name)))
        return;
    for (size_t i = 0; i < COUNT(harmless); i++)
        if (comes_after(scan, at, harmless[i]))
            return;
    scan->script->shows_order = true;
}

/* `at` is a dollar sign. */
static void in_variable(const struct scan *scan, const char *at) {
    struct script *script = scan->script;
    if ((at[1] == '$' && !is_word(at[2]) && at[2] != '{' && at[2] != '$') ||
        after_prefix(at, "${$}"))
        script->exposed |= 1U << HIDDEN_PID;
    if (at[1] && strchr("<>()", at[1]))
        script->exposed |= 1U << HIDDEN_USER;
    /* The time at which the interpreter started. */
    if (after_prefix(at, "$^T") || after_prefix(at, "${^T}"))
        script->mentions->hidden_inputs |= 1U << HIDDEN_CLOCK;
}

/* `at` is a minus sign, which may start a test of a file. */
static void in_file_test(const struct scan *scan, const char *at) {
    if (!at[1] || is_word(at[2]) || (at > scan->text.data && !strchr(" \t\n(!{=,", at[-1])))
        return;
    const char *operand = skip_spaces(at + 2);
    if (!*operand || !strchr("$\"'(_", *operand))
        return;
    /* Flags look the same, but stand in a string. */
    size_t quotes = 0;
    for (const char *c = at; c > scan->text.data && c[-1] != '\n'; c--)
        quotes += c[-1] == '"' || c[-1] == '\'';
    if (quotes % 2)
        return;
    if (strchr("MAC", at[1]))
        scan->script->mentions->hidden_inputs |= 1U << HIDDEN_CLOCK;
    if (strchr("rwoRWO", at[1]))
        scan->script->exposed |= 1U << HIDDEN_USER;
}

static void in_word(const struct scan *scan, struct bytes word, char before) {
    struct script *script = scan->script;
    struct mentions *mentions = script->mentions;
    const char *rest = skip_spaces(word.data + word.size);
    if (before && strchr("$@%", before))
        return;
    script->exposed |= hidden_inputs_named(word, exposing);
    if (word_matches(word, "keys values each") && *rest && strchr("%$(", *rest))
        in_listing(scan, word.data);
    if (word_matches(word, "mktemp") && *rest == '(')
        script->exposed |= 1U << HIDDEN_RANDOM;
    if (word_matches(word, "fork waitpid open2 open3") && *rest && strchr("(;/|)$", *rest))
        mentions->hidden_inputs |= 1U << HIDDEN_PID;
    if (word_matches(word, "open") && comes_after(scan, word.data, "=") &&
        memchr(rest, '|', strcspn(rest, ";")))
        mentions->hidden_inputs |= 1U << HIDDEN_PID;
    if (word_matches(word, "tmpdir Temp"))
        mention_names(mentions, "TMPDIR");
    if (word_matches(word, "chdir") && (*rest == ';' || after_prefix(rest, "()")))
        mention_names(mentions, "HOME LOGDIR");
    if (word_matches(word, "path") && before == '>')
        mention_names(mentions, "PATH");
    mentions->any_variable |= word_matches(word, "getenv");
    if (word_matches(word, "syscall evalbytes") || (word_matches(word, "eval") && *rest != '{'))
        mention_obstacle(mentions, word);
    script->runs_files |= word_matches(word, "do require") && *rest &&
                          (strchr("$\"'(", *rest) || after_prefix(rest, "File::"));
    script->reads_mtimes |= word_matches(word, "stat lstat");
    script->makes_temporaries |= word_matches(word, "Temp");
}

void perl_read(struct script *script, struct bytes text) {
    const struct scan scan = {script, text, text.data + text.size};
    bool in_comment = false, starts_line = true;
    mention_names(script->mentions, "PERL*");
    /* A result does not record whether stdin is a terminal. */
    if (bytes_contain(text, "-t STDIN"))
        mention_obstacle(script->mentions, bytes_of("-t STDIN"));
    for (const char *at = text.data; at < scan.end;) {
        struct bytes word = word_at(at, scan.end);
        const char before = *(at > text.data ? at - 1 : "\n");
        /* Variables count even in a comment, since it may be a line of a here-document. */
        if (word_matches(word, "ENV") && before == '$' && at[word.size] == '{')
            in_key(&scan, at + word.size + 1);
        else if (word_matches(word, "ENV"))
            script->mentions->any_variable |= !in_comment || before == '@';
        else if (*at == '$')
            in_variable(&scan, at);
        else if (!in_comment && word.size)
            in_word(&scan, word, before);
        else if (!in_comment && *at == '%')
            in_hash(&scan, at);
        else if (!in_comment && *at == '-')
            in_file_test(&scan, at);
        else if (!in_comment && *at == '~' && strchr("<\"'({", before))
            mention_names(script->mentions, "HOME");
        in_comment = *at != '\n' && (in_comment || (starts_line && *at == '#'));
        starts_line = *at == '\n' || (starts_line && (*at == ' ' || *at == '\t'));
        at += word.size ? word.size : 1;
    }
}
