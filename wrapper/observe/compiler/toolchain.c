#include "wrapper/observe/compiler/toolchain.h"

#include "wrapper/compiler/flag_files.h"
#include "wrapper/observe/compiler/programs.h"
#include "wrapper/step/preprocessor_check.h"

#include <stdlib.h>

enum { TEXT_LIMIT = 64 << 20 };

struct asking {
    struct inference *inference;
    struct toolchain *toolchain;
    struct strvec arguments;
    struct strvec search_dirs; /* The lines of -print-search-dirs, once they are needed. */
};

const char *toolchain_says(struct strvec lines, const char *start) {
    for (size_t i = 0; i < lines.count; i++)
        if (after_prefix(lines.items[i], start))
            return after_prefix(lines.items[i], start);
    return NULL;
}

struct strvec toolchain_values(struct arena *arena, const struct toolchain *toolchain,
                               const char *flag) {
    struct strvec values = {0};
    for (size_t i = 0; i < toolchain->command_count; i++) {
        struct strvec words = toolchain->commands[i];
        for (size_t j = 1; j + 1 < words.count; j++)
            if (!strcmp(words.items[j], flag) && !strvec_has(values, words.items[j + 1]))
                strvec_push(arena, &values, words.items[j + 1]);
    }
    return values;
}

bool toolchain_depends_on_cwd(const struct step *step) {
    FOR_ARGUMENTS (argument, &step->command)
        if (*argument->value != '/' &&
            matches_any(argument->option->name, "-B *sysroot *gcc-* -resource-dir --ld-path="))
            return true;
    return *step->compiler.path != '/' || step_has(step, TRAIT_FLAG_FILE);
}

static bool ask(struct asking *asking, const char *flag, enum stream stream, struct strvec *lines) {
    struct arena *arena = asking->inference->arena;
    struct strvec arguments = WORDS(arena, flag);
    struct capture capture;
    if (!strcmp(flag, "-###"))
        strvec_push(arena, &arguments, "-v");
    strvec_extend(arena, &arguments, asking->arguments);
    bool done = ask_in_english(asking->inference->step, arguments, &capture);
    *lines = strvec_split(arena, capture_text(&capture, stream, TEXT_LIMIT).data, '\n');
    capture_release(&capture);
    return done || refuse(asking->inference->bypass, REASON_FAILURE, NULL);
}

/* `kind` starts a line of -print-search-dirs. */
static struct strvec search_dirs(struct asking *asking, const char *kind) {
    if (!asking->search_dirs.count)
        ask(asking, "-print-search-dirs", STREAM_OUT, &asking->search_dirs);
    const char *list = toolchain_says(asking->search_dirs, kind);
    if (!list)
        inference_refuse(asking->inference, "a driver that does not list its folders");
    return list && *list ? strvec_split(asking->inference->arena, list, ':') : (struct strvec){0};
}

/* A prefix that is no folder is put straight before the name. */
static const char *in_prefix(struct inference *inference, const char *prefix, const char *name) {
    return has_suffix(prefix, "/") || !S_ISDIR(inference_ask(inference, prefix, ASK_STAT))
               ? arena_concat(inference->arena, prefix, name)
               : path_join(inference->arena, prefix, name);
}

/* -arch changes the target that clang reports, but not the one by which it names programs. */
static struct strvec targets_of(const struct asking *asking, bool is_gcc) {
    const struct step *step = asking->inference->step;
    struct strvec targets = WORDS(step->arena, asking->toolchain->target);
    FOR_ARGUMENTS (argument, &step->command)
        if (matches_any(argument->option->name, "-target --target="))
            strvec_push(step->arena, &targets, argument->value);
    if (!is_gcc && targets.count == 1 && strvec_has(asking->arguments, "-arch")) {
        const char *own = identity_ask(step->store, &step->compiler, "-dumpmachine");
        strvec_push(step->arena, &targets, arena_copy(step->arena, own, strcspn(own, "\n")));
    }
    return targets;
}

