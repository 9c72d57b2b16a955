//! The wall time of the first simulated second of `meniscus run dam-break`, including start-up.
//!
//! `cargo bench --bench dam_break` covers this machine's back ends, and `-- cpu`, `-- cuda` or `-- wgpu` covers one.
//! If `PEER` is a shell command, it runs alternately with the CPU runs, and its last line is shown.

mod common;

use common::{REPEATS, Result, gpu_backends, is_wanted, median, run, show_peer};

/// Overrides for one simulated second, with the experiment's three gauges.
const FIRST_SECOND: [&str; 3] = [
    "stage.0.duration=1",
    "output={ every = 0.01, final = false, checkpoint = false }",
    "gauge={ H2.height = [0.992, 0.5], H4.height = [2.638, 0.5], P1.pressure = [0.8245, 0.4745, 0.021] }",
];

/// Returns the wall time in seconds, and million particle-steps per second.
fn time(backend: &str, overrides: &[&str]) -> Result<(f64, f64)> {
    let summary = run("dam-break", &["--backend", backend], &[&FIRST_SECOND, overrides].concat())?;
    Ok((
        summary["wall"].as_f64().ok_or("no time")?,
        summary["particle_steps_per_second"].as_f64().ok_or("no speed")? / 1e6,
    ))
}

fn report(name: &str, runs: Vec<(f64, f64)>) {
    let (seconds, speeds) = runs.into_iter().unzip();
    println!("{name}: {:.2} s, at {:.1} million particle-steps per second", median(seconds), median(speeds));
}

fn on_cpu() -> Result<()> {
    let mut accurate = Vec::new();
    let mut interactive = Vec::new();
    for _ in 0..REPEATS {
        accurate.push(time("cpu", &[])?);
        interactive.push(time("cpu", &["fluid.preset=interactive"])?);
        show_peer(std::thread::available_parallelism()?.get())?;
    }
    report("cpu, 50 mm, accurate", accurate);
    report("cpu, 50 mm, interactive", interactive);
    Ok(())
}

fn main() -> Result<()> {
    println!("The first simulated second, the median of {REPEATS} runs");
    if is_wanted("cpu") {
        on_cpu()?;
    }
    for (backend, name) in gpu_backends() {
        let runs =
            (0..REPEATS).map(|_| time(backend.name(), &["fluid.spacing=10 mm", "fluid.sound_speed=45.6"]));
        report(&format!("{name}, 10 mm, speed of sound 45.6 m/s"), runs.collect::<Result<_>>()?);
    }
    Ok(())
}
