import base64
import os
from pathlib import Path

import pytest
from conftest import command, melt, tank
from numpy.testing import assert_array_equal

import meniscus
from meniscus import InputError, Simulation

pytestmark = pytest.mark.usefixtures("graphics")
SIZE = (160, 100)


def rendered(target, *arguments):
    outcome = command("render", target, "--out", "a.png", "--force", "--size", "160x100", *arguments)
    assert outcome.returncode == 0, outcome.stderr
    return Path("a.png").read_bytes()


@pytest.mark.parametrize("make", [melt, tank])
def test_a_picture_is_that_of_the_command_and_changes_nothing(backend, make):
    make().save("scene.toml")
    simulation, unseen = Simulation(make(), backend), Simulation(make(), backend)
    first = simulation.picture(size=SIZE, color="speed")
    simulation.advance_to(0.1)
    expected = rendered("scene.toml", "--at", "0.1", "--backend", backend, "--set", "view.color=speed")
    assert first.png != simulation.picture(size=SIZE, color="speed").png == expected
    assert simulation.picture(size=SIZE).png != expected
    simulation.advance()
    unseen.advance()
    assert_array_equal(simulation.snapshot().positions, unseen.snapshot().positions)


def test_scenes_and_runs_have_pictures():
    assert meniscus.Scene.builtin("argon").picture(size=SIZE).png == rendered("argon", "--at", "0")
    run = meniscus.run(melt(**{"output.trajectory_every": 100}), "run")
    assert run.picture(1, size=SIZE, zoom=2).png == rendered("run", "--at", "0.5", "--set", "view.zoom=2")


def test_mistakes_are_refused_and_no_file_is_replaced():
    simulation = Simulation(melt())
    for arguments, phrase in [({"colour": "sped"}, "colo"), ({"color": "dye"}, "speed"), ({"size": (0, 9)}, "from 16")]:
        with pytest.raises(InputError, match=phrase):
            simulation.picture(**arguments)
    picture = simulation.picture(size=SIZE)
    Path("mine.png").write_text("mine")
    with pytest.raises(InputError, match="force=True"):
        picture.save("mine.png")
    assert Path("mine.png").read_text() == "mine"
    picture.save("mine.png", force=True)
    assert Path("mine.png").read_bytes() == picture.png


def test_a_notebook_shows_pictures_and_progress():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    cells = [
        "import meniscus, threading\nscene = meniscus.Scene.builtin('argon')\nscene.picture(size=(160, 100))",
        "scene.set('stage.1.duration', '1 ms')\nsimulation = meniscus.Simulation(scene)",
        "threading.Timer(1.6, simulation.close).start()\nsimulation.advance()",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    client = nbclient.NotebookClient(notebook, timeout=120, allow_errors=True)
    shown, process = [], client.process_message
    client.process_message = lambda message, *rest: (shown.append(message["content"]), process(message, *rest))[1]
    client.execute(cwd=os.getcwd())
    assert base64.b64decode(notebook.cells[0].outputs[-1].data["image/png"]) == rendered("argon", "--at", "0")
    assert any("<progress" in content.get("data", {}).get("text/html", "") for content in shown)
