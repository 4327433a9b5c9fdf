#include "wrapper/step/rebase.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/step/infer.h"
#include "wrapper/step/linked_roots.h"
#include "wrapper/step/message_paths.h"
#include "wrapper/step/nesting.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/resolved.h"
#include "wrapper/step/roots.h"

#include <unistd.h>

/* The first release kept the links that gcc followed only if it also found a header among them. */
static bool outdated_needs_facts(const struct step *step, const struct constraints *constraints) {
    return !(constraints->context & (1U << CONTEXT_CURRENT | 1U << CONTEXT_CWD)) &&
           !step_compiler_has(step, PROGRAM_KEEPS_HEADER_PATHS);
}

static bool may_have_resolved(const struct step *step, struct recording stored) {
    if (has_own_system_folder(step))
        return true;
    FOR_FACTS (fact, &stored) {
        struct content content;
        if (fact_has_content(fact) && !is_system_path(fact->path) &&
            content_of(&step->store->memo, fact->path, &content) &&
            (content.marks & MARK_SYSTEM_HEADER))
            return true;
    }
    return false;
}

static bool has_resolved_header(const struct step *step, struct recording stored) {
    FOR_FACTS (fact, &stored)
        if (fact->kind == FACT_FILE && was_resolved(fact) && step->command.source &&
            strcmp(path_name(fact->path), path_name(step->command.source->value)) != 0)
            return true;
    return false;
}

/* The first release stored fewer constraints. Its entries are those without
 * CONTEXT_CURRENT. They still hit, except where they could be wrong: then this returns why. */
static const char *outdated_check(const struct step *step, const struct constraints *constraints,
                                  struct recording stored) {
    if (constraints->context & (1U << CONTEXT_CURRENT))
        return NULL;
    /* What a script learned was not all noted, and a file that was appended to was stored whole.
     * With the flags below, clang's result can depend on inodes and on LLVM_OVERRIDE_PRODUCER. And
     * a Mach-O program can depend on mtimes. */
    const unsigned of_scripts = 1U << CONTEXT_ENVIRONMENT | 1U << CONTEXT_PROCESSOR;
    bool may_be_wrong =
        (constraints->context & of_scripts) == of_scripts || step_may_append(step) ||
        !strvec_equal(constraints->roots, step->roots) ||
        (step->command.mode == MODE_LINK &&
         (count_containing(step->command.expansion.words, "-apple-") ||
          strstr(step->compiler.name, "-apple-"))) ||
        (count_matching(step->command.expansion.words,
                        "-fopenmp* -fiopenmp -qopenmp -flto* -emit-llvm* -fembed-bitcode*") &&
         (!step_compiler_has(step, PROGRAM_C_DRIVER) ||
          step_compiler_has(step, PROGRAM_INTEGRATED))) ||
        (outdated_needs_facts(step, constraints) && !has_resolved_header(step, stored) &&
         may_have_resolved(step, stored));
    return may_be_wrong ? "an older ccshim stored the result, and it may not hold here" : NULL;
}

bool rebase_is_pinned(const char *root, unsigned flags) {
    /* The preprocessor would escape the quotation mark, and the search for the root would fail. */
    return (flags & ROOT_PINNED) || ((flags & ROOT_CHECK_MACROS) && strchr(root, '"')) ||
           ((flags & ROOT_CANONICAL) && root_has_shorter_path(root));
}

bool rebase_needs_facts(const struct step *step, const struct constraints *constraints) {
    return !strvec_equal(constraints->roots, step->roots) ||
           outdated_needs_facts(step, constraints);
}

static bool has_moved(const struct step *step, struct strvec old_roots, int root) {
    return root >= 0 && strcmp(old_roots.items[root], step->roots.items[root]) != 0;
}

/* A path that stays must not come to lie under a root, where it would pass for one that moves.
 * Nor may a prefix map start or cease to cover it: a map of /a also covers /ab. */
static const char *check_fixed_paths(const struct step *step, const struct constraints *constraints,
                                     struct recording stored, size_t root) {
    const char *old = constraints->roots.items[root], *now = step->roots.items[root];
    bool has_map = step_has(step, TRAIT_MAPS_DEBUG | TRAIT_MAPS_MACRO);
    FOR_FACTS (fact, &stored) {
        bool is_near = path_below(fact->path, now) ||
                       (has_map && (fact->asks & ASK_READ) &&
                        (after_prefix(fact->path, now) || after_prefix(fact->path, old)));
        if (is_near && roots_index(constraints->roots, fact->path) < 0)
            return arena_format(
                step->arena,
                "the cached result from %s used %s, which would not move with it to %s", old,
                fact->path, now);
        if ((constraints->root_flags[root] & ROOT_CHECK_UNLISTED) && fact->kind == FACT_ABSENT &&
            path_below(fact->path, old) && access(fact->path, F_OK) == 0)
            return arena_format(step->arena, "the step may look for %s, which exists now",
                                fact->path);
    }
    return NULL;
}

