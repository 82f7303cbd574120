import pkgutil
import shutil

import pytest

from bench import pages, suites
from bench.tables import Speedup, Table

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "docs").mkdir()
    for page in pages.PERFORMANCE, pages.README:
        shutil.copy(pages.ROOT / page, tmp_path / page)
    return tmp_path


def read(root):
    return [(root / page).read_text() for page in (pages.PERFORMANCE, pages.README)]


def write(root, commit, milliseconds, names=SUITES):
    results = {name: [Table(f"About {name}.", "Case", "ms", "Slow", "Near", "Absent")] for name in names}
    for suite, case in pages.HEADLINES.values():
        results[suite][0].add(case, milliseconds, Speedup(10), Speedup(0.9), "")
    pages.write({"CPU": "a CPU", "Commit": commit}, results, root)


def test_a_run_replaces_all_of_the_last_and_keeps_the_prose(root):
    write(root, "first-commit", "111.111")
    first = read(root)
    write(root, "second-commit", "222.222")
    for before, after in zip(first, read(root), strict=True):
        assert "first-commit" in before
        assert "111.111" in before
        assert after == before.replace("first-commit", "second-commit").replace("111.111", "222.222")
    assert "## Method" in first[0]


def test_the_readme_names_the_fastest_peer(root):
    write(root, "commit", "5")
    assert "| Dense attention | 5 | Near | 0.90x |" in read(root)[1]


def test_part_of_a_run_writes_nothing(root):
    before = read(root)
    with pytest.raises(ValueError, match="has the regions"):
        write(root, "commit", "5", [name for name in SUITES if name != "paged"])
    assert read(root) == before
