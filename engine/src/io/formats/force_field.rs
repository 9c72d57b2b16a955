//! What the readers of AMBER, GROMACS and OpenMM topologies return, and the steps that they share.
//! Unlike a [`Structure`](crate::io::structure::Structure), it is already in nm, kJ/mol and g/mol.

use std::collections::{BTreeMap, HashMap};

use glam::DVec3;

use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, grouped, quoted};
use crate::io::structure::{AtomType, NonbondedSettings, PairCoefficients, PairData};
use crate::md::topology::{AtomLabels, BondedKind, BondedStyle, BondedType, Topology};
use meniscus_kernels::layout::MAX_SPECIES;

/// A system's atoms with all their parameters, but without coordinates.
#[derive(Default)]
pub(crate) struct ForceFieldFile {
    pub types: Vec<AtomType>,
    pub type_of: Vec<u32>,
    pub masses: Vec<f64>,
    pub topology: Topology,
    /// `None` if the format has no names.
    pub labels: Option<AtomLabels>,
    pub pairs: PairData,
    /// Whether the file says that the system has a periodic box. `None` if it does not say.
    pub is_periodic: Option<bool>,
    /// Each restrained atom, with its spring constant along each axis.
    pub position_restraints: Vec<(u32, DVec3)>,
    pub barostat: Option<FileBarostat>,
    /// For a topology that includes other files: one text that holds them all.
    pub self_contained_text: Option<String>,
    /// The macros of `import.define` that the topology never names.
    pub unused_macros: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct FileBarostat {
    pub pressure_in_bar: f64,
    pub is_semi_isotropic: bool,
}

/// The error for a topology and coordinates of different sizes. `place` names the topology's file and line.
pub(super) fn count_mismatch(
    place: impl FnOnce(String) -> String,
    in_topology: u64,
    in_coordinates: usize,
) -> Diagnostic {
    Diagnostic::new(
        place(format!(
            "the topology has {}, but `import.file` has {}",
            counted(in_topology, "atom"),
            grouped(in_coordinates as u64)
        )),
        "use the coordinates that were made with this topology, with their water, ions and virtual sites",
    )
}

/// The coefficients c12 and c6 of 4ε ((σ/r)¹² − (σ/r)⁶).
pub(super) fn from_sigma(sigma: f64, epsilon: f64) -> [f64; 2] {
    [4.0 * epsilon * sigma.powi(12), 4.0 * epsilon * sigma.powi(6)]
}

impl ForceFieldFile {
    /// Makes an atom type of each name, once `type_of` and `masses` are complete. `coefficients` gives c12
    /// and c6 for two types. An error is a message without its file.
    pub(super) fn set_types(
        &mut self,
        names: &[String],
        settings: NonbondedSettings,
        coefficients: impl Fn(usize, usize) -> [f64; 2],
    ) -> Result<(), Diagnostic> {
        if names.len() > MAX_SPECIES {
            return Err(Diagnostic::new(
                format!("its atoms have {} different types", names.len()),
                format!("use at most {MAX_SPECIES}"),
            ));
        }
        let sigma_and_epsilon = |a: usize, b: usize| match coefficients(a, b) {
            [0.0, 0.0] => Ok([0.0; 2]),
            [c12, c6] if c12 > 0.0 && c6 > 0.0 => Ok([(c12 / c6).powf(1.0 / 6.0), c6 * c6 / (4.0 * c12)]),
            _ => Err(Diagnostic::new(
                format!(
                    "the Lennard-Jones potential between {} and {} is only repulsive or \
                         only attractive, which is not supported",
                    quoted(&names[a]),
                    quoted(&names[b])
                ),
                "give the pair both a positive C12 and a positive C6, or neither",
            )),
        };
        let mut totals = vec![(0.0, 0.0); names.len()];
        for (&own, mass) in self.type_of.iter().zip(&self.masses) {
            totals[own as usize] = (totals[own as usize].0 + mass, totals[own as usize].1 + 1.0);
        }
        for (a, (name, (mass, count))) in names.iter().zip(totals).enumerate() {
            self.types.push(AtomType {
                name: name.clone(),
                mass: Some(mass / count),
                is_virtual_site: mass == 0.0,
                lennard_jones: Some(sigma_and_epsilon(a, a)?),
                ..AtomType::default()
            });
            for b in 0..a {
                let [sigma, epsilon] = sigma_and_epsilon(b, a)?;
                self.pairs
                    .unlike
                    .insert([b as u32, a as u32], PairCoefficients { sigma, epsilon, cutoff: None });
            }
        }
        self.pairs.settings = Some(settings);
        Ok(())
    }
}

/// Collects bonded terms, so that those with equal parameters share a type.
#[derive(Default)]
pub(super) struct TermCollector {
    pub topology: Topology,
    /// By the kind and by the style's `Debug` text, which shows every bit of its numbers.
    numbers: HashMap<(BondedKind, String), u32>,
    /// The types that were used last. Water alone would otherwise format millions of numbers.
    recent: [u32; 4],
    /// The exclusions and the 1-4 pairs, by their two atoms, the lower first.
    exceptions: BTreeMap<[u32; 2], PairTerms>,
    constraints: BTreeMap<[u32; 2], f64>,
}

/// What a topology says about one pair of atoms.
#[derive(Clone, Copy, Default)]
struct PairTerms {
    is_excluded: bool,
    coulomb_scale: f64,
    lennard_jones: [f64; 2],
}

fn ordered([a, b]: [u32; 2]) -> [u32; 2] {
    [a.min(b), a.max(b)]
}

impl TermCollector {
    pub(super) fn type_index(&mut self, kind: BondedKind, style: BondedStyle) -> u32 {
        let types = &mut self.topology.types;
        let is_it = |&number: &u32| {
            types.get(number as usize).is_some_and(|own| own.kind == kind && own.style == style)
        };
        if let Some(number) = self.recent.into_iter().find(is_it) {
            return number;
        }
        let number = *self.numbers.entry((kind, format!("{style:?}"))).or_insert_with(|| {
            types.push(BondedType { kind, name: (types.len() + 1).to_string(), style });
            types.len() as u32 - 1
        });
        self.recent.rotate_right(1);
        self.recent[0] = number;
        number
    }

