//! Fuzz tests: seeded mutations of a valid file of every format. A reader must accept or reject each one
//! without a panic, a hang or a large allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;
use std::path::Path;

use meniscus_engine::internal::{TrajectoryReader, Units, checkpoint, describe};
use meniscus_engine::{Backend, Options, Scene, Simulation};
use meniscus_runner::{Destination, run};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// The largest single allocation allowed, in bytes. The test files are a few kilobytes each.
const MAX_ALLOCATION: usize = 16 << 20;

thread_local!(static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) });

/// Records the largest allocation that each thread requests.
struct TrackingAllocator;

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

// SAFETY: every request is forwarded unchanged to the system allocator.
unsafe impl GlobalAlloc for TrackingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        // SAFETY: our caller upholds the contract of `GlobalAlloc::alloc`, which is also that of `System`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System.alloc` above, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[derive(Clone, Debug)]
enum Mutation {
    Truncate,
    Overwrite(Vec<u8>),
    /// Replaces the next number in a text file.
    Number(&'static str),
    Repeat(usize),
    Remove(usize),
}

impl Mutation {
    fn any() -> impl Strategy<Value = Self> {
        let numbers = [
            "0",
            "-1",
            "",
            "nan",
            "inf",
            "1e308",
            "1e-320",
            "999999999",
            "4294967296",
            "18446744073709551615",
            "Å",
            "\n",
        ];
        let words =
            [[0; 4], [255; 4], [255, 255, 255, 127], [127, 255, 255, 255], [0, 0, 0, 16], [16, 0, 0, 0]];
        prop_oneof![
            1 => Just(Self::Truncate),
            2 => prop::collection::vec(any::<u8>(), 1..4).prop_map(Self::Overwrite),
            2 => select(words.map(Vec::from).to_vec()).prop_map(Self::Overwrite),
            4 => select(numbers.to_vec()).prop_map(Self::Number),
            1 => (1..200usize).prop_map(Self::Repeat),
            1 => (1..100usize).prop_map(Self::Remove),
        ]
    }

