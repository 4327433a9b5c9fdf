#include "wrapper/driver/plan.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/compiler/dependencies.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool plan_is_launcher(const char *name) {
    return after_prefix(name, "ccshim") &&
           !matches_any(name, "ccshim-cc ccshim-c++ ccshim-nvcc ccshim-computecpp");
}

void plan_add(struct arena *arena, struct plan *plan, const char *compiler, struct strvec arguments,
              enum side side) {
    *ARENA_PUSH(arena, plan->passes, plan->count) =
        (struct pass){.compiler = compiler, .arguments = arguments, .side = side};
}

const char *plan_host_compiler(const struct settings *settings, const struct command *command) {
    enum language language = command->source ? command->source->language : LANGUAGE_C;
    return settings
        ->of[language == LANGUAGE_C || language == LANGUAGE_ASSEMBLY ? SETTING_CC : SETTING_CXX]
        .text;
}

struct plan plan_call(const struct step *base, const char *self, struct strvec argv) {
    struct plan plan = {0};
    struct strvec arguments = {0};
    size_t taken = 0;
    /* A build may well have both a launcher and a drop-in. */
    while (taken + 1 < argv.count && plan_is_launcher(path_name(argv.items[taken])))
        taken++;
    const char *name = argv.items[taken++];
    strvec_extend(base->arena, &arguments, (struct strvec){argv.items + taken, argv.count - taken});
    if (has_suffix(name, "ccshim-cc"))
        name = base->settings->of[SETTING_CC].text;
    else if (has_suffix(name, "ccshim-c++"))
        name = base->settings->of[SETTING_CXX].text;

    if (has_suffix(name, "ccshim-nvcc"))
        plan_cuda(base, self, arguments, &plan);
    else if (has_suffix(name, "ccshim-computecpp"))
        plan_sycl(base, self, arguments, &plan);
    else
        plan_add(base->arena, &plan, name, arguments, SIDE_HOST);
    return plan;
}

/* An integration header is made anew by each build, so nothing depends on it. */
static const char *merge_dependencies(struct arena *arena, const struct plan *plan) {
    enum { SIZE_LIMIT = 64 << 20 };
    struct buffer merged = {.arena = arena}, phony = merged;
    struct table seen = {0};
    for (size_t i = 0; i < plan->dependency_parts.count; i++) {
        const char *path = plan->dependency_parts.items[i];
        struct bytes text;
        struct dependencies parsed;
        if (!read_file(arena, path, SIZE_LIMIT, &text) || !dependencies_parse(arena, text, &parsed))
            return arena_format(arena, "%s: the compiler left no dependency file that can be read",
                                path);
        if (!i)
            buffer_add(&merged, text.data, strcspn(text.data, ":") + 1);
        for (size_t j = 0; j < parsed.files.count; j++) {
            const char *file = dependencies_escape(arena, parsed.files.items[j]);
            if (has_suffix(file, ".sycl") || table_get(&seen, bytes_of(file)))
                continue;
            if (plan->phony_targets && seen.entries)
                buffer_add_text(&phony, arena_concat(arena, file, ":\n"));
            table_put(arena, &seen, bytes_of(file), arena);
            buffer_add_text(&merged, arena_concat(arena, " \\\n ", file));
        }
    }
    buffer_add_char(&merged, '\n');
    buffer_add(&merged, phony.data, phony.size);
    int fd = open(plan->dependency_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool written = fd >= 0 && write_all(fd, merged.data, merged.size);
    close_fd(&fd);
    return written ? NULL : arena_format(arena, "%s: %s", plan->dependency_file, strerror(errno));
}

void plan_begin(const struct plan *plan) {
    if (plan->header)
        unlink(plan->header);
}

const char *plan_finish(struct arena *arena, const struct plan *plan, bool succeeded) {
    const char *problem =
        succeeded && plan->dependency_file ? merge_dependencies(arena, plan) : NULL;
    for (size_t i = 0; i < plan->intermediates.count; i++)
        unlink(plan->intermediates.items[i]);
    return problem;
}
