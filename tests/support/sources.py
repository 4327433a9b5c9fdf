"""Small sources that many tests compile."""

PLAIN = "int f(int x) { return x + 1; }\n"
USES_V = "int f(void) { return V; }\n"
INCLUDES_V = '#include "v.h"\n' + USES_V
WARNS = "int f(void) { int unused; return 0; }\n"
BROKEN = "int n = ;\n"
BRANCHES = "int g(int);\nint f(int x) { if (x > 3) return g(x); return x * 7; }\n"
NAMES_FILE = "char name[] = __FILE__;\n"
MAIN = "int main(void) { return 0; }\n"
CALLS_F = "int f(void);\nint main(void) { return f(); }\n"
FALLS_THROUGH = (
    "int f(int x) {\nswitch (x) {\ncase 1: x++;\n/* %s */\ncase 2: x++;\n}\nreturn x; }\n"
)

# Keeps g++ busy for about a second, and the preprocessor for no time at all.
SLOW_CXX = """
constexpr unsigned spin(unsigned n) {
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 150000; j++)
            n = n * 33 + 1;
    return n;
}
constexpr unsigned result = spin(1);
unsigned f() { return result; }
"""
