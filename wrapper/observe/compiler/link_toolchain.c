#include "wrapper/observe/compiler/link_toolchain.h"

#include "wrapper/observe/compiler/known_flags.h"
#include "wrapper/observe/compiler/link_list.h"
#include "wrapper/observe/compiler/link_options.h"
#include "wrapper/observe/compiler/programs.h"
#include "wrapper/observe/compiler/toolchain.h"
#include "wrapper/step/preprocessor_check.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TEXT_LIMIT = 4 << 20, MOST_CONFIGURATION_FILES = 256 };

struct asking {
    struct inference *inference;
    struct arena *arena;
    struct toolchain toolchain;
    struct strvec search_dirs; /* The lines of -print-search-dirs. */
    struct link_options options;
    struct link_toolchain answer;
};

/* clang has its own meaning for two libraries. */
static bool is_passed_on(const struct argument *argument) {
    const char *name = argument->option->name;
    return !strcmp(name, "-l")
               ? !matches_any(argument->value, "stdc++ cc_kext")
               : matches_any(name, "-Wl, -Xlinker -L -F -iframework -framework -weak_framework -u "
                                   "-z -rpath -force_load -bundle_loader -exported_symbols_list "
                                   "-install_name -compatibility_version -current_version");
}

struct strvec link_typed_words(const struct step *step) {
    struct strvec words = {0};
    FOR_ARGUMENTS (argument, &step->command) {
        const char *name = argument->option->name, *value = argument->value;
        bool is_input = argument->option->role == ROLE_INPUT;
        if (is_input ? argument->language : !is_passed_on(argument))
            continue;
        if (!strcmp(name, "-Wl,"))
            strvec_extend(step->arena, &words, strvec_split(step->arena, value, ','));
        else if (is_input || !strcmp(name, "-Xlinker"))
            strvec_push(step->arena, &words, value);
        else
            ADD_WORDS(step->arena, &words, strcmp(name, "-iframework") != 0 ? name : "-F", value);
    }
    return words;
}

/* clang shows its sysroot and its own folder only in a compile, so it is given one. That brings
 * dsymutil with -g, as a real source does. */
static struct strvec arguments_to_ask_with(const struct step *step) {
    struct strvec words = {0};
    FOR_ARGUMENTS (argument, &step->command) {
        const struct option *option = argument->option;
        if (option->role <= ROLE_PLAIN && !is_passed_on(argument) &&
            !is_about_dependencies(argument) && !(option->traits & TRAIT_HIDES_CWD) &&
            !(option->group && !strcmp(option->group, "warning")) &&
            (command_compiles(&step->command) || !(option->traits & TRAIT_DEBUG)))
            command_spell(step->arena, &step->command, argument, &words);
    }
    if (!step_compiler_has(step, PROGRAM_READS_SPECS))
        ADD_WORDS(step->arena, &words, "-x", "c");
    strvec_push(step->arena, &words, "/dev/null");
    return words;
}

static struct strvec search_dirs(const struct asking *asking, const char *kind) {
    const char *list = toolchain_says(asking->search_dirs, kind);
    return list && *list ? strvec_split(asking->arena, list, ':') : (struct strvec){0};
}

/* All that it prints, in English, however it ends. */
static const char *ask_linker(const struct asking *asking, const char *linker,
                              struct strvec arguments) {
    struct arena *arena = asking->arena;
    struct capture capture = capture_new(arena, true);
    struct report report;
    struct launch launch = {.path = linker,
                            .argv = WORDS(arena, linker),
                            .variable = "LC_ALL=C",
                            .stdin_fd = -1,
                            .memo = &asking->inference->step->store->memo,
                            .capture = &capture};
    strvec_extend(arena, &launch.argv, arguments);
    run_program(arena, &launch, &report);
    const char *text = arena_concat(arena, capture_text(&capture, STREAM_OUT, TEXT_LIMIT).data,
                                    capture_text(&capture, STREAM_ERR, TEXT_LIMIT).data);
    capture_release(&capture);
    if (report.interrupted_by)
        kill(getpid(), report.interrupted_by);
    if (report.ending != ENDING_RAN || !WIFEXITED(report.wait_status) || capture.incomplete)
        refuse(asking->inference->bypass, REASON_NO_RESOURCES, linker);
    return text;
}

