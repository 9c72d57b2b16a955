//! The speed of the many-body potentials, on hot crystals at constant energy. These are the workloads of LAMMPS's
//! own benchmarks: copper from 1,600 K at 5 fs, and silicon from 1,000 K at 1 fs.
//!
//! `cargo bench --bench solids` runs them on the CPU and on the GPU, and `-- large` 100 million atoms of copper.
//! Silicon and the alloy need LAMMPS's potentials, in the folder that `LAMMPS_POTENTIALS` names or in Debian's.

#[expect(dead_code, reason = "no many-body potential runs through wgpu")]
mod common;

use std::env;
use std::path::PathBuf;

use common::{REPEATS, Result, gpu_unless_skipped, is_only, is_wanted, median, run};
use meniscus_engine::internal::grouped;

struct Workload {
    style: &'static str,
    file: &'static str,
    /// The keys of its fill, besides `cells`.
    fill: &'static str,
    femtoseconds: u32,
    /// For about 32,000 atoms, and for about a million.
    cells: [u32; 2],
}

const COPPER: &str = "lattice = 'fcc', lattice_constant = '3.615 Å', temperature = '1600 K'";
const ALLOY: &str =
    "lattice = 'fcc', lattice_constant = '3.57 Å', temperature = '1600 K', species = { Cu = 1, Ni = 1 }";
const SILICON: &str = "lattice = 'diamond', lattice_constant = '5.431 Å', temperature = '1000 K'";
const WORKLOADS: [Workload; 5] = [
    Workload { style: "eam", file: "builtin:Cu.eam.alloy", fill: COPPER, femtoseconds: 5, cells: [20, 64] },
    Workload { style: "eam", file: "Cu_u3.eam", fill: COPPER, femtoseconds: 5, cells: [20, 64] },
    Workload { style: "eam", file: "CuNi.eam.alloy", fill: ALLOY, femtoseconds: 5, cells: [20, 64] },
    Workload { style: "tersoff", file: "Si.tersoff", fill: SILICON, femtoseconds: 1, cells: [16, 50] },
    Workload { style: "stillinger_weber", file: "Si.sw", fill: SILICON, femtoseconds: 1, cells: [16, 50] },
];

impl Workload {
    fn report(&self, machine: &str, flags: &[&str], cells: u32, steps: u32, runs: usize) -> Result<()> {
        let Self { style, file, fill, femtoseconds, .. } = self;
        let folder =
            PathBuf::from(env::var_os("LAMMPS_POTENTIALS").unwrap_or("/usr/share/lammps/potentials".into()));
        let path = if file.starts_with("builtin:") { PathBuf::from(file) } else { folder.join(file) };
        if path.starts_with(&folder) && !path.exists() {
            println!("{machine}, {file}: skipped, because {} does not exist", path.display());
            return Ok(());
        }
        let scene = tempfile::Builder::new().suffix(".toml").tempfile()?;
        let text = format!(
            "pair.{style}.file = '{}'
            fill = [{{ {fill}, cells = [{cells}, {cells}, {cells}] }}]
            stage = [{{ steps = {steps}, dt = '{femtoseconds} fs' }}]
            output = {{ every = 100, final = false, checkpoint = false }}",
            std::path::absolute(&path).ok().filter(|path| path.exists()).unwrap_or(path).display()
        );
        std::fs::write(&scene, text)?;
        let summaries = (0..runs)
            .map(|_| run(&scene.path().to_string_lossy(), flags, &[""; 0]))
            .collect::<Result<Vec<_>>>()?;
        let number = |key: &str| {
            median(summaries.iter().map(|summary| summary[key].as_f64().unwrap_or(0.0)).collect())
        };
        let atoms = number("particles");
        let memory = Some(number("peak_device_bytes"))
            .filter(|&bytes| bytes > 0.0)
            .map(|bytes| format!(", {:.0} bytes per atom", bytes / atoms));
        let speed = number("particle_steps_per_second") / 1e6;
        println!(
            "{machine}, {file}, {} atoms: {speed:.2} million atom-steps a second{}",
            grouped(atoms as u64),
            memory.unwrap_or_default()
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let on_gpu = ["--backend", "cuda"];
    if is_only("large") {
        return gpu_unless_skipped().map_or(Ok(()), |gpu| WORKLOADS[0].report(&gpu, &on_gpu, 293, 200, 1));
    }
    for workload in WORKLOADS.iter().filter(|_| is_wanted("cpu")) {
        for threads in ["1", "2"] {
            workload.report(
                &format!("threads = {threads}"),
                &["--backend", "cpu", "--threads", threads],
                workload.cells[0],
                200,
                REPEATS,
            )?;
        }
    }
    let Some(gpu) = gpu_unless_skipped() else { return Ok(()) };
    for workload in &WORKLOADS {
        workload.report(&gpu, &on_gpu, workload.cells[0], 10_000, REPEATS)?;
        workload.report(&gpu, &on_gpu, workload.cells[1], 2000, REPEATS)?;
    }
    Ok(())
}
