"""Compiler wrappers in several languages. Each runs some code that sets `v`, and puts that in the
compiler's output."""

from support.machine import tool
from support.sandbox import Sandbox

CALL = "bin/cc -S a.c"
SOURCE = "const char *stamp = STAMP;\n"
PYTHON = "/usr/bin/python3"
# What differs between two jobs, users or terminals.
UNRELATED = {
    "CI_JOB_ID": "7",
    "HOME": "/nowhere",
    "USER": "other",
    "LOGNAME": "other",
    "OLDPWD": "/",
    "SHLVL": "9",
    "SSH_TTY": "/dev/pts/9",
    "TERM_SESSION_ID": "w0",
}


def shell(box: Sandbox, code: str) -> None:
    box.write("a.c", SOURCE)
    box.write("bin/cc", f'#!{tool("bash")}\n{code}\nexec gcc -DSTAMP="\\"$v\\"" "$@"\n', 0o755)


def python(box: Sandbox, code: str, interpreter: str = PYTHON) -> None:
    box.write("a.c", SOURCE)
    run = """os.execvp("gcc", ["gcc", '-DSTAMP="%s"' % (v,)] + sys.argv[1:])"""
    box.write("bin/cc", f"#!{tool(interpreter)}\nimport os, sys\n{code}\n{run}\n", 0o755)


def perl(box: Sandbox, code: str) -> None:
    box.write("a.c", SOURCE)
    box.write("bin/cc", f'#!{tool("perl")}\n{code}\nexec "gcc", qq(-DSTAMP="$v"), @ARGV;\n', 0o755)


def c_wrapper(box: Sandbox, code: str, flags: str = "") -> None:
    box.write("a.c", SOURCE)
    box.mkdir("bin")
    text = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "string", "unistd"))
    text += "#ifndef MORE\n#define MORE\n#endif\n"
    text += f"int main(int n, char **a MORE) {{ static char b[999], d[999], *v; {code}\n"
    text += r'sprintf(d, "-DSTAMP=\"%s\"", v ?: ""); execlp("gcc", "gcc", d, a[1], a[2], NULL); }'
    box.prepare(f"gcc -w -x c - -o bin/cc {flags}", "bin/cc", stdin=text)


def depends_on(box: Sandbox, env: dict[str, str]) -> None:
    """Require the wrapper to be cached, and to miss once a variable that changes it is set."""
    before = box.same_as_bare(CALL)
    assert box.outcome(CALL) == "hit", box.why()
    assert box.same_as_bare(CALL, env=env) != before
    assert f"the variable {next(iter(env))} " in box.why()
