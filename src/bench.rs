//! `meniscus bench`: times the MD and SPH solvers at several sizes on each back end.

use std::path::PathBuf;
use std::time::Instant;

use meniscus_engine::internal::{counted, examine_cpu, grouped, significant};
use meniscus_engine::{Backend, Error, Options, Scene, Simulation};
use meniscus_runner::{Destination, Plot, PlotCurve, ResultFile};
use serde_json::{Value, json};

use crate::arguments::{BackendName, MachineArguments};
use crate::{CommandResult, print_stderr};

/// A timing lasts at least this many seconds and steps. The steps include a few neighbor-list rebuilds.
const MIN_SECONDS: f64 = 1.0;
const MIN_STEPS: u64 = 30;
/// A size is skipped if, at the previous size's speed, `MIN_STEPS` would take more seconds than this.
const MAX_SECONDS: f64 = 8.0;

/// The phrases also identify the files of earlier versions, so the output must keep them.
const FILES: [ResultFile; 2] = [
    ResultFile { name: "bench.json", phrases: &["\"vector_bits\":", "\"card\":", "\"results\":"] },
    ResultFile {
        name: "bench.svg",
        phrases: &["<svg", "molecules: melt", "million particle-steps a second"],
    },
];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    machine: MachineArguments,
    /// The folder for bench.json and bench.svg [default: a new one under runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the results that are already in the folder
    #[arg(long)]
    force: bool,
    /// Number of CPU threads [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Skip systems with more particles than this (at least 6000)
    #[arg(long, value_name = "PARTICLES", default_value_t = 5_000_000, value_parser = clap::value_parser!(u64).range(6000..))]
    up_to: u64,
}

struct BenchWorkload {
    solver: &'static str,
    scene: &'static str,
    overrides: &'static [(&'static str, &'static str)],
    /// The scene key that sets the system size, and the values to try.
    key: &'static str,
    sizes: &'static [&'static str],
}

const WORKLOADS: [BenchWorkload; 2] = [
    BenchWorkload {
        solver: "molecules",
        scene: "melt",
        overrides: &[("stage.0.steps", "1000000000")],
        key: "fill.0.cells",
        sizes: &["[10, 10, 10]", "[20, 20, 20]", "[40, 40, 40]", "[64, 64, 64]", "[100, 100, 100]"],
    },
    // The water starts in motion, so that its neighbor lists are rebuilt as often as in mid-run.
    BenchWorkload {
        solver: "fluid",
        scene: "dam-break",
        overrides: &[
            ("stage.0.duration", "1000"),
            ("fill.0.velocity", "['-1.2 * (3.22 - x)', 0, '-1.2 * z']"),
        ],
        key: "fluid.spacing",
        sizes: &["50 mm", "25 mm", "16 mm", "10 mm"],
    },
];

/// A back end and thread count to time: one column of the table.
struct BenchTarget {
    /// The key in `bench.json`.
    key: &'static str,
    name: String,
    options: Options,
}

/// The results for one system size.
struct BenchRow {
    solver: &'static str,
    particles: u64,
    /// Particle-steps per second on each target, or `None` where the size was skipped.
    speeds: Vec<Option<f64>>,
}

pub fn bench(arguments: &Arguments) -> CommandResult {
    let cpu = examine_cpu();
    let choice = arguments.machine.backend;
    let targets = targets(choice, arguments.threads.map(u64::from).or(cpu["threads"].as_u64()).unwrap_or(1))?;
    let folder = Destination { folder: arguments.out.clone(), force: arguments.force }
        .create_for_files("bench", &FILES)?;
    let mut rows = Vec::new();
    for workload in &WORKLOADS {
        workload.time(&targets, arguments.up_to, &mut rows)?;
    }

    let gpu = targets.iter().find(|target| target.is_gpu()).map(|gpu| &gpu.name);
    let results: Vec<_> = rows.iter().map(|row| row.to_json(&targets)).collect();
    let report = json!({ "version": env!("CARGO_PKG_VERSION"), "cpu": cpu, "card": gpu, "results": results });
    for (file, text) in FILES.iter().zip([format!("{report:#}\n"), plot(&targets, &rows)]) {
        file.write(&folder, &text)?;
    }
    print_stderr(format_args!("The results and their plot are in {}", folder.display()));
    Ok(if arguments.machine.json { format!("{report:#}\n") } else { table(&targets, &rows) })
}

fn targets(choice: BackendName, threads: u64) -> Result<Vec<BenchTarget>, Error> {
    let on_cpu = |(key, threads): (_, u64)| BenchTarget {
        key,
        name: counted(threads, "thread"),
        options: Options::default().backend(Backend::Cpu).threads(threads as usize),
    };
    let counts = [("one_thread", 1), ("all_threads", threads)].into_iter().take(threads as usize);
    let mut targets: Vec<_> = counts.filter(|_| choice.covers(BackendName::Cpu)).map(on_cpu).collect();
    let on_gpu = |(backend, name): (Backend, _)| BenchTarget {
        key: backend.name(),
        name,
        options: Options::default().backend(backend),
    };
    targets.extend(choice.gpu()?.map(on_gpu));
    Ok(targets)
}

impl BenchTarget {
    fn is_gpu(&self) -> bool {
        self.options.requested_backend() != Backend::Cpu
    }
}