static void read_loader_configuration(struct asking *asking, struct strvec files) {
    struct arena *arena = asking->arena;
    for (size_t i = 0; i < files.count && i < MOST_CONFIGURATION_FILES; i++) {
        struct bytes text = {"", 0};
        if (inference_read(asking->inference, files.items[i]))
            inference_text(asking->inference, arena, files.items[i], &text);
        struct strvec patterns = {0}, names;
        link_list_parse_loader_folders(arena, text.data, &asking->answer.needed_folders, &patterns);
        for (size_t k = 0; k < patterns.count; k++) {
            const char *glob =
                path_join(arena, path_parent(arena, files.items[i]), patterns.items[k]);
            const char *folder = path_parent(arena, glob);
            inference_ask(asking->inference, folder, ASK_READ);
            read_folder(arena, folder, "*", &names);
            for (size_t n = 0; n < names.count; n++)
                if (*names.items[n] != '.')
                    link_add_once(arena, &files, path_join(arena, folder, names.items[n]));
        }
    }
}

/* GNU ld and gold show their own folders while they look for a library that is nowhere. */
static bool ask_for_folders(struct asking *asking, const char *linker) {
    struct arena *arena = asking->arena;
    const char *output = write_temporary(arena, bytes_of(""));
    if (!output)
        return refuse(asking->inference->bypass, REASON_NO_RESOURCES, "no temporary file");
    struct strvec arguments = WORDS(arena, "--verbose", "-l", LINK_NO_LIBRARY, "-o", output);
    if (asking->options.emulation)
        ADD_WORDS(arena, &arguments, "-m", asking->options.emulation);
    for (size_t i = 0; i < asking->options.sysroots.count; i++)
        strvec_push(arena, &arguments,
                    arena_concat(arena, "--sysroot=", asking->options.sysroots.items[i]));
    const char *text = ask_linker(asking, linker, arguments);
    unlink(output);
    struct strvec scripts = {0};
    link_list_parse_attempts(arena, text, &asking->answer.folders, &scripts);
    for (size_t i = 0; i < scripts.count; i++)
        inference_read(asking->inference, scripts.items[i]);
    return strstr(text, LINK_NO_LIBRARY) || inference_refuse(asking->inference, linker);
}

static bool examine_elf_linker(struct asking *asking, const char *linker) {
    struct arena *arena = asking->arena;
    const char *help = ask_linker(asking, linker, WORDS(arena, "--help"));
    const char *version = ask_linker(asking, linker, WORDS(arena, "--version"));
    if (!strstr(help, "-dependency-file"))
        return inference_refuse(asking->inference, "a linker that cannot list its inputs");
    if (matches_any(version, "GNU*") && !ask_for_folders(asking, linker))
        return false;
    if (!after_prefix(version, "GNU ld"))
        return true;
    asking->answer.traits |= LINK_FOLLOWS_NEEDED;
    const char *own = ask_linker(asking, linker, WORDS(arena, "--print-sysroot"));
    struct strvec roots = WORDS(arena, arena_copy(arena, own, strcspn(own, "\n"))), files = {0};
    if (*roots.items[0])
        link_add_once(arena, &asking->answer.sysroots, roots.items[0]);
    strvec_extend(arena, &roots, asking->options.sysroots);
    const char *prefix = path_parent(arena, path_parent(arena, file_real_path(arena, linker)));
    for (size_t i = 0; i < roots.count; i++)
        FOR_STRINGS (middle, STRINGS(prefix, "/usr", ""))
            link_add_once(arena, &files,
                          arena_format(arena, "%s%s/etc/ld.so.conf", roots.items[i], middle));
    read_loader_configuration(asking, files);
    return true;
}

static bool examine_linker(struct asking *asking, const char *linker) {
    struct arena *arena = asking->arena;
    const char *path = strchr(linker, '/') ? linker : program_on_path(arena, linker);
    if (!programs_record(asking->inference, linker))
        return false;
    if (!asking->options.is_macho)
        return examine_elf_linker(asking, path);
    /* Apple's newer linker hands some links to the old one. */
    inference_read(asking->inference, path_join(arena, path_parent(arena, path), "ld-classic"));
    return !strstr(path_name(file_real_path(arena, path)), "lld") ||
           strstr(ask_linker(asking, path, WORDS(arena, "--help")), "-dependency_info") ||
           inference_refuse(asking->inference, "a linker that cannot list its inputs");
}

/* The value of an option that gcc was configured with, or "". */
static const char *configured(const struct asking *asking, const char *option) {
    const char *line = toolchain_says(asking->toolchain.lines, "Configured with: ");
    const char *value = line ? strstr(line, option) : NULL;
    value = value ? value + strlen(option) : "";
    return arena_copy(asking->arena, value, strcspn(value, " "));
}

/* collect2 tries three names in the compiler's folders, and then PATH. A cross compiler's puts the
 * target before the name there. Where it is unclear which one runs, each counts. */
