"""The programs that make up a compiler."""

from differential.harness import Hit, Play, case
from differential.patterns import build_across_contents, build_across_header_edit, build_each
from support.machine import tool
from support.sources import BRANCHES, INCLUDES_V, PLAIN, USES_V
from support.workspace import OLD_TIME


@case(Hit.OBSERVED)
def compiler_replaced(p: Play) -> None:
    """The compiler changes behind the same path, size and mtime."""
    p.write("a.c", BRANCHES)
    for level in (0, 2):
        p.script("bin/gcc", f'exec {tool("gcc")} -O{level} "$@"', OLD_TIME)
        p.build("$WORK/bin/gcc -c a.c")


@case(Hit.OBSERVED)
def compiler_behind_script(p: Play) -> None:
    """The compiler is an unchanged script that runs a changed program."""
    p.write("a.c", BRANCHES)
    p.script("bin/gcc", f'exec {p.work}/bin/inner "$@"')
    for level in (0, 2):
        p.script("bin/inner", f'exec {tool("gcc")} -O{level} "$@"')
        p.build(f"{p.work}/bin/gcc -c a.c")


@case(Hit.OBSERVED)
def cc1_swapped(p: Play) -> None:
    """The cc1 found through -B changes."""
    p.write("a.c", BRANCHES)
    for flag in ("", "-fno-ident"):
        p.wrap_tool("cc1", flags=flag)
        p.build("gcc -Btools/ -c a.c")


@case(Hit.OBSERVED)
def assembler_swapped_by_prefix(p: Play) -> None:
    """The assembler found through -B changes."""
    p.write("a.c", PLAIN)
    for value in (1, 22):
        p.wrap_tool("as", flags=f"--defsym mark={value}")
        p.build("gcc -Btools/ -c a.c")


@case(Hit.OBSERVED)
def specs_file(p: Play) -> None:
    """A -specs file changes."""
    p.write("a.c", BRANCHES)
    contents = (f"*cc1:\n+ {flag}\n\n" for flag in ("-fident", "-fno-ident"))
    build_across_contents(p, "gcc -specs=my.specs -c a.c", "my.specs", *contents)


@case(Hit.OBSERVED)
def transient_crash(p: Play) -> None:
    """A compiler killed once, as by memory pressure, works the next time."""
    crash = 'case " $* " in *" -E "*) ;; *a.c*) [ -f crash ] && kill -KILL $$;; esac'
    p.wrap_tool("cc1", crash)
    p.write("a.c", PLAIN)
    p.write("crash", "")
    p.build("gcc -Btools/ -c a.c", fails=True)
    p.remove("crash")
    p.build("gcc -Btools/ -c a.c")


@case(Hit.ALWAYS)
def compiler_link_retargeted(p: Play) -> None:
    """`cc` is switched from gcc to clang, as update-alternatives does."""
    p.write("a.c", BRANCHES)
    for name in ("gcc", "clang"):
        p.symlink("bin/cc", tool(name))
        p.build("cc -c a.c", env=p.path_with("bin"))


@case(Hit.ALWAYS)
def compiler_appears_on_path(p: Play) -> None:
    """PATH stays the same and comes to resolve to another compiler."""
    p.write("a.c", BRANCHES)
    p.mkdir("bin")
    p.build("gcc -c a.c", env=p.path_with("bin"))
    p.script("bin/gcc", f'exec {tool("gcc")} -O2 "$@"')
    p.build("gcc -c a.c", env=p.path_with("bin"))


@case(Hit.ALWAYS)
def assembler_found_by_new_path(p: Play) -> None:
    """PATH changes, and resolves to the same gcc but another assembler."""
    p.script("bin/as", f'exec {tool("as")} --defsym mark=1 "$@"')
    build_each(p, PLAIN, "gcc -c a.c")
    p.build("gcc -c a.c", env=p.path_with("bin"))
    p.build("gcc -c a.c")


@case(Hit.ALWAYS)
def assembler_becomes_executable(p: Play) -> None:
    """An assembler on PATH is passed over until it gains its execute bit."""
    p.write("a.c", PLAIN)
    p.script("bin/as", f'exec {tool("as")} --defsym mark=1 "$@"')
    for mode in (0o644, 0o755, 0o644):
        (p.work / "bin/as").chmod(mode)
        p.build("gcc -c a.c", env=p.path_with("bin"))


@case(Hit.ALWAYS)
def compiler_path_variable(p: Play) -> None:
    """COMPILER_PATH selects another cc1."""
    p.wrap_tool("cc1", flags="-fno-ident")
    build_each(p, PLAIN, "gcc -c a.c")
    p.build("gcc -c a.c", env={"COMPILER_PATH": "tools"})


@case(Hit.ALWAYS)
def driver_name(p: Play) -> None:
    """One clang binary picks its language and target from the name that it is called by."""
    p.write("a.c", PLAIN)
    for name in ("clang", "clang++", "aarch64-linux-gnu-clang"):
        p.symlink(f"bin/{name}", tool("clang"))
        p.build(f"bin/{name} -c a.c")


@case(Hit.ALWAYS)
def cross_compiler(p: Play) -> None:
    """A native and a cross compiler are given the same command."""
    p.write("a.c", "#include <stdint.h>\n" + INCLUDES_V)
    for compiler in ("gcc", "arm-linux-gnueabihf-gcc"):
        build_across_header_edit(p, f"{compiler} -O2 -MD -c a.c")


@case(Hit.OBSERVED)
def specs_appear_by_prefix(p: Play) -> None:
    """A specs file that no flag names appears under -B."""
    p.mkdir("tools")
    build_each(p, PLAIN, "gcc -Btools/ -c a.c")
    p.write("tools/specs", p.prepare("gcc -dumpspecs").replace("*cc1:\n", "*cc1:\n-fno-ident "))
    p.build("gcc -Btools/ -c a.c")


@case(Hit.OBSERVED)
def clang_config_file(p: Play) -> None:
    """The file behind --config changes."""
    p.write("a.c", USES_V)
    build_across_contents(p, "clang --config ./my.cfg -c a.c", "my.cfg", "-DV=1\n", "-DV=22\n")


@case(Hit.OBSERVED)
def clang_finds_newer_gcc(p: Play) -> None:
    """clang lists a directory to find the newest gcc, and a newer one is installed."""
    p.write("a.cc", "#include <v.h>\n" + USES_V)
    for version in (9, 10):
        p.write(f"gcc/lib/gcc/x86_64-linux-gnu/{version}/crtbegin.o", "")
        p.define(f"gcc/include/c++/{version}/v.h", version)
        p.build("clang++ --target=x86_64-linux-gnu --gcc-toolchain=$WORK/gcc -c a.cc")


@case(Hit.OBSERVED)
def gcc_plugin(p: Play) -> None:
    """A plugin is rebuilt."""
    p.write("a.c", PLAIN)
    source = 'int puts(const char *), plugin_is_GPL_compatible;\nint plugin_init() { puts("%s"); '
    for word in ("old", "new"):
        p.write("plugin.c", source % word + "return 0; }\n")
        p.prepare("gcc -shared -fPIC plugin.c -o plugin.so", "plugin.so")
        p.build("gcc -fplugin=./plugin.so -c a.c")


@case(Hit.OBSERVED)
def wrapper_flag(p: Play) -> None:
    """The program behind -wrapper changes."""
    p.write("a.c", PLAIN)
    for word in ("old", "new"):
        p.script("wrap", f'echo {word}\nexec "$@"')
        p.build("gcc -wrapper ./wrap -c a.c")
