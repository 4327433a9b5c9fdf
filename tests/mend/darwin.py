"""Compiling and linking for macOS without a Mac, and reading the Mach-O files that result."""

import re
import shlex
from pathlib import Path

from support.machine import tool
from support.sandbox import Sandbox
from support.toolchains import conda_file

ARCHITECTURES = ("x86_64", "arm64")
LINKERS = ("ld64", "lld")

LIB_SYSTEM = """\
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos ]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [ x86_64-macos, arm64-macos ]
    symbols: [ dyld_stub_binder, _puts ]
...
"""
MAIN = """\
int puts(const char *);
int spare(void) { return 1; }
int main(void) { return puts("hello"); }
"""
# Apple's driver differs from LLVM's in its name, and in refusing -fopenmp.
APPLE_CLANG = """\
previous=
for argument; do
    case $previous,$argument in
    -Xpreprocessor,* | -Xclang,*) ;;
    *,-fopenmp) echo "clang: error: unsupported option '-fopenmp'" >&2; exit 1 ;;
    *,--version | *,-v | *,-###) asks_version=yes ;;
    esac
    previous=$argument
done
set -- %s -Qunused-arguments -D__apple_build_version__=16000026 "$@"
[ "$asks_version" ] || exec "$@"
rename='s/^.*clang version [0-9.]*.*/Apple clang version 16.0.0 (clang-1600.0.26.6)/'
{ "$@" 2>&1 >&3 | sed "$rename" >&2; } 3>&1 | sed "$rename"
"""


class Darwin:
    """A toolchain in a sandbox. `cc` starts a command that compiles, and `ld` one that links."""

    def __init__(self, box: Sandbox, arch: str, linker: str) -> None:
        self.box, self.arch, self.linker = box, arch, linker
        box.write("sdk/usr/lib/libSystem.tbd", LIB_SYSTEM)
        self.cc = f"clang-16 --target={arch}-apple-macos11 -isysroot sdk"
        if linker == "lld":
            tool("ld64.lld-16")
            self.linker_flags = "-fuse-ld=lld"
        else:
            path = conda_file("ld64_osx-64" if arch == "x86_64" else "ld64_osx-arm64", "bin/*-ld")
            self.linker_flags = f"--ld-path={shlex.quote(str(path))} -mlinker-version=956"
        self.ld = f"{self.cc} {self.linker_flags}"

    def object(self, name: str, source: str) -> None:
        self.box.write(f"{name}.c", source)
        self.box.prepare(f"{self.cc} -c {name}.c -o {name}.o", f"{name}.o")

    def archive(self, path: str, symbol: str) -> None:
        """A static library whose one member defines the function `symbol`."""
        self.object(symbol, f"int {symbol}(void) {{ return 2; }}\n")
        self.box.mkdir(str(Path(path).parent))
        self.box.prepare(f"llvm-ar --format=darwin rcs {path} {symbol}.o", path)

    def dylib(self, name: str) -> None:
        """libNAME.dylib, which defines the function NAME."""
        self.object(name, f"int {name}(void) {{ return 3; }}\n")
        self.box.prepare(f"{self.ld} -shared {name}.o -o lib{name}.dylib", f"lib{name}.dylib")

    def header(self, path: str) -> list[str]:
        """The words of the Mach-O header: architecture, file type and flags."""
        return self._cctool("otool", "-hv", path).splitlines()[-1].split()

    def defined(self, path: str) -> set[str]:
        return set(self._cctool("nm", "-jU", path).split())

    def exported(self, path: str) -> set[str]:
        return set(self._cctool("nm", "-gjU", path).split())

    def libraries(self, path: str) -> list[str]:
        """The file names of the libraries that are loaded, apart from libSystem."""
        names = [Path(name).name for name in self.load_commands(path, "LC_LOAD_DYLIB")]
        return [name for name in names if not name.startswith("libSystem")]

    def load_commands(self, path: str, command: str) -> list[str]:
        """The name or path in each load command of a kind."""
        pattern = rf"cmd {command}\n.*\n +(?:name|path) (.*) \(offset"
        return re.findall(pattern, self._cctool("otool", "-l", path))

    def _cctool(self, name: str, *arguments: str) -> str:
        program = conda_file("cctools_osx-64", f"bin/*-darwin*-{name}")
        return self.box.succeed([program, *arguments])