static bool find_linkers_of_collect2(struct asking *asking, struct strvec words) {
    struct inference *inference = asking->inference;
    struct arena *arena = asking->arena;
    struct strvec prefixes = search_dirs(asking, "programs: ="), linkers = {0};
    const char *name = "ld", *fixed = configured(asking, " --with-ld=");
    const char *host = configured(asking, " --host="), *target = configured(asking, " --target=");
    for (size_t i = 0; i < words.count; i++)
        if (after_prefix(words.items[i], "-fuse-ld="))
            name = arena_concat(arena, "ld.", after_prefix(words.items[i], "-fuse-ld="));
    FOR_STRINGS (sought, STRINGS("real-ld", "collect-ld", name))
        for (size_t i = 0; !linkers.count && i < prefixes.count; i++)
            if (programs_seek(inference, path_join(arena, prefixes.items[i], sought)))
                strvec_push(arena, &linkers, path_join(arena, prefixes.items[i], sought));
    bool is_on_path = !linkers.count, may_be_cross = *target && strcmp(host, target) != 0;
    const char *long_name = arena_format(arena, "%s-%s", asking->toolchain.target, name);
    if (is_on_path && programs_seek_on_path(inference, name))
        strvec_push(arena, &linkers, name);
    if (is_on_path && may_be_cross && programs_seek_on_path(inference, long_name))
        strvec_push(arena, &linkers, long_name);
    if (*fixed && programs_seek(inference, fixed))
        strvec_push(arena, &linkers, fixed);
    for (size_t i = 0; i < linkers.count; i++)
        if (!examine_linker(asking, linkers.items[i]))
            return false;
    /* mold is given a flag that the others reject. */
    return linkers.count == 1 ||
           (linkers.count && !program_has(inference->programs, PROGRAM_LEAVES_CHILD)) ||
           inference_refuse(inference, "a linker that is missing, or one of several");
}

/* clang lists only those of its folders that exist. */
static void add_folders_of_clang(const struct asking *asking, struct strvec *folders) {
    struct arena *arena = asking->arena;
    const char *target = asking->toolchain.target, *resources = folders->items[0];
    const char *machine = arena_copy(arena, target, strcspn(target, "-"));
    const char *multiarch = arena_format(arena, "%s-linux%s", machine, strrchr(target, '-'));
    const char *gcc = toolchain_says(asking->toolchain.lines, "Selected GCC installation: ");
    const char *top = path_tidy(arena, resources, "../../..");
    FOR_STRINGS (kind, STRINGS(".", "darwin", "linux", target))
        inference_ask(asking->inference, arena_format(arena, "%s/lib/%s", resources, kind),
                      ASK_READ);
    inference_ask(asking->inference, arena_format(arena, "%s/lib/%s", top, target), ASK_STAT);
    if (asking->options.is_macho)
        return;
    const char *sysroot = asking->options.sysroots.count ? asking->options.sysroots.items[0] : "";
    struct strvec bases = WORDS(arena, sysroot, arena_concat(arena, sysroot, "/usr"), top);
    if (gcc)
        ADD_WORDS(
            arena, &bases, arena_concat(arena, gcc, "/../../../.."),
            arena_format(arena, "%s/../../../../%s", gcc, path_name(path_parent(arena, gcc))));
    for (size_t i = 0; i < bases.count; i++)
        FOR_STRINGS (rest, STRINGS("", multiarch, target, "../lib64", "../lib32"))
            link_add_once(arena, folders, arena_format(arena, "%s/lib/%s", bases.items[i], rest));
    strvec_push(arena, folders, top);
    inference_ask(asking->inference, path_join(arena, top, "lib/libc++.so"), ASK_STAT);
    FOR_ARGUMENTS (argument, &asking->inference->step->command)
        if (!strcmp(argument->option->name, "-B"))
            strvec_push(arena, folders, argument->value);
}

/* The driver names a folder to the linker if it exists, and takes each start file from the first
 * folder that has it. */
static bool record_driver_searches(const struct asking *asking) {
    struct strvec folders = search_dirs(asking, "libraries: ="), names = {0};
    if (!folders.count || !strchr(asking->toolchain.target, '-'))
        return inference_refuse(asking->inference, "a driver that does not list its folders");
    if (!program_has(asking->inference->programs, PROGRAM_READS_SPECS))
        add_folders_of_clang(asking, &folders);
    for (size_t i = 0; i < asking->options.files.count; i++) {
        const char *file = asking->options.files.items[i];
        link_add_once(asking->arena, &names, *file == '/' ? path_name(file) : file);
    }
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        bool is_folder = S_ISDIR(inference_ask(asking->inference, folder, ASK_STAT));
        /* The value of -B may be only the start of a name. */
        for (size_t k = 0; (is_folder || !has_suffix(folder, "/")) && k < names.count; k++)
            inference_ask(asking->inference,
                          is_folder ? path_join(asking->arena, folder, names.items[k])
                                    : arena_concat(asking->arena, folder, names.items[k]),
                          ASK_CAN_READ);
    }
    struct strvec prefixes = search_dirs(asking, "programs: =");
    for (size_t i = 0; strvec_has(names, "liblto_plugin.so") && i < prefixes.count; i++)
        inference_ask(asking->inference,
                      arena_concat(asking->arena, prefixes.items[i], "liblto_plugin.so"),
                      ASK_CAN_READ);
    return true;
}

