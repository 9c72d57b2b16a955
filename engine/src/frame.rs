//! The particles at one step, on the host.

/// Every particle at one step, in the order in which the scene made them.
///
/// In two dimensions the third component of each vector is zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub(crate) step: u64,
    pub(crate) time: f64,
    pub(crate) origin: [f64; 3],
    pub(crate) cell: Option<[[f64; 3]; 3]>,
    pub(crate) periodic: [bool; 3],
    pub(crate) species_names: Vec<String>,
    /// By species, of molecules.
    pub(crate) masses: Vec<f64>,
    pub(crate) is_flat: bool,
    pub(crate) species: Vec<u32>,
    pub(crate) positions: Vec<[f64; 3]>,
    pub(crate) images: Vec<[i32; 3]>,
    pub(crate) velocities: Vec<[f64; 3]>,
    pub(crate) forces: Vec<[f64; 3]>,
    pub(crate) ids: Vec<u32>,
    pub(crate) fields: Vec<(&'static str, Vec<f64>)>,
    /// Each atom's share of the pair energy.
    pub(crate) energies: Vec<f64>,
    /// For each solid, points on its surface.
    pub(crate) solids: Vec<Vec<[f64; 3]>>,
}

impl Frame {
    pub(crate) fn empty() -> Self {
        Self {
            step: 0,
            time: 0.0,
            origin: [0.0; 3],
            cell: None,
            periodic: [false; 3],
            species_names: Vec::new(),
            masses: Vec::new(),
            is_flat: false,
            species: Vec::new(),
            positions: Vec::new(),
            images: Vec::new(),
            velocities: Vec::new(),
            forces: Vec::new(),
            ids: Vec::new(),
            fields: Vec::new(),
            energies: Vec::new(),
            solids: Vec::new(),
        }
    }

    /// Steps since the start.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Simulated time.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The corner of the box from which its edges start.
    pub fn origin(&self) -> [f64; 3] {
        self.origin
    }

    /// The three edges of the box, or `None` if it has no size.
    pub fn cell(&self) -> Option<[[f64; 3]; 3]> {
        self.cell
    }

    /// The names that [`Self::species`] indexes.
    pub fn species_names(&self) -> &[String] {
        &self.species_names
    }

    /// Each particle's species.
    pub fn species(&self) -> &[u32] {
        &self.species
    }

    /// Each particle's number, from 0. It stays the same while fluid comes and goes.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// A number for each particle. A fluid has `pressure`, `dye` and `mass`.
    pub fn field(&self, name: &str) -> Option<&[f64]> {
        self.fields.iter().find(|field| field.0 == name).map(|field| &field.1[..])
    }

    /// Wrapped into the box along its periodic edges.
    pub fn positions(&self) -> &[[f64; 3]] {
        &self.positions
    }

    /// How many of each edge to add to a position to undo the wrapping.
    pub fn images(&self) -> &[[i32; 3]] {
        &self.images
    }

    /// At the same time as the positions.
    pub fn velocities(&self) -> &[[f64; 3]] {
        &self.velocities
    }

    /// From other particles, walls and gravity, but not from a thermostat. A frozen particle has only the first.
    pub fn forces(&self) -> &[[f64; 3]] {
        &self.forces
    }
}
