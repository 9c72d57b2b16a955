//! Importing and exporting the force-field coefficients of LAMMPS data files.

use super::{Import, assert_close, lennard_jones};
use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 9] = named![
    smoothed_pair_styles_are_not_imported_as_truncated,
    exported_data_reimports_with_the_same_energy,
    unlike_pairs_have_their_own_coefficients_and_cutoffs,
    per_type_cutoffs_follow_the_mixing_rule,
    a_mixing_rule_is_required_if_it_changes_the_energy,
    types_with_the_same_mass_comment_are_not_merged,
    unnamed_styles_are_inferred_from_their_columns,
    special_pair_scaling_is_required_if_it_changes_the_energy,
    written_data_holds_the_whole_force_field,
];
pub const ONCE: [Test; 1] = named![the_most_fundamental_error_is_reported_first];

const REDUCED: &str = "units = 'reduced'\npair.lennard_jones.cutoff = 2.5";
const KOB_ANDERSEN: &str = "PairIJ Coeffs # lj/cut\n\n1 1 1 1 2.5\n1 2 1.5 0.8 2.0\n2 2 0.5 0.88 2.2";
const MOLECULES: &str = include_str!("../../data/two-molecules.data");
const FORCE_FIELD: &str = "
topology = { pair_scale = [0, 0, 0.5], coulomb_scale = [0, 0, 0.8] }
pair.lennard_jones = { cutoff = '9 Å', mixing = 'geometric' }
pair.coulomb = { method = 'damped_shifted_force', alpha = '0.2 /Å' }
";

/// A data file with one atom of each of two types, `distance` apart.
fn two_atoms(coefficients: &str, distance: f64) -> String {
    format!(
        "units = lj\n\n2 atoms\n2 atom types\n0 20 xlo xhi\n0 20 ylo yhi\n0 20 zlo zhi\n\n\
         {coefficients}\n\nAtoms # atomic\n\n1 1 5 5 5\n2 2 {} 5 5\n",
        5.0 + distance
    )
}

fn unlike_pairs_have_their_own_coefficients_and_cutoffs(rig: &Rig) {
    let import = |distance, overrides: &[&str]| {
        Import::new("in.data", two_atoms(KOB_ANDERSEN, distance), REDUCED, overrides)
    };
    let retyped = "species={ 1 = { sigma = 1, epsilon = 1 }, 2 = { sigma = 0.88, epsilon = 0.5 } }";
    for overrides in
        [&[][..], &[retyped], &["pair.lennard_jones={}"], &["pair.lennard_jones.mixing=geometric"]]
    {
        assert_near("as LAMMPS finds it", import(0.9, overrides).potential(rig), -1.49973, 2e-5);
    }
    assert_eq!(import(2.1, &[]).potential(rig), 0.0);
    let beyond = lennard_jones(0.8, 1.5, 2.1);
    assert_close("with the scene's cutoff", import(2.1, &["import.ignore=cutoffs"]).potential(rig), beyond);
    assert_close(
        "with the pair's",
        import(2.1, &["pair.lennard_jones.between.1.2.cutoff=2.4"]).potential(rig),
        beyond,
    );
    assert_contains(
        &import(0.9, &["pair.lennard_jones.cutoff=4"]).rejection(rig),
        &["a cutoff of its own", "import.ignore"],
    );

    let changed = "species={ 1 = {}, 2.sigma = 0.6 }";
    assert_contains(
        &import(0.9, &[changed]).rejection(rig),
        &["changes the σ or ε of `2`", "pair.lennard_jones.mixing"],
    );
    let remixed = import(0.9, &[changed, "pair.lennard_jones.mixing=lorentz_berthelot"]);
    assert_close("mixed afresh", remixed.potential(rig), lennard_jones(0.8, 0.5f64.sqrt(), 0.9));

    let hybrid =
        "PairIJ Coeffs # hybrid/overlay\n\n1 1 lj/cut 1 1\n1 2 lj/cut 1.5 0.8\n1 2 coul/long\n2 2 none";
    assert_near(
        "hybrid",
        Import::new("in.data", two_atoms(hybrid, 0.9), REDUCED, &[]).potential(rig),
        -1.49973,
        2e-5,
    );
    let unnamed = two_atoms(&KOB_ANDERSEN.replace(" # lj/cut", ""), 0.9);
    assert_contains(
        &Import::new("in.data", unnamed, REDUCED, &[retyped]).rejection(rig),
        &["`PairIJ Coeffs` of no named style"],
    );
}

