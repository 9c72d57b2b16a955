//! XTC and DCD. XTC is read back by the `molly` crate, which shares no code with the writer.

use glam::{DMat3, DVec3};
use meniscus_engine::view::Playback;
use serde_json::json;

use super::{Import, info};
use crate::rig::{Rig, TestDir, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 2] = named![xtc_round_trips_at_any_box_size, dcd_has_the_times_of_its_frames];
pub const ONCE: [Test; 2] = named![a_charmm_dcd_cell_is_read_as_a_matrix, dcd_is_read_in_each_dialect];

const PAIR: &str = "units = 'reduced'\npair.lennard_jones = { sigma = 1, epsilon = 1, cutoff = 2.5 }";

fn xtc_round_trips_at_any_box_size(rig: &Rig) {
    let sizes = [[12.0; 3], [2700.0; 3], [3000.0; 3], [16e3; 3], [18e3; 3], [15e3, 12.0, 12.0], [2e6; 3]];
    for size in sizes {
        let dir = TestDir::new();
        // Atoms of a chain are close, so XTC stores them as runs of short offsets; gas atoms are
        // stored in full.
        let text = format!(
            "{PAIR}
            box.size = {size:?}
            species.A = {{}}
            bond.b.harmonic = {{ k = 1, length = 1 }}
            molecule.m.chain = {{ species = 'A', count = 12, bond = 'b' }}
            fill = [{{ molecule = 'm', lattice = 'random', count = 3 }}, {{ lattice = 'random', count = 30 }}]
            stage = [{{ steps = 0 }}]
            output = {{ final = 'f.xtc', checkpoint = false }}"
        );
        dir.write("scene.toml", &text);
        dir.run(rig, "scene.toml", "out", &[]).expect_status(0);
        let written = rig.start(&scene(&text, &[])).snapshot().unwrap();
        let file = std::fs::read(dir.path("out/f.xtc")).unwrap();
        let noninteracting = Import::new(
            "f.xtc",
            file,
            PAIR,
            &["pair.lennard_jones.epsilon=0", "pair.lennard_jones.sigma=0.1"],
        );
        let read = noninteracting.start(rig).snapshot().unwrap();
        assert_eq!(read.positions().len(), 66);
        let errors = written
            .positions()
            .iter()
            .zip(read.positions())
            .map(|(&a, &b)| (DVec3::from(a) - DVec3::from(b)).abs().max_element());
        // The tolerance is half of XTC's rounding step, plus the reader's single precision.
        assert_near(&format!("{size:?}"), errors.fold(0.0, f64::max), 0.0, 0.0005 + 2e-7 * size[0]);
    }
}

/// Step numbers are not proportional to time here, because minimization advances only the step.
fn dcd_has_the_times_of_its_frames(rig: &Rig) {
    let dir = TestDir::new();
    let stages = "stage=[{ minimize = true, steps = 7 }, { steps = 30, dt = '4 fs' }]";
    for name in ["t.dcd", "t.xtc"] {
        let output = format!("output={{ trajectory = '{name}', trajectory_every = '40 fs' }}");
        let fill = "fill=[{ lattice = 'random', count = 20, temperature = '100 K' }]";
        dir.run(rig, "argon", &name[2..], &[stages, &output, fill, "box.size=2.4 nm"]).expect_status(0);
        let playback = Playback::open(&dir.path(&name[2..]), &[]).unwrap();
        assert_eq!(playback.times().len(), 4);
        (0..4).for_each(|frame| assert_near(name, playback.times()[frame], 0.04 * frame as f64, 1e-7));
    }
}

fn a_charmm_dcd_cell_is_read_as_a_matrix(_: &Rig) {
    let found = info("in.dcd", include_bytes!("../../data/exchange/charmm.dcd"));
    assert_eq!(found["cell"], json!([[30.0, 4.0, -3.0], [4.0, 31.0, -5.0], [-3.0, -5.0, 29.0]]));
}

#[derive(Clone, Copy)]
struct Dialect {
    title: &'static str,
    version: u32,
    is_big_endian: bool,
    marker_bytes: usize,
    fixes_first_atom: bool,
    cell: [f64; 6],
}

