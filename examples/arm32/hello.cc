#include <cstdio>

int main() {
#ifdef __ARM_NEON
    std::puts("hello with NEON");
#else
    std::puts("hello");
#endif
}
