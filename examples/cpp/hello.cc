#include "third_party/greeting.h"

#include <cstdio>

int main() {
    std::puts(greeting());
}
