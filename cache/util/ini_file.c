#include "cache/util/ini_file.h"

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

char *ini_trim(struct arena *arena, const char *text) {
    /* As text that was copied from a web page has. */
    static const char no_break_space[] = "\xc2\xa0";
    while (isspace((unsigned char)*text) || after_prefix(text, no_break_space))
        text += *text == *no_break_space ? strlen(no_break_space) : 1;
    char *trimmed = arena_string(arena, text), *end = trimmed + strlen(trimmed);
    while (end > trimmed && (isspace((unsigned char)end[-1]) ||
                             (end - trimmed > 1 && !strcmp(end - 2, no_break_space)))) {
        end -= end[-1] == no_break_space[1] ? strlen(no_break_space) : 1;
        *end = '\0';
    }
    return trimmed;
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

struct ini_file ini_read(struct arena *arena, const char *path, struct bytes text,
                         struct strvec *problems) {
    struct parser parser = {.arena = arena, .file.path = path, .problems = problems};
    if (memchr(text.data, '\0', text.size)) {
        strvec_push(arena, problems, arena_format(arena, "%s:1: not UTF-8 text", path));
        return parser.file;
    }
    const char *whole = arena_copy(arena, text.data, text.size);
    const char *unmarked = after_prefix(whole, "\xef\xbb\xbf");
    parser.lines =
        strvec_split(arena, unmarked ? unmarked : whole, strchr(whole, '\n') ? '\n' : '\r');
    ini_parse_stream(next_line, &parser, take_entry, &parser);
    return parser.file;
}
