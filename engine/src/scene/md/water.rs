//! The built-in rigid water models: SPC/E and TIP3P with three sites, and TIP4P/2005 and OPC with four.

use glam::DVec3;

use crate::base::units::KELVIN;
use crate::md::topology::{BondedKind, BondedStyle, BondedType, SiteDefinition, Topology};
use crate::scene::reader::{Entry, Section};

/// Lengths are in nm, energies in kJ/mol, and charges in e.
pub(super) struct WaterModel {
    pub name: &'static str,
    /// The oxygen's σ and ε. The hydrogens have no Lennard-Jones interaction.
    lennard_jones: [f64; 2],
    hydrogen_charge: f64,
    bond_length: f64,
    angle_degrees: f64,
    /// In a four-site model, the oxygen's charge sits on a virtual site this far along the bisector.
    site_distance: Option<f64>,
}

/// The oxygen, the hydrogen or the virtual site of a water model.
pub(super) struct WaterSpecies {
    pub name: &'static str,
    pub mass: f64,
    /// σ and ε.
    pub lennard_jones: [f64; 2],
}

pub(super) const WATER_MODELS: [WaterModel; 4] = [
    // Berendsen, Grigera and Straatsma 1987, doi:10.1021/j100308a038, with the digits of NIST's reference
    // calculations.
    WaterModel {
        name: "spce",
        lennard_jones: [0.316_555_789, 78.197_431_11 * KELVIN],
        hydrogen_charge: 0.4238,
        bond_length: 0.1,
        angle_degrees: 109.47,
        site_distance: None,
    },
    // Jorgensen et al. 1983, doi:10.1063/1.445869.
    WaterModel {
        name: "tip3p",
        lennard_jones: [0.315_061, 0.636_386],
        hydrogen_charge: 0.417,
        bond_length: 0.095_72,
        angle_degrees: 104.52,
        site_distance: None,
    },
    // Abascal and Vega 2005, doi:10.1063/1.2121687.
    WaterModel {
        name: "tip4p2005",
        lennard_jones: [0.315_89, 93.2 * KELVIN],
        hydrogen_charge: 0.5564,
        bond_length: 0.095_72,
        angle_degrees: 104.52,
        site_distance: Some(0.015_46),
    },
    // Izadi, Anandakrishnan and Onufriev 2014, doi:10.1021/jz501780a, with the digits of AMBER's files.
    WaterModel {
        name: "opc",
        lennard_jones: [0.316_655, 0.890_36],
        hydrogen_charge: 0.679_142,
        bond_length: 0.087_243_3,
        angle_degrees: 103.6,
        site_distance: Some(0.015_939_8),
    },
];

impl WaterModel {
    /// The species of its atoms.
    pub(super) fn atoms(&self) -> &'static [&'static str] {
        &["O", "H", "H", "M"][..3 + usize::from(self.site_distance.is_some())]
    }

    /// The models that `[import]` and the fills name, each with the entry that names it.
    /// A `[molecule]` of the same name in the scene hides the built-in model.
    pub(super) fn in_use<'a>(root: &Section<'a>) -> Vec<(&'static Self, Entry<'a>)> {
        let as_table = |entry: Entry<'a>| entry.is_table().then(|| entry.table())?;
        let fills =
            root.get("fill").filter(Entry::is_list).and_then(|fills| fills.list()).unwrap_or_default();
        let named = root
            .get("import")
            .into_iter()
            .chain(fills)
            .filter_map(|source| as_table(source)?.get("molecule"));
        let is_user_defined =
            |name| root.get("molecule").and_then(as_table).is_some_and(|defined| defined.get(name).is_some());
        let water = |entry: &Entry| {
            WATER_MODELS
                .iter()
                .find(|water| entry.as_text() == Some(water.name) && !is_user_defined(water.name))
        };
        named.filter_map(|entry| Some((water(&entry)?, entry))).collect()
    }

    /// The oxygen comes first.
    pub(super) fn species(&self) -> Vec<WaterSpecies> {
        let mut all = vec![
            WaterSpecies { name: "O", mass: 15.9994, lennard_jones: self.lennard_jones },
            WaterSpecies { name: "H", mass: 1.00794, lennard_jones: [0.0; 2] },
        ];
        all.extend(self.site_distance.map(|_| WaterSpecies {
            name: "M",
            mass: 0.0,
            lennard_jones: [0.0; 2],
        }));
        all
    }

    /// The positions of its atoms, in the xy plane with the oxygen at the origin.
    pub(super) fn positions(&self) -> Vec<DVec3> {
        let (across, along) = (self.angle_degrees.to_radians() / 2.0).sin_cos();
        let mut all = vec![
            DVec3::ZERO,
            DVec3::new(-across, along, 0.0) * self.bond_length,
            DVec3::new(across, along, 0.0) * self.bond_length,
        ];
        all.extend(self.site_distance.map(|distance| DVec3::Y * distance));
        all
    }

    pub(super) fn topology(&self) -> Topology {
        let types = vec![
            BondedType {
                kind: BondedKind::Bond,
                name: self.name.into(),
                style: BondedStyle::BondConstraint { length: self.bond_length },
            },
            BondedType {
                kind: BondedKind::Angle,
                name: self.name.into(),
                style: BondedStyle::AngleConstraint { angle: self.angle_degrees.to_radians() },
            },
        ];
        let charges = [-2.0, 1.0, 1.0].map(|factor| factor * self.hydrogen_charge).into();
        let mut topology = Topology::with_charges(charges);
        topology.types = types;
        [(&[0, 1][..], 0), (&[0, 2], 0), (&[1, 0, 2], 1)]
            .into_iter()
            .for_each(|(atoms, type_index)| topology.add_term(atoms, type_index));
        if let Some(distance) = self.site_distance {
            topology.charges.push(topology.charges[0]);
            topology.charges[0] = 0.0;
            let weight = distance / (2.0 * self.bond_length * (self.angle_degrees.to_radians() / 2.0).cos());
            topology.sites.push(SiteDefinition {
                atom: 3,
                parents: [0, 1, 2],
                weights: [weight, weight, 0.0],
                distance: 0.0,
            });
        }
        topology
    }
}
