"""Ways for a.c to include a named pipe, which holds the definition of `piped`."""

import os
from dataclasses import dataclass, field

from support.sandbox import Sandbox

QUOTE = "#define TEXT(x) #x\n#define QUOTE(x) TEXT(x)\n"


@dataclass(frozen=True)
class Inclusion:
    pipe: str
    source: str
    flags: str = ""
    headers: dict[str, str] = field(default_factory=dict)

    def check(self, box: Sandbox) -> None:
        """The pipe is written once, so a second reader would wait for ever."""
        for name, text in {"a.c": self.source, **self.headers}.items():
            box.write(name, text)
        (box.work / self.pipe).parent.mkdir(parents=True, exist_ok=True)
        os.mkfifo(box.work / self.pipe)
        box.start(["sh", "-c", 'echo "int piped;" >"$0"', self.pipe])
        box.compile(f"gcc {self.flags} -c a.c", timeout=20)
        assert "piped" in box.prepare("nm a.o")


INCLUSIONS = {
    "plain": Inclusion("pipe", '#include "pipe"\n'),
    "nested": Inclusion(
        "inc/sub/pipe",
        "#include <sub/b.h>\n",
        "-Iinc",
        {"inc/sub/b.h": '# /**/ include \\\n"pipe"'},
    ),
    "by a macro": Inclusion("sub/pipe", "#include NAME\n", "'-DNAME=\"sub/pipe\"'"),
    "from parts": Inclusion("sub/pipe", f"{QUOTE}#include QUOTE(DIR/pipe)\n", "-DDIR=sub"),
    "pasted": Inclusion("pipe", f"{QUOTE}#define P(x) x##pe\n#include QUOTE(P(pi))\n"),
    "by the system's header": Inclusion("own/errno.h", "#include <sys/errno.h>\n", "-Iown"),
}
