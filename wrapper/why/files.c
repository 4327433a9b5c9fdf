/* Says which of a stored result's facts about files are no longer true, and in what way. */
#include "wrapper/why/comparison.h"

#include "cache/trace/facts.h"
#include "cache/util/table.h"
#include "wrapper/result/lookup.h"
#include "wrapper/result/portable.h"
#include "wrapper/why/tie_text.h"

#include <fcntl.h>
#include <unistd.h>

enum { MOST_FILES = 32 };

struct files {
    struct comparison *comparison;
    const struct step *step;
    struct fact *stored, *now;
    size_t count;
};

/* The name that the steps of all folders have for the file. */
static const char *common_name(const struct step *step, const char *path) {
    return is_bazel_action() ? path : path_tidy(step->arena, step->cwd, path);
}

static bool is_source(const struct step *step, const char *path) {
    return command_compiles(&step->command) &&
           !strcmp(common_name(step, step->command.source->value), common_name(step, path));
}

static void add_change(const struct files *files, const struct fact *fact, const char *text) {
    const struct step *step = files->step;
    struct cause cause = {fact->asks & ASK_RUN ? CAUSE_COMPILER : CAUSE_FILE,
                          common_name(step, fact->path)};
    comparison_add(
        files->comparison, WEIGHT_OF_FILE,
        (struct difference){is_source(step, fact->path) ? (struct cause){CAUSE_SOURCE, ""} : cause,
                            text, .culprit = fact->path});
}

/* `what` is such as "modification time". The content is the same. */
static void add_status(const struct files *files, const struct fact *fact, const char *what,
                       const char *reason, const char *remedy) {
    struct comparison *comparison = files->comparison;
    struct arena *arena = files->step->arena;
    /* A fresh clone gives every file another time, which is still one difference. */
    for (size_t i = 0; i < comparison->count; i++)
        if (comparison->differences[i].cause.kind == CAUSE_FILE_STATUS)
            return;
    const char *text =
        arena_format(arena, "%s has the same content but another %s", fact->path, what);
    if (reason)
        text = arena_format(arena, "%s, which counts, since %s", text, reason);
    const char *subject =
        is_source(files->step, fact->path) ? "the source" : common_name(files->step, fact->path);
    comparison_add(comparison, WEIGHT_OF_CONSTRAINT,
                   (struct difference){{CAUSE_FILE_STATUS, subject}, text, .remedy = remedy});
}

static void add_time(const struct files *files, const struct fact *fact) {
    struct tie tie = ties_find(files->comparison->constraints.ties, TIED_TO_TIMES, NULL);
    add_status(files, fact, "modification time", tie_text(files->step, tie),
               tie_remedy(files->step, tie));
}

static void add_appearance(const struct files *files, const struct fact *fact) {
    struct arena *arena = files->step->arena;
    bool is_own = files->comparison->is_own;
    for (const struct fact *other = files->stored; other < files->stored + files->count; other++)
        if (fact_has_content(other) && !strcmp(path_name(other->path), path_name(fact->path))) {
            add_change(files, fact,
                       arena_format(arena, "%s %sshadows %s", fact->path, is_own ? "now " : "",
                                    other->path));
            return;
        }
    add_change(files, fact,
               arena_concat(arena, fact->path, is_own ? " appeared" : " exists only here"));
}

static void add_edit(const struct files *files, const struct fact *was, const struct fact *is) {
    const struct comparison *comparison = files->comparison;
    const struct step *step = files->step;
    const char *text =
        arena_format(step->arena, "%s%s %s", was->asks & ASK_RUN ? "the compiler's program " : "",
                     was->path, comparison->is_own ? "changed" : "differs");
    /* The key has the source's outline, so that is the same. */
    if (is_source(step, was->path) && is->content.kind == CONTENT_TEXT) {
        const char *reason =
            tie_text(step, ties_find(comparison->constraints.ties, TIED_TO_SPELLING, NULL));
        if (!reason && comparison->trace.streams[STREAM_ERR].size)
            reason = "the step prints messages, which may quote them";
        text = arena_format(step->arena, "%s only in its comments, which count%s%s", text,
                            reason ? ", since " : " for this step", reason ? reason : "");
    }
    add_change(files, was, text);
}

/* The file is there and of the same kind, and what was read of it is the same. */
static void add_other_answer(const struct files *files, const struct fact *was,
                             const struct fact *is) {
    struct arena *arena = files->step->arena;
    const char *path = was->path;
    if ((was->asks & ASKS_OF_ENTRY) && was->is_link != is->is_link)
        add_change(files, was,
                   arena_concat(arena, path,
                                is->is_link ? " is a symbolic link, and was not"
                                            : " was a symbolic link, and is not"));
    else if ((was->asks & ASKS_OF_ENTRY) && is->is_link &&
             (was->node != is->node || !(was->asks & ASKS_OF_TARGET)))
        add_change(files, was, arena_format(arena, "the symbolic link %s leads elsewhere", path));
    else if (is->kind == FACT_DIRECTORY && (was->asks & ASK_READ))
        add_change(files, was, arena_format(arena, "the folder %s has other files in it", path));
    else if ((was->asks & ASK_INODE) && was->node != is->node)
        add_status(files, was, "inode", "clang names an OpenMP target region by it", NULL);
    else if (fact_has_content(is) && !(is->is_link && (was->asks & ASKS_OF_ENTRY)))
        add_status(files, was, "mode", "the step asked about its permissions", NULL);
    else
        add_change(files, was,
                   arena_concat(arena, path,
                                is->is_link && (was->asks & ASKS_OF_ENTRY)
                                    ? " has another link text, size or mode"
                                : is->kind == FACT_FILE ? " has another size or mode"
                                                        : " has other permissions"));
}