    pub(super) fn add(&mut self, kind: BondedKind, atoms: &[u32], style: BondedStyle) {
        let type_index = self.type_index(kind, style);
        self.topology.add_term(atoms, type_index);
    }

    pub(super) fn exclude(&mut self, atoms: [u32; 2]) {
        self.exceptions.entry(ordered(atoms)).or_default().is_excluded = true;
    }

    /// Adds a 1-4 interaction with its own c12 and c6. It adds to any other between these atoms.
    pub(super) fn add_pair(&mut self, atoms: [u32; 2], coulomb_scale: f64, [c12, c6]: [f64; 2]) {
        let pair = self.exceptions.entry(ordered(atoms)).or_default();
        pair.coulomb_scale += coulomb_scale;
        pair.lennard_jones = [pair.lennard_jones[0] + c12, pair.lennard_jones[1] + c6];
    }

    pub(super) fn constrain(&mut self, atoms: [u32; 2], length: f64) {
        self.constraints.insert(ordered(atoms), length);
    }

    pub(super) fn is_constrained(&self, atoms: [u32; 2]) -> bool {
        self.constraints.contains_key(&ordered(atoms))
    }

    /// Adds the constraints and the pairs to the topology. In a triangle of constraints, such as water's, the
    /// side opposite the heaviest atom becomes a constrained angle.
    pub(super) fn finish(mut self, masses: &[f64]) -> Topology {
        let mut constraints = std::mem::take(&mut self.constraints);
        for [a, b] in constraints.keys().copied().collect::<Vec<_>>() {
            let mut thirds = constraints.range([a, b + 1]..=[a, u32::MAX]).map(|(&[_, c], _)| c).take(8);
            let Some(c) =
                thirds.find(|&c| constraints.contains_key(&[b, c]) && constraints.contains_key(&[a, b]))
            else {
                continue;
            };
            let mut atoms = [a, b, c];
            atoms.sort_by(|x, y| masses[*y as usize].total_cmp(&masses[*x as usize]));
            let [center, first, last] = atoms;
            let [u, v] = [first, last].map(|end| constraints[&ordered([center, end])]);
            let opposite = constraints.remove(&ordered([first, last])).expect("it was found above");
            let angle = ((u * u + v * v - opposite * opposite) / (2.0 * u * v)).clamp(-1.0, 1.0).acos();
            self.add(BondedKind::Angle, &[first, center, last], BondedStyle::AngleConstraint { angle });
        }
        for (atoms, length) in constraints {
            self.add(BondedKind::Bond, &atoms, BondedStyle::BondConstraint { length });
        }
        for (atoms, PairTerms { is_excluded, coulomb_scale, lennard_jones: [c12, c6] }) in
            std::mem::take(&mut self.exceptions)
        {
            let ordinary = f64::from(!is_excluded);
            self.add(
                BondedKind::Pair,
                &atoms,
                BondedStyle::PairException {
                    pair_scale: ordinary,
                    coulomb_scale: ordinary + coulomb_scale,
                    c12,
                    c6,
                },
            );
        }
        self.topology.lists_exclusions = true;
        self.topology
    }
}

/// Whether no atom occurs twice.
pub(super) fn are_distinct(atoms: &[u32]) -> bool {
    (1..atoms.len()).all(|k| !atoms[..k].contains(&atoms[k]))
}
