/* Applies prefix maps to the paths in PTX, as a host compiler would to its debug information. cicc
 * has no flag for that. */
#pragma once

#include "cache/util/strvec.h"

/* Each of `maps` is OLD=NEW, where NEW is the shorter; the last that fits a path wins. The files of
 * line tables also get a date, which keeps ptxas from taking the source's. Fails if `mark` is still
 * anywhere in the text or in the data that it spells. */
bool ptx_map_paths(struct arena *arena, struct bytes *text, struct strvec maps, const char *mark);
