#include "wrapper/mend/naming.h"

#include "cache/trace/stamp.h"
#include "wrapper/mend/fixed_command.h"
#include "wrapper/mend/naming_record.h"
#include "wrapper/mend/nvcc_naming.h"
#include "wrapper/step/fixed_words.h"
#include "wrapper/step/folders.h"
#include "wrapper/step/gpu.h"

#include <fcntl.h>
#include <unistd.h>

/* These make the result depend on how a path is spelled, or leave fixed names where they cannot be
 * removed: in a cache of the compiler's, or in the names of a device's symbols. */
static const char minds_paths[] =
    "-ivfsoverlay* -vfsoverlay* -working-directory* -gmodules -fimplicit-modules "
    "*thinlto-cache-dir* *cache_path_lto* *cache-dir=* -flto-incremental* -fthinlto-index* "
    "-T* -Wl,-T* *--script* -fsycl* -fopenmp-targets* -foffload=* -";
/* The same, unless gpu.h applies. */
static const char is_for_device[] = "--offload* --cuda-gpu-arch* cuda hip -xcuda -xhip *.cu *.hip";
/* No proof moves these. */
static const char hides_paths[] =
    "-flto* -fsanitize=* -gz -gz=zlib* -gz=zstd -emit-llvm -fembed-bitcode* " GCOV_FLAGS;
/* These write a second file, to which no prefix map applies. */
static const char lists_sources[] = "-fstack-usage -ftime-trace";
static const char precompiles[] = "-emit-pch --precompile -fmodule-output* -fmodule-header* "
                                  "c-header c++-header c++-module -xc-header -xc++-header "
                                  "-xc++-module";
static const char may_read_precompiled[] =
    "-include-pch -fmodule-file=* -fprebuilt-module-path=* -fmodules-ts -fmodule-mapper=* "
    "-Winvalid-pch -fpch-preprocess";

static bool has_word(const struct step *step, const char *patterns) {
    return count_matching(step->command.expansion.words, patterns);
}

bool is_precompiling(const struct step *step) {
    const struct argument *source = step->command.source;
    return has_word(step, precompiles) ||
           (source && matches_any(source->value, "*.h *.hh *.hpp *.hxx *.cppm *.ccm *.cxxm"));
}

/* CMake starts clang-tidy and its kin beside the compiler, and not through its launcher. They would
 * take a header at a fixed name and the same one at its real path for two files. */
static bool has_unwrapped_readers(const struct step *step, const char *output) {
    const char *rules = path_join(step->arena, path_parent(step->arena, output), "build.make");
    bool has = false;
    FOR_STRINGS (path, STRINGS("build.ninja", "CMakeFiles/rules.ninja", rules)) {
        struct stat status;
        int fd = open_regular(AT_FDCWD, path, &status);
        has |= fd >= 0 && file_contains(fd, " __run_co_compile ");
        close_fd(&fd);
    }
    return has;
}

static bool device_needs_real_names(const struct step *step) {
    /* hipcc would not see a source that was moved into a response file. */
    if (step_family(step)->starts_clang &&
        (step->command.expansion.file_count || !step_is_clang_behind_hipcc(step)))
        return true;
    return step->command.is_for_gpus ? gpu_names_module_by_path(step)
                                     : has_word(step, is_for_device);
}

static bool must_have_real_names(const struct step *step) {
    bool is_clang = step_clang_has(step, PROGRAM_WRITES_ASTS);
    const char *output = step_output(step);
    /* Such a step could not be started again. */
    FOR_ARGUMENTS (argument, &step->command)
        if (output && argument->option->role == ROLE_INPUT && !strcmp(argument->value, output))
            return true;
    if (output && has_word(step, "-emit-pch") && has_unwrapped_readers(step, output))
        return true;
    return step->side != SIDE_HOST || step_family(step)->has_own_syntax ||
           step_compiler_has(step, PROGRAM_OTHER_CACHE) || has_word(step, minds_paths) ||
           device_needs_real_names(step) ||
           (is_clang && has_word(step, "-fmodules") && !has_word(step, "-fno-implicit-modules")) ||
           words_need_real_names(step->command.expansion.words, command_compiles(&step->command)) ||
           /* Without maps, __FILE__ would be hidden in the intermediate code. */
           (!step->map_count && step->command.mode != MODE_LINK && has_word(step, "-flto*"));
}

