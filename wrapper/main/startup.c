/* Spares a hit what a static glibc would do before main. STARTUP_WRAPS in the Makefile sends its
 * call here; a link without that leaves this file idle. */
#include <stdint.h>

#ifdef __linux__
/* glibc reads /proc/self/exe for the $ORIGIN of libraries that it may load. ccshim loads none. */
intptr_t origin_is_unknown(void) __asm__("__wrap__dl_get_origin");
intptr_t origin_is_unknown(void) {
    return -1;
}
#endif
