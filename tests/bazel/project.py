"""A small workspace with a library, a program, and a tool that the build compiles and runs."""

BUILD = """\
cc_library(name = "value", srcs = ["value.c"], hdrs = ["value.h"], linkstatic = True)
cc_binary(name = "app", srcs = ["app.cc", ":made.h"], deps = [":value"])
cc_binary(name = "tool", srcs = ["tool.c"])
genrule(name = "made", outs = ["made.h"], tools = [":tool"], cmd = "$(location :tool) >$@")
"""
DEFAULT = "#ifndef V\n#define V 0\n#endif\n"
FILES = {
    "WORKSPACE": 'workspace(name = "small")\n',
    "BUILD": BUILD,
    "value.h": "int value(void);\n",
    "value.c": f'#include "value.h"\n{DEFAULT}int value(void) {{ return V; }}\n',
    "tool.c": f"#include <stdio.h>\n{DEFAULT}"
    'int main(void) { printf("#define MADE %d\\n", V); }\n',
    "app.cc": '#include <cstdio>\n#include "made.h"\nextern "C" {\n#include "value.h"\n}\n'
    'int main() { std::printf("%d %d\\n", value(), MADE); }\n',
}
# Of //:app: three compiles and two links.
STEPS = 5


def rule(value: int) -> str:
    """With it, //:app prints the value twice: as the target's compiler and the tool's saw it."""
    return f"[rule set-value]\nstep = compile\nadd = -DV={value}\n"
