//! Compressed text, and tables as spreadsheets save them.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use meniscus_engine::view::Playback;
use serde_json::json;

use super::{Import, assert_close, info, lennard_jones};
use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 2] =
    named![pair_tables_are_read_as_spreadsheets_save_them, motion_tables_are_read_as_spreadsheets_save_them];
pub const ONCE: [Test; 4] = named![
    the_units_of_a_header_must_be_those_of_the_scene,
    any_text_may_be_compressed,
    damaged_and_oversized_archives_are_rejected,
    ambiguous_tables_are_rejected
];

const TWO_FRAMES: &str = "2\n\nAr 0 0 0\nAr 1 2 3\n2\n\nAr 0 0 0\nAr 4 5 6\n";
const TANK: &str = "box.size = [0.4, 0.3]
fluid.spacing = 0.05
fill = [{ region.box = { min = [0.2, 0], max = [0.4, 0.1] } }]
solid = [{ name = 'p', shape.box = { min = [0.02, 0], max = [0.12, 0.2] }, motion.table.file = 'motion.csv' }]
gauge.P.pose = 'p'
stage = [{ duration = 0.02 }]
output = { every = 0.02, checkpoint = false }
";

fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A Lennard-Jones table for r from 0.8 to 2.5. `row` formats the distance, the energy and the force.
fn pair_table(header: &str, row: impl Fn([String; 3]) -> String) -> String {
    let numbers = |r: f64| [r, lennard_jones(1.0, 1.0, r), 48.0 * r.powi(-13) - 24.0 * r.powi(-7)];
    let rows = (16..=50).map(|k| numbers(0.05 * f64::from(k)));
    let lines = rows
        .map(|[r, energy, force]| row([format!("{r:.3}"), format!("{energy:.6}"), format!("{force:.6}")]));
    [header.to_owned()].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

/// Two atoms 1.2 apart, with the table as their pair potential.
fn with_table(dir: &TestDir, name: &str, table: impl AsRef<[u8]>) -> Import {
    let text = format!("units = 'reduced'\npair.table.file = {}", dir.write(name, table));
    Import::new("in.xyz", "2\n\nA 0 0 0\nA 1.2 0 0\n", &text, &[])
}

fn pair_tables_are_read_as_spreadsheets_save_them(rig: &Rig) {
    for table in [
        pair_table("r;energy;force", |cells| cells.join(";").replace('.', ",")),
        pair_table("r\tU\tF", |cells| cells.join("\t").replace('.', ",")),
        pair_table("Fitted in May, 2024\n\nr,U,F", |cells| {
            format!("\"{}\"", cells.join("\",\"").replace('-', "−"))
        }),
        pair_table("row,Force,note,r (σ),Energy,error", |[r, energy, force]| {
            format!("7,{force},\"a, b\",{r},{energy},0.01")
        }),
        pair_table("# r U F error", |cells| cells.join("  ") + " 0.01 # measured"),
        pair_table(";;;", |cells| format!(";{};checked;", cells.join(";"))).replace('\n', "\r"),
    ] {
        assert_close(
            &table,
            with_table(&TestDir::new(), "pair.csv", &table).potential(rig),
            lennard_jones(1.0, 1.0, 1.2),
        );
    }
}

fn motion_tables_are_read_as_spreadsheets_save_them(rig: &Rig) {
    let poses = |table: &str| {
        let dir = TestDir::new();
        dir.write("scene.toml", TANK);
        dir.write("motion.csv", table);
        dir.run(rig, "scene.toml", "out", &[]).expect_status(0);
        dir.table("out/gauges.csv")
    };
    let plain = poses("time,x\n0,0\n0.04,0.008\n");
    let last = plain.last().unwrap();
    assert_near("the paddle's displacement", last[1] - plain[0][1], 0.2 * last[0], 1e-7);
    for table in [
        "time,x,Remarks\n0,0,checked\n0.04,0.008,\"by Ann, twice\"\n",
        "Paddle 3; 2024\nrun;Time (ms);X [mm]\n1;0;0\n1;40,0;8,0\n",
        "time\tx\ns\tcm\n0\t0\n0.04\t0.8\n",
        "time   x_mm  note\n0  0\n0.04  8  the end\n",
    ] {
        assert_eq!(poses(table), plain, "{table}");
    }
}

fn ambiguous_tables_are_rejected(rig: &Rig) {
    let dir = TestDir::new();
    for (table, phrase) in [
        ("r;U\n0,5;1.234\n1;0,5\n2;0,1\n3;0\n", "line 2: `1.234` may have decimals or grouped thousands"),
        ("r,U\n0.5,\"1,234\"\n1,5\n2,1\n3,0\n", "line 2: `1,234` may have decimals or grouped thousands"),
        ("r,U,F\n0.5,9,1\n\n1,,1\n2,1,1\n3,0,1\n", "line 4: column 2 is empty"),
        ("r,U\n0.5,9\n1,5,5\n2,1\n3,0\n", "line 3: this row has 3 columns"),
        ("1 0.5 9 1\n2 1.0 5 1\n3 1.5 1 1\n4 2.0 0 1\n", "may number the rows"),
    ] {
        assert_contains(&with_table(&dir, "pair.csv", table).rejection(rig), &[phrase]);
    }
    dir.write("scene.toml", TANK);
    dir.write("motion.csv", "time,x,y position\n0,0,0\n1,0.1,0.1\n");
    assert_contains(
        &dir.run(rig, "scene.toml", "out", &[]).expect_status(2).stderr,
        &["whether `y position` is the column `y`"],
    );
}

fn any_text_may_be_compressed(rig: &Rig) {
    let dir = TestDir::new();
    let utf16: Vec<u8> = format!("\u{feff}{TWO_FRAMES}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    let in_two_members = [gzip(&TWO_FRAMES[..9]), gzip(&TWO_FRAMES[9..])].concat();
    for (name, contents) in [
        ("a.xyz.gz", &in_two_members[..]),
        ("b.XYZ.GZ", &gzip(&utf16)),
        ("a.xyz.bz2", include_bytes!("../../data/exchange/two-frames.xyz.bz2")),
        ("a.xyz.xz", include_bytes!("../../data/exchange/two-frames.xyz.xz")),
    ] {
        let text = "units = 'reduced'\npair.lennard_jones = { sigma = 1, epsilon = 1, cutoff = 2 }";
        let frame = Import::new(name, contents, text, &["import.frame=-1"]).start(rig).snapshot().unwrap();
        assert_near(name, frame.positions()[1][2], 6.0, 1e-6);
        dir.write(name, contents);
        assert_eq!(Playback::open(&dir.path(name), &[]).unwrap().times().len(), 2);
    }
    assert_eq!(info("data.in.gz", gzip(include_str!("../../data/three-atoms.data")))["atoms"], json!(3));
    assert_eq!(info("a.obj.gz", gzip("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"))["triangles"], json!(1));
    let table = gzip(pair_table("", |cells| cells.join(" ")));
    assert_close(
        "table",
        with_table(&dir, "pair.dat.gz", table).potential(rig),
        lennard_jones(1.0, 1.0, 1.2),
    );
    dir.write("tank.toml.gz", gzip(TANK.replace("motion.csv", "motion.csv.gz")));
    dir.write("motion.csv.gz", gzip("time,x\n0,0\n0.04,0.008\n"));
    dir.meniscus(&rig.command(&["run", "tank.toml.gz"], &["output.checkpoint=true"])).expect_status(0);
    dir.resume(rig, "runs/tank", &["stage.0.duration=0.03"]).expect_status(0);
}

fn damaged_and_oversized_archives_are_rejected(_: &Rig) {
    let dir = TestDir::new();
    let whole = gzip(TWO_FRAMES);
    let xz = include_bytes!("../../data/exchange/two-frames.xyz.xz");
    let bomb = gzip(format!("#{}\n", "x".repeat(500_000))).repeat(600);
    for (name, contents, phrase) in [
        ("a.xyz.gz", &whole[..whole.len() - 6], "damaged or truncated"),
        ("a.xyz.xz", &xz[..xz.len() - 6], "damaged or truncated"),
        ("a.xyz.bz2", TWO_FRAMES.as_bytes(), "damaged or truncated"),
        ("a.xyz", &whole, "must end in .gz"),
        ("a.dcd.gz", &whole, "only text formats"),
        ("a.xyz.gz", &bomb, "expands to more than 256 MB"),
    ] {
        dir.write(name, contents);
        assert_contains(&dir.meniscus(&["info", name]).expect_status(2).stderr, &[name, phrase]);
    }
}

fn the_units_of_a_header_must_be_those_of_the_scene(rig: &Rig) {
    let dir = TestDir::new();
    let file = dir.write("pair.csv", pair_table("r (Å),energy (kcal/mol),force", |cells| cells.join(",")));
    let import = |unit: &str| {
        let text = format!(
            "pair.table = {{ file = {file}, length_unit = 'Å', energy_unit = '{unit}' }}\nspecies.A.mass = '1 u'"
        );
        Import::new("in.xyz", "2\n\nA 0 0 0\nA 1.2 0 0\n", &text, &[])
    };
    assert_close("energy", import("kcal/mol").potential(rig), 4.184 * lennard_jones(1.0, 1.0, 1.2));
    assert_contains(&import("kJ/mol").rejection(rig), &["`kcal/mol`", "`energy_unit`"]);
}
