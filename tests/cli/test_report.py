"""`ccshim report`: what the page says, that users' text stays text, and how it is saved."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any

import pytest

from cli.history import REMOTE_HIT, REMOTE_RUN, append, record
from support.machine import shell, tool
from support.rules import configure
from support.sandbox import Sandbox
from support.sources import BROKEN, INCLUDES_V, PLAIN

OWN_TAGS = set(
    "html head meta title style body main h1 h2 h3 p span b i small code dl dt dd div section "
    "details summary svg g line text rect ul li table thead tbody tr th td footer".split()
)
OWN_ATTRIBUTES = set(
    "lang charset http-equiv content name class style open role aria-label colspan title "
    "x y x1 x2 y2 dx dy width height".split()
)
HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;<script>document.title=1</script>%s"


@dataclass
class Node:
    tag: str
    attributes: dict[str, Any]
    children: list["Node | str"] = field(default_factory=list)

    def all(self, selector: str) -> list["Node"]:
        """The descendants with this tag, or with this `.class`."""
        return [n for n in self.walk() if selector in (n.tag, *(f".{c}" for c in n.classes))]

    def walk(self) -> Iterator["Node"]:
        for child in self.children:
            if isinstance(child, Node):
                yield child
                yield from child.walk()

    @property
    def classes(self) -> list[str]:
        return self.attributes.get("class", "").split()

    @property
    def text(self) -> str:
        return "".join(c if isinstance(c, str) else c.text for c in self.children)


class Parser(HTMLParser):
    """Strict: every element is one of the page's own, and is closed in its turn."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.open = [Node("", {})]
        self.feed(text)
        (self.root,) = self.open

    def handle_starttag(self, tag: str, attributes: list[tuple[str, Any]]) -> None:
        node = Node(tag, dict(attributes))
        assert tag in OWN_TAGS and set(node.attributes) <= OWN_ATTRIBUTES, node
        self.open[-1].children.append(node)
        if tag != "meta":
            self.open.append(node)

    def handle_endtag(self, tag: str) -> None:
        assert self.open.pop().tag == tag

    def handle_data(self, data: str) -> None:
        self.open[-1].children.append(data)


def report(box: Sandbox) -> Node:
    box.succeed([box.program, "report", "page.html"])
    page = Parser(box.read("page.html").decode("utf-8")).root
    assert not re.search(r"url\(|@import", page.all("style")[0].text)
    return page


def figures(page: Node) -> dict[str, str]:
    return {d.all("dt")[0].text: d.all("b")[0].text for d in page.all(".figures")[0].all("div")}


def table(page: Node, name: str) -> dict[str, str]:
    """Of all builds, or of the build that is given."""
    rows = page.all(f".{name}")[-1].all("tr")[1:]
    return {row.all("code")[0].text: row.all("td")[-1].text for row in rows}


def bars(page: Node) -> list[Node]:
    return [rect for rect in page.all("rect") if rect.all("title")]


def build_sizes(page: Node) -> list[int]:
    """Oldest first."""
    summaries = (build.all("summary")[0].all("span")[1].text for build in page.all(".build"))
    return [int(summary.split()[0].replace(",", "")) for summary in summaries][::-1]


def run_of(
    outcome: str, count: int, start_ms: int = 0, stem: str = "f", **more: Any
) -> list[bytes]:
    return [record(outcome, f"{stem}{n}.c", start_ms + 10 * n, **more) for n in range(count)]


def test_empty_history(box: Sandbox) -> None:
    assert "No builds yet" in report(box).text
    assert not box.cache.exists()


