#include "wrapper/observe/compiler/includes.h"

#include "cache/util/clock.h"
#include "wrapper/observe/compiler/known_flags.h"

#include <fcntl.h>

/* A system header of this age is not expected to change during the compile. If it does, that is
 * noticed by its ctime. */
static const int64_t old_ns = 60LL * NS_PER_SECOND;

struct walk {
    struct includes *includes;
    enum walk_kind kind;
    struct table seen;       /* Headers, by path and folder. */
    struct strvec umbrellas; /* The Frameworks folder of each framework that a header lies in. */
    size_t list;
};

static bool is_old_system_header(const struct source_file *file, const struct found *found) {
    return found->is_system && is_settled(&file->look.target, clock_wall_ns() - old_ns);
}

static void note_umbrella(struct walk *walk, const char *path) {
    const char *end = strstr(path, ".framework/");
    const char *umbrella = end ? arena_format(walk->includes->arena, "%.*s.framework/Frameworks/",
                                              (int)(end - path), path)
                               : NULL;
    if (umbrella && !strvec_has(walk->umbrellas, umbrella))
        strvec_push(walk->includes->arena, &walk->umbrellas, umbrella);
}

static void visit(struct walk *walk, struct source_file *file, struct found found) {
    struct includes *includes = walk->includes;
    struct inference *inference = includes->inference;
    struct bytes text, key = bytes_of(arena_format(includes->arena, "%zu %d %d %s", walk->list,
                                                   found.folder, found.is_system, found.path));
    if (table_get(&walk->seen, key) ||
        (!file->scanned.text.data && !S_ISREG(file->look.target.st_mode)))
        return;
    table_put(includes->arena, &walk->seen, key, file);
    if (!file->scanned.text.data) {
        if (!inference_text(inference, includes->arena, found.path, &text)) {
            if (walk->kind != WALK_EARLY)
                refuse(inference->bypass, REASON_UNREADABLE,
                       arena_string(inference->arena, found.path));
            return;
        }
        file->scanned = source_text_scan(includes->arena, &inference->step->store->memo, text,
                                         includes->has_line_comments);
        file->is_early = !inference->started_ns;
    }
    file->is_reached = true;
    found.is_system |= (file->scanned.traits.traits & SOURCE_IS_SYSTEM) != 0;
    note_umbrella(walk, found.path);
    *ARENA_PUSH(includes->arena, includes->headers, includes->header_count) =
        (struct header){file, found};
}

/* For #pragma once, gcc reads a file and skips it, unlisted, if it is a copy of an earlier one. */
static bool may_have_been_read(const struct walk *walk, const struct source_file *file) {
    return walk->kind != WALK_LISTED || file->is_listed ||
           table_get(&walk->includes->listed_sizes, VARIABLE_BYTES(file->look.target.st_size));
}

/* A file that came or went during the run may be unlisted for that reason alone. */
static bool may_have_changed(const struct includes *includes, struct source_file *file,
                             const char *path) {
    struct look now;
    if (!file->was_seen_early)
        return !is_settled(&file->look.entry, includes->inference->started_ns) ||
               !is_settled(&file->look.target, includes->inference->started_ns);
    look_through(AT_FDCWD, path, &now);
    return stamp_of(&now.target) != stamp_of(&file->look.target);
}

static void follow(struct walk *walk, struct use use) {
    struct includes *includes = walk->includes;
    bool is_precompiled = false;
    use.list = walk->list;
    use.found = search_find(includes->searches[use.list], use.query);
    use.is_live =
        use.kind != DIRECTIVE_INCLUDE || walk->kind != WALK_LISTED || !use.includer->found.path;
    for (const struct found *found = use.found; found; found = found->next)
        is_precompiled |= found->is_precompiled;
    includes->uses_precompiled |= is_precompiled;
    for (const struct found *at = use.found; at; at = at->next) {
        struct source_file *file = includes_file_at(includes, at->path);
        struct found found = *at;
        if (!file) {
            use.is_live = true;
            continue;
        }
        use.is_live |= is_precompiled || may_have_been_read(walk, file) ||
                       may_have_changed(includes, file, at->path);
        file->is_reached |= use.is_live;
        found.is_system |= use.includer->found.is_system;
        if (use.kind == DIRECTIVE_INCLUDE && !found.is_precompiled &&
            (walk->kind == WALK_EARLY ? !is_old_system_header(file, &found)
                                      : walk->kind == WALK_ALL || file->is_listed))
            visit(walk, file, found);
    }
    if (use.is_in_umbrella)
        includes->uses[use.parent].is_live |= use.is_live && use.found;
    *ARENA_PUSH(includes->arena, includes->uses, includes->use_count) = use;
}

