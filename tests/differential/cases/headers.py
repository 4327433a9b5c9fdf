"""Finding and reading headers."""

import os


from differential.harness import GCC_AND_CLANG, LONG_SETTLE_SECONDS, Hit, Play, case
from differential.patterns import build_across_header_edit, build_each
from support.machine import tool
from support.sources import INCLUDES_V, PLAIN, USES_V
from support.workspace import OLD_TIME


@case(Hit.ALWAYS, GCC_AND_CLANG)
def header_edit(p: Play) -> None:
    """A header is edited, then put back."""
    p.write("a.c", INCLUDES_V)
    build_across_header_edit(p, "$CC -c a.c")
    p.define("v.h", 1)
    p.build("$CC -c a.c")


@case(Hit.ALWAYS)
def header_deleted(p: Play) -> None:
    """A header used by a cached result goes away."""
    p.define("v.h", 1)
    build_each(p, INCLUDES_V, "gcc -c a.c")
    p.remove("v.h")
    p.build("gcc -c a.c", fails=True)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def shadow_earlier_dir(p: Play) -> None:
    """A new header appears earlier on the include path."""
    p.mkdir("one")
    p.define("two/v.h", 2)
    build_each(p, INCLUDES_V, "$CC -Ione -Itwo -c a.c")
    p.define("one/v.h", 1)
    p.build("$CC -Ione -Itwo -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def shadow_new_dir(p: Play) -> None:
    """An include directory that did not exist appears with the header."""
    p.define("two/v.h", 2)
    build_each(p, INCLUDES_V, "$CC -Ione -Itwo -c a.c")
    p.define("one/v.h", 1)
    p.build("$CC -Ione -Itwo -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def shadow_beside_includer(p: Play) -> None:
    """A new header appears beside the header that includes it."""
    p.write("lib/outer.h", '#include "v.h"\n')
    p.define("inc/v.h", 2)
    build_each(p, '#include "lib/outer.h"\n' + USES_V, "$CC -Iinc -c a.c")
    p.define("lib/v.h", 1)
    p.build("$CC -Iinc -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def has_include_appears(p: Play) -> None:
    """__has_include turns true."""
    build_each(p, '#if __has_include("opt.h")\nint yes;\n#endif\nint n;\n', "$CC -c a.c")
    p.write("opt.h", "\n")
    p.build("$CC -c a.c")


@case(Hit.ALWAYS)
def same_size_same_mtime(p: Play) -> None:
    """A settled header is edited in place, keeping its size and mtime."""
    p.write("a.c", INCLUDES_V)
    p.define("v.h", 1, OLD_TIME)
    p.wait(LONG_SETTLE_SECONDS)
    p.build("gcc -c a.c")
    p.define("v.h", 2, OLD_TIME)
    p.build("gcc -c a.c")


@case(Hit.OBSERVED)
def rapid_rewrites(p: Play) -> None:
    """A source is rewritten at the same size with no pause, as configure scripts do."""
    for value in (1, 2, 3, 1, 2, 3):
        (p.work / "a.c").write_text(f"int n = {value};\n")
        p.build_once("gcc -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def symlink_header_retargeted(p: Play) -> None:
    """A symlinked header moves to a file of the same size and mtime."""
    p.write("a.c", INCLUDES_V)
    for value in (1, 2):
        p.define(f"v{value}.h", value, OLD_TIME)
    for value in (1, 2):
        p.symlink("v.h", f"v{value}.h")
        p.build("$CC -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def pragma_once_identity(p: Play) -> None:
    """Two copies of a #pragma once header stop looking like one file."""
    for name in ("x.h", "y.h"):
        p.write(name, "#pragma once\n1,\n", mtime=OLD_TIME)
    build_each(p, 'int n[] = {\n#include "x.h"\n#include "y.h"\n};\n', "$CC -c a.c")
    p.backdate("y.h")
    p.build("$CC -c a.c")


@case(Hit.OBSERVED)
def odd_header_name(p: Play) -> None:
    """A header whose name needs escaping is edited."""
    p.write("a.c", "#include <v $#\\é.h>\n" + USES_V)
    build_across_header_edit(p, "gcc -I. -c a.c", "v $#\\é.h")


@case(Hit.OBSERVED)
def no_line_markers(p: Play) -> None:
    """A header is edited while -Wp,-P hides its name from preprocessed output."""
    p.write("a.c", INCLUDES_V)
    build_across_header_edit(p, "gcc -Wp,-P -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def forced_include(p: Play) -> None:
    """Files named by -include and -imacros are edited."""
    p.write("a.c", USES_V)
    build_across_header_edit(p, "$CC -include v.h -c a.c")
    build_across_header_edit(p, "$CC -imacros v.h -c a.c")


@case(Hit.OBSERVED)
def edit_before_compiler_reads(p: Play) -> None:
    """A header changes after the launcher starts and before the compiler reads it."""
    edit = 'case " $* " in *" -E "*) ;; *a.c*) [ -f next ] && cat next > v.h && rm next;; esac'
    p.wrap_tool("cc1", edit)
    p.write("a.c", INCLUDES_V)
    p.define("v.h", 1)
    p.define("next", 2)
    p.build_unchecked("gcc -Btools/ -c a.c")
    p.remove("a.o")
    p.define("v.h", 1)
    p.build("gcc -Btools/ -c a.c")


@case(Hit.OBSERVED, GCC_AND_CLANG)
def edit_after_compiler_reads(p: Play) -> None:
    """A header changes between the compiler reading it and the launcher storing the result."""
    p.script("tools/as", f'[ -f next ] && cat next > v.h && rm next\nexec {tool("as")} "$@"')
    command = "$CC -Btools/ -c a.c" + (" -fno-integrated-as" if p.cc == "clang" else "")
    p.write("a.c", INCLUDES_V)
    p.define("v.h", 1)
    p.define("next", 2)
    p.build_unchecked(command)
    p.remove("a.o")
    p.build(command)
    p.define("next", 2)
    p.build_once(command)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def shadow_removed(p: Play) -> None:
    """The header that shadowed another goes away."""
    p.define("one/v.h", 1)
    p.define("two/v.h", 2)
    build_each(p, INCLUDES_V, "$CC -Ione -Itwo -c a.c")
    p.remove("one/v.h")
    p.build("$CC -Ione -Itwo -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def shadow_system_header(p: Play) -> None:
    """A header that a system header includes appears deep under an include directory."""
    p.mkdir("inc/bits")
    build_each(p, "#include <stdint.h>\n" + PLAIN, "$CC -Iinc -c a.c")
    p.write("inc/bits/wchar.h", "int shadowed = 1;\n")
    p.build("$CC -Iinc -c a.c")


@case(Hit.ALWAYS)
def shadow_keeps_directory_mtime(p: Play) -> None:
    """A header appears and its directory's mtime is put back, as tar and rsync do."""
    p.mkdir("one")
    p.backdate("one", OLD_TIME)
    p.define("two/v.h", 2)
    build_each(p, INCLUDES_V, "gcc -Ione -Itwo -c a.c")
    p.define("one/v.h", 1)
    p.backdate("one", OLD_TIME)
    p.build("gcc -Ione -Itwo -c a.c")


@case(Hit.OBSERVED)
def shadow_without_pause(p: Play) -> None:
    """A header comes and goes within the file system's tick of the last call."""
    p.mkdir("one")
    p.define("two/v.h", 2)
    p.write("a.c", INCLUDES_V)
    for _ in range(3):
        p.remove("one/v.h")
        p.build_once("gcc -Ione -Itwo -c a.c")
        p.define("one/v.h", 1)
        p.build_once("gcc -Ione -Itwo -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dangling_link_gains_target(p: Play) -> None:
    """A header appears behind a dangling link, so the link's own directory does not change."""
    p.mkdir("generated")
    p.symlink("one/v.h", "../generated/v.h")
    p.define("two/v.h", 2)
    build_each(p, INCLUDES_V, "$CC -Ione -Itwo -c a.c")
    p.define("generated/v.h", 1)
    p.build("$CC -Ione -Itwo -c a.c")


@case(Hit.ALWAYS)
def dangling_directory_link_gains_target(p: Play) -> None:
    """An include directory appears behind a dangling link."""
    p.mkdir("generated")
    p.symlink("links/one", "../generated/one")
    p.define("two/v.h", 2)
    build_each(p, INCLUDES_V, "gcc -Ilinks/one -Itwo -c a.c")
    p.define("generated/one/v.h", 1)
    p.build("gcc -Ilinks/one -Itwo -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def parent_of_linked_directory(p: Play) -> None:
    """`link/..` is the parent of the link's target, not the directory that holds the link."""
    p.write("a.c", '#include "link/../v.h"\n' + USES_V)
    p.define("v.h", 0)
    for value, tree in enumerate(("one", "two"), 1):
        p.mkdir(f"{tree}/sub")
        p.define(f"{tree}/v.h", value, OLD_TIME)
        p.symlink("link", f"{tree}/sub")
        p.build("$CC -c a.c")
    build_across_header_edit(p, "$CC -c a.c", "two/v.h")


@case(Hit.ALWAYS)
def parent_of_missing_directory(p: Play) -> None:
    """`gone/../one` starts to resolve once `gone` exists."""
    p.define("one/v.h", 1)
    p.define("two/v.h", 2)
    build_each(p, INCLUDES_V, "gcc -Igone/../one -Itwo -c a.c")
    p.mkdir("gone")
    p.build("gcc -Igone/../one -Itwo -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def directory_becomes_header(p: Play) -> None:
    """A directory with a header's name is passed over, until a file takes its place."""
    p.mkdir("one/v.h")
    p.define("two/v.h", 2)
    build_each(p, INCLUDES_V, "$CC -Ione -Itwo -c a.c")
    (p.work / "one/v.h").rmdir()
    p.define("one/v.h", 1)
    p.build("$CC -Ione -Itwo -c a.c")


@case(Hit.ALWAYS)
def file_becomes_directory(p: Play) -> None:
    """A path that failed with ENOTDIR starts to resolve."""
    p.write("one/sub", "")
    p.define("two/sub/v.h", 2)
    build_each(p, '#include "sub/v.h"\n' + USES_V, "gcc -Ione -Itwo -c a.c")
    p.remove("one/sub")
    p.define("one/sub/v.h", 1)
    p.build("gcc -Ione -Itwo -c a.c")


@case(Hit.ALWAYS)
def directories_swapped(p: Play) -> None:
    """An include directory is replaced by renaming, which touches no header."""
    p.define("inc/v.h", 1, OLD_TIME)
    p.define("new/v.h", 2, OLD_TIME)
    build_each(p, INCLUDES_V, "gcc -Iinc -c a.c")
    (p.work / "inc").rename(p.work / "old")
    (p.work / "new").rename(p.work / "inc")
    p.build("gcc -Iinc -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def include_next_target_appears(p: Play) -> None:
    """#include_next finds a new header in the middle of the path."""
    p.write("one/v.h", "#include_next <v.h>\n")
    p.define("three/v.h", 3)
    build_each(p, INCLUDES_V, "$CC -Ione -Itwo -Ithree -c a.c")
    p.define("two/v.h", 2)
    p.build("$CC -Ione -Itwo -Ithree -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def pragma_once_links(p: Play) -> None:
    """Two names of a #pragma once header go from two files to one, with no change of content."""
    for name in ("x.h", "y.h"):
        p.write(name, "#pragma once\n1,\n")
    build_each(p, 'int n[] = {\n#include "x.h"\n#include "y.h"\n};\n', "$CC -c a.c")
    p.remove("y.h")
    os.link(p.work / "x.h", p.work / "y.h")
    p.build("$CC -c a.c")


@case(Hit.ALWAYS)
def pragma_once_mtimes_meet(p: Play) -> None:
    """Two copies of a #pragma once header start looking like one file."""
    for name in ("x.h", "y.h"):
        p.write(name, "#pragma once\n1,\n")
    build_each(p, 'int n[] = {\n#include "x.h"\n#include "y.h"\n};\n', "gcc -c a.c")
    for name in ("x.h", "y.h"):
        p.backdate(name, OLD_TIME)
    p.build("gcc -c a.c")


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def pragma_dependency(p: Play) -> None:
    """#pragma GCC dependency warns once the named file is newer than the source."""
    p.write("grammar.y", "")
    build_each(p, '#pragma GCC dependency "grammar.y"\n' + PLAIN, "$CC -c a.c")
    p.backdate("grammar.y")
    p.build("$CC -c a.c")


@case(Hit.ALWAYS)
def header_becomes_unreadable(p: Play) -> None:
    """A header keeps its content and loses its read permission."""
    p.drop_privileges()
    p.define("v.h", 1)
    build_each(p, INCLUDES_V, "gcc -c a.c")
    (p.work / "v.h").chmod(0)
    p.build("gcc -c a.c", fails=True)


@case(Hit.ALWAYS)
def many_versions_of_a_header(p: Play) -> None:
    """More versions of a header than one key is likely to keep traces for."""
    p.write("a.c", INCLUDES_V)
    for value in (*range(20), 19, 0, 10):
        p.define("v.h", value)
        p.build_once("gcc -c a.c")
