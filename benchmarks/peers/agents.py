"""A model with a tool, beside Inspect AI. Alone: `python -m benchmarks.peers.agents [TESTS [PYTHON_WITH_INSPECT]]`."""

import json
import sys
from pathlib import Path

from benchmarks.harness import BRANCHMARK, HERE, endpoint, print_header, print_row, scratch, timed, write_tests
from benchmarks.peers.tools import PYTHON

TESTS, CALLS, CONCURRENCY = 1000, 10, 64  # the endpoint's model `agent` calls the tool nine times, and then answers
ARGUMENTS = {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]}
CONFIG = {
    "tests": "tests.csv",
    "model": "agent",
    "metrics": ["contains"],
    "concurrency": CONCURRENCY,
    "tools": [{"name": "look_up", "description": "Reads a page of the order's history.", "parameters": ARGUMENTS}],
    "tool_results": {"look_up": "The parcel has left the depot."},
}
FROM_PYTHON = '''
import sys
import branchmark

async def look_up(page: int) -> str:
    """Reads a page of the order's history."""
    return "The parcel has left the depot."

tests, url, concurrency = sys.argv[1:]
options = {"model": "agent", "metrics": ["contains"], "concurrency": int(concurrency)}
print(branchmark.evaluate(url, tests, tools=[look_up], **options).passed)
'''


def compare(count: int = TESTS, python: Path = PYTHON) -> None:
    print_header("work", "tool", "time", "against Branchmark", "memory")
    ours = None
    for name in ("Branchmark", "Branchmark, a Python tool", "Inspect AI"):
        with scratch() as folder, endpoint() as server:
            arguments = [write_tests(folder / "tests.csv", count), server.url, CONCURRENCY]
            (folder / "eval.yaml").write_text(json.dumps(CONFIG | {"endpoint": {"url": server.url}}))
            (folder / "run.py").write_text(FROM_PYTHON)
            command = {
                "Branchmark": [BRANCHMARK, "run", "-c", "eval.yaml", "--json"],
                "Inspect AI": [python, "-P", HERE / "peers" / "with_inspect_agent.py", *arguments],
            }.get(name, [sys.executable, "run.py", *arguments])
            timing = timed(command, folder, {"XDG_DATA_HOME": str(folder)})
            answered = server.stats()["answered"]
        passed = json.loads(timing.output)["passed"] if name == "Branchmark" else int(timing.output.split()[-1])
        if (passed, answered) != (count, count * CALLS):
            raise SystemExit(f"{name} passed {passed} of {count} tests, with {answered} answers.")
        work = "" if ours else f"{count:,} tests of {CALLS} model calls, {CONCURRENCY} at once"
        ours = ours or timing.seconds
        figures = (f"{timing.seconds:.2f} s", f"{timing.seconds / ours:.1f}×", f"{timing.megabytes:.0f} MB")
        print_row((work, name, *figures))


if __name__ == "__main__":
    compare(*(read(given) for read, given in zip((int, Path), sys.argv[1:], strict=False)))
