#include "wrapper/step/fixed_specs.h"

#include "wrapper/compiler/key_fields.h"
#include "wrapper/step/infer.h"

enum { SIZE_LIMIT = 1 << 20 };

/* Each PREFIX/lib/gcc/TARGET/VERSION/specs of a gcc in PREFIX/bin. */
static struct strvec default_specs(const struct step *step) {
    struct arena *arena = step->arena;
    struct strvec files = {0}, targets = {0};
    const char *rest,
        *top = path_join(arena, path_parent(arena, step->compiler.path), "../lib/gcc");
    if (step->command.mode == MODE_LINK || !fixed_folder_of(step->fixed, top, &rest) ||
        !step_compiler_has(step, PROGRAM_READS_SPECS))
        return files;
    read_folder(arena, top, "*", &targets);
    for (size_t i = 0; i < targets.count; i++) {
        struct strvec versions = {0};
        const char *target = path_join(arena, top, targets.items[i]);
        read_folder(arena, target, "*", &versions);
        for (size_t j = 0; j < versions.count; j++)
            strvec_push(arena, &files,
                        arena_format(arena, "%s/%s/specs", target, versions.items[j]));
    }
    return files;
}

/* NULL unless the file's link command names one of the folders. `*digest` is of the file itself. */
static const char *field_of(const struct step *step, const char *path, struct digest *digest) {
    struct arena *arena = step->arena;
    struct bytes text;
    if (!read_file(arena, path, SIZE_LIMIT, &text) || strlen(text.data) != text.size)
        return NULL;
    *digest = digest_of(text, 0);
    const char *start = strstr(text.data, "\n\n*link_command:\n");
    const char *end = start ? strstr(start + 1, "\n\n") : NULL;
    if (!end)
        return NULL;
    const char *command = arena_copy(arena, start, (size_t)(end - start));
    const char *fixed = to_fixed(arena, step->fixed, command);
    if (fixed == command)
        return NULL;
    fixed = arena_format(arena, "%.*s%s%s", (int)(start - text.data), text.data, fixed, end);
    return field_for_content(arena, step_fixed(step, path), digest_of(bytes_of(fixed), 0));
}

void fixed_specs_extend_key(struct step *step) {
    struct strvec files = default_specs(step);
    for (size_t i = 0; i < files.count; i++) {
        struct digest digest;
        const char *field = field_of(step, files.items[i], &digest);
        if (field)
            strvec_push(step->arena, &step->key_fields, field);
    }
}

void fixed_specs_forget(const struct step *step, struct recording *recording) {
    struct strvec files = default_specs(step);
    for (size_t i = 0; i < files.count; i++) {
        struct digest digest;
        const char *field = field_of(step, files.items[i], &digest);
        if (!field || !strvec_has(step->key_fields, field))
            continue;
        FOR_FACTS (fact, recording)
            if (fact_has_content(fact) && !strcmp(fact->path, files.items[i]) &&
                digest_equal(fact->content.digest, digest))
                fact->asks = 0;
    }
}