/* The values of `flag`, whether or not each word comes after -Xclang. */
static struct strvec values_of(const struct step *step, const char *flag) {
    struct strvec words = step->command.expansion.words, values = {0};
    for (size_t i = 0; i + 1 < words.count; i++) {
        size_t next = i + 1 + !strcmp(words.items[i + 1], "-Xclang");
        if (!strcmp(words.items[i], flag) && next < words.count)
            strvec_push(step->arena, &values, words.items[next]);
    }
    return values;
}

/* gcc's file of modules has a name and a path on each line, and may start with their folder. */
static void add_mapped_modules(struct arena *arena, const char *mapper, struct strvec *files) {
    enum { SIZE_LIMIT = 4 << 20 };
    struct bytes text;
    const char *folder = ".";
    if (!read_file(arena, mapper, SIZE_LIMIT, &text))
        return;
    struct strvec lines = strvec_split(arena, text.data, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *space = strchr(lines.items[i], ' ');
        if (space && after_prefix(lines.items[i], "$root "))
            folder = space + 1;
        else if (space)
            strvec_push(arena, files, path_join(arena, folder, space + 1));
    }
}

/* Those that the command shows. */
static struct strvec precompiled_inputs(const struct step *step) {
    struct arena *arena = step->arena;
    struct strvec words = step->command.expansion.words, headers = values_of(step, "-include"),
                  files = values_of(step, "-include-pch");
    for (size_t i = 0; i < words.count; i++) {
        if (after_prefix(words.items[i], "-fmodule-file="))
            strvec_push(arena, &files, strrchr(words.items[i], '=') + 1);
        if (after_prefix(words.items[i], "-fmodule-mapper="))
            add_mapped_modules(arena, strchr(words.items[i], '=') + 1, &files);
    }
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_INPUT && has_suffix(argument->value, ".pcm"))
            strvec_push(arena, &files, argument->value);
    for (size_t i = 0; i < headers.count && !is_precompiling(step); i++) {
        FOR_STRINGS (extension, STRINGS(".gch", ".pch")) {
            const char *path = arena_concat(arena, headers.items[i], extension);
            if (access(path, F_OK) == 0)
                strvec_push(arena, &files, path);
        }
    }
    return files;
}

static bool precompiled_file_has(const struct step *step, const char *path, const char *text) {
    struct memo *memo = &step->store->memo;
    uint64_t key[] = {version_of(memo, path), hash_of(text, strlen(text), 0)};
    bool has = false;
    struct stat status;
    if (!key[0] || memo_get(memo, MEMO_HAS_NAME, VARIABLE_BYTES(key), &has, sizeof has))
        return has;
    int fd = open_regular(AT_FDCWD, path, &status);
    has = fd >= 0 && file_contains(fd, text);
    close_fd(&fd);
    memo_put(memo, MEMO_HAS_NAME, VARIABLE_BYTES(key), &has, sizeof has);
    return has;
}

static bool any_has(const struct step *step, struct strvec files, const char *text) {
    for (size_t i = 0; i < files.count; i++)
        if (precompiled_file_has(step, files.items[i], text))
            return true;
    return false;
}

/* The folders that `text` has a path in, as bits. */
static unsigned folders_in(struct arena *arena, const struct fixed_names *names, const char *text) {
    const char *fixed = to_fixed(arena, names, text);
    unsigned found = 0;
    for (size_t i = 0; fixed != text && i < names->count; i++)
        found |= strstr(fixed, names->folders[i].fixed) ? 1U << i : 0;
    return found;
}

/* A build that reaches its sources by ".." needs its build folder to keep its place in the
 * checkout. CMake's uses absolute paths. */
static bool needs_own_name(struct arena *arena, const struct mapped_folder *folder,
                           const char *checkout) {
    return strcmp(folder->name, "build") != 0 || !checkout || !path_below(folder->path, checkout) ||
           access(path_join(arena, folder->path, "CMakeCache.txt"), F_OK) == 0;
}

