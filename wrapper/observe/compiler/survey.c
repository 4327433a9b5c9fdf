#include "wrapper/observe/compiler/survey.h"

#include "wrapper/observe/compiler/known_flags.h"
#include "wrapper/observe/compiler/toolchain.h"
#include "wrapper/step/preprocessor_check.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TEXT_LIMIT = 64 << 20 };

struct surveying {
    struct inference *inference;
    struct toolchain toolchain;
    struct strvec user_folders; /* Those of -I and its kin, which are not the system's. */
    struct strvec demoted;      /* Of those, the ones that are the system's too. */
    struct survey survey;
};

/* Such as the -Xclang -include before -Xclang a.h. */
static bool introduces_header(const struct argument *argument) {
    return (argument->option->traits & TRAIT_AWAITS_VALUE) &&
           matches_any(argument->value, "-include -include-pch -imacros");
}

static bool changes_survey(const struct argument *argument) {
    const struct option *option = argument->option;
    return option->role != ROLE_DEFINE && option->role != ROLE_HEADER &&
           option->role != ROLE_PREFIX_MAP && option->role != ROLE_SEED &&
           !(option->traits & TRAIT_HIDES_CWD) && !introduces_header(argument) &&
           !(option->group && !strcmp(option->group, "warning"));
}

struct strvec survey_flags(const struct step *step, const struct argument *source,
                           bool for_survey) {
    struct strvec words = {0};
    FOR_ARGUMENTS (argument, &step->command) {
        enum role role = argument->option->role;
        bool is_left_out = role == ROLE_MODE || role == ROLE_OUTPUT || role == ROLE_INPUT ||
                           role == ROLE_LANGUAGE || is_about_dependencies(argument) ||
                           names_diagnostics_file(argument) ||
                           matches_any(argument->value, "-emit-pch") ||
                           matches_any(argument->option->name, "-P -C -CC -dD -dI -dM -l -L -Wl,");
        if (!is_left_out && (!for_survey || changes_survey(argument)))
            command_spell(step->arena, &step->command, argument, &words);
    }
    if (language_chosen(step, source))
        ADD_WORDS(step->arena, &words, "-x", language_chosen(step, source));
    return words;
}

static bool is_same_folder(const char *named, const char *listed) {
    const char *in_sysroot = *named == '=' ? named + 1 : after_prefix(named, "$SYSROOT");
    const char *rest = after_prefix(named, listed);
    return in_sysroot ? has_suffix(listed, in_sysroot) : rest && !rest[strspn(rest, "/")];
}

static bool is_among(struct strvec named, const char *listed) {
    for (size_t i = 0; i < named.count; i++)
        if (is_same_folder(named.items[i], listed))
            return true;
    return false;
}

static struct strvec folders_in(struct arena *arena, const char *variable) {
    const char *list = getenv(variable);
    struct strvec folders = list && *list ? strvec_split(arena, list, ':') : (struct strvec){0};
    for (size_t i = 0; i < folders.count; i++)
        folders.items[i] = *folders.items[i] ? folders.items[i] : ".";
    return folders;
}

static struct strvec named_folders(const struct step *step) {
    struct strvec folders = {0};
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_DIRECTORY)
            strvec_push(step->arena, &folders, argument->value);
    FOR_STRINGS (variable, STRINGS("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
                                   "OBJC_INCLUDE_PATH", "OBJCPLUS_INCLUDE_PATH"))
        strvec_extend(step->arena, &folders, folders_in(step->arena, variable));
    return folders;
}

static const char *without_suffix(struct arena *arena, const char *text, const char *suffix) {
    return has_suffix(text, suffix) ? arena_copy(arena, text, strlen(text) - strlen(suffix)) : NULL;
}

