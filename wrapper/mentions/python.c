/* Finds the modules and the functions that Python code uses. python_values.c follows its sets and
 * its environment. */
#include "wrapper/mentions/python.h"

#include "wrapper/args/words.h"

/* All that these can learn, besides files and arguments, is behind the words below. */
static const char trusted_modules[] =
    "__future__ abc argparse ast atexit base64 binascii bisect codecs collections configparser "
    "contextlib copy csv dataclasses datetime decimal difflib enum errno fileinput fnmatch "
    "functools getopt getpass glob hashlib heapq io itertools json locale logging math numbers "
    "operator optparse os pathlib pipes platform posixpath pprint random re secrets shlex shutil "
    "signal stat string struct subprocess sys sysconfig tempfile textwrap time tomllib traceback "
    "types typing unicodedata uuid warnings zlib";

/* These run code, or reach names, that no search can see. */
static const char unreadable[] =
    "eval exec execfile __import__ __builtins__ __globals__ __subclasses__ _getframe";

static const struct naming exposing[] = {
    {HIDDEN_HOST, "uname platform gethostname sysconfig"},
    {HIDDEN_USER, "getuid geteuid getgid getegid getgroups getresuid getresgid getlogin getuser "
                  "expanduser home"},
    {HIDDEN_LIMITS, "sysconf getpriority nice"},
    {HIDDEN_CORES, "cpu_count process_cpu_count sched_getaffinity sysconf"},
    {HIDDEN_CLOCK, "time times datetime uuid asctime created msecs relativeCreated"},
    {HIDDEN_RANDOM, "random secrets uuid urandom getrandom mktemp _get_candidate_names "
                    "_RandomNameSequence __hash__"},
    {HIDDEN_PID, "getpid getppid getpgid getpgrp getsid"},
    {HIDDEN_KERNEL, "getloadavg"},
    {0},
};

/* The variables that the library reads on a script's behalf. */
static const struct {
    const char *words, *variables;
} implied[] = {
    {"expanduser home sysconfig", "HOME"},
    {"getuser", "LOGNAME USER LNAME USERNAME"},
    {"get_exec_path", "PATH"},
    {"tempfile", "TMPDIR TEMP TMP"},
    {"argparse optparse get_terminal_size", "COLUMNS LINES"},
};

static bool is_call(const struct python_token *token, const char *names) {
    return token_is(token, names) && token_is(token + 1, "(");
}

static void in_word(struct script *script, const struct python_token *token) {
    struct mentions *mentions = script->mentions;
    bool is_member = token_is(token - 1, ".");
    /* sys.platform is a constant. */
    if (is_member && token_is(token - 2, "sys") && token_is(token, "platform"))
        return;
    script->exposed |= hidden_inputs_named(token->text, exposing);
    for (size_t i = 0; i < COUNT(implied); i++)
        if (token_is(token, implied[i].words))
            mention_names(mentions, implied[i].variables);
    if (!is_member && is_call(token, "hash"))
        script->shows_order = true;
    if (!is_member && is_call(token, "id"))
        mentions->hidden_inputs |= 1U << HIDDEN_RANDOM;
    if (is_member ? token_is(token, "pid") ||
                        (token_is(token - 2, "os") && token_is(token, "fork* wait* posix_spawn*"))
                  : is_call(token, "fork forkpty waitpid"))
        mentions->hidden_inputs |= 1U << HIDDEN_PID;
    mentions->any_variable |= token_is(token, "expandvars");
    if (token_is(token, unreadable) || (!is_member && is_call(token, "globals")) ||
        (is_member && token_is(token, "modules __dict__") && token_is(token - 2, "os sys")) ||
        (token_is(token, "os") && token_is(token - 1, "(") && token_is(token + 1, ")")))
        mention_obstacle(mentions, token->text);
    /* A result does not record whether stdin is a terminal. */
    if (is_call(token, "isatty") &&
        ((is_member && token_is(token - 2, "stdin")) || token_is(token + 2, "0")))
        mention_obstacle(mentions, token->text);
    script->lists_folders |= token_is(
        token, "listdir scandir walk fwalk glob iglob rglob iterdir copytree make_archive");
    script->reads_mtimes |= token_is(
        token, "stat lstat scandir getmtime getctime getatime copy2 copystat copytree move");
    script->makes_temporaries |= token_is(token, "tempfile");
}

/* The fields of a format for `logging`. */
static void in_string(struct script *script, struct bytes text) {
    static const struct naming fields[] = {
        {HIDDEN_CLOCK, "asctime created msecs relativeCreated"},
        {HIDDEN_PID, "process thread"},
        {0},
    };
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '(' || text.data[i] == '{' || text.data[i] == '$')
            script->exposed |=
                hidden_inputs_named(word_at(text.data + i + 1, text.data + text.size), fields);
}

void python_read(struct script *script, struct bytes text) {
    size_t first = script->token_count;
    bool in_import = false;
    mention_names(script->mentions, "PYTHON* _PYTHON* __PYVENV_LAUNCHER__ FORCE_COLOR");
    python_split(script->mentions->arena, text, &script->tokens, &script->token_count);
    for (size_t i = first + 1; i < script->token_count; i++) {
        const struct python_token *token = &script->tokens[i];
        if (token[-1].kind == TOKEN_END)
            in_import = token_is(token, "import");
        /* To import a module is not yet to use it. */
        if (token->kind == TOKEN_WORD &&
            !(in_import && (token[1].kind == TOKEN_END || token_is(token + 1, ","))))
            in_word(script, token);
        else if (token->kind == TOKEN_STRING)
            in_string(script, token->text);
    }
}

static void check_module(struct script *script, const struct python_token *name) {
    if (name->kind == TOKEN_WORD && !token_is(name, trusted_modules) &&
        !table_get(&script->modules, name->text))
        mention_obstacle(script->mentions, name->text);
}

static void check_imports(struct script *script) {
    const struct python_token *from = NULL;
    bool in_import = false;
    for (size_t i = 0; i < script->token_count; i++) {
        const struct python_token *token = &script->tokens[i];
        if (token->kind == TOKEN_END) {
            from = NULL;
            in_import = false;
        } else if (token_is(token, "from")) {
            from = token;
        } else if (token_is(token, "import") || (in_import && token_is(token, ","))) {
            check_module(script, from ? from + 1 : token + 1);
            in_import = !from;
        }
    }
}

/* An attribute of a module that is fetched by a computed name could be any. */
static void check_attributes(struct script *script) {
    struct arena *arena = script->mentions->arena;
    struct table imported = {0};
    bool in_import = false;
    for (size_t i = 0; i < script->token_count; i++) {
        const struct python_token *token = &script->tokens[i];
        in_import = token->kind != TOKEN_END && (in_import || token_is(token, "import"));
        if (in_import && token->kind == TOKEN_WORD)
            table_put(arena, &imported, token->text, arena);
    }
    for (size_t i = 0; i < script->token_count; i++) {
        const struct python_token *token = &script->tokens[i];
        if (!is_call(token, "getattr vars") || !table_get(&imported, token[2].text))
            continue;
        if (token_is(token + 3, ",") && token[4].kind == TOKEN_STRING && token_is(token + 5, ", )"))
            script->exposed |= hidden_inputs_named(token[4].text, exposing);
        else
            mention_obstacle(script->mentions, token->text);
    }
}

void python_finish(struct script *script) {
    check_imports(script);
    check_attributes(script);
    python_follow_values(script);
}
