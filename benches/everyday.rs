//! The speed of everyday work: proteins, water, small melts, output, analyses, fluids, a sweep and the first
//! run.
//!
//! `cargo bench --bench everyday` covers this machine's back ends, and `-- cpu` or `-- cuda` covers one. Any
//! other argument selects the workloads that have it in their names.
//!
//! `MENISCUS_PROTEINS` names a folder with `dhfr` and `apoa1`, each as `.prmtop.xz` and `.inpcrd.xz`. If
//! `PEER` is a shell command, it runs alternately with the CPU runs, with `THREADS` set, and its last line is
//! shown.

mod common;

use std::path::{Path, absolute};
use std::{env, thread};

use common::{REPEATS, Result, gpu_unless_skipped, is_wanted, median, program, run, show_peer, wall_time};

const ROWS_ONLY: &str = "output={ every = 1000, final = false, checkpoint = false }";
const NO_FILES: [&str; 2] = ["output.final=false", "output.checkpoint=false"];

#[derive(Clone, Copy)]
enum Figure {
    NsPerDay,
    MicrosecondsPerStep,
    MillionAtomStepsPerSecond,
    /// From the command to its end.
    WallSeconds,
}

/// A run of a built-in scene.
struct Workload {
    name: &'static str,
    figure: Figure,
    scene: &'static str,
    overrides: Vec<String>,
}

impl Workload {
    fn new(name: &'static str, figure: Figure, scene: &'static str, overrides: &[&str]) -> Self {
        Self { name, figure, scene, overrides: Vec::new() }.with(overrides)
    }

    fn with(mut self, overrides: &[&str]) -> Self {
        self.overrides.extend(overrides.iter().map(|&set| set.into()));
        self
    }

    /// At the settings of OpenMM's benchmarks.
    fn protein(name: &'static str, files: &Path, steps: u64) -> Self {
        let [topology, file] = ["prmtop.xz", "inpcrd.xz"].map(|ending| files.with_extension(ending));
        let overrides = [
            &*format!("import={{ topology = {topology:?}, file = {file:?}, temperature = '300 K' }}"),
            &format!(
                "stage=[{{ steps = {steps}, dt = '4 fs', thermostat.langevin = {{ temperature = '300 K', time = '1 ps' }} }}]"
            ),
            "topology.hydrogen_mass=1.5 u",
            "pair.coulomb.tolerance=5e-4",
            ROWS_ONLY,
        ];
        Self::new(name, Figure::NsPerDay, "peptide", &overrides)
    }

    /// The first tenth of the steps melts the starting lattice, and is timed too. The tolerance gives the
    /// force error of GROMACS with a PME grid spacing of 0.12 nm and an `ewald-rtol` of 10⁻⁵.
    fn water(name: &'static str, cells: u32, steps: u64) -> Self {
        let stages = format!(
            "stage=[{{ steps = {}, dt = '2 fs', thermostat.langevin = {{ temperature = '300 K', time = '50 fs' }} }},
                    {{ steps = {}, thermostat.bussi = {{ temperature = '300 K', time = '1 ps' }} }}]",
            steps / 10,
            steps - steps / 10
        );
        let block = format!("fill.0.cells=[{cells}, {cells}, {cells}]");
        let overrides =
            [&block, "fill.0.density=0.985 g/cm^3", "pair.coulomb.tolerance=6e-4", &stages, ROWS_ONLY];
        Self::new(name, Figure::NsPerDay, "water", &overrides)
    }

    fn melt(name: &'static str, figure: Figure, cells: u32, steps: u64) -> Self {
        let size = [&*format!("fill.0.cells=[{cells}, {cells}, {cells}]"), &format!("stage.0.steps={steps}")];
        Self::new(name, figure, "melt", &size).with(&NO_FILES)
    }

    fn measure(&self, flags: &[&str]) -> Result<f64> {
        let summary = run(self.scene, flags, &self.overrides)?;
        let number = |key: &str| summary[key].as_f64().ok_or("the summary lacks a figure");
        let steps_per_second = number("particle_steps_per_second")? / number("particles")?;
        Ok(match self.figure {
            Figure::NsPerDay => steps_per_second * number("time")? / number("steps")? * 86.4,
            Figure::MicrosecondsPerStep => 1e6 / steps_per_second,
            Figure::MillionAtomStepsPerSecond => number("particle_steps_per_second")? / 1e6,
            Figure::WallSeconds => number("wall")?,
        })
    }
}

/// The median and the range of a few measurements, unless the arguments select other workloads.
fn report(name: &str, figure: Figure, mut measure: impl FnMut() -> Result<f64>) -> Result<()> {
    let is_name = |argument: &String| !argument.starts_with('-') && argument != "cpu" && argument != "cuda";
    let selected: Vec<_> = env::args().skip(1).filter(is_name).collect();
    if !selected.is_empty() && !selected.iter().any(|part| name.contains(part)) {
        return Ok(());
    }
    let mut values = (0..REPEATS).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    values.sort_by(f64::total_cmp);
    let unit = match figure {
        Figure::NsPerDay => "ns/day",
        Figure::MicrosecondsPerStep => "µs a step",
        Figure::MillionAtomStepsPerSecond => "million atom-steps a second",
        Figure::WallSeconds => "s",
    };
    let (least, most) = (values[0], values[REPEATS - 1]);
    println!("    {name}: {:.2} {unit} ({least:.2} to {most:.2})", median(values));
    Ok(())
}

