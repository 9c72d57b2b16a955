import functools
import os
import subprocess
import sys
import textwrap

import pytest

import meniscus


@functools.cache
def why_missing(backend):
    try:
        device = meniscus.Scene.builtin("argon").check(backend=backend).device
    except meniscus.BackendError as error:
        return str(error).splitlines()[0]
    return "the software adapter is too slow" if "llvmpipe" in device else None


def require(backend):
    if cause := why_missing(backend):
        pytest.skip(cause)
    return backend


@pytest.fixture(params=["cpu", "cuda", "wgpu"])
def backend(request):
    return require(request.param)


@pytest.fixture(params=["cpu", "cuda"])
def full_backend(request):
    """A back end that has bonds and charges."""
    return require(request.param)


@pytest.fixture
def cuda():
    return require("cuda")


@pytest.fixture
def graphics():
    try:
        meniscus.Scene.builtin("argon").picture(size=(16, 16))
    except meniscus.BackendError as error:
        if os.environ.get("MENISCUS_NEEDS_GRAPHICS"):
            raise
        pytest.skip(str(error).splitlines()[0])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def melt(cells=5, steps=200, **keys):
    scene = meniscus.Scene.builtin("melt")
    for key, value in {"fill.0.cells": [cells] * 3, "stage.0.steps": steps, **keys}.items():
        scene.set(key, value)
    return scene


def tank(**keys):
    return meniscus.Scene.from_dict(
        {
            "box": {"size": [0.6, 0.5]},
            "fluid": {"spacing": 0.025},
            "fill": [{"region": {"box": {"min": [0, 0], "max": [0.6, 0.25]}}}],
            "gauge": {"level": {"height": 0.3}},
            "stage": [{"duration": 0.3}],
            **keys,
        }
    )


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "meniscus", *map(str, arguments)], capture_output=True, text=True, check=False
    )


def start_script(source, *arguments, **options):
    """Starts Python on a script that can use `meniscus` and `melt`."""
    start = (
        f"import signal, sys; sys.path.append({os.path.dirname(__file__)!r})\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a job in the background ignores it
        "import meniscus\nfrom conftest import melt\n"
    )
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, "-c", start + textwrap.dedent(source), *arguments], **options)


def finish_script(process, status=0):
    """Its standard output and standard error. A script that hangs fails the test."""
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == status, errors
    return output, errors
