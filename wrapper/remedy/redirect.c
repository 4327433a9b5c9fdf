#include "wrapper/remedy/redirect.h"

#include "wrapper/mend/flags.h"
#include "wrapper/remedy/remedy.h"

/* The starts of the driver's flags whose value is a file to write. Files that no flag names are put
 * beside the main output. */
static const char *const *const driver_outputs =
    STRINGS("-MF", "-MJ", "-Wp,-MD,", "-Wp,-MMD,", "-Wp,-MF,", "--serialize-diagnostics",
            "-serialize-diagnostics", "-aux-info", "-dumpbase", "-dumpdir",
            "-fdeps-file=", "-fmodule-output=", "-foptimization-record-file=", "-fprofile-note=",
            "-ftime-trace=", "-fproc-stat-report=", "-index-store-path");
static const char linker_outputs[] =
    "-Wl,-Map,* -Wl,-map,* -Wl,-dependency-file,* -Wl,-out-implib,* -Wl,-output-def,* "
    "-Wl,-object_path_lto,* -Wl,-reproduce,* -Wl,-why-extract,*";
/* These write in the working directory, or where ccshim cannot tell. */
static const char other_outputs[] =
    "-fmodules-ts -fmodule-mapper=* -keep --keep -keep-dir* --keep-dir* -odir* --output-directory* "
    "--dependency-output* -Wl,-o,* -Wl,-output,* -Wl,-dependency_info* -Wa,-o* -fdump-ada-spec* "
    "-fdiagnostics-add-output=* -fdiagnostics-set-output=* -fsycl-int-header=* -sycl-ih";

static bool has_unknown_outputs(const struct flag *flag) {
    return matches_any(flag->text, other_outputs) ||
           (matches_any(flag->text, "-fdump-* -fopt-info* -Wa,-a*") && strchr(flag->text, '=')) ||
           (after_prefix(flag->text, "-Xclang") && strstr(flag->text, "file"));
}

/* The flag as a rule would spell it, with `path` as its output; or NULL if it names none. */
static const char *redirected(struct arena *arena, const struct flag *flag, const char *path) {
    const char *name = flag->words.items[0];
    if (matches_any(flag->text, "-save-temps -save-temps=cwd --save-temps"))
        return "-save-temps=obj";
    if (matches_any(flag->text, linker_outputs))
        return arena_format(arena, "-Xlinker %.*s%s%s", (int)strcspn(name, "="), name,
                            strchr(name, '=') ? "=" : " -Xlinker ", path);
    FOR_STRINGS (start, driver_outputs)
        if (after_prefix(flag->text, start))
            return arena_format(arena, "%s%s%s", start, matches_any(start, "*= *,") ? "" : " ",
                                path);
    return NULL;
}

const char *redirect_outputs(const struct step *step, const char *folder,
                             struct strvec *arguments) {
    struct arena *arena = step->arena;
    const struct command *command = &step->command;
    struct flags flags = flags_of(arena, command);
    if (command->source && !strcmp(command->source->value, "-"))
        return "it read its source from stdin";
    if (step_family(step)->side_outputs)
        return "its compiler writes files that the source names";
    if (command->mode != MODE_LINK && command->input_count > 1 &&
        !command_find(command, ROLE_OUTPUT, NULL) && !step_family(step)->has_own_syntax)
        return "it compiles several sources at once";
    for (size_t i = flags.count; i--;) {
        const struct flag *flag = &flags.items[i];
        const char *path = rule_word(arena, arena_format(arena, "%s/side-%zu", folder, i));
        /* Not every option of a linker is known to take the next word. */
        bool is_value = flag->is_input && flag->for_linker && i &&
                        !strchr(flag[-1].words.items[0], '=') && flag[-1].words.count == 1 &&
                        matches_any(arena_concat(arena, flag[-1].text, ","), linker_outputs);
        if (flag->is_input && !is_value)
            continue;
        if (has_unknown_outputs(flag))
            return arena_format(arena, "%s would write into the build", flag->text);
        const char *text =
            is_value ? arena_concat(arena, "-Xlinker ", path) : redirected(arena, flag, path);
        if (!flag->for_linker && command->arguments[flag->first].option->role == ROLE_OUTPUT)
            text = "";
        struct flags instead = flags_parse(arena, text ? text : "");
        if (text)
            flags_splice(&flags, i, instead.items, instead.count);
    }
    *arguments = flags_spell(&flags);
    ADD_WORDS(arena, arguments, "-o", path_join(arena, folder, "output"));
    return NULL;
}
