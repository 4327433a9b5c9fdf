#include "wrapper/step/special_includes.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>

enum { TEXT_LIMIT = 256 << 20 };

struct walk {
    struct arena *arena;
    struct strvec folders; /* To search. */
    struct strvec files;   /* Found, and read in turn. */
    struct strvec homes;   /* The folders that those lie in. */
    struct strvec named_folders;
    struct strvec operands; /* Macros that name a header, and the definitions that those use. */
    struct table macros;    /* The definitions of each name, as a strvec. */
    bool pastes;            /* One of the operands puts a name together from parts. */
    struct table seen;
    const char *special;
};

/* The letter keeps the kinds of things apart. */
static bool is_new(struct walk *walk, char kind, const char *text) {
    struct bytes key = bytes_of(arena_format(walk->arena, "%c%s", kind, text));
    if (table_get(&walk->seen, key))
        return false;
    table_put(walk->arena, &walk->seen, key, walk);
    return true;
}

/* Returns the mode of what is there, or 0. */
static mode_t check_kind(struct walk *walk, const char *path, struct stat *status) {
    if (stat(path, status) != 0)
        return 0;
    if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode) && !is_null_device(status))
        walk->special = path;
    return status->st_mode;
}

/* A file counts once for each folder that it is reached in, so that `..` and links cannot loop. */
static void visit(struct walk *walk, const char *path) {
    struct arena *arena = walk->arena;
    struct stat file, home;
    mode_t mode = is_new(walk, 'p', path) ? check_kind(walk, path, &file) : 0;
    /* A macro that names a folder may be the first part of a header's name. */
    if (S_ISDIR(mode))
        strvec_push(arena, &walk->named_folders, path);
    if (!S_ISREG(mode) || stat(path_parent(arena, path), &home) != 0)
        return;
    if (is_new(walk, 'f',
               arena_format(arena, "%ju %ju %ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                            (uintmax_t)home.st_ino)))
        strvec_push(arena, &walk->files, path);
    if (is_new(walk, 'h', path_parent(arena, path)))
        strvec_push(arena, &walk->homes, path_parent(arena, path));
}

static void search(struct walk *walk, const char *name) {
    if (is_new(walk, 'n', name))
        for (size_t i = 0; i < walk->folders.count; i++)
            visit(walk, path_join(walk->arena, walk->folders.items[i], name));
}

static const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t");
        const char *end = after_prefix(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (!end)
            return at;
        at = end + 2;
    }
}

static void follow_operand(struct walk *walk, const char *home, const char *at) {
    if (*at == '"' || *at == '<') {
        const char *name =
            arena_copy(walk->arena, at + 1, strcspn(at + 1, *at == '"' ? "\"\n" : ">\n"));
        visit(walk, path_join(walk->arena, home, name));
        search(walk, name);
    } else if (isalpha((unsigned char)*at) || *at == '_') {
        strvec_push(walk->arena, &walk->operands, arena_copy(walk->arena, at, strcspn(at, "\n")));
    }
}

static void define(struct walk *walk, const char *text) {
    struct bytes name = {text, strcspn(text, " \t(=\n")};
    struct strvec *definitions = table_get(&walk->macros, name);
    if (!definitions) {
        definitions = ARENA_NEW(walk->arena, struct strvec, 1);
        table_put(walk->arena, &walk->macros, name, definitions);
    }
    text += name.size;
    strvec_push(walk->arena, definitions, arena_copy(walk->arena, text, strcspn(text, "\n")));
}

/* Joins continued lines, and turns each NUL and carriage return into a space. */
static char *plain_text(struct arena *arena, struct bytes text) {
    char *plain = arena_alloc(arena, text.size + 1), *to = plain;
    for (const char *at = text.data; at < text.data + text.size; at++) {
        if (*at == '\\' && at[1 + (at[1] == '\r')] == '\n')
            at += 1 + (at[1] == '\r');
        else
            *to++ = (char)(*at && *at != '\r' ? *at : ' ');
    }
    return plain;
}

static void read_directives(struct walk *walk, const char *path) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz_";
    struct arena *arena = walk->arena, own = {.on_exhaustion = arena->on_exhaustion};
    const char *home = path_parent(arena, path);
    struct bytes content;
    const char *text = read_file(&own, path, TEXT_LIMIT, &content) ? plain_text(&own, content) : "";
    for (const char *at = text; (at = strchr(at, '#'));) {
        const char *start = skip_blanks(at + 1);
        const char *word = arena_copy(&own, start, strspn(start, letters));
        at = skip_blanks(start + strlen(word));
        if (matches_any(word, "include include_next import embed"))
            follow_operand(walk, home, at);
        else if (!strcmp(word, "define"))
            define(walk, at);
    }
    /* The compiler opens a file to see whether it is there. */
    for (const char *at = text; (at = strstr(at, "__has_"));) {
        bool asks = after_prefix(at, "__has_include") || after_prefix(at, "__has_embed");
        at = skip_blanks(at + strspn(at, letters));
        if (asks && *at == '(')
            follow_operand(walk, home, skip_blanks(at + 1));
    }
    arena_release(&own);
}

/* `patterns` are for the names that count. */
static void list_folder(struct walk *walk, const char *folder, const char *patterns) {
    DIR *entries = is_new(walk, 'l', folder) ? opendir(folder) : NULL;
    struct stat status;
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (entry->d_type != DT_REG && entry->d_type != DT_DIR && entry->d_type != DT_SOCK &&
            matches_any(entry->d_name, patterns))
            check_kind(walk, path_join(walk->arena, folder, entry->d_name), &status);
    if (entries)
        closedir(entries);
}

/* Tries each word as the name of a header, and each of its parts as a macro. */
static void follow_macros(struct walk *walk, const char *text) {
    static const char separators[] = " \t\"'<>(),;=#\\";
    struct arena *arena = walk->arena;
    walk->pastes |= strstr(text, "##") != NULL;
    for (const char *at = text; *(at += strspn(at, separators)); at += strcspn(at, separators)) {
        const char *word = arena_copy(arena, at, strcspn(at, separators));
        if (!is_new(walk, 'm', word))
            continue;
        search(walk, word);
        for (size_t i = 0; i < walk->homes.count; i++)
            visit(walk, path_join(arena, walk->homes.items[i], word));
        for (const char *part = word; *(part += strspn(part, "./")); part += strcspn(part, "./")) {
            struct bytes name = {part, strcspn(part, "./")};
            const struct strvec *definitions = table_get(&walk->macros, name);
            if (definitions)
                strvec_extend(arena, &walk->operands, *definitions);
            walk->pastes |= definitions && name.size < strlen(word);
        }
    }
}

static void add_command(struct walk *walk, const struct command *command) {
    FOR_STRINGS (name, STRINGS("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")) {
        const char *list = getenv(name);
        struct strvec folders = list ? strvec_split(walk->arena, list, ':') : (struct strvec){0};
        for (size_t f = 0; f < folders.count; f++)
            strvec_push(walk->arena, &walk->folders, *folders.items[f] ? folders.items[f] : ".");
    }
    FOR_ARGUMENTS (argument, command) {
        if (argument->option->role == ROLE_DIRECTORY)
            strvec_push(walk->arena, &walk->folders, argument->value);
        else if (argument->option->role == ROLE_DEFINE)
            define(walk, argument->value);
    }
    FOR_ARGUMENTS (argument, command) {
        if (argument->option->role == ROLE_INPUT || argument->option->role == ROLE_HEADER)
            visit(walk, argument->value);
        if (argument->option->role == ROLE_HEADER)
            search(walk, argument->value);
    }
}

const char *includes_special_file(const struct step *step) {
    struct walk walk = {.arena = step->arena};
    add_command(&walk, &step->command);
    for (size_t file = 0, operand = 0; !walk.special;) {
        if (file < walk.files.count)
            read_directives(&walk, walk.files.items[file++]);
        else if (operand < walk.operands.count)
            follow_macros(&walk, walk.operands.items[operand++]);
        else
            break;
    }
    /* The compiler's own headers search these folders too, and a name made of parts may be any. */
    if (walk.pastes) {
        strvec_extend(walk.arena, &walk.folders, walk.homes);
        strvec_extend(walk.arena, &walk.folders, walk.named_folders);
    }
    for (size_t i = 0; i < walk.folders.count && !walk.special; i++)
        list_folder(&walk, walk.folders.items[i], walk.pastes ? "*" : "*.h");
    return walk.special;
}