static struct fixed_names *name_folders(const struct step *step) {
    struct mapped_folders folders = folders_find(step);
    struct fixed_names *names = ARENA_NEW(step->arena, struct fixed_names, 1);
    const char *checkout = NULL;
    for (size_t i = 0; i < folders.count; i++)
        checkout = !strcmp(folders.items[i].name, "checkout") ? folders.items[i].path : checkout;
    for (size_t i = folders.count; i--;) {
        const struct mapped_folder *folder = &folders.items[i];
        if (needs_own_name(step->arena, folder, checkout))
            fixed_names_add(step->arena, names, folder->name, folder->path);
    }
    return names;
}

/* An environment that is merely active must not make a difference. */
static void keep_named_folders(const struct step *step, struct fixed_names *names) {
    struct arena *arena = step->arena;
    struct strvec texts = WORDS(arena, step->cwd, folders_cwd(step), step->compiler.path);
    strvec_extend(arena, &texts, step->command.expansion.words);
    FOR_STRINGS (name, STRINGS("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH",
                               "LD_LIBRARY_PATH"))
        if (step_variable(step, name))
            strvec_push(arena, &texts, step_variable(step, name));
    unsigned named = 0;
    for (size_t i = 0; i < texts.count; i++)
        named |= folders_in(arena, names, texts.items[i]);
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++)
        if ((named & (1U << i)) || !matches_any(names->folders[i].name, "conda venv listed-*"))
            names->folders[kept++] = names->folders[i];
    names->count = kept;
}

static bool includes_any_path(const struct step *step, const char *path) {
    struct content content;
    return content_of(&step->store->memo, path, &content) && content.kind == CONTENT_TEXT &&
           (content.marks & MARK_INCLUDES_ANY_PATH);
}

/* Build systems write such lines for precompiled headers and unity builds. A file with a raw string
 * or a spliced line is left alone, since there a line need not be what it seems. */
static void add_source(const struct step *step, struct fixed_names *names, const char *path) {
    enum { SIZE_LIMIT = 1 << 20 };
    struct arena *arena = step->arena;
    struct bytes text;
    bool has_changed = false;
    for (size_t i = 0; i < names->source_count; i++)
        if (same_file_at(names->sources[i].real, path))
            return;
    if (!includes_any_path(step, path) || !read_file(arena, path, SIZE_LIMIT, &text) ||
        strlen(text.data) != text.size || bytes_contain(text, "R\"") || bytes_contain(text, "\\\n"))
        return;
    struct strvec lines = strvec_split(arena, text.data, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (matches_any(line, "#include*"))
            lines.items[i] = to_fixed(arena, names, line);
        has_changed |= lines.items[i] != line;
    }
    if (has_changed)
        *ARENA_PUSH(arena, names->sources, names->source_count) = (struct fixed_source){
            path_tidy(arena, step->cwd, path), bytes_of(strvec_join(arena, lines, '\n')), NULL};
}

static bool command_shows_folder(const struct step *step, const struct fixed_names *names) {
    struct strvec words = step->command.expansion.words;
    for (size_t i = 0; i < words.count; i++)
        if (to_fixed(step->arena, names, words.items[i]) != words.items[i])
            return true;
    return to_fixed(step->arena, names, step->compiler.path) != step->compiler.path;
}

static bool has_made_precompiled(const struct step *step, const char *path) {
    for (size_t size = strlen(path); size > 1; size--)
        if ((path[size] == '/' || !path[size]) &&
            memo_get(&step->store->memo, MEMO_PRECOMPILES, (struct bytes){path, size}, NULL, 0))
            return true;
    return false;
}

/* gcc finds x.h.gch for `#include "x.h"` with no flag, so a step's command cannot show that it will
 * read one. The mapped folders in which one has been made are remembered instead. */
static bool may_find_precompiled(const struct step *step) {
    return has_made_precompiled(step, folders_cwd(step)) ||
           has_made_precompiled(step,
                                path_tidy(step->arena, step->cwd, step->command.source->value));
}