/* Drivers try a program's name with the target before it, and then without. */
static void record_search(struct asking *asking, const char *program) {
    struct inference *inference = asking->inference;
    bool is_gcc = program_has(inference->programs, PROGRAM_READS_SPECS);
    struct strvec targets = targets_of(asking, is_gcc), names = {0};
    const char *name = path_name(program);
    for (size_t i = 0; i < targets.count; i++) {
        const char *rest = after_prefix(path_name(program), targets.items[i]);
        name = rest && *rest == '-' ? rest + 1 : name;
    }
    for (size_t i = 0; i < targets.count && !after_prefix(name, "cc1"); i++)
        strvec_push(inference->arena, &names,
                    arena_format(inference->arena, "%s-%s", targets.items[i], name));
    strvec_push(inference->arena, &names, name);
    struct strvec prefixes = search_dirs(asking, "programs: =");
    for (size_t i = 0; i < prefixes.count; i++)
        for (size_t j = 0; j < names.count; j++)
            if (programs_seek(inference, in_prefix(inference, prefixes.items[i], names.items[j])) &&
                is_gcc && j + 1 == names.count)
                return;
    for (size_t i = 0; i < names.count && !is_gcc; i++)
        programs_seek_on_path(inference, names.items[i]);
}

static bool record_commands(struct asking *asking) {
    const struct toolchain *toolchain = asking->toolchain;
    struct strvec seen = {0};
    for (size_t i = 0; i < toolchain->command_count; i++) {
        struct strvec words = toolchain->commands[i];
        if (strvec_has(seen, words.items[0]))
            continue;
        strvec_push(asking->inference->arena, &seen, words.items[0]);
        if (words.count < 2 || !after_prefix(words.items[1], "-cc1"))
            record_search(asking, words.items[0]);
        if (!programs_record(asking->inference, words.items[0]))
            return false;
    }
    return true;
}

static const char *read_flag_file(void *context, const char *name, const char **path) {
    struct inference *inference = context;
    struct bytes text;
    *path = name;
    return strchr(name, '/') && inference_read(inference, name) &&
                   inference_text(inference, inference->arena, name, &text)
               ? text.data
               : NULL;
}

/* This one is sought above the folder that gcc was built for, even if it has moved since. */
static void seek_specs_of_machine(struct asking *asking) {
    struct arena *arena = asking->inference->arena;
    const char *options = toolchain_says(asking->toolchain->lines, "Configured with: ");
    const char *libdir = options ? strstr(options, " --libdir=") : NULL;
    const char *prefix = options ? strstr(options, " --prefix=") : NULL;
    const char *folder = libdir ? libdir : prefix ? prefix : "=/usr/local";
    const char *install = toolchain_says(asking->search_dirs, "install: ");
    if (install)
        inference_ask(asking->inference, arena_concat(arena, install, "../specs"), ASK_CAN_READ);
    folder = strchr(folder, '=') + 1;
    inference_ask(asking->inference,
                  arena_format(arena, "%.*s%s/gcc/%s/specs", (int)strcspn(folder, " "), folder,
                               libdir ? "" : "/lib", asking->toolchain->target),
                  ASK_CAN_READ);
}

/* A folder of -B or COMPILER_PATH adds its headers to the search list, if it has any. */
static void seek_headers_by_prefix(struct asking *asking) {
    struct inference *inference = asking->inference;
    struct strvec prefixes = search_dirs(asking, "programs: =");
    bool has_own = getenv("COMPILER_PATH");
    FOR_ARGUMENTS (argument, &inference->step->command) {
        if (!strcmp(argument->option->name, "-B")) {
            inference_ask(inference, argument->value, ASK_STAT);
            has_own = true;
        }
    }
    for (size_t i = 0; has_own && i < prefixes.count; i++)
        FOR_STRINGS (name, STRINGS("include", "include-fixed"))
            inference_ask(inference, in_prefix(inference, prefixes.items[i], name), ASK_STAT);
}

/* As in %{DFOO:-Ia}. The driver is asked without those flags. */
static bool tests_macro_or_warning(const char *specs) {
    for (const char *at = specs; (at = strpbrk(at, "{|!&;")); at++) {
        const char *name = at + 1 + strspn(at + 1, " ");
        if ((*name == 'D' || *name == 'U' || (*name == 'W' && name[1] && name[2] != ',')) &&
            is_word(name[1]))
            return true;
    }
    return false;
}

