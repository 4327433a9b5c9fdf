#include "wrapper/compiler/ptx.h"

#include "cache/util/paths.h"

#include <stdlib.h>

struct mapping {
    struct arena *arena;
    struct strvec maps;
    const char *mark;
    struct buffer text;
    struct buffer data; /* Of the latest .b8 lines, which are not in `text` yet. */
    const char *data_lines;
};

/* The new start for a path, or NULL. `*length` is that of the start which it replaces. */
static const char *find_map(struct strvec maps, const char *path, size_t *length) {
    for (size_t i = maps.count; i--;) {
        *length = strcspn(maps.items[i], "=");
        if (!strncmp(path, maps.items[i], *length))
            return maps.items[i] + *length + 1;
    }
    return NULL;
}

/* Debug sections refer to their parts by offsets, so slashes keep each string at its length. */
static void map_data(struct mapping *mapping) {
    char *data = buffer_text(&mapping->data);
    for (size_t i = 0, length; i < mapping->data.size; i++) {
        const char *alias = data[i] == '/' ? find_map(mapping->maps, data + i, &length) : NULL;
        if (!alias || strlen(alias) > length)
            continue;
        memset(data + i, '/', length);
        memcpy(data + i, alias, strlen(alias)); /* NOLINT(bugprone-not-null-*) */
        i += length - 1;
    }
}

/* `end` is where the .b8 lines end. */
static bool flush_data(struct mapping *mapping, const char *end) {
    bool has_path = bytes_contain(buffer_bytes(&mapping->data), mapping->mark);
    if (has_path)
        map_data(mapping);
    else if (mapping->data_lines)
        buffer_add(&mapping->text, mapping->data_lines, (size_t)(end - mapping->data_lines));
    for (size_t i = 0; has_path && i < mapping->data.size; i++)
        buffer_format(&mapping->text, ".b8 %d\n", (unsigned char)mapping->data.data[i]);
    bool is_clean = !bytes_contain(buffer_bytes(&mapping->data), mapping->mark);
    mapping->data.size = 0;
    mapping->data_lines = NULL;
    return is_clean;
}

/* Fails, having taken nothing, unless the line is a list of bytes. */
static bool take_data(struct mapping *mapping, const char *line) {
    const char *list = after_prefix(line + strspn(line, " \t"), ".b8 ");
    if (!list || list[strspn(list, "0123456789,")] != '\n')
        return false;
    mapping->data_lines = mapping->data_lines ? mapping->data_lines : line;
    for (char *next; *list != '\n'; list = next + (*next == ','))
        buffer_add_char(&mapping->data, (char)strtoul(list, &next, 10));
    return true;
}

static void take_line(struct mapping *mapping, const char *line, const char *end) {
    const char *quote = memchr(line, '"', (size_t)(end - line));
    if (!quote || !after_prefix(line + strspn(line, " \t"), ".file") || end[-2] != '"') {
        buffer_add(&mapping->text, line, (size_t)(end - line));
        return;
    }
    size_t length;
    const char *path = quote + 1, *alias = find_map(mapping->maps, path, &length);
    buffer_add(&mapping->text, line, (size_t)(path - line));
    buffer_add_text(&mapping->text, alias ? alias : "");
    path += alias ? length : 0;
    buffer_add(&mapping->text, path, (size_t)(end - 1 - path));
    buffer_add_text(&mapping->text, ", 1, 0\n");
}

/* As the initial value of an array. */
static const char *spelled_in_numbers(struct arena *arena, const char *text) {
    struct buffer numbers = {.arena = arena};
    for (; *text; text++)
        buffer_format(&numbers, "%d%s", *text, text[1] ? ", " : "");
    return buffer_text(&numbers);
}

bool ptx_map_paths(struct arena *arena, struct bytes *text, struct strvec maps, const char *mark) {
    struct mapping mapping = {arena, maps, mark, {.arena = arena}, {.arena = arena}, NULL};
    const char *line = text->data, *end = line + text->size;
    bool is_clean = true;
    buffer_reserve(&mapping.text, text->size);
    for (const char *next; (next = memchr(line, '\n', (size_t)(end - line))); line = next + 1) {
        if (take_data(&mapping, line))
            continue;
        is_clean &= flush_data(&mapping, line);
        take_line(&mapping, line, next + 1);
    }
    is_clean &= flush_data(&mapping, line);
    buffer_add(&mapping.text, line, (size_t)(end - line));
    *text = buffer_bytes(&mapping.text);
    return is_clean && !bytes_contain(*text, mark) &&
           !bytes_contain(*text, spelled_in_numbers(arena, mark));
}
