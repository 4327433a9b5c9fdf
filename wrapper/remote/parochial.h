/* Facts that differ from one machine to the next, and that cannot have reached a certain result. */
#ifndef WRAPPER_REMOTE_PAROCHIAL_H
#define WRAPPER_REMOTE_PAROCHIAL_H

#include "wrapper/keep.h"

/* Whether the result may depend on the locale. A compiler uses it for what it prints, and for
 * listings. */
bool minds_locale(const struct step *step, const struct product *product);
bool is_locale_word(const char *word);

/* Drops those facts from a bound product. */
void drop_parochial_facts(const struct step *step, struct product *product);

#endif