static void add_folder(struct surveying *surveying, struct search_list *list, const char *line,
                       struct strvec named) {
    struct inference *inference = surveying->inference;
    struct arena *arena = inference->arena;
    const char *map = without_suffix(arena, line, " (headermap)");
    const char *frameworks = without_suffix(arena, line, " (framework directory)");
    const char *path = map ? map : frameworks ? frameworks : line;
    bool is_users = is_among(surveying->user_folders, path) && !is_among(surveying->demoted, path);
    struct search_folder folder = {path,
                                   map          ? FOLDER_HEADER_MAP
                                   : frameworks ? FOLDER_OF_FRAMEWORKS
                                                : FOLDER_PLAIN,
                                   !is_users, is_users || is_among(named, path)};
    /* gcc for Darwin does not mark them. */
    if (surveying->survey.is_gcc && strstr(surveying->toolchain.target, "-apple-") &&
        (has_suffix(path, "/Frameworks") ||
         count_matching(inference->step->command.expansion.words, "-F* -iframework*"))) {
        *ARENA_PUSH(arena, list->folders, list->count) = folder;
        folder.kind = FOLDER_OF_FRAMEWORKS;
    }
    *ARENA_PUSH(arena, list->folders, list->count) = folder;
    mode_t mode = inference_ask(inference, path, map ? ASK_READ : ASK_STAT);
    if (map ? !S_ISREG(mode) : !S_ISDIR(mode))
        refuse(inference->bypass, REASON_INPUT_CHANGED, path);
}

/* A file there may become a header map. Two folders that are one are known by their nodes. */
static void note_ignored(struct surveying *surveying, const char *line, const char *next) {
    struct inference *inference = surveying->inference;
    const char *quote = strchr(line, '"');
    const char *path = quote ? without_suffix(inference->arena, quote + 1, "\"") : NULL;
    if (!path)
        return;
    mode_t mode = inference_ask(inference, path, ASK_STAT);
    if (S_ISREG(mode))
        inference_ask(inference, path, ASK_READ);
    if (S_ISDIR(mode) && after_prefix(line, "ignoring nonexistent"))
        refuse(inference->bypass, REASON_INPUT_CHANGED, path);
    if (after_prefix(next, "  as it is a non-system"))
        strvec_push(inference->arena, &surveying->demoted, path);
}

static bool lists_equal(const struct search_list *a, const struct search_list *b) {
    bool equal = a->count == b->count && a->first_angled == b->first_angled;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = !strcmp(a->folders[i].path, b->folders[i].path);
    return equal;
}

static void read_lists(struct surveying *surveying, struct strvec lines) {
    struct inference *inference = surveying->inference;
    struct survey *survey = &surveying->survey;
    struct strvec named = named_folders(inference->step);
    struct search_list list = {0};
    bool is_listing = false;
    for (size_t i = 0; i < named.count; i++)
        inference_ask(inference, named.items[i], ASK_STAT);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (after_prefix(line, "ignoring ")) {
            note_ignored(surveying, line, i + 1 < lines.count ? lines.items[i + 1] : "");
        } else if (after_prefix(line, "#include ")) {
            is_listing = true;
            list.first_angled = list.count;
        } else if (is_listing && *line == ' ') {
            add_folder(surveying, &list, line + 1, named);
        } else if (is_listing && !strcmp(line, "End of search list.")) {
            if (!survey->list_count || !lists_equal(&list, survey->lists))
                *ARENA_PUSH(inference->arena, survey->lists, survey->list_count) = list;
            list = (struct search_list){0};
            is_listing = false;
        } else if (is_listing) {
            inference_refuse(inference, "an include folder with an unusual name");
        }
    }
}

static bool ask_for_lists(struct surveying *surveying, struct strvec flags) {
    struct inference *inference = surveying->inference;
    struct arena *arena = inference->arena;
    struct capture capture;
    struct strvec arguments = WORDS(
        arena, "-v", "-w", architectures_of(inference->step).count > 1 ? "-fsyntax-only" : "-E");
    strvec_extend(arena, &arguments, flags);
    bool done = ask_in_english(inference->step, arguments, &capture);
    read_lists(surveying,
               strvec_split(arena, capture_text(&capture, STREAM_ERR, TEXT_LIMIT).data, '\n'));
    capture_release(&capture);
    return (done || refuse(inference->bypass, REASON_FAILURE, NULL)) &&
           (surveying->survey.list_count ||
            inference_refuse(inference, "a compiler that does not list its include folders"));
}

