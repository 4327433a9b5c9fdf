/* Flags and programs that count as known although the tables do not say so: those that the user has
 * declared harmless, and flags that are harmless only to the compiler at hand.
 *
 * A result that rests on a declaration is never served to someone who has not made it. For a flag
 * of the command, the key says so. For anything that shows only in a run, CONTEXT_HARMLESS does. */
#pragma once

#include "wrapper/args/command.h"

struct constraints;
struct finished_run;
struct recording;
struct step;

/* The command, with those of its flags made plain. */
struct command harmless_allow_flags(const struct step *step, struct command command);

/* If each script and unknown program that ran is declared harmless, makes the run's observations
 * those of known programs. */
void harmless_allow_programs(const struct step *step, const struct finished_run *run,
                             struct constraints *constraints);
/* Whether each script and unknown program that ran is one of those names or paths. A program's
 * loader and a script's interpreter are part of it. */
bool harmless_covers(const struct step *step, const struct recording *recording,
                     struct strvec harmless);
bool harmless_lists_program(const struct step *step, const char *path);
/* The value of CONTEXT_HARMLESS. */
struct strvec harmless_fields(const struct step *step);
