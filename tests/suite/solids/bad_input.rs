//! What is wrong with a potential's file, or with a mechanical test, is named.

use super::formulas::{STILLINGER_WEBER, TERSOFF, eam_file};
use super::{copper, failure, finished};
use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const ONCE: [Test; 4] = named![
    faults_in_a_file_are_named,
    a_file_may_be_saved_in_other_ways,
    mistakes_in_a_scene_are_named,
    masses_come_from_the_file
];
pub const RUNS: [Test; 2] =
    named![a_run_stops_where_its_potential_ends, a_minimization_may_start_beyond_the_table];

fn without_line(text: &str, number: usize) -> String {
    text.lines().enumerate().filter(|line| line.0 != number).map(|line| format!("{}\n", line.1)).collect()
}

fn faults_in_a_file_are_named(rig: &Rig) {
    let (dir, alloy) = (TestDir::new(), eam_file(2));
    for (style, name, text, phrases) in [
        ("eam", "a.fs", alloy[..alloy.len() / 3].into(), &["ends early", "the density of `Si` has only"][..]),
        ("eam", "a.fs", without_line(&alloy, 50), &["line 1206", "an element begins here"]),
        ("eam", "a.fs", alloy.clone() + "1 2 3\n", &["more numbers follow"]),
        ("eam", "a.fs", alloy.replacen("2 Si C", "3 Si C", 1), &["counts 3 elements, and names 2"]),
        ("eam", "a.fs", alloy.replacen("e-1", ",1", 1), &["not a finite number", "decimal point"]),
        ("eam", "a.fs", alloy.replacen("toy", "UNITS: si", 1), &["`si` units"]),
        ("eam", "a.adp", alloy.clone(), &["angular-dependent"]),
        ("eam", "a.fs", TERSOFF.into(), &["not an EAM table"]),
        ("eam", "a.fs", String::new(), &["empty"]),
        ("tersoff", "t", without_line(TERSOFF, 4), &["no entry for the triplet `Si C Si`"]),
        ("tersoff", "t", TERSOFF.replace("3265", ""), &["`Si Si Si` in line 3 has 13 numbers, not 14"]),
        ("tersoff", "t", TERSOFF.replace("3265", "3265 14 14 0.95 14"), &["tersoff/zbl"]),
        ("tersoff", "t", TERSOFF.replace("Si  3 1.00", "Si  2 1.00"), &["has 2 as its `m`"]),
        ("tersoff", "t", TERSOFF.repeat(2), &["repeats an earlier one"]),
        ("tersoff", "t", STILLINGER_WEBER.into(), &["use [pair.stillinger_weber]"]),
    ] {
        let pair = format!("pair={{ {style}.file = {} }}", dir.write(name, text));
        assert_contains(&failure(rig, &copper(&[&pair, "fill.0.species=Si"])), phrases);
    }
}

fn a_file_may_be_saved_in_other_ways(rig: &Rig) {
    let dir = TestDir::new();
    let energy = |style: &str, text: &str| {
        let keys = [
            &*format!("pair={{ {style}.file = {} }}", dir.write("file", text)),
            "fill.0.species={ Si = 1, C = 1 }",
            "fill.0.lattice_constant=3.9 Å",
        ];
        finished(rig, &copper(&keys)).measure().unwrap().potential()
    };
    for (style, text) in [("eam", eam_file(2)), ("tersoff", TERSOFF.into())] {
        let expected = energy(style, &text);
        for variant in [
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.replace(' ', "\t").replace("e-", "D-"),
            text.trim_end().into(),
            text.clone() + "\n\n# the end\n",
        ] {
            assert_eq!(energy(style, &variant), expected, "{style}");
        }
        let first_line = text.lines().next().unwrap();
        assert_near(
            "kcal/mol",
            energy(style, &text.replacen(first_line, "# UNITS: real", 1)) / expected,
            4.184 / super::EV,
            1e-7,
        );
    }
}