    fn apply(&self, bytes: &mut Vec<u8>, at: usize) {
        let span = |length: usize| at..bytes.len().min(at + length);
        let (range, new) = match self {
            Self::Truncate => (span(bytes.len()), Vec::new()),
            Self::Overwrite(new) => (span(new.len()), new.clone()),
            Self::Repeat(length) => (span(0), bytes[span(*length)].to_vec()),
            Self::Remove(length) => (span(*length), Vec::new()),
            Self::Number(new) => {
                let is_digit = |byte: &&u8| byte.is_ascii_digit() || **byte == b'.';
                let start = at + bytes[at..].iter().take_while(|byte| !is_digit(byte)).count();
                (start..start + bytes[start..].iter().take_while(is_digit).count(), new.as_bytes().into())
            }
        };
        bytes.splice(range, new);
    }
}

/// Mutates the valid file at `path` repeatedly, then restores it. `read` returns whether it accepts the file.
fn fuzz(path: &Path, read: impl Fn() -> bool) {
    let good = fs::read(path).expect("the good file is there");
    assert!(read(), "{} is rejected", path.display());
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Config::default()
    };
    let mutations = prop::collection::vec((Mutation::any(), any::<Index>(), any::<bool>()), 1..4);
    let outcome = TestRunner::new(config).run(&mutations, |mutations| {
        let mut bytes = good.clone();
        for (mutation, position, is_in_header) in mutations {
            let at = position.index(1 + if is_in_header { bytes.len().min(300) } else { bytes.len() });
            mutation.apply(&mut bytes, at);
        }
        // Repair a checkpoint's checksum, so that the mutation reaches its parser.
        if let (true, Some((body, sum))) = (good.starts_with(checkpoint::MAGIC), bytes.split_last_chunk_mut())
        {
            *sum = crc32fast::hash(body).to_le_bytes();
        }
        fs::write(path, bytes)?;
        LARGEST_ALLOCATION.set(0);
        read();
        prop_assert!(
            LARGEST_ALLOCATION.get() <= MAX_ALLOCATION,
            "{} bytes were asked for",
            LARGEST_ALLOCATION.get()
        );
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    fs::write(path, good).expect("it was written before");
}

fn fuzz_structure(path: &Path) {
    fuzz(path, || {
        let reader = TrajectoryReader::can_open(path)
            .then(|| TrajectoryReader::open(path, Units::Reduced).ok())
            .flatten();
        reader.is_some_and(|reader| reader.frame(reader.times.len() - 1, None).is_ok())
            | describe(path).is_ok()
    });
}

#[test]
fn mutated_output_files_are_read_or_rejected() -> Result<(), meniscus_engine::Error> {
    let folder = tempfile::tempdir().expect("a temporary folder can be created");
    for names in [
        &["t.xyz", "f.data"][..],
        &["t.dump"],
        &["t.gsd"],
        &["t.xtc"],
        &["t.dcd"],
        &["t.pvd", "f.vtp", "checkpoint.latest"],
    ] {
        let mut scene = Scene::builtin("condensation")?;
        let output = format!(
            "{{ every = 1, trajectory = '{}', final = '{}' }}",
            names[0],
            names.get(1).unwrap_or(&"f.xyz")
        );
        [("fill.0.count", "12"), ("stage", "[{ steps = 2 }]"), ("output", &output)]
            .into_iter()
            .try_for_each(|(key, value)| scene.set(key, value))?;
        let destination = Destination { folder: Some(folder.path().into()), force: true };
        run(&scene, &Options::default().backend(Backend::Cpu).threads(1), &destination, &mut |_| {})?;
        names.iter().for_each(|name| fuzz_structure(&folder.path().join(name)));
    }
    Ok(())
}

#[test]
fn mutated_third_party_files_are_read_or_rejected() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let corners: [f32; 12] = [0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0];
    let binary_stl =
        [&[0; 80][..], &1u32.to_le_bytes(), corners.map(f32::to_le_bytes).as_flattened(), &[0; 2]].concat();
    for (name, bytes) in [
        ("a.data", &include_bytes!("../../tests/data/three-atoms.data")[..]),
        ("a.gro", b"two t= 1.0\n2\n    1AR      AR    1   0.100   0.200   0.300  0.1000  0.2000  0.3000\n    2AR      AR    2   0.500   0.600   0.700  0.1000  0.2000  0.3000\n 2 2 2 0 0 0.1 0 0.1 0.1\n"),
        ("a.pdb", b"CRYST1   20.000   20.000   20.000  90.00  90.00  60.00 P 1           1\nMODEL        1\nATOM      1  AR   AR A   1       1.000   2.000   3.000  1.00  0.00          AR\nHETATM    2  NE   NE A   2       5.000   6.000   7.000  1.00  0.00          NE\nENDMDL\nCONECT    1    2\nEND\n"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1/1/1 2/1/1 4/1/1\nf -4 -1 -2\nf 2 3 4\n"),
        ("a.stl", b"solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid a\n"),
        ("b.stl", &binary_stl),
    ] {
        fs::write(folder.path().join(name), bytes)?;
        fuzz_structure(&folder.path().join(name));
    }
    Ok(())
}

#[test]
fn mutated_scenes_and_tables_are_read_or_rejected() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let file =
        |name: &str, text: &str| fs::write(folder.path().join(name), text).map(|()| folder.path().join(name));
    let is_accepted =
        |path: &Path| Scene::load(path).is_ok_and(|scene| scene.sweep().is_ok() & scene.check().is_ok());
    for (name, text) in meniscus_engine::internal::BUILTINS {
        let path = file(&format!("{name}.toml"), text)?;
        fuzz(&path, || is_accepted(&path));
    }
    let melt = "units = 'reduced'\nspecies.A = {}\nfill = [{ species = 'A', lattice = 'fcc', density = 1, cells = [4, 4, 4] }]\nstage = [{ steps = 1 }]\n";
    let path = file(
        "formula.toml",
        &format!(
            "{melt}pair.formula = {{ formula = '4 * (r^-12 - r^-6) + exp(-2.5 * r) / sqrt(1 + r)', cutoff = 2 }}"
        ),
    )?;
    fuzz(&path, || is_accepted(&path));
    let path = file("table.toml", &format!("{melt}pair.table = {{ file = 'pair.csv' }}"))?;
    fuzz(&file("pair.csv", "r,energy,force\n0.5,2.25,3\n1,1,2\n1.5,0.25,1\n2,0,0\n")?, || is_accepted(&path));
    let tank = "box.size = [1, 1]\nfluid.spacing = 0.1\nfill = [{ region.box = { min = [0, 0], max = [1, 0.5] } }]\nstage = [{ steps = 1 }]\n";
    let path = file("motion.toml", &format!("{tank}box.motion.table = {{ file = 'motion.csv' }}"))?;
    fuzz(&file("motion.csv", "time,x\n0,0\n0.5,0.1\n1,0\n")?, || is_accepted(&path));
    Ok(())
}

#[test]
fn mutated_topologies_are_read_or_rejected() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/proteins"))? {
        let entry = entry?;
        fs::copy(entry.path(), folder.path().join(entry.file_name()))?;
    }
    fs::write(folder.path().join("groups.ndx"), "[ first ]\n1 2 3\n[ second ]\n4\n5 6\n")?;
    let path = folder.path().join("scene.toml");
    for (topology, file, mutated) in [
        ("toy.top", "toy.gro", &["toy.top", "toy.itp", "toy.gro", "groups.ndx", "scene.toml"][..]),
        ("alanine.prmtop", "alanine.rst7", &["alanine.prmtop", "alanine.rst7"]),
        ("alanine.prmtop", "alanine.ncrst", &["alanine.ncrst"]),
        ("alanine-system.xml", "alanine-state.xml", &["alanine-system.xml", "alanine-state.xml"]),
    ] {
        fs::write(
            &path,
            format!(
                "view.atoms = 'not (within 0.5 nm of first and x < 1 nm) or same residue as index 1 to 7'
            restraint.pull = {{ between = ['first', 'second'], k = '10 kJ/mol/nm^2' }}
            import = {{ topology = '{topology}', file = '{file}', index = 'groups.ndx' }}
            pair.lennard_jones.cutoff = '0.9 nm'
            stage = [{{ steps = 0, dt = '0.5 fs' }}]"
            ),
        )?;
        for name in mutated {
            fuzz(&folder.path().join(name), || Scene::load(&path).is_ok_and(|scene| scene.check().is_ok()));
        }
    }
    Ok(())
}