@pytest.mark.usefixtures("seccomp")
def test_real_builds(box: Sandbox) -> None:
    configure(
        box, "[rule calm]\nhas = -Werror\ndrop = -Werror\nwhy = Warnings are no errors here\n"
    )
    names = [f"n{number}.c" for number in range(5)]
    for number, name in enumerate(names):
        box.write(name, (INCLUDES_V if number < 3 else PLAIN) + f"int n = {number};\n")
    for value in (1, 2):
        box.define("v.h", value)
        for name in names:
            box.compile(f"gcc -Werror -c {name}")
    box.write("clock.c", "char now[] = __TIME__;\n")
    box.compile("gcc -c clock.c")
    box.write("broken.c", BROKEN)
    box.ccshim("gcc", "-c", "broken.c")
    box.script("crashing-gcc", "kill -SEGV $$")
    box.ccshim("./crashing-gcc", "-c", "n4.c", "-o", "x.o", env={"CCSHIM_FALLBACK": "clang"})

    page, stats = report(box), box.stats()
    assert build_sizes(page) == [5, 8]
    assert (stats["hits"], figures(page)["Hit rate"], figures(page)["Steps"]) == (2, "15.3%", "13")
    for outcome, count in box.counts().items():
        assert sum(outcome in bar.classes for bar in bars(page)) == count
    assert [bar.text.split()[0] for bar in bars(page) if "failed" in bar.classes] == ["broken.c"]
    assert table(page, "headers") == {"v.h": "3"}
    assert table(page, "rules") == {"calm": "10", "fallback-to-clang": "1"}
    assert "Warnings are no errors here" in page.all(".rules")[-1].text
    assert table(page, "bypasses") == {"reads_clock": "1"}
    assert "crashed on n4.c; used clang" in "".join(table(page, "fallbacks"))
    for name in ("slowest", "hungriest"):
        assert set(table(page, name)) == {*names, "clock.c", "broken.c"}


def test_figures_and_rankings(box: Sandbox) -> None:
    append(
        box,
        [
            record("miss", "waits.c", 0, 9000, waited_us=8_000_000, peak_memory=3 << 30),
            record("miss", "slow.c", 0, 5000, peak_memory=50 << 20, culprit="../src/inc/a.h"),
            record("miss", "b.c", 0, 20, cwd="/src/inc", culprit="a.h", extra_counters=REMOTE_RUN),
            record("miss", "edited.c", 0, 30, culprit="edited.c"),
            record("miss", "main.o", 0, 40, output="program", culprit="libx.a"),
            record("hit", "hit.c", 0, 9999, saved_us=60_000_000),
            record("hit", "far.c", 0, saved_us=5_000_000, extra_counters=REMOTE_HIT),
            record("bypass", "new.c", 0, 1, reason=9999),
            record("note", trouble="the upload was refused"),
        ],
    )
    page = report(box)
    assert list(figures(page).values()) == ["25%", "1 min 5 s", "6.1 s", "8"]
    assert list(table(page, "slowest").items())[:3] == [
        ("slow.c", "5.0 s"),
        ("waits.c", "1.0 s"),
        ("program", "40 ms"),
    ]
    assert list(table(page, "hungriest").items()) == [
        ("waits.c", "3.0 GiB"),
        ("slow.c", "50.0 MiB"),
    ]
    assert table(page, "headers") == {"inc/a.h": "2"}
    assert table(page, "troubles") == {"the upload was refused": "1"}
    assert {b.classes[0] for b in bars(page)} == set(
        "hit remote-hit miss remote-run bypass".split()
    )


def test_paths_are_shown_from_the_folder_that_holds_build_and_sources(box: Sandbox) -> None:
    sources = ["../src/a.c", "/home/me/app/lib/b.c", "/opt/c.c"]
    append(box, [record("miss", source, cwd="/home/me/app/build") for source in sources])
    assert set(table(report(box), "slowest")) == {"src/a.c", "lib/b.c", "/opt/c.c"}


def test_timeline_places_steps_by_time_and_concurrency(box: Sandbox) -> None:
    spans = {"a.c": (0, 500), "b.c": (250, 500), "c.c": (500, 500)}
    append(box, [record("miss", name, *span) for name, span in spans.items()])
    a, b, c = (bar.attributes for bar in bars(report(box)))
    assert [bar["x"] for bar in (a, b, c)] == ["0.00%", "25.00%", "50.00%"]
    assert {bar["width"] for bar in (a, b, c)} == {"50.00%"}
    assert a["y"] == c["y"] != b["y"]


def test_short_steps_are_drawn_over_the_long_ones_after_them(box: Sandbox) -> None:
    steps = [record("miss", "x.c", 0, 1, exit_code=1), record("hit", "a.c", 1, 1)]
    append(box, [*steps, record("miss", "b.c", 2, 9000)])
    assert [bar.text.split()[0] for bar in bars(report(box))] == ["b.c", "a.c", "x.c"]