fn mistakes_in_a_scene_are_named(rig: &Rig) {
    let stage = |keys: &str| format!("stage=[{{ steps = 10, dt = '1 fs', {keys} }}]");
    for (keys, phrase) in [
        (
            &["species.Ni={}"][..],
            "no species is named as an element of this potential: `builtin:Cu.eam.alloy` has `Cu`",
        ),
        (&["pair.eam.elements=['Ni']"], "there is no element `Ni`"),
        (
            &["species={ Cu = {}, Ni.mass = '59 u' }", "fill.0.species=Cu"],
            "no potential covers the species `Ni`",
        ),
        (
            &["species={ A = {}, B = {} }", "pair.eam.elements=['Cu']"],
            "has 1 name, and the scene has 2 species",
        ),
        (&["pair.lennard_jones={ sigma = '2 Å', epsilon = '1 eV', cutoff = '5 Å' }"], "acts on no pair"),
        (&["fill.0.cells=[3, 4, 4]"], "the potential's cutoff, 0.5507 nm, is more than half"),
        (&["fill.0.lattice_constant=3.615 pm", "fill.0.cells=[400, 400, 1]"], "more than half"),
        (&[&stage("group.top.hold = true")], "there is no group `top`"),
        (
            &[
                "group={ a = 'z < 1 nm', b = 'z > 0.5 nm' }",
                &stage("group = { a.hold = true, b.velocity = ['1 m/s', 0, 0] }"),
            ],
            "held or moved with both",
        ),
        (
            &["group.a='z < 1 nm'", &stage("group.a.velocity = ['1e6 m/s', 0, 0]")],
            "a tenth of an atom's diameter",
        ),
        (
            &[
                "group.a='z < 1 nm'",
                &stage("group.a.thermostat.temperature = '1 K', thermostat.bussi.temperature = '1 K'"),
            ],
            "has one of its own",
        ),
        (&["box.boundary.z=open", &stage("deform.z.rate = '1e9 s^-1'")], "z is not periodic"),
        (&[&stage("deform.z.strain = 5")], "5% is 0.05"),
        (
            &[&stage(
                "deform.z.strain = 0.01, thermostat.bussi.temperature = '1 K', barostat.pressure.z = 0",
            )],
            "already sets the length along z",
        ),
        (&[&stage("indenter.velocity = [0, 0, '1 m/s']")], "no indenter"),
        (&["stage=[{ minimize = true, steps = 0, deform.x.strain = 0.01 }]"], "is skipped"),
        (&["indenter={ center = [0, 0, 0], radius = '1 nm' }"], "inside the indenter"),
        (&["output={ per_atom = ['energy'], final = 'final.data' }"], "no place for these values"),
    ] {
        assert_contains(&failure(rig, &copper(keys)), &[phrase]);
    }
}

fn masses_come_from_the_file(rig: &Rig) {
    for (species, mass) in [("Cu = {}", 63.546), ("Cu.mass = '65 u'", 65.0)] {
        let row = finished(
            rig,
            &copper(&[&format!("species={{ {species} }}"), "fill.0.velocity=['1 nm/ps', 0, 0]"]),
        )
        .measure()
        .unwrap();
        assert_near("mass", row.kinetic() / 128.0, mass, 1e-4);
    }
}

fn a_run_stops_where_its_potential_ends(rig: &Rig) {
    let dir = TestDir::new();
    let squeeze = |strain: &str| format!("stage=[{{ steps = 400, dt = '0.5 fs', deform = {{ {strain} }} }}]");
    let message = failure(
        rig,
        &copper(&["fill.0.cells=[6, 6, 6]", &squeeze("x.strain = -0.4, y.strain = -0.4, z.strain = -0.4")]),
    );
    assert_contains(
        &message,
        &["has a density of 3.0", "beyond the end of the table in `builtin:Cu.eam.alloy` at 3"],
    );
    assert_contains(
        &failure(rig, &copper(&[&squeeze("z.strain = -0.3")])),
        &["`deform` is taking the box's width across z", "less than twice the cutoff"],
    );
    let dense = [
        &*format!("pair={{ stillinger_weber.file = {} }}", dir.write("toy.sw", STILLINGER_WEBER)),
        "species.Si={}",
        "fill=[{ lattice = 'fcc', lattice_constant = '2 Å', cells = [5, 5, 5] }]",
    ];
    assert_contains(&failure(rig, &copper(&dense)), &["more than 64 neighbors"]);
}

fn a_minimization_may_start_beyond_the_table(rig: &Rig) {
    let crowded = "fill=[{ lattice = 'random', count = 100, min_distance = '1.2 Å', region.sphere = { center = ['1 nm', '1 nm', '1 nm'], radius = '0.45 nm' } }]";
    let keys = ["box={ size = '2 nm', boundary = 'open' }", crowded];
    assert_contains(&failure(rig, &copper(&keys)), &["beyond the end of the table"]);
    let row =
        finished(rig, &copper(&[&keys[..], &["stage=[{ minimize = true }]"]].concat())).measure().unwrap();
    // The bulk's −3.54 eV, and a sphere's surface at 1.3 J/m². The cluster is left disordered, which costs 0.1 eV more.
    assert_near("a cluster's cohesion", row.potential() / super::EV / 100.0, -3.0, 0.1);
}
