/* Lets a step find results that were imported from a machine with another locale.
 *
 * A key has LANG and its kin in it, though most results do not depend on them (host_local.h). So
 * the cache's file `locales` lists the latest few sets of those variables that imported entries
 * had, and a step that misses tries the keys that it would have with each. The file may be lost at
 * any time.
 *
 *   locales = bytes(strvec)* */
#pragma once

#include "wrapper/step/step.h"

enum { MOST_LOCALES = 4 };

/* The latest comes first. */
struct locales {
    struct bytes sets[MOST_LOCALES];
    size_t count;
};

struct locales locales_load(const struct folder *folder);
/* Adds the set of an entry's content, and copies it to `lasting`. Returns whether it is new. */
bool locales_note(struct locales *locales, struct arena *lasting, struct arena *arena,
                  struct bytes content);
void locales_save(const struct folder *folder, const struct locales *locales);

/* The step's key, had it run with that set. */
struct store_key locales_key(const struct step *step, struct bytes set);
