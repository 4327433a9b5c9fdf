#include "wrapper/print/message.h"

#include "cache/util/files.h"

#include <unistd.h>

const char *printable(struct arena *arena, const char *text) {
    struct buffer safe = {.arena = arena};
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            buffer_add_text(&safe, arena_format(arena, "\\x%02x", *text));
        else
            buffer_add_char(&safe, *text);
    }
    return buffer_text(&safe);
}

void say_line(struct arena *arena, const char *text) {
    const char *line = arena_format(arena, "ccshim: %s\n", printable(arena, text));
    write_all(STDERR_FILENO, line, strlen(line));
}