static void compare_fact(const struct files *files, const struct fact *was, struct fact *is) {
    struct arena *arena = files->step->arena;
    struct look look;
    look_at(AT_FDCWD, was->path, &look);
    *is = *was;
    if (was->stamp && was->stamp == fact_stamp(was->asks, &look))
        return;
    bool is_known = fact_learn(&files->step->store->memo, AT_FDCWD, was->path, &look, is);
    bool is_edited =
        !digest_equal(is->content.digest, was->content.digest) &&
        !((was->asks & ASK_OUTLINE) && digest_equal(is->content.outline, was->content.outline));
    bool has_other_answer = is->answer != was->answer;
    if (!is_known || (is_edited && fact_has_content(is) && access(was->path, R_OK) != 0))
        add_change(files, was, arena_concat(arena, was->path, " cannot be read"));
    else if (has_other_answer && was->kind == FACT_ABSENT && is->kind != FACT_ABSENT)
        add_appearance(files, was);
    else if (has_other_answer && was->kind != FACT_ABSENT && is->kind == FACT_ABSENT)
        add_change(files, was,
                   arena_concat(arena, was->path,
                                files->comparison->is_own ? " is gone" : " is missing here"));
    else if (has_other_answer && was->kind != is->kind)
        add_change(files, was, arena_concat(arena, was->path, " is another kind of file"));
    else if (has_other_answer && is->kind == FACT_ABSENT && !was->is_link && !is->is_link)
        add_change(files, was,
                   arena_format(arena, "a folder on the way to %s is not as it was", was->path));
    else if (is_edited)
        add_edit(files, was, is);
    else if (has_other_answer)
        add_other_answer(files, was, is);
    else if ((was->asks & ASK_TIME) && is->mtime_ns != was->mtime_ns)
        add_time(files, was);
}

/* No one fact is false, so it is which files are aliases of each other: see facts.h. */
static void add_aliases(const struct files *files) {
    struct arena *arena = files->step->arena;
    struct table by_old_node = {0}, by_node = {0}, by_content = {0};
    const struct fact *twin = NULL, *its_twin = NULL;
    for (size_t i = 0; i < files->count; i++) {
        struct fact *was = &files->stored[i], *is = &files->now[i];
        if (!was->node || !is->node)
            continue;
        const struct fact *then = table_get(&by_old_node, VARIABLE_BYTES(was->node)),
                          *now = table_get(&by_node, VARIABLE_BYTES(is->node)),
                          *same = table_get(&by_content, VARIABLE_BYTES(is->content.digest));
        if (then != now) {
            add_change(files, was,
                       arena_format(arena, "%s and %s %s", (now ? now : then)->path, is->path,
                                    now ? "are one and the same file, and were not"
                                        : "were one and the same file, and are not"));
            return;
        }
        if (now)
            continue;
        table_put(arena, &by_old_node, VARIABLE_BYTES(was->node), is);
        table_put(arena, &by_node, VARIABLE_BYTES(is->node), is);
        if (fact_has_content(is) && !same)
            table_put(arena, &by_content, VARIABLE_BYTES(is->content.digest), is);
        else if (fact_has_content(is) && (!twin || is_system_path(twin->path)))
            twin = is, its_twin = same;
    }
    if (twin)
        add_status(files, twin, "modification time, or its twin has",
                   arena_format(
                       arena, "#pragma once takes it and %s for one file if their times are equal",
                       its_twin->path),
                   NULL);
}

/* What is left once each fact is true by itself. */
static void compare_as_a_whole(const struct files *files) {
    struct comparison *comparison = files->comparison;
    const struct step *step = files->step;
    struct hit hit;
    const char *objection = restore_prepare(&hit, step, &comparison->trace);
    struct check check = lookup_check_for(&hit, &comparison->constraints);
    if (!objection &&
        !stored_facts_hold(step, &comparison->trace, &comparison->constraints, &check) &&
        check.change == CHANGE_ALIASES) {
        if (check.path)
            objection = arena_concat(step->arena, check.path, " is also an output");
        else
            add_aliases(files);
    }
    if (objection)
        comparison_add(comparison, WEIGHT_OF_FILE,
                       (struct difference){{CAUSE_OUTPUT, ""}, .text = objection});
}

void compare_files(struct comparison *comparison) {
    const struct step *step = comparison->step;
    struct files files = {.comparison = comparison, .step = step};
    if (comparison->constraints.roots.count != step->roots.count ||
        !facts_decode(step->arena, comparison->trace.facts, step->roots, &files.stored,
                      &files.count))
        return;
    files.now = ARENA_NEW(step->arena, struct fact, files.count);
    struct exemptions *exemptions =
        exemptions_of(step, &comparison->trace, &comparison->constraints);
    /* What the step read says more than what it only looked for. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < files.count; i++) {
            if (comparison->distance >= comparison->limit || comparison->count >= MOST_FILES)
                return;
            if (fact_has_content(&files.stored[i]) == !pass &&
                !fact_is_exempt(&files.stored[i], exemptions))
                compare_fact(&files, &files.stored[i], &files.now[i]);
        }
    if (!comparison->count)
        compare_as_a_whole(&files);
}
