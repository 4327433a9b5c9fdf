/* The files of a walk: where it starts, and how what it has found becomes facts. */
#include "wrapper/observe/compiler/includes.h"

#include <fcntl.h>

struct source_file *includes_file_at(struct includes *includes, const char *path) {
    struct source_file *file = table_get(&includes->paths, bytes_of(path));
    struct look look;
    if (file)
        return file;
    look_at(AT_FDCWD, path, &look);
    if (look.target_error)
        return NULL;
    uint64_t node = node_of(&look.target);
    if (!(file = table_get(&includes->files, VARIABLE_BYTES(node)))) {
        file = ARENA_NEW(includes->arena, struct source_file, 1);
        file->look = look;
        file->was_seen_early = !includes->inference->started_ns;
        table_put(includes->arena, &includes->files, VARIABLE_BYTES(node), file);
    }
    table_put(includes->arena, &includes->paths, bytes_of(path), file);
    return file;
}

bool includes_list(struct includes *includes, const char *path) {
    struct source_file *file = includes_file_at(includes, path);
    if (!file)
        return false;
    file->is_listed = true;
    table_put(includes->arena, &includes->listed_sizes, VARIABLE_BYTES(file->look.target.st_size),
              file);
    return true;
}

static struct source_file *file_of_text(struct includes *includes, struct buffer *text) {
    struct source_file *file = ARENA_NEW(includes->arena, struct source_file, 1);
    file->scanned = source_text_scan(includes->arena, &includes->inference->step->store->memo,
                                     (struct bytes){buffer_text(text), text->size},
                                     includes->has_line_comments);
    file->is_listed = file->is_early = true;
    return file;
}

static void add_definition(struct buffer *text, const char *value) {
    int length = (int)strcspn(value, "=");
    /* The value may end with a backslash. */
    buffer_format(text, "#define %.*s %s\n\n", length, value,
                  value[length] ? value + length + 1 : "1");
}

/* clang's driver takes a.h.pch or a.h.gch in place of -include a.h. */
static void add_forced(struct includes *includes, const char *name, bool is_for_driver) {
    struct arena *arena = includes->inference->arena;
    strvec_push(arena, &includes->forced, name);
    FOR_STRINGS (extension, STRINGS(".pch", ".gch")) {
        const char *path = arena_concat(arena, name, extension);
        if (is_for_driver && !includes->survey.is_gcc &&
            inference_ask(includes->inference, path, ASK_STAT))
            strvec_push(arena, &includes->precompiled, path);
    }
}

void includes_add_macros(struct includes *includes, struct bytes definitions) {
    struct buffer text = {.arena = includes->arena};
    buffer_add(&text, definitions.data, definitions.size);
    for (size_t i = 0; i < includes->precompiled_defines.count; i++)
        add_definition(&text, includes->precompiled_defines.items[i]);
    includes->precompiled_macros = file_of_text(includes, &text);
}

