//! What it costs to divide a run among MPI ranks.
//!
//! `cargo bench --bench ranks` needs `mpirun`. With `-- cpu` it compares ranks of one thread with as many threads. With
//! `-- cuda` it lets ranks share one GPU, which shows the halo's size and each rank's memory, and no scaling.

#[allow(dead_code)]
mod common;

use std::process::Command;
use std::{fs, thread};

use common::{REPEATS, Result, gpu_unless_skipped, is_wanted, median, program, wall_time};
use serde_json::Value;

const NO_FILES: &str = "output={ every = 100, final = false, checkpoint = false }";

/// Prints the peak host memory of the command in its arguments, in kibibytes, to a file of its own.
const WITH_PEAK_MEMORY: &str = r#""$@" & run=$!
while grep VmHWM /proc/$run/status > now-$$ 2>/dev/null; do mv now-$$ peak-$$; sleep 0.2; done
wait $run"#;

/// Runs a scene on so many ranks. Adds to its summary the last `potential` energy and, if wanted, the largest
/// `peak_host_bytes` of any rank.
fn run(ranks: usize, scene: &str, flags: &[&str], overrides: &[&str], has_memory: bool) -> Result<Value> {
    let folder = tempfile::tempdir()?;
    let alone = program(&[&["run", scene, "--out", "run"], flags].concat(), overrides);
    let mut command = Command::new(if ranks == 1 { "env" } else { "mpirun" });
    if ranks > 1 {
        command.args(["-n", &ranks.to_string()]);
    }
    if has_memory {
        command.args(["sh", "-c", WITH_PEAK_MEMORY, "sh"]);
    }
    wall_time(
        command
            .arg(std::path::absolute(alone.get_program())?)
            .args(alone.get_args())
            .current_dir(folder.path()),
    )?;
    let mut summary: Value = serde_json::from_slice(&fs::read(folder.path().join("run/summary.json"))?)?;
    let thermo = fs::read_to_string(folder.path().join("run/thermo.csv"))?;
    summary["potential"] = thermo.lines().last().and_then(|row| row.split(',').nth(4)).into();
    let peaks =
        fs::read_dir(folder.path())?.flatten().filter_map(|file| fs::read_to_string(file.path()).ok());
    summary["peak_host_bytes"] = peaks
        .filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok())
        .max()
        .map(|peak| peak << 10)
        .into();
    Ok(summary)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}

fn ranks_against_threads() -> Result<()> {
    let cores = thread::available_parallelism()?.get();
    let (cells, spacing, duration) = if cores > 4 { (64, 0.0125, 0.06) } else { (20, 0.025, 0.5) };
    let melt = [
        &*format!("fill.0.cells=[{cells}, {cells}, {cells}]"),
        if cores > 4 { "stage.0.steps=300" } else { "stage.0.steps=2000" },
        NO_FILES,
    ];
    let dam_break = [&*format!("fluid.spacing={spacing}"), &format!("stage.0.duration={duration}"), NO_FILES];
    println!(
        "{cores} ranks of one thread against {cores} threads, in million particle-steps/s; medians of {REPEATS} runs in turn"
    );
    for (scene, overrides) in [("melt", melt), ("dam-break", dam_break)] {
        let (mut speeds, mut last) = ([Vec::new(), Vec::new()], Value::Null);
        for _ in 0..REPEATS {
            for (speeds, (ranks, threads)) in speeds.iter_mut().zip([(1, cores), (cores, 1)]) {
                last = run(
                    ranks,
                    scene,
                    &["--backend", "cpu", "--threads", &threads.to_string()],
                    &overrides,
                    false,
                )?;
                speeds.push(number(&last["particle_steps_per_second"]) / 1e6);
            }
        }
        let [threads, ranks] = speeds.map(median);
        println!(
            "{scene}, {} particles: {ranks:.2} against {threads:.2}, or {:.0}%; {}",
            last["particles"],
            100.0 * ranks / threads,
            last["decomposition"]
        );
    }
    Ok(())
}

/// `benches/halo.cu` times the packing and the copies.
fn halo_on_gpu() -> Result<()> {
    for (scene, size) in [
        ("melt", "fill.0.cells=[126, 126, 126]"),
        ("melt", "fill.0.cells=[252, 252, 252]"),
        ("dam-break", "fluid.spacing=0.005"),
    ] {
        let length = if scene == "melt" { "stage.0.steps=300" } else { "stage=[{ steps = 300 }]" };
        let summary = run(8, scene, &["--backend", "cuda"], &[size, length, NO_FILES], false)?;
        let [particles, rebuilds, halo] = ["particles", "rebuilds", "decomposition"].map(|key| &summary[key]);
        println!("{scene}, {particles} particles on 8 ranks, {rebuilds} rebuilds in 300 steps: {halo}");
    }
    Ok(())
}

fn memory_on_gpu() -> Result<()> {
    let overrides = ["fill.0.cells=[293, 293, 293]", "stage.0.steps=100", NO_FILES];
    for ranks in [1, 4] {
        let summary = run(ranks, "melt", &["--backend", "cuda"], &overrides, true)?;
        let [host, gpu] = ["peak_host_bytes", "peak_device_bytes"].map(|key| number(&summary[key]) / 1e9);
        let speed = number(&summary["particle_steps_per_second"]) / 1e6;
        println!(
            "{} atoms on {ranks}: {host:.2} GB on the host and {gpu:.2} GB on the GPU, {speed:.0} million atom-steps/s, potential energy {}",
            summary["particles"], summary["potential"]
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    if is_wanted("cpu") {
        ranks_against_threads()?;
    }
    if let Some(gpu) = gpu_unless_skipped() {
        println!("Ranks that share {gpu}; each figure is the largest of any rank, from one run");
        halo_on_gpu()?;
        memory_on_gpu()?;
    }
    Ok(())
}