impl BenchWorkload {
    fn time(&self, targets: &[BenchTarget], up_to: u64, rows: &mut Vec<BenchRow>) -> Result<(), Error> {
        let mut last_speeds = vec![Some(f64::INFINITY); targets.len()];
        for &size in self.sizes {
            let mut scene = Scene::builtin(self.scene)?;
            self.overrides
                .iter()
                .chain([&(self.key, size)])
                .try_for_each(|(key, value)| scene.set(key, value))?;
            // The built-in scenes are valid, so an error here means that the size does not fit in memory.
            let Ok(plan) = meniscus_runner::check(&scene, &targets[targets.len() - 1].options) else {
                break;
            };
            let particles = plan.particles;
            let is_quick =
                |speed: &f64| particles <= up_to && (particles * MIN_STEPS) as f64 <= speed * MAX_SECONDS;
            for (target, speed) in targets.iter().zip(&mut last_speeds) {
                let Some(_) = speed.take().filter(is_quick) else { continue };
                print_stderr(format_args!(
                    "Timing {} of `{}` on {}",
                    counted(particles, "particle"),
                    self.scene,
                    target.name
                ));
                match steps_per_second(&scene, &target.options) {
                    Err(error) if error.is_bad_input() => {
                        print_stderr("Skipped: this size does not fit in memory")
                    }
                    rate => *speed = Some(rate? * particles as f64),
                }
            }
            if last_speeds.iter().all(Option::is_none) {
                break;
            }
            rows.push(BenchRow { solver: self.solver, particles, speeds: last_speeds.clone() });
        }
        Ok(())
    }
}

fn steps_per_second(scene: &Scene, options: &Options) -> Result<f64, Error> {
    let mut simulation = Simulation::new(scene, options)?;
    // Warm up: the first steps allocate buffers.
    simulation.advance(10)?;
    let started = Instant::now();
    let mut steps = 0;
    let mut batch = MIN_STEPS;
    loop {
        steps += simulation.advance(batch)?;
        let seconds = started.elapsed().as_secs_f64();
        if seconds >= MIN_SECONDS {
            return Ok(steps as f64 / seconds);
        }
        batch = (steps as f64 * (MIN_SECONDS / seconds - 1.0)) as u64 + 1;
    }
}

impl BenchRow {
    /// The GPU's speedup over each CPU target. Empty without a GPU.
    fn speedups(&self, targets: &[BenchTarget]) -> Vec<Option<f64>> {
        match (targets.last(), self.speeds.split_last()) {
            (Some(target), Some((gpu, others))) if target.is_gpu() => {
                others.iter().map(|other| gpu.zip(*other).map(|(gpu, other)| gpu / other)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn to_json(&self, targets: &[BenchTarget]) -> Value {
        let by_key = |values: &[Option<f64>]| {
            targets.iter().map(|target| target.key).zip(values.iter().copied()).collect::<Value>()
        };
        let gpu = targets.iter().find(|target| target.is_gpu()).map_or("cuda", |gpu| gpu.key);
        json!({
            "solver": self.solver,
            "particles": self.particles,
            "particle_steps_per_second": by_key(&self.speeds),
            format!("{gpu}_speedup_over"): by_key(&self.speedups(targets)),
        })
    }
}

fn table(targets: &[BenchTarget], rows: &[BenchRow]) -> String {
    let mut header = vec!["solver".to_owned(), "particles".into()];
    header.extend(targets.iter().map(|target| target.name.clone()));
    let compared = rows.first().map_or(0, |row| row.speedups(targets).len());
    header.extend(targets[..compared].iter().map(|target| format!("GPU speedup vs {}", target.name)));
    let line = |cells: &[String]| {
        let padded =
            cells.iter().zip(&header).skip(1).map(|(cell, name)| format!("  {cell:>0$}", name.len()));
        format!("{:9}{}\n", cells[0], padded.collect::<String>())
    };
    let cells = |row: &BenchRow| {
        let speeds = row.speeds.iter().map(|speed| speed.map(|speed| significant(speed / 1e6, 3)));
        let speedups =
            row.speedups(targets).into_iter().map(|ratio| ratio.map(|ratio| significant(ratio, 3) + "×"));
        let figures = speeds.chain(speedups).map(|cell| cell.unwrap_or("-".into()));
        line(&[row.solver.into(), grouped(row.particles)].into_iter().chain(figures).collect::<Vec<_>>())
    };
    format!(
        "Million particle-steps per second\n{}{}",
        line(&header),
        rows.iter().map(cells).collect::<String>()
    )
}

fn plot(targets: &[BenchTarget], rows: &[BenchRow]) -> String {
    meniscus_runner::svg(&WORKLOADS.map(|BenchWorkload { solver, scene, .. }| {
        let curve = |(column, target): (usize, &BenchTarget)| {
            let solver_rows = rows.iter().filter(|row| row.solver == solver);
            PlotCurve {
                label: target.name.clone(),
                points: solver_rows
                    .filter_map(|row| Some([row.particles as f64, row.speeds[column]? / 1e6, 0.0]))
                    .collect(),
            }
        };
        Plot {
            title: format!("{solver}: {scene}"),
            x_label: "particles".into(),
            y_label: "million particle-steps a second".into(),
            is_logarithmic: true,
            curves: targets.iter().enumerate().map(curve).collect(),
        }
    }))
}
