/* Reads a header map: the file by which Xcode tells clang where each of a project's headers is. */
#pragma once

#include "cache/util/table.h"

/* Puts each path into `map`, for header_map_find. Fails if the file is damaged. */
bool header_map_read(struct arena *arena, struct bytes file, struct table *map);
/* NULL if the map lacks the name. Upper and lower case count as the same. */
const char *header_map_find(struct arena *arena, const struct table *map, const char *name);
