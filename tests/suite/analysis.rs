//! Analysis during a run, against sums over all pairs of the frames that it wrote, and against published values.

use glam::DVec3;

use crate::rig::{Desk, Rig, assert_near, assert_says};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_cap_has_the_angle_at_which_it_was_cut,
    structure_agrees_with_all_pairs,
    a_profile_follows_a_flying_drop,
    a_drifting_series_is_pointed_out,
];

/// A result's mean and error, from a stage of a run.
fn result(desk: &Desk, run: &str, stage: usize, name: &str) -> [f64; 2] {
    let summary = desk.json(&format!("{run}/summary.json"));
    ["mean", "error"]
        .map(|part| summary["averages"][stage]["analysis"][name][part].as_f64().unwrap_or(f64::NAN))
}

/// Atoms that hardly move fill a ball, a cylinder or a disc that reaches through the floor.
fn a_cap_has_the_angle_at_which_it_was_cut(rig: &Rig) {
    let angle = |size: &str, region: &str| {
        let (desk, up) = (Desk::new(), if size.matches(',').count() == 1 { "y" } else { "z" });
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
        desk.run(rig, "wetting", "out", &overrides).expect(0);
        result(&desk, "out", 0, "contact_angle")[0]
    };
    // The lattice's steps are a tenth of the height. The surface is at 0.5.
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
    assert_eq!(angle("[8.22, 8.22, 30]", "{ box = { min = [0, 0, 0], max = [9, 9, 6] } }"), 0.0);
    assert_eq!(angle("[40, 40, 30]", "{ box = { min = [9, 9, 0], max = [30, 30, 3.5] } }"), 0.0);
    assert_eq!(angle("[40, 40, 30]", "{ sphere = { center = [20, 20, 15], radius = 6 } }"), 180.0);
}

fn structure_agrees_with_all_pairs(rig: &Rig) {
    let (desk, count, edge) = (Desk::new(), 500, (500.0f64 / 0.4).cbrt());
    let stages = "stage=[{ steps = 500 }, { steps = 1, analysis = { rdf = { every = 1, range = 5, bins = 25 }, \
                  clusters = { every = 1, distance = 1.15 }, pressure_tensor.every = 1 } }]";
    desk.run(rig, "melt", "out", &["fill.0.cells=[5, 5, 5]", "fill.0.density=0.4", stages]).expect(0);
    let atom = |line: &str| {
        let numbers: Vec<f64> = line.split(' ').skip(1).map(|word| word.parse().unwrap()).collect();
        [0, 3].map(|start| DVec3::from_slice(&numbers[start..]))
    };
    let atoms: Vec<_> = desk.read("out/final.xyz").lines().skip(2).map(atom).collect();
    let (mut pairs, mut cluster_of) = ([0.0; 25], (0..count).collect::<Vec<_>>());
    let mut shear: f64 = atoms.iter().map(|[_, velocity]| velocity.x * velocity.z).sum();
    for (i, j) in (0..count).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let apart = atoms[i][0] - atoms[j][0];
        let apart = apart - edge * (apart / edge).round();
        let r = apart.length();
        pairs.get_mut((r / 0.2) as usize).into_iter().for_each(|pairs| *pairs += 2.0);
        if r < 2.5 {
            shear += (48.0 * r.powi(-14) - 24.0 * r.powi(-8)) * apart.x * apart.z;
        }
        if r < 1.15 {
            let (from, to) = (cluster_of[i], cluster_of[j]);
            cluster_of.iter_mut().filter(|own| **own == from).for_each(|own| *own = to);
        }
    }
    let rdf = desk.table("out/rdf-1.csv");
    assert_eq!(rdf.len(), 25);
    for (row, pairs) in rdf.iter().zip(pairs) {
        let shell = 4.0 / 3.0 * std::f64::consts::PI * ((row[0] + 0.1).powi(3) - (row[0] - 0.1).powi(3));
        // Rounding may move one pair across the edge of a bin.
        assert_near("pairs in a shell", row[1] * shell * 0.4 * 499.0, pairs, 2.01);
    }
    let sizes: Vec<_> = (0..count)
        .map(|k| cluster_of.iter().filter(|&&own| own == k).count())
        .filter(|&size| size > 0)
        .collect();
    let found = |name| result(&desk, "out", 1, name)[0];
    assert_eq!(
        (found("clusters"), found("largest_cluster")),
        (sizes.len() as f64, *sizes.iter().max().unwrap() as f64)
    );
    assert_near("pressure xz", found("pressure_xz"), shear / edge.powi(3), 1e-5);
    let trace = found("pressure_xx") + found("pressure_yy") + found("pressure_zz");
    assert_near("pressure", trace / 3.0, desk.table("out/thermo.csv").pop().unwrap()[6], 1e-5);
}

/// It crosses the periodic box twice.
fn a_profile_follows_a_flying_drop(rig: &Rig) {
    let drop = "fill=[{ species = 'Ar', lattice = 'fcc', density = 0.79, temperature = 1.1, velocity = [4, 0, 1], \
                region.sphere = { center = [20, 20, 20], radius = 7 } }]";
    let (desk, stages) = (
        Desk::new(),
        "stage=[{ steps = 1000 }, { steps = 4000, analysis = { profile.width = 1, diffusion.window = 200 } }]",
    );
    desk.run(rig, "droplet", "out", &[drop, stages]).expect(0);
    let profile = desk.table("out/profile-1.csv");
    assert_near("density at a radius of 3.5", profile[3][1], 0.85, 0.06);
    assert_near("density at a radius of 10.5", profile[10][1], 0.0, 0.01);
    assert_near("diffusion, without the flight", result(&desk, "out", 1, "diffusion")[0], 0.05, 0.05);
}

fn a_drifting_series_is_pointed_out(rig: &Rig) {
    let stages = "stage=[{ analysis.pressure_tensor = true, steps = 4000, thermostat.bussi = { temperature = 3, time = 20 } }, \
                  { steps = 4000 }]";
    let reply =
        Desk::new().run(rig, "melt", "out", &["fill.0.cells=[4, 4, 4]", stages, "output.every=20"]).expect(0);
    let warnings: String = reply.err.lines().filter(|line| line.starts_with("warning")).collect();
    assert_says(&warnings, &["stage.0", "drifting", "temperature"]);
    assert!(!warnings.contains("stage.1"), "{warnings}");
}
