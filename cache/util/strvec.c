#include "cache/util/strvec.h"

#include <stdlib.h>

void strvec_push(struct arena *arena, struct strvec *list, const char *text) {
    *ARENA_PUSH(arena, list->items, list->count) = text;
}

void strvec_extend(struct arena *arena, struct strvec *list, struct strvec more) {
    for (size_t i = 0; i < more.count; i++)
        strvec_push(arena, list, more.items[i]);
}

struct strvec strvec_of(struct arena *arena, const char *const *array) {
    struct strvec list = {0};
    for (; *array; array++)
        strvec_push(arena, &list, *array);
    return list;
}

struct strvec strvec_split(struct arena *arena, const char *text, char separator) {
    struct strvec list = {0};
    for (char *piece = arena_string(arena, text); piece;) {
        strvec_push(arena, &list, piece);
        piece = strchr(piece, separator);
        if (piece)
            *piece++ = '\0';
    }
    return list;
}

char *strvec_join(struct arena *arena, struct strvec list, char separator) {
    size_t size = 1;
    for (size_t i = 0; i < list.count; i++)
        size += strlen(list.items[i]) + 1;
    char *text = arena_alloc(arena, size), *end = text;
    for (size_t i = 0; i < list.count; i++) {
        if (i)
            *end++ = separator;
        end = stpcpy(end, list.items[i]);
    }
    return text;
}

bool strvec_has(struct strvec list, const char *text) {
    for (size_t i = 0; i < list.count; i++)
        if (!strcmp(list.items[i], text))
            return true;
    return false;
}

bool strvec_equal(struct strvec a, struct strvec b) {
    if (a.count != b.count)
        return false;
    for (size_t i = 0; i < a.count; i++)
        if (strcmp(a.items[i], b.items[i]) != 0)
            return false;
    return true;
}

static int compare(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strvec_sort(struct strvec *list) {
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare);
}

char **strvec_array(struct arena *arena, struct strvec list) {
    char **array = ARENA_NEW(arena, char *, list.count + 1);
    for (size_t i = 0; i < list.count; i++)
        array[i] = (char *)list.items[i];
    return array;
}

void put_strvec(struct buffer *buffer, struct strvec list) {
    put_number(buffer, list.count);
    for (size_t i = 0; i < list.count; i++)
        put_string(buffer, list.items[i]);
}

struct strvec get_strvec(struct arena *arena, struct reader *reader) {
    struct strvec list = {0};
    for (size_t left = get_count(reader); left; left--)
        strvec_push(arena, &list, get_string(reader));
    return list;
}