/* Leaves out what stands for the command's own inputs and output. */
static bool take_command(struct asking *asking, struct strvec words, struct strvec made) {
    struct strvec kept = {0};
    const char *name = path_name(words.items[0]);
    if (count_matching(words, "-flto -flto=*"))
        return inference_refuse(asking->inference, "link-time optimization");
    asking->answer.traits |= strstr(name, "dsymutil") ? LINK_MAKES_DSYM : 0;
    if (count_matching(words, "-cc1 -cc1as") || matches_any(name, "*dsymutil* *lipo* as *-as"))
        return true;
    for (size_t i = 1; i < words.count; i++) {
        if (!strcmp(words.items[i], "-o") || !strcmp(words.items[i], "-final_output"))
            i++;
        else if (strcmp(words.items[i], "/dev/null") != 0 && !strvec_has(made, words.items[i]) &&
                 !after_prefix(words.items[i], "-plugin-opt=-fresolution="))
            strvec_push(asking->arena, &kept, words.items[i]);
    }
    strvec_extend(asking->arena, &asking->answer.words, kept);
    return link_options_add(asking->inference, &asking->options, kept, true) &&
           (strcmp(name, "collect2") != 0 ? examine_linker(asking, words.items[0])
                                          : find_linkers_of_collect2(asking, words));
}

static bool work_out(struct inference *inference, struct question *question,
                     struct buffer *answer) {
    struct arena *arena = inference->arena;
    struct asking asking = {inference, arena, .answer = {0}};
    struct strvec arguments = *(const struct strvec *)question->context;
    struct strvec listing = WORDS(arena, "-print-search-dirs");
    struct capture capture;
    if (!toolchain_ask(inference, arguments, &asking.toolchain))
        return false;
    struct strvec made = toolchain_values(arena, &asking.toolchain, "-o");
    /* For a universal build, clang makes folders for its temporary files even with -###. */
    for (size_t i = 0; i < made.count; i++)
        if (after_prefix(path_name(path_parent(arena, made.items[i])), "null-"))
            rmdir(path_parent(arena, made.items[i]));
    question->is_fleeting = asking.toolchain.reads_variables;
    const char *target = asking.toolchain.target;
    asking.options.is_macho = strstr(target, "-apple-");
    if (!asking.options.is_macho && !matches_any(target, "*-linux* *bsd* *-elf *-eabi*"))
        return inference_refuse(inference, arena_concat(arena, "a link for ", target));
    strvec_extend(arena, &listing, arguments);
    ask_in_english(inference->step, listing, &capture);
    asking.search_dirs =
        strvec_split(arena, capture_text(&capture, STREAM_OUT, TEXT_LIMIT).data, '\n');
    capture_release(&capture);
    for (size_t i = 0; i < asking.toolchain.command_count; i++)
        if (!take_command(&asking, asking.toolchain.commands[i], made))
            return false;
    if (!asking.answer.words.count)
        return inference_refuse(inference, "a command that runs no linker");
    put_number(answer, asking.answer.traits | (asking.options.is_macho ? LINK_MACHO : 0));
    put_strvec(answer, asking.answer.words);
    put_strvec(answer, asking.answer.folders);
    put_strvec(answer, asking.answer.sysroots);
    put_strvec(answer, asking.answer.needed_folders);
    return record_driver_searches(&asking);
}

bool link_toolchain_ask(struct inference *inference, struct link_toolchain *toolchain) {
    const struct step *step = inference->step;
    struct arena *arena = inference->arena;
    struct strvec arguments = arguments_to_ask_with(step);
    struct question question = {
        WORDS(arena, "the linker of", step->compiler.path, step->compiler.name),
        toolchain_depends_on_cwd(step) || count_matching(arguments, "-T* -undefined"), work_out,
        .context = &arguments};
    struct bytes answer;
    strvec_extend(arena, &question.key, arguments);
    if (!inference_answer(inference, question, &answer))
        return false;
    struct reader reader = reader_of(answer);
    toolchain->traits = (unsigned)get_number(&reader);
    toolchain->words = get_strvec(arena, &reader);
    toolchain->folders = get_strvec(arena, &reader);
    toolchain->sysroots = get_strvec(arena, &reader);
    toolchain->needed_folders = get_strvec(arena, &reader);
    return !reader.failed || inference_refuse(inference, "a damaged answer about the linker");
}