/* gcc names every specs file that it reads, and seeks each in its library folders. */
static bool record_specs(struct asking *asking) {
    struct inference *inference = asking->inference;
    struct arena *arena = inference->arena;
    struct strvec names = WORDS(arena, "specs"), lines = asking->toolchain->lines;
    struct strvec prefixes = search_dirs(asking, "libraries: =");
    FOR_ARGUMENTS (argument, &inference->step->command)
        if ((argument->option->traits & TRAIT_FLAG_FILE) && *argument->value != '/')
            strvec_push(arena, &names, argument->value);
    for (size_t i = 0; i < lines.count; i++) {
        const char *path = after_prefix(lines.items[i], "Reading specs from ");
        struct bytes text;
        if (!path)
            continue;
        if (!inference_read(inference, path) || !inference_text(inference, arena, path, &text))
            return inference_refuse(inference, path);
        /* The built-in specs include some too, such as libgomp.spec. */
        for (size_t j = 0; j < prefixes.count; j++) {
            const char *name = after_prefix(path, prefixes.items[j]);
            if (name && !strvec_has(names, name))
                strvec_push(arena, &names, name);
        }
        if (!strvec_has(names, path_name(path)))
            strvec_push(arena, &names, path_name(path));
        for (const char *at = text.data; (at = strstr(at, "%include"));) {
            at += strcspn(at, "<\n");
            if (*at == '<')
                strvec_push(arena, &names, arena_copy(arena, at + 1, strcspn(at + 1, ">\n")));
        }
        asking->toolchain->reads_variables |= bytes_contain(text, "getenv");
        if (tests_macro_or_warning(text.data))
            return inference_refuse(inference, path);
    }
    for (size_t i = 0; i < names.count; i++) {
        /* The name of any but the first is also tried as it is. */
        if (i)
            inference_ask(inference, names.items[i], ASK_CAN_READ);
        for (size_t j = 0; j < prefixes.count && *names.items[i] != '/'; j++)
            inference_ask(inference, in_prefix(inference, prefixes.items[j], names.items[i]),
                          ASK_CAN_READ);
    }
    seek_specs_of_machine(asking);
    seek_headers_by_prefix(asking);
    return true;
}

/* clang does not name the files that its configuration files include. */
static bool record_configuration(struct asking *asking) {
    struct inference *inference = asking->inference;
    struct strvec lines = asking->toolchain->lines;
    struct flag_files files = {inference->arena, read_flag_file, inference, .words = {0}};
    for (size_t i = 0; i < lines.count; i++) {
        const char *path = after_prefix(lines.items[i], "Configuration file: ");
        if (path)
            clang_config_read(&files, path, inference->step->command.mode == MODE_LINK);
        if (files.is_unreadable)
            return inference_refuse(inference, path);
    }
    clang_driver_record(inference, asking->toolchain);
    return true;
}

/* A line that starts with a space is a command, or a remark in parentheses. With -pipe, gcc ends
 * some with a bar. */
static void take_line(struct arena *arena, struct toolchain *toolchain, const char *line) {
    struct strvec words = {0};
    if (*line != ' ')
        strvec_push(arena, &toolchain->lines, line);
    else
        response_split(arena, bytes_of(line), &words);
    if (words.count && *words.items[0] != '(')
        *ARENA_PUSH(arena, toolchain->commands, toolchain->command_count) = words;
}

bool toolchain_ask(struct inference *inference, struct strvec arguments,
                   struct toolchain *toolchain) {
    struct asking asking = {inference, toolchain, arguments, {0}};
    struct strvec lines;
    *toolchain = (struct toolchain){0};
    if (!programs_record(inference, inference->step->compiler.path) ||
        !ask(&asking, "-###", STREAM_ERR, &lines))
        return false;
    for (size_t i = 0; i < lines.count; i++)
        take_line(inference->arena, toolchain, lines.items[i]);
    const char *target = toolchain_says(toolchain->lines, "Target: ");
    toolchain->target = target ? target : "";
    bool is_gcc = program_has(inference->programs, PROGRAM_READS_SPECS);
    if (!toolchain->command_count)
        return refuse(inference->bypass, REASON_FAILURE, NULL);
    return record_commands(&asking) &&
           (is_gcc ? record_specs(&asking) : record_configuration(&asking)) &&
           !inference->bypass->reason;
}