void includes_begin(struct includes *includes) {
    const struct survey *survey = &includes->survey;
    struct buffer text = {.arena = includes->arena};
    includes->searches = ARENA_NEW(includes->arena, struct search *, survey->list_count);
    for (size_t i = 0; i < survey->list_count; i++)
        includes->searches[i] =
            search_new(includes->inference, includes->arena, survey, &survey->lists[i]);
    includes->has_line_comments =
        !count_matching(includes->inference->step->command.expansion.words,
                        "-ansi -std=c89 -std=c90 -std=iso9899:1990 -std=iso9899:199409");
    /* The built-in macros that could be a piece of a name that matters. */
    FOR_STRINGS (value,
                 STRINGS("__USER_LABEL_PREFIX__=_", "__INT32_FMTi__=\"i\"", "__INT32_FMTd__=\"d\"",
                         "__UINT32_FMTu__=\"u\"", "__UINT32_FMTo__=\"o\""))
        add_definition(&text, value);
    for (size_t i = 0; i < survey->forced.count; i++)
        add_forced(includes, survey->forced.items[i], true);
    for (size_t i = 0; i < survey->defines.count; i++)
        add_definition(&text, survey->defines.items[i]);
    FOR_ARGUMENTS (argument, &includes->inference->step->command) {
        if (!strcmp(argument->option->name, "-D"))
            add_definition(&text, argument->value);
        else if (argument->option->role == ROLE_HEADER &&
                 (argument->option->traits & TRAIT_PRECOMPILED))
            strvec_push(includes->inference->arena, &includes->precompiled, argument->value);
        else if (argument->option->role == ROLE_HEADER)
            add_forced(includes, argument->value, !strcmp(argument->option->name, "-include"));
    }
    includes->command = file_of_text(includes, &text);
    if (!strcmp(includes->source->value, "-")) {
        int fd = includes->inference->step->stdin_fd;
        struct stat status;
        text = (struct buffer){.arena = includes->arena};
        if (fstat(fd, &status) != 0 || !read_at(fd, buffer_reserve(&text, (size_t)status.st_size),
                                                (size_t)status.st_size, 0, &text.size))
            refuse(includes->inference->bypass, REASON_STDIN, NULL);
        table_put(includes->arena, &includes->paths, bytes_of("-"), file_of_text(includes, &text));
    }
}

/* gcc tries each file in a folder of precompiled headers. */
static bool record_precompiled(struct inference *inference, const char *path) {
    struct strvec names = {0};
    if (S_ISDIR(inference_ask(inference, path, ASK_READ)))
        read_folder(inference->arena, path, "*", &names);
    for (size_t i = 0; i < names.count; i++)
        if (!inference_read(inference, path_join(inference->arena, path, names.items[i])))
            return false;
    return inference_read(inference, path);
}

static struct bytes without_dot(const char *path) {
    while (after_prefix(path, "./"))
        path += 1 + strspn(path + 1, "/");
    return bytes_of(path);
}

static bool record_found(struct includes *includes, const struct found *found,
                         enum directive_kind kind) {
    struct inference *inference = includes->inference;
    const char *path = found->path;
    const struct source_file *file = includes_file_at(includes, path);
    table_put(includes->arena, &includes->recorded, without_dot(path), includes);
    if (found->is_precompiled) {
        strvec_push(inference->arena, &includes->loaded, path);
        return record_precompiled(inference, path);
    }
    if (!file)
        return refuse(inference->bypass, REASON_INPUT_CHANGED, path);
    if (kind > DIRECTIVE_PROBE || !S_ISREG(file->look.target.st_mode) ||
        matches_any(path, "/proc/* /sys/*"))
        return inference_read(inference, path);
    inference_ask(inference, path, ASK_READ);
    return file->is_early || (kind == DIRECTIVE_PROBE && file->was_seen_early) ||
           inference_trusts(inference, path, &file->look);
}

bool includes_record(struct includes *includes, enum walk_kind kind, struct strvec listed) {
    struct inference *inference = includes->inference;
    for (size_t i = 0; i < includes->use_count; i++) {
        const struct use *use = &includes->uses[i];
        if (!includes->uses[use->is_in_umbrella ? use->parent : i].is_live)
            continue;
        search_record(includes->searches[use->list], use->query,
                      kind == WALK_LISTED && use->kind == DIRECTIVE_INCLUDE);
        for (const struct found *found = use->found; found; found = found->next) {
            if (!record_found(includes, found, use->kind))
                return false;
        }
    }
    table_put(includes->arena, &includes->recorded, without_dot(includes->source->value), includes);
    for (size_t i = 0; i < listed.count; i++)
        if (!table_get(&includes->recorded, without_dot(listed.items[i])) &&
            includes_file_at(includes, listed.items[i]) &&
            includes_file_at(includes, listed.items[i])->is_reached &&
            !record_found(includes, &(struct found){.path = listed.items[i]}, DIRECTIVE_INCLUDE))
            return false;
    return !inference->bypass->reason;
}
