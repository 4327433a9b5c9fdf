#include "wrapper/step/harmless.h"

#include "wrapper/compiler/key_fields.h"
#include "wrapper/step/infer.h"

struct command harmless_allow_flags(const struct step *step, struct command command) {
    const char *declared = step->settings->of[SETTING_HARMLESS_FLAGS].text;
    unsigned traits = 0;
    if (command.traits & TRAITS_OF_ONE_COMPILER)
        traits = step_compiler_has(step, PROGRAM_INTEGRATED)      ? TRAIT_PLAIN_IN_CLANG
                 : step_compiler_has(step, PROGRAM_LISTS_HEADERS) ? TRAIT_PLAIN_IN_GCC
                                                                  : 0;
    if (command.opaque && (traits || *declared))
        command_allow(step->arena, &command, traits, declared);
    return command;
}

static struct strvec declared_programs(const struct step *step) {
    struct strvec names = {0};
    response_split(step->arena, bytes_of(step->settings->of[SETTING_HARMLESS_PROGRAMS].text),
                   &names);
    return names;
}

static bool is_listed(struct strvec names, const char *path) {
    for (size_t i = 0; i < names.count; i++)
        if (strchr(names.items[i], '/') ? same_file_at(names.items[i], path)
                                        : !strcmp(names.items[i], path_name(path)))
            return true;
    return false;
}

bool harmless_lists_program(const struct step *step, const char *path) {
    return is_listed(declared_programs(step), path);
}

/* The python3 of "#!/usr/bin/env python3", or NULL. */
static const char *interpreter_behind_env(struct arena *arena, const struct fact *script) {
    char line[257] = "";
    size_t got;
    int fd = open_as_read(script);
    bool was_read = fd >= 0 && read_at(fd, line, sizeof line - 1, 0, &got);
    close_fd(&fd);
    struct strvec words = {0};
    response_split(arena, (struct bytes){line, was_read ? strcspn(line, "\n") : 0}, &words);
    for (size_t i = 1; i < words.count; i++)
        if (*words.items[i] != '-' && !has_suffix(words.items[i], "/env"))
            return words.items[i];
    return NULL;
}

bool harmless_covers(const struct step *step, const struct recording *recording,
                     struct strvec harmless) {
    bool *is_settled = ARENA_NEW(step->arena, bool, recording->fact_count);
    size_t left = 0;
    for (bool has_progress = true; has_progress;) {
        has_progress = false;
        left = 0;
        for (size_t i = 0; i < recording->fact_count; i++) {
            const struct fact *fact = &recording->facts[i];
            bool is_script;
            if (is_settled[i] || !fact_has_content(fact) || !(fact->asks & ASK_RUN))
                continue;
            if (!is_listed(harmless, fact->path) &&
                !program_is_known(program_traits(&step->store->memo, fact->path))) {
                left++;
                continue;
            }
            const char *next = program_interpreter(step->arena, fact->path, &is_script);
            if (next)
                strvec_push(step->arena, &harmless, next);
            if (next && has_suffix(next, "/env") &&
                (next = interpreter_behind_env(step->arena, fact)))
                strvec_push(step->arena, &harmless, next);
            has_progress = is_settled[i] = true;
        }
    }
    return !left;
}

void harmless_allow_programs(const struct step *step, const struct finished_run *run,
                             struct constraints *constraints) {
    struct observations *observations = &run->report->observations;
    struct strvec declared = declared_programs(step);
    if (!declared.count || !run_used(run, PROGRAM_UNKNOWN) ||
        !harmless_covers(step, &run->report->recording, declared))
        return;
    observations->programs &= ~(1U << PROGRAM_UNKNOWN);
    observations->clock_readers &= ~(1U << PROGRAM_UNKNOWN);
    observations->mentions = (struct bytes){0};
    observations->read_environment = false;
    constraints_add(constraints, step, CONTEXT_HARMLESS);
}

static void add_fields(struct arena *arena, struct strvec *fields, const char *setting,
                       struct strvec items) {
    for (size_t i = 0; i < items.count; i++)
        if (*items.items[i])
            strvec_push(arena, fields,
                        arena_format(arena, FIELD_OTHER "%s in %s", items.items[i], setting));
}

struct strvec harmless_fields(const struct step *step) {
    struct arena *arena = step->arena;
    struct strvec fields = {0};
    add_fields(arena, &fields, setting_name(SETTING_HARMLESS_FLAGS),
               strvec_split(arena, step->settings->of[SETTING_HARMLESS_FLAGS].text, ' '));
    add_fields(arena, &fields, setting_name(SETTING_HARMLESS_PROGRAMS), declared_programs(step));
    strvec_sort(&fields);
    return fields;
}
