"""A run with repeats that schema 0001 stored."""

import branchmark
from tests.storage.test_released import released  # noqa: F401

# The run passed its three selection tests. A second repeat fails the first, and is an error in the second.
REPEATED = """
CREATE TEMP TABLE again AS SELECT * FROM result WHERE run_id = (SELECT id FROM run WHERE name = 'add');
UPDATE again SET repeat = 1, verdict = CASE position WHEN 0 THEN 'fail' WHEN 1 THEN 'error' ELSE verdict END;
INSERT INTO result SELECT * FROM again;
UPDATE run SET total = 2 * total WHERE name = 'add';
"""


def test_it_gets_pass_k(released):  # noqa: F811
    released(REPEATED)
    run = branchmark.get_run("add")
    assert (run.pass_all_k, run.pass_at_k) == ([2.5 / 3, 0.5], [2.5 / 3, 1])
    assert branchmark.get_run("guess").pass_at_k == []
