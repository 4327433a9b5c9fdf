/* The version that `ccshim --version` prints. */
#pragma once

#define CCSHIM_VERSION "0.1.0"
