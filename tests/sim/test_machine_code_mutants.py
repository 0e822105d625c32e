import json
from pathlib import Path

from tests.support.commands import run_python

SCRIPT = Path(__file__).parents[2] / "scripts" / "mutate_machine_code.py"
ARGUMENTS = ("--target", "gfx942", "--cases", "0", "--fuzz", "2", "--litmus", "8", "--count", "40", "--json")


def test_seeded_campaign_catches_mutants_of_each_kind_and_reports_each_miss():
    result = run_python(str(SCRIPT), *ARGUMENTS)
    counts_by_kind = json.loads(result.stdout)["gfx942"]
    sampled_counts = [counts for counts in counts_by_kind.values() if counts]
    assert "excluded" not in result.stderr
    assert sum(sum(counts.values()) for counts in sampled_counts) == 40
    assert [bool(counts.get("caught")) for counts in sampled_counts] == [True] * 4
    assert result.stderr.count("missed: ") == sum(counts.get("missed", 0) for counts in sampled_counts)
