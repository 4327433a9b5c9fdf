#include "wrapper/result/host_local.h"

#include "wrapper/compiler/key_fields.h"

/* Only known programs ran, with known flags, and made an object. */
static bool is_routine(const struct step *step, const struct constraints *constraints) {
    return step_is_plain_compile(step) && step->command.mode == MODE_OBJECT &&
           !constraints_fix_spelling(constraints);
}

/* A compiler uses the locale for what it prints, and for listings. */
static bool minds_locale(const struct step *step, const struct trace *trace,
                         const struct constraints *constraints) {
    FOR_ARGUMENTS (argument, &step->command)
        if (strstr(step->command.expansion.words.items[argument->first], "charset"))
            return true;
    return !is_routine(step, constraints) || trace->streams[STREAM_OUT].size ||
           trace->streams[STREAM_ERR].size;
}

bool is_locale_field(const char *field) {
    return *field == *FIELD_VARIABLE && matches_any(field + 1, "LANG=* LANGUAGE=* LC_*");
}

static bool is_locale_data(const char *path) {
    return matches_any(path,
                       "/usr/lib/locale/* /usr/share/locale/* /usr/share/locale-langpack/*") ||
           (after_prefix(path, "/usr/lib") && strstr(path, "/gconv/"));
}

/* clang looks for GPU toolkits whatever it compiles. What it reads inside them still counts. */
static bool is_toolkit_search(const struct step *step, const struct fact *fact) {
    if (!strcmp(fact->path, "/opt"))
        return fact->asks & ASK_READ;
    if (fact->kind == FACT_FILE || !matches_any(path_name(fact->path), "cuda cuda-* rocm rocm-*") ||
        !matches_any(path_parent(step->arena, fact->path), "/usr/local /usr/lib /opt"))
        return false;
    FOR_ARGUMENTS (argument, &step->command)
        if (strstr(argument->value, path_name(fact->path)))
            return false;
    return !strstr(strvec_join(step->arena, step->environment.words, ' '), fact->path);
}

struct host_local host_local_of(const struct step *step, const struct trace *trace,
                                const struct constraints *constraints) {
    return (struct host_local){step, minds_locale(step, trace, constraints),
                               is_routine(step, constraints) &&
                                   step_compiler_has(step, PROGRAM_SEEKS_TOOLKITS)};
}

bool is_host_local(const struct host_local *host, const struct fact *fact) {
    return (!host->minds_locale && is_locale_data(fact->path)) ||
           (host->ignores_toolkits && is_toolkit_search(host->step, fact));
}

void host_local_drop_searches(const struct host_local *host, struct constraints *constraints) {
    struct strvec searches = {0};
    for (size_t i = 0; i < constraints->searches.count; i += 2)
        if (!host->ignores_toolkits || strcmp(constraints->searches.items[i], "ptxas") != 0)
            strvec_extend(host->step->arena, &searches,
                          (struct strvec){constraints->searches.items + i, 2});
    constraints->searches = searches;
}
