//! Failing GPU drivers, memory limits and limited file systems. The mocks are in `tests/data/mocks`.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::{SWEEP, column, dir_with_scene};
use crate::checkpoints::assert_same_results;
use crate::rig::{ProgramOutput, Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const ON_LINUX: [Test; 3] = named![
    the_memory_check_sees_ulimit,
    selecting_among_too_many_atoms_is_refused,
    the_slurm_script_requests_memory_for_the_largest_run
];
pub const WITH_MOCKS: [Test; 4] = named![
    each_driver_error_is_explained,
    a_run_whose_gpu_fails_at_the_start_has_its_tables,
    a_file_system_needs_neither_locks_nor_fsync,
    a_run_on_a_full_disk_says_that_it_failed,
];
pub const WITH_FFMPEG: [Test; 1] = named![an_mp4_names_its_codec_and_colors];

fn compile(dir: &TestDir, source: &str, name: &str) -> PathBuf {
    dir.write("mock.c", source);
    let arguments = ["-shared", "-fPIC", "-w", "mock.c", "-o", name];
    ProgramOutput::of(Command::new("cc").args(arguments).current_dir(dir.path(""))).expect_status(0);
    dir.path(name)
}

fn desk_with_driver() -> TestDir {
    let dir = dir_with_scene();
    compile(&dir, include_str!("../../data/mocks/driver.c"), "libcuda.so.1");
    dir
}

fn with_failing_driver(dir: &TestDir, call: &str, code: &str, arguments: &[&str]) -> ProgramOutput {
    let mut program = dir.program(arguments);
    ProgramOutput::of(
        program.env("LD_LIBRARY_PATH", dir.path("")).env("FAIL_CALL", call).env("FAIL_CODE", code),
    )
}

fn each_driver_error_is_explained(_: &Rig) {
    let dir = desk_with_driver();
    for (call, code, cause) in [
        ("cuInit", "46", "exclusive mode"),
        ("cuDevicePrimaryCtxRetain", "46", "exclusive mode"),
        ("cuDriverGetVersion", "34", "stub"),
        ("cuInit", "100", "finds no"),
        ("cuInit", "803", "different versions"),
        ("cuMemGetInfo_v2", "810", "MPS"),
        ("cuMemsetD8Async", "226", "the driver's own words (CUDA error 226)"),
        ("cuDeviceGetName", "123456", "CUDA error 123456"),
        ("cuStreamCreateWithPriority", "-1", "CUDA error -1"),
        ("none", "0", "has no function cuMemcpyDtoHAsync_v2"),
    ] {
        let message =
            with_failing_driver(&dir, call, code, &["doctor", "--backend", "cuda"]).expect_status(2).stderr;
        assert_contains(&message, &[cause, "help: "]);
    }
}

fn a_run_whose_gpu_fails_at_the_start_has_its_tables(rig: &Rig) {
    let dir = desk_with_driver();
    let barostat = "stage=[{ steps = 1, thermostat.bussi.temperature = 1, barostat.pressure = 1 }]";
    let fluid = ["fluid.spacing=0.1", "stage=[{ steps = 1 }]", "gauge.probe.velocity=[0.1, 0.1, 0.1]"];
    for (index, (scene, overrides)) in
        [("s.toml", &[][..]), ("s.toml", &[barostat]), ("dam-break", &fluid)].into_iter().enumerate()
    {
        let [failed, good] = ["failed", "good"].map(|name| format!("{name}-{index}"));
        let command = Rig::CUDA.command(&["run", scene, "--out", &failed], overrides);
        assert_contains(
            &with_failing_driver(&dir, "cuLinkCreate_v2", "221", &command).expect_status(1).stderr,
            &["JIT compiler"],
        );
        assert_eq!(dir.json(&format!("{failed}/summary.json"))["status"], "failed");
        dir.run(rig, scene, &good, overrides).expect_status(0);
        for table in
            ["thermo.csv", "gauges.csv"].into_iter().filter(|table| dir.path(&good).join(table).exists())
        {
            let header = dir.read(&format!("{good}/{table}")).lines().next().unwrap().to_owned();
            assert_eq!(dir.read(&format!("{failed}/{table}")), header + "\n");
        }
        dir.resume(rig, &failed, &[]).expect_status(0);
        assert_same_results(&dir, [&good, &failed]);
    }
}

fn a_file_system_needs_neither_locks_nor_fsync(rig: &Rig) {
    let dir = dir_with_scene();
    let mock = compile(&dir, include_str!("../../data/mocks/bare-file-system.c"), "mock.so");
    let overrides = ["sweep.replicas=4", "stage.0.steps=5", "output.trajectory=true"];
    for out in ["first", "second", "third"] {
        let shards = ["1/4", "2/4", "3/4", "4/4"].map(|shard| {
            let mut program =
                dir.program(&rig.command(&["sweep", "s.toml", "--out", out, "--shard", shard], &overrides));
            program.env("LD_PRELOAD", &mock).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
        });
        for output in shards.map(|shard| shard.wait_with_output().unwrap()) {
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success() && !said.contains("warning"), "{said}");
        }
        assert_eq!(column(&dir, &format!("{out}/sweep.csv"), "status"), ["completed"; 4]);
    }
}

