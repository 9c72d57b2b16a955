//! The energy, the stress and the local structure of each atom, in frames, files and colors.

use meniscus_engine::view::{ColorBy, LiveSimulation, RenderParticles, RenderRequest};

use super::{BAR, copper, finished};
use crate::rig::{Rig, RowValues, TestDir, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_dump_is_in_the_units_of_the_data_file,
    the_stresses_of_the_atoms_add_up_to_the_pressure,
    files_have_the_values_in_their_own_units,
    the_viewer_colors_by_them
];
pub const ON_EVERY_BACK_END: [Test; 1] = named![perfect_structures_are_recognized];

const ALL: &str = "output.per_atom=['energy', 'stress', 'structure', 'centrosymmetry']";
const ATOMS: &str = "
    units = 'reduced'
    species.A = { sigma = 1, epsilon = 1 }
    pair.lennard_jones.cutoff = 2.5
    stage = [{ steps = 0 }]
    output.per_atom = ['structure', 'centrosymmetry']";

fn perfect_structures_are_recognized(rig: &Rig) {
    let values = |keys: &[&str]| {
        let frame = rig.start(&scene(ATOMS, keys)).snapshot().unwrap();
        ["structure", "centrosymmetry"].map(|name| frame.field(name).unwrap().to_vec())
    };
    // In hcp three pairs are opposite, and the best three of the others add up to a vector of length a / √3 each.
    for (lattice, constant, structure, centrosymmetry) in [
        ("fcc", 1.6, 1.0, 0.0),
        ("hcp", 1.1, 2.0, 1.21),
        ("bcc", 1.3, 3.0, 0.0),
        ("simple_cubic", 1.1, 0.0, 0.0),
    ] {
        let [structures, parameters] = values(&[&format!(
            "fill=[{{ lattice = '{lattice}', lattice_constant = {constant}, cells = [5, 5, 5] }}]"
        )]);
        assert!(structures.iter().all(|&own| own == structure), "{lattice}");
        parameters.iter().for_each(|&own| assert_near(lattice, own, centrosymmetry, 1e-5));
    }
    let corners = [(0.58, 0.94), (0.58, -0.94), (-0.58, 0.94), (-0.58, -0.94)]
        .map(|(a, b)| format!("[0, {a}, {b}], [{a}, {b}, 0], [{b}, 0, {a}]"));
    let [structures, _] = values(&[
        "box.boundary=open",
        &format!("fill=[{{ positions = [[0, 0, 0], {}] }}]", corners.join(", ")),
    ]);
    assert_eq!(structures, [&[4.0][..], &[0.0; 12]].concat());
    // The stacking ABCABCAB has one layer missing: an intrinsic fault, whose two layers are hcp.
    let layer = |k: u32| {
        [0.0, 0.5]
            .map(|shift| format!("[{shift}, {}, {}]", shift + f64::from(k % 3) / 3.0, f64::from(k) / 8.0))
            .join(", ")
    };
    let basis = (0..8).map(layer).collect::<Vec<_>>().join(", ");
    let [structures, _] = values(&[&format!(
        "fill=[{{ lattice = {{ cell = [1, 1.732051, 6.532], basis = [{basis}] }}, lattice_constant = 1.1, cells = [5, 3, 1] }}]"
    )]);
    assert_eq!([1.0, 2.0].map(|kind| structures.iter().filter(|&&own| own == kind).count()), [180, 60]);
}

fn the_stresses_of_the_atoms_add_up_to_the_pressure(rig: &Rig) {
    let dir = TestDir::new();
    let file = dir.write("toy.sw", super::formulas::STILLINGER_WEBER);
    let mixed = [
        &*format!(
            "pair={{ eam.file = 'builtin:Cu.eam.alloy', stillinger_weber.file = {file}, morse = {{ depth = '0.1 eV', alpha = '1.5 Å^-1', r0 = '2.4 Å', cutoff = '5 Å' }} }}"
        ),
        "species={ Cu = {}, Si = {} }",
        "fill.0.species={ Cu = 2, Si = 1 }",
    ];
    for more in [&[][..], &mixed] {
        let keys =
            [ALL, "fill.0.temperature=900 K", "stage=[{ steps = 40, dt = '1 fs', deform.xz.strain = 0.03 }]"];
        let mut simulation = finished(rig, &copper(&[&keys, more].concat()));
        let (row, frame) = (simulation.measure().unwrap(), simulation.snapshot().unwrap());
        let sum = |name: &str| frame.field(name).unwrap().iter().sum::<f64>();
        assert_near("energy", sum("energy"), row.potential(), 1e-6 * row.potential().abs());
        for (part, pressure) in
            ["xx", "yy", "zz", "xy", "xz", "yz"].into_iter().zip(row.pressure_tensor().unwrap())
        {
            assert_near(part, -sum(&format!("stress_{part}")) / row.get("volume") / BAR, pressure, 0.2);
        }
    }
}

