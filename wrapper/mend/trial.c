#include "wrapper/mend/trial.h"

#include "cache/trace/stamp.h"
#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/identity.h"
#include "wrapper/step/preprocessor_check.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* The flags that choose the target, the linker, the system's libraries or what is an error. */
static const char toolchain_flags[] =
    "--target=* -arch* -m32 -m64 -mlinker-version=* --config* -isysroot* --sysroot* -B* "
    "--gcc-toolchain* --gcc-install-dir* -fuse-ld=* --ld-path=* -Wl,-syslibroot,* "
    "-Wl,-platform_version,* -nostdlib -nodefaultlibs -nostartfiles -lSystem -shared -dynamiclib "
    "-bundle -Wl,-fatal_warnings -Werror -Wno-error -w -Qunused-arguments *unused-command-line-*";

/* Those of them that count before a link, and those that say where the compiler stops. */
static const char compile_flags[] =
    "--target=* -arch* -m32 -m64 --config* --no-default-config -isysroot* --sysroot* -B* "
    "--gcc-toolchain* --gcc-install-dir* -S -E -M -MM -fsyntax-only -xassembler*";
/* They decide whether a flag that clang only warns of is fatal. */
static const char severity_flags[] =
    "-Werror -Wno-error -w --no-warnings -Wno-everything -Qunused-arguments *-no-unused-arguments "
    "*unused-command-line-argument *unknown-warning-option *ignored-optimization-argument "
    "*invalid-command-line-argument *option-ignored";
/* Such as the RISC-V extension that -fcf-protection needs, or Emscripten's -msimd128 for -msse2. */
static const char modifiers[] =
    "-m* -O* -std=* -specs* --specs* -flto* -fno-lto -fcf-protection* -fsanitize=*";

struct trial {
    const struct step *step;
    struct buffer key;
    bool can_be_remembered;
    struct strvec words;
    enum { AS_GIVEN, OWN_OUTPUT, OWN_SOURCE_AND_OUTPUT } form;
    bool wants_map;
    const char *empty_input; /* The name of an empty file to take the place of its own source. */
    const char *variable;    /* The start of the lines of stderr that may not be too long. */
    size_t limit;
};

struct answer {
    int64_t given_ns;
    uint64_t works;
};

static void put_variables(struct buffer *key, const char *const *names) {
    FOR_STRINGS (name, names) {
        const char *value = getenv(name);
        put_string(key, value ? value : "");
    }
}

static struct trial trial_new(const struct step *step) {
    struct trial trial = {.step = step, .key = {.arena = step->arena}};
    trial.can_be_remembered = identity_describe(step->store, &step->compiler, &trial.key);
    put_variables(&trial.key, STRINGS("PATH", "SDKROOT", "DEVELOPER_DIR", "LIBRARY_PATH"));
    FOR_FAMILIES (family)
        put_variables(&trial.key, family->flag_variables);
    return trial;
}

static void remove_folder(const char *path) {
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
}

static bool write_source(const char *path, const char *program) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = fd >= 0 && write_all(fd, program, strlen(program));
    close_fd(&fd);
    return written;
}

