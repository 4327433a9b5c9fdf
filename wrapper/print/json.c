#include "wrapper/print/json.h"

#include <stdlib.h>

json_t *json_text(struct arena *arena, const char *text) {
    enum { LONGEST_CHARACTER = 4 };
    json_t *whole = json_string(text);
    if (whole)
        return whole;
    struct buffer mended = {.arena = arena};
    while (*text) {
        size_t size = 0;
        json_t *character = NULL;
        while (!character && size < LONGEST_CHARACTER && text[size])
            character = json_stringn(text, ++size);
        if (character)
            buffer_add(&mended, text, size);
        else
            buffer_add_text(&mended, "\xef\xbf\xbd");
        text += character ? size : 1;
        json_decref(character);
    }
    return json_string(buffer_text(&mended));
}

json_t *json_list(struct arena *arena, struct strvec texts) {
    json_t *list = json_array();
    for (size_t i = 0; i < texts.count; i++)
        json_array_append_new(list, json_text(arena, texts.items[i]));
    return list;
}

void json_add_text(struct arena *arena, json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, json_text(arena, text));
}

void json_add_number(json_t *object, const char *key, uint64_t number) {
    json_object_set_new(object, key, json_integer((json_int_t)number));
}

const char *json_finish(struct arena *arena, json_t *value) {
    char *text = json_dumps(value, JSON_REAL_PRECISION(12));
    const char *line = arena_concat(arena, text ? text : "{}", "\n");
    free(text);
    json_decref(value);
    return line;
}
