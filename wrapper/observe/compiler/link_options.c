#include "wrapper/observe/compiler/link_options.h"

enum use {
    USE_NONE,
    USE_STATIC,
    USE_FILE,
    USE_SCRIPT, /* A file that is sought in the library folders too. */
    USE_FILE_LIST,
    USE_LIBRARY,
    USE_FRAMEWORK,
    USE_FOLDER,
    USE_FRAMEWORK_FOLDER,
    USE_SYSROOT,
    USE_RUN_PATH,
    USE_OUTPUT,
    USE_LIST,
    USE_EMULATION,
};

enum { JOINED = 1, DRIVERS_ONLY = 2 };

/* Names have one dash. `use` is about the last value. With JOINED, the one value may follow the
 * name in the same word. */
struct row {
    const char *names;
    unsigned values;
    enum use use;
    unsigned traits;
};

/* GNU ld, gold, lld and mold. A value may also follow an equals sign. */
static const struct row elf_rows[] = {
    {"-( -) -Bdynamic -Bno-symbolic -Bshareable -Bsymbolic* -E -EB -EL -M -O0 -O1 -O2 -O3 -S -X "
     "-add-needed -allow-multiple-definition -allow-shlib-undefined -apply-dynamic-relocs "
     "-as-needed -be8 -build-id -build-id=0x* -build-id=fast -build-id=md5 -build-id=none "
     "-build-id=sha1 -build-id=sha256 -build-id=tree -call_shared -color-diagnostics* "
     "-copy-dt-needed-entries -cref -default-symver -demangle* -disable-new-dtags -discard-* -dy "
     "-dynamic-list-cpp-* -dynamic-list-data -eh-frame-hdr -emit-relocs -enable-new-dtags "
     "-end-group -end-lib -export-dynamic -fatal-warnings -fix-cortex-* -g -gc-keep-exported "
     "-gc-sections -gdb-index -no-add-needed -no-allow-* -no-as-needed -no-copy-dt-needed-entries "
     "-no-demangle -no-dynamic-linker -no-eh-frame-hdr -no-export-dynamic -no-fatal-warnings "
     "-no-gc-sections -no-keep-memory -no-pie -no-relax -no-rosegment -no-threads -no-undefined* "
     "-no-warn-* -no-whole-archive -pie -pop-state -print-gc-sections -print-map "
     "-print-memory-usage -push-state -q -reduce-memory-overheads -relax -rosegment -s -shared "
     "-sort-common* -start-group -start-lib -strip-all -strip-debug -threads -threads=* "
     "-undefined-version -warn-backrefs -warn-common -warn-execstack -warn-once -warn-rwx-segments "
     "-warn-shared-textrel -warn-textrel -warn-unresolved-symbols -whole-archive -x",
     0, USE_NONE, 0},
    {"-Bstatic -N -dn -i -n -nmagic -non_shared -omagic -r -relocatable -static", 0, USE_STATIC, 0},
    {"-O -Tbss -Tdata -Ttext -Ttext-segment -compress-debug-sections -defsym -dynamic-linker -e "
     "-entry -error-limit -exclude-libs -export-dynamic-symbol -fini -h -hash-style -icf "
     "-image-base -init -orphan-handling -pack-dyn-relocs -package-metadata -require-defined "
     "-section-start -soname -sort-section -thread-count -u -undefined -unresolved-symbols -wrap",
     1, USE_NONE, 0},
    {"-T -dT -default-script -dynamic-list -export-dynamic-symbol-list -script -version-script", 1,
     USE_SCRIPT, 0},
    {"-call-graph-ordering-file -just-symbols -retain-symbols-file -section-ordering-file "
     "-symbol-ordering-file",
     1, USE_FILE, 0},
    {"-library", 1, USE_LIBRARY, 0},
    {"-library-path", 1, USE_FOLDER, 0},
    {"-rpath -rpath-link", 1, USE_RUN_PATH, 0},
    {"-Map", 1, USE_OUTPUT, 0},
    {"-dependency-file", 1, USE_LIST, 0},
    {"-fuse-ld -o -plugin-opt", 1, USE_NONE, DRIVERS_ONLY},
    {"-plugin", 1, USE_FILE, DRIVERS_ONLY},
    {"-sysroot", 1, USE_SYSROOT, DRIVERS_ONLY},
    {"-l", 1, USE_LIBRARY, JOINED},
    {"-L", 1, USE_FOLDER, JOINED},
    {"-R", 1, USE_RUN_PATH, JOINED},
    {"-T", 1, USE_SCRIPT, JOINED},
    {"-z", 1, USE_NONE, JOINED},
    {"-m", 1, USE_EMULATION, JOINED | DRIVERS_ONLY},
    {0},
};

