#include "wrapper/mend/long_command.h"

#include "cache/util/paths.h"
#include "wrapper/mend/trial.h"

#include <unistd.h>

enum {
    QUOTING = 3,             /* Two quotation marks and a space, for each word. */
    MOST_ADDED = 8 << 10,    /* By the driver, such as -march and -dumpdir. */
    ROOM_TO_LEAVE = 16 << 10 /* For those, and for what ccshim adds later. */
};

static size_t variable_limit(void) {
#ifdef __linux__
    return 32 * (size_t)sysconf(_SC_PAGESIZE);
#else
    return SIZE_MAX / 2;
#endif
}

/* The options that the driver keeps to itself, or hands on in another way. */
static const char left_out[] = "-Wa,* -Wl,* -Wp,* -X* -l* -x* -specs*";

bool long_command_is_possible(const struct command *command) {
    size_t size = MOST_ADDED;
    bool has_folder = false;
    FOR_ARGUMENTS (argument, command) {
        const struct option *option = argument->option;
        has_folder |= option->role == ROLE_DIRECTORY;
        /* The driver makes two words of some, such as -Ifoo. */
        if (option->role == ROLE_DIRECTORY ||
            (option->role != ROLE_INPUT && !matches_any(option->name, left_out)))
            size += strlen(option->name) + strlen(argument->value) + (size_t)QUOTING * 2;
    }
    return has_folder && size > variable_limit();
}

/* The option that names the folder, or NULL. */
static const char *folder_option(const struct flag *flag) {
    FOR_STRINGS (name, STRINGS("-I", "-iquote ", "-isystem ", "-idirafter "))
        if (!flag->for_linker && after_prefix(flag->text, name))
            return name;
    return NULL;
}

/* About what the flag adds to the variable, and never more. */
static size_t share_of(const struct flag *flag) {
    if (flag->is_input || flag->for_linker || matches_any(flag->text, left_out) ||
        after_prefix(flag->text, "--"))
        return 0;
    const char *option = folder_option(flag);
    return strlen(flag->text) + QUOTING + (!option ? 0 : option[2] ? QUOTING - 1 : QUOTING);
}

/* The driver gives the compiler every -I, then every -i option, then the forwarded words. So the
 * order of search stays if the last folders of each kind move, ahead of any other forwarded word.
 * -I goes last, since the assembler searches those folders too, and only gets the ones that stay.
 */
static bool *choose_folders(const struct flags *flags, size_t size) {
    bool *moved = ARENA_NEW(flags->arena, bool, flags->count);
    FOR_STRINGS (start, STRINGS("-i", "-I")) {
        for (size_t i = flags->count; i-- && size + ROOM_TO_LEAVE > variable_limit();) {
            const struct flag *flag = &flags->items[i];
            if (folder_option(flag) && after_prefix(flag->text, start)) {
                moved[i] = true;
                size -= share_of(flag);
            }
        }
    }
    return moved;
}

void long_command_shorten(const struct step *step, struct flags *flags) {
    struct arena *arena = flags->arena;
    size_t size = 0;
    for (size_t i = 0; i < flags->count; i++) {
        /* These depend on their place among the others, or are spellings that would stay. */
        if (matches_any(flags->items[i].text, "-I- -iprefix* -iwithprefix* --include-*"))
            return;
        size += share_of(&flags->items[i]);
    }
    /* gfortran seeks modules in those folders, with no preprocessor. */
    if (step_is_in_dialect(step) ||
        (size < variable_limit() + MOST_ADDED &&
         trial_of_variable(step, flags, "COLLECT_GCC_OPTIONS=", variable_limit())))
        return;
    const bool *moved = choose_folders(flags, size);
    struct flags forwarded = {.arena = arena};
    for (size_t i = 0; i < flags->count; i++) {
        const char *text = flags->items[i].text, *option = folder_option(&flags->items[i]);
        if (!moved[i])
            continue;
        struct strvec words =
            WORDS(arena, "-Xpreprocessor", arena_copy(arena, option, strcspn(option, " ")),
                  "-Xpreprocessor", after_prefix(text, option));
        *ARENA_PUSH(arena, forwarded.items, forwarded.count) =
            (struct flag){.text = strvec_join(arena, words, ' '), .words = words};
    }
    if (!forwarded.count)
        return;
    flags_remove(flags, moved);
    flags_prepend(flags, forwarded.items, forwarded.count);
}
