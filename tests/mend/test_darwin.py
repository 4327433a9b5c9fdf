"""GNU link options on Darwin: the bare link fails, and the mended one gives the right Mach-O."""

import pytest

from mend.darwin import Darwin
from support.rules import mend, note_after, own_lines, rejected
from support.sandbox import Sandbox

WITHOUT_EFFECT = [
    "-Wl,--allow-multiple-definition",
    "-Wl,-z,defs",
    "-Wl,--no-undefined",
    "-Wl,--start-group -Wl,--end-group",
    "-Wl,-Bsymbolic",
    "-Wl,--build-id",
    "-lrt",
    "-Wl,-z,relro",
    "-Wl,-z,noexecstack",
    "-Wl,--hash-style=gnu",
    "-Wl,--allow-shlib-undefined",
    "-Wl,--gdb-index,--sort-section,alignment,-z,max-page-size=4096,--warn-common",
    "-latomic",
    "-lstdc++fs -lgcc_s -framework AGL",
    "-static-libgcc",
    "-pass-exit-codes",
    "-fno-canonical-system-headers",
]
MULDEFS = [
    "-Wl,-z,muldefs",
    "-z muldefs",
    "-Xlinker -zmuldefs",
    "-Xlinker -z -Xlinker muldefs",
    "-Wl,-z -Wl,muldefs",
    "-Wl,-allow-multiple-definition",
    "@driver.rsp",
    "-Wl,@linker.rsp",
]
UNTRANSLATABLE = {
    "-Wl,--wrap=puts": "wrap",
    "-Wl,--exclude-libs,ALL": "exclude-libs",
    "-Wl,-Bstatic": "Bstatic",
    "-L. -l:libone.a": "-l:",
}
LIBRARY = "".join(
    f"int {name}(void) {{ return 1; }}\n" for name in ("api_open", "api_close", "version", "inner")
)


def link(darwin: Darwin, arguments: str, output: str = "app") -> None:
    """Require a link that fails bare to give a Mach-O file of the right architecture."""
    command = f"{darwin.ld} {arguments} -o {output}"
    rejected(darwin.box, command)
    mend(darwin.box, command)
    assert darwin.arch.upper() in darwin.header(output)


def assert_dropped(darwin: Darwin, flags: str) -> None:
    darwin.box.prepare(f"{darwin.ld} main.o -o app")
    expected = darwin.box.read("app")
    darwin.box.remove("app")
    link(darwin, f"main.o {flags}")
    assert darwin.box.read("app") == expected


def test_muldefs_is_dropped(darwin: Darwin) -> None:
    assert_dropped(darwin, "-Wl,-zmuldefs")


def test_options_without_counterpart_are_dropped(darwin: Darwin) -> None:
    assert_dropped(darwin, " ".join(WITHOUT_EFFECT))


@pytest.mark.long
@pytest.mark.parametrize("flags", WITHOUT_EFFECT)
def test_each_option_without_counterpart_is_dropped(darwin: Darwin, flags: str) -> None:
    assert_dropped(darwin, flags)


@pytest.mark.parametrize("flags", MULDEFS)
def test_muldefs_is_dropped_in_every_spelling(box: Sandbox, mac: Darwin, flags: str) -> None:
    box.write("driver.rsp", "-Wl,-z,muldefs\n")
    box.write("linker.rsp", "-z\nmuldefs\n")
    assert_dropped(mac, flags)


def test_real_duplicates_fail_with_a_note(box: Sandbox, darwin: Darwin) -> None:
    darwin.object("twin", "int spare(void) { return 2; }\n")
    plain = f"{darwin.ld} main.o twin.o -o app"
    assert "duplicate symbol" in rejected(box, plain).stderr
    for _ in range(2):
        assert "muldefs" in note_after(box, f"{plain} -Wl,-zmuldefs", bare=plain)
    assert not box.exists("app")


def test_duplicates_without_muldefs_get_no_note(box: Sandbox, mac: Darwin) -> None:
    mac.object("twin", "int spare(void) { return 2; }\n")
    box.same_as_bare(f"{mac.ld} main.o twin.o -o app", fails=True)


def test_another_error_is_not_blamed_on_muldefs(box: Sandbox, mac: Darwin) -> None:
    mac.object("needy", "int absent(void);\nint needy(void) { return absent(); }\n")
    plain = f"{mac.ld} main.o needy.o -o app"
    box.same_as_bare(plain, call=box.launched(f"{plain} -Wl,-zmuldefs"), fails=True)


