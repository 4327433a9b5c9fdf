/* What the libFuzzer targets share. Each defines the two functions below; see tools/fuzz.
 *
 * A target runs in an empty folder of its own. It can open no file outside that, and runs no
 * program, whatever its input names. */
#pragma once

#include "wrapper/step/step.h"

/* Gives the inputs to start from, by `seed`. Making them here keeps them true to the formats. */
void fuzz_seeds(struct arena *arena);
/* Has a new arena for each input, which ends exactly where its allocation does. */
void fuzz_one(struct arena *arena, struct bytes input);

void seed(struct bytes input);
/* For a target that serves several parsers, and picks one by the first byte. */
void seed_as(struct arena *arena, char kind, struct bytes input);
/* Takes that byte off; 0 if there is none. */
unsigned char take_byte(struct bytes *input);

void put_file(const char *name, struct bytes content);
/* Whether the path, were there no links, would lead out of the target's folder. */
bool leads_outside(const char *path);

/* With a store that has no folder, and the settings of the environment. Any one of several
 * compilers, by `choice`. */
struct step *pretend_step(struct arena *arena, unsigned choice, struct strvec arguments);

_Noreturn void broken(const char *claim, const char *file, int line);
#define REQUIRE(claim) ((claim) ? (void)0 : broken(#claim, __FILE__, __LINE__))
