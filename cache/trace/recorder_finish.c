/* The end of a recording: from touches to facts and effects. */
#include "cache/trace/access.h"

#include "cache/util/paths.h"

#include <fcntl.h>
#include <stdlib.h>

static const uint64_t output_limit = 8ULL << 30;

struct summing {
    struct recorder *recorder;
    struct recording *recording;
    struct table written; /* By file name: the first of a chain of `struct written`. */
    uint64_t output_size;
};

struct written {
    struct touch *touch;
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
        struct touch *touch = recorder->touches[i];
        if (!touch->write)
            continue;
        struct bytes name = bytes_of(path_name(touch->path));
        struct written *entry = ARENA_NEW(recorder->arena, struct written, 1);
        *entry = (struct written){touch, table_get(&summing->written, name)};
        table_put(recorder->arena, &summing->written, name, entry);
    }
}

/* The touch by which the step first wrote this file, under whatever spelling; or NULL. */
static struct touch *first_writer(const struct summing *summing, struct touch *touch) {
    struct touch *first = touch->write ? touch : NULL;
    for (struct written *other = table_get(&summing->written, bytes_of(path_name(touch->path)));
         other; other = other->next)
        if (other->touch != touch &&
            (!first || other->touch->write->started < first->write->started) &&
            same_place(summing->recorder, touch->path, other->touch->path))
            first = other->touch;
    return first;
}

static void add_fact(const struct summing *summing, const struct fact *fact) {
    struct recording *recording = summing->recording;
    *ARENA_PUSH(summing->recorder->arena, recording->facts, recording->fact_count) = *fact;
}

static bool matches_early(struct recorder *recorder, const struct touch *touch,
                          const struct look *look, const struct fact *fact) {
    struct fact again = {.asks = ASK_READ};
    if (!touch->early || fact->kind == FACT_FILE)
        return !touch->early || digest_equal(touch->early->content.digest, fact->content.digest);
    return fact_learn(recorder->memo, AT_FDCWD, touch->path, look, &again) &&
           again.answer == touch->early->answer;
}

static bool sum_input(const struct summing *summing, const struct touch *touch) {
    struct recorder *recorder = summing->recorder;
    struct fact fact = {.path = touch->path, .asks = touch->asks};
    struct look look;
    look_at(AT_FDCWD, touch->path, &look);
    if (touch_state(&look) != touch->state)
        return refuse(recorder->bypass, REASON_INPUT_CHANGED, touch->path);
    if (!fact_learn(recorder->memo, AT_FDCWD, touch->path, &look, &fact))
        return refuse(recorder->bypass, REASON_UNREADABLE, touch->path);
    if (!matches_early(recorder, touch, &look, &fact))
        return refuse(recorder->bypass, REASON_INPUT_CHANGED, touch->path);
    /* A shell looks at each program before it runs it. */
    if (fact.asks & ASK_RUN)
        fact.asks &= ~(unsigned)ASK_TIME;
    add_fact(summing, &fact);
    return true;
}

static bool sum_output(struct summing *summing, const struct touch *touch) {
    struct recorder *recorder = summing->recorder;
    const struct writing *write = touch->write;
    const struct stat *before = &write->before;
    struct stat now;
    if (lstat(touch->path, &now) != 0)
        now = (struct stat){0};
    if (write->scratch)
        return true;
    if (write->depends)
        add_fact(summing, touch->early);
    if (!now.st_mode && !before->st_mode && (write->unique || write->depends))
        return true;
    if (now.st_mode && !S_ISREG(now.st_mode) && !(S_ISDIR(now.st_mode) && !before->st_mode))
        return refuse(recorder->bypass, REASON_ODD_OUTPUT, touch->path);
    if ((summing->output_size += (uint64_t)now.st_size) > output_limit)
        return refuse(recorder->bypass, REASON_OUTPUT_SIZE, touch->path);

    struct effect effect = {
        .path = touch->path, .mode = now.st_mode & 07777, .stamp = stamp_of(&now)};
    effect.kind = !now.st_mode ? EFFECT_REMOVE : S_ISDIR(now.st_mode) ? EFFECT_MKDIR : EFFECT_WRITE;
    if (!now.st_mode)
        effect.mode = before->st_mode & 0111;
    bool kept_odd_mode = !write->replaced && (before->st_mode & 0111);
    bool was_plain = !kept_odd_mode && effect_finds_plain(&effect, before);
    effect.suits_plain =
        !write->depends && !write->unique && !kept_odd_mode && (was_plain || !touch->untrusted);
    effect.suits_any_file =
        effect.suits_plain && !touch->untrusted && (write->replaced || write->clears);
    effect.before = effect.suits_plain && was_plain ? 0 : effect_signature(before);
    effect.replace = write->replaced || !before->st_mode;
    effect.exact_mode = touch->untrusted;
    struct recording *recording = summing->recording;
    *ARENA_PUSH(recorder->arena, recording->effects, recording->effect_count) = effect;
    return true;
}

/* What the step learned of its own output under another spelling is no fact, unless it learned it
 * beforehand and may have acted on it. */
static bool merge_alias(const struct summing *summing, const struct touch *alias,
                        struct touch *writer) {
    if (alias->write)
        writer->write->replaced |= alias->write->replaced;
    bool informed = (alias->asks & ASK_READ) || (alias->asks && alias->untrusted);
    return alias->first_seen > writer->write->started || !informed ||
           refuse(summing->recorder->bypass, REASON_INPUT_CHANGED, alias->path);
}

/* A failure might read differently, were an output's directory missing. */
static void ask_of_directories(struct recorder *recorder) {
    for (size_t i = 0, count = recorder->count; i < count; i++) {
        const struct touch *touch = recorder->touches[i];
        if (touch->write && !(touch->write->unique && *touch->path == '/'))
            record_ask(recorder, path_parent(recorder->arena, touch->path),
                       ASK_STAT | ASK_CAN_WRITE, true);
    }
}

static int by_start(const void *a, const void *b) {
    uint64_t first = (*(struct touch *const *)a)->write->started;
    uint64_t second = (*(struct touch *const *)b)->write->started;
    return (first > second) - (first < second);
}

bool recorder_finish(struct recorder *recorder, bool succeeded, struct recording *recording) {
    struct summing summing = {recorder, recording, {0}, 0};
    struct touch **outputs = NULL;
    size_t output_count = 0;
    *recording = (struct recording){0};
    if (!succeeded)
        ask_of_directories(recorder);
    absences_confirm(recorder);
    index_written(&summing);
    for (size_t i = 0; i < recorder->count && !recorder->bypass->reason; i++) {
        struct touch *touch = recorder->touches[i], *writer = first_writer(&summing, touch);
        if (writer == touch)
            *ARENA_PUSH(recorder->arena, outputs, output_count) = touch;
        else if (writer)
            merge_alias(&summing, touch, writer);
        else if (touch->asks)
            sum_input(&summing, touch);
    }
    if (outputs)
        qsort(outputs, output_count, sizeof(struct touch *), by_start);
    for (size_t i = 0; i < output_count; i++)
        sum_output(&summing, outputs[i]);
    return !recorder->bypass->reason;
}

bool recorder_has_write(const struct recorder *recorder, const char *path) {
    const struct touch *touch = table_get(&recorder->by_path, bytes_of(path));
    return touch && touch->write;
}

void recorder_forget_write(struct recorder *recorder, const char *path) {
    struct touch *touch = table_get(&recorder->by_path, bytes_of(path));
    if (touch)
        touch->write = NULL;
}
