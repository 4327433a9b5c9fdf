#include "wrapper/observe/observers.h"

extern const struct observer seccomp_observer, compiler_observer;

/* Best first. */
static const struct {
    enum observer_choice choice;
    const struct observer *observer;
} observers[] = {
    {OBSERVER_SECCOMP, &seccomp_observer},
    {OBSERVER_COMPILER, &compiler_observer},
};

const struct observer *observer_best(void) {
    return observers[0].observer;
}

const struct observer *observer_chosen(const struct settings *settings) {
    for (size_t i = 0; i < COUNT(observers); i++)
        if (observers[i].choice == settings->of[SETTING_OBSERVER].number)
            return observers[i].observer;
    return observer_best();
}

const struct observer *observer_after(const struct observer *failed,
                                      const struct settings *settings) {
    for (size_t i = 1; i < COUNT(observers); i++)
        if (observers[i - 1].observer == failed &&
            settings->of[SETTING_OBSERVER].number == OBSERVER_AUTO)
            return observers[i].observer;
    return NULL;
}
