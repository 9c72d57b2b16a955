//! Ranks that each read and place a part of the atoms start from the state that a single rank does.

use meniscus_engine::Scene;

use super::in_threads::{assert_frames_agree, start};
use super::launched::on_ranks;
use super::{OPEN_MPI, launch};
use crate::rig::{ProgramOutput, Rig, TestDir, assert_contains, scene};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    restarts_are_those_of_a_single_rank,
    dense_random_fills_are_those_of_a_single_rank,
    imports_are_those_of_a_single_rank,
    a_data_file_is_sorted_by_id,
    an_imported_fluid_is_that_of_a_single_rank,
];
pub const LAUNCHED: [Test; 2] =
    named![mistakes_in_a_file_get_the_message_of_a_single_rank, ranks_that_see_different_files_are_refused];

pub(super) const LIQUID: &str = "
    units = 'reduced'
    species = { A = { mass = 1, sigma = 1, epsilon = 1 }, B = { mass = 2, sigma = 0.8, epsilon = 1 } }
    pair.lennard_jones.cutoff = 2.5
    stage = [{ steps = 10, dt = 0.001 }]
";

fn assert_starts_agree(rig: &Rig, what: &str, scene: &Scene, ranks: usize) {
    let [one, several] = [1, ranks].map(|ranks| start(rig, scene, ranks).snapshot().unwrap());
    assert_frames_agree(what, &several, &one, 1e-4);
}

/// The last fill runs out of room, so it also pushes the atoms of the one before it apart.
fn dense_random_fills_are_those_of_a_single_rank(rig: &Rig) {
    let fills = "fill=[
        { species = 'A', lattice = 'fcc', density = 1, region.sphere = { center = [5, 5, 9], radius = 4 } },
        { species = 'B', lattice = 'random', count = 900, temperature = 1 },
        { species = { A = 3, B = 1 }, lattice = 'random', density = 0.95, temperature = 1 },
    ]";
    let boxes = [
        "box={ size = [20, 17, 19], tilt.xy = 4 }",
        "box={ size = [20, 17, 19], boundary = { x = 'wall', y = 'periodic', z = 'wall' } }",
    ];
    for (size, ranks) in boxes.into_iter().zip([3, 5]) {
        assert_starts_agree(rig, size, &scene(LIQUID, &[size, fills]), ranks);
    }
}

fn import(dir: &TestDir, name: &str, keys: &str, overrides: &[&str]) -> Scene {
    let table = format!("import={{ file = '{}', {keys} }}", dir.path(name).display());
    scene(LIQUID, &[&[&*table], overrides].concat())
}

/// The imported atoms are joined by a fill, and some of them are selected.
fn imports_are_those_of_a_single_rank(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("liquid.toml", LIQUID);
    let fills = "fill=[
        { species = 'B', lattice = 'fcc', density = 0.8, region.box = { min = [0, 0, 0], max = [23, 9, 2] }, frozen = true },
        { species = { A = 3, B = 1 }, lattice = 'random', density = 0.6, temperature = 1 },
    ]";
    let extensions = ["data", "dump", "xyz", "gsd", "gro", "pdb", "xtc", "dcd"];
    for extension in extensions {
        let last = format!("output.final='final.{extension}'");
        dir.run(rig, "liquid.toml", extension, &["box.size=[23, 9, 10]", fills, &last]).expect_status(0);
    }
    let names = extensions.map(|extension| format!("{extension}/final.{extension}"));
    for (name, ranks) in names.iter().map(String::as_str).chain(["data"]).zip([3, 2, 4].into_iter().cycle()) {
        let mut overrides = vec![
            "fill=[{ species = 'A', lattice = 'random', count = 50 }]",
            "frozen='index 5 to 900 and x > 11'",
        ];
        if ["dump", "xtc", "dcd"].iter().any(|numbered| name.ends_with(numbered)) {
            overrides.extend([
                "species.1={ mass = 1, sigma = 0.8, epsilon = 1 }",
                "species.2={ mass = 2, sigma = 0.8, epsilon = 1 }",
            ]);
        }
        for keys in ["", "shuffle_velocities = true"] {
            assert_starts_agree(rig, &format!("{name} {keys}"), &import(&dir, name, keys, &overrides), ranks);
        }
    }
    let points = format!(
        "fill=[{{ species = {{ A = 1, B = 1 }}, positions = '{}', temperature = 1 }}]",
        dir.path("gro/final.gro").display()
    );
    assert_starts_agree(rig, "positions", &scene(LIQUID, &[&points, "box.boundary='open'"]), 3);
}

/// Without their topology, the atoms of a molecule are all of one small species.
fn restarts_are_those_of_a_single_rank(rig: &Rig) {
    let dir = TestDir::new();
    let files: [(_, &[u8]); 3] = [
        ("a.rst7", include_bytes!("../../data/proteins/alanine.rst7")),
        ("a.ncrst", include_bytes!("../../data/proteins/alanine.ncrst")),
        ("a.xml", include_bytes!("../../data/proteins/alanine-state.xml")),
    ];
    let atoms = "
        species.1 = { mass = '12 u', sigma = '0.01 nm', epsilon = '1 kJ/mol' }
        pair.lennard_jones.cutoff = '0.3 nm'
        stage = [{ steps = 10, dt = '1 fs' }]
    ";
    for (name, bytes) in files {
        dir.write(name, bytes);
        let file = format!("import.file='{}'", dir.path(name).display());
        assert_starts_agree(rig, name, &scene(atoms, &[&file]), 3);
    }
}

