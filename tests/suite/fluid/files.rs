//! Importing meshes, the output of an SPH run, and errors in SPH scenes.

use glam::DVec3;
use serde_json::Value;

use super::{tank, water};
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, reference_folder};
use crate::{Test, named};

pub const TESTS: [Test; 2] = named![a_run_writes_tables_and_a_vtk_series, faulty_meshes_are_repaired];
pub const ONCE: [Test; 3] = named![
    broken_meshes_and_tables_are_explained,
    overlapping_mesh_parts_count_once_in_the_volume,
    suspicious_scenes_give_a_warning_or_an_error
];
pub const WITH_DATA: [Test; 1] = named![info_agrees_with_other_readers];

type Triangle = [DVec3; 3];

/// The triangles of a box, facing outwards.
pub fn cuboid(low: DVec3, high: DVec3) -> Vec<Triangle> {
    let corner =
        |bits: usize| low + (high - low) * DVec3::from([0, 1, 2].map(|axis| (bits >> axis & 1) as f64));
    let faces = [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];
    faces
        .iter()
        .flat_map(|&[a, b, c, d]| [[a, b, c], [a, c, d]])
        .map(|triangle| triangle.map(corner))
        .collect()
}

/// A binary STL file without normals, whose header starts with `solid` like that of a text STL file.
pub fn stl(triangles: &[Triangle]) -> Vec<u8> {
    let facet = |triangle: &Triangle| {
        let numbers = [DVec3::ZERO].iter().chain(triangle).flat_map(|corner| corner.as_vec3().to_array());
        numbers.flat_map(f32::to_le_bytes).chain([0, 0]).collect::<Vec<_>>()
    };
    format!("{:80}", "solid part")
        .bytes()
        .chain((triangles.len() as u32).to_le_bytes())
        .chain(triangles.iter().flat_map(facet))
        .collect()
}

fn text_stl(triangles: &[Triangle]) -> String {
    let corners = |triangle: &Triangle| {
        triangle.map(|corner| format!("vertex {} {} {}\n", corner.x, corner.y, corner.z)).concat()
    };
    format!(
        "solid a\n{}endsolid a\n",
        triangles
            .iter()
            .map(|triangle| format!(
                "facet normal 0 0 0\nouter loop\n{}endloop\nendfacet\n",
                corners(triangle)
            ))
            .collect::<String>()
    )
}

fn a_run_writes_tables_and_a_vtk_series(rig: &Rig) {
    let dir = TestDir::new();
    let reply =
        dir.run(rig, "dam-break", "out", &["fluid.spacing=0.1", "stage.0.duration=0.25"]).expect_status(0);
    assert_contains(
        &reply.stderr,
        &["720 particles", "speed of sound is 33 m/s", "numerical viscosity adds"],
    );
    assert!(dir.read("out/thermo.csv").starts_with("step,time,particles,kinetic,potential,"));
    assert!(dir.read("out/gauges.csv").starts_with("time,H2,H4,P1,load.x,load.y,load.z\n"));
    let times: Vec<_> = dir.table("out/gauges.csv").iter().map(|row| row[0]).collect();
    assert!(
        times.len() == 26
            && times[25] == 0.25
            && times.iter().zip(0..).all(|(time, k)| (0.0..0.004).contains(&(time - 0.01 * f64::from(k)))),
        "{times:?}"
    );
    let summary = dir.json("out/summary.json");
    let lowest = dir.table("out/gauges.csv")[1..].iter().map(|row| row[2]).fold(f64::INFINITY, f64::min);
    assert_near(
        "least height",
        summary["averages"][0]["gauges"]["H4"]["min"].as_f64().unwrap(),
        lowest,
        1e-9,
    );
    assert!(
        summary["units"] == "SI"
            && summary["particles"] == 720
            && summary["averages"][0]["gauges"]["H4"]["mean"].is_f64()
    );

    let index = dir.read("out/trajectory.pvd");
    let files: Vec<_> = index.split("file=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(
        files.len() == 8
            && index.ends_with("</Collection></VTKFile>\n")
            && files.iter().all(|file| dir.path("out").join(file).exists())
    );
    let last = std::fs::read(dir.path("out/final.vtp")).unwrap();
    assert_contains(
        &String::from_utf8_lossy(&last),
        &["NumberOfPoints=\"720\"", "Name=\"velocity\"", "Name=\"pressure\"", "Name=\"dye\""],
    );
    assert_eq!(last, std::fs::read(dir.path("out").join(files[6])).unwrap());

    dir.meniscus(&[
        "run",
        "out/scene.toml",
        "--out",
        "out",
        "--force",
        "--set",
        "output={ final = 'end.xyz' }",
    ])
    .expect_status(0);
    assert!(!dir.path("out").join(files[0]).exists() && !dir.path("out/final.vtp").exists());
    assert_contains(&dir.read("out/end.xyz"), &["720\n", "pressure:R:1:dye:R:1:mass:R:1"]);
}