@pytest.mark.parametrize(
    "whole",
    [
        "-Wl,--whole-archive lib/libone.a lib/libtwo.a -Wl,--no-whole-archive",
        "-Wl,--whole-archive -lone -l two -Wl,--no-whole-archive",
        "-Wl,-whole-archive,lib/libone.a,-ltwo,-no-whole-archive",
    ],
)
def test_whole_archive_loads_only_the_archives_that_it_spans(darwin: Darwin, whole: str) -> None:
    for name in ("before", "one", "two", "after"):
        darwin.archive(f"lib/lib{name}.a", name)
    link(darwin, f"main.o lib/libbefore.a {whole} -lafter -Llib")
    assert darwin.defined("app") & {"_before", "_one", "_two", "_after"} == {"_one", "_two"}


def test_whole_archive_leaves_objects_and_dylibs_alone(mac: Darwin) -> None:
    mac.dylib("shared")
    mac.archive("libone.a", "one")
    link(mac, "-L. -Wl,--whole-archive main.o -lshared -lone -Wl,--no-whole-archive")
    assert {"_main", "_one"} <= mac.defined("app")
    assert mac.libraries("app") == ["libshared.dylib"]


def test_whole_archive_follows_a_library_that_appears_earlier(mac: Darwin) -> None:
    arguments = "main.o -Lfirst -Lsecond -Wl,--whole-archive -lx -Wl,--no-whole-archive"
    mac.box.mkdir("first")
    mac.archive("second/libx.a", "old")
    link(mac, arguments)
    assert "_old" in mac.defined("app")
    mac.archive("first/libx.a", "new")
    link(mac, arguments)
    assert mac.defined("app") & {"_old", "_new"} == {"_new"}


def test_gc_sections_strips_dead_code(box: Sandbox, darwin: Darwin) -> None:
    box.prepare(f"{darwin.ld} main.o -o full")
    assert "_spare" in darwin.defined("full")
    link(darwin, "main.o -Wl,--gc-sections")
    assert darwin.defined("app") & {"_main", "_spare"} == {"_main"}


@pytest.mark.parametrize("soname", ["-Wl,-soname,libx.so.1", "-Wl,--soname=libx.so.1"])
def test_soname_becomes_the_install_name(darwin: Darwin, soname: str) -> None:
    link(darwin, f"-shared main.o {soname}", "libx.so")
    assert darwin.load_commands("libx.so", "LC_ID_DYLIB") == ["@rpath/libx.so.1"]


def test_as_needed_omits_only_the_unused_libraries_that_it_spans(darwin: Darwin) -> None:
    for name in ("early", "used", "unused", "late"):
        darwin.dylib(name)
    darwin.object("user", "int used(void);\nint main(void) { return used(); }\n")
    span = "-Wl,--as-needed -lused -lunused -Wl,--no-as-needed"
    link(darwin, f"user.o -L. -learly {span} liblate.dylib")
    assert darwin.libraries("app") == ["libearly.dylib", "libused.dylib", "liblate.dylib"]


def test_export_dynamic_keeps_symbols_through_dead_stripping(box: Sandbox, darwin: Darwin) -> None:
    box.prepare(f"{darwin.ld} main.o -Wl,-dead_strip -o stripped")
    assert "_spare" not in darwin.exported("stripped")
    link(darwin, "main.o -Wl,-dead_strip -Wl,--export-dynamic")
    assert "_spare" in darwin.exported("app")


def test_a_version_script_decides_the_exports(box: Sandbox, darwin: Darwin) -> None:
    darwin.object("lib", LIBRARY)
    arguments = "-shared lib.o -Wl,--version-script=lib.map"
    box.write("lib.map", "/* inner; */\nV1 { global: api_*; local: *; };\nV2 { version; } V1;\n")
    link(darwin, arguments, "libx.dylib")
    assert darwin.exported("libx.dylib") == {"_api_open", "_api_close", "_version"}

    box.write("lib.map", "{\n  global:\n    inner; # version;\n  local:\n    *;\n};\n")
    link(darwin, arguments, "libx.dylib")
    assert darwin.exported("libx.dylib") == {"_inner"}


@pytest.mark.parametrize(
    ("script", "exports"),
    [
        ("{ global: version; absent; local: *; };", {"_version"}),
        ("{ local: inner; };", {"_api_open", "_api_close", "_version"}),
        ("V1 { global: version; };", {"_api_open", "_api_close", "_version", "_inner"}),
    ],
    ids=["undefined name", "only local", "no local"],
)
def test_a_version_script_keeps_its_gnu_meaning(
    box: Sandbox, darwin: Darwin, script: str, exports: set[str]
) -> None:
    darwin.object("lib", LIBRARY)
    box.write("lib.map", script)
    box.prepare("gcc -shared -fPIC lib.c -Wl,--version-script,lib.map -o gnu.so")
    gnu = box.prepare("nm -Dj --defined-only --without-symbol-versions gnu.so").split()
    assert {f"_{name}" for name in gnu} - {"_V1"} == exports
    link(darwin, "-shared lib.o -Wl,--version-script,lib.map", "libx.dylib")
    assert darwin.exported("libx.dylib") == exports


