"""What hits and what must not, without relocate. Each call is compared with the bare compiler."""

import pytest

from hip.sources import (
    KERNEL,
    PRELUDE,
    WITH_STATIC,
    checked,
    compiler,
    counted,
    edit_comment,
    write_checkouts,
)
from support.machine import CCSHIM, tool
from support.sandbox import Sandbox

long = pytest.mark.long


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("hipcc", "$TREE/k.hip"),
        ("clang", "k.hip"),
        pytest.param("hipcc", "k.cpp", marks=long),
        pytest.param("clang", "-x hip $TREE/k.cpp", marks=long),
        pytest.param("clang", "-fgpu-rdc k.hip", marks=long),
        pytest.param("clang21", "k.hip", marks=long),
        pytest.param("cuda", "k.cu", marks=long),
    ],
)
def test_everyday_changes(box: Sandbox, name: str, source: str) -> None:
    file = source.split()[-1].removeprefix("$TREE/")
    write_checkouts(box, name=file)
    command = f"{compiler(name)} -MD -c {source} -o k.o"
    assert counted(box, command, "one") == "miss"
    job = {"CI_JOB_ID": "7", "HIP_VISIBLE_DEVICES": "1", "HOME": "/none", **box.path_with("none")}
    assert counted(box, command, "one", env=job) == "hit", box.why(cwd="one")
    edit_comment(box, f"other/{file}")
    assert checked(box, command, "other") == "hit", box.why(cwd="other")
    box.define("other/v.h", 2)
    assert counted(box, command, "other") == "miss"


@long
def test_the_real_headers_and_device_libraries(box: Sandbox) -> None:
    text = "#include <hip/hip_runtime.h>\n__global__ void k(float *p) { *p = sinf(*p); } // one\n"
    write_checkouts(box, text)
    command = f"{tool('hipcc')} --offload-arch=gfx906,gfx1030 -c $TREE/k.hip"
    assert counted(box, command, "one") == "miss"
    edit_comment(box, "other/k.hip")
    assert checked(box, command, "other") == "hit", box.why(cwd="other")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("clang", "-fgpu-rdc"),
        pytest.param("hipcc", "-fgpu-rdc", marks=long),
        pytest.param("cuda", "-fgpu-rdc", marks=long),
    ],
)
def test_a_result_with_the_units_id_stays(box: Sandbox, name: str, flags: str) -> None:
    write_checkouts(box, WITH_STATIC)
    command = f"{compiler(name)} {flags} -c k.hip"
    assert counted(box, f"{command} -o a.o", "one") == "miss"
    assert checked(box, f"{command} -o a.o", "other") == "miss"
    assert "a hash of the command and the source's path" in box.why(cwd="other")
    assert checked(box, f"{command} -o b.o", "one") == "miss"
    edit_comment(box, "one/k.hip")
    assert checked(box, f"{command} -o a.o", "one") == "hit"


@long
def test_a_new_clang_hashes_only_the_words(box: Sandbox) -> None:
    write_checkouts(box)
    command = f"{compiler('clang21')} -c"
    for change in ("k.hip", "k.hip -o b.o", "k.hip -DUNUSED", "$TREE/k.hip"):
        assert checked(box, f"{command} {change}", "one") == "miss"
    assert checked(box, f"{command} $TREE/k.hip", "other") == "miss"


@long
@pytest.mark.parametrize(("flag", "second"), [("-cuid=1", "hit"), ("-fuse-cuid=none", "miss")])
def test_an_id_of_the_users_choice(box: Sandbox, flag: str, second: str) -> None:
    """With none, clang takes the source's inode."""
    write_checkouts(box, WITH_STATIC)
    command = f"{compiler('clang')} -fgpu-rdc {flag} -c k.hip"
    assert checked(box, command, "one") == "miss"
    assert checked(box, command, "other") == second


@long
def test_bitcode_knows_where_an_asm_statement_is(box: Sandbox) -> None:
    write_checkouts(box, KERNEL + '__global__ void idle() { asm volatile("s_nop 0"); }\n')
    command = f"{compiler('clang')} -fgpu-rdc -c k.hip"
    assert checked(box, command, "one") == "miss"
    edit_comment(box, "one/k.hip")
    assert checked(box, command, "one") == "miss"


@long
@pytest.mark.parametrize("name", ["clang", "cuda"])
@pytest.mark.parametrize("flags", ["", "-fgpu-rdc", "-ffile-prefix-map=$TREE=."])
def test_a_path_in_device_code(box: Sandbox, name: str, flags: str) -> None:
    body = "template <class T> __device__ const char *f(T) { return __PRETTY_FUNCTION__; }\n"
    write_checkouts(
        box, f"{PRELUDE}{body}__global__ void k(const char **p) {{ *p = f([] {{}}); }}\n"
    )
    command = f"{compiler(name)} {flags} -c $TREE/k.hip"
    assert [checked(box, command, tree) for tree in ("one", "other")] == ["miss", "miss"]


@long
def test_ptxas_records_the_time_of_a_source(box: Sandbox) -> None:
    write_checkouts(box)
    command = f"{compiler('cuda')} -g -c k.hip"
    assert [checked(box, command, "one") for _ in range(2)] == ["miss", "hit"]
    box.backdate("one/k.hip")
    assert checked(box, command, "one") == "miss"


