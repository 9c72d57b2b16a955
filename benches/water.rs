//! The speed of rigid SPC/E water with PME: 0.9 nm cutoffs, a 2 fs time step and the Bussi thermostat.
//!
//! `cargo bench --bench water` covers this machine's back ends, and `-- cpu` or `-- cuda` covers one. `--
//! drop` runs a drop of ten million molecules on the GPU instead. If `PEER` is a shell command, it runs
//! alternately with the CPU runs, with `THREADS` set, and its last line of output is shown.

mod common;

use std::thread;

use common::{REPEATS, Result, gpu_unless_skipped, is_only, median, run, show_peer};
use meniscus_engine::internal::grouped;

/// Gives the same force error as GROMACS with a PME grid spacing of 0.12 nm and an `ewald-rtol` of 10⁻⁵.
const TOLERANCE: &str = "pair.coulomb.tolerance=6e-4";

struct Timing {
    ns_per_day: f64,
    atoms: f64,
    peak_device_bytes: f64,
}

/// Times one run. The first tenth of the steps melts the starting lattice, and is timed too.
fn time(scene: &str, backend: &str, threads: usize, steps: u64, overrides: &[&str]) -> Result<Timing> {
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
    Ok(Timing {
        ns_per_day: number("particle_steps_per_second")? / atoms * 2e-6 * 86_400.0,
        atoms,
        peak_device_bytes: number("peak_device_bytes")?,
    })
}

fn bulk(name: &str, backend: &str, threads: usize, cells: u32, steps: u64) -> Result<()> {
    let block = format!("fill.0.cells=[{cells}, {cells}, {cells}]");
    let mut speeds = Vec::new();
    for _ in 0..REPEATS {
        speeds.push(
            time("water", backend, threads, steps, &[&block, "fill.0.density=0.985 g/cm^3", TOLERANCE])?
                .ns_per_day,
        );
        if backend == "cpu" {
            show_peer(threads)?;
        }
    }
    println!(
        "{name}, {} atoms: {:.1} ns/day, the median of {REPEATS} runs",
        grouped(3 * u64::from(cells).pow(3)),
        median(speeds)
    );
    Ok(())
}

fn main() -> Result<()> {
    let threads = thread::available_parallelism()?.get();
    if !is_only("cuda") && !is_only("drop") {
        bulk(&format!("cpu, {threads} of its threads"), "cpu", threads, 18, 1500)?;
    }
    let Some(name) = gpu_unless_skipped() else { return Ok(()) };
    if !is_only("drop") {
        return [(30, 20_000), (70, 2000)]
            .into_iter()
            .try_for_each(|(cells, steps)| bulk(&name, "cuda", threads, cells, steps));
    }
    let Timing { ns_per_day, atoms, peak_device_bytes } =
        time("water-droplet", "cuda", threads, 500, &["fill.0.region.sphere.radius=41.5 nm"])?;
    println!(
        "{name}, a drop of {} molecules: {ns_per_day:.2} ns/day, with {:.0} bytes per atom",
        grouped(atoms as u64 / 3),
        peak_device_bytes / atoms
    );
    Ok(())
}