fn faulty_meshes_are_repaired(rig: &Rig) {
    let dir = TestDir::new();
    let block = cuboid(DVec3::new(100.0, 100.0, 50.0), DVec3::new(300.0, 300.0, 250.0));
    let quarter = |&[a, b, c]: &Triangle| {
        [
            [a, a.midpoint(b), a.midpoint(c)],
            [b, b.midpoint(c), a.midpoint(b)],
            [c, a.midpoint(c), b.midpoint(c)],
            [a.midpoint(b), b.midpoint(c), a.midpoint(c)],
        ]
    };
    let obj = "v 100 100 50\nv 300 100 50\nv 300 300 50\nv 100 300 50\nv 100 100 250\nv 300 100 250\nv 300 300 250\nv 100 300 250\nf 1 2 3 4\nf 5/1 6/1 7/1 8/1\nf 1 2 \\\n6 5\nf 2 3 7 6\nf -6 -5 -1 -2\nf 4 1 5 8\n";
    for (name, contents, displaced, warning) in [
        ("plain.STL", text_stl(&block).into_bytes(), 0.008, ""),
        ("twice.stl", stl(&block.repeat(2)), 0.008, ""),
        ("quads.obj", obj.into(), 0.008, ""),
        ("inside-out.stl", stl(&block.iter().map(|&[a, b, c]| [a, c, b]).collect::<Vec<_>>()), 0.008, ""),
        (
            "pinhole.stl",
            stl(&block.iter().flat_map(quarter).skip(1).collect::<Vec<_>>()),
            0.008,
            "1 small hole",
        ),
        // Five faces, each thickened to 2 spacings.
        ("open.stl", stl(&block[2..]), 0.0104, "thin shell"),
    ] {
        let solid = format!("solid.0.shape.mesh={{ file = {}, unit = 'mm' }}", dir.write(name, contents));
        let mut simulation = rig.start(&tank("[0.4, 0.4, 0.4]", 0.025, &[&water(0.3, 3), &solid]));
        // A fill is measured to a quarter of a spacing, which over these faces is 0.00125.
        assert_near(
            name,
            0.048 - simulation.measure().unwrap().get("volume"),
            displaced,
            if warning == "thin shell" { 0.00125 } else { 1e-5 },
        );
        let warnings = simulation.take_warnings().concat();
        assert!(
            warnings.contains(warning) && warnings.is_empty() == warning.is_empty(),
            "{name}: {warnings}"
        );
    }
}