def test_a_header_that_only_the_device_reads(box: Sandbox) -> None:
    """The dependency file does not list it, here or without ccshim."""
    only = "#ifdef __HIP_DEVICE_COMPILE__\n#include CONFIG\n#else\n#define V 0\n#endif\n"
    write_checkouts(box, KERNEL.replace('#include "v.h"\n', only))
    config = f"""-DCONFIG='"{box.work}/one/v.h"'"""
    command = f"{compiler('clang')} {config} -ffile-prefix-map=$TREE=. -MD -c $TREE/k.hip"
    assert counted(box, command, "one") == "miss"
    box.define("one/v.h", 2)
    assert checked(box, command, "other") == "miss"
    assert counted(box, command, "one") == "miss"


@long
@pytest.mark.parametrize(
    "variable",
    [
        "HIPCC_COMPILE_FLAGS_APPEND=-O0",
        "HCC_AMDGPU_TARGET=gfx900",
        "HIP_COMPILE_CXX_AS_HIP=0",
        "HIPCC_VERBOSE=1",
        "ROCM_PATH=/usr",
        "DEVICE_LIB_PATH=/usr/lib",
    ],
)
def test_hipccs_variables_count(box: Sandbox, variable: str) -> None:
    write_checkouts(box, name="k.cpp")
    box.env["HCC_AMDGPU_TARGET"] = "gfx906"
    command = f"{tool('hipcc')} -nogpuinc -nogpulib -c k.cpp"
    assert [counted(box, command, "one") for _ in range(2)] == ["miss", "hit"]
    box.remove("one/k.o")
    assert checked(box, command, "one", env=dict([variable.split("=")])) == "miss"


@long
@pytest.mark.parametrize("flags", ["-g", "-Wdocumentation", "-frecord-command-line"])
def test_flags_that_hipcc_adds_count_as_typed(box: Sandbox, flags: str) -> None:
    write_checkouts(box, KERNEL + "// one\nint f(int x);\n")
    box.env["HIPCC_COMPILE_FLAGS_APPEND"] = flags
    command = f"{compiler('hipcc')} -c k.hip"
    assert checked(box, command, "one") == "miss"
    box.write("one/k.hip", KERNEL + "/// \\param y wrong\nint f(int x);\n")
    assert checked(box, command, "one") == "miss"
    if flags == "-g":
        assert checked(box, command, "other") == "miss"


@long
def test_flags_that_hipccs_shell_expands(box: Sandbox) -> None:
    write_checkouts(box, KERNEL + "int length = LENGTH;\n")
    box.env["HIPCC_COMPILE_FLAGS_APPEND"] = "-DLENGTH=$(a=$(pwd); echo ${#a})"
    command = f"{compiler('hipcc')} -c k.hip"
    assert "hit" not in [checked(box, command, tree) for tree in ("one", "other")]


@long
def test_a_script_that_is_only_named_hipcc(box: Sandbox) -> None:
    write_checkouts(box, KERNEL + "int place = PLACE;\n")
    box.script("bin/hipcc", f'exec {compiler("clang")} -DPLACE=${{#PWD}} "$@"')
    command = "$WORK/bin/hipcc -c k.hip"
    assert [checked(box, command, tree) for tree in ("one", "other")] == ["miss", "miss"]


@long
def test_a_folder_that_hipccs_shell_misreads(box: Sandbox) -> None:
    write_checkouts(box)
    command = f"{compiler('hipcc')} -c $TREE/k.hip -o $TREE/k.o"
    assert counted(box, command, "one") == "miss"
    (box.work / "other").rename(box.work / "ot$her")
    assert checked(box, command, "ot$her", fails=True) != "hit"


@long
def test_the_machines_gpu_is_never_stale(box: Sandbox) -> None:
    """With no architecture, hipcc asks rocm_agent_enumerator, which reads this list first."""
    write_checkouts(box)
    box.env["ROCM_TARGET_LST"] = str(box.work / "targets")
    for target in ("gfx906", "gfx900"):
        box.write("targets", f"{target}\n")
        assert checked(box, f"{tool('hipcc')} -nogpuinc -nogpulib -c k.hip", "one") != "hit"


@long
def test_native_follows_the_tool_that_finds_the_gpu(box: Sandbox) -> None:
    write_checkouts(box)
    box.script("find-gpu", f'read -r gpu <"{box.work}/gpu" && echo "$gpu"')
    command = (
        f"{tool('clang++-16')} -nogpuinc -nogpulib --amdgpu-arch-tool=$WORK/find-gpu "
        "--offload-arch=native --cuda-device-only -S k.hip"
    )
    for gpu in ("gfx906", "gfx900"):
        box.write("gpu", f"{gpu}\n")
        assert checked(box, command, "one") == "miss"


@long
@pytest.mark.parametrize("flags", ["-save-temps -c", "--genco", "-E", "-M", "-c @more"])
def test_other_outputs_of_hipcc(box: Sandbox, flags: str) -> None:
    write_checkouts(box)
    box.write("one/more", "-O1\n")
    command = f"{compiler('hipcc')} {flags} k.hip"
    outcomes = [checked(box, command, "one") for _ in range(2)]
    assert "@" in flags or outcomes == ["miss", "hit"], box.why(cwd="one")


@long
def test_a_link_named_hipcc(box: Sandbox) -> None:
    write_checkouts(box)
    box.symlink("links/hipcc", CCSHIM)
    argv = [box.work / "links/hipcc", *box.split(compiler("hipcc"))[1:], "-c", "k.hip"]
    for _ in range(2):
        box.succeed(argv, cwd="one", env=box.path_with("links"))
    assert box.counts() == {"miss": 1, "hit": 1}
