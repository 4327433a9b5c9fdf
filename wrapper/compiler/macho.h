/* Reads which libraries a Mach-O file needs. The file may be damaged, or not be Mach-O at all. */
#pragma once

#include "cache/util/strvec.h"

/* Appends the names of its libraries and its run paths, for each architecture that it has. */
void macho_libraries(struct arena *arena, int fd, struct strvec *libraries, struct strvec *rpaths);
