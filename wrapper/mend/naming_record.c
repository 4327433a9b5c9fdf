#include "wrapper/mend/naming_record.h"

#include "cache/util/files.h"
#include "cache/util/os.h"

static const char attribute[] = "user.ccshim.names.1";

void naming_record_write(const struct step *step, const char *path) {
    struct arena *arena = step->arena;
    struct buffer record = {.arena = arena};
    struct strvec folders = {0}, sources = {0};
    for (size_t i = 0; i < step->fixed->count; i++)
        ADD_WORDS(arena, &folders, step->fixed->folders[i].name, step->fixed->folders[i].real);
    for (size_t i = 0; i < step->fixed->source_count; i++)
        strvec_push(arena, &sources, step->fixed->sources[i].real);
    /* A file that has moved or been copied has likely taken its folders along. */
    put_string(&record, file_real_path(arena, path));
    put_strvec(&record, folders);
    put_strvec(&record, sources);
    os_set_attribute(path, attribute, buffer_bytes(&record));
}

static const struct fixed_folder *find_rival(const struct fixed_names *names,
                                             const struct fixed_folder *folder) {
    for (size_t i = 0; i < names->count; i++)
        if (!strcmp(names->folders[i].name, folder->name) ||
            !strcmp(names->folders[i].physical, folder->physical))
            return &names->folders[i];
    return NULL;
}

static bool has_all(const struct fixed_names *names, const struct fixed_names *wanted) {
    for (size_t i = 0; i < wanted->count; i++) {
        const struct fixed_folder *folder = &wanted->folders[i], *own = find_rival(names, folder);
        if (!own || strcmp(own->name, folder->name) != 0 ||
            strcmp(own->physical, folder->physical) != 0)
            return false;
    }
    return true;
}

static void insert(struct arena *arena, struct fixed_names *names, struct fixed_folder folder) {
    size_t place = 0;
    while (place < names->count && !path_below(folder.physical, names->folders[place].physical))
        place++;
    ARENA_PUSH(arena, names->folders, names->count);
    memmove(names->folders + place + 1, names->folders + place,
            (names->count - place - 1) * sizeof *names->folders);
    names->folders[place] = folder;
}

void naming_record_apply(struct arena *arena, const char *path, struct fixed_names *names,
                         struct strvec *sources) {
    struct reader reader = reader_of(os_get_attribute(arena, path, attribute));
    const char *place = get_string(&reader);
    struct strvec folders = get_strvec(arena, &reader), copied = get_strvec(arena, &reader);
    struct fixed_names recorded = {0};
    if (reader.failed || strcmp(place, file_real_path(arena, path)) != 0)
        return;
    strvec_extend(arena, sources, copied);
    for (size_t i = 0; i + 1 < folders.count; i += 2)
        fixed_names_add(arena, &recorded, folders.items[i], folders.items[i + 1]);
    if (has_all(names, &recorded))
        return;
    for (size_t i = 0; i < names->count && recorded.count < MOST_FIXED_FOLDERS; i++)
        if (!find_rival(&recorded, &names->folders[i]))
            insert(arena, &recorded, names->folders[i]);
    *names = recorded;
}
