//! On-the-fly analyses, against all-pairs sums over the written frames and against known values.

use glam::DVec3;

use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 7] = named![
    a_spherical_cap_has_its_contact_angle,
    rdf_clusters_and_pressure_tensor_match_all_pairs,
    a_density_profile_follows_a_moving_drop,
    a_drifting_average_gives_a_warning,
    analyses_select_a_solute_or_its_solvent,
    an_unmeasurable_result_is_empty,
    a_misspelled_analysis_is_an_error,
];

/// The mean and error of an analysis result in one stage of a run.
pub fn result(dir: &TestDir, run: &str, stage: usize, name: &str) -> [f64; 2] {
    let summary = dir.json(&format!("{run}/summary.json"));
    ["mean", "error"]
        .map(|part| summary["averages"][stage]["analysis"][name][part].as_f64().unwrap_or(f64::NAN))
}

/// Nearly static atoms fill a sphere, a cylinder or a disc that the floor cuts at a known angle.
fn a_spherical_cap_has_its_contact_angle(rig: &Rig) {
    let angle = |size: &str, region: &str| {
        let dir = TestDir::new();
        let up = if size.matches(',').count() == 1 { "y" } else { "z" };
        let overrides = [
            &*format!("box={{ size = {size}, boundary.{up} = 'wall' }}"),
            &format!(
                "fill=[{{ lattice = '{}', density = 0.9, region = {region} }}]",
                if up == "y" { "hexagonal" } else { "fcc" }
            ),
            "wall={}",
            // The drift takes the drop across a periodic side.
            &format!("fill.0.velocity=[100, 0{}]", if up == "y" { "" } else { ", 0" }),
            "stage=[{ steps = 40, dt = 0.004, analysis.contact_angle.every = 40 }]",
        ];
        dir.run(rig, "wetting", "out", &overrides).expect_status(0);
        result(&dir, "out", 0, "contact_angle")[0]
    };
    // The lattice spacing is a tenth of the cap's height. The wall's surface is at 0.5.
    for (expected, height) in [(60.0, -7.5), (90.0, 0.5), (120.0, 8.5)] {
        for (shape, size, region) in [
            (
                "ball",
                "[40, 40, 30]",
                format!("{{ sphere = {{ center = [20, 20, {height}], radius = 16 }} }}"),
            ),
            (
                "cylinder",
                "[40, 8.22, 30]",
                format!(
                    "{{ cylinder = {{ from = [20, -1, {height}], to = [20, 9, {height}], radius = 16 }} }}"
                ),
            ),
            ("disc", "[40, 30]", format!("{{ sphere = {{ center = [20, {height}], radius = 16 }} }}")),
        ] {
            assert_near(shape, angle(size, &region), expected, 3.0);
        }
    }
    assert!(angle("[8.22, 8.22, 30]", "{ box = { min = [0, 0, 0], max = [9, 9, 6] } }").is_nan());
    assert!(angle("[40, 40, 30]", "{ box = { min = [9, 9, 0], max = [30, 30, 3.5] } }").is_nan());
    assert_eq!(angle("[40, 40, 30]", "{ sphere = { center = [20, 20, 15], radius = 6 } }"), 180.0);
}

