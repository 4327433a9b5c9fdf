#include "wrapper/observe/seccomp/interpreters.h"

#ifdef __linux__

#include "wrapper/args/words.h"
#include "wrapper/mentions/binary.h"
#include "wrapper/observe/seccomp/policy.h"

#include <fcntl.h>

enum script_language interpreter_language(const char *name) {
    const char *python = after_prefix(name, "python"), *perl = after_prefix(name, "perl");
    if (python && !python[strspn(python, "0123456789.dmtu")])
        return LANGUAGE_PYTHON;
    if (perl && (!*perl || *perl == '5'))
        return LANGUAGE_PERL;
    return matches_any(name, "awk gawk gawk-* mawk nawk original-awk") ? LANGUAGE_AWK
                                                                       : LANGUAGE_COUNT;
}

static struct arena *arena_of(const struct interpreter *interpreter) {
    return interpreter->script.mentions->arena;
}

static void give_up(const struct interpreter *interpreter, const char *obstacle) {
    mention_obstacle(interpreter->script.mentions, bytes_of(obstacle));
}

static void read_code(struct interpreter *interpreter, struct bytes text) {
    static void (*const readers[])(struct script *, struct bytes) = {
        [LANGUAGE_PYTHON] = python_read, [LANGUAGE_PERL] = perl_read, [LANGUAGE_AWK] = awk_read};
    readers[interpreter->language](&interpreter->script, text);
}

static void read_code_file(struct interpreter *interpreter, const char *path) {
    enum { LONGEST_CODE = 1 << 20 };
    struct arena *arena = arena_of(interpreter);
    struct stat status;
    struct bytes text;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    uint64_t stamp = stamp_of(&status);
    if (table_get(&interpreter->searched, VARIABLE_BYTES(stamp)))
        return;
    table_put(arena, &interpreter->searched, VARIABLE_BYTES(stamp), arena);
    strvec_push(arena, &interpreter->files, arena_string(arena, path));
    if (read_file(arena, path, LONGEST_CODE, &text) && strlen(text.data) == text.size)
        read_code(interpreter, text);
    else
        give_up(interpreter, path);
}

static void find_script(struct process *process) {
    process->reads->starting -= process->is_starting;
    process->is_starting = false;
}

/* Code that is given as an argument. */
static void read_operand(struct process *process, const char *text) {
    read_code(process->reads, bytes_of(text));
    find_script(process);
}

/* The value of the option whose letter is at `letter`. Moves `*index` past it. */
static const char *take_value(struct strvec argv, size_t *index, const char *letter) {
    return letter[1] ? letter + 1 : ++*index < argv.count ? argv.items[*index] : "";
}

/* Each returns whether a later word can still be the script. */
static bool take_python_option(struct process *process, struct strvec argv, size_t *index) {
    const char *word = argv.items[*index], *letter = word[1] == '-' ? NULL : strpbrk(word, "cmWX");
    const char *value = letter ? take_value(argv, index, letter) : "";
    if (letter && *letter == 'c')
        read_operand(process, value);
    return !letter || !strchr("cm", *letter);
}

static bool take_perl_option(struct process *process, struct strvec argv, size_t *index) {
    const char *letter = strpbrk(argv.items[*index], "eEIMmFixdV");
    if (!letter)
        return true;
    if (*letter == 'e' || *letter == 'E')
        read_operand(process, take_value(argv, index, letter));
    else if (*letter == 'I')
        take_value(argv, index, letter);
    else
        read_code(process->reads, bytes_of(letter + 1));
    return true;
}

static bool take_awk_option(struct process *process, struct strvec argv, size_t *index) {
    const char *letter = argv.items[*index] + 1;
    if (*letter == 'f') {
        if (process->script)
            give_up(process->reads, process->script);
        process->script = take_value(argv, index, letter);
    } else if (*letter == 'v' || *letter == 'F') {
        take_value(argv, index, letter);
    } else if (strcmp(letter, "-") != 0) {
        give_up(process->reads, argv.items[*index]);
    }
    return true;
}

/* `options` are the words before the script. */
static bool has_fixed_seed(const struct interpreter *interpreter, pid_t pid,
                           struct strvec options) {
    struct strvec variables = process_variables(arena_of(interpreter), pid);
    if (interpreter->language == LANGUAGE_PERL)
        return strvec_has(variables, "PERL_HASH_SEED=0") &&
               !count_matching(variables, "PERL_PERTURB_KEYS=*");
    for (size_t i = 1; i < options.count; i++)
        if (*options.items[i] == '-' && strpbrk(options.items[i], "EIR"))
            return false;
    return count_matching(variables, "PYTHONHASHSEED=*") &&
           !count_matching(variables, "PYTHONHASHSEED= PYTHONHASHSEED=random");
}

