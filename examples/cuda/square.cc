#include "kernel.h"

#include <cstdio>

int main() {
    int number = 7;
    if (square_on_gpu(&number))
        std::printf("%d\n", number);
    else
        std::puts("no GPU");
}