fn rdf_clusters_and_pressure_tensor_match_all_pairs(rig: &Rig) {
    let dir = TestDir::new();
    let count = 500;
    let edge = (500.0f64 / 0.4).cbrt();
    let stages = "stage=[{ steps = 500 }, { steps = 1, analysis = { rdf = { every = 1, range = 5, bins = 25 }, \
                  clusters = { every = 1, distance = 1.15 }, pressure_tensor.every = 1 } }]";
    dir.run(rig, "melt", "out", &["fill.0.cells=[5, 5, 5]", "fill.0.density=0.4", stages]).expect_status(0);
    let atom = |line: &str| {
        let numbers: Vec<f64> = line.split(' ').skip(1).map(|word| word.parse().unwrap()).collect();
        [0, 3].map(|start| DVec3::from_slice(&numbers[start..]))
    };
    let atoms: Vec<_> = dir.read("out/final.xyz").lines().skip(2).map(atom).collect();
    let mut pairs = [0.0; 25];
    let mut cluster_of = (0..count).collect::<Vec<_>>();
    let mut shear: f64 = atoms.iter().map(|[_, velocity]| velocity.x * velocity.z).sum();
    for (i, j) in (0..count).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let separation = atoms[i][0] - atoms[j][0];
        let separation = separation - edge * (separation / edge).round();
        let r = separation.length();
        pairs.get_mut((r / 0.2) as usize).into_iter().for_each(|pairs| *pairs += 2.0);
        if r < 2.5 {
            shear += (48.0 * r.powi(-14) - 24.0 * r.powi(-8)) * separation.x * separation.z;
        }
        if r < 1.15 {
            let (from, to) = (cluster_of[i], cluster_of[j]);
            cluster_of.iter_mut().filter(|cluster| **cluster == from).for_each(|cluster| *cluster = to);
        }
    }
    let rdf = dir.table("out/rdf-1.csv");
    assert_eq!(rdf.len(), 25);
    for (row, pairs) in rdf.iter().zip(pairs) {
        let shell = 4.0 / 3.0 * std::f64::consts::PI * ((row[0] + 0.1).powi(3) - (row[0] - 0.1).powi(3));
        // Rounding may move one pair across the edge of a bin.
        assert_near("pairs in a shell", row[1] * shell * 0.4 * 499.0, pairs, 2.01);
    }
    let sizes: Vec<_> = (0..count)
        .map(|k| cluster_of.iter().filter(|&&cluster| cluster == k).count())
        .filter(|&size| size > 0)
        .collect();
    let found = |name| result(&dir, "out", 1, name)[0];
    assert_eq!(
        (found("clusters"), found("largest_cluster")),
        (sizes.len() as f64, *sizes.iter().max().unwrap() as f64)
    );
    assert_near("pressure xz", found("pressure_xz"), shear / edge.powi(3), 1e-5);
    let trace = found("pressure_xx") + found("pressure_yy") + found("pressure_zz");
    assert_near("pressure", trace / 3.0, dir.table("out/thermo.csv").pop().unwrap()[6], 1e-5);
}

/// The drop crosses the periodic box twice.
fn a_density_profile_follows_a_moving_drop(rig: &Rig) {
    let drop = "fill=[{ species = 'Ar', lattice = 'fcc', density = 0.79, temperature = 1.1, velocity = [4, 0, 1], \
                region.sphere = { center = [20, 20, 20], radius = 7 } }]";
    let dir = TestDir::new();
    let stages = "stage=[{ steps = 1000 }, { steps = 4000, analysis = { profile.width = 1, diffusion.window = 200 } }]";
    dir.run(rig, "droplet", "out", &[drop, stages]).expect_status(0);
    let profile = dir.table("out/profile-1.csv");
    assert_near("density at a radius of 3.5", profile[3][1], 0.85, 0.06);
    assert_near("density at a radius of 10.5", profile[10][1], 0.0, 0.01);
    // Over the window's time of 1, the drop's flight alone would give 17, and free atoms 3 kT / m = 2.
    assert_near("mean squared displacement", dir.table("out/msd-1.csv")[49][1], 0.5, 0.5);
}

fn a_drifting_average_gives_a_warning(rig: &Rig) {
    let stages = "stage=[{ analysis.pressure_tensor = true, steps = 4000, thermostat.bussi = { temperature = 3, time = 20 } }, \
                  { steps = 4000 }]";
    let reply = TestDir::new()
        .run(rig, "melt", "out", &["fill.0.cells=[4, 4, 4]", stages, "output.every=20"])
        .expect_status(0);
    let warnings: String = reply.stderr.lines().filter(|line| line.starts_with("warning")).collect();
    assert_contains(&warnings, &["stage.0", "drifting", "temperature"]);
    assert!(!warnings.contains("stage.1"), "{warnings}");
}

