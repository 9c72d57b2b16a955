//! The speed of rigid SPC/E water with PME: 0.9 nm cutoffs, a 2 fs time step and the Bussi thermostat.
//!
//! `cargo bench --bench water` covers this machine's back ends, and `-- cpu` or `-- cuda` covers one. `-- drop`
//! runs a drop of ten million molecules on the GPU instead. If `PEER` is a shell command, it runs alternately
//! with the CPU runs, with `THREADS` set, and its last line of output is shown.

mod common;

use std::thread;

use common::{REPEATS, Result, card_unless_skipped, is_only, median, run, show_peer};
use meniscus_engine::internal::grouped;

/// Gives the same force error as GROMACS with a PME grid spacing of 0.12 nm and an `ewald-rtol` of 10⁻⁵.
const TOLERANCE: &str = "pair.coulomb.tolerance=6e-4";

/// Times one run. The first tenth of the steps melts the starting lattice, and is timed too.
fn time(scene: &str, (backend, threads): (&str, usize), steps: u64, overrides: &[&str]) -> Result<[f64; 3]> {
    let stages = format!(
        "stage=[{{ steps = {}, dt = '2 fs', thermostat.langevin = {{ temperature = '300 K', time = '50 fs' }} }},
                {{ steps = {}, thermostat.bussi = {{ temperature = '300 K', time = '1 ps' }} }}]",
        steps / 10,
        steps - steps / 10
    );
    let common = [&*stages, "output={ every = 1000, final = false, checkpoint = false }"];
    let summary = run(
        scene,
        &["--backend", backend, "--threads", &threads.to_string()],
        &[&common, overrides].concat(),
    )?;
    let number = |key: &str| summary[key].as_f64().ok_or("the summary lacks a figure");
    let atoms = number("particles")?;
    Ok([number("particle_steps_per_second")? / atoms * 2e-6 * 86_400.0, atoms, number("peak_device_bytes")?])
}

fn bulk(name: &str, device: (&str, usize), cells: u32, steps: u64) -> Result<()> {
    let block = format!("fill.0.cells=[{cells}, {cells}, {cells}]");
    let mut speeds = Vec::new();
    for _ in 0..REPEATS {
        speeds.push(time("water", device, steps, &[&block, "fill.0.density=0.985 g/cm^3", TOLERANCE])?[0]);
        if device.0 == "cpu" {
            show_peer(device.1)?;
        }
    }
    println!(
        "{name}, {} atoms: {:.1} ns a day, the median of {REPEATS} runs",
        grouped(3 * u64::from(cells).pow(3)),
        median(speeds)
    );
    Ok(())
}

fn main() -> Result<()> {
    let threads = thread::available_parallelism()?.get();
    if !is_only("cuda") && !is_only("drop") {
        bulk(&format!("cpu, {threads} of its threads"), ("cpu", threads), 18, 1500)?;
    }
    let Some(name) = card_unless_skipped() else { return Ok(()) };
    if !is_only("drop") {
        return [(30, 20_000), (70, 2000)]
            .into_iter()
            .try_for_each(|(cells, steps)| bulk(&name, ("cuda", threads), cells, steps));
    }
    let [speed, atoms, bytes] =
        time("water-droplet", ("cuda", threads), 500, &["fill.0.region.sphere.radius=41.5 nm"])?;
    println!(
        "{name}, a drop of {} molecules: {speed:.2} ns a day, with {:.0} bytes an atom",
        grouped(atoms as u64 / 3),
        bytes / atoms
    );
    Ok(())
}
