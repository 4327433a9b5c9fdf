/* Tells which of a result's facts differ from one machine to the next but cannot have affected it,
 * such as the locale's files for a compile that printed nothing. */
#pragma once

#include "cache/trace/trace.h"
#include "wrapper/step/constraints.h"

struct host_local {
    const struct step *step;
    bool minds_locale;
    bool ignores_toolkits;
};

struct host_local host_local_of(const struct step *step, const struct trace *trace,
                                const struct constraints *constraints);
bool is_host_local(const struct host_local *host, const struct fact *fact);
/* Whether a key field is one of the variables that count only if the result minds the locale. */
bool is_locale_field(const char *field);
/* Takes such searches of PATH out of the constraints. */
void host_local_drop_searches(const struct host_local *host, struct constraints *constraints);
