"""One seed's history: some commands, each run in every checkout while things change."""

import random
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from generated.builds import Recipe
from generated.calls import Build
from generated.commands import Command
from generated.files import Files, Snapshot
from generated.judge import Judge
from generated.project import Project
from generated.workplaces import Workplaces

COMMANDS = 6
PATH_ROUNDS = 2
BUILD_ROUNDS = 3
REVISITS = 3
UNKNOWN_FLAG = {"gcc": "-fno-ipa-icf-variables", "clang": "-fno-unique-section-names"}


@dataclass(frozen=True)
class Visit:
    build: Build
    user: int
    files: Snapshot
    state: Hashable
    story: str

    def is_like(self, other: "Visit") -> bool:
        return (self.state, self.build.calls) == (other.state, other.build.calls)


def revisit(judge: Judge, files: Files, visits: list[Visit], rng: random.Random) -> None:
    """Goes back to each state in another order, now that the cache has results for all of them.
    The oracles' answers are known, so this costs little."""
    now = files.snapshot()
    latest = {visit.user: visit for visit in visits}
    for _ in range(REVISITS * judge.setup.revisits):
        for visit in rng.sample(visits, len(visits)):
            if latest[visit.user].is_like(visit) and rng.random() < 0.7:
                continue
            latest[visit.user] = visit
            files.restore(visit.files)
            judge.check(visit.build, visit.user, visit.state, f"going back to: {visit.story}")
    files.restore(now)


def play_paths(base: Path, seed: int, judge: Judge) -> Iterator[None]:
    """Single compiles, with every odd way to name a path. Yields after each command."""
    rng, order = random.Random(seed), random.Random(f"order {seed}")
    project = Project(base, rng)
    checkouts, compiler = project.checkouts, judge.setup.compilers[0]
    for _ in range(COMMANDS):
        command = Command(project, compiler, rng.getrandbits(32))
        extra = [UNKNOWN_FLAG[compiler]] * (judge.relocates and order.random() < 0.6)
        features = ["odd paths", *["unknown flag"] * len(extra)]
        visits = []
        judge.start_command()
        project.pull()
        for _ in range(PATH_ROUNDS):
            for checkout in rng.sample(checkouts, len(checkouts)):
                call = command.call(checkout, rng.choice(["a.o"] * 3 + ["other.o"]))
                call = replace(call, argv=[compiler, *extra, *call.argv[1:]])
                build = Build([call], [call.cwd], features=features)
                user, files = checkouts.index(checkout), project.files.snapshot()
                state, story = frozenset(files.items()), "; ".join(project.edits[-3:])
                if judge.check(build, user, state, story) != ["bypass"]:
                    visits.append(Visit(build, user, files, state, story))
                if rng.random() < 0.2:
                    project.edit()
            project.edit()
        revisit(judge, project.files, visits, order)
        yield


def play_builds(base: Path, seed: int, judge: Judge) -> Iterator[None]:
    """Builds of several steps, with every kind of step and toolchain. Yields after each."""
    rng = random.Random(seed)
    places = Workplaces(base, rng)
    for _ in range(COMMANDS):
        places.reset()
        recipe = Recipe(places, judge.setup, rng.getrandbits(32))
        visits = []
        judge.start_command()
        for _ in range(BUILD_ROUNDS):
            for user in rng.sample(range(len(places.all)), len(places.all)):
                build = recipe.build(places.all[user])
                state = places.state(places.all[user], recipe.records_mtimes)
                story = "; ".join(places.changes)
                if set(judge.check(build, user, state, story)) != {"bypass"}:
                    visits.append(Visit(build, user, places.files.snapshot(), state, story))
            places.change(recipe.variables)
        revisit(judge, places.files, visits, rng)
        yield