fn broken_meshes_and_tables_are_explained(rig: &Rig) {
    let dir = TestDir::new();
    let block = cuboid(DVec3::splat(0.2), DVec3::splat(0.5));
    for (name, contents, phrase) in [
        ("a.stl", stl(&block)[..400].to_vec(), "is truncated: it declares 12 triangles and has 6"),
        (
            "a.stl",
            text_stl(&block).as_bytes()[..text_stl(&block).find("endloop").unwrap()].to_vec(),
            "truncated",
        ),
        ("a.stl", Vec::new(), "no triangles"),
        ("a.stl", stl(&[[DVec3::NAN; 3]]), "a coordinate that is not finite"),
        ("a.stl", stl(&block[2..]), "the mesh is open"),
        ("a.stl", stl(&cuboid(DVec3::ZERO, DVec3::splat(1000.0))), "a mesh has no units"),
        ("a.stl", stl(&cuboid(DVec3::ZERO, DVec3::splat(0.001))), "a mesh has no units"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nf 1 2 3\n".to_vec(), "line 3: there is no vertex 3"),
        ("a.step", b"ISO-10303-21;".to_vec(), "use an STL or OBJ file"),
    ] {
        dir.write(name, contents);
        assert_contains(
            &dir.run(rig, "pool", "out", &[&format!("solid.0.shape={{ mesh = '{name}' }}")])
                .expect_status(2)
                .stderr,
            &[phrase],
        );
    }
    for (contents, phrase) in [
        ("time,x\n0,0\n2,0.1\n1,0.2\n", "line 4: `time` does not increase"),
        ("0,0\n1,1\n", "the first line names the columns"),
        ("time,x\n0,0\n#N/A,1\n2,1\n", "`#N/A` is not a finite number"),
        ("time,x\n0,0.3\n1,0.4\n", "does not start from zero"),
        ("time,x\n0,0\n1,0,5\n", "this row has 3 values"),
    ] {
        dir.write("m.csv", contents);
        assert_contains(
            &dir.run(rig, "sloshing", "out", &["box.motion={ table.file = 'm.csv' }"])
                .expect_status(2)
                .stderr,
            &[phrase],
        );
    }
    assert!(!dir.path("out").exists());
}

fn overlapping_mesh_parts_count_once_in_the_volume(_: &Rig) {
    let dir = TestDir::new();
    let pieces = [cuboid(DVec3::ZERO, DVec3::ONE), cuboid(DVec3::splat(0.5), DVec3::new(2.0, 1.7, 1.3))];
    dir.write("two.stl", stl(&pieces.concat()));
    let found: Value =
        serde_json::from_str(&dir.meniscus(&["info", "two.stl", "--json"]).expect_status(0).stdout).unwrap();
    // The common part is measured to a 600th of the mesh's size along two axes.
    assert_near("volume", found["volume"].as_f64().unwrap(), 1.0 + 1.5 * 1.2 * 0.8 - 0.125, 0.002);
}

fn suspicious_scenes_give_a_warning_or_an_error(_: &Rig) {
    const INLET: &str =
        "inlet.0={ position = [0.7, 0.5, 0.08], direction = [1, 0, 0], radius = 0.05, flow_rate = 0.001 }";
    let ball =
        |at: &str| format!("solid.1={{ density = 500, shape.sphere = {{ center = {at}, radius = 0.1 }} }}");
    let dir = TestDir::new();
    for (change, status, phrase) in [
        ("gauge.p={ pressure = [0.74, 0.5, 0.08] }", 0, "is inside solid.0"),
        ("tool.0={ action = 'pour', position = [2.5, 0.5, 0.2], radius = 0.1 }", 0, "pour from above"),
        ("solid.0.motion.sine={ amplitude = [1, 0, 0], period = 1 }", 0, "driven through a wall at 0.6"),
        ("tool.0={ action = 'stir', position = [250, 50, 20], radius = 0.1 }", 0, "tool.0 is behind a wall"),
        (
            "solid.1.shape.box={ min = [2.58, 0.4, 0], max = [2.9, 0.6, 1] }",
            0,
            "the gauge `H4` is inside solid.1",
        ),
        (
            "script.events=[{ time = 0, move_to = [200, 300, 450] }]",
            0,
            "script.events.0 is far behind a wall",
        ),
        (INLET, 0, "inlet.0 opens into solid.0"),
        (&ball("[4, 0.5, 0.5]"), 0, "solid.1 starts behind the wall at x_max"),
        (&ball("[0.74, 0.5, 0.08]"), 0, "solid.1 starts with its center inside solid.0"),
        ("outlet.0.shape.box={ min = [4, 0, 0], max = [5, 1, 1] }", 2, "outside the box"),
        ("fluid.contact_angle=30 deg", 0, "no effect without `fluid.surface_tension`"),
        ("fluid.viscosity=1e-6 m^2/s", 2, "0.001 Pa s"),
    ] {
        let answer = dir.meniscus(&["check", "dam-break", "--set", "fluid.spacing=0.05", "--set", change]);
        assert_contains(&answer.expect_status(status).stderr, &[phrase]);
    }
}

fn info_agrees_with_other_readers(_: &Rig) {
    let folder = reference_folder().unwrap().join("meshes");
    let expected: serde_json::Map<_, _> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(expected.len() >= 4);
    for (name, expected) in expected {
        let found: Value = serde_json::from_str(
            &TestDir::new()
                .meniscus(&["info", folder.join(&name).to_str().unwrap(), "--json"])
                .expect_status(0)
                .stdout,
        )
        .unwrap();
        assert_eq!(
            (&found["triangles"], &found["watertight"]),
            (&expected["triangles"], &expected["watertight"]),
            "{name}"
        );
        ["volume", "area"].iter().for_each(|key| {
            assert_near(&name, found[key].as_f64().unwrap() / expected[key].as_f64().unwrap(), 1.0, 1e-5)
        });
        let corners = |mesh: &Value| {
            ["bbox_min", "bbox_max"]
                .map(|key| DVec3::from([0, 1, 2].map(|axis| mesh[key][axis].as_f64().unwrap())))
        };
        let [low, high] = corners(&expected);
        let [found_low, found_high] = corners(&found);
        assert_near(
            &name,
            low.distance(found_low).max(high.distance(found_high)) / low.distance(high),
            0.0,
            1e-5,
        );
    }
}
