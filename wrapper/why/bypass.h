/* Explains a bypass: the reason (reason.h), what it was about, and what can be done. */
#pragma once

#include "cache/trace/recorder.h"
#include "wrapper/step/step.h"

/* A clause. `recording` is that of the run, or NULL. */
const char *bypass_explain(const struct step *step, struct bypass bypass, int wait_status,
                           const struct recording *recording);
