//! Atoms as a file gives them.

use std::collections::HashMap;

use glam::{DMat3, DVec3};

use crate::topology::{Shares, Topology};

/// One frame of a structure file, in order of id. Columns that the file lacks are empty.
#[derive(Default)]
pub(crate) struct Structure {
    pub time: Option<f64>,
    pub step: Option<u64>,
    /// Its columns are the edges.
    pub cell: Option<DMat3>,
    pub origin: DVec3,
    pub periodic: Option<[bool; 3]>,
    pub types: Vec<AtomType>,
    pub type_of: Vec<u32>,
    pub ids: Vec<u64>,
    pub positions: Vec<DVec3>,
    pub images: Vec<[i32; 3]>,
    pub velocities: Vec<DVec3>,
    pub momenta: Vec<DVec3>,
    /// Those of a fluid.
    pub fields: Vec<(&'static str, Vec<f64>)>,
    /// How many it says that it has. Only those of a data file or a checkpoint are in `topology`.
    pub bonds: u64,
    pub topology: Topology,
    /// Terms of its force field that no topology can hold, such as "12 impropers".
    pub lacking: Vec<String>,
    /// Pair coefficients that it has and its types lack, such as "`PairIJ Coeffs`".
    pub unread_pairs: Option<String>,
    /// Those of the run that a checkpoint is from.
    pub shares: Shares,
    /// Whether it marks atoms as fixed.
    pub constrained: bool,
    /// Of the whole file.
    pub frames: u64,
    /// The unit system that the file names, as LAMMPS would.
    pub units: Option<String>,
}

#[derive(Default)]
pub(crate) struct AtomType {
    pub name: String,
    /// Its number or its element, where the file gives that too.
    pub alias: Option<String>,
    pub mass: Option<f64>,
    /// σ and ε.
    pub lennard_jones: Option<[f64; 2]>,
}

/// Numbers the types of a file as they come.
#[derive(Default)]
pub(super) struct TypeNames(HashMap<(String, String), u32>);

impl TypeNames {
    /// Gives the next atom its type. `alias` may be empty.
    pub(super) fn assign(&mut self, structure: &mut Structure, name: &str, alias: &str, mass: Option<f64>) {
        let index = *self.0.entry((name.into(), alias.into())).or_insert_with(|| {
            structure.types.push(AtomType {
                name: name.into(),
                alias: (!alias.is_empty()).then(|| alias.into()),
                mass,
                lennard_jones: None,
            });
            structure.types.len() as u32 - 1
        });
        // A species has one mass, so if these differ the scene will have to state it.
        structure.types[index as usize].mass.take_if(|own| Some(*own) != mass);
        structure.type_of.push(index);
    }
}

impl Structure {
    /// With what a later frame keeps unless it says otherwise.
    pub(super) fn heir(&self) -> Self {
        Self { cell: self.cell, units: self.units.clone(), ..Self::default() }
    }

    /// For a format that has nothing but positions.
    pub(super) fn untyped(positions: Vec<DVec3>, cell: DMat3) -> Self {
        let types = vec![AtomType { name: "1".into(), ..AtomType::default() }];
        let cell = Some(cell).filter(|cell| cell.is_finite() && cell.determinant() != 0.0);
        Self { types, type_of: vec![0; positions.len()], positions, cell, ..Self::default() }
    }

    /// Puts the atoms in order of id. Returns an id that two of them have.
    pub(super) fn sort(&mut self) -> Option<u64> {
        let mut order: Vec<_> = (0..self.ids.len()).collect();
        order.sort_by_key(|&k| self.ids[k]);
        fn sorted<T: Copy>(column: &mut Vec<T>, order: &[usize]) {
            *column = order.iter().filter_map(|&k| column.get(k).copied()).collect();
        }
        sorted(&mut self.ids, &order);
        sorted(&mut self.type_of, &order);
        sorted(&mut self.positions, &order);
        sorted(&mut self.images, &order);
        sorted(&mut self.velocities, &order);
        sorted(&mut self.topology.charges, &order);
        self.ids.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
    }
}

/// The cell with these edges and these cosines of α, β and γ, with its first edge along x and its second in the xy plane.
pub(super) fn cell_from_angles(edges: DVec3, [alpha, beta, gamma]: [f64; 3]) -> DMat3 {
    let sine = (1.0 - gamma * gamma).sqrt();
    let across = (alpha - beta * gamma) / sine;
    let third = DVec3::new(beta, across, (1.0 - beta * beta - across * across).sqrt());
    DMat3::from_cols(DVec3::X * edges.x, DVec3::new(gamma, sine, 0.0) * edges.y, third * edges.z)
}

/// Exact at a right angle.
pub(super) fn cosine(degrees: f64) -> f64 {
    (90.0 - degrees).to_radians().sin()
}
