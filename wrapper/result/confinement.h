/* Decides whether a result from another machine, whose maker may be hostile, keeps to the step's
 * own outputs.
 *
 * Such a result may write or remove only plain files directly in the folder of one of the step's
 * own outputs. Each must be named in the command, or be named after the step's output or source. It
 * may never change a source or an input. */
#pragma once

#include "cache/trace/trace.h"
#include "wrapper/step/step.h"

/* The effects must have lost their `before`, which says what else they may be replayed on. */
bool effects_are_confined(const struct step *step, const struct trace *trace);
