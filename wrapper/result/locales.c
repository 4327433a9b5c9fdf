#include "wrapper/result/locales.h"

#include "cache/util/atomic_file.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/result/host_local.h"

enum { SET_LIMIT = 1024, FILE_LIMIT = 2 * MOST_LOCALES * SET_LIMIT };

static const char file_name[] = "locales";

struct locales locales_load(const struct folder *folder) {
    struct locales locales = {.count = 0};
    struct bytes file;
    if (read_file(folder->arena, folder_file(folder, file_name), FILE_LIMIT, &file))
        for (struct reader reader = reader_of(file);
             reader_more(&reader) && locales.count < MOST_LOCALES;)
            locales.sets[locales.count++] = get_bytes(&reader);
    return locales;
}

bool locales_note(struct locales *locales, struct arena *lasting, struct arena *arena,
                  struct bytes content) {
    struct trace trace;
    struct constraints constraints;
    struct strvec words = {0};
    struct buffer set = {.arena = arena};
    if (!trace_decode(arena, content, &trace) ||
        !constraints_decode(arena, trace.constraints, &constraints))
        return false;
    struct reader reader = reader_of(constraints.key_fields);
    struct strvec fields = get_strvec(arena, &reader);
    for (size_t i = 0; i < fields.count; i++)
        if (is_locale_field(fields.items[i]))
            strvec_push(arena, &words, fields.items[i]);
    put_strvec(&set, words);
    if (!fields.count || set.size > SET_LIMIT)
        return false;
    for (size_t i = 0; i < locales->count; i++)
        if (locales->sets[i].size == set.size && !memcmp(locales->sets[i].data, set.data, set.size))
            return false;
    locales->count += locales->count < MOST_LOCALES;
    memmove(locales->sets + 1, locales->sets, (locales->count - 1) * sizeof *locales->sets);
    locales->sets[0] = (struct bytes){arena_copy(lasting, set.data, set.size), set.size};
    return true;
}

void locales_save(const struct folder *folder, const struct locales *locales) {
    struct buffer text = {.arena = folder->arena};
    struct atomic_file *file;
    for (size_t i = 0; i < locales->count; i++)
        put_bytes(&text, locales->sets[i]);
    int fd = atomic_file_begin(folder->arena, folder_file(folder, file_name), 0666, &file);
    if (fd >= 0 && write_all(fd, text.data, text.size))
        atomic_file_publish(file);
    atomic_file_end(file);
    close_fd(&fd);
}

/* The variables are the last of the key's fields, and are sorted. */
struct store_key locales_key(const struct step *step, struct bytes set) {
    struct arena *arena = step->arena;
    struct reader reader = reader_of(set);
    const struct strvec own = step->environment.words, theirs = get_strvec(arena, &reader);
    struct strvec fields = {0}, variables = {0};
    for (size_t i = 0; i < own.count; i++)
        if (!is_locale_field(own.items[i]))
            strvec_push(arena, &variables, own.items[i]);
    for (size_t i = 0; i < theirs.count; i++)
        if (is_locale_field(theirs.items[i]))
            strvec_push(arena, &variables, theirs.items[i]);
    strvec_sort(&variables);
    strvec_extend(arena, &fields,
                  (struct strvec){step->key_fields.items, step->key_fields.count - own.count});
    strvec_extend(arena, &fields, variables);
    return (struct store_key){fields_digest(arena, fields), step->key.variant};
}
