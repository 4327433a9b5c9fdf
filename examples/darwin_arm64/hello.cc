extern "C" int puts(const char *) noexcept;

int main() {
#pragma omp parallel
    puts("hello from a thread");
}