/// The atoms are 1.92 apart: beyond the cutoffs' geometric mean, 1.897, but within their
/// arithmetic mean, 1.95.
fn per_type_cutoffs_follow_the_mixing_rule(rig: &Rig) {
    let data = two_atoms("Pair Coeffs # lj/cut\n\n1 1 1 1.5\n2 1 1 2.4", 1.92);
    let import = |mixing: &str| {
        Import::new("in.data", &data, REDUCED, &[&format!("pair.lennard_jones={{ {mixing} }}")])
    };
    assert_eq!(import("mixing = 'geometric'").potential(rig), 0.0);
    assert_close(
        "within",
        import("mixing = 'lorentz_berthelot'").potential(rig),
        lennard_jones(1.0, 1.0, 1.92),
    );
    assert_contains(&import("").rejection(rig), &["pair.lennard_jones.mixing"]);
}

fn a_mixing_rule_is_required_if_it_changes_the_energy(rig: &Rig) {
    let import = |second: &str, overrides: &[&str]| {
        let data = two_atoms(&format!("Pair Coeffs # lj/cut\n\n1 1 1\n2 {second}"), 1.9);
        Import::new("in.data", data, REDUCED, overrides)
    };
    assert_contains(&import("1 3", &[]).rejection(rig), &["need a mixing rule", "pair.lennard_jones.mixing"]);
    let geometric = import("1 3", &["pair.lennard_jones.mixing=geometric"]);
    assert_near("as LAMMPS finds it", geometric.potential(rig), -0.97815, 2e-5);
    assert_close("of one size", import("4 1", &[]).potential(rig), lennard_jones(1.0, 2.0, 1.9));
    assert_eq!(import("0 3", &[]).potential(rig), 0.0);
}

fn types_with_the_same_mass_comment_are_not_merged(rig: &Rig) {
    let data = "units = real\n\n4 atoms\n3 atom types\n0 30 xlo xhi\n0 30 ylo yhi\n0 30 zlo zhi\n\n\
        Masses\n\n1 12.011 # C\n2 15.035 # C\n3 15.999 # O\n\nPair Coeffs # lj/cut\n\n1 0.05 3.0\n2 0.20 3.9\n3 0.17 3.0\n\n\
        Atoms # atomic\n\n1 1 5 5 5\n2 2 5 5 9\n3 2 5 9 9\n4 3 20 20 20\n";
    let import = |species: &str| {
        let text = "pair.lennard_jones = { cutoff = '10 Å', mixing = 'geometric' }";
        Import::new("in.data", data, text, &[&format!("species={{ O.frozen = true, {species} }}")])
    };
    assert_contains(&import("C = {}").rejection(rig), &["`[species.1]`", "`[species.2]`"]);
    assert_near("as LAMMPS finds it", import("1 = {}, 2 = {}").potential(rig), -0.8816, 1e-4);
}

