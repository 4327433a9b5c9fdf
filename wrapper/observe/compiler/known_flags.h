/* Decides from a command's words whether all that it reads and writes can be inferred. */
#pragma once

#include "wrapper/step/step.h"

/* The first flag, source or variable that might make the step use files in ways that this observer
 * does not follow; or NULL. It says nothing of a linker's flags and inputs. */
const char *first_unknown_to_inference(const struct step *step);

/* What -x says of this input, or NULL. */
const char *language_chosen(const struct step *step, const struct argument *source);
/* Whether it is a header, which the step precompiles. */
bool is_header(const struct step *step, const struct argument *source);
/* False for assembly that goes straight to the assembler. */
bool is_preprocessed_first(const struct step *step, const struct argument *source);
/* -MD, -MF, -MP and the like. */
bool is_about_dependencies(const struct argument *argument);
/* The values of -arch. */
struct strvec architectures_of(const struct step *step);
/* The file in -Wp,-MD,FILE or -Wp,-MMD,FILE. NULL for any other argument. */
const char *forwarded_dependency_file(const struct argument *argument);
/* --serialize-diagnostics */
bool names_diagnostics_file(const struct argument *argument);
/* Whether a flag that ccshim added might show in the object. */
bool records_command(const struct step *step);
