"""Threads, signals, forks and memory."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import finish_script, melt, start_script
from numpy.testing import assert_array_equal

import meniscus
from meniscus import Simulation

on_unix = pytest.mark.skipif(os.name != "posix", reason="it needs signals, fork or a pseudo-terminal")


def test_two_threads_take_turns_at_one_simulation(backend):
    shared, alone = Simulation(melt(steps=400), backend), Simulation(melt(steps=400), backend)
    expected = {}
    while not alone.is_finished:
        alone.advance(1)
        expected[alone.step] = alone.snapshot()

    def work(_):
        frames = [(shared.advance(4), shared.snapshot())[1] for _ in range(5)]
        for frame in frames:
            assert_array_equal(frame.positions, expected[frame.step].positions)
            assert_array_equal(frame.velocities, expected[frame.step].velocities)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(20)))
    assert shared.step == 400


def test_another_thread_watches_and_closes_a_stepping_simulation(backend):
    """The steps have no end, so this would hang if they held the GIL or the simulation."""
    simulation = Simulation(melt(steps=10**12), backend)
    with ThreadPoolExecutor(1) as pool:
        stepping = pool.submit(simulation.advance)
        seen = set()
        while len(seen) < 4:
            seen.add(simulation.measure().step)
            threading.Event().wait(0.05)
        simulation.close()
        with pytest.raises(meniscus.Error, match="closed"):
            stepping.result()


@on_unix
def test_ctrl_c_stops_the_steps_and_the_simulation_goes_on_with_the_same_bits(backend):
    script = """
        import os, signal, threading
        simulation, other = (meniscus.Simulation(melt(steps=10**12), sys.argv[1]) for _ in range(2))
        simulation.advance(1)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            simulation.advance()
        except KeyboardInterrupt:
            simulation.advance(10)
        other.advance(simulation.step)
        print(simulation.step > 11, (other.snapshot().positions == simulation.snapshot().positions).all())
    """
    assert finish_script(start_script(script, backend))[0] == "True True\n"


def wait_for_rows(process, path):
    while not (os.path.exists(path) and os.path.getsize(path) > 200):
        assert process.poll() is None, process.communicate()[1]
        threading.Event().wait(0.05)


@on_unix
@pytest.mark.parametrize(("name", "status"), [("SIGINT", -signal.SIGINT), ("SIGTERM", 75)])
def test_a_signal_stops_a_run_with_a_checkpoint(name, status):
    process = start_script("meniscus.run(melt(steps=10**12), 'run')")
    wait_for_rows(process, "run/thermo.csv")
    process.send_signal(getattr(signal, name))
    assert "To continue: meniscus.resume(" in finish_script(process, status)[1]
    run = meniscus.Run("run")
    assert run.status == "stopped"
    steps = run.summary["steps"] + 10
    resumed = meniscus.resume(run, set={"stage.0.steps": steps})
    whole = meniscus.run(melt(steps=steps), backend=run.summary["backend"])
    assert_array_equal(resumed.final.positions, whole.final.positions)


@on_unix
def test_ctrl_c_stops_the_command_with_a_checkpoint():
    script = "from meniscus.__main__ import main; sys.exit(main())"
    process = start_script(script, "run", "argon", "--out", "run", "--set", "stage.1.duration=1 ms")
    wait_for_rows(process, "run/thermo.csv")
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in finish_script(process, 75)[1]
    assert meniscus.Run("run").status == "stopped"


@on_unix
def test_a_forked_process_gets_an_exception_or_the_right_result(backend):
    script = """
        import gc, multiprocessing, threading, warnings
        import numpy as np
        warnings.simplefilter("ignore")

        def stepped(scene, backend):
            simulation = meniscus.Simulation(scene, backend)
            simulation.advance(20)
            simulation.restore(simulation.save())
            return simulation.snapshot().velocities

        def child(_):
            global parent
            try:
                parent.advance(1)
            except meniscus.Error as error:
                assert "forked" in str(error)
            else:
                raise AssertionError("it stepped")
            del parent
            gc.collect()
            assert (frame.velocities == velocities).all()
            assert (stepped(scene, "cpu") == on_cpu).all()
            assert np.allclose(stepped(scene, "auto"), on_cpu, atol=1e-3)
            if sys.argv[1] != "cpu":
                try:
                    stepped(scene, sys.argv[1])
                except meniscus.BackendError as error:
                    assert "forked" in str(error)
                else:
                    raise AssertionError("it used the GPU")
            assert (meniscus.run(water, backend="cpu").final.positions == run.final.positions).all()
            return all((own.positions == positions).all() for own, positions in zip(run.frames, stored))

        scene = melt(steps=10**9)
        water = meniscus.Scene.builtin("water")
        water.set("stage", [{"minimize": True, "steps": 20}, {"steps": 20, "dt": "1 fs"}])
        water.set("output", {"trajectory": "t.xtc", "trajectory_every": 2, "final": "final.gro"})
        run = meniscus.run(water, backend="cpu")
        stored = [own.positions for own in run.frames]
        on_cpu = stepped(scene, "cpu")
        parent = meniscus.Simulation(scene, sys.argv[1])
        velocities, frame = parent.snapshot().velocities, parent.snapshot()
        busy = meniscus.Simulation(scene, sys.argv[1])
        stepping = threading.Thread(target=lambda: [busy.advance(5) for _ in iter(lambda: done, True)])
        done = False
        stepping.start()
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            done = True
            print(pool.map(child, range(2), 1), parent.advance(5))
        stepping.join()
    """
    assert finish_script(start_script(script, backend))[0] == "[True, True] 5\n"


@on_unix
def test_a_forked_process_cannot_draw_after_its_parent_has(graphics):
    script = """
        import os
        melt().picture(size=(32, 32))
        if os.fork() == 0:
            try:
                melt().picture(size=(32, 32))
            except meniscus.BackendError as error:
                print(error, flush=True)
            sys.exit()
        print(os.wait()[1])
    """
    output = finish_script(start_script(script))[0]
    assert "forked" in output and output.endswith("\n0\n")


@on_unix
def test_a_long_call_shows_its_progress_in_a_terminal_and_not_in_a_log():
    script = """
        import threading
        simulation = meniscus.Simulation(melt(steps=10**12))
        threading.Timer(1.6, simulation.close).start()
        try:
            simulation.advance()
        except meniscus.Error:
            pass
    """
    reader, terminal = os.openpty()
    finish_script(start_script(script, stderr=terminal))
    os.close(terminal)
    shown = os.read(reader, 10_000).decode()
    os.close(reader)
    assert "of 1,000,000,000,000" in shown and "\n" not in shown
    assert finish_script(start_script(script))[1] == ""


def used_megabytes():
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split()))


def test_a_dropped_simulation_gives_its_gpu_memory_back_even_if_its_frames_remain(cuda):
    keeps_the_gpu_open = Simulation(melt(), cuda)
    frames, after = [], []
    for _ in range(3):
        before = used_megabytes()
        simulation = Simulation(melt(cells=80), cuda)
        simulation.advance(10)
        frames.append(simulation.snapshot())
        assert len(frames[-1].positions) == 2_048_000 and used_megabytes() > before + 300
        del simulation
        after.append(used_megabytes() - before)
    # The first simulation of a size leaves its compiled kernels.
    assert after[0] < 50 and max(after[1:]) <= 2
    assert frames[0].forces.any() and keeps_the_gpu_open.advance(1)


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="it counts threads in /proc")
def test_a_dropped_or_refused_simulation_leaves_no_threads():
    script = """
        import gc, os, time
        gc.disable()
        def work():
            meniscus.Simulation(melt(), "cpu", threads=4).snapshot().positions
            try:
                meniscus.Simulation(melt(box={"size": 1}), "cpu", threads=4)
            except meniscus.InputError:
                pass
        work()
        before = len(os.listdir("/proc/self/task"))
        for _ in range(20):
            work()
        while len(os.listdir("/proc/self/task")) > before:
            time.sleep(0.05)
        print("none left")
    """
    assert finish_script(start_script(script))[0] == "none left\n"
