//! The cost of free bodies: cubes of 10 cm that fall into a pool of 220,000 particles.
//!
//! `cargo bench --bench bodies` needs a GPU.

#[allow(dead_code)]
mod common;

use common::{REPEATS, Result, gpu_unless_skipped, median, run};

const SECONDS: f64 = 3.0;

/// Overrides for `toy-box`.
const POOL: [&str; 8] = [
    "box.size=[9, 6.6, 2.4]",
    "fluid.spacing=0.04",
    "fill.0.region.box.max=[9, 6.6, 0.24]",
    "joint=[]",
    "rope=[]",
    "gauge={}",
    "output={ every = 0.1, final = false, checkpoint = false }",
    "stage.0.duration=3",
];

fn cubes(count: [u32; 3], step: [f64; 3]) -> String {
    format!(
        "solid=[{{ shape.box = {{ min = [0.06, 0.06, 0.3], max = [0.16, 0.16, 0.4] }}, density = 500, \
         copies = {{ count = {count:?}, step = {step:?}, random_rotation = true }} }}]"
    )
}

fn main() -> Result<()> {
    let Some(gpu) = gpu_unless_skipped() else { return Ok(()) };
    println!("{SECONDS} simulated seconds on {gpu}, the median of {REPEATS} runs");
    for (name, solids) in [
        ("no bodies", "solid=[]".into()),
        ("300 all over the pool", cubes([20, 15, 1], [0.45, 0.44, 0.0])),
        ("3,000 all over the pool", cubes([50, 30, 2], [0.178, 0.215, 0.18])),
    ] {
        let once = |_| run("toy-box", &["--backend", "cuda"], &[&POOL[..], &[&solids]].concat());
        let runs = (0..REPEATS).map(once).collect::<Result<Vec<_>>>()?;
        let of = |key: &str| median(runs.iter().filter_map(|summary| summary[key].as_f64()).collect());
        let step = of("particles") / of("particle_steps_per_second");
        println!(
            "{name}: {:.1} s with start-up; {} steps of {:.2} ms, {:.2} of real time",
            of("wall"),
            of("steps"),
            1e3 * step,
            SECONDS / (step * of("steps"))
        );
    }
    Ok(())
}
