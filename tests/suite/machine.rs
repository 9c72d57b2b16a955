//! `meniscus doctor` and `meniscus bench`.

use meniscus_engine::Backend;
use meniscus_engine::internal::probe_gpu;
use serde_json::Value;

use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 2] = named![doctor_finds_the_backend, bench_gives_a_table_figures_and_a_plot];
pub const ONCE: [Test; 1] = named![doctor_explains_what_is_missing];

fn doctor_finds_the_backend(rig: &Rig) {
    let dir = TestDir::new();
    let backend = rig.backend.name();
    let report: Value =
        dir.meniscus(&["doctor", "--backend", backend, "--json"]).expect_status(0).stdout.parse().unwrap();
    assert_eq!(report["cpu"]["threads"], std::thread::available_parallelism().unwrap().get());
    assert!([128, 256, 512].map(Value::from).contains(&report["cpu"]["vector_bits"]));
    assert_eq!(report.get("cuda").is_some(), rig.backend == Backend::Cuda);
    let text = dir.meniscus(&["doctor", "--backend", backend]).expect_status(0).stdout;
    assert_contains(&text, &["-bit vectors", "from 200 atoms", "1,000 fluid particles"]);
    if rig.backend == Backend::Wgpu {
        assert_eq!(report["wgpu"]["adapter"], report["graphics"]["adapter"]);
        assert_contains(&text, &[" works, through ", "its largest buffer"]);
    }
    if rig.backend == Backend::Cuda {
        assert_eq!(report["cuda"]["cards"][0]["name"], probe_gpu().unwrap());
        assert!(
            ["to_card", "from_card", "on_card"]
                .iter()
                .all(|direction| report["cuda"]["bytes_per_second"][direction].as_f64() > Some(0.0))
        );
        assert_contains(&text, &["GPU 0: ", "supports CUDA", "/s from the host"]);
    }
}

fn doctor_explains_what_is_missing(_: &Rig) {
    let dir = TestDir::new();
    let bare = |arguments: &[&str]| {
        let hidden = [("CUDA_VISIBLE_DEVICES", ""), ("PATH", ""), ("WGPU_BACKEND", "noop")];
        dir.program(arguments)
            .envs(hidden)
            .env_remove("DISPLAY")
            .env_remove("WAYLAND_DISPLAY")
            .output()
            .unwrap()
    };
    let report: Value = serde_json::from_slice(&bare(&["doctor", "--json"]).stdout).unwrap();
    let text = String::from_utf8(bare(&["doctor"]).stdout).unwrap();
    for part in ["cuda", "wgpu", "graphics", "ffmpeg"] {
        assert_contains(&text, &["missing", "help"].map(|key| report[part][key].as_str().unwrap()));
    }
    for backend in ["cuda", "wgpu"] {
        assert_eq!(bare(&["doctor", "--backend", backend]).status.code(), Some(2));
        assert_eq!(bare(&["bench", "--backend", backend]).status.code(), Some(2));
    }
    assert!(!dir.path("runs").exists());
}

fn bench_gives_a_table_figures_and_a_plot(rig: &Rig) {
    let dir = TestDir::new();
    let has_gpu = rig.backend == Backend::Cuda;
    let table = dir
        .meniscus(&["bench", "--up-to", "6000", "--backend", if has_gpu { "auto" } else { rig.name }])
        .expect_status(0)
        .stdout;
    let (key, title) =
        if rig.backend == Backend::Wgpu { ("wgpu", "particles") } else { ("one_thread", "1 thread") };
    assert_contains(&table, &[title, "molecules      4,000", "fluid"]);
    assert_eq!(table.contains("GPU speedup vs 1 thread"), has_gpu);
    assert_contains(&dir.read("runs/bench/bench.svg"), &["<svg", title, "fluid: dam-break"]);
    let results = dir.json("runs/bench/bench.json")["results"].as_array().unwrap().clone();
    assert_eq!(results.len(), 2);
    for row in results {
        let speed = |key: &str| row["particle_steps_per_second"][key].as_f64().unwrap();
        assert!(speed(key) > 0.0);
        if has_gpu {
            let speedup = row["cuda_speedup_over"]["one_thread"].as_f64().unwrap();
            assert_near("speed-up", speedup * speed("one_thread") / speed("cuda"), 1.0, 1e-9);
        }
    }
    assert_contains(
        &dir.meniscus(&["bench", "--out", "runs/bench"]).expect_status(2).stderr,
        &["already has files"],
    );
}
