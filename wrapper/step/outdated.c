#include "wrapper/step/outdated.h"

#include "cache/util/paths.h"
#include "wrapper/step/infer.h"
#include "wrapper/step/resolved.h"
#include "wrapper/step/roots.h"

/* Such an entry kept the links that gcc followed only if it also found a header among them. */
bool outdated_needs_facts(const struct step *step, const struct constraints *constraints) {
    return !(constraints->context & (1U << CONTEXT_CURRENT | 1U << CONTEXT_CWD)) &&
           !step_compiler_has(step, PROGRAM_KEEPS_HEADER_PATHS);
}

static bool may_have_resolved(const struct step *step, struct recording stored) {
    bool found = has_own_system_folder(step);
    FOR_FACTS (fact, &stored) {
        struct content content;
        found = found || (fact_has_content(fact) && !is_system_path(fact->path) &&
                          content_of(&step->store->memo, fact->path, &content) &&
                          (content.marks & MARK_SYSTEM_HEADER));
    }
    return found;
}

static bool has_resolved_header(const struct step *step, struct recording stored) {
    FOR_FACTS (fact, &stored) {
        if (fact->kind == FACT_FILE && was_resolved(fact) && step->command.source &&
            strcmp(path_name(fact->path), path_name(step->command.source->value)) != 0)
            return true;
    }
    return false;
}

const char *outdated_check(const struct step *step, const struct constraints *constraints,
                           struct recording stored) {
    if (constraints->context & (1U << CONTEXT_CURRENT))
        return NULL;
    /* What a script learned was not all noted, and a file that was appended to was stored whole.
     * With the flags below, clang's result can depend on inodes and on LLVM_OVERRIDE_PRODUCER. */
    const unsigned of_scripts = 1U << CONTEXT_ENVIRONMENT | 1U << CONTEXT_PROCESSOR;
    bool may_be_wrong =
        (constraints->context & of_scripts) == of_scripts || step_may_append(step) ||
        !strvec_equal(constraints->roots, step->roots) ||
        (count_matching(step->command.expansion.words,
                        "-fopenmp* -fiopenmp -qopenmp -flto* -emit-llvm* -fembed-bitcode*") &&
         (!step_compiler_has(step, PROGRAM_C_DRIVER) ||
          step_compiler_has(step, PROGRAM_INTEGRATED))) ||
        (outdated_needs_facts(step, constraints) && !has_resolved_header(step, stored) &&
         may_have_resolved(step, stored));
    return may_be_wrong ? "an older ccshim stored the result, and it may not hold here" : NULL;
}