const SOLUTE: &str = "
seed = 1
box.size = '2 nm'
species.C = { mass = '14 u', sigma = '3.9 Å', epsilon = '0.4 kJ/mol' }
bond.cc.harmonic = { k = '2250 kJ/mol/Å^2', length = '1.54 Å' }
angle.ccc.harmonic = { k = '520 kJ/mol', angle = '114 deg' }
molecule.solute.chain = { species = 'C', count = 12, bond = 'cc', angle = 'ccc' }
pair = { lennard_jones.cutoff = '0.9 nm', coulomb = {} }
fill = [{ molecule = 'solute', lattice = 'random', count = 1 }, { molecule = 'spce', lattice = 'random', count = 230 }]
[[stage]]
steps = 500
dt = '1 fs'
thermostat.langevin = { temperature = '300 K', time = '0.02 ps' }
[[stage]]
steps = 500
thermostat.bussi.temperature = '300 K'
analysis.gyration = true
analysis.chain.gyration.species = 'C'
analysis.rdf = { between = ['O', 'H'], range = '0.25 nm', bins = 25, every = 20 }
analysis.all.rdf = { between = ['O', 'H'], range = '0.25 nm', bins = 25, every = 20, bonded = true }
analysis.profile = { along = 'z', width = '2 nm', follow = false, species = 'O', temperature = true, every = 10 }
";

fn analyses_select_a_solute_or_its_solvent(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("solute.toml", SOLUTE);
    dir.run(rig, "solute.toml", "out", &[]).expect_status(0);
    let found = |name| result(&dir, "out", 1, name)[0];
    let chain = found("chain.radius_of_gyration");
    assert!(chain > 0.2, "{chain}");
    assert_eq!([found("radius_of_gyration"), found("radius_of_gyration_solute")], [chain; 2]);
    // It follows from SPC/E's bond, angle and masses.
    assert_near("water's radius", found("radius_of_gyration_spce"), 0.032_82, 1e-5);

    assert_near("the hydrogen bond", found("rdf_peak_position"), 0.18, 0.012);
    assert_near("the covalent bond", found("all.rdf_peak_position"), 0.1, 0.006);
    let pairs = |file: &str| {
        let shell = |r: f64| 4.0 / 3.0 * std::f64::consts::PI * ((r + 0.005).powi(3) - (r - 0.005).powi(3));
        dir.table(file).iter().map(|row| row[1] * shell(row[0]) * 460.0 / 8.0).sum::<f64>()
    };
    assert_near(
        "bonded hydrogens of an oxygen",
        pairs("out/rdf-all-1.csv") - pairs("out/rdf-1.csv"),
        2.0,
        1e-6,
    );

    // Half a picosecond gives the molecules' center-of-mass temperature to about 3%.
    let temperature = dir.json("out/summary.json")["averages"][1]["temperature"]["mean"].as_f64().unwrap();
    assert_near("temperature of a profile", dir.table("out/profile-1.csv")[0][3] / temperature, 1.0, 0.1);
}

fn an_unmeasurable_result_is_empty(rig: &Rig) {
    let overrides = [
        "box.size=20",
        "species.B={ sigma = 1, epsilon = 1, frozen = true }",
        "fill=[{ species = 'A', positions = [[1, 1, 1], [11, 11, 11]] }, { species = 'B', positions = [[5, 15, 5]] }]",
        "stage=[{ steps = 200, analysis = { rdf = true, diffusion = { species = 'B', window = 20 } } }]",
    ];
    let dir = TestDir::new();
    assert_contains(
        &dir.run(rig, "melt", "out", &overrides).expect_status(0).stderr,
        &["`rdf` has no value", "`diffusion` has no value"],
    );
    let found = &dir.json("out/summary.json")["averages"][0]["analysis"];
    for name in ["rdf_peak_position", "rdf_peak_height", "diffusion"] {
        assert_eq!(found[name].get("mean"), Some(&serde_json::Value::Null), "{name}");
    }
}

fn a_misspelled_analysis_is_an_error(rig: &Rig) {
    for (set, says) in [
        ("stage.0.analysis.difusion.window=100", "did you mean `diffusion`"),
        ("stage.0.analysis.oxygen=true", "analysis.oxygen.rdf"),
        ("stage.0.analysis.oxygen.range=3", "unknown key `range`"),
        ("stage.0.analysis={ '../up'.rdf = true }", "cannot name an analysis"),
    ] {
        assert_contains(&TestDir::new().run(rig, "melt", "out", &[set]).expect_status(2).stderr, &[says]);
    }
}