/// It has more particles than fit in one block of a checkpoint, and a fill adds water around it.
fn an_imported_fluid_is_that_of_a_single_rank(rig: &Rig) {
    let dir = TestDir::new();
    let first = ["fluid.spacing=0.04", "stage=[{ steps = 20 }]", "fill.0.dye='x + 3 * z'"];
    dir.run(rig, "dam-break", "first", &first).expect_status(0);
    let import = format!("import.file='{}'", dir.path("first").display());
    let second = scene(
        "dam-break",
        &[first[0], first[1], &import, "fill=[{ region.box = { min = [1.5, 0, 0], max = [3, 1, 0.2] } }]"],
    );
    assert_starts_agree(rig, "a fluid", &second, 3);
}

/// Five atoms, whose ids have gaps and are listed in two orders. The style is not stated.
const DATA: &str = "title

5 atoms
2 atom types
0 9 xlo xhi
0 9 ylo yhi
0 9 zlo zhi

Masses

1 1 # A
2 2 # B

Atoms

70 7 1 1 1 1
5000000000 7 2 3 1 1
3 7 1 5 1 1
41 7 2 7 1 1
12 7 1 7 3 1

Velocities

3 1 0 0
5000000000 5 0 0
41 3 0 0
70 4 0 0
12 2 0 0
";

fn a_data_file_is_sorted_by_id(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("five.data", DATA);
    for ranks in [1, 2, 7] {
        let frame = start(rig, &import(&dir, "five.data", "", &[]), ranks).snapshot().unwrap();
        let along_x = |column: &[[f64; 3]]| column.iter().map(|vector| vector[0].round()).collect::<Vec<_>>();
        assert_eq!(along_x(frame.positions()), [5.0, 7.0, 7.0, 1.0, 3.0]);
        assert_eq!(along_x(frame.velocities()), [1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(frame.species(), [0, 0, 1, 0, 1]);
    }
}

fn mistakes_in_a_file_get_the_message_of_a_single_rank(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("liquid.toml", LIQUID);
    let check = |text: &str, keys: &str, ranks: usize| {
        dir.write("five.data", text);
        let table = format!("import={{ file = 'five.data', {keys} }}");
        let output =
            on_ranks(&dir, rig, ranks, &["run", "liquid.toml", "--out", "run", "--force"], &[&table]);
        // The launcher's own report follows a line of dashes.
        (output.status != 0).then(|| output.stderr.split("-----").next().unwrap().to_owned())
    };
    for (right, wrong, phrase) in [
        ("12 7 1", "70 7 1", "two atoms have the id 70"),
        ("12 2 0", "13 2 0", "one line for each atom"),
        ("12 2 0", "12 1e30 0", "velocity of particle 2"),
        ("7 3 1", "7 3 one", "line 20"),
        ("5 atoms", "6 atoms", "`Atoms` has 5"),
        ("7 3 1", "7 1 1", "id 41 in its file"),
        ("2 2 # B", "2 2 # C", "no such species"),
    ] {
        let [one, several] = [1, 3].map(|ranks| check(&DATA.replace(right, wrong), "", ranks).unwrap());
        assert_contains(&one, &[phrase]);
        assert_eq!(several, one);
    }
    let bonded =
        DATA.replace("2 atom types", "2 atom types\n1 bonds\n1 bond types") + "\nBonds\n\n1 1 3 41\n";
    assert_contains(&check(&bonded, "", 3).unwrap(), &["bonds", "meniscus sweep"]);
    assert_eq!(check(&bonded, "ignore = 'bonds'", 3), None);
    let charged =
        DATA.replace("Atoms\n", "Atoms # charge\n").replace(" 7 1 ", " 1 0.5 ").replace(" 7 2 ", " 2 0 ");
    assert_contains(&check(&charged, "", 3).unwrap(), &["charges", "import.ignore"]);
    assert_eq!(check(&charged, "ignore = 'charges'", 3), None);
}

/// As with a stale copy on a node's own disk.
fn ranks_that_see_different_files_are_refused(rig: &Rig) {
    let dir = TestDir::new();
    for folder in ["first", "others"] {
        dir.write(&format!("{folder}/liquid.toml"), format!("import.file = 'five.data'\n{LIQUID}"));
    }
    dir.write("first/five.data", DATA);
    let run = || {
        let arguments = rig.command(&["run", "liquid.toml", "--out", "run"], &[]);
        let mut command = launch(&dir, OPEN_MPI, 1, &arguments);
        command
            .args([":", "-n", "2", "-wdir"])
            .arg(dir.path("others"))
            .arg(dir.program(&[]).get_program())
            .args(&arguments);
        ProgramOutput::of(command.current_dir(dir.path("first"))).expect_status(2).stderr
    };
    assert_contains(&run(), &["five.data, but rank 1 cannot", "every node"]);
    dir.write("others/five.data", DATA.replace("7 3 1", "7 4 1"));
    assert_contains(&run(), &["ranks 0 and 1 see different contents"]);
}