def test_now_binds_at_load(box: Sandbox, darwin: Darwin) -> None:
    command = f"{darwin.ld} main.o -Wl,-z,now -o app"
    rejected(box, command)
    result = box.run(box.launched(command))
    assert (result.exit, own_lines(result)) == (0, [])
    assert darwin.arch.upper() in darwin.header("app")
    # lld 16 accepts -bind_at_load with a warning, and does nothing about it.
    if darwin.linker == "ld64":
        box.prepare(f"{darwin.ld} main.o -o lazy")
        assert "_puts" in box.prepare("llvm-objdump --macho --lazy-bind lazy")
        assert "_puts" in box.prepare("llvm-objdump --macho --bind app")


def test_origin_becomes_the_loader_path(box: Sandbox, darwin: Darwin) -> None:
    command = f"{darwin.ld} main.o '-Wl,-rpath,$ORIGIN/../lib' '-Wl,-rpath,${{ORIGIN}}' -o app"
    box.prepare(command)
    assert darwin.load_commands("app", "LC_RPATH") == ["$ORIGIN/../lib", "${ORIGIN}"]
    mend(box, command)
    assert darwin.load_commands("app", "LC_RPATH") == ["@loader_path/../lib", "@loader_path"]


def test_a_joined_rpath_is_separated(darwin: Darwin) -> None:
    link(darwin, "main.o -Wl,-rpath=/opt/lib '-Wl,--rpath=$ORIGIN/lib'")
    assert darwin.load_commands("app", "LC_RPATH") == ["/opt/lib", "@loader_path/lib"]


def test_a_map_is_written(box: Sandbox, darwin: Darwin) -> None:
    for _ in range(2):
        box.remove("app.map")
        link(darwin, "main.o -Wl,-Map=app.map")
        assert b"_spare" in box.read("app.map")


@pytest.mark.parametrize("flags", UNTRANSLATABLE)
def test_an_option_without_translation_is_kept_and_explained(darwin: Darwin, flags: str) -> None:
    darwin.archive("libone.a", "one")
    assert UNTRANSLATABLE[flags] in note_after(darwin.box, f"{darwin.ld} main.o {flags} -o app")


def test_a_bazel_link_in_one_response_file(box: Sandbox, darwin: Darwin) -> None:
    darwin.archive("libone.lo", "one")
    words = (
        "-shared main.o -Wl,-whole-archive libone.lo -Wl,-no-whole-archive -Wl,-soname=libx.so "
        "-Wl,-rpath,$ORIGIN/../_solib -Wl,-no-as-needed -Wl,-z,relro,-z,muldefs -pass-exit-codes"
    )
    text = "\n".join(words.split())
    box.write("link.params", text)
    link(darwin, "@link.params", "libx.so")
    assert "_one" in darwin.exported("libx.so")
    assert darwin.load_commands("libx.so", "LC_ID_DYLIB") == ["@rpath/libx.so"]
    assert darwin.load_commands("libx.so", "LC_RPATH") == ["@loader_path/../_solib"]
    assert box.read("link.params").decode() == text


def test_a_correct_link_is_left_alone(box: Sandbox, darwin: Darwin) -> None:
    darwin.archive("libone.a", "one")
    flags = "-Wl,-dead_strip,-force_load,libone.a -Wl,-rpath,@loader_path -Wl,-export_dynamic"
    box.same_as_bare(f"{darwin.ld} main.o {flags} -o app")
    assert box.stats()["mended"] == 0


def test_a_rule_reaches_one_architecture_of_a_universal_build(box: Sandbox) -> None:
    box.write(box.home / ".config/ccshim/ccshim.conf", "[rule r]\narch = arm64\nadd = -D ARM\n")
    box.write(
        "a.c",
        "#if defined(__arm64__) != defined(ARM) || defined(__x86_64__) != defined(__AVX2__)\n"
        "#error\n#endif\nint v;\n",
    )
    command = "clang-16 --target=arm64-apple-macos11 -arch arm64 -arch x86_64 -fsyntax-only a.c"
    box.compile(f"{command} -Werror -mavx2")
