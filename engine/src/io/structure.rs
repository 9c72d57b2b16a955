//! One frame of atoms as a reader returns it: with the file's own numbers, before unit conversion.

use std::collections::{BTreeSet, HashMap};

use glam::{DMat3, DVec3};

use crate::md::topology::{AtomLabels, SpecialScaling, Topology};
use crate::ranks::Ranks;

/// One frame of a structure or trajectory file. The per-atom columns are in order of id, or in the file's
/// order if its format has no ids to sort by. A column that the file lacks is empty.
#[derive(Default)]
pub struct Structure {
    /// If there are several, the columns have only this rank's part of the atoms. The parts follow each other in order.
    pub ranks: Ranks,
    /// The number of atoms on all ranks, from a first pass over a PDB file, which does not state it.
    pub atom_count: Option<u64>,
    /// Whether the file has bonded terms, which a reader of a part leaves out.
    pub has_skipped_terms: bool,
    pub time: Option<f64>,
    pub step: Option<u64>,
    /// The cell matrix, whose columns are the box's edges.
    pub cell: Option<DMat3>,
    pub origin: DVec3,
    pub periodic: Option<[bool; 3]>,
    pub walls: WallPresence,
    pub types: Vec<AtomType>,
    /// Each atom's index into `types`.
    pub type_of: Vec<u32>,
    pub ids: Vec<u64>,
    pub labels: Option<AtomLabels>,
    /// Each atom's mass, from a force field's topology. Other formats have masses only by type.
    pub masses: Vec<f64>,
    pub positions: Vec<DVec3>,
    /// The periodic image flags.
    pub images: Vec<[i32; 3]>,
    pub velocities: Vec<DVec3>,
    /// Until the atoms are sorted: the id of each velocity, if the file lists the velocities apart.
    pub velocity_ids: Option<Vec<u64>>,
    pub momenta: Vec<DVec3>,
    pub velocity_hints: VelocityHints,
    /// For each atom, whether the file marks it as fixed.
    pub frozen: Vec<bool>,
    /// The index of the first atom that the file fixes along only some axes.
    pub partly_frozen: Option<usize>,
    /// The per-particle fields of a fluid, by name.
    pub fields: Vec<(&'static str, Vec<f64>)>,
    pub bond_count: u64,
    /// The pairs of serial numbers in a PDB file's `CONECT` records, until they are turned into bonds.
    pub connections: BTreeSet<[u64; 2]>,
    pub topology: Topology,
    /// Descriptions of the force-field terms that Meniscus does not support, such as "12 crossterms".
    pub unsupported: Vec<String>,
    pub pairs: PairData,
    /// The `Coeffs` headings of a LAMMPS data file that name no style, each with the style that was inferred.
    pub inferred_styles: Vec<(String, &'static str)>,
    /// The scaling of 1-2, 1-3 and 1-4 pairs in the run that wrote the file, if the file records it.
    pub special_bond_factors: SpecialScaling,
    /// The number of frames in the whole file.
    pub frame_count: u64,
    /// Whether a binary trajectory ends in an incomplete frame, which `frame_count` leaves out.
    pub is_truncated: bool,
    /// Whether this frame is a PDB model without its `ENDMDL`, and so may lack atoms.
    pub is_unfinished: bool,
    /// The unit system that the file states, by its LAMMPS name, such as `real` or `lj`.
    pub units: Option<String>,
    /// Whether it is the checkpoint of a run that took its force field from a topology.
    pub needs_topology: bool,
    /// Whether it is the checkpoint of a run that had fills.
    pub had_fills: bool,
}

/// Whether the non-periodic sides of a file's box were walls. No format holds a wall's potential.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum WallPresence {
    #[default]
    Absent,
    Present,
    Unknown,
}

#[derive(Default)]
pub struct AtomType {
    pub name: String,
    /// A second name that the file gives: the type's number or its element.
    pub alias: Option<String>,
    /// Its place in LAMMPS's list of types, from 0, if the file has only the numbers of those in use.
    pub lammps_index: Option<u32>,
    pub mass: Option<f64>,
    /// The Lennard-Jones σ and ε, in that order.
    pub lennard_jones: Option<[f64; 2]>,
    /// The Lennard-Jones cutoff between two atoms of this type, if the file gives one.
    pub cutoff: Option<f64>,
    /// Whether atoms of this type have different masses, in which case `mass` is `None`.
    pub masses_differ: bool,
    /// Whether its particles are all virtual sites, so that its mass is zero.
    pub is_virtual_site: bool,
    /// The mass of the type's element in g/mol, for formats that hold no masses.
    pub element_mass: Option<f64>,
}

impl AtomType {
    /// Records the mass of one atom of this type.
    pub(crate) fn record_mass(&mut self, mass: f64) {
        self.masses_differ |= self.mass.is_some_and(|known| known != mass);
        self.mass = Some(mass).filter(|_| !self.masses_differ);
    }
}

/// The Lennard-Jones coefficients of a pair of atom types.
#[derive(Clone, Copy, PartialEq)]
pub struct PairCoefficients {
    pub sigma: f64,
    pub epsilon: f64,
    pub cutoff: Option<f64>,
}

/// What a file says about the pair potential, besides the coefficients of like pairs in [`AtomType`].
#[derive(Clone, Default)]
pub struct PairData {
    /// The coefficients of unlike pairs, by their two type indices, the lower first.
    pub unlike: HashMap<[u32; 2], PairCoefficients>,
    /// The σ and ε that a LAMMPS data file of a CHARMM force field gives 1-4 pairs, likewise.
    pub one_four: HashMap<[u32; 2], [f64; 2]>,
    /// A description of coefficients that could not be imported, such as "`Pair Coeffs` of the style `buck`".
    pub unsupported: Option<String>,
    /// Whether some of those are for unlike pairs, so that a mixing rule would not give the file's potential.
    pub has_unsupported_unlike: bool,
    /// Set if the coefficients may need a mixing rule other than the default. The text tells the user what is
    /// known about that rule.
    pub mixing_warning: Option<String>,
    pub cutoff_treatment: CutoffTreatment,
    /// Present for a force field's topology, whose atoms need neither `[species]` nor `[pair]`.
    pub settings: Option<NonbondedSettings>,
}

/// What a topology says about its nonbonded forces. Keys in the scene override each of these.
#[derive(Clone, Copy, Default)]
pub struct NonbondedSettings {
    pub cutoff: Option<f64>,
    /// Where the Lennard-Jones potential starts to be switched off.
    pub switch_distance: Option<f64>,
    /// Whether the dispersion correction applies.
    pub tail: Option<bool>,
    pub coulomb: FileCoulomb,
}

#[derive(Clone, Copy, Default)]
pub enum FileCoulomb {
    #[default]
    Unstated,
    Pme {
        tolerance: f64,
    },
    /// OpenMM's reaction field, which differs from that of Meniscus for excluded pairs.
    ReactionField,
}

/// How a file's Lennard-Jones potential is treated at the cutoff.
#[derive(Clone, Default, PartialEq)]
pub enum CutoffTreatment {
    #[default]
    Truncated,
    /// Truncated, with a tail correction.
    Tail,
    Shifted,
    ForceShifted,
    /// An unsupported treatment, with the name of the LAMMPS pair style that implies it.
    Other(String),
}

/// What an XYZ file reveals about the unit of its velocities, and whether they or its momenta are newer.
#[derive(Clone, Copy, Default)]
pub struct VelocityHints {
    /// Whether the velocities are known to be in Å/fs.
    pub has_unit: bool,
    /// Whether the velocities come from a program that writes no `momenta`. If the file has momenta too, ASE
    /// added them later, so they are the newer column.
    pub are_older_than_momenta: bool,
    /// The mean speed that Meniscus recorded when it wrote the file.
    pub mean_speed: Option<f64>,
}

/// Numbers a file's atom types, keyed by name and alias, in order of first appearance.
#[derive(Default)]
pub(crate) struct TypeNumbering(HashMap<(String, String), u32>);

impl TypeNumbering {
    /// Appends the next atom's type to `structure`, creating the type if it is new. `alias` may be empty.
    pub(crate) fn assign(&mut self, structure: &mut Structure, name: &str, alias: &str, mass: Option<f64>) {
        let index = *self.0.entry((name.into(), alias.into())).or_insert_with(|| {
            structure.types.push(AtomType {
                name: name.into(),
                alias: (!alias.is_empty()).then(|| alias.into()),
                ..AtomType::default()
            });
            structure.types.len() as u32 - 1
        });
        if let Some(mass) = mass {
            structure.types[index as usize].record_mass(mass);
        }
        structure.type_of.push(index);
    }
}

impl Structure {
    /// An empty structure with what the next frame inherits from this one: the cell and the unit system.
    pub(crate) fn inherited(&self) -> Self {
        let Self { cell, atom_count, .. } = *self;
        Self { cell, atom_count, units: self.units.clone(), ranks: self.ranks.clone(), ..Self::default() }
    }

