"""The package as a whole: its docstrings, its page of the manual, and what it imports."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import meniscus

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "python.md"


def public_members():
    for name in meniscus.__all__:
        item = getattr(meniscus, name)
        yield name, item
        for owner in item.__mro__ if isinstance(item, type) else []:
            for member, value in vars(owner).items() if owner.__module__.startswith("meniscus") else []:
                if not member.startswith("_") and (inspect.isroutine(value) or isinstance(value, property)):
                    yield member, getattr(item, member)


def test_every_public_name_has_a_docstring_and_is_in_the_manual():
    words = set(re.findall(r"\w+", MANUAL.read_text(encoding="utf-8")))
    assert [name for name, item in public_members() if not item.__doc__ or name not in words] == []


@pytest.mark.parametrize("module", ["meniscus", "meniscus._scene", "meniscus._simulation", "meniscus.ase"])
def test_the_examples_in_docstrings_hold(module):
    outcome = doctest.testmod(pytest.importorskip(module))
    assert outcome.attempted > 0 and outcome.failed == 0


@pytest.mark.filterwarnings("ignore::meniscus.SimulationWarning")
def test_the_manuals_code_runs(graphics):
    for package in ("ase", "pandas", "MDAnalysis"):
        pytest.importorskip(package)
    blocks = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    for block in blocks:
        exec(block, names)  # noqa: S102
    assert names["run"].status == "completed"


def imported_by(source):
    script = f"import sys, meniscus\n{source}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_other_packages_are_imported_only_when_they_are_used():
    assert "numpy" not in imported_by("import meniscus.__main__")
    assert not {"ase", "openmm", "MDAnalysis", "pandas", "IPython"} & imported_by("meniscus.Simulation('argon')")


def test_a_missing_package_is_named():
    script = "import sys, meniscus; sys.modules['ase'] = None; meniscus.Simulation('argon').snapshot().to_ase()"
    assert (
        "pip install ase"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False).stderr
    )
