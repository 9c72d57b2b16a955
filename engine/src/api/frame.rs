//! The particles at one step, on the host.

pub(crate) mod pieces;

use std::sync::Arc;

use crate::space::mesh::IndexedMesh;
use glam::{DMat3, DQuat, DVec3};

use self::pieces::FramePieces;
use crate::md::topology::{AtomLabels, SystemTopology};

/// The fields that hold an atom's stress.
pub(crate) const STRESS_FIELDS: [&str; 6] =
    ["stress_xx", "stress_yy", "stress_zz", "stress_xy", "stress_xz", "stress_yz"];

/// Every particle at one step, in the order in which the scene made them.
///
/// In two dimensions the third component of each vector is zero.
///
/// ```
/// # use meniscus_engine::*;
/// let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
/// let frame = simulation.snapshot()?;
/// for (&species, [x, y, z]) in frame.species().iter().zip(frame.positions()) {
///     println!("{} {x} {y} {z}", frame.species_names()[species as usize]);
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub(crate) step: u64,
    pub(crate) time: f64,
    pub(crate) origin: [f64; 3],
    pub(crate) cell: Option<[[f64; 3]; 3]>,
    pub(crate) periodic: [bool; 3],
    pub(crate) has_walls: bool,
    pub(crate) species_names: Vec<String>,
    /// Those of the species. Empty unless a many-body potential or their names tell them all.
    pub(crate) atomic_numbers: Vec<usize>,
    /// Whether its LAMMPS files are in `metal` units rather than `real` ones.
    pub(crate) is_metal: bool,
    /// The mass of each species. Empty for a fluid.
    pub(crate) masses: Vec<f64>,
    pub(crate) topology: Arc<SystemTopology>,
    /// The atoms' names. Only a frame that is about to be written to a file with names has them.
    pub(crate) labels: Option<Arc<AtomLabels>>,
    /// Whether the scene is two-dimensional.
    pub(crate) is_flat: bool,
    pub(crate) species: Vec<u32>,
    pub(crate) positions: Vec<[f64; 3]>,
    pub(crate) images: Vec<[i32; 3]>,
    pub(crate) velocities: Vec<[f64; 3]>,
    pub(crate) forces: Vec<[f64; 3]>,
    pub(crate) ids: Vec<u32>,
    pub(crate) fields: Vec<(&'static str, Vec<f64>)>,
    /// Whether each atom is frozen. Empty for a fluid.
    pub(crate) frozen: Vec<bool>,
    /// Each atom's share of the pair, many-body, bonded and electrostatic energies.
    pub(crate) energies: Vec<f64>,
    /// The solids, then the ropes and the cloths.
    pub(crate) solids: Vec<SolidSurface>,
    /// Only a frame of a running fluid has them.
    pub(crate) fluid: Option<FluidScales>,
    /// Only while a run on several ranks writes it. The columns above are then empty.
    pub(crate) pieces: Option<FramePieces>,
}

/// A solid's surface in its own frame, and where that is now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SolidSurface {
    pub mesh: Arc<IndexedMesh>,
    pub position: DVec3,
    pub rotation: DQuat,
    /// Whether it is a cloth, with fluid on both sides.
    pub is_sheet: bool,
}

impl SolidSurface {
    pub(crate) fn at_rest(mesh: IndexedMesh) -> Self {
        Self { mesh: Arc::new(mesh), position: DVec3::ZERO, rotation: DQuat::IDENTITY, is_sheet: false }
    }
}

/// What it takes to interpolate between a fluid's particles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FluidScales {
    pub spacing: f64,
    /// The gradient of the hydrostatic pressure.
    pub weight: DVec3,
}

impl Frame {
    /// The mass of the atom with this id.
    pub(crate) fn mass(&self, id: usize) -> f64 {
        self.topology.own_mass(id).unwrap_or_else(|| self.masses[self.species[id] as usize])
    }

    /// An atom's stress, if the frame has that.
    pub(crate) fn stress(&self, id: usize) -> Option<DMat3> {
        let [xx, yy, zz, xy, xz, yz] = STRESS_FIELDS.map(|name| self.field(name).map(|values| values[id]));
        Some(DMat3::from_cols_array(&[xx?, xy?, xz?, xy?, yy?, yz?, xz?, yz?, zz?]))
    }