/* clang spells the working directory as "./", and gcc as nothing. */
static const char *home_of(const struct includes *includes, const char *path) {
    size_t length = (size_t)(path_name(path) - path);
    return length || includes->survey.is_gcc ? arena_copy(includes->arena, path, length) : "./";
}

/* gcc seeks none while it writes one. */
static bool seeks_precompiled(const struct includes *includes) {
    const struct step *step = includes->inference->step;
    return includes->survey.is_gcc &&
           !(step->command.mode == MODE_OBJECT && is_header(step, includes->source));
}

static void follow_directive(struct walk *walk, const struct header *header,
                             struct directive directive) {
    struct includes *includes = walk->includes;
    const struct found *includer = &header->found;
    bool is_quoted = directive.operand == OPERAND_QUOTED;
    int first_angled = (int)includes->survey.lists[walk->list].first_angled;
    struct use use = {.kind = directive.kind, .includer = header};
    use.query = (struct query){
        directive.name,
        is_quoted ? home_of(includes, includer->path) : NULL,
        is_quoted ? 0 : first_angled,
        includer->is_system,
        .goes_on = directive.is_next && directive.is_in_macro,
        .tries_precompiled = seeks_precompiled(includes) && directive.kind <= DIRECTIVE_PROBE &&
                             header->file == includes_file_at(includes, includes->source->value)};
    if (directive.kind == DIRECTIVE_EMBED || directive.kind == DIRECTIVE_LINE) {
        /* Without --embed-dir, they search no list. */
        use.query = (struct query){directive.name, "", .start = NOT_IN_LIST};
        follow(walk, use);
        use.query.home = directive.kind == DIRECTIVE_EMBED ? home_of(includes, includer->path) : "";
    } else if (directive.is_next && !directive.is_in_macro && includer->folder != NOT_IN_LIST) {
        use.query.home = NULL;
        use.query.start = includer->folder + 1;
    } else if (directive.is_next) {
        /* Compilers differ on where to go on from a file that no folder of the list gave. */
        follow(walk, use);
        use.query = (struct query){directive.name, .goes_on = true};
    }
    follow(walk, use);
}

static const struct header *copy_of(struct includes *includes, struct header header) {
    return memcpy(ARENA_NEW(includes->arena, struct header, 1), &header, sizeof header);
}

static void follow_header(struct walk *walk, size_t index) {
    struct includes *includes = walk->includes;
    const struct header *header = copy_of(includes, includes->headers[index]);
    const struct directives *lists[] = {&header->file->scanned.directives, &header->file->computed};
    for (size_t i = 0; i < COUNT(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            struct directive directive = lists[i]->items[j];
            if (directive.kind < DIRECTIVE_DEFINE && directive.operand < OPERAND_MACRO &&
                !directive.is_in_macro &&
                (directive.kind != DIRECTIVE_LINE || includes->survey.is_gcc))
                follow_directive(walk, header, directive);
        }
    }
}

/* A header of a framework may include from the frameworks within it. So may all that it includes.
 */
static bool follow_umbrellas(struct walk *walk, size_t first_use) {
    struct includes *includes = walk->includes;
    size_t count = includes->use_count;
    for (size_t i = first_use; i < count; i++) {
        struct use use = includes->uses[i];
        if (use.found || use.is_in_umbrella || use.kind > DIRECTIVE_PROBE ||
            !strchr(use.query.name, '/'))
            continue;
        use.is_in_umbrella = true;
        use.parent = i;
        while (includes->uses[i].umbrellas_tried < walk->umbrellas.count) {
            use.query = (struct query){use.query.name,
                                       walk->umbrellas.items[includes->uses[i].umbrellas_tried++],
                                       NOT_IN_LIST, .home_has_frameworks = true};
            follow(walk, use);
        }
    }
    return includes->use_count > count;
}

static void follow_forced(struct walk *walk) {
    struct includes *includes = walk->includes;
    const struct header *none = copy_of(includes, (struct header){0});
    struct use use = {.includer = none, .query.tries_precompiled = seeks_precompiled(includes)};
    if (includes->survey.is_gcc) {
        use.query.name = "stdc-predef.h";
        use.query.start = (int)includes->survey.lists[walk->list].first_angled;
        follow(walk, use);
    }
    for (size_t i = 0; i < includes->forced.count; i++) {
        use.query = (struct query){includes->forced.items[i], "./",
                                   .tries_precompiled = seeks_precompiled(includes)};
        follow(walk, use);
    }
}

