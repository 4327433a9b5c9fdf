#include "cache/trace/portable_facts.h"

#include "cache/util/paths.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

enum { MOST_QUESTIONS = 200000, PATHS_LIMIT = 16 << 20 };

struct question {
    struct fact fact;
    size_t root;
    const char *rest;
};

static int in_order(const void *left, const void *right) {
    const struct question *a = left, *b = right;
    int order = a->root != b->root ? (a->root < b->root ? -1 : 1) : strcmp(a->rest, b->rest);
    return order ? order : (int)(a->fact.asks & ASK_ALL) - (int)(b->fact.asks & ASK_ALL);
}

static struct question question_of(const struct fact *fact, struct strvec roots) {
    for (size_t i = 0; i < roots.count; i++) {
        const char *rest = path_below(fact->path, roots.items[i]);
        if (rest)
            return (struct question){*fact, i + 1, rest};
    }
    return (struct question){*fact, 0, fact->path};
}

struct bytes questions_encode(struct arena *arena, struct fact *facts, size_t count,
                              struct strvec roots) {
    struct question *questions = ARENA_NEW(arena, struct question, count);
    struct buffer buffer = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        questions[i] = question_of(&facts[i], roots);
    qsort(questions, count, sizeof *questions, in_order);
    for (size_t i = 0; i < count; i++) {
        const char *rest = questions[i].rest, *before = i ? questions[i - 1].rest : "";
        size_t shared = 0;
        while (rest[shared] && rest[shared] == before[shared])
            shared++;
        facts[i] = questions[i].fact;
        put_number(&buffer, facts[i].asks & ASK_ALL);
        put_number(&buffer, questions[i].root);
        put_number(&buffer, shared);
        put_string(&buffer, rest + shared);
    }
    return buffer_bytes(&buffer);
}

static size_t count_questions(struct bytes encoded) {
    size_t count = 0;
    for (struct reader reader = reader_of(encoded); reader_more(&reader); count++) {
        for (int number = 0; number < 3; number++)
            get_number(&reader);
        get_string(&reader);
    }
    return count;
}

bool questions_decode(struct arena *arena, struct bytes encoded, struct strvec roots,
                      struct fact **facts, size_t *count) {
    struct reader reader = reader_of(encoded);
    char path[PATH_MAX] = "";
    size_t wanted = *count + count_questions(encoded);
    if (wanted > MOST_QUESTIONS)
        return false;
    *facts = arena_reserve(arena, *facts, *count, wanted, sizeof **facts);
    for (size_t total = 0; *count < wanted;) {
        uint64_t asks = get_number(&reader), root = get_number(&reader),
                 shared = get_number(&reader);
        const char *rest = get_string(&reader);
        if (reader.failed || (asks & ~(uint64_t)ASK_ALL) || root > roots.count ||
            shared > strlen(path) || shared + strlen(rest) >= sizeof path)
            return false;
        memcpy(path + shared, rest, strlen(rest) + 1);
        const char *whole = arena_concat(arena, root ? roots.items[root - 1] : "", path);
        if ((total += strlen(whole)) > PATHS_LIMIT)
            return false;
        (*facts)[(*count)++] = (struct fact){.path = whole, .asks = (unsigned)asks};
    }
    return true;
}

bool question_answer(struct memo *memo, struct fact *fact) {
    struct look look;
    look_at(AT_FDCWD, fact->path, &look);
    if (S_ISREG(look.target.st_mode) && is_kernels_file(&look.target))
        return false;
    return fact_learn(memo, AT_FDCWD, fact->path, &look, fact);
}
