//! `meniscus render`. The pictures in `tests/data/pictures` were made by this renderer, so they show only
//! that nothing has changed.

use meniscus_viewer::{OpenTarget, RenderJob, render_to_file};

use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 2] =
    named![each_render_mode_matches_its_stored_picture, a_run_is_played_back_as_it_looked];
pub const ON_GPU: [Test; 1] = named![shared_memory_shows_what_a_copy_does];
pub const ONCE: [Test; 4] = named![
    much_still_water_is_drawn_as_flat_as_little,
    a_movie_has_its_frames,
    numbered_pictures_replace_nothing_unless_forced,
    invalid_arguments_write_nothing
];

const POOL: [&str; 5] = ["pool", "--set", "fluid.spacing=0.04", "--set", "stage.0.duration=0.5"];

fn pixels(png: &[u8]) -> Vec<u8> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    pixels
}

/// The mean absolute difference of the channels, out of 255.
fn difference(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / a.len() as f64
}

fn render(dir: &TestDir, rig: &Rig, arguments: &[&str]) -> Vec<u8> {
    let fixed = [
        "--out",
        "picture.png",
        "--force",
        "--size",
        "240x150",
        "--threads",
        "1",
        "--backend",
        rig.backend.name(),
    ];
    dir.meniscus(&[&["render"], arguments, &fixed].concat()).expect_status(0);
    std::fs::read(dir.path("picture.png")).unwrap()
}

fn each_render_mode_matches_its_stored_picture(rig: &Rig) {
    let simple: [(&str, &[&str], &[u8]); 3] = [
        ("water", &POOL, include_bytes!("../../data/pictures/water.png")),
        (
            "flat",
            &["swirl-2d", "--set", "fluid.spacing=0.02", "--at", "0.5"],
            include_bytes!("../../data/pictures/flat.png"),
        ),
        (
            "atoms",
            &["droplet", "--at", "0", "--set", "view.slice.y=20"],
            include_bytes!("../../data/pictures/atoms.png"),
        ),
    ];
    let molecules: (&str, &[&str], &[u8]) =
        ("molecules", &["salt-dissolving", "--at", "0"], include_bytes!("../../data/pictures/molecules.png"));
    for (name, arguments, expected) in rig.runnable(simple, [molecules]) {
        let picture = render(&TestDir::new(), rig, arguments);
        if let Some(folder) = std::env::var_os("MENISCUS_PICTURES") {
            std::fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), &picture).unwrap();
        }
        assert_near(name, difference(&pixels(&picture), &pixels(expected)), 0.0, 1.0);
    }
}

/// The tolerance for water covers the tool's ring, which files do not hold.
fn a_run_is_played_back_as_it_looked(rig: &Rig) {
    let dir = TestDir::new();
    dir.run(rig, "pool", "water", &[POOL[2], POOL[4]]).expect_status(0);
    let [live, played] = [&POOL[..], &["water"]].map(|what| pixels(&render(&dir, rig, what)));
    assert_near("water", difference(&live, &played), 0.0, 0.5);
    dir.run(rig, "droplet", "atoms", &["stage=[{ steps = 40 }]", "output.trajectory_every=20"])
        .expect_status(0);
    let [live, played] =
        ["atoms/scene.toml", "atoms"].map(|what| pixels(&render(&dir, rig, &[what, "--at", "0.1"])));
    assert_near("atoms", difference(&live, &played), 0.0, 0.2);
}

fn shared_memory_shows_what_a_copy_does(rig: &Rig) {
    let dir = TestDir::new();
    for target in ["pool", "droplet"] {
        let [shared, copied] = [true, false].map(|shares_memory| {
            let open_target =
                OpenTarget { target: target.into(), overrides: Vec::new(), options: rig.options() };
            let out = dir.path("picture.png");
            let at = Some("0.7".into());
            let job = RenderJob {
                out,
                force: true,
                size: [640, 400],
                at,
                until: None,
                every: None,
                frames_per_second: 25,
                shares_memory,
            };
            assert_eq!(render_to_file(&open_target, &job, &mut |_, _| ()).unwrap().is_shared, shares_memory);
            pixels(&std::fs::read(&job.out).unwrap())
        });
        // Where two spheres are exactly as near, the order of the particles decides.
        assert_near(target, difference(&shared, &copied), 0.0, 1e-3);
    }
}

/// The finer fluid has more particles than a software adapter draws of atoms. A random subset of them would have a rough
/// surface, and holes below it.
fn much_still_water_is_drawn_as_flat_as_little(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("tank.toml", "box.size = [1, 0.6]\nfill = [{ region.box = { min = [0, 0], max = [1, 0.4] } }]\nstage = [{ steps = 1 }]");
    let [coarse, fine] = ["fluid.spacing=0.002", "fluid.spacing=0.0008"]
        .map(|spacing| pixels(&render(&dir, rig, &["tank.toml", "--at", "0", "--set", spacing])));
    assert_near("difference", difference(&coarse, &fine), 0.0, 1.0);
}

fn a_movie_has_its_frames(_: &Rig) {
    let dir = TestDir::new();
    let reply = dir
        .meniscus(&["render", "sloshing", "--until", "0.2", "--size", "96x64", "--out", "a.gif"])
        .expect_status(0);
    assert_contains(&reply.stdout, &["6 frames"]);
    let bytes = std::fs::read(dir.path("a.gif")).unwrap();
    assert!(
        bytes.starts_with(b"GIF89a")
            && bytes.windows(3).filter(|window| window == b"\x21\xf9\x04").count() == 6
    );
}

fn numbered_pictures_replace_nothing_unless_forced(_: &Rig) {
    let dir = TestDir::new();
    let render = |more: &[&str]| dir.meniscus(&[&["render", "sloshing", "--size", "96x64"], more].concat());
    let picture = |name: &str| pixels(&std::fs::read(dir.path(name)).unwrap());
    render(&["--until", "0.2", "--every", "0.1", "--out", "frames/a-%03d.png"]).expect_status(0);
    render(&["--at", "0.2", "--out", "last.png"]).expect_status(0);
    assert_eq!(std::fs::read_dir(dir.path("frames")).unwrap().count(), 3);
    assert!(picture("frames/a-002.png") == picture("last.png"));
    assert!(picture("frames/a-000.png") != picture("last.png"));

    std::fs::remove_file(dir.path("frames/a-000.png")).unwrap();
    let shorter = ["--until", "0.1", "--every", "0.1", "--out", "frames/a-%03d.png", "--force"];
    assert_contains(&render(&shorter[..6]).expect_status(2).stderr, &["is there already"]);
    assert!(!dir.path("frames/a-000.png").exists());
    assert_contains(
        &render(&shorter).expect_status(0).stderr,
        &["a-002.png on are left from an earlier movie"],
    );
}

fn invalid_arguments_write_nothing(_: &Rig) {
    let dir = TestDir::new();
    for (arguments, phrase) in [
        (&["--out", "a.jpg"][..], ".png, .gif or .mp4"),
        (&["--out", "a.png", "--at", "3 m"], "is not a time"),
        (&["--out", "a.png", "--set", "view.color=species"], "speed"),
        (&["--out", "a.png", "--set", "script.events=[{ time = 1, temperature = 0 }]"], "no temperature"),
        (&["--out", "nowhere/a.png"], "cannot write"),
    ] {
        assert_contains(
            &dir.meniscus(&[&["render", "sloshing"], arguments].concat()).expect_status(2).stderr,
            &[phrase],
        );
    }
    assert_eq!(std::fs::read_dir(dir.path("")).unwrap().count(), 0);
}
