/* Runs the preprocessor to decide whether a stored result that nearly matches is right after all.
 *
 * Searching the sources cannot show that a new -D is unused, or that __FILE__ is, because token
 * pasting can build any name. This runs only when a result matches in every other way, so a cold
 * build never pays for it. */
#pragma once

#include "cache/trace/fact.h"
#include "wrapper/process/run.h"
#include "wrapper/step/constraints.h"

/* Whether any of the macros is named in a file that the step read: reason enough not to ask. */
bool macros_are_mentioned(const struct fact *facts, size_t count, struct strvec macros);

/* Whether it has one source that is preprocessed, and known flags. */
bool preprocessor_can_check(const struct step *step);
/* Whether the step uses none of the macros, and passes the checks of the roots that moved. */
bool preprocessor_confirms(const struct step *step, const struct pending_checks *pending);
/* Whether it may expand one of these built-in macros. */
bool preprocessor_may_expand(const struct step *step, struct strvec macros);

/* The step's arguments less its mode and outputs, and less any definition of `macros`. */
struct strvec preprocessor_arguments(const struct step *step, struct strvec macros);

/* The path of a new file for the caller to unlink, or NULL. */
const char *write_temporary(struct arena *arena, struct bytes content);

/* Runs the compiler for ccshim's own purposes, with no input. Release the capture afterwards.
 * Fails unless it exits with 0. If it is interrupted, this process ends likewise. */
bool ask_compiler(const struct step *step, struct strvec arguments, struct capture *capture);
/* The same, with its messages untranslated, and leaving nothing in the temporary folder. */
bool ask_in_english(const struct step *step, struct strvec arguments, struct capture *capture);
/* The same, for up to `limit` bytes of what it prints. Empty if it fails. */
struct bytes ask_for_text(const struct step *step, struct strvec arguments, size_t limit);
