//! Files that need more than the particles' own values are those of a single rank: names, and the free surface.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;

use glam::{DVec3, Vec3};

use super::launched::on_ranks;
use super::setup::LIQUID;
use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 2] = named![imported_names_are_selected_and_written, the_free_surface_has_no_seams];

/// 60 atoms in two chains. On four ranks, the third residue lies on three of them.
fn named_atoms() -> String {
    let residues = [
        ("ALA", 'P', 7, 4),
        ("GLY", 'P', 8, 9),
        ("BIG", 'Q', 3, 25),
        ("HOH", 'Q', -2, 3),
        ("END", 'Q', 40, 19),
    ];
    let atoms = residues.iter().flat_map(|residue| std::iter::repeat_n(residue, residue.3));
    let mut text = "CRYST1   12.000   12.000   12.000  90.00  90.00  90.00\n".to_owned();
    for (id, (residue, chain, number, _)) in atoms.enumerate() {
        let [x, y, z] = [id % 4, id / 4 % 4, id / 16].map(|cell| 1.0 + 2.0 * cell as f64);
        let (name, element) = [("A", "C"), ("B", "ZN"), ("A", "")][id % 3];
        let serial = 100 - id;
        writeln!(
            text,
            "ATOM  {serial:5} {name:<4} {residue} {chain}{number:4}    {x:8.3}{y:8.3}{z:8.3}{element:>24}"
        )
        .unwrap();
    }
    text
}

fn imported_names_are_selected_and_written(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("liquid.toml", LIQUID);
    dir.write("named.pdb", named_atoms());
    for (file, selection, count) in [
        ("named.pdb", "same residue as index 20", 25),
        ("named.pdb", "resid -2 8 45 or residue 4 12 or chain P and name B", 34),
        ("plain/final.gro", "same residue as index 14 or resid 49 52 or residue 17", 28),
    ] {
        dir.write(&file.replace("plain/", ""), dir.read(file));
        let import = format!("import={{ file = '{}', units = 'lj' }}", file.replace("plain/", ""));
        let height = if file.ends_with("gro") { 11 } else { 9 };
        let points: Vec<_> = (0..10).map(|k| [1 + 2 * (k % 5), 1 + 2 * (k / 5), height]).collect();
        let fill = format!("fill=[{{ species = 'B', positions = {points:?} }}]");
        let output = format!(
            "output={{ atoms = '{selection}', trajectory = 'some.pdb', trajectory_every = 1, final = 'final.gro' }}"
        );
        let overrides = [&import, &fill, &output, "stage=[{ steps = 1, dt = 1e-9 }]"];
        ["plain", "ranked"].into_iter().for_each(|folder| _ = fs::remove_dir_all(dir.path(folder)));
        dir.run(rig, "liquid.toml", "plain", &overrides).expect_status(0);
        on_ranks(&dir, rig, 4, &["run", "liquid.toml", "--out", "ranked"], &overrides).expect_status(0);
        for name in ["some.pdb", "final.gro"] {
            let [plain, ranked] = ["plain", "ranked"]
                .map(|folder| dir.read(&format!("{folder}/{name}")).replace("-0.0", " 0.0"));
            assert_eq!(ranked, plain, "{selection}");
        }
        assert_eq!(dir.read("ranked/some.pdb").matches("ATOM").count(), 2 * count, "{selection}");
    }
    dir.write("named.pdb", named_atoms() + "CONECT   99  100\n");
    let refusal =
        on_ranks(&dir, rig, 2, &["run", "liquid.toml", "--out", "bonded"], &["import.file='named.pdb'"]);
    assert_contains(&refusal.expect_status(2).stderr, &["bonds", "import.ignore"]);
}

/// The points and the triangles, which are the first two arrays after the header.
fn read_mesh(bytes: &[u8]) -> (Vec<DVec3>, Vec<[u32; 3]>) {
    let start = bytes.windows(6).position(|window| window == b"raw\">_").unwrap() + 6;
    let mut rest = &bytes[start..];
    let [points, triangles] = [(); 2].map(|()| {
        let length = u64::from_le_bytes(rest.split_off(..8).unwrap().try_into().unwrap());
        let words = rest.split_off(..length as usize).unwrap().as_chunks().0;
        let words: Vec<_> = words.iter().map(|&word| u32::from_le_bytes(word)).collect();
        words.as_chunks::<3>().0.to_vec()
    });
    (points.into_iter().map(|bits| Vec3::from(bits.map(f32::from_bits)).as_dvec3()).collect(), triangles)
}

/// The slices of the small pool are thinner than their margins.
fn the_free_surface_has_no_seams(rig: &Rig) {
    let flat = "
        fluid.spacing = 0.01
        box.size = [0.3, 1]
        fill = [{ region.box = { min = [0, 0], max = [0.1, 0.7] } }]
        stage = [{ duration = 1 }]
    ";
    for (scene, spacing, ranks) in [("dam-break", 0.04, 3), ("pool", 0.1, 4), ("flat.toml", 0.01, 2)] {
        let dir = TestDir::new();
        dir.write("flat.toml", flat);
        let spacing = format!("fluid.spacing={spacing}");
        let output = "output={ surface = true, trajectory = 'trajectory.pvd', trajectory_every = 0.02 }";
        let overrides = [&spacing, output, "stage=[{ duration = 0.02 }]", "gauge={}"];
        dir.run(rig, scene, "plain", &overrides).expect_status(0);
        on_ranks(&dir, rig, ranks, &["run", scene, "--out", "ranked"], &overrides).expect_status(0);
        let [plain, ranked] = ["plain", "ranked"].map(|folder| {
            let files =
                fs::read_dir(dir.path(folder).join("frames")).unwrap().map(|file| file.unwrap().path());
            let last =
                files.filter(|path| path.file_name().unwrap().to_str().unwrap().contains("surface")).max();
            let (points, triangles) = read_mesh(&fs::read(last.unwrap()).unwrap());
            let edges: HashSet<_> =
                triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).collect();
            assert!(edges.iter().all(|&[a, b]| edges.contains(&[b, a])), "{scene}: {folder} has a hole");
            assert_eq!(edges.iter().map(|edge| edge[0]).collect::<HashSet<_>>().len(), points.len());
            let corners = triangles.iter().map(|corners| corners.map(|corner| points[corner as usize]));
            corners
                .map(|[a, b, c]| {
                    DVec3::new(a.dot(b.cross(c)) / 6.0, (b - a).cross(c - a).length() / 2.0, 0.0)
                })
                .sum::<DVec3>()
        });
        assert_near("volume", ranked.x / plain.x, 1.0, 1e-5);
        assert_near("area", ranked.y / plain.y, 1.0, 1e-5);
    }
}