def test_very_long_path_keeps_its_name_and_a_short_row(box: Sandbox) -> None:
    path = "/".join(["é" * 100 + '"'] * 12) + "/last.c"
    box.write(path, PLAIN)
    box.succeed([box.program, "gcc", "-c", path])
    (name,) = report(box).all(".slowest")[0].all("code")
    assert len(name.text) < 200 < len(name.attributes["title"])
    for text in (name.text, name.attributes["title"]):
        assert re.fullmatch(r'[é"/]+\.\.\.[é"/]+last\.c', text)
    assert "last.c: miss" in box.why("last.c")


def test_times_name_their_zone(box: Sandbox) -> None:
    append(box, [record("hit", "a.c")])
    box.env["TZ"] = "EST5"
    assert "2023-11-14 17:13:20 EST" in report(box).text


def sandboxed(first: int) -> list[bytes]:
    folder = "/out/sandbox/linux-sandbox/{}/execroot/main"
    return [
        record("miss", f"lib/f{n % 6}.c", 10 * n, cwd=folder.format(n), culprit="lib/a.h")
        for n in range(first, first + 6)
    ]


HISTORIES = {
    "idle spell": (lambda: run_of("miss", 2) + run_of("miss", 3, 31_000, "g"), [2, 3]),
    "short pause": (lambda: run_of("miss", 2) + run_of("miss", 3, 29_000, "g"), [5]),
    "long step": (
        lambda: [
            *run_of("hit", 2),
            *run_of("hit", 2, 90_000, "g"),
            record("miss", "x.c", 0, 10**5),
        ],
        [5],
    ),
    "rebuild": (lambda: run_of("miss", 6) + run_of("hit", 6, 60), [6, 6]),
    "one command repeated": (lambda: [record("hit", "a.c", 10 * n) for n in range(9)], [9]),
    "configure again": (
        lambda: (
            run_of("miss", 6)
            + [record("hit", "conftest.c", start) for start in (60, 70, 80)]
            + run_of("hit", 6, 90)
        ),
        [6, 9],
    ),
    "zero": (lambda: [*run_of("miss", 2), record("zero"), *run_of("miss", 1, 20, "g")], [2, 1]),
    "clock set back": (lambda: run_of("miss", 2, 10**6) + run_of("miss", 3, 0, "g"), [2, 3]),
    "bazel": (lambda: sandboxed(0) + sandboxed(6), [6, 6]),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_where_builds_start(box: Sandbox, name: str) -> None:
    make, sizes = HISTORIES[name]
    append(box, make())
    assert build_sizes(report(box)) == sizes


def test_a_header_is_the_same_in_every_bazel_sandbox(box: Sandbox) -> None:
    append(box, sandboxed(0))
    assert table(report(box), "headers") == {"lib/a.h": "6"}


def test_large_build_gives_a_small_page_that_counts_every_step(box: Sandbox) -> None:
    outcomes = ["hit", "hit", "miss", "bypass"]
    append(box, (record(outcomes[n % 4], f"f{n}.c", 3 * n, 5 + n * 7 % 400) for n in range(30_000)))
    page = report(box)
    assert build_sizes(page) == [30_000]
    assert len(box.read("page.html")) < 500_000
    started = re.findall(r"^([\d,]+) .* started$", "\n".join(g.text for g in page.all("g")), re.M)
    assert sum(int(count.replace(",", "")) for count in started) == 30_000


def test_wide_build_is_drawn_as_columns_in_proportion(box: Sandbox) -> None:
    append(box, (record("miss" if n % 4 else "bypass", f"f{n}.c", 0, 1000) for n in range(100)))
    column = report(box).all("g")[50]
    assert column.text == "100.0 running at once"
    heights = {rect.classes[0]: float(rect.attributes["height"]) for rect in column.all("rect")}
    assert heights["miss"] == 3 * heights["bypass"]


def test_only_the_latest_builds_are_drawn(box: Sandbox) -> None:
    append(box, (record("miss", f"f{n}.c", 60_000 * n) for n in range(23)))
    page = report(box)
    assert [bar.text.split()[0] for bar in bars(page)] == [f"f{n}.c" for n in range(22, 2, -1)]
    assert figures(page)["Steps"] == "23" and "3 earlier builds" in page.text


def test_history_is_bounded_and_the_counters_are_not(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    for turn in range(20):
        append(box, run_of("hit", 550, 60_000 * turn, why="x" * 2000))
        box.compile("gcc -c a.c")
    assert figures(report(box))["Steps"] == f"{17 * 551:,}"
    assert sum(box.counts().values()) == 20 * 551
    box.succeed([box.program, "trim"], env={"CCSHIM_MAX_SIZE": "256M"})
    assert figures(report(box))["Steps"] == f"{3 * 551:,}"
    assert sum(box.counts().values()) == 20 * 551


def test_damaged_and_absurd_records(box: Sandbox) -> None:
    absurd = record("miss", "", -(10**12), 2**53, cwd="", output="", waited_us=2**64 - 1)
    append(box, [record("hit", "a.c"), record("hit", "cut.c")[:-9], os.urandom(99), absurd])
    assert figures(report(box))["Steps"] == "2"


def write_hostile_history(box: Sandbox) -> None:
    fields = dict.fromkeys(("why", "rules", "fallback", "trouble"), f"</title></svg>{HOSTILE}")
    append(box, [record("bypass", "x.c", cwd=f"/{HOSTILE}", culprit=HOSTILE, **fields)])
    append(box, [record("zero")])
    name = HOSTILE.replace("/", "") + "\udcff\udcc0\udcaf\n\u202eé.c"
    box.write(name, PLAIN)
    box.succeed([box.program, "gcc", "-c", name])


def check_hostile_text(page: Node) -> None:
    name = HOSTILE.replace("/", "") + r"\xff\xc0\xaf\x0a\xe2\x80\xaeé.c"
    newer, older = page.all(".build")
    assert list(table(newer, "slowest")) == [name]
    assert bars(newer)[0].text.startswith(name) and newer.all(".label")[0].text == name
    assert list(table(older, "headers")) == [HOSTILE]
    for topic in ("rules", "fallbacks", "troubles"):
        assert list(table(older, topic)) == [f"</title></svg>{HOSTILE}"]
    assert page.all("title")[0].text == "ccshim: recent builds"


def test_hostile_text_stays_text(box: Sandbox) -> None:
    box.cache = box.root / "<b>cache"
    box.env["CCSHIM_DIR"] = str(box.cache)
    write_hostile_history(box)
    page = report(box)
    check_hostile_text(page)
    assert str(box.cache) in page.all("footer")[0].text


@pytest.mark.slow
def test_chromium_reads_the_page_the_same_way(box: Sandbox) -> None:
    write_hostile_history(box)
    report(box)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
    flags += "--disable-background-networking --disable-component-update --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    profile, address = f"--user-data-dir={box.root}/profile", (box.work / "page.html").as_uri()
    document = box.succeed([tool("chromium"), *flags.split(), profile, address])
    check_hostile_text(Parser(document.encode("latin-1").decode()).root)


@pytest.mark.parametrize(
    ("arguments", "code", "named"),
    [([], 2, "usage"), (["no/page.html"], 1, "No such file"), (["."], 1, "Is a directory")],
)
def test_bad_operands(box: Sandbox, arguments: list[str], code: int, named: str) -> None:
    result = box.ccshim("report", *arguments)
    assert result.exit == code and named in result.stderr
    assert not os.listdir(box.work)


def test_a_source_file_is_not_overwritten(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    assert box.ccshim("report", "a.c").exit == 1
    assert box.read("a.c") == PLAIN.encode()
    assert [box.ccshim("report", "plain").exit for _ in range(2)] == [0, 0]


def test_failed_write_keeps_the_old_page(box: Sandbox) -> None:
    box.write("page.html", "old")
    result = box.ccshim("report", "page.html", via=shell('ulimit -f 1; exec "$@"'))
    assert result.exit == 1 and "page.html: File too large" in result.stderr
    assert os.listdir(box.work) == ["page.html"] and box.read("page.html") == b"old"


def test_unreadable_history_is_an_error(box: Sandbox) -> None:
    append(box, run_of("hit", 1))
    box.drop_privileges()
    box.cache.chmod(0)
    result = box.ccshim("report", "page.html")
    assert result.exit == 1 and "Permission denied" in result.stderr


def test_links_modes_devices_and_pipes_are_kept(box: Sandbox) -> None:
    target = box.write("real.html", "old", 0o604)
    box.symlink("page.html", "real.html")
    report(box)
    assert (box.work / "page.html").is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o604
    device = box.null_device()
    box.succeed([box.program, "report", device])
    assert (box.work / device).is_char_device()
    box.symlink("out", "/dev/fd/1")
    assert box.succeed([box.program, "report", "out"]).endswith("</html>\n")