fn unnamed_styles_are_inferred_from_their_columns(rig: &Rig) {
    let with_sections = |sections: [&str; 2], is_named: bool| {
        let [start, end] = ["Bond Coeffs", "Atoms #"].map(|heading| MOLECULES.find(heading).unwrap());
        let [bonds, dihedrals] = sections;
        let own = format!(
            "Bond Coeffs # {bonds}\n\nAngle Coeffs # harmonic\n\n1 58 112\n2 40 120\n\nDihedral Coeffs # {dihedrals}\n\n"
        );
        let data = [&MOLECULES[..start], &own, &MOLECULES[end..]].concat();
        let line =
            |line: &str| if is_named { line.into() } else { line.split(" #").next().unwrap().to_owned() };
        Import::new("in.data", data.lines().map(line).collect::<Vec<_>>().join("\n"), FORCE_FIELD, &[])
    };
    let harmonic = "harmonic\n1 268 1.529\n2 300 1.45";
    for sections in [
        [harmonic, "opls\n1 1.3 -0.05 0.2 0\n2 0 0 0.3 0\n3 0 2 0 0\n4 1 0 0 0"],
        [harmonic, "harmonic\n1 1.2 -1 2\n2 0.3 1 3\n3 1 1 1\n4 0 1 0"],
        [harmonic, "charmm\n1 0.2 3 0 0\n2 2.5 2 180 0\n3 1 1 0 0\n4 0 1 0 0"],
        [
            "fene\n1 8 2.4 0.9 1.45\n2 30 2.5 1 1",
            "fourier\n1 1 1 2 180\n2 2 0.6 1 35 0.3 3 -80\n3 1 1 1 0\n4 1 2 3 0",
        ],
    ] {
        let [named, unnamed] = [true, false].map(|is_named| with_sections(sections, is_named).potential(rig));
        assert_eq!(named, unnamed, "{sections:?}");
    }
    // These coefficients fit both `opls` and `charmm`, so the style cannot be inferred.
    let open = with_sections([harmonic, "opls\n1 1.3 0 0 0\n2 0 2 0 0\n3 1 1 0 0\n4 0 0 0 0"], false);
    assert_contains(&open.rejection(rig), &["no coefficients of a known style for its dihedral type `1`"]);
}

fn special_pair_scaling_is_required_if_it_changes_the_energy(rig: &Rig) {
    assert_contains(
        &Import::new("in.data", MOLECULES, FORCE_FIELD, &["topology={}"]).rejection(rig),
        &["1-4 pairs", "topology.pair_scale"],
    );
    let trimer = |angles: u32, sections: &str, overrides: &[&str]| {
        let data = format!(
            "units = lj\n\n3 atoms\n2 bonds\n{angles} angles\n1 atom types\n1 bond types\n{angles} angle types\n\
             0 9 xlo xhi\n0 9 ylo yhi\n0 9 zlo zhi\n\nPair Coeffs # lj/cut\n\n1 1 1\n\nBond Coeffs # harmonic\n\n1 10 1\n\n\
             Atoms # molecular\n\n1 1 1 2 1 1\n2 1 1 1 1 1\n3 1 1 1 2 1\n\nBonds\n\n1 1 1 2\n2 1 2 3\n\n{sections}"
        );
        Import::new("in.data", data, REDUCED, overrides)
    };
    assert_contains(&trimer(0, "", &[]).rejection(rig), &["1-3 pairs", "topology.pair_scale"]);
    let ends = trimer(0, "", &["topology.pair_scale=[0, 1, 1]"]).potential(rig);
    assert_close("the ends' pair", ends, lennard_jones(1.0, 1.0, 2f64.sqrt()));
    let bent = trimer(1, "Angle Coeffs # harmonic\n\n1 5 90\n\nAngles\n\n1 1 1 2 3", &[]);
    assert_near("within an angle", bent.potential(rig), 0.0, 1e-6);
}

/// The second scene takes its species, bonded terms and 1-4 scaling from the file alone.
/// `tests/readers` checks that LAMMPS reads such files too.
fn written_data_holds_the_whole_force_field(rig: &Rig) {
    let dir = TestDir::new();
    dir.write(
        "first.toml",
        "box.size = '2 nm'
        species.C = { mass = '14 u', sigma = '3.9 Å', epsilon = '0.4 kJ/mol' }
        bond.cc.harmonic = { k = '2250 kJ/mol/Å^2', length = '1.54 Å' }
        angle.ccc.harmonic = { k = '520 kJ/mol', angle = '114 deg' }
        molecule.solute.chain = { species = 'C', count = 12, bond = 'cc', angle = 'ccc' }
        topology.pair_scale = [0, 0, 0.5]
        pair = { lennard_jones = { cutoff = '0.9 nm', between.C.O.epsilon = '0.9 kJ/mol' }, coulomb = {} }
        fill = [{ molecule = 'solute', lattice = 'random', count = 1 }, { molecule = 'spce', lattice = 'random', count = 60 }]
        stage = [{ steps = 0 }]
        output.final = 'final.data'",
    );
    dir.write(
        "second.toml",
        "import.file = 'first/final.data'\npair = { lennard_jones.cutoff = '0.9 nm', coulomb = {} }\nstage = [{ steps = 0 }]",
    );
    let [first, second] = ["first", "second"].map(|run| {
        dir.run(rig, &format!("{run}.toml"), run, &[]).expect_status(0);
        (
            dir.table(&format!("{run}/thermo.csv"))[0][4],
            dir.json(&format!("{run}/summary.json"))["degrees_of_freedom"].clone(),
        )
    });
    assert_near("energy in kJ/mol", second.0, first.0, 2e-3);
    assert_eq!(first.1, second.1);
    assert_contains(
        &dir.read("first/final.data"),
        &["PairIJ Coeffs # lj/cut/coul/long", "Bond Coeffs", "Angle Coeffs", "shake"],
    );
}

