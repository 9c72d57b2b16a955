//! The viewer's two threads with no window, while the water is dragged for one second in two.
//!
//! `cargo bench --bench viewer` covers this machine's back ends; `-- cpu`, `-- cuda` or `-- wgpu` covers one.

#[allow(dead_code)]
mod common;

use common::{Result, gpu_backends, is_wanted};
use meniscus_engine::{Backend, Options};
use meniscus_viewer::{BenchmarkResult, OpenTarget, run_benchmark};

const SECONDS: f64 = 10.0;
const FRAMES_PER_SECOND: f64 = 32.0;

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
    if is_wanted("cpu") {
        time("pool", Backend::Cpu, &[], None, [0.4, 0.4, 0.22])?;
        time("toy-box", Backend::Cpu, &[], None, [0.4, 0.4, 0.22])?;
        time("swirl-2d", Backend::Cpu, &[], None, [0.8, 0.5, 0.0])?;
    }
    for (backend, _) in gpu_backends() {
        // Pools of 250,000 and a million particles.
        for width in [6.25, 12.5] {
            let size = format!("[{width}, {width}, 2]");
            let fill = format!(
                "{{ region.box = {{ min = [0, 0, 0], max = [{width}, {width}, 0.8] }}, dye = 'step(sin(x) - 0.9)' }}"
            );
            let block = format!("[{}, {}, 0.8]", 0.64 * width, 0.48 * width);
            let overrides = [
                ("box.size", &*size),
                ("fluid.spacing", "0.05"),
                ("fill.0", &fill),
                ("solid.0.position", &block),
                ("tool", "[]"),
                ("view", "{}"),
            ];
            time("pool", backend, &overrides, Some([1920, 1080]), [0.4 * width, 0.48 * width, 0.7])?;
        }
    }
    Ok(())
}