fn a_run_on_a_full_disk_says_that_it_failed(rig: &Rig) {
    let dir = dir_with_scene();
    let mock = compile(&dir, include_str!("../../data/mocks/small-disk.c"), "mock.so");
    let overrides = [
        "stage=[{ steps = 400, analysis.rdf.every = 5 }]",
        "output.trajectory=true",
        "output.checkpoint_every='2 ms'",
    ];
    dir.run(rig, "s.toml", "whole", &overrides).expect_status(0);
    for pages in ["4", "9", "35", "60", "100"] {
        let mut program = dir.program(&rig.command(&["run", "s.toml", "--out", pages], &overrides));
        program.env("LD_PRELOAD", &mock).env("DISK_FOLDER", pages).env("DISK_PAGES", pages);
        assert_contains(&ProgramOutput::of(&mut program).expect_status(1).stderr, &["No space left"]);
        let summary = dir.json(&format!("{pages}/summary.json"));
        assert_eq!(summary["status"], "failed", "{pages}");
        assert!(dir.table(&format!("{pages}/thermo.csv")).iter().all(|row| row.len() == 8));
        // The two smallest disks have no space to reserve for the analysis tables.
        assert!(dir.path(pages).join("rdf-0.csv").exists() || ["4", "9"].contains(&pages), "{pages}");
        dir.resume(rig, pages, &[]).expect_status(0);
        assert_same_results(&dir, ["whole", pages]);
    }
}

fn the_memory_check_sees_ulimit(rig: &Rig) {
    let dir = dir_with_scene();
    for option in ["-v", "-d"] {
        let limited = |cells: &str| {
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &format!("ulimit {option} 600000; exec \"$@\""), "sh"])
                .arg(dir.program(&[]).get_program());
            ProgramOutput::of(shell.args(rig.command(&["run", "s.toml"], &[cells])).current_dir(dir.path("")))
        };
        assert_contains(
            &limited("fill.0.cells=[90, 90, 90]").expect_status(2).stderr,
            &[&format!("ulimit {option}")],
        );
        limited("fill.0.cells=[4, 4, 4]").expect_status(0);
    }
}

fn selecting_among_too_many_atoms_is_refused(_: &Rig) {
    let dir = TestDir::new();
    let limited = |arguments: &[&str]| {
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -v 4000000; exec \"$@\"", "sh"]).arg(dir.program(&[]).get_program());
        shell.args(arguments).args(["--backend", "cpu", "--threads", "2"]);
        for set in [
            "fill.0.cells=[700, 700, 700]",
            "frozen=z < 3",
            "group.top=z > 50",
            "stage.0.group.top.hold=true",
        ] {
            shell.args(["--set", set]);
        }
        ProgramOutput::of(shell.current_dir(dir.path("")))
    };
    assert_contains(
        &limited(&["run", "melt"]).expect_status(2).stderr,
        &["selecting or naming atoms", "ulimit -v"],
    );
    assert_contains(
        &limited(&["check", "melt", "--gpu-memory", "80"]).expect_status(0).stdout,
        &["1,372,000,000", "of 80 GB"],
    );
    assert_contains(&limited(&["run", "melt", "--slurm", "8"]).expect_status(0).stdout, &["--ntasks=8"]);
}

fn the_slurm_script_requests_memory_for_the_largest_run(rig: &Rig) {
    let dir = dir_with_scene();
    let mebibytes = |grid: &str| {
        let script =
            dir.meniscus(&rig.command(&["sweep", "s.toml", "--slurm"], &[grid])).expect_status(0).stdout;
        script.split_once("#SBATCH --mem=").unwrap().1.split_once("M\n").unwrap().0.parse::<u64>().unwrap()
    };
    assert!((100..1000).contains(&mebibytes(SWEEP)));
    // 32 million atoms of 300 to 500 bytes each, with a margin of 50%.
    assert!((13_000..24_000).contains(&mebibytes("sweep={ 'fill.0.cells' = [[3, 3, 3], [200, 200, 200]] }")));
}

fn an_mp4_names_its_codec_and_colors(rig: &Rig) {
    let dir = dir_with_scene();
    let command = ["render", "s.toml", "--every", "0.1", "--size", "65x47", "--out", "a.mp4"];
    dir.meniscus(&rig.command(&command, &[])).expect_status(0);
    let streams = ProgramOutput::of(Command::new("ffprobe").arg("-show_streams").arg(dir.path("a.mp4")))
        .expect_status(0)
        .stdout;
    let tags = ["color_space=bt709", "color_primaries=bt709", "color_transfer=bt709", "color_range=tv"];
    assert_contains(&streams, &[&tags[..], &["codec_name=h264", "pix_fmt=yuv420p", "nb_frames=3"]].concat());
}
