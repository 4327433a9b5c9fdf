/* Settings and rules, and the slips in them that a compile passes over in silence. */
#include "wrapper/cli/doctor/doctor.h"

#include "cache/util/paths.h"

#include <errno.h>
#include <unistd.h>

extern char **environ;

const char *doctor_setting(const struct doctor *doctor, enum setting_id id) {
    struct arena *arena = doctor->cli->arena;
    const struct setting *setting = &doctor->cli->settings->of[id];
    const char *text = arena_format(arena, "%s = %s", setting_name(id), setting->text);
    if (!setting->origin)
        return arena_concat(arena, text, ", by default");
    return setting->line
               ? arena_format(arena, "%s, from %s:%d", text, setting->origin, setting->line)
               : arena_format(arena, "%s, from %s", text, setting->origin);
}

static void check_variables(struct doctor *doctor) {
    struct arena *arena = doctor->cli->arena;
    for (char **variable = environ; *variable; variable++) {
        const char *name = arena_copy(arena, *variable, strcspn(*variable, "="));
        const char *rest = after_prefix(name, "CCSHIM_");
        if (rest && setting_called(rest) < 0 && !matches_any(rest, "CONFIG INSIDE"))
            doctor_note(doctor, "settings",
                        arena_concat(arena, name, " is no setting, and is ignored"),
                        "correct its name or unset it; `ccshim config` lists the settings");
    }
    if (compiler_is_nested())
        doctor_problem(doctor, "settings",
                       "CCSHIM_INSIDE is set, so calls take themselves for part of another and are "
                       "not cached",
                       "unset CCSHIM_INSIDE");
}

static void check_lines(struct doctor *doctor) {
    for (int id = 0; id < SETTING_COUNT; id++) {
        const struct setting *setting = &doctor->cli->settings->of[id];
        if (setting->seems_commented)
            doctor_note(doctor, "settings",
                        arena_format(doctor->cli->arena,
                                     "%s:%d: what follows the # or ; is part of %s",
                                     setting->origin, setting->line, setting_name(id)),
                        "give a comment a line of its own, or else put the value in quotes");
        if (setting->replaced_line)
            doctor_note(doctor, "settings",
                        arena_format(doctor->cli->arena,
                                     "%s:%d has no effect, since line %d sets %s again",
                                     setting->origin, setting->replaced_line, setting->line,
                                     setting_name(id)),
                        "keep one line; a list goes on a single line");
    }
}

static void check_project_file(struct doctor *doctor) {
    const struct cli *cli = doctor->cli;
    struct stat status;
    for (const char *folder = cli->call->step.cwd; folder;
         folder = folder[1] ? path_parent(cli->arena, folder) : NULL) {
        const char *path = path_join(cli->arena, folder, ".ccshim.conf");
        if (stat(path, &status) != 0)
            continue;
        if (!settings_have_file(cli->settings, path) && status.st_uid && status.st_uid != geteuid())
            doctor_note(doctor, "settings",
                        arena_concat(cli->arena, path, " is ignored, since another user owns it"),
                        "if you trust it, name it in CCSHIM_CONFIG, or make it yours");
        return;
    }
}

static void check_log(struct doctor *doctor) {
    struct arena *arena = doctor->cli->arena;
    const char *path = doctor->cli->settings->of[SETTING_LOG].text;
    struct stat status;
    if (!*path)
        return;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        errno = EISDIR;
    else if (exists ? access(path, W_OK) == 0
                    : errno == ENOENT && access(path_parent(arena, path), W_OK | X_OK) == 0)
        return;
    const char *error = strerror(errno);
    doctor_problem(doctor, "settings",
                   arena_format(arena, "the log cannot be written: %s (%s)", error,
                                doctor_setting(doctor, SETTING_LOG)),
                   "set log to a file in a folder that exists and is writable");
}

static bool names_a_rule(const char *pattern, struct rules rules) {
    for (size_t i = 0; i < rules.count; i++)
        if (matches_any(rules.items[i].name, pattern))
            return true;
    return false;
}

static void check_rules(struct doctor *doctor) {
    const struct cli *cli = doctor->cli;
    struct arena *arena = cli->arena;
    struct rules own = cli->call->rules,
                 built_in = rules_built_in(arena, cli->settings, own, NULL, NULL);
    struct strvec patterns = {0};
    response_split(arena, bytes_of(cli->settings->of[SETTING_DISABLE_RULES].text), &patterns);
    for (size_t i = 0; i < patterns.count; i++)
        if (!names_a_rule(patterns.items[i], own) && !names_a_rule(patterns.items[i], built_in) &&
            !names_a_rule(patterns.items[i], remedies_listed(arena, cli->settings)))
            doctor_problem(doctor, "rules",
                           arena_format(arena, "no rule is called %s (%s)", patterns.items[i],
                                        doctor_setting(doctor, SETTING_DISABLE_RULES)),
                           "correct the name; `ccshim rules` lists them");
    if (cli->settings->of[SETTING_MEND].number)
        doctor_ok(doctor, "rules",
                  arena_format(arena, "%zu built in, and %zu of yours", built_in.count, own.count));
    else
        doctor_note(
            doctor, "rules",
            arena_format(arena, "none is applied (%s)", doctor_setting(doctor, SETTING_MEND)),
            "unless that is meant, set mend = on");
}

void doctor_check_settings(struct doctor *doctor) {
    const struct settings *settings = doctor->cli->settings;
    struct arena *arena = doctor->cli->arena;
    for (size_t i = 0; i < settings->problems.count; i++)
        doctor_problem(doctor, "settings", settings->problems.items[i],
                       "correct or remove it there; until then compiles ignore it, and most "
                       "commands refuse to run");
    for (size_t i = 0; i < settings->file_count; i++)
        doctor_ok(doctor, "settings", arena_concat(arena, "read ", settings->files[i].path));
    if (!settings->file_count && !settings->problems.count)
        doctor_ok(doctor, "settings", "from the environment and the defaults; there is no file");
    check_lines(doctor);
    check_variables(doctor);
    check_project_file(doctor);
    check_log(doctor);
    check_rules(doctor);
}
