#include "cache/config/ini_file.h"

#include "cache/util/paths.h"

#include <ctype.h>
#include <ini.h>

/* inih's line limit and its inline comments are fixed when it is built, and differently by each
 * distribution. So it gets each line only as far as the separator, and the value is kept here. */
struct parser {
    struct arena *arena;
    struct strvec lines;
    size_t lines_read;
    const char *value;
    int section_line;
    bool awaits_entry; /* The latest line is bad unless inih makes one of it. */
    bool section_is_bad;
    struct ini_file file;
    struct strvec *problems;
};

/* The length of the space at `at`, or of the one that ends there if `backwards`; otherwise 0. */
static size_t space_at(const char *at, size_t room, bool backwards) {
    /* Text that was copied from a web page has the wide and the invisible ones. */
    static const char *const spaces[] = {"\u00a0", "\u2002", "\u2003", "\u2009", "\u200b",
                                         "\u200e", "\u202f", "\u2060", "\u3000", "\ufeff"};
    unsigned char nearest = room ? (unsigned char)*(at - backwards) : 0;
    for (size_t i = 0; nearest > '~' && i < COUNT(spaces); i++) {
        size_t length = strlen(spaces[i]);
        if (length <= room && !memcmp(backwards ? at - length : at, spaces[i], length))
            return length;
    }
    return isspace(nearest) != 0;
}

char *ini_trim(struct arena *arena, const char *text) {
    size_t length = strlen(text), space;
    for (; (space = space_at(text, length, false)); length -= space)
        text += space;
    while ((space = space_at(text + length, length, true)))
        length -= space;
    return arena_copy(arena, text, length);
}

bool ini_has_comment(const char *value) {
    for (const char *mark = value; (mark = strpbrk(mark, "#;")); mark++)
        if (mark == value || isspace((unsigned char)mark[-1]))
            return true;
    return false;
}

/* inih itself tells only of the first. */
static void reject_line(struct parser *parser) {
    struct ini_file *file = &parser->file;
    int line = (int)parser->lines_read;
    strvec_push(parser->arena, parser->problems,
                arena_format(parser->arena, "%s:%d: expected `name = value` or `[section]`",
                             file->path, line));
    parser->section_is_bad = parser->section_line != 0;
    while (parser->section_is_bad && file->count &&
           file->entries[file->count - 1].section_line == parser->section_line)
        file->count--;
}

static char *next_line(char *into, int room, void *context) {
    struct parser *parser = context;
    if (parser->awaits_entry)
        reject_line(parser);
    parser->awaits_entry = false;
    if (parser->lines_read == parser->lines.count)
        return NULL;
    const char *line = ini_trim(parser->arena, parser->lines.items[parser->lines_read++]);
    size_t length = *line == '[' ? strlen(line) : strcspn(line, "=:");
    length += line[length] != '\0';
    if (*line == '[') {
        parser->section_line = (int)parser->lines_read;
        parser->section_is_bad = false;
    }
    parser->value = line + length;
    if (length + 2 > (size_t)room)
        length = (size_t)room - 2;
    size_t name_end = strcspn(line, "];");
    bool is_header = *line == '[' && name_end < length && line[name_end] == ']';
    /* inih would pass over whatever follows the bracket. */
    is_header = is_header && strchr("#;", *ini_trim(parser->arena, line + name_end + 1));
    parser->awaits_entry = *line && *line != '#' && *line != ';' && !is_header;
    memcpy(into, line, length);
    memcpy(into + length, "\n", 2);
    return into;
}

static int take_entry(void *context, const char *section, const char *name, const char *value) {
    struct parser *parser = context;
    struct arena *arena = parser->arena;
    if (!name || !*name || !value)
        return 1;
    parser->awaits_entry = false;
    if (parser->section_is_bad)
        return 1;
    *ARENA_PUSH(arena, parser->file.entries, parser->file.count) = (struct ini_entry){
        ini_trim(arena, section), ini_trim(arena, name), ini_trim(arena, parser->value),
        (int)parser->lines_read, parser->section_line};
    return 1;
}

struct strvec ini_lines(struct arena *arena, const char *text) {
    struct strvec lines = {0};
    do {
        size_t length = strcspn(text, "\r\n");
        strvec_push(arena, &lines, arena_copy(arena, text, length));
        text += length;
        text += after_prefix(text, "\r\n") ? 2 : *text != '\0';
    } while (*text);
    return lines;
}

struct ini_file ini_read(struct arena *arena, const char *path, struct bytes text,
                         struct strvec *problems) {
    struct parser parser = {.arena = arena, .file.path = path, .problems = problems};
    if (memchr(text.data, '\0', text.size)) {
        strvec_push(arena, problems, arena_format(arena, "%s:1: not UTF-8 text", path));
        return parser.file;
    }
    parser.lines = ini_lines(arena, arena_copy(arena, text.data, text.size));
    ini_parse_stream(next_line, &parser, take_entry, &parser);
    return parser.file;
}