fn on_cpu(threads: usize, proteins: Option<&Path>) -> Result<()> {
    println!("cpu, {threads} of its threads");
    let workloads = [
        Workload::melt("melt of 32,000 atoms", Figure::MillionAtomStepsPerSecond, 20, 1000),
        Workload::water("water, 17,496 atoms", 18, 1500),
    ];
    let dhfr = proteins.map(|folder| Workload::protein("DHFR", &folder.join("dhfr"), 500));
    for workload in workloads.into_iter().chain(dhfr) {
        report(workload.name, workload.figure, || {
            show_peer(threads)?;
            workload.measure(&["--backend", "cpu", "--threads", &threads.to_string()])
        })?;
    }
    Ok(())
}

fn gpu_workloads(proteins: Option<&Path>) -> Vec<Workload> {
    use Figure::{MicrosecondsPerStep, MillionAtomStepsPerSecond, WallSeconds};
    let in_folder = |folder: &Path| {
        [
            Workload::protein("DHFR", &folder.join("dhfr"), 10_000),
            Workload::protein("ApoA1", &folder.join("apoa1"), 5000),
        ]
    };
    let chains = ["box.size=66.5", "fill.0.count=10000", "stage.1.steps=2000", "stage.2.steps=5000"];
    let dam_break = [
        "fluid.spacing=10 mm",
        "fluid.sound_speed=45.6",
        "stage.0.duration=1",
        "output.trajectory_every=0.02",
    ];
    let others = [
        Workload::water("water, 17,496 atoms", 18, 10_000),
        Workload::water("water, 81,000 atoms", 30, 10_000),
        Workload::water("water, 81,000 atoms, at constant pressure", 30, 10_000)
            .with(&["stage.1.barostat.pressure=1 bar"]),
        Workload::melt("melt of 4,000 atoms", MicrosecondsPerStep, 10, 20_000),
        Workload::melt("melt of 32,000 atoms", MicrosecondsPerStep, 20, 10_000),
        Workload::melt("melt of 32,000 atoms, with analyses", MicrosecondsPerStep, 20, 10_000)
            .with(&["stage.0.analysis={ rdf = true, diffusion = true, viscosity = true }"]),
        Workload::melt("melt of 1,048,576 atoms", MillionAtomStepsPerSecond, 64, 2000),
        Workload::melt("melt of 1,048,576 atoms, with 100 XTC frames", WallSeconds, 64, 10_000)
            .with(&["output.trajectory=trajectory.xtc", "output.trajectory_every=100"]),
        Workload::new("polymer-melt of 250,000 beads", MicrosecondsPerStep, "polymer-melt", &chains)
            .with(&NO_FILES),
        Workload::new("pool", MicrosecondsPerStep, "pool", &[]),
        Workload::new("faucet at 2 mm", WallSeconds, "faucet", &["fluid.spacing=2 mm", "stage.0.duration=1"]),
        Workload::new("dam-break at 10 mm, with 50 frames", WallSeconds, "dam-break", &dam_break),
    ];
    proteins.into_iter().flat_map(in_folder).chain(others).collect()
}

fn on_gpu(name: &str, proteins: Option<&Path>) -> Result<()> {
    const NO_OVERRIDES: &[&str] = &[];
    println!("{name}");
    for workload in gpu_workloads(proteins) {
        report(workload.name, workload.figure, || workload.measure(&[]))?;
    }
    report("sweep equation-of-state", Figure::WallSeconds, || {
        let folder = tempfile::tempdir()?;
        wall_time(program(&["sweep", "equation-of-state", "--out"], NO_OVERRIDES).arg(folder.path()))
    })?;
    // `auto` would give so short a run to the CPU. With an empty cache, the driver compiles the kernels.
    report("the first run of water", Figure::WallSeconds, || {
        let folder = tempfile::tempdir()?;
        let mut command =
            program(&["run", "water", "--backend", "cuda"], &["stage=[{ steps = 10, dt = '2 fs' }]"]);
        wall_time(
            command
                .arg("--out")
                .arg(folder.path().join("out"))
                .env("CUDA_CACHE_PATH", folder.path().join("cache")),
        )
    })?;
    report("check giant-droplet", Figure::WallSeconds, || {
        wall_time(&mut program(&["check", "giant-droplet"], NO_OVERRIDES))
    })
}

fn main() -> Result<()> {
    let proteins = env::var_os("MENISCUS_PROTEINS").map(absolute).transpose()?;
    if proteins.is_none() {
        println!("proteins: skipped, because MENISCUS_PROTEINS is not set");
    }
    println!("The median and the range of {REPEATS} runs");
    if is_wanted("cpu") {
        let mut counts = vec![1, thread::available_parallelism()?.get()];
        counts.dedup();
        counts.into_iter().try_for_each(|threads| on_cpu(threads, proteins.as_deref()))?;
    }
    gpu_unless_skipped().map_or(Ok(()), |name| on_gpu(&name, proteins.as_deref()))
}