void naming_note_output(const struct step *step, const char *path) {
    const char *rest;
    if (is_precompiling(step) && !matches_any(path, "*.d *.o"))
        naming_record_write(step, path);
    if (!strstr(path, ".gch") || step->fixed->source_count)
        return;
    FOR_STRINGS (place, STRINGS(step->cwd, path_tidy(step->arena, step->cwd, path))) {
        const struct fixed_folder *folder = fixed_folder_of(step->fixed, place, &rest);
        FOR_STRINGS (name, folder ? STRINGS(folder->real, folder->physical) : NULL)
            memo_put(&step->store->memo, MEMO_PRECOMPILES, bytes_of(name), NULL, 0);
    }
}

/* Whether it is of a kind that no proof would share. This is asked of every call, so it is cheap.
 */
static bool is_beyond_proof(const struct step *step) {
    const struct command *command = &step->command;
    const char *output = step_output(step);
    if (!command->input_count || command->mode < MODE_ASSEMBLY)
        return false;
    return command->opaque || command->mode != MODE_OBJECT || command->input_count > 1 ||
           (command->source->language != LANGUAGE_C && command->source->language != LANGUAGE_CXX) ||
           step_has(step, TRAIT_SCRIPTED | TRAIT_HASHES_PATHS | TRAIT_PRECOMPILED) ||
           (step_has(step, TRAIT_SIDE_OUTPUT) &&
            ((output && *output == '/') || has_word(step, lists_sources))) ||
           step_compiler_has(step, PROGRAM_UNKNOWN) || has_word(step, hides_paths) ||
           has_word(step, may_read_precompiled) || is_precompiling(step) ||
           may_find_precompiled(step);
}

/* A link of relative paths with known flags is shared as it is. */
static bool is_shared_anyway(const struct step *step, const struct fixed_names *names) {
    return !command_compiles(&step->command) && !step->command.opaque &&
           !step_compiler_has(step, PROGRAM_UNKNOWN) && !has_word(step, "-flto*") &&
           !command_shows_folder(step, names);
}

/* Whether the compiler comes with the project, is installed anew for each build, or is in another
 * place for each user. conda's clang has its environment's path in its libraries. */
static bool compiler_moves(const struct step *step, const struct fixed_names *names) {
    const char *rest;
    const struct fixed_folder *folder = fixed_folder_of(names, step->compiler.path, &rest);
    if (folder && !strcmp(folder->name, "conda") && step_compiler_has(step, PROGRAM_READS_SPECS))
        return step->command.mode >= MODE_ASSEMBLY;
    for (size_t i = 0; folder && i < names->count; i++)
        if (matches_any(names->folders[i].name, "checkout build build-env conda-build listed-*") &&
            path_below(folder->real, names->folders[i].real))
            return step->command.mode >= MODE_ASSEMBLY;
    return false;
}

/* gcc passes all its flags on in one variable, which may have 128 KiB. */
static bool would_be_too_long(const struct step *step, const struct fixed_names *names) {
    enum { LIMIT = 100 << 10 };
    size_t size = 0, growth = 0;
    FOR_ARGUMENTS (argument, &step->command) {
        size_t length = strlen(argument->value);
        if (argument->option->role == ROLE_INPUT)
            continue;
        size += length + strlen(argument->option->name) + sizeof "'' ''";
        growth += strlen(to_fixed(step->arena, names, argument->value)) - length;
    }
    return growth && size + growth > LIMIT;
}

/* A map of a folder above one of these would cease to apply. */
static bool maps_above(const struct step *step, const struct fixed_names *names) {
    FOR_ARGUMENTS (map, &step->command) {
        if (map->option->role != ROLE_PREFIX_MAP)
            continue;
        const char *prefix = arena_copy(step->arena, map->value, strcspn(map->value, "=")), *rest;
        for (size_t i = 0; !fixed_folder_of(names, prefix, &rest) && i < names->count; i++)
            if (after_prefix(names->folders[i].real, prefix))
                return true;
    }
    return false;
}

/* Such as --config=/checkout/a.cfg, whose path a key has as it is. With no `names`: any such path
 * that is not the system's. */
