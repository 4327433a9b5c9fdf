#include "wrapper/remote_cache/host_local.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/key_fields.h"

/* Only known programs ran, with known flags, and made an object. */
static bool is_routine(const struct step *step, const struct result *result) {
    return step_is_plain_compile(step) && step->command.mode == MODE_OBJECT &&
           !(result->constraints.context & (1U << CONTEXT_SPELLING));
}

bool minds_locale(const struct step *step, const struct result *result) {
    FOR_ARGUMENTS (argument, &step->command) {
        if (strstr(step->command.expansion.words.items[argument->first], "charset"))
            return true;
    }
    return !is_routine(step, result) || result->trace.streams[STREAM_OUT].size ||
           result->trace.streams[STREAM_ERR].size;
}

bool is_locale_word(const char *word) {
    return *word == *FIELD_VARIABLE && matches_any(word + 1, "LANG=* LANGUAGE=* LC_*");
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
    FOR_ARGUMENTS (argument, &step->command) {
        if (strstr(argument->value, path_name(fact->path)))
            return false;
    }
    return !strstr(strvec_join(step->arena, step->environment.words, ' '), fact->path);
}

void drop_host_local_facts(const struct step *step, struct result *result) {
    bool drops_locale = !minds_locale(step, result);
    bool drops_toolkits =
        is_routine(step, result) && step_compiler_has(step, PROGRAM_SEEKS_TOOLKITS);
    size_t kept = 0;
    FOR_FACTS (fact, result) {
        if (!(drops_locale && is_locale_data(fact->path)) &&
            !(drops_toolkits && is_toolkit_search(step, fact)))
            result->facts[kept++] = *fact;
    }
    result->fact_count = kept;
    struct strvec searches = {0};
    for (size_t i = 0; i < result->constraints.searches.count; i += 2)
        if (!drops_toolkits || strcmp(result->constraints.searches.items[i], "ptxas") != 0)
            strvec_extend(step->arena, &searches,
                          (struct strvec){result->constraints.searches.items + i, 2});
    result->constraints.searches = searches;
}