    pub(crate) fn empty() -> Self {
        Self {
            step: 0,
            time: 0.0,
            origin: [0.0; 3],
            cell: None,
            periodic: [false; 3],
            has_walls: false,
            species_names: Vec::new(),
            atomic_numbers: Vec::new(),
            is_metal: false,
            masses: Vec::new(),
            topology: Arc::default(),
            labels: None,
            is_flat: false,
            species: Vec::new(),
            positions: Vec::new(),
            images: Vec::new(),
            velocities: Vec::new(),
            forces: Vec::new(),
            ids: Vec::new(),
            fields: Vec::new(),
            frozen: Vec::new(),
            energies: Vec::new(),
            solids: Vec::new(),
            fluid: None,
            pieces: None,
        }
    }

    /// Steps since the start.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// assert_eq!(frame.step(), 0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Simulated time.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// assert_eq!(frame.time(), 0.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The corner of the box from which its edges start.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// assert_eq!(frame.origin(), [0.0; 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn origin(&self) -> [f64; 3] {
        self.origin
    }

    /// The three edges of the box, or `None` if it has no size.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// let [a, b, c] = frame.cell().unwrap();
    /// let volume_if_upright = a[0] * b[1] * c[2];
    /// # Ok::<(), Error>(())
    /// ```
    pub fn cell(&self) -> Option<[[f64; 3]; 3]> {
        self.cell
    }

    /// The names that [`Self::species`] indexes.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// assert_eq!(frame.species_names(), ["Ar"]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn species_names(&self) -> &[String] {
        &self.species_names
    }

    /// Each particle's species.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// let of_the_first = frame.species().iter().filter(|&&species| species == 0).count();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn species(&self) -> &[u32] {
        &self.species
    }

    /// Each particle's number, from 0. It stays the same while fluid comes and goes.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// assert_eq!(frame.ids()[..3], [0, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// A number for each particle. A fluid has `pressure`, `dye` and `mass`. Atoms have what the scene's
    /// `output.per_atom` lists: `energy`, `stress_xx` to `stress_yz`, `structure` and `centrosymmetry`.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("pool")?, &Options::default())?.snapshot()?;
    /// let kilograms: f64 = frame.field("mass").unwrap().iter().sum(); // in the built-in pool
    /// assert!((kilograms - 238.0).abs() < 1.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn field(&self, name: &str) -> Option<&[f64]> {
        self.fields.iter().find(|field| field.0 == name).map(|field| &field.1[..])
    }

    /// Wrapped into the box along its periodic edges.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// let top = frame.positions().iter().map(|position| position[2]).fold(f64::MIN, f64::max);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn positions(&self) -> &[[f64; 3]] {
        &self.positions
    }

    /// How many of each edge to add to a position to undo the wrapping.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// let width = frame.cell().unwrap()[0][0];
    /// let unwrapped_x = frame.positions()[0][0] + width * f64::from(frame.images()[0][0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn images(&self) -> &[[i32; 3]] {
        &self.images
    }

    /// At the same time as the positions. With bonds, charges or restraints under a Langevin thermostat, they
    /// are half a step earlier, where they have the right temperature.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// let drift: f64 = frame.velocities().iter().map(|velocity| velocity[0]).sum();
    /// assert!(drift.abs() < 1e-3);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn velocities(&self) -> &[[f64; 3]] {
        &self.velocities
    }

    /// The forces from other particles, walls and gravity, but not from a thermostat or a constraint. Walls
    /// and gravity do not act on a frozen particle.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// let net: f64 = frame.forces().iter().map(|force| force[0]).sum();
    /// assert!(net.abs() < 0.1);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn forces(&self) -> &[[f64; 3]] {
        &self.forces
    }

    /// Each atom's share of the pair, many-body, bonded and electrostatic energies. It is empty for a fluid.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let frame = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.snapshot()?;
    /// assert!(frame.energies().iter().all(|&energy| energy < 0.0));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn energies(&self) -> &[f64] {
        &self.energies
    }
}