/// A DCD file of two atoms in two frames, at steps 100 and 150 with a time step of 2.
/// The second atom moves from x = 5 to 6.
fn dcd(dialect: Dialect) -> Vec<u8> {
    let ordered = |little: &[u8]| {
        let mut bytes = little.to_vec();
        bytes[..].chunks_mut(little.len()).filter(|_| dialect.is_big_endian).for_each(<[u8]>::reverse);
        bytes
    };
    let words =
        |words: &[u32]| words.iter().flat_map(|word| ordered(&word.to_le_bytes())).collect::<Vec<_>>();
    let mut control = [0; 20];
    control[..3].copy_from_slice(&[2, 100, 50]);
    control[8..11].copy_from_slice(&[dialect.fixes_first_atom.into(), 2f32.to_bits(), 1]);
    control[19] = dialect.version;
    let title = [words(&[1]), format!("{:80}", dialect.title).into()].concat();
    let mut records = vec![[b"CORD".to_vec(), words(&control)].concat(), title, words(&[2])];
    records.extend(dialect.fixes_first_atom.then(|| words(&[2])));
    for frame in 0..2 {
        records.push(dialect.cell.iter().flat_map(|number| ordered(&number.to_le_bytes())).collect());
        let skipped = usize::from(frame > 0 && dialect.fixes_first_atom);
        let axes = [[1.0, 5.0 + frame as f32], [2.0; 2], [3.0; 2]];
        records.extend(axes.map(|axis| words(&axis.map(f32::to_bits)[skipped..])));
    }
    let framed = |record: &Vec<u8>| {
        let marker = ordered(&(record.len() as u64).to_le_bytes()[..dialect.marker_bytes]);
        [&marker[..], record, &marker].concat()
    };
    records.iter().flat_map(framed).collect()
}

fn dcd_is_read_in_each_dialect(rig: &Rig) {
    let cell = [20.0, 0.5, 22.0, 0.0, 0.0, 24.0];
    let namd = Dialect {
        title: "REMARKS",
        version: 24,
        is_big_endian: false,
        marker_bytes: 4,
        fixes_first_atom: false,
        cell,
    };
    let charmm = Dialect { version: 36, ..namd };
    let volume_at_60_degrees = 20.0 * 22.0 * 24.0 * 0.75f64.sqrt();
    let volume_of_matrix = (20.0 * 22.0 - 0.25) * 24.0;
    let akma = 0.048_888_21;
    for (dialect, volume, time_unit) in [
        (namd, volume_at_60_degrees, akma),
        (Dialect { cell: [20.0, 60.0, 22.0, 90.0, 90.0, 24.0], ..namd }, volume_at_60_degrees, akma),
        (Dialect { title: "Written by LAMMPS", ..namd }, volume_at_60_degrees, 1e-3),
        (charmm, volume_of_matrix, akma),
        (Dialect { is_big_endian: true, ..charmm }, volume_of_matrix, akma),
        (Dialect { marker_bytes: 8, ..charmm }, volume_of_matrix, akma),
        (Dialect { fixes_first_atom: true, ..charmm }, volume_of_matrix, akma),
    ] {
        let overrides = ["import.frame=1", "import.velocity=[1, 0, 0]"];
        let frame = Import::new("in.dcd", dcd(dialect), PAIR, &overrides).start(rig).snapshot().unwrap();
        assert_near("volume", DMat3::from_cols_array_2d(&frame.cell().unwrap()).determinant(), volume, 1e-6);
        assert_near(
            "distance",
            (frame.positions()[1][0] - frame.positions()[0][0]).rem_euclid(20.0),
            5.0,
            1e-5,
        );
        assert_eq!(frame.velocities()[0][0] == 0.0, dialect.fixes_first_atom);
        let dir = TestDir::new();
        dir.write("in.dcd", dcd(dialect));
        assert_near(
            "time in ps",
            Playback::open(&dir.path("in.dcd"), &[]).unwrap().times()[1],
            300.0 * time_unit,
            1e-9,
        );
    }
}