/* Apple's linkers, and ld64.lld. */
static const struct row macho_rows[] = {
    {"-O0 -O1 -O2 -O3 -Os -Oz -ObjC -S -Z -adhoc_codesign -all_load -application_extension "
     "-arch_errors_fatal -arch_multiple -bind_at_load -bundle -dead_strip -dead_strip_dylibs "
     "-debug_variant -keep_dwarf_unwind -mark_dead_strippable_dylib -no_application_extension "
     "-no_eh_labels -no_objc_category_merging -objc_stubs_fast -objc_stubs_small "
     "-deduplicate -demangle -dylib -dynamic -execute -export_dynamic -fatal_warnings "
     "-fixup_chains -flat_namespace -headerpad_max_install_names -ignore_auto_link "
     "-keep_private_externs -ld_classic -ld_new -no_adhoc_codesign -no_compact_unwind "
     "-no_data_const -no_deduplicate -no_exported_symbols -no_fixup_chains -no_function_starts "
     "-no_implicit_dylibs -no_pie -no_uuid -no_warn_* -no_weak_imports -pie -reproducible -s "
     "-search_dylibs_first -search_paths_first -single_module -twolevel_namespace -w -warn_commons "
     "-warn_duplicate_libraries -warn_unused_dylibs -x",
     0, USE_NONE, 0},
    {"-r -static", 0, USE_STATIC, 0},
    {"-U -allowable_client -client_name -compatibility_version -current_version "
     "-dylib_compatibility_version -dylib_current_version -dylib_install_name -e -exported_symbol "
     "-final_output -headerpad -init -install_name -multiply_defined -objc_abi_version -oso_prefix "
     "-pagezero_size -rpath -sdk_version -stack_size -u -umbrella -undefined -unexported_symbol "
     "*_version_min",
     1, USE_NONE, 0},
    {"-alias", 2, USE_NONE, 0},
    {"-sectalign -segprot", 3, USE_NONE, 0},
    {"-alias_list -bundle_loader -exported_symbols_list -force_load -load_hidden -needed_library "
     "-order_file -reexport_library -reexported_symbols_list -unexported_symbols_list "
     "-upward_library -weak_library",
     1, USE_FILE, 0},
    {"-sectcreate", 3, USE_FILE, 0},
    {"-filelist", 1, USE_FILE_LIST, 0},
    {"-framework -needed_framework -reexport_framework -upward_framework -weak_framework", 1,
     USE_FRAMEWORK, 0},
    {"-syslibroot", 1, USE_SYSROOT, 0},
    {"-map", 1, USE_OUTPUT, 0},
    {"-dependency_info", 1, USE_LIST, 0},
    {"-platform_version", 3, USE_NONE, 0},
    /* These matter only to LTO, which is not cached. */
    {"-cache_path_lto -lto_library -mllvm -object_path_lto", 1, USE_NONE, 0},
    {"-arch -o", 1, USE_NONE, DRIVERS_ONLY},
    {"-l", 1, USE_LIBRARY, JOINED},
    {"-hidden-l", 1, USE_LIBRARY, JOINED},
    {"-needed-l", 1, USE_LIBRARY, JOINED},
    {"-reexport-l", 1, USE_LIBRARY, JOINED},
    {"-upward-l", 1, USE_LIBRARY, JOINED},
    {"-weak-l", 1, USE_LIBRARY, JOINED},
    {"-L", 1, USE_FOLDER, JOINED},
    {"-F", 1, USE_FRAMEWORK_FOLDER, JOINED},
    {0},
};

/* Options that are not in the tables, and would pass for -l with a value. */
static const char not_libraries[] = "-lazy_* -lazy-l* -ld_* -linker* -load_* -lto-* -lto_* -l*=*";

void link_add_once(struct arena *arena, struct strvec *list, const char *text) {
    if (!strvec_has(*list, text))
        strvec_push(arena, list, text);
}

/* `*value` is the one that is in the same word, or NULL. */
static const struct row *find_row(struct arena *arena, bool is_macho, const char *word,
                                  const char **value) {
    bool is_long = !is_macho && after_prefix(word, "--");
    const char *equals = is_macho ? NULL : strchr(word += is_long, '=');
    const char *name = equals ? arena_copy(arena, word, (size_t)(equals - word)) : word;
    for (const struct row *row = is_macho ? macho_rows : elf_rows; row->names; row++) {
        const char *rest = row->traits & JOINED ? after_prefix(word, row->names) : NULL;
        *value = rest ? (*rest ? rest : NULL) : equals && row->values ? equals + 1 : NULL;
        if (row->traits & JOINED ? rest && !is_long && !(row->use == USE_LIBRARY && equals) &&
                                       !matches_any(word, not_libraries)
                                 : matches_any(row->values ? name : word, row->names))
            return row;
    }
    return NULL;
}

