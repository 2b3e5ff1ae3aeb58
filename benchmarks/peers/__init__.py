"""Branchmark beside promptfoo, Inspect AI and pydantic-evals: whole processes, on the same work."""

import math
import shlex
import subprocess
import sys
from dataclasses import dataclass
from statistics import median_low

from benchmarks.harness import endpoint, print_header, print_row, scratch, write_tests
from benchmarks.peers.tools import TOOLS, install, versions

REPEAT_UNDER_SECONDS = 12  # a shorter run is made five times, and the median counts


@dataclass(frozen=True)
class Work:
    tests: int
    concurrency: int
    latency: float = 0
    rate: float = 0
    without: tuple[str, ...] = ()

    @property
    def fastest(self) -> float:
        """The seconds that the endpoint needs, whatever the client."""
        waves = math.ceil(self.tests / self.concurrency) * self.latency
        return max(waves, (self.tests - self.rate) / self.rate + self.latency if self.rate else 0)

    def __str__(self) -> str:
        parts = [f"{self.tests:,} test{'s' * (self.tests > 1)}", f"{self.latency * 1000:.0f} ms"]
        return ", ".join([*parts, f"{self.concurrency} at once", *[f"undeclared {self.rate:.0f}/s"] * bool(self.rate)])


WORK = (
    Work(1, 1),
    Work(2000, 64),
    Work(10_000, 64, without=("Inspect AI",)),  # it would take five minutes
    Work(10_000, 128, latency=0.2, without=("Inspect AI", "promptfoo")),
    Work(400, 64, latency=0.2, rate=20, without=("pydantic-evals",)),  # it has no retries of its own
)


def run(quick: bool) -> None:
    """promptfoo reports home even with telemetry off, so the tools run in a network that has only loopback."""
    install()
    inside = shlex.join([sys.executable, "-c", f"from benchmarks.peers import compare; compare({quick})"])
    subprocess.run(["unshare", "--net", "--map-root-user", "sh", "-c", f"ip link set lo up && {inside}"], check=True)


def compare(quick: bool) -> None:
    print(versions() + "\n")
    print_header("work", "tool", "time", "against Branchmark", "memory", "of the endpoint's limit", "refused")
    for work in WORK:
        ours = None
        for name in TOOLS:
            if name in work.without or (quick and name in ("promptfoo", "Inspect AI")):
                continue
            tries = [_once(work, name)]
            tries += [_once(work, name) for _ in range(4 * (tries[0][0] < REPEAT_UNDER_SECONDS))]
            seconds, megabytes, busy, refused = median_low(tries)
            ours = ours or seconds
            share = f"{work.fastest / seconds:.1%} ({work.fastest / busy:.1%} while calling)" if work.latency else ""
            figures = (f"{seconds:.2f} s", f"{seconds / ours:.1f}×", f"{megabytes:.0f} MB", share)
            print_row((work if name == "Branchmark" else "", name, *figures, refused if work.rate else ""))
    from benchmarks.peers import agents  # not at the top, as it also runs as a program

    print()
    agents.compare(50 if quick else agents.TESTS)


def _once(work: Work, name: str) -> tuple[float, float, float, float]:
    with scratch() as folder, endpoint(work.latency, work.rate) as server:
        timing, passed = TOOLS[name](write_tests(folder / "tests.csv", work.tests), server.url, work.concurrency)
        stats = server.stats()
    if passed != work.tests or stats["answered"] < work.tests:
        raise SystemExit(f"{name} passed {passed} of {work.tests} tests, with {stats['answered']} answers.")
    return timing.seconds, timing.megabytes, stats["busy"], stats["refused"]
