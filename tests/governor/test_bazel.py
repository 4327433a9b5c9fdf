"""Bazel's own actions, each in its sandbox."""

from itertools import pairwise

import pytest

from bazel.runner import VERSIONS, Bazel, private_sandbox, processes, read_log

SOURCES = [f"{name}.cc" for name in "abcd"]
# The log's times take in the moments before admission and after leaving.
SLACK_MS = 300


@pytest.mark.long
@pytest.mark.parametrize("version", VERSIONS)
def test_sandboxed_actions_take_turns(version: str) -> None:
    with private_sandbox() as box, Bazel(box, version, "project") as bazel:
        bazel.write({name: f"#include <regex>\nint {name[0]};\n" for name in SOURCES})
        library = f'cc_library(name = "all_four", srcs = {SOURCES}, linkstatic = True)\n'
        bazel.write({"WORKSPACE": "", "BUILD": library})
        log = box.cache / "calls.jsonl"
        bazel.init(env={"CCSHIM_MEMORY": "1M", "CCSHIM_LOG": str(log)})
        said = bazel.build("--jobs=4", "--local_cpu_resources=4", "//:all_four")
        assert set(processes(said)) == {"linux-sandbox"}
        calls = [call for call in read_log(log) if call["source"] in SOURCES]

    assert len(calls) == len(SOURCES)
    assert sum(call["waited_ms"] > 0 for call in calls) >= 2
    runs = sorted((c["time_ms"] - c["duration_ms"] + c["waited_ms"], c["time_ms"]) for c in calls)
    assert all(start > end - SLACK_MS for (_, end), (start, _) in pairwise(runs)), runs


@pytest.mark.long
@pytest.mark.parametrize("version", VERSIONS)
def test_sandboxed_actions_that_outgrow_a_guess_are_restarted(version: str) -> None:
    with private_sandbox() as box, Bazel(box, version, "project") as bazel:
        text = '#include <regex>\nbool {}() {{ return std::regex_match("a", std::regex("a")); }}\n'
        bazel.write({name: text.format(name[0]) for name in SOURCES} | {"small.cc": "int s;\n"})
        rule = 'cc_library(name = "{}", srcs = {}, linkstatic = True)\n'
        rules = rule.format("small", ["small.cc"]) + rule.format("all_four", SOURCES)
        bazel.write({"WORKSPACE": "", "BUILD": rules})
        log = box.cache / "calls.jsonl"
        bazel.init(env={"CCSHIM_MEMORY": "300M", "CCSHIM_LOG": str(log)})
        bazel.build("//:small")
        said = bazel.build("--jobs=4", "--local_cpu_resources=4", "//:all_four")
        assert set(processes(said)) == {"linux-sandbox"}
        calls = [call for call in read_log(log) if call["source"] in SOURCES]

    assert [call["outcome"] for call in calls] == ["miss"] * len(SOURCES)
    assert sum(call["restarts"] for call in calls) > 0