void interpreter_start(struct process *process, pid_t pid, struct strvec argv) {
    static bool (*const options[])(struct process *, struct strvec,
                                   size_t *) = {[LANGUAGE_PYTHON] = take_python_option,
                                                [LANGUAGE_PERL] = take_perl_option,
                                                [LANGUAGE_AWK] = take_awk_option};
    struct interpreter *interpreter = process->reads;
    size_t i = 1;
    process->is_starting = true;
    interpreter->starting++;
    /* Perl's `glob` expands it. */
    if (count_matching(argv, "~*"))
        mention_names(interpreter->script.mentions, "HOME");
    bool has_script = true;
    for (; has_script && i < argv.count && *argv.items[i] == '-' && argv.items[i][1]; i++)
        has_script = options[interpreter->language](process, argv, &i);
    struct strvec before = {argv.items, i < argv.count ? i : argv.count};
    interpreter->has_random_seed |= !has_fixed_seed(interpreter, pid, before);
    if (!has_script || i >= argv.count || !process->is_starting || process->script)
        return;
    if (interpreter->language == LANGUAGE_AWK)
        read_operand(process, argv.items[i]);
    else
        process->script = argv.items[i];
}

void interpreter_note_call(struct process *process, enum hidden_input hidden) {
    /* Only a word of its own gives a script the time at which it started. Perl draws a new seed
     * for a script that wants one, but Python may have drawn it for a module that it starts with.
     */
    bool is_own = hidden == HIDDEN_CLOCK ||
                  (hidden == HIDDEN_RANDOM && process->reads->language == LANGUAGE_PERL);
    if (!process->is_starting || !is_own)
        process->reads->calls |= 1U << hidden;
}

static bool is_script(const struct process *process, const char *path) {
    const char *script = process->script;
    return script &&
           (!strcmp(script, path) || has_suffix(path, script) || same_file_at(script, path));
}

static bool is_in_python_library(struct interpreter *interpreter, const char *path) {
    /* It is the first module that Python imports. */
    const char *encodings = strstr(path, "/encodings/");
    if (encodings && interpreter->starting && !strstr(path, "-packages/")) {
        const char *folder = arena_copy(arena_of(interpreter), path, (size_t)(encodings - path));
        if (!strvec_has(interpreter->libraries, folder))
            strvec_push(arena_of(interpreter), &interpreter->libraries, folder);
    }
    for (size_t i = 0; i < interpreter->libraries.count; i++) {
        const char *rest = path_below(path, interpreter->libraries.items[i]);
        if (rest && !matches_any(rest, "/site-packages/* /dist-packages/*"))
            return true;
    }
    return false;
}

/* What installed packages have Python import whenever it starts, mostly to steer other imports. */
static bool is_startup_hook(const struct process *process, const char *path) {
    if (!strstr(path, "-packages/") || has_suffix(path, "customize.py"))
        return false;
    return process->is_starting ||
           matches_any(path, "*/_distutils_hack/* */_virtualenv.py */__editable__*");
}

/* A module may be imported by its own name, or by that of any package above it. */
static void note_module(struct interpreter *interpreter, const char *path) {
    struct arena *arena = arena_of(interpreter);
    struct strvec names = strvec_split(arena, path, '/');
    for (size_t i = 0; i < names.count; i++)
        table_put(arena, &interpreter->script.modules,
                  (struct bytes){names.items[i], strcspn(names.items[i], ".")}, arena);
}

static bool is_shared_object(const char *name) {
    return matches_any(name, "*.so *.so.*");
}

static void python_reads(const struct process *process, const char *path) {
    struct interpreter *interpreter = process->reads;
    const char *name = path_name(path);
    if (is_in_python_library(interpreter, path))
        return;
    if (has_suffix(name, ".pth") || is_startup_hook(process, path)) {
        strvec_push(arena_of(interpreter), &interpreter->script.mentions->files,
                    arena_string(arena_of(interpreter), path));
    } else if (has_suffix(name, ".py")) {
        note_module(interpreter, path);
        read_code_file(interpreter, path);
    } else if (matches_any(name, "*.pyc *.pyz *.zip *.egg *.whl") ||
               (is_shared_object(name) && !after_prefix(name, "lib"))) {
        give_up(interpreter, path);
    } else {
        strvec_push(arena_of(interpreter), &interpreter->files,
                    arena_string(arena_of(interpreter), path));
    }
}

/* `require` and `do` take a file of any name, so all that could be code counts as code. */
static void perl_reads(struct interpreter *interpreter, const char *path) {
    const char *name = path_name(path);
    if (perl_trusts(path) || (is_shared_object(name) && after_prefix(name, "lib")))
        return;
    if (is_shared_object(name) || matches_any(name, "*.pm *.pmc *.pl *.ph *.al") ||
        interpreter->script.runs_files)
        read_code_file(interpreter, path);
    else
        strvec_push(arena_of(interpreter), &interpreter->files,
                    arena_string(arena_of(interpreter), path));
}