/* A flag takes its value from the next word, or from the rest of its own. */
static void add_values(struct surveying *surveying, const char *flag, struct strvec *values) {
    struct arena *arena = surveying->inference->arena;
    const struct toolchain *toolchain = &surveying->toolchain;
    strvec_extend(arena, values, toolchain_values(arena, toolchain, flag));
    for (size_t i = 0; i < toolchain->command_count; i++) {
        for (size_t j = 1; j < toolchain->commands[i].count; j++) {
            const char *rest = after_prefix(toolchain->commands[i].items[j], flag);
            if (rest && *rest)
                strvec_push(arena, values, rest);
        }
    }
}

/* The typed flags have been vetted, but the driver or a file of flags may add one that reads or
 * writes other files. */
static bool read_word(struct surveying *surveying, const char *word) {
    struct inference *inference = surveying->inference;
    const char *equals = strrchr(word, '=');
    if (matches_any(word,
                    "-include-pch -fimplicit-module-maps -fmodules -fmodules-ts -fmodule-* "
                    "-fprebuilt-* -fms-compatibility -ivfsoverlay* -fplugin* -load -remap "
                    "-M* -dependency-* -ftime-trace* -serialize-diag* *=sarif-file *=json-file") &&
        !after_prefix(word, "-fmodule-name="))
        return inference_refuse(inference, word);
    surveying->survey.resolves_headers &= strcmp(word, "-fno-canonical-system-headers") != 0;
    if (!after_prefix(word, "-f") || !equals || !S_ISREG(inference_ask(inference, equals + 1, 0)))
        return true;
    strvec_push(inference->arena, &surveying->survey.files, equals + 1);
    return inference_read(inference, equals + 1);
}

static bool read_commands(struct surveying *surveying) {
    struct arena *arena = surveying->inference->arena;
    const struct toolchain *toolchain = &surveying->toolchain;
    struct survey *survey = &surveying->survey;
    survey->is_gcc = survey->resolves_headers =
        program_has(surveying->inference->programs, PROGRAM_READS_SPECS);
    for (size_t i = 0; i < toolchain->command_count; i++)
        for (size_t j = 1; j < toolchain->commands[i].count; j++)
            if (!read_word(surveying, toolchain->commands[i].items[j]))
                return false;
    add_values(surveying, "-include", &survey->forced);
    add_values(surveying, "-imacros", &survey->forced);
    add_values(surveying, "-D", &survey->defines);
    add_values(surveying, "-I", &survey->assembler_folders);
    FOR_STRINGS (flag, STRINGS("-I", "-iquote", "-F"))
        add_values(surveying, flag, &surveying->user_folders);
    strvec_extend(arena, &surveying->user_folders, folders_in(arena, "CPATH"));
    struct strvec sysroots = toolchain_values(arena, toolchain, "-isysroot");
    for (size_t i = 0; i < sysroots.count && strstr(toolchain->target, "-apple-"); i++)
        strvec_push(arena, &survey->files, path_join(arena, sysroots.items[i], "SDKSettings.json"));
    return true;
}

static void put_survey(struct buffer *buffer, const struct survey *survey) {
    put_number(buffer, survey->list_count);
    for (size_t i = 0; i < survey->list_count; i++) {
        const struct search_list *list = &survey->lists[i];
        put_number(buffer, list->first_angled);
        put_number(buffer, list->count);
        for (size_t j = 0; j < list->count; j++) {
            put_string(buffer, list->folders[j].path);
            put_number(buffer, list->folders[j].kind);
            put_number(buffer, list->folders[j].is_system);
            put_number(buffer, list->folders[j].is_named);
        }
    }
    put_strvec(buffer, survey->forced);
    put_strvec(buffer, survey->defines);
    put_strvec(buffer, survey->files);
    put_strvec(buffer, survey->assembler_folders);
    put_number(buffer, survey->is_gcc);
    put_number(buffer, survey->resolves_headers);
}