fn the_most_fundamental_error_is_reported_first(rig: &Rig) {
    let text = "species = { 1 = {}, 2 = {} }\npair.lennard_jones.cutoff = '9 Å'\npair.coulomb = {}";
    let first_error = |data: &str| {
        let dir = TestDir::new();
        dir.write("in.data", data);
        dir.write("scene.toml", format!("{text}\nstage = [{{ steps = 0 }}]\nimport.file = 'in.data'"));
        dir.run(rig, "scene.toml", "out", &[]).expect_status(2).stderr.lines().next().unwrap().to_owned()
    };
    let mut data = MOLECULES.to_owned();
    // The faults accumulate. Each is reported first unless an earlier one is more fundamental.
    for (from, to, phrase) in [
        ("units = real", "", "does not state its units"),
        ("lj/cut/coul/dsf", "lj/class2", "does not state its units"),
        ("2 fene", "2 morse", "the style `morse`"),
        ("4 dihedrals", "4 dihedrals\n2 impropers", "2 impropers"),
        ("10 atoms", "11 atoms", "declares 11 atoms"),
    ] {
        data = data.replace(from, to);
        assert_contains(&first_error(&data), &[phrase]);
    }
}

fn smoothed_pair_styles_are_not_imported_as_truncated(rig: &Rig) {
    let import = |style: &str, overrides: &[&str]| {
        let coefficients = format!("Pair Coeffs # {style}\n\n1 1 1\n2 1 1");
        Import::new("in.data", two_atoms(&coefficients, 1.5), REDUCED, overrides)
    };
    let energy = |r: f64| lennard_jones(1.0, 1.0, r);
    let slope = 24.0 * 2.5f64.powi(-7) - 48.0 * 2.5f64.powi(-13);
    let force_shifted = energy(1.5) - energy(2.5) + slope;
    assert_close("lj/smooth/linear", import("lj/smooth/linear", &[]).potential(rig), force_shifted);
    for style in ["lj/charmm/coul/long", "lj/long/coul/long"] {
        assert_contains(&import(style, &[]).rejection(rig), &[style, "pair.lennard_jones.scheme"]);
        assert_close(
            style,
            import(style, &["pair.lennard_jones.scheme=truncated"]).potential(rig),
            energy(1.5),
        );
    }
}

fn exported_data_reimports_with_the_same_energy(rig: &Rig) {
    let frozen =
        "fill=[{ lattice = 'random', count = 40, frozen = true }, { lattice = 'random', count = 40 }]";
    for change in [
        "pair.lennard_jones.scheme=shifted",
        "pair.lennard_jones.scheme=force_shifted",
        "pair.lennard_jones.tail=true",
        frozen,
    ] {
        let dir = TestDir::new();
        let common = [
            "box.size=6",
            "fill=[{ lattice = 'random', count = 80 }]",
            "stage.0.steps=0",
            "output.final=last.data",
        ];
        dir.run(rig, "melt", "out", &[&common[..], &[change]].concat()).expect_status(0);
        let imported = Import::new("in.data", dir.read("out/last.data"), REDUCED, &[]).potential(rig);
        assert_near(change, imported, dir.table("out/thermo.csv")[0][4], 1e-3);
    }
}