fn files_have_the_values_in_their_own_units(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("slab.toml", super::COPPER);
    let keys = [
        ALL,
        "box.boundary.z=open",
        "output.trajectory=t.dump",
        "stage=[{ steps = 1, dt = '0.001 fs', analysis.structure.every = 1 }]",
    ];
    dir.run(rig, "slab.toml", "run", &keys).expect_status(0);
    let last = |name: &str, from_end: usize| -> Vec<f64> {
        let text = dir.read(name);
        let words: Vec<_> = text.lines().last().unwrap().split(' ').collect();
        words[words.len() - from_end - 9..][..9].iter().map(|word| word.parse().unwrap()).collect()
    };
    let (xyz, dump) = (last("run/final.xyz", 4), last("run/t.dump", 1));
    // An atom of a (100) surface lacks four neighbors, and the four below it have no opposite ones.
    assert_near("energy in eV", xyz[0], -3.0, 0.1);
    assert_near("centrosymmetry in Å²", dump[8], xyz[8], 1e-4);
    assert!(xyz[8] > 5.0 && xyz[7] == 0.0);
    (0..4).for_each(|k| assert_near("eV", dump[k], xyz[k], 1e-4));
    assert_eq!(dir.table("run/structure-0.csv")[0][1..], [64.0, 192.0, 0.0, 0.0, 0.0]);
}

/// Those are `metal` for a metal alone, and `real` with any other interaction.
fn a_dump_is_in_the_units_of_the_data_file(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("copper.toml", super::COPPER);
    let argon = [
        "species={ Cu = { sigma = '2.3 Å', epsilon = '0.4 eV' }, Ar = { mass = '40 u', sigma = '3.4 Å', epsilon = '0.01 eV' } }",
        "pair={ eam = { file = 'builtin:Cu.eam.alloy', elements = ['Cu', 'NULL'] }, lennard_jones.cutoff = '6 Å' }",
        "fill.0.species='Cu'",
    ];
    for (units, more) in [("metal", &[][..]), ("real", &argon)] {
        let keys = [
            "fill.0.temperature='300 K'",
            "output={ final = 'f.data', trajectory = 't.dump' }",
            "stage.0.dt='1 fs'",
        ];
        dir.run(rig, "copper.toml", units, &[&keys, more].concat()).expect_status(0);
        assert!(dir.read(&format!("{units}/f.data")).contains(&format!("units = {units}")));
        let import =
            format!("import={{ file = '{}', units = '{units}' }}", dir.path(units).join("t.dump").display());
        let mut again = rig.start(&copper(&[&import, "fill=[]"]));
        assert_near(units, again.measure().unwrap().get("temperature"), 300.0, 0.01);
    }
}

fn the_viewer_colors_by_them(rig: &Rig) {
    let scene = copper(&[ALL, "box.boundary.z=open"]);
    let frame = rig.start(&scene).snapshot().unwrap();
    let field = |name: &str| frame.field(name).unwrap().to_vec();
    // At a flat surface the stress is the same along x and y, and has no shear.
    let von_mises = field("stress_xx")
        .iter()
        .zip(field("stress_zz"))
        .map(|(along, across)| (along - across).abs())
        .collect();
    let mut live = LiveSimulation::new(&scene, &rig.options(), false).unwrap();
    for (color_by, expected) in [
        (ColorBy::Structure, field("structure")),
        (ColorBy::Centrosymmetry, field("centrosymmetry")),
        (ColorBy::Stress, von_mises),
    ] {
        let RenderParticles::Host(particles) =
            live.render_frame(&RenderRequest::new(color_by, 1000)).unwrap().particles
        else {
            panic!("they are not shared")
        };
        assert_eq!(particles.len(), 256);
        particles
            .iter()
            .for_each(|own| assert_near("value", own.value.into(), expected[own.id as usize], 1e-3));
    }
}