static bool get_survey(struct arena *arena, struct reader reader, struct survey *survey) {
    survey->list_count = get_count(&reader);
    survey->lists = ARENA_NEW(arena, struct search_list, survey->list_count);
    for (size_t i = 0; i < survey->list_count; i++) {
        struct search_list *list = &survey->lists[i];
        list->first_angled = get_number(&reader);
        list->count = get_count(&reader);
        list->folders = ARENA_NEW(arena, struct search_folder, list->count);
        for (size_t j = 0; j < list->count; j++) {
            list->folders[j].path = get_string(&reader);
            list->folders[j].kind = (enum folder_kind)get_number(&reader);
            list->folders[j].is_system = get_number(&reader);
            list->folders[j].is_named = get_number(&reader);
        }
    }
    survey->forced = get_strvec(arena, &reader);
    survey->defines = get_strvec(arena, &reader);
    survey->files = get_strvec(arena, &reader);
    survey->assembler_folders = get_strvec(arena, &reader);
    survey->is_gcc = get_number(&reader);
    survey->resolves_headers = get_number(&reader);
    return !reader.failed;
}

static const char *mode_flag(const struct step *step) {
    static const char *const flags[] = {[MODE_PREPROCESS] = "-E",
                                        [MODE_CHECK] = "-fsyntax-only",
                                        [MODE_ASSEMBLY] = "-S",
                                        [MODE_OBJECT] = "-c",
                                        [MODE_LINK] = "-c"};
    return flags[step->command.mode];
}

/* The driver tells the language by the extension, so the empty source has the same. */
const char *survey_empty_source(struct inference *inference, const struct argument *source) {
    struct arena *arena = inference->arena;
    const char *stem = write_temporary(arena, bytes_of(""));
    const char *empty = stem ? arena_concat(arena, stem, path_extension(source->value)) : NULL;
    if (stem && (!strcmp(stem, empty) || rename(stem, empty) == 0))
        return empty;
    refuse(inference->bypass, REASON_NO_RESOURCES, "no temporary file");
    return NULL;
}

static bool work_out(struct inference *inference, struct question *question,
                     struct buffer *answer) {
    const struct step *step = inference->step;
    const struct argument *source = question->context;
    struct arena *arena = inference->arena;
    struct surveying surveying = {.inference = inference};
    bool is_stdin = !strcmp(source->value, "-");
    const char *empty = survey_empty_source(inference, source);
    if (!empty)
        return false;
    struct strvec flags = survey_flags(step, source, true), command = WORDS(arena, mode_flag(step));
    strvec_push(arena, &flags, is_stdin ? "-" : empty);
    strvec_extend(arena, &command, flags);
    bool done = toolchain_ask(inference, command, &surveying.toolchain) &&
                read_commands(&surveying) &&
                (!is_preprocessed_first(step, source) || ask_for_lists(&surveying, flags));
    unlink(empty);
    question->is_fleeting = surveying.toolchain.reads_variables;
    put_survey(answer, &surveying.survey);
    return done;
}

bool survey_take(struct inference *inference, const struct argument *source,
                 struct survey *survey) {
    const struct step *step = inference->step;
    struct question question = {
        WORDS(step->arena, "a survey", step->compiler.path, step->compiler.name, mode_flag(step),
              strcmp(source->value, "-") != 0 ? path_extension(source->value) : "-"),
        toolchain_depends_on_cwd(step), work_out, .context = source};
    struct bytes answer;
    strvec_extend(step->arena, &question.key, survey_flags(step, source, true));
    return inference_answer(inference, question, &answer) &&
           (get_survey(step->arena, reader_of(answer), survey) ||
            refuse(inference->bypass, REASON_STORE_DAMAGED, NULL));
}
