/* Which orders of the same arguments mean the same. */
#include "wrapper/args/command.h"

#include <stdlib.h>

struct place {
    const struct argument *argument;
    const char *group;
    struct bytes macro; /* Definitions of different macros commute. */
    size_t run;         /* Neighbouring additive options share one. */
};

static int compare_bytes(struct bytes a, struct bytes b) {
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int compare(const void *left, const void *right) {
    const struct place *a = left, *b = right;
    int order = strcmp(a->group, b->group);
    if (!order)
        order = compare_bytes(a->macro, b->macro);
    if (!order)
        order = (a->run > b->run) - (a->run < b->run);
    if (!order && a->run)
        order = strcmp(a->argument->option->name, b->argument->option->name);
    return order ? order : (a->argument > b->argument) - (a->argument < b->argument);
}

static struct place place_of(const struct command *command, const struct argument *argument) {
    const struct option *option = argument->option;
    struct place place = {argument, option->group ? option->group : option->name, {"", 0}, 0};
    if ((command->traits & TRAIT_DEBUG) && (option->traits & TRAIT_RECORDED))
        place.group = "recorded";
    if ((command->traits & TRAIT_ORDERED) && option->role == ROLE_PLAIN &&
        strcmp(place.group, "warning") != 0)
        place.group = "recorded";
    if (option->role == ROLE_DEFINE && !(command->traits & TRAIT_MACROS))
        place.macro = macro_name(argument->value);
    return place;
}

const struct argument **command_in_order(struct arena *arena, const struct command *command) {
    struct place *places = ARENA_NEW(arena, struct place, command->count);
    for (size_t i = 0; i < command->count; i++)
        places[i] = place_of(command, &command->arguments[i]);

    if (!command->opaque && command->mode != MODE_LINK) {
        qsort(places, command->count, sizeof *places, compare);
        bool joins_run = false;
        for (size_t i = 0, run = 0; i < command->count; i++) {
            bool additive = places[i].argument->option->traits & TRAIT_ADDITIVE;
            places[i].run = run += !(additive && joins_run);
            joins_run = additive;
        }
        qsort(places, command->count, sizeof *places, compare);
    }

    const struct argument **order = ARENA_NEW(arena, const struct argument *, command->count);
    for (size_t i = 0; i < command->count; i++)
        order[i] = places[i].argument;
    return order;
}
