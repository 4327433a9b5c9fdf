#include "wrapper/compiler/dependencies.h"

#include "cache/util/paths.h"

bool dependencies_name_is_plain(const char *name) {
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\\' || *c == ':' || *c == '=')
            return false;
    return *name;
}

const char *dependencies_escape(struct arena *arena, const char *name) {
    struct buffer escaped = {.arena = arena};
    if (!strpbrk(name, " $#"))
        return name;
    for (; *name; name++) {
        if (strchr(" $#", *name))
            buffer_add_char(&escaped, *name == '$' ? '$' : '\\');
        buffer_add_char(&escaped, *name);
    }
    return buffer_text(&escaped);
}

bool dependencies_parse(struct arena *arena, struct bytes text, struct dependencies *parsed) {
    const char *end = text.data + text.size, *in = memchr(text.data, ':', text.size);
    char *out = arena_alloc(arena, text.size + 1), *word = out;
    *parsed = (struct dependencies){0};
    if (!in || memchr(text.data, '\0', text.size))
        return false;
    for (in++; in < end; in++) {
        char next = (char)(in + 1 < end ? in[1] : '\0');
        if (*in == ' ' || *in == '\n' || (*in == '\\' && next == '\n')) {
            if (out > word) {
                strvec_push(arena, &parsed->files, word);
                word = ++out;
            }
            if (*in == '\n') {
                parsed->tail = (struct bytes){in + 1, (size_t)(end - in - 1)};
                return true;
            }
            in += *in == '\\';
        } else if (*in == '\\' || *in == '$') {
            if (*in == '$' ? next != '$' : next != ' ' && next != '#')
                return false;
            *out++ = *++in;
        } else {
            *out++ = *in;
        }
    }
    return false;
}

const char *path_move(struct arena *arena, const char *path, struct strvec from, struct strvec to) {
    for (size_t i = 0; i < from.count && i < to.count && *path == '/'; i++)
        if (path_below(path, from.items[i]))
            return arena_concat(arena, to.items[i], path + strlen(from.items[i]));
    return path;
}

struct writer {
    struct buffer text;
    enum dependency_style style;
    size_t column;
};

static void write_name(struct writer *writer, const char *name, bool is_target) {
    enum { GCC_WIDTH = 72, CLANG_WIDTH = 75 };
    const char *written = is_target ? name : dependencies_escape(writer->text.arena, name);
    size_t length = strlen(writer->style == STYLE_GCC ? written : name);
    if (writer->style == STYLE_GCC && writer->column && writer->column + length > GCC_WIDTH) {
        buffer_add_text(&writer->text, " \\\n ");
        writer->column = 1;
    } else if (writer->style == STYLE_CLANG && writer->column &&
               writer->column + length + (is_target ? 2 : 3) > CLANG_WIDTH) {
        buffer_add_text(&writer->text, " \\\n  ");
        writer->column = is_target ? 2 : 3;
    } else if (writer->column) {
        buffer_add_char(&writer->text, ' ');
        writer->column++;
    }
    buffer_add_text(&writer->text, written);
    writer->column += length;
}

static const char *without_dot_slash(const char *name) {
    while (after_prefix(name, "./"))
        name += 1 + strspn(name + 1, "/");
    return name;
}

static struct strvec escape_all(struct arena *arena, struct strvec names) {
    struct strvec escaped = {0};
    for (size_t i = 0; i < names.count; i++)
        strvec_push(arena, &escaped, dependencies_escape(arena, names.items[i]));
    return escaped;
}

bool dependencies_rewrite(struct arena *arena, struct bytes text, enum dependency_style style,
                          struct strvec targets, struct strvec from, struct strvec to,
                          struct bytes *rewritten) {
    struct dependencies parsed;
    struct writer writer = {{.arena = arena}, style, 0};
    if (style == STYLE_UNKNOWN || from.count != to.count ||
        !dependencies_parse(arena, text, &parsed))
        return false;
    buffer_reserve(&writer.text, text.size + text.size / 4);
    for (size_t i = 0; i < targets.count; i++)
        write_name(&writer,
                   style == STYLE_GCC ? without_dot_slash(targets.items[i]) : targets.items[i],
                   true);
    buffer_add_char(&writer.text, ':');
    writer.column++;
    for (size_t i = 0; i < parsed.files.count; i++)
        write_name(&writer, path_move(arena, parsed.files.items[i], from, to), false);
    struct strvec phony =
        strvec_split(arena, arena_copy(arena, parsed.tail.data, parsed.tail.size), '\n');
    from = escape_all(arena, from);
    to = escape_all(arena, to);
    for (size_t i = 0; i < phony.count; i++) {
        buffer_add_char(&writer.text, '\n');
        buffer_add_text(&writer.text, path_move(arena, phony.items[i], from, to));
    }
    *rewritten = buffer_bytes(&writer.text);
    return true;
}
