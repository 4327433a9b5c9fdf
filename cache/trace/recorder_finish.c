/* Turns the recorder's notes into facts and effects, once the step is over. */
#include "cache/trace/access.h"

#include "cache/util/paths.h"

#include <fcntl.h>
#include <stdlib.h>

static const uint64_t output_limit = 8ULL << 30;

struct summing {
    struct recorder *recorder;
    struct recording *recording;
    struct table written; /* By file name: the first of a chain of `struct written`. */
    struct table outputs; /* By node. */
    uint64_t output_size;
};

struct written {
    struct path_use *use;
    struct written *next;
};

static bool same_place(const struct recorder *recorder, const char *a, const char *b) {
    struct arena *arena = recorder->arena;
    struct stat first, second;
    if (stat(path_parent(arena, a), &first) == 0 && stat(path_parent(arena, b), &second) == 0)
        return same_file(&first, &second);
    return !strcmp(path_tidy(arena, recorder->cwd, a), path_tidy(arena, recorder->cwd, b));
}

static void index_written(struct summing *summing) {
    struct recorder *recorder = summing->recorder;
    for (size_t i = 0; i < recorder->count; i++) {
        struct path_use *use = recorder->uses[i];
        if (!use->write)
            continue;
        struct bytes name = bytes_of(path_name(use->path));
        struct written *entry = ARENA_NEW(recorder->arena, struct written, 1);
        *entry = (struct written){use, table_get(&summing->written, name)};
        table_put(recorder->arena, &summing->written, name, entry);
    }
}

/* The use by which the step first wrote this file, under whatever spelling; or NULL. */
static struct path_use *first_writer(const struct summing *summing, struct path_use *use) {
    struct path_use *first = use->write ? use : NULL;
    for (struct written *other = table_get(&summing->written, bytes_of(path_name(use->path)));
         other; other = other->next)
        if (other->use != use && (!first || other->use->write->started < first->write->started) &&
            same_place(summing->recorder, use->path, other->use->path))
            first = other->use;
    return first;
}

static void add_fact(const struct summing *summing, const struct fact *fact) {
    struct recording *recording = summing->recording;
    recording->facts[recording->fact_count++] = *fact;
}

static bool matches_early(struct recorder *recorder, const struct path_use *use,
                          const struct look *look, const struct fact *fact) {
    struct fact again = {.asks = ASK_READ};
    if (!use->early || fact->kind == FACT_FILE)
        return !use->early || digest_equal(use->early->content.digest, fact->content.digest);
    return recorder_learn(recorder, use->path, *look, &again) && again.answer == use->early->answer;
}

static bool sum_input(const struct summing *summing, const struct path_use *use) {
    struct recorder *recorder = summing->recorder;
    struct fact fact = {.path = use->path, .asks = use->asks};
    struct look look;
    if (listings_rule_out(recorder, use)) {
        fact.siblings = use->siblings ? buffer_bytes(use->siblings) : fact.siblings;
        add_fact(summing, &fact);
        return true;
    }
    look_at(AT_FDCWD, use->path, &look);
    if (path_state(&look) != use->state)
        return refuse(recorder->bypass, REASON_INPUT_CHANGED, use->path);
    if (!recorder_learn(recorder, use->path, look, &fact))
        return refuse(recorder->bypass, REASON_UNREADABLE, use->path);
    if (!matches_early(recorder, use, &look, &fact))
        return refuse(recorder->bypass, REASON_INPUT_CHANGED, use->path);
    /* A shell looks at each program before it runs it. */
    if (fact.asks & ASK_RUN)
        fact.asks &= ~(unsigned)ASK_TIME;
    add_fact(summing, &fact);
    return true;
}

/* Its path is then as random as the folder's name. */
static bool is_in_scratch_folder(const struct recorder *recorder, const char *path) {
    const struct path_use *folder =
        table_get(&recorder->by_path, bytes_of(path_parent(recorder->arena, path)));
    return folder && folder->write && folder->write->scratch;
}

/* Under names that differ, as they may where case does not count. */
static bool is_written_twice(struct summing *summing, const struct stat *status) {
    uint64_t *node = ARENA_NEW(summing->recorder->arena, uint64_t, 1);
    struct bytes key = {(const char *)node, sizeof *node};
    *node = node_of(status);
    if (table_get(&summing->outputs, key))
        return true;
    table_put(summing->recorder->arena, &summing->outputs, key, node);
    return false;
}

