/* Finds the facts that differ from one machine to the next but cannot have affected a result, such
 * as the locale's files for a compile that printed nothing. Without them, more machines hit. */
#pragma once

#include "wrapper/result/save.h"

/* Whether the result may depend on the locale. A compiler uses it for what it prints, and for
 * listings. */
bool minds_locale(const struct step *step, const struct result *result);
bool is_locale_word(const char *word);

/* Drops those facts from a result whose constraints have been inferred. */
void drop_host_local_facts(const struct step *step, struct result *result);
