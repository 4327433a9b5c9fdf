#include "wrapper/remote/parochial.h"

#include "cache/util/paths.h"
#include "wrapper/driver/words.h"

/* Only known programs ran, with known flags, and made an object. */
static bool is_routine(const struct step *step, const struct product *product) {
    return step_is_plain_compile(step) && step->command.mode == MODE_OBJECT &&
           !(product->terms.ties & (1U << TIE_SPELLING));
}

bool minds_locale(const struct step *step, const struct product *product) {
    FOR_ARGUMENTS (argument, &step->command) {
        if (strstr(step->command.expansion.words.items[argument->first], "charset"))
            return true;
    }
    return !is_routine(step, product) || product->trace.streams[STREAM_OUT].size ||
           product->trace.streams[STREAM_ERR].size;
}

bool is_locale_word(const char *word) {
    return *word == *WORD_VARIABLE && matches_any(word + 1, "LANG=* LANGUAGE=* LC_*");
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

void drop_parochial_facts(const struct step *step, struct product *product) {
    bool drops_locale = !minds_locale(step, product);
    bool drops_toolkits = is_routine(step, product) &&
                          program_kind_of(&step->store->memo, step->compiler.path) == PROGRAM_CLANG;
    size_t kept = 0;
    for (size_t i = 0; i < product->fact_count; i++) {
        const struct fact *fact = &product->facts[i];
        if (!(drops_locale && is_locale_data(fact->path)) &&
            !(drops_toolkits && is_toolkit_search(step, fact)))
            product->facts[kept++] = *fact;
    }
    product->fact_count = kept;
    struct strvec searches = {0};
    for (size_t i = 0; i < product->terms.searches.count; i += 2)
        if (!drops_toolkits || strcmp(product->terms.searches.items[i], "ptxas") != 0)
            strvec_extend(step->arena, &searches,
                          (struct strvec){product->terms.searches.items + i, 2});
    product->terms.searches = searches;
}