static bool sum_output(struct summing *summing, const struct path_use *use) {
    struct recorder *recorder = summing->recorder;
    const struct writing *write = use->write;
    const struct stat *before = &write->before;
    struct stat now;
    if (lstat(use->path, &now) != 0)
        now = (struct stat){0};
    if (write->scratch)
        return true;
    if (write->depends)
        add_fact(summing, use->early);
    if (!now.st_mode && !before->st_mode &&
        (write->unique || write->depends || is_in_scratch_folder(recorder, use->path)))
        return true;
    if (now.st_mode && !S_ISREG(now.st_mode) && !(S_ISDIR(now.st_mode) && !before->st_mode))
        return refuse(recorder->bypass, REASON_ODD_OUTPUT, use->path);
    if (now.st_mode && is_written_twice(summing, &now))
        return refuse(recorder->bypass, REASON_ODD_OUTPUT, use->path);
    if ((summing->output_size += (uint64_t)now.st_size) > output_limit)
        return refuse(recorder->bypass, REASON_OUTPUT_SIZE, use->path);

    struct effect effect = {
        .path = use->path, .mode = now.st_mode & 07777, .stamp = stamp_of(&now)};
    effect.kind = !now.st_mode ? EFFECT_REMOVE : S_ISDIR(now.st_mode) ? EFFECT_MKDIR : EFFECT_WRITE;
    if (!now.st_mode)
        effect.mode = before->st_mode & 0111;
    bool kept_odd_mode = !write->replaced && (before->st_mode & 0111);
    bool was_plain = !kept_odd_mode && effect_finds_plain(&effect, before);
    effect.suits_plain =
        !write->depends && !write->unique && !kept_odd_mode && (was_plain || !use->untrusted);
    effect.suits_any_file = effect.suits_plain && !use->untrusted && !use->is_reused &&
                            (write->replaced || write->clears);
    effect.before = effect.suits_plain && was_plain ? 0 : effect_signature(before);
    effect.replace = write->replaced || !before->st_mode;
    effect.exact_mode = use->untrusted;
    struct recording *recording = summing->recording;
    *ARENA_PUSH(recorder->arena, recording->effects, recording->effect_count) = effect;
    return true;
}

/* What the step learned of its own output under another spelling is no fact, unless it learned it
 * beforehand and may have acted on it. */
static bool merge_alias(const struct summing *summing, const struct path_use *alias,
                        struct path_use *writer) {
    if (alias->write)
        writer->write->replaced |= alias->write->replaced;
    bool informed = (alias->asks & ASK_READ) || (alias->asks && alias->untrusted);
    return alias->first_seen > writer->write->started || !informed ||
           refuse(summing->recorder->bypass, REASON_INPUT_CHANGED, alias->path);
}

/* A failure might read differently, were an output's directory missing. */
static void ask_of_directories(struct recorder *recorder) {
    for (size_t i = 0, count = recorder->count; i < count; i++) {
        const struct path_use *use = recorder->uses[i];
        if (use->write && !(use->write->unique && *use->path == '/'))
            record_ask(recorder, path_parent(recorder->arena, use->path), ASK_STAT | ASK_CAN_WRITE,
                       true);
    }
}

static int by_start(const void *a, const void *b) {
    uint64_t first = (*(struct path_use *const *)a)->write->started;
    uint64_t second = (*(struct path_use *const *)b)->write->started;
    return (first > second) - (first < second);
}

/* A fact's siblings are kept or dropped with it, so it must be just like them. */
static bool stands_for_siblings(const struct summing *summing, struct path_use *use) {
    return use->asks == ASK_READ && listings_rule_out(summing->recorder, use) &&
           !first_writer(summing, use);
}

bool recorder_finish(struct recorder *recorder, bool succeeded, struct recording *recording) {
    struct summing summing = {recorder, recording, {0}, {0}, 0};
    struct path_use **outputs = NULL;
    size_t output_count = 0;
    *recording = (struct recording){0};
    if (!succeeded)
        ask_of_directories(recorder);
    index_written(&summing);
    for (size_t i = 0; i < recorder->count; i++)
        if (recorder->uses[i]->siblings && !stands_for_siblings(&summing, recorder->uses[i]))
            siblings_separate(recorder, recorder->uses[i]);
    recording->facts = ARENA_NEW(recorder->arena, struct fact, recorder->count);
    absences_confirm(recorder);
    for (size_t i = 0; i < recorder->count && !recorder->bypass->reason; i++) {
        struct path_use *use = recorder->uses[i], *writer = first_writer(&summing, use);
        if (writer == use)
            *ARENA_PUSH(recorder->arena, outputs, output_count) = use;
        else if (writer)
            merge_alias(&summing, use, writer);
        else if (use->asks)
            sum_input(&summing, use);
    }
    if (outputs)
        qsort(outputs, output_count, sizeof(struct path_use *), by_start);
    for (size_t i = 0; i < output_count; i++)
        sum_output(&summing, outputs[i]);
    return !recorder->bypass->reason;
}

void recorder_list_writes(const struct recorder *recorder, struct recording *recording) {
    *recording = (struct recording){0};
    for (size_t i = 0; i < recorder->count; i++)
        if (recorder->uses[i]->write)
            *ARENA_PUSH(recorder->arena, recording->effects, recording->effect_count) =
                (struct effect){.path = recorder->uses[i]->path};
}

bool recorder_has_write(const struct recorder *recorder, const char *path) {
    const struct path_use *use = table_get(&recorder->by_path, bytes_of(path));
    return use && use->write;
}

void recorder_forget_write(struct recorder *recorder, const char *path) {
    struct path_use *use = table_get(&recorder->by_path, bytes_of(path));
    if (use)
        use->write = NULL;
}