static void note_read(struct process *process, const char *path) {
    struct interpreter *interpreter = process->reads;
    struct stat status;
    if (binary_is_support(path) || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    if (is_script(process, path)) {
        read_code_file(interpreter, path);
        find_script(process);
    } else if (interpreter->language == LANGUAGE_PYTHON) {
        python_reads(process, path);
    } else if (interpreter->language == LANGUAGE_PERL) {
        perl_reads(interpreter, path);
    }
}

/* Python takes a compiled module for its source if the size and the second of the mtime agree. So
 * it may be out of date if the source has changed since it was written. */
static bool may_be_stale(const char *compiled, const struct stat *source) {
    enum { FLAGS = 1, MTIME, SIZE, WORDS_IN_HEADER };
    uint32_t header[WORDS_IN_HEADER] = {0};
    struct stat status;
    size_t got;
    int fd = open_regular(AT_FDCWD, compiled, &status);
    bool is_taken = fd >= 0 && read_at(fd, header, sizeof header, 0, &got) &&
                    (header[FLAGS] || (header[MTIME] == (uint32_t)source->st_mtime &&
                                       header[SIZE] == (uint32_t)source->st_size));
    close_fd(&fd);
    return is_taken && (source->st_ctim.tv_sec != status.st_mtim.tv_sec
                            ? source->st_ctim.tv_sec > status.st_mtim.tv_sec
                            : source->st_ctim.tv_nsec > status.st_mtim.tv_nsec);
}

/* A module in __pycache__ stands for its source. Whether it is there makes no other difference. */
static void python_reads_compiled(const struct process *process, struct recorder *recorder,
                                  const char *path) {
    struct interpreter *interpreter = process->reads;
    struct arena *arena = arena_of(interpreter);
    const char *name = path_name(path);
    const char *source =
        arena_format(arena, "%s/%.*s.py", path_parent(arena, path_parent(arena, path)),
                     (int)strcspn(name, "."), name);
    struct stat status;
    record_ask(recorder, source, ASK_READ | ASK_VERBATIM, false);
    python_reads(process, source);
    if (is_in_python_library(interpreter, source) || stat(source, &status) != 0 ||
        !may_be_stale(path, &status))
        return;
    record_ask(recorder, source, ASK_STAT, false);
    record_ask(recorder, path, ASK_READ | ASK_VERBATIM, false);
}

static bool python_takes(const struct process *process, struct recorder *recorder,
                         const struct event *event, const char *path, bool reads) {
    if (strstr(path, "__pycache__/") || !strcmp(path_name(path), "__pycache__")) {
        if (reads && has_suffix(path, ".pyc"))
            python_reads_compiled(process, recorder, path);
        return event->action != ACTION_EXEC && event->action != ACTION_CHDIR;
    }
    /* It lists the script's folder to find modules, and objects may be written there. */
    if (!reads || !(event->flags & O_DIRECTORY) || process->reads->script.lists_folders)
        return false;
    record_ask(recorder, path, ASK_STAT | ASK_MODULES, false);
    return true;
}

bool interpreter_take_event(struct process *process, struct recorder *recorder,
                            const struct event *event, const char *path) {
    struct interpreter *interpreter = process->reads;
    bool reads = event->action == ACTION_OPEN && (event->flags & O_ACCMODE) == O_RDONLY &&
                 !(event->flags & O_CREAT);
    /* Perl seeds its hashes from it. A script that opens it itself has the word for it. */
    if (reads && !strcmp(path, "/dev/urandom") && interpreter->language == LANGUAGE_PERL) {
        interpreter_note_call(process, HIDDEN_RANDOM);
        return true;
    }
    /* Python's allocator sizes itself by it. */
    if (reads && process->is_starting && path_below(path, "/proc/sys/vm"))
        return true;
    /* A look at the time zone is no sign of the clock here, since every call for that is seen. */
    if (reads && (has_suffix(path, "/localtime") || strstr(path, "/zoneinfo/"))) {
        record_ask(recorder, path, ASK_READ | ASK_VERBATIM, false);
        return true;
    }
    if (interpreter->language == LANGUAGE_PYTHON &&
        python_takes(process, recorder, event, path, reads))
        return true;
    if (reads)
        note_read(process, path);
    /* An interpreter looks at each module before it reads it. */
    if (event->action != ACTION_ASK || interpreter->script.reads_mtimes ||
        !(matches_any(path, "*.py *.pm *.so *.pth */pyvenv.cfg") || is_script(process, path)))
        return false;
    record_ask(recorder, path, event->flags, true);
    return true;
}

void interpreter_finish(struct interpreter *interpreter) {
    struct script *script = &interpreter->script;
    if (interpreter->language == LANGUAGE_PYTHON)
        python_finish(script);
    if (interpreter->starting)
        give_up(interpreter, "a script that is in no file or argument");
    if (script->shows_order && interpreter->has_random_seed)
        script->mentions->hidden_inputs |= 1U << HIDDEN_RANDOM;
    script->mentions->hidden_inputs |= interpreter->calls & script->exposed;
}

#endif
