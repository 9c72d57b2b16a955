//! The real window, on a virtual X display, driven by synthetic mouse events.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::fluid::{tank, water};
use crate::rig::{Rig, TestDir};
use crate::{Test, named};

pub const TESTS: [Test; 2] =
    named![a_drag_lifts_the_surface_and_sends_a_wave, a_drag_along_the_surface_leaves_a_wake];

pub fn missing_program() -> Option<String> {
    let is_missing = |name: &&str| Command::new(name).arg("-help").output().is_err();
    ["Xvfb", "xdotool"].into_iter().find(is_missing).map(|name| format!("{name} is not installed"))
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn wait_for<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(180), "no sign of {what}");
        std::thread::sleep(Duration::from_millis(150));
    }
}

/// Presses on a pond's surface, moves the mouse by each of the `moves` in pixels, and releases it. Returns the time of
/// the press, and rows with the time and how far the drag has moved the surface at each gauge.
fn drag(rig: &Rig, moves: &[[i32; 2]]) -> (f64, Vec<Vec<f64>>) {
    let dir = TestDir::new();
    let overrides = [
        &*water(0.25, 3),
        "fluid.preset=interactive",
        "gauge={ here.height = [0.3, 0.25], far.height = [1.5, 0.25], beside.height = [0.55, 0.08] }",
        // A solid out of the way, since a ray is traced differently where there is one.
        "solid=[{ shape.box = { min = [1.4, 0.3, 0.6], max = [1.5, 0.4, 0.7] } }]",
        "view={ target = [0.3, 0.25, 0.25], real_time = false }",
        "output.every=0.02",
    ];
    dir.write("pond.toml", tank("[1.6, 0.5, 0.8]", 0.05, &overrides).to_string());
    // Otherwise the server resets whenever its last client leaves, and refuses a viewer that connects just
    // then.
    let screen = ["-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-noreset"];
    let mut server = Running(Command::new("Xvfb").args(screen).stdout(Stdio::piped()).spawn().unwrap());
    let mut number = String::new();
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut number).unwrap();
    let display = format!(":{}", number.trim());
    let mut program = dir.program(&["view", "pond.toml", "--backend", rig.backend.name(), "--threads", "1"]);
    let _viewer = Running(program.env("DISPLAY", &display).env_remove("WAYLAND_DISPLAY").spawn().unwrap());
    let xdotool = |words: &str| {
        let output =
            Command::new("xdotool").args(words.split(' ')).env("DISPLAY", &display).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_string())
    };
    let window = wait_for("the window", || xdotool("search --onlyvisible --name ^pond"));
    xdotool(&format!("windowfocus --sync {window}")).unwrap();

    // Saving a recording tells how far the run has come, however slow the machine is.
    let mut saved = 0;
    let mut run_until = |time: f64| {
        wait_for("time passing", || {
            saved += 1;
            xdotool("key s").unwrap();
            let name = format!("recordings/pond-{saved}.toml");
            let end = wait_for("a recording", || {
                let script = std::fs::read_to_string(dir.path(&name))
                    .ok()?
                    .parse::<toml::Table>()
                    .ok()?
                    .remove("script")?;
                script["end"].as_float().or(Some(0.0))
            });
            (end >= time).then_some((end, name))
        })
    };
    // The middle of the picture, where the camera's target is.
    let pressed = run_until(0.2).0;
    xdotool(&format!("mousemove --window {window} 776 381 mousedown 1")).unwrap();
    let mut now = run_until(pressed).0;
    for [x, y] in moves {
        xdotool(&format!("mousemove_relative -- {x} {y} sleep 0.1")).unwrap();
        now = run_until(now).0;
    }
    let released = run_until(now + 0.5).0;
    xdotool("mouseup 1").unwrap();
    let recording = run_until(released + 1.8).1;
    assert!(["grab", "move_to", "release"].iter().all(|event| dir.read(&recording).contains(event)));

    dir.run(rig, &recording, "replay", &[]).expect_status(0);
    let mut rows = dir.table("replay/gauges.csv");
    // A pond this coarse settles by up to 4 mm when it is left alone.
    let duration = format!("stage.0.duration={}", rows.last().unwrap()[0]);
    dir.run(rig, "pond.toml", "alone", &[&duration]).expect_status(0);
    let alone = dir.table("alone/gauges.csv");
    rows.truncate(alone.len());
    for (row, alone) in rows.iter_mut().zip(&alone) {
        row.iter_mut().zip(alone).skip(1).for_each(|(height, level)| *height -= level);
    }
    (pressed, rows)
}

fn a_drag_along_the_surface_leaves_a_wake(rig: &Rig) {
    let (_, rows) = drag(rig, &[[60, 8]; 3]);
    let changes = |column: usize| rows.iter().map(move |row| row[column]);
    // The gauge is beside the tool's path, which the wake passes as a crest and a trough.
    let [trough, crest] = [changes(3).fold(0.0, f64::min), changes(3).fold(0.0, f64::max)];
    assert!(trough < -0.005 && crest > 0.005, "the surface has moved from {trough} to {crest} m");
    assert!(changes(1).fold(0.0, f64::max) < 0.1, "the tool has lifted the water");
}

fn a_drag_lifts_the_surface_and_sends_a_wave(rig: &Rig) {
    let (pressed, rows) = drag(rig, &[[0, -25]; 2]);
    let rose = rows.iter().find(|row| row[1] > 0.03).expect("the surface rises under the cursor");
    let arrived = rows.iter().find(|row| row[2].abs() > 0.004).expect("a wave arrives");
    // No wave is faster than √(gH), at which 1.2 m take 0.77 s.
    assert!(
        arrived[0] > pressed + 0.5 && arrived[0] > rose[0],
        "pressed at {pressed}: {rose:?}, {arrived:?}"
    );
}
