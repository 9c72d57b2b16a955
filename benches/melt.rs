//! The speed of `meniscus run melt` with default settings, beside LAMMPS if `LMP` names its executable.
//!
//! `cargo bench --bench melt` covers this machine's back ends, and `-- cpu`, `-- cuda` or `-- wgpu` covers one. If
//! `PEER` is a shell command, it runs alternately with the CPU runs, with `THREADS` set, and its last line is
//! shown.

mod common;

use std::io::Write;
use std::process::{Command, Stdio};
use std::{env, thread};

use common::{REPEATS, Result, gpu_backends, is_wanted, median, run, show_peer};
use meniscus_engine::internal::grouped;

const VARIANTS: [(&str, &[&str]); 6] = [
    ("plain", &[]),
    ("Langevin", &["stage.0.thermostat.langevin.temperature=0.72"]),
    ("Bussi", &["stage.0.thermostat.bussi.temperature=0.72"]),
    ("Nosé–Hoover", &["stage.0.thermostat.nose_hoover.temperature=0.72"]),
    ("two species", &["species.B={ sigma = 0.95, epsilon = 0.9 }", "fill.0.species={ A = 1, B = 1 }"]),
    ("spline table", &["pair={ formula = { formula = '4 * (r^-12 - r^-6)', cutoff = 2.5 } }"]),
];

#[derive(Clone, Copy)]
struct Workload {
    backend: &'static str,
    cells: u64,
    steps: u64,
    threads: usize,
}

impl Workload {
    fn atoms(&self) -> u64 {
        4 * self.cells.pow(3)
    }

    /// Returns million atom-steps per second, and bytes of GPU memory per atom.
    fn meniscus(&self, overrides: &[&str]) -> Result<(f64, f64)> {
        let Self { backend, cells, steps, threads } = *self;
        let size = [
            &*format!("fill.0.cells=[{cells}, {cells}, {cells}]"),
            &format!("stage.0.steps={steps}"),
            "output.final=false",
            "output.checkpoint=false",
        ];
        let summary = run(
            "melt",
            &["--backend", backend, "--threads", &threads.to_string()],
            &[&size, overrides].concat(),
        )?;
        let number = |key: &str| summary[key].as_f64().ok_or("the summary lacks a figure");
        Ok((number("particle_steps_per_second")? / 1e6, number("peak_device_bytes")? / self.atoms() as f64))
    }

    /// The same melt in LAMMPS with the OPENMP package. `lists` holds its neighbor-list commands.
    fn lammps(&self, program: &str, lists: &str) -> Result<f64> {
        let Self { cells, steps, threads, .. } = *self;
        let script = format!(
            "units lj\nlattice fcc 0.8442\nregion box block 0 {cells} 0 {cells} 0 {cells}\ncreate_box 1 box\ncreate_atoms 1 box
             mass 1 1\nvelocity all create 1.44 1\npair_style lj/cut 2.5\npair_coeff 1 1 1 1\n{lists}\nfix 1 all nve\nthermo 100\nrun {steps}\n"
        );
        let arguments = ["-sf", "omp", "-pk", "omp", &threads.to_string(), "-log", "none"];
        let mut child =
            Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdin.take().ok_or("no pipe to LAMMPS")?.write_all(script.as_bytes())?;
        let log = String::from_utf8(child.wait_with_output()?.stdout)?;
        let seconds: f64 = log
            .split_once("Loop time of ")
            .and_then(|(_, rest)| rest.split(' ').next())
            .ok_or(&*log)?
            .parse()?;
        Ok((self.atoms() * steps) as f64 / seconds / 1e6)
    }
}

fn on_cpu(threads: usize) -> Result<()> {
    const LISTS: [(&str, &str); 2] = [
        ("lists checked", "neighbor 0.45 bin\nneigh_modify delay 0 every 1 check yes"),
        (
            "lists rebuilt every 20 steps, which misses pairs",
            "neighbor 0.3 bin\nneigh_modify delay 0 every 20 check no",
        ),
    ];
    let workload = Workload { backend: "cpu", cells: 20, steps: 1000, threads };
    let lammps = env::var("LMP").ok();
    let mut ours = Vec::new();
    let mut theirs = [Vec::new(), Vec::new()];
    // Alternate the programs, so that load on the machine slows both alike.
    for _ in 0..REPEATS {
        ours.push(workload.meniscus(&[])?.0);
        show_peer(threads)?;
        for (program, (speeds, (_, lists))) in lammps.iter().cycle().zip(theirs.iter_mut().zip(LISTS)) {
            speeds.push(workload.lammps(program, lists)?);
        }
    }
    let ours = median(ours);
    println!("cpu, {threads} of its threads, {} atoms: {ours:.1}", grouped(workload.atoms()));
    for (speeds, (name, _)) in theirs.into_iter().zip(LISTS).filter(|(speeds, _)| !speeds.is_empty()) {
        let theirs = median(speeds);
        println!("    LAMMPS, {name}: {theirs:.2}, so Meniscus is {:.1} times as fast", ours / theirs);
    }
    Ok(())
}

/// Thread scaling for a million atoms, beside the total speed of as many independent one-thread runs.
fn scaling(threads: usize) -> Result<()> {
    let large = |threads| Workload { backend: "cpu", cells: 64, steps: 20 * (1 + threads as u64), threads };
    let (one, all) = (large(1).meniscus(&[])?.0, large(threads).meniscus(&[])?.0);
    let apart = thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| large(1).meniscus(&[]).ok().map(|figures| figures.0));
        let runs: Vec<_> = (0..threads).map(spawn).collect();
        runs.into_iter().map(|run| run.join().ok()?).sum::<Option<f64>>().ok_or("a run failed")
    })?;
    println!(
        "cpu, {} atoms, one run: {one:.1} on 1 thread, {:.1} times that on {threads}",
        grouped(large(1).atoms()),
        all / one
    );
    println!("    {threads} separate runs together: {:.1} times", apart / one);
    Ok(())
}

fn on_gpu(backend: &'static str, name: &str) -> Result<()> {
    let sizes = [(20, 10_000, &VARIANTS[..1]), (64, 2000, &VARIANTS[..]), (100, 1000, &VARIANTS[..1])];
    for (cells, steps, (variant, overrides)) in sizes
        .into_iter()
        .flat_map(|(cells, steps, variants)| variants.iter().map(move |variant| (cells, steps, variant)))
    {
        let workload = Workload { backend, cells, steps, threads: thread::available_parallelism()?.get() };
        let (speeds, bytes): (Vec<_>, Vec<_>) =
            (0..REPEATS).map(|_| workload.meniscus(overrides)).collect::<Result<_>>()?;
        println!(
            "{name}, {} atoms, {variant}: {:.0}, with {:.0} bytes per atom",
            grouped(workload.atoms()),
            median(speeds),
            median(bytes)
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    println!("Million atom-steps per second, the median of {REPEATS} runs");
    if is_wanted("cpu") {
        let mut counts = vec![1, thread::available_parallelism()?.get()];
        counts.dedup();
        counts.iter().copied().try_for_each(on_cpu)?;
        counts.into_iter().skip(1).try_for_each(scaling)?;
    }
    gpu_backends().iter().try_for_each(|(backend, name)| on_gpu(backend.name(), name))
}
