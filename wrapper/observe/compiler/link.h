/* Infers the facts and outputs of a link. The command may compile its sources first, as the probes
 * of a configure script do; their facts are the caller's (sources.h).
 *
 *     struct link *link = link_begin(inference, &outputs, &arguments);   (adds to the arguments)
 *     ... run the driver ...
 *     link_finish(link, ...);
 *     inference_finish(...) && outputs_settle(...) && link_settle(link, ...)
 *
 * Before the run, link_search.h looks wherever the linker could. So a link that fails, and lists
 * nothing, has its facts too. Afterwards, link_list.h adds whatever else the linker says it read.
 */
#pragma once

#include "wrapper/observe/compiler/outputs.h"

/* For a command in MODE_LINK: the first thing that rules it out without a look at any file, or
 * NULL. */
const char *link_first_unknown(const struct step *step);

/* Appends the flag for a private list of inputs to `argv`. NULL if the step cannot be cached;
 * `argv` is then unchanged. */
struct link *link_begin(struct inference *inference, struct outputs *outputs, struct strvec *argv);
/* Whether the driver is known to have got as far as the linker, so that every source was compiled.
 */
bool link_was_reached(const struct capture *capture, bool succeeded);
/* After sources_finish. Call it even if the step is not to be cached, since it removes the private
 * file. */
void link_finish(struct link *link, const struct capture *capture, bool succeeded);
/* Completes the effects. */
bool link_settle(const struct link *link, bool succeeded, struct recording *recording);
