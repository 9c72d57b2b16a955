//! The built-in rigid models of water.

use glam::DVec3;

use crate::scene::reader::{Entry, Section};
use crate::topology::{Family, JointType, Law, Topology};
use crate::units::KELVIN;

/// Lengths are in nm, and energies in kJ/mol.
pub(super) struct Water {
    pub name: &'static str,
    /// The oxygen's σ and ε. The hydrogens have none.
    lennard_jones: [f64; 2],
    hydrogen_charge: f64,
    length: f64,
    degrees: f64,
}

pub(super) const WATERS: [Water; 2] = [
    // Berendsen, Grigera and Straatsma 1987, doi:10.1021/j100308a038, to the digits of NIST's reference calculations.
    Water {
        name: "spce",
        lennard_jones: [0.316_555_789, 78.197_431_11 * KELVIN],
        hydrogen_charge: 0.4238,
        length: 0.1,
        degrees: 109.47,
    },
    // Jorgensen et al. 1983, doi:10.1063/1.445869.
    Water {
        name: "tip3p",
        lennard_jones: [0.315_061, 0.636_386],
        hydrogen_charge: 0.417,
        length: 0.095_72,
        degrees: 104.52,
    },
];

impl Water {
    pub(super) const ATOMS: [&str; 3] = ["O", "H", "H"];

    /// Those that the import and the fills name, each with the key that does. A scene's own molecule of that name comes first.
    pub(super) fn in_use<'a>(root: &Section<'a>) -> Vec<(&'static Self, Entry<'a>)> {
        let inner = |entry: Entry<'a>| entry.is_table().then(|| entry.table())?;
        let fills =
            root.get("fill").filter(Entry::is_list).and_then(|fills| fills.list()).unwrap_or_default();
        let named =
            root.get("import").into_iter().chain(fills).filter_map(|user| inner(user)?.get("molecule"));
        let is_own = |name| root.get("molecule").and_then(inner).is_some_and(|own| own.get(name).is_some());
        let water = |entry: &Entry| {
            WATERS.iter().find(|water| entry.as_text() == Some(water.name) && !is_own(water.name))
        };
        named.filter_map(|entry| Some((water(&entry)?, entry))).collect()
    }

    /// Each one's name, its mass, and its σ and ε.
    pub(super) fn species(&self) -> [(&'static str, f64, [f64; 2]); 2] {
        [("O", 15.9994, self.lennard_jones), ("H", 1.00794, [0.0; 2])]
    }

    /// In the xy plane.
    pub(super) fn positions(&self) -> Vec<DVec3> {
        let (across, along) = (self.degrees.to_radians() / 2.0).sin_cos();
        vec![
            DVec3::ZERO,
            DVec3::new(-across, along, 0.0) * self.length,
            DVec3::new(across, along, 0.0) * self.length,
        ]
    }

    pub(super) fn topology(&self) -> Topology {
        let types = vec![
            JointType { family: Family::Bond, name: self.name.into(), law: Law::Rod { length: self.length } },
            JointType {
                family: Family::Angle,
                name: self.name.into(),
                law: Law::Brace { angle: self.degrees.to_radians() },
            },
        ];
        let charges = [-2.0, 1.0, 1.0].map(|share| share * self.hydrogen_charge).into();
        let mut topology = Topology { charges, types, joints: Vec::new() };
        [(&[0, 1][..], 0), (&[0, 2], 0), (&[1, 0, 2], 1)]
            .into_iter()
            .for_each(|(atoms, kind)| topology.join(atoms, kind));
        topology
    }
}
