#include "wrapper/governor/governor.h"

#include "wrapper/governor/policy.h"

static const char *size_text(struct arena *arena, uint64_t bytes) {
    double mebibytes = (double)bytes / (1 << 20);
    return mebibytes < 1024 ? arena_format(arena, "%.0f MiB", mebibytes)
                            : arena_format(arena, "%.1f GiB", mebibytes / 1024);
}

static const char *basis_of(struct arena *arena, const struct budget *budget,
                            const struct allowance *allowance) {
    const struct os_pool *pool = &budget->memory.machine;
    for (size_t i = 0; i < budget->memory.group_count; i++)
        if (allowance->pool == pool_of_group(&budget->memory.groups[i]))
            pool = &budget->memory.groups[i];
    bool is_limited = allowance->pool != POOL_MACHINE;
    const char *whole = arena_concat(arena, is_limited ? "a cgroup limit of " : "the machine's ",
                                     size_text(arena, pool->total));
    if (budget->kind == BUDGET_AUTO || (is_limited && budget->kind == BUDGET_SIZE))
        return arena_format(arena, ", with %s available of %s", size_text(arena, pool->available),
                            whole);
    return budget->kind == BUDGET_PERCENTAGE ? arena_concat(arena, ", of ", whole) : "";
}

static const char *origin_of(struct arena *arena, const struct setting *setting) {
    const char *origin = setting->line
                             ? arena_format(arena, "%s:%d", setting->origin, setting->line)
                             : setting->origin;
    return arena_format(arena, "memory = %s %s%s", setting->text, origin ? "from " : "by default",
                        origin ? origin : "");
}

static const char under_pressure[] = "memory: the system reports that it is short of it";

const char *governor_describe_pause(const struct admission *admission) {
    const struct reservations *list = &admission->reservations;
    const struct allowance *allowance = policy_tightest(&admission->claim);
    if (admission->claim.flags & CLAIM_PRESSED)
        return arena_concat(list->arena, under_pressure, ", so this step is paused");
    return arena_format(list->arena,
                        "memory: it is paused at %s so that older steps can finish, since together "
                        "they hold %s of the budget of %s (see the memory setting)",
                        size_text(list->arena, admission->claim.in_use),
                        size_text(list->arena, policy_in_use(list->claims, list->count, allowance)),
                        size_text(list->arena, allowance->limit));
}

const char *governor_describe_wait(const struct admission *admission) {
    struct arena *arena = admission->reservations.arena;
    const struct claim *own = &admission->claim;
    size_t running = 0, ahead = 0;
    uint64_t claimed = 0;
    const struct allowance *allowance = policy_tightest(own);
    bool is_behind_retry = false, is_pressed = false;
    for (size_t i = 0; i < admission->reservations.count; i++) {
        const struct claim *other = &admission->reservations.claims[i];
        bool runs = other->id != own->id && (other->flags & CLAIM_RUNNING);
        is_behind_retry |= other->id != own->id && (other->flags & CLAIM_ALONE) &&
                           policy_counts(own, other->allowances);
        if (allowance->pool != POOL_MACHINE &&
            !policy_counts(other, &(struct allowance){allowance->pool, .ceiling = UINT64_MAX}))
            continue;
        is_pressed |= runs && (other->flags & CLAIM_PRESSED);
        running += runs;
        claimed += runs ? other->need : 0;
        ahead += !runs && other->arrived_ns < own->arrived_ns;
    }
    if (is_behind_retry)
        return "memory: another step was killed or ran out of it, and is being retried alone";
    if (is_pressed)
        return under_pressure;
    const char *need =
        admission->alone ? "it is to be retried alone"
                         : arena_format(arena, "it %s %s",
                                        admission->restarts ? "was ended to make room, and may need"
                                        : admission->peaks.recorded ? "has needed"
                                                                    : "is guessed to need",
                                        size_text(arena, own->need));
    return arena_format(arena,
                        "memory: %s, and %s of the budget of %s is kept for %zu running step%s, "
                        "with %zu waiting ahead of it (see the memory setting)",
                        need, size_text(arena, claimed), size_text(arena, allowance->limit),
                        running, running == 1 ? "" : "s", ahead);
}

const char *governor_describe(const struct settings *settings, const struct folder *folder,
                              const char **problem) {
    struct arena *arena = folder->arena;
    const struct setting *setting = &settings->of[SETTING_MEMORY];
    const char *origin = origin_of(arena, setting);
    struct budget budget = budget_of(setting->text);
    struct reservations reservations;
    *problem = NULL;
    if (budget.kind == BUDGET_OFF && strcmp(setting->text, "off") != 0)
        *problem = "the machine's memory cannot be read; set memory (CCSHIM_MEMORY) to a size";
    else if (budget.kind != BUDGET_OFF && !reservations_open(&reservations, folder))
        *problem = arena_format(arena,
                                "steps are not held to the budget; make %s or the cache's "
                                "folder writable",
                                os_shared_folder());
    if (budget.kind == BUDGET_OFF || *problem)
        return arena_format(arena, "no budget (%s)", origin);

    reservations_read(&reservations);
    const char *path = reservations.copies[0].path;
    reservations_close(&reservations);
    size_t running = 0;
    for (size_t i = 0; i < reservations.count; i++)
        running += reservations.claims[i].flags & CLAIM_RUNNING;
    struct claim claim = {0};
    budget_allow(&budget, &claim, reservations.claims, reservations.count);
    const struct allowance *allowance = policy_tightest(&claim);
    return arena_format(
        arena, "%s (%s%s); %zu running and %zu waiting in %s", size_text(arena, allowance->limit),
        origin, basis_of(arena, &budget, allowance), running, reservations.count - running, path);
}
