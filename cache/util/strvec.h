/* A growable list of strings in an arena. The strings are not copied, so they must outlive the
 * list. Start with `struct strvec list = {0}`. */
#pragma once

#include "cache/util/buffer.h"

struct strvec {
    const char **items;
    size_t count;
};

void strvec_push(struct arena *arena, struct strvec *list, const char *text);
void strvec_extend(struct arena *arena, struct strvec *list, struct strvec more);
/* A list from a NULL-ended array. */
struct strvec strvec_of(struct arena *arena, const char *const *array);
/* The pieces of `text` between separators, empty ones included. */
struct strvec strvec_split(struct arena *arena, const char *text, char separator);
char *strvec_join(struct arena *arena, struct strvec list, char separator);
bool strvec_has(struct strvec list, const char *text);
bool strvec_equal(struct strvec a, struct strvec b);
void strvec_sort(struct strvec *list);
/* A NULL-ended copy, as exec wants. */
char **strvec_array(struct arena *arena, struct strvec list);

void put_strvec(struct buffer *buffer, struct strvec list);
struct strvec get_strvec(struct arena *arena, struct reader *reader);
