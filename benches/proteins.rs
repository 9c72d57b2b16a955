//! The speed of OpenMM's two PME benchmarks, DHFR and ApoA1, at its settings: 0.9 nm cutoffs, rigid bonds to
//! hydrogens of 1.5 u, and Langevin dynamics at 4 fs.
//!
//! `MENISCUS_PROTEINS` names a folder with `dhfr` and `apoa1`, each as `.prmtop.xz` and `.inpcrd.xz`.
//! `cargo bench --bench proteins` covers this machine's back ends, and `-- cpu` or `-- cuda` covers one. If
//! `PEER` is a shell command, it runs alternately with the CPU runs, with `THREADS` set.

mod common;

use std::path::{Path, absolute};
use std::{env, thread};

use common::{REPEATS, Result, gpu_unless_skipped, is_only, median, run, show_peer};

/// The speed of one run, in ns/day.
fn time(folder: &Path, name: &str, backend: &str, steps: u64) -> Result<f64> {
    let [topology, file] = ["prmtop", "inpcrd"].map(|ending| folder.join(format!("{name}.{ending}.xz")));
    let overrides = [
        &*format!("import={{ topology = {topology:?}, file = {file:?}, temperature = '300 K' }}"),
        &format!(
            "stage=[{{ steps = {steps}, dt = '4 fs', thermostat.langevin = {{ temperature = '300 K', time = '1 ps' }} }}]"
        ),
        "topology.hydrogen_mass=1.5 u",
        "pair.coulomb.tolerance=5e-4",
        "output={ every = 1000, final = false, checkpoint = false }",
    ];
    let summary = run("peptide", &["--backend", backend], &overrides)?;
    let number = |key: &str| summary[key].as_f64().ok_or("the summary lacks a figure");
    Ok(number("particle_steps_per_second")? / number("particles")? * 4e-6 * 86_400.0)
}

fn main() -> Result<()> {
    let Some(folder) = env::var_os("MENISCUS_PROTEINS") else {
        println!("skipped, because MENISCUS_PROTEINS is not set");
        return Ok(());
    };
    let folder = absolute(folder)?;
    let threads = thread::available_parallelism()?.get();
    let cpu = (!is_only("cuda")).then(|| (format!("cpu, {threads} of its threads"), "cpu", 500));
    for (device, backend, steps) in
        cpu.into_iter().chain(gpu_unless_skipped().map(|name| (name, "cuda", 20_000)))
    {
        for name in ["dhfr", "apoa1"] {
            let mut speeds = Vec::new();
            for _ in 0..REPEATS {
                speeds.push(time(&folder, name, backend, steps)?);
                if backend == "cpu" {
                    show_peer(threads)?;
                }
            }
            println!("{device}, {name}: {:.1} ns/day, the median of {REPEATS} runs", median(speeds));
        }
    }
    Ok(())
}
