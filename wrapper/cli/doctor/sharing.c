/* Whether a compiler's results survive a new variable and a second checkout. */
#include "wrapper/cli/doctor/doctor.h"

#include "wrapper/why/miss.h"

/* As a CI server sets anew for each job. */
#define NEW_VARIABLE "CI_JOB_ID"

struct sharing {
    struct doctor *doctor;
    const struct trial *trial;
    const char *name;
    bool is_wanted;
    struct strvec hits; /* The changes that it has hit after. */
};

/* The scratch folder's name would mean nothing to the reader. */
static const char *without_scratch(const struct trial *trial, const char *text) {
    struct buffer result = {.arena = trial->cli->arena};
    for (const char *at; (at = strstr(text, trial->scratch)); text = at + strlen(trial->scratch))
        buffer_format(&result, "%.*s...", (int)(at - text), text);
    buffer_add_text(&result, text);
    return buffer_text(&result);
}

/* A hit was lost only if the compiler made the same object again. Otherwise the miss was right. */
static void report_miss(struct sharing *sharing, const char *change, const char *why,
                        bool was_needless) {
    struct doctor *doctor = sharing->doctor;
    struct arena *arena = doctor->cli->arena;
    const char *remedy, *cause = miss_split(arena, without_scratch(sharing->trial, why), &remedy);
    const char *finding = arena_format(arena, "%s misses %s%s: %s", sharing->name, change,
                                       was_needless ? "" : ", where its object differs", cause);
    if (was_needless && remedy && sharing->is_wanted) {
        doctor_problem(doctor, "sharing", finding, remedy);
        return;
    }
    doctor->loses_hits |=
        was_needless && (remedy || doctor->cli->settings->of[SETTING_RELOCATE].number);
    doctor_note(doctor, "sharing", finding, remedy);
}

/* Returns whether `round` hits on the result of `first`. */
static bool try_change(struct sharing *sharing, const char *change,
                       const struct trial_outcome *first, struct trial_round round) {
    struct arena *arena = sharing->doctor->cli->arena;
    struct trial_outcome second = trial_ran(first) ? trial_compile(sharing->trial, round) : *first;
    if (!trial_ran(&second))
        doctor_note(sharing->doctor, "sharing",
                    arena_format(arena, "%s could not be tried %s: %s", sharing->name, change,
                                 second.failure ? second.failure : second.obstacle),
                    NULL);
    else if (second.call.outcome != OUTCOME_HIT)
        report_miss(sharing, change, second.call.why, trial_made(&second, first->object));
    else
        strvec_push(arena, &sharing->hits, change);
    return trial_ran(&second) && second.call.outcome == OUTCOME_HIT;
}

static bool try_checkout(struct sharing *sharing, const char *change, const char *flag) {
    struct trial_outcome first =
        trial_compile(sharing->trial, (struct trial_round){"one", true, .flag = flag});
    return try_change(sharing, change, &first, (struct trial_round){"two", true, .flag = flag});
}

void doctor_check_sharing(struct doctor *doctor, const struct trial *trial, const char *name,
                          bool is_wanted, const struct trial_outcome *stored) {
    struct sharing sharing = {doctor, trial, name, is_wanted, {0}};
    try_change(&sharing, "with a new " NEW_VARIABLE, stored,
               (struct trial_round){"first", .variable = NEW_VARIABLE});
    if (try_checkout(&sharing, "in a second checkout", NULL))
        try_checkout(&sharing, "in a second checkout with -g", "-g");
    struct buffer finding = {.arena = doctor->cli->arena};
    buffer_format(&finding, "%s hits", name);
    for (size_t i = 0; i < sharing.hits.count; i++)
        buffer_format(&finding, "%s %s",
                      !i                           ? ""
                      : i + 1 < sharing.hits.count ? ","
                                                   : ", and",
                      sharing.hits.items[i]);
    if (sharing.hits.count)
        doctor_ok(doctor, "sharing", buffer_text(&finding));
}
