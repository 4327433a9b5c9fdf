/* Decompresses data in the zlib format (RFC 1950 and 1951), which may be damaged. */
#pragma once

#include "cache/util/buffer.h"

/* Fails unless the data yields exactly `size` bytes. Its checksum is not tested. */
bool inflate_zlib(struct bytes compressed, unsigned char *into, size_t size);