static bool flag_file_moves(const struct step *step, const struct fixed_names *names) {
    FOR_ARGUMENTS (argument, &step->command) {
        const char *map = after_prefix(argument->value, "-fmodule-map-file=");
        const char *path = argument->option->traits & TRAIT_FLAG_FILE ? argument->value : map;
        if (path && *path == '/' &&
            (names ? to_fixed(step->arena, names, path) != path : !is_system_path(path)))
            return true;
    }
    return false;
}

static enum naming choose_for_nvcc(struct step *step) {
    struct fixed_names *names = name_folders(step);
    keep_named_folders(step, names);
    return nvcc_take_fixed_names(step, names) ? NAMING_FIXED : NAMING_REAL;
}

enum naming naming_choose(struct step *step, bool shares) {
    if (step_family(step)->has_stages)
        return shares && !is_bazel_action() ? choose_for_nvcc(step) : NAMING_REAL;
    if (!shares && !step_has(step, TRAIT_PRECOMPILED) &&
        !has_word(step, "-include -fmodule-mapper=* *.pcm"))
        return NAMING_REAL;
    struct strvec precompiled = precompiled_inputs(step);
    bool is_needed = any_has(step, precompiled, FIXED_MARK);
    bool is_unity = shares && command_compiles(&step->command) &&
                    step->command.mode == MODE_OBJECT &&
                    includes_any_path(step, step->command.source->value);
    bool is_wanted = shares && (precompiled.count || is_beyond_proof(step));
    bool may_move = shares && step->command.input_count &&
                    (!is_system_path(step->compiler.path) || flag_file_moves(step, NULL));
    if (!is_needed && (!(is_wanted || is_unity || may_move) || must_have_real_names(step)))
        return NAMING_REAL;

    struct fixed_names *names = name_folders(step);
    struct strvec sources = values_of(step, "-include");
    if (command_compiles(&step->command))
        strvec_push(step->arena, &sources, step->command.source->value);
    for (size_t i = 0; is_needed && i < precompiled.count; i++)
        naming_record_apply(step->arena, precompiled.items[i], names, &sources);
    for (size_t i = 0; i < sources.count; i++)
        add_source(step, names, sources.items[i]);
    /* The steps that share a precompiled file must know the same names. */
    if (!precompiled.count && !is_precompiling(step) && !names->source_count)
        keep_named_folders(step, names);
    if (!names->count)
        return NAMING_REAL;
    if (!is_needed &&
        ((!is_wanted && !names->source_count && !compiler_moves(step, names) &&
          !flag_file_moves(step, names)) ||
         is_shared_anyway(step, names) || would_be_too_long(step, names) ||
         maps_above(step, names) ||
         any_has(step, precompiled, arena_concat(step->arena, names->folders[0].real, "/"))))
        return NAMING_REAL;
    step->fixed = names;
    fixed_command_adapt(step, is_precompiling(step));
    return is_needed ? NAMING_FIXED_ONLY : NAMING_FIXED;
}

/* gcc's objects for LTO hold the compile's working directory, whatever the prefix maps say. The
 * link puts the way from its own to that one before each relative path. */
void naming_map_objects(struct step *step) {
    struct arena *arena = step->arena;
    if (step->command.mode != MODE_LINK || !has_word(step, "-flto*") ||
        !step_compiler_has(step, PROGRAM_READS_SPECS))
        return;
    const struct fixed_names *names = name_folders(step);
    const char *cwd = step_logical_cwd(step), *flag = "-fdebug-prefix-map=..";
    for (const char *slash = cwd; (slash = strchr(slash + 1, '/'));)
        flag = arena_concat(arena, flag, "/..");
    struct strvec words = {0};
    strvec_extend(arena, &words, step->command.typed);
    for (size_t i = 0; i < names->count; i++)
        strvec_push(
            arena, &words,
            arena_format(arena, "%s%s=%s", flag, names->folders[i].fixed, names->folders[i].real));
    if (to_fixed(arena, names, cwd) != cwd)
        strvec_push(arena, &words,
                    arena_format(arena, "%s%s/=", flag, to_fixed(arena, names, cwd)));
    step->command = step_parse(step, words);
}
