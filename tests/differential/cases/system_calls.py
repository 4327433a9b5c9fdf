"""Ways of reaching files that gcc and clang do not use, played by fixtures/toy.c."""

from differential.harness import Hit, Play, case, register
from differential.patterns import build_across_contents, build_across_variable

TOY = "bin/toy -c a.c"


def write_program(p: Play, operations: str, *flags: str) -> None:
    p.install("toy", *flags)
    p.write("a.c", operations.replace("; ", "\n") + "\n")


def reading_case(name: str, hit: Hit, operations: str, *flags: str) -> None:
    """sub/data changes, in what would be a comment to a C compiler, and then goes away."""

    def body(p: Play) -> None:
        write_program(p, operations, *flags)
        p.write("data", "decoy")
        build_across_contents(p, TOY, "sub/data", "/* old */\n", "/* new */\n")
        p.remove("sub/data")
        p.build(TOY)

    register(f"toy_{name}", hit, body)


reading_case("static_program", Hit.OBSERVED, "read sub/data", "-static")
reading_case("chdir", Hit.OBSERVED, "chdir sub; read data")
reading_case("failed_chdir", Hit.OBSERVED, "chdir absent; read sub/data")
reading_case("fchdir", Hit.OBSERVED, "fchdir sub; read data")
reading_case("dirfd", Hit.OBSERVED, "read-at sub data")
reading_case("thread", Hit.OBSERVED, "chdir sub; read-in-thread data")
reading_case("page_end", Hit.OBSERVED, "read-page-end sub/data")
reading_case("proc_self_cwd", Hit.OBSERVED, "chdir sub; read /proc/self/cwd/data")
reading_case("proc_self_fd", Hit.OPTIONAL, "open-as sub/data 9; read /proc/self/fd/9")
reading_case("dev_fd", Hit.OPTIONAL, "open-as sub 9; read /dev/fd/9/data")
reading_case("openat2", Hit.OPTIONAL, "read-openat2 sub/data")
reading_case("other_abi", Hit.OPTIONAL, "read-32-bit sub/data")
reading_case("null_path", Hit.OPTIONAL, "open-null; read sub/data")
reading_case("through_own_symlink", Hit.OPTIONAL, "symlink sub/data t; read t; unlink t")
reading_case("through_own_link", Hit.OPTIONAL, "link sub/data t; read t; unlink t")
reading_case("moved_and_back", Hit.OPTIONAL, "rename sub/data t; read t; rename t sub/data")
reading_case("folder_moved_and_back", Hit.OPTIONAL, "rename sub t; read t/data; rename t sub")


def probing_case(name: str, operation: str) -> None:
    """sub/it is absent, and then one kind of thing after another."""

    def body(p: Play) -> None:
        write_program(p, operation)
        p.mkdir("sub")
        p.build(TOY)
        for mode in (0o644, 0o755):
            p.write("sub/it", "", mode)
            p.build(TOY)
        for target in ("absent", "../a.c", "../bin"):
            p.symlink("sub/it", target)
            p.build(TOY)
        p.remove("sub/it")
        p.mkdir("sub/it")
        p.build(TOY)

    register(f"toy_{name}", Hit.OBSERVED, body)


probing_case("stat", "kind sub/it")
probing_case("lstat", "link-kind sub/it")
probing_case("trailing_slash", "kind sub/it/")
probing_case("access", "executable sub/it")
probing_case("readlink", "readlink sub/it")
probing_case("listing", "list sub")


def writing_case(name: str, hit: Hit, operations: str) -> None:
    """The file `state` starts absent, is left by earlier runs, and is set by the user."""

    def body(p: Play) -> None:
        write_program(p, operations)
        p.mkdir("sub")
        p.build(TOY)
        for _ in range(3):
            p.build_once(TOY)
        for content in ("first text", "other text", "first text"):
            p.remove("a.o")
            p.write("state", content)
            p.build_once(TOY)

    register(f"toy_{name}", hit, body)


writing_case("temporary", Hit.OBSERVED, "write state x; read state; unlink state")
writing_case("renamed_output", Hit.OBSERVED, "write sub/t x; rename sub/t state")
writing_case("output_after_chdir", Hit.OBSERVED, "chdir sub; write ../state x; write out y")
writing_case("append", Hit.OBSERVED, "append state x")
writing_case("read_then_rewrite", Hit.OBSERVED, "read state; write state x")
writing_case("probe_then_write", Hit.OBSERVED, "kind state; write state x")
writing_case("exclusive_create", Hit.OPTIONAL, "create state x")
writing_case("patch", Hit.OPTIONAL, "patch state x")
writing_case("patch_mapped", Hit.OPTIONAL, "patch-mapped state")
writing_case("truncate", Hit.OPTIONAL, "truncate state 3")
writing_case("delete", Hit.OPTIONAL, "unlink state")
writing_case("backup", Hit.OPTIONAL, "rename state backup; write state x")
writing_case("exchange", Hit.OPTIONAL, "write other x; exchange other state")
writing_case("hard_link", Hit.OPTIONAL, "link state alias; append alias x")
writing_case("makes_symlink", Hit.OPTIONAL, "symlink state alias; write alias x")
writing_case("makes_folder", Hit.OPTIONAL, "mkdir new; mkdir empty; write new/out x")
writing_case("renames_folder", Hit.OPTIONAL, "mkdir t; write t/out x; rename t new")
writing_case("chmod_input", Hit.OPTIONAL, "chmod state 700")
writing_case("chmod_output", Hit.OPTIONAL, "write state x; chmod state 604")


@case(Hit.OBSERVED)
def toy_environment(p: Play) -> None:
    """An unknown program may read any variable."""
    write_program(p, "getenv TOY_MODE")
    p.build(TOY)
    build_across_variable(p, TOY, "TOY_MODE", "", "one", "two")


@case(Hit.OBSERVED)
def toy_working_directory(p: Play) -> None:
    """An unknown program may depend on its directory."""
    p.install("toy")
    for folder in ("one", "two"):
        p.write(f"{folder}/a.c", "getcwd\n")
        p.build(f"$WORK/{TOY}", cwd=folder)


@case(Hit.OPTIONAL)
def toy_ignores_output_flag(p: Play) -> None:
    """To an unknown program, -o need not name the output."""
    write_program(p, "write x.o fixed")
    for output in ("x.o", "y.o"):
        p.build(f"{TOY} -o {output}")


@case(Hit.OPTIONAL)
def toy_stdin(p: Play) -> None:
    """stdin is read although no argument says so."""
    write_program(p, "read-descriptor 0")
    for text in ("one", "two"):
        p.build(TOY, stdin=text)


@case(Hit.OPTIONAL)
def toy_removes_folder(p: Play) -> None:
    """A folder that was there before is removed."""
    write_program(p, "rmdir sub")
    for _ in range(2):
        p.mkdir("sub")
        p.build_once(TOY)
