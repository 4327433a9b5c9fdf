/* Keeps the answers to the compiler observer's questions in the store, each with its facts.
 *
 *   entry = programs bytes(answer) bytes(facts) */
#include "wrapper/observe/compiler/inference.h"

#include "cache/trace/facts.h"
#include "cache/util/clock.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/step/infer.h"

#include <stdlib.h>

/* Change it when an answer comes to mean something else, or to need more facts. */
static const char version[] = FIELD_OTHER "an answer for the compiler observer, version 2";

struct answer {
    unsigned programs;
    struct bytes content;
    struct recording recording;
};

struct recall {
    const struct step *step;
    struct answer answer;
    struct bytes facts; /* Empty until one is found. */
};

static struct store_key key_of(const struct step *step, const struct question *question) {
    /* clang may seek configuration files there. */
    const char *home = getenv("HOME");
    struct strvec fields = WORDS(step->arena, version, home ? home : "", program_search_path(),
                                 question->depends_on_cwd ? step_place(step) : "");
    strvec_extend(step->arena, &fields, step->environment.words);
    strvec_extend(step->arena, &fields, question->key);
    return (struct store_key){fields_digest(step->arena, fields), 0};
}

static bool visit(const struct entry_id *id, struct bytes content, void *context) {
    struct recall *recall = context;
    struct arena *arena = recall->step->arena;
    struct answer *answer = &recall->answer;
    struct reader reader =
        reader_of((struct bytes){arena_copy(arena, content.data, content.size), content.size});
    (void)id;
    *answer = (struct answer){.programs = (unsigned)get_number(&reader)};
    answer->content = get_bytes(&reader);
    struct bytes facts = get_bytes(&reader);
    if (reader.failed ||
        !facts_check(&(struct check){.arena = arena, .memo = &recall->step->store->memo}, facts) ||
        !facts_decode(arena, facts, (struct strvec){0}, &answer->recording.facts,
                      &answer->recording.fact_count))
        return false;
    recall->facts = facts;
    return true;
}

/* Bazel's sandboxes share a key, so an answer that names one must not be found from another. */
static bool names_sandbox(const struct step *step, const struct recording *recording) {
    FOR_FACTS (fact, recording)
        if (is_bazel_action() && path_below(fact->path, path_parent(step->arena, step->cwd)))
            return true;
    return false;
}

static bool work_out(struct inference *outer, struct question *question, struct store_key key,
                     struct answer *answer) {
    const struct step *step = outer->step;
    struct inference *inference = inference_new(step, outer->bypass);
    struct buffer content = {.arena = step->arena}, record = content;
    int64_t started_ns = clock_wall_ns();
    if (!question->work_out(inference, question, &content) ||
        !inference_finish(inference, true, &answer->recording))
        return false;
    answer->programs = inference->programs;
    answer->content = buffer_bytes(&content);

    struct new_entry entry = {.key = key};
    put_number(&record, answer->programs);
    put_bytes(&record, answer->content);
    put_bytes(&record,
              facts_encode(step->arena, answer->recording.facts, answer->recording.fact_count,
                           (struct strvec){0}, started_ns, &entry.identity));
    entry.content = buffer_bytes(&record);
    if (step->store->is_prepared && !step->store->folder.read_only && !question->is_fleeting &&
        !names_sandbox(step, &answer->recording))
        store_put(step->store, &entry, &(struct entry_id){0}, &(struct bypass){0});
    return true;
}

bool inference_answer(struct inference *inference, struct question question, struct bytes *answer) {
    const struct step *step = inference->step;
    struct store_key key = key_of(step, &question);
    struct recall recall = {.step = step};
    store_find(step->store, &key, false, visit, &recall, &(struct bypass){0});
    if (!recall.facts.size) {
        recall.answer = (struct answer){0};
        if (!work_out(inference, &question, key, &recall.answer))
            return false;
    }
    FOR_FACTS (fact, &recall.answer.recording)
        inference_ask(inference, fact->path,
                      fact->asks | (fact->asks & ASK_READ ? ASK_VERBATIM : 0));
    inference->programs |= recall.answer.programs;
    *answer = recall.answer.content;
    return true;
}
