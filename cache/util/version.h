/* The version that `ccshim --version` prints. */
#ifndef CACHE_UTIL_VERSION_H
#define CACHE_UTIL_VERSION_H

#define CCSHIM_VERSION "0.1.0"

#endif