static bool add_file_list(struct inference *inference, struct link_options *options,
                          const char *path) {
    struct bytes text;
    if (strchr(path, ',') || !inference_read(inference, path) ||
        !inference_text(inference, inference->arena, path, &text))
        return false;
    struct strvec lines = strvec_split(inference->arena, text.data, '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (*lines.items[i])
            strvec_push(inference->arena, &options->files, lines.items[i]);
    return true;
}

/* Returns false for a value that means more than its use says. */
static bool use_value(struct inference *inference, struct link_options *options, enum use use,
                      const char *value) {
    struct arena *arena = inference->arena;
    struct stat status;
    switch (use) {
    case USE_NONE:
        break;
    case USE_STATIC:
        options->may_be_static = true;
        break;
    case USE_SCRIPT:
        link_add_once(arena, &options->names, value);
        strvec_push(arena, &options->files, value);
        break;
    case USE_FILE:
        strvec_push(arena, &options->files, value);
        break;
    case USE_FILE_LIST:
        return add_file_list(inference, options, value);
    case USE_LIBRARY:
        if (options->is_macho ? has_suffix(value, ".o") : *value == ':')
            link_add_once(arena, &options->names, value + !options->is_macho);
        else
            link_add_once(arena, &options->libraries, value);
        break;
    case USE_FRAMEWORK:
        link_add_once(arena, &options->frameworks, value);
        return !strchr(value, ',');
    case USE_FOLDER:
        link_add_once(arena, &options->folders, value);
        break;
    case USE_FRAMEWORK_FOLDER:
        link_add_once(arena, &options->framework_folders, value);
        break;
    case USE_SYSROOT:
        link_add_once(arena, &options->sysroots, value);
        break;
    case USE_RUN_PATH:
        /* -R with a file takes that file's symbols. */
        strvec_push(arena, &options->files, value);
        link_add_once(arena, &options->run_paths, value);
        break;
    case USE_LIST:
    case USE_OUTPUT:
        if (use == USE_LIST && options->list)
            return false;
        options->list = use == USE_LIST ? value : options->list;
        strvec_push(arena, &options->outputs, value);
        /* GNU ld puts the output's name for a %, and after a folder. */
        return !strchr(value, '%') && !(stat(value, &status) == 0 && S_ISDIR(status.st_mode));
    case USE_EMULATION:
        options->emulation = value;
        break;
    }
    return true;
}

static bool expand(struct inference *inference, struct strvec *words, bool is_macho) {
    struct strvec expanded = {0};
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (*word != '@' ||
            (is_macho && matches_any(word, "@rpath* @loader_path* @executable_path*"))) {
            strvec_push(inference->arena, &expanded, word);
            continue;
        }
        /* A second look is the one that the recorder vouches for. */
        struct expansion file = response_expand(inference->arena, WORDS(inference->arena, word));
        for (size_t k = 0; k < file.file_count; k++)
            if (!inference_read(inference, file.files[k].path))
                return false;
        struct expansion again = response_expand(inference->arena, WORDS(inference->arena, word));
        if (file.is_ambiguous || !file.file_count || !strvec_equal(file.words, again.words))
            return inference_refuse(inference, word);
        strvec_extend(inference->arena, &expanded, file.words);
    }
    *words = expanded;
    return true;
}

bool link_options_add(struct inference *inference, struct link_options *options,
                      struct strvec words, bool by_driver) {
    if (!expand(inference, &words, options->is_macho))
        return false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *value = NULL;
        if (*word != '-') {
            strvec_push(inference->arena, &options->files, word);
            continue;
        }
        const struct row *row = find_row(inference->arena, options->is_macho, word, &value);
        bool is_sound = row && (by_driver || !(row->traits & DRIVERS_ONLY));
        /* The driver may put other words between an option and one that starts with a dash. */
        for (unsigned left = is_sound && !value ? row->values : 0; is_sound && left; left--)
            is_sound =
                ++i < words.count && (*(value = words.items[i]) != '-' || !strcmp(word, "-mllvm"));
        options->may_be_static |= after_prefix(word, "-hidden-l") != NULL;
        if (!is_sound || !use_value(inference, options, row->use, value ? value : ""))
            return inference_refuse(inference,
                                    arena_concat(inference->arena, "the linker's option ", word));
    }
    return true;
}
