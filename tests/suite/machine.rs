//! `meniscus doctor` and `meniscus bench`.

use meniscus_engine::Backend;
use meniscus_engine::internal::probe_gpu;
use serde_json::Value;

use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 2] = named![doctor_finds_the_back_end, bench_gives_a_table_figures_and_a_plot];
pub const ONCE: [Test; 1] = named![doctor_says_what_to_do];

fn doctor_finds_the_back_end(rig: &Rig) {
    let (dir, backend) = (TestDir::new(), rig.backend.name());
    let facts: Value =
        dir.meniscus(&["doctor", "--backend", backend, "--json"]).expect_status(0).stdout.parse().unwrap();
    assert_eq!(facts["cpu"]["threads"], std::thread::available_parallelism().unwrap().get());
    assert!([128, 256, 512].map(Value::from).contains(&facts["cpu"]["vector_bits"]));
    assert_eq!(facts.get("cuda").is_some(), rig.backend == Backend::Cuda);
    let text = dir.meniscus(&["doctor", "--backend", backend]).expect_status(0).stdout;
    assert_contains(&text, &["-bit vectors", "from 200 atoms", "1,000 fluid particles"]);
    if rig.backend == Backend::Cuda {
        assert_eq!(facts["cuda"]["cards"][0]["name"], probe_gpu().unwrap());
        assert!(
            ["to_card", "from_card", "on_card"]
                .iter()
                .all(|way| facts["cuda"]["bytes_per_second"][way].as_f64() > Some(0.0))
        );
        assert_contains(&text, &["card 0: ", "supports CUDA", "/s from the host"]);
    }
}

fn doctor_says_what_to_do(_: &Rig) {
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
    let facts: Value = serde_json::from_slice(&bare(&["doctor", "--json"]).stdout).unwrap();
    let text = String::from_utf8(bare(&["doctor"]).stdout).unwrap();
    for part in ["cuda", "graphics", "ffmpeg"] {
        assert_contains(&text, &["missing", "help"].map(|key| facts[part][key].as_str().unwrap()));
    }
    assert_eq!(bare(&["doctor", "--backend", "cuda"]).status.code(), Some(2));
    assert_eq!(bare(&["bench", "--backend", "cuda"]).status.code(), Some(2));
    assert!(!dir.path("runs").exists());
}

fn bench_gives_a_table_figures_and_a_plot(rig: &Rig) {
    let (dir, has_card) = (TestDir::new(), rig.backend == Backend::Cuda);
    let table = dir
        .meniscus(&["bench", "--up-to", "6000", "--backend", if has_card { "auto" } else { "cpu" }])
        .expect_status(0)
        .stdout;
    assert_contains(&table, &["1 thread", "molecules      4,000", "fluid"]);
    assert_eq!(table.contains("card over 1 thread"), has_card);
    assert_contains(&dir.read("runs/bench/bench.svg"), &["<svg", "1 thread", "fluid: dam-break"]);
    let results = dir.json("runs/bench/bench.json")["results"].as_array().unwrap().clone();
    assert_eq!(results.len(), 2);
    for row in results {
        let speed = |key: &str| row["particle_steps_per_second"][key].as_f64().unwrap();
        assert!(speed("one_thread") > 0.0);
        if has_card {
            let speedup = row["cuda_speedup_over"]["one_thread"].as_f64().unwrap();
            assert_near("speed-up", speedup * speed("one_thread") / speed("cuda"), 1.0, 1e-9);
        }
    }
    assert_contains(
        &dir.meniscus(&["bench", "--out", "runs/bench"]).expect_status(2).stderr,
        &["already has files"],
    );
}