#[test]
fn mutated_potentials_are_read_or_rejected() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let table = "8 6 4.5 3 2\n1.2 0.6 0.2 0.05 0\n";
    let grids = "10 5.0 10 0.5 4.5\n";
    let element = |tables: usize| format!("14 28.1 3.6 fcc\n{}", table.repeat(tables));
    let alloy =
        |tables: usize| format!("a\nb\nc\n2 Si C\n{grids}{}{}", element(tables).repeat(2), table.repeat(3));
    for (style, text) in [
        ("eam", format!("a\n14 28.1 3.6 fcc\n{grids}{}", table.repeat(3))),
        ("eam", alloy(2)),
        ("eam", alloy(3)),
        ("tersoff", include_str!("../../tests/data/solids/toy.tersoff").into()),
        ("stillinger_weber", include_str!("../../tests/data/solids/toy.sw").into()),
    ] {
        let [potential, path] = ["potential", "scene.toml"].map(|name| folder.path().join(name));
        fs::write(&potential, text)?;
        let fill =
            "{ lattice = 'simple_cubic', lattice_constant = '3.3 Å', cells = [3, 3, 3], species = 'Si' }";
        fs::write(
            &path,
            format!(
                "pair.{style}.file = 'potential'\nfill = [{fill}]\nstage = [{{ steps = 1, dt = '0.1 fs' }}]"
            ),
        )?;
        let options = Options::default().backend(Backend::Cpu).threads(1);
        fuzz(&potential, || {
            Scene::load(&path).and_then(|scene| Simulation::new(&scene, &options)?.advance(1)).is_ok()
        });
    }
    Ok(())
}
