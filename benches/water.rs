//! The speed and the memory of very large systems of rigid SPC/E water on the GPU, at a time step of 2 fs.
//!
//! `cargo bench --bench water` runs a million atoms with PME, and `-- drop` a drop of ten million molecules.

#[expect(dead_code, reason = "nothing here runs on the CPU, beside a peer")]
mod common;

use common::{REPEATS, Result, gpu_unless_skipped, is_only, median, run};
use meniscus_engine::internal::grouped;

/// The first tenth of the steps melts the starting lattice, and is timed too.
fn report(gpu: &str, scene: &str, steps: u64, runs: usize, overrides: &[&str]) -> Result<()> {
    let stages = format!(
        "stage=[{{ steps = {}, dt = '2 fs', thermostat.langevin = {{ temperature = '300 K', time = '50 fs' }} }},
                {{ steps = {}, thermostat.bussi = {{ temperature = '300 K', time = '1 ps' }} }}]",
        steps / 10,
        steps - steps / 10
    );
    let common = [&*stages, "output={ every = 1000, final = false, checkpoint = false }"];
    let overrides = [&common, overrides].concat();
    let summaries =
        (0..runs).map(|_| run(scene, &["--backend", "cuda"], &overrides)).collect::<Result<Vec<_>>>()?;
    let number = |key: &str| {
        summaries
            .iter()
            .map(|summary| summary[key].as_f64())
            .collect::<Option<_>>()
            .map(median)
            .ok_or("the summary lacks a figure")
    };
    let atoms = number("particles")?;
    println!(
        "{gpu}, {scene} with {} atoms: {:.2} ns/day, with {:.0} bytes per atom",
        grouped(atoms as u64),
        number("particle_steps_per_second")? / atoms * 2e-6 * 86_400.0,
        number("peak_device_bytes")? / atoms
    );
    Ok(())
}

fn main() -> Result<()> {
    let Some(gpu) = gpu_unless_skipped() else { return Ok(()) };
    if is_only("drop") {
        return report(&gpu, "water-droplet", 500, 1, &["fill.0.region.sphere.radius=41.5 nm"]);
    }
    let bulk = ["fill.0.cells=[70, 70, 70]", "fill.0.density=0.985 g/cm^3", "pair.coulomb.tolerance=6e-4"];
    report(&gpu, "water", 1000, REPEATS, &bulk)
}