    /// A structure with a single atom type, for formats that hold only positions and a cell.
    pub(crate) fn untyped(positions: Vec<DVec3>, cell: DMat3) -> Self {
        let types = vec![AtomType { name: "1".into(), ..AtomType::default() }];
        let cell = Some(cell).filter(|cell| cell.is_finite() && cell.determinant() != 0.0);
        Self { types, type_of: vec![0; positions.len()], positions, cell, ..Self::default() }
    }
}

/// The cell matrix for these edge lengths and these cosines of α, β and γ, with the first edge along x and
/// the second in the xy plane. It is not finite if the angles form no cell.
pub(crate) fn cell_from_angles(edges: DVec3, [alpha, beta, gamma]: [f64; 3]) -> DMat3 {
    let sine = (1.0 - gamma * gamma).sqrt();
    let across = (alpha - beta * gamma) / sine;
    let third = DVec3::new(beta, across, (1.0 - beta * beta - across * across).sqrt());
    DMat3::from_cols(DVec3::X * edges.x, DVec3::new(gamma, sine, 0.0) * edges.y, third * edges.z)
}

/// The cosine of an angle in degrees, which is exactly zero at 90°.
pub(crate) fn cos_degrees(degrees: f64) -> f64 {
    (90.0 - degrees).to_radians().sin()
}