/* The macros may be used in any file. */
static bool follow_macros(struct walk *walk, size_t first_header) {
    struct includes *includes = walk->includes;
    struct directives probes = {0};
    struct table homes = {0};
    if (!macros_list_probes(includes, &probes))
        return false;
    for (size_t i = first_header; probes.count && i < includes->header_count; i++) {
        const char *home = home_of(includes, includes->headers[i].found.path);
        if (table_get(&homes, bytes_of(home)))
            continue;
        table_put(includes->arena, &homes, bytes_of(home), includes);
        for (size_t j = 0; j < probes.count; j++)
            if (i == first_header || probes.items[j].operand == OPERAND_QUOTED ||
                probes.items[j].kind == DIRECTIVE_EMBED)
                follow_directive(walk, copy_of(includes, includes->headers[i]), probes.items[j]);
    }
    return true;
}

static bool walk_list(struct walk *walk) {
    struct includes *includes = walk->includes;
    const char *path = includes->source->value;
    struct source_file *source = includes_file_at(includes, path);
    size_t first_header = includes->header_count, first_use = includes->use_count;
    struct found place = {path, .folder = NOT_IN_LIST};
    walk->umbrellas = (struct strvec){0};
    if (source)
        visit(walk, source, place);
    place.path = "<command line>";
    visit(walk, includes->command, place);
    if (includes->precompiled_macros)
        visit(walk, includes->precompiled_macros,
              (struct found){"<precompiled>", .folder = NOT_IN_LIST});
    follow_forced(walk);
    for (size_t i = 0; i < includes->seeds.count; i++) {
        place.path = includes->seeds.items[i];
        visit(walk, includes_file_at(includes, place.path), place);
    }
    for (size_t next = first_header;
         next < includes->header_count || follow_umbrellas(walk, first_use);)
        if (next < includes->header_count)
            follow_header(walk, next++);
    bool done = walk->kind == WALK_EARLY || follow_macros(walk, first_header);
    follow_umbrellas(walk, first_use);
    return done;
}

static bool has_computed_include(struct includes *includes) {
    for (size_t i = 0; i < includes->header_count; i++) {
        const struct directives *directives = &includes->headers[i].file->scanned.directives;
        for (size_t j = 0; j < directives->count; j++)
            if (directives->items[j].kind == DIRECTIVE_INCLUDE &&
                directives->items[j].operand == OPERAND_MACRO &&
                macros_may_define(includes, directives->items[j].name))
                return true;
    }
    return false;
}

bool includes_walk(struct includes *includes, enum walk_kind kind) {
    struct walk walk = {includes, kind, .list = 0};
    for (size_t i = 0; i < includes->use_count; i++)
        for (const struct found *found = includes->uses[i].found; found; found = found->next)
            if (includes_file_at(includes, found->path))
                includes_file_at(includes, found->path)->is_reached = false;
    includes->headers = NULL;
    includes->uses = NULL;
    includes->macros = (struct macros){0};
    includes->header_count = includes->use_count = 0;
    includes->uses_precompiled = includes->precompiled.count;
    for (; walk.list < includes->survey.list_count; walk.list++)
        if (!walk_list(&walk))
            return false;
    includes->has_computed_include = kind != WALK_EARLY && has_computed_include(includes);
    return !includes->inference->bypass->reason;
}

void includes_follow_suggestions(struct includes *includes) {
    struct walk walk = {includes, WALK_LISTED, .list = 0};
    for (size_t i = 0, count = includes->use_count; i < count; i++) {
        struct use use = includes->uses[i];
        const char *name = use.query.name;
        if (use.found || use.is_in_umbrella || use.kind != DIRECTIVE_INCLUDE)
            continue;
        size_t length = strlen(name);
        while (length && !isalnum((unsigned char)name[length - 1]))
            length--;
        for (; length && !isalnum((unsigned char)*name); length--)
            name++;
        walk.list = use.list;
        use.kind = DIRECTIVE_PROBE;
        FOR_STRINGS (tried, STRINGS(use.query.name, arena_copy(includes->arena, name, length))) {
            const char *includer = use.includer->found.path;
            use.query = (struct query){tried, includer ? home_of(includes, includer) : "./",
                                       .goes_on = true};
            follow(&walk, use);
        }
    }
}