static bool has_long_line(const struct trial *trial, const struct capture *capture) {
    enum { TEXT_LIMIT = 64 << 20 };
    struct strvec lines =
        strvec_split(trial->step->arena, capture_text(capture, STREAM_ERR, TEXT_LIMIT).data, '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (after_prefix(lines.items[i], trial->variable) && strlen(lines.items[i]) >= trial->limit)
            return true;
    return false;
}

/* Returns false if the trial could not be made. */
static bool run(const struct trial *trial, bool *works) {
    struct arena *arena = trial->step->arena;
    struct step step = *trial->step;
    struct strvec words = {0};
    char *folder = arena_concat(arena, temporary_directory(), "/ccshim-XXXXXX");
    if (!mkdtemp(folder))
        return false;
    const char *name = strstr(step.compiler.name, "++") ? "a.cc" : "a.c";
    const char *source = path_join(arena, folder, trial->empty_input ? trial->empty_input : name);
    bool ready = trial->form != OWN_SOURCE_AND_OUTPUT ||
                 write_source(source, trial->empty_input ? "" : "int main(void) { return 0; }\n");
    strvec_extend(arena, &words, trial->words);
    if (trial->wants_map)
        strvec_push(arena, &words, arena_format(arena, "-Wl,-Map,%s/map", folder));
    if (trial->form == OWN_SOURCE_AND_OUTPUT)
        strvec_push(arena, &words, source);
    /* A universal build may not name an output that it does not make. */
    if (trial->form != AS_GIVEN && !strvec_has(words, "-fsyntax-only"))
        ADD_WORDS(arena, &words, "-o", path_join(arena, folder, "trial"));
    if (trial->form != OWN_OUTPUT && !trial->variable) {
        step.command = (struct command){0};
        step.needs_response_file = false;
    }
    if (ready) {
        struct capture capture;
        *works = ask_compiler(&step, words, &capture);
        if (trial->variable)
            *works = !has_long_line(trial, &capture);
        capture_release(&capture);
    }
    remove_folder(folder);
    return ready;
}

static bool works(struct trial *trial) {
    const int64_t lifetime_ns = 3600LL * NS_PER_SECOND, now_ns = clock_wall_ns();
    struct store *store = trial->step->store;
    struct answer answer;
    put_number(&trial->key, trial->form);
    struct bytes key = buffer_bytes(&trial->key);
    if (memo_get(&store->memo, MEMO_TRIAL, key, &answer, sizeof answer) &&
        answer.given_ns <= now_ns && answer.given_ns > now_ns - lifetime_ns)
        return answer.works;
    bool result = false;
    if (run(trial, &result) && trial->can_be_remembered && !store->folder.read_only &&
        store_prepare(store, &(struct bypass){0}))
        memo_put(&store->memo, MEMO_TRIAL, key, &(struct answer){now_ns, result}, sizeof answer);
    return result;
}

static void add_flag(struct trial *trial, const struct flag *flag) {
    trial->wants_map |= after_prefix(flag->text, "-Wl,-Map,") != NULL;
    if (!after_prefix(flag->text, "-Wl,-Map,"))
        flag_spell(trial->step->arena, flag, &trial->words);
}

static void put_linker(struct trial *trial, const struct flag *flag) {
    if (matches_any(flag->text, "--ld-path=* -fuse-ld=/*"))
        put_word(&trial->key, version_of(&trial->step->store->memo, strchr(flag->text, '=') + 1));
}

/* With its dashes, and any equals sign. */
static struct bytes spelling_of_name(const struct flag *flag) {
    const char *word = flag->words.items[0];
    return (struct bytes){word, strcspn(word, "=") + 1};
}

/* zig's */
static bool is_subcommand(const struct flags *flags, const struct flag *flag) {
    return flag == flags->items && matches_any(flag->text, "cc c++");
}

bool trial_of_flags(const struct step *step, const struct flags *flags,
                    const struct flags *patterns) {
    struct trial trial = trial_new(step);
    bool links = step->command.mode == MODE_LINK, tries_library = false;
    trial.form = OWN_SOURCE_AND_OUTPUT;
    for (size_t i = 0; i < patterns->count; i++)
        tries_library |= matches_any(patterns->items[i].text, "-l* -framework* -Wl,-framework*");
    for (const struct flag *flag = flags->items; flag < flags->items + flags->count; flag++) {
        const struct flag *pattern = flag_pattern(patterns, flag, &(struct captures){0});
        bool is_folder = links && matches_any(flag->text, "-L* -F* -Wl,-F* -iframework*");
        if (!pattern && !is_folder && !is_subcommand(flags, flag) &&
            !matches_any(flag->text, toolchain_flags))
            continue;
        add_flag(&trial, flag);
        /* What differs from one link to the next is left out, so that one answer serves a build. */
        if (!is_folder || tries_library)
            put_string(&trial.key, pattern && flag->for_linker ? pattern->text : flag->text);
        if (pattern && flag->for_linker)
            put_bytes(&trial.key, spelling_of_name(flag));
        put_linker(&trial, flag);
    }
    if (!links)
        strvec_push(step->arena, &trial.words, "-c");
    put_number(&trial.key, links);
    return works(&trial);
}

/* Only the driver sees the flags of a link, unless that compiles too. */
static const char *input_like(const struct step *step) {
    const struct argument *source = step->command.source;
    if (step_only_links(step))
        return count_matching(step->command.expansion.words, "-flto -flto=*") ? "a.c" : "a.o";
    if (source && source->language == LANGUAGE_ASSEMBLY)
        return has_suffix(source->value, ".s") ? "a.s" : "a.S";
    return source && source->language == LANGUAGE_CXX ? "a.cc" : "a.c";
}

static bool sets_severity(const struct flag *flag) {
    const char *text = flag->text;
    FOR_STRINGS (start, STRINGS("-Xclang ", "-Wp,"))
        text += after_prefix(text, start) ? strlen(start) : 0;
    return *text == '-' && matches_any(text, severity_flags);
}

static bool is_modifier(const struct flag *flag) {
    return matches_any(flag->text, modifiers) && !matches_any(flag->text, "-mllvm* -module*");
}

static bool trial_of_compile(const struct step *step, const struct flags *flags,
                             const struct flags *patterns, enum company company) {
    struct trial trial = trial_new(step);
    /* gcc rejects a flag whatever -Werror says, and with it also one for another language. */
    bool heeds_severity = !step_only_links(step) && step_identity(step).family &&
                          step_identity(step).family->takes_target;
    trial.form = OWN_SOURCE_AND_OUTPUT;
    trial.empty_input = input_like(step);
    for (const struct flag *flag = flags->items; flag < flags->items + flags->count; flag++) {
        const struct flag *pattern = flag_pattern(patterns, flag, &(struct captures){0});
        if (!pattern && !is_subcommand(flags, flag) && !matches_any(flag->text, compile_flags) &&
            !(heeds_severity && sets_severity(flag)) &&
            !(company == WITH_MODIFIERS && is_modifier(flag)))
            continue;
        add_flag(&trial, flag);
        put_string(&trial.key, pattern ? pattern->text : flag->text);
    }
    if (step->command.mode >= MODE_OBJECT)
        strvec_push(step->arena, &trial.words, "-c");
    put_string(&trial.key, trial.empty_input);
    return works(&trial);
}

bool trial_of_suspects(const struct step *step, const struct flags *flags,
                       const struct flags *suspects, const struct flags *chosen,
                       enum company company) {
    struct flags kept = *flags;
    struct captures captures;
    bool links = false;
    kept.items = ARENA_NEW(step->arena, struct flag, flags->count);
    kept.count = 0;
    for (const struct flag *flag = flags->items; flag < flags->items + flags->count; flag++) {
        bool is_suspect = flag_pattern(suspects, flag, &captures);
        links |= is_suspect && flag_is_for_link(flag);
        if (!is_suspect || flag_pattern(chosen, flag, &captures))
            kept.items[kept.count++] = *flag;
    }
    return links ? trial_of_flags(step, &kept, chosen)
                 : trial_of_compile(step, &kept, chosen, company);
}

bool trial_of_variable(const struct step *step, const struct flags *flags, const char *start,
                       size_t limit) {
    struct trial trial = trial_new(step);
    trial.variable = start;
    trial.limit = limit;
    trial.words = flags_spell(flags);
    put_string(&trial.key, start);
    put_strvec(&trial.key, trial.words);
    strvec_push(step->arena, &trial.words, "-###");
    return works(&trial);
}

bool trial_of_link(const struct step *step, const struct flags *flags, struct strvec files) {
    struct trial trial = trial_new(step);
    trial.form = OWN_OUTPUT;
    for (const struct flag *flag = flags->items; flag < flags->items + flags->count; flag++) {
        if (matches_any(flag->text, "-o* -M*") && !flag->is_input)
            continue;
        add_flag(&trial, flag);
        put_string(&trial.key, flag->text);
    }
    for (size_t i = 0; i < files.count; i++) {
        struct content content;
        if (content_of(&step->store->memo, files.items[i], &content))
            buffer_add(&trial.key, &content.digest, sizeof content.digest);
        else
            trial.can_be_remembered = false;
    }
    return works(&trial);
}

bool trial_of_dry_run(const struct step *step, const struct compiler_family *family,
                      struct strvec words) {
    struct trial trial = trial_new(step);
    struct command command = command_parse(step->arena, family->expand(step->arena, words));
    strvec_push(step->arena, &trial.words, family->dry_run_flag);
    strvec_extend(step->arena, &trial.words, words);
    FOR_ARGUMENTS (argument, &command) {
        enum role role = argument->option->role;
        /* The value of an option that only this family has is taken for an input. */
        if (role <= ROLE_PLAIN || role == ROLE_MODE || role == ROLE_LANGUAGE ||
            (role == ROLE_INPUT && !extension_is_handwritten(argument->value) &&
             !matches_any(argument->value, "*.o *.a"))) {
            put_string(&trial.key, argument->option->name);
            put_string(&trial.key, argument->value);
        }
    }
    return works(&trial);
}
