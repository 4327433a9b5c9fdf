/* Chooses among the observers. */
#pragma once

#include "wrapper/observe/interface/observer.h"

/* The one that sees most. It has `sees_every_path`, but may not work on this machine. */
const struct observer *observer_best(void);
/* The one that the `observer` setting asks for. */
const struct observer *observer_chosen(const struct settings *settings);
/* The next to try when `failed` does not work here; NULL if the setting allows no other. */
const struct observer *observer_after(const struct observer *failed,
                                      const struct settings *settings);
