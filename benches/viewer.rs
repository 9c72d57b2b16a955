//! The viewer's two threads with no window, while the water is dragged for one second in two.
//!
//! `cargo bench --bench viewer` covers this machine's back ends; `-- cpu` or `-- cuda` covers one.

#[allow(dead_code)]
mod common;

use common::{Result, gpu_unless_skipped, is_only};
use meniscus_engine::{Backend, Options};
use meniscus_viewer::{BenchmarkResult, OpenTarget, run_benchmark};

const SECONDS: f64 = 10.0;
const FRAMES_PER_SECOND: f64 = 32.0;
const LARGE_POOL: [(&str, &str); 6] = [
    ("box.size", "[12.5, 12.5, 2]"),
    ("fluid.spacing", "0.05"),
    ("fill.0", "{ region.box = { min = [0, 0, 0], max = [12.5, 12.5, 0.8] }, dye = 'step(sin(x) - 0.9)' }"),
    ("solid.0.position", "[8, 6, 0.8]"),
    ("tool", "[]"),
    ("view", "{}"),
];

fn time(
    target: &str,
    backend: Backend,
    overrides: &[(&str, &str)],
    size: Option<[u32; 2]>,
    grab_point: [f64; 3],
) -> Result<()> {
    let overrides = overrides.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    let open_target =
        OpenTarget { target: target.into(), overrides, options: Options::default().backend(backend) };
    let BenchmarkResult {
        particles,
        spacing,
        real_time_factor,
        frames_per_second,
        draw_seconds,
        lag_frames,
        is_shared,
    } = run_benchmark(&open_target, size, grab_point, SECONDS, FRAMES_PER_SECOND)?;
    println!(
        "{target} on {}: {particles} particles at {spacing} m, {real_time_factor:.2} of real time",
        backend.name()
    );
    println!(
        "  {frames_per_second:.1} frames a second of {:.1} ms; input lag {lag_frames} frames; shared: {is_shared}",
        draw_seconds * 1e3
    );
    Ok(())
}

fn main() -> Result<()> {
    if !is_only("cuda") {
        time("pool", Backend::Cpu, &[], None, [0.4, 0.4, 0.22])?;
        time("toy-box", Backend::Cpu, &[], None, [0.4, 0.4, 0.22])?;
        time("swirl-2d", Backend::Cpu, &[], None, [0.8, 0.5, 0.0])?;
    }
    if gpu_unless_skipped().is_some() {
        time("pool", Backend::Cuda, &LARGE_POOL, Some([1920, 1080]), [5.0, 6.0, 0.7])?;
    }
    Ok(())
}