const char *rebase_check(const struct step *step, const struct constraints *constraints,
                         struct recording stored, struct pending_checks *pending) {
    if (constraints->roots.count != step->roots.count)
        return "the directories that the command names changed";
    const char *why = outdated_check(step, constraints, stored);
    why = why ? why : nesting_check(step, constraints, stored);
    for (size_t i = 0; !why && i < constraints->roots.count; i++) {
        const char *root = step->roots.items[i];
        unsigned flags = constraints->root_flags[i];
        if ((flags & (ROOT_CANONICAL | ROOT_PINNED)) == ROOT_CANONICAL &&
            root_has_shorter_path(root))
            return arena_format(
                step->arena,
                "the path %s has a symbolic link in it, and gcc may use the shorter "
                "real path; build under that one",
                root);
        if (!has_moved(step, constraints->roots, (int)i))
            continue;
        if (rebase_is_pinned(root, flags))
            return flags & ROOT_PINNED
                       ? "the cached result is tied to another folder"
                       : arena_format(step->arena, "the path %s has a quote in it", root);
        if ((flags & ROOT_IN_MESSAGES) && !messages_can_name(step, root))
            return arena_format(
                step->arena, "the compiler's messages may spell the path %s in another way", root);
        why = check_fixed_paths(step, constraints, stored, i);
        /* Behind a link, gcc leaves as it is a header's path that it would otherwise tidy. */
        if ((flags & ROOT_CANONICAL) && strcmp(file_real_path(step->arena, root), root) != 0) {
            flags |= ROOT_CHECK_INCLUDES;
            pending->has_link = true;
        }
        if ((flags & ROOT_CHECK_INCLUDES) && constraints->confirmed_roots.count &&
            strvec_equal(constraints->confirmed_roots, roots_with_real_paths(step)))
            flags &= ~(unsigned)ROOT_CHECK_INCLUDES;
        if (flags & ROOT_CHECKS)
            strvec_push(step->arena, &pending->roots, root);
        pending->checks |= flags & ROOT_CHECK_INCLUDES ? flags : flags & ROOT_CHECKS;
    }
    if (!why && pending->has_link && pending->checks && !preprocessor_can_check(step))
        why = "a path has a symbolic link in it; build under its real path";
    pending->old_roots = constraints->roots;
    pending->stored = stored;
    return why;
}

/* The fact is one that the preprocessor's list does not account for. */
static bool may_be_unlisted(const struct step *step, const struct pending_checks *pending,
                            const struct fact *fact) {
    /* gcc reached this header by resolving a path, which may lead elsewhere now. */
    if (!has_moved(step, pending->old_roots, roots_index(pending->old_roots, fact->path)))
        return !fact_has_content(fact) || !(fact->asks & ASKS_OF_ENTRY) || (fact->asks & ASK_RUN) ||
               is_system_path(fact->path) || strstr(path_name(fact->path), ".so");
    /* Otherwise it was found by a plain __has_include, or skipped for #pragma once. But the list of
     * a GPU compile is that of one pass. */
    return !fact_has_content(fact) ||
           !((pending->checks & ROOT_CHECK_UNLISTED) || step->command.is_for_gpus);
}

static const char *without_dots(struct arena *arena, const char *path) {
    struct strvec names = strvec_split(arena, path, '/'), kept = {0};
    for (size_t i = 0; i < names.count; i++)
        if (*names.items[i] ? strcmp(names.items[i], ".") != 0 : !i)
            strvec_push(arena, &kept, names.items[i]);
    return strvec_join(arena, kept, '/');
}

bool rebase_confirms(const struct step *step, const struct pending_checks *pending,
                     struct strvec listed) {
    struct arena *arena = step->arena;
    struct table is_listed = {0}, was_read = {0};
    for (size_t i = 0; i < listed.count; i++) {
        const char *tidy = without_dots(arena, listed.items[i]);
        if (pending->has_link && *tidy == '/' && strcmp(tidy, listed.items[i]) != 0)
            return false;
        listed.items[i] = tidy;
        table_put(arena, &is_listed, bytes_of(listed.items[i]), arena);
    }
    FOR_FACTS (fact, &pending->stored) {
        struct bytes path = bytes_of(
            without_dots(arena, path_move(arena, fact->path, pending->old_roots, step->roots)));
        if (fact_has_content(fact))
            table_put(arena, &was_read, path, arena);
        if (!table_get(&is_listed, path) && !may_be_unlisted(step, pending, fact))
            return false;
    }
    for (size_t i = 0; i < listed.count; i++)
        if (!table_get(&was_read, bytes_of(listed.items[i])))
            return false;
    return true;
}

/* That no token holds a path is true wherever the same files lie. Where an include leads is not. */
void rebase_settle(const struct step *step, struct constraints *constraints) {
    for (size_t i = 0; i < step->roots.count; i++) {
        if (!has_moved(step, constraints->roots, (int)i))
            continue;
        constraints->root_flags[i] &= (unsigned char)~(ROOT_CHECK_MACROS | ROOT_CHECK_TYPE_NAMES);
        if (constraints->root_flags[i] & (ROOT_CHECK_INCLUDES | ROOT_CANONICAL))
            constraints->confirmed_roots = roots_with_real_paths(step);
    }
}
