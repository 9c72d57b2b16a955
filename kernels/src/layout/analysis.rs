//! The queries that an analysis runs on a back end. CUDA twin: `cuda/md/analysis.cu`.

use bytemuck::{Pod, Zeroable};

use super::SpeciesSet;

/// The most bins of a histogram.
pub const MAX_BINS: usize = 2000;

/// The bits of a query's *marks*, which narrow its species down to selected atoms. There is a mark for each
/// atom id, or there are none.
pub const SELECTED: u8 = 1;
pub const PARTNER: u8 = 2;

/// A query covers the atoms of [`AnalysisParams::species`], and returns a list of numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AnalysisQuery {
    /// For g(r): a histogram of the distances, up to `range`, to atoms of `partner_species`. Pairs are
    /// ordered. With `skips_bonded`, pairs that share a bonded term or an exclusion are left out.
    PairDistances,
    /// For the mean squared displacement: the number of mobile atoms, then Σd and Σd² for each axis, where d
    /// is the displacement from the atom's origin. Each diffusion analysis of a stage has its own
    /// `origin_set`. With `reset_origins`, the current positions then become the origins.
    Displacements { origin_set: usize, reset_origins: bool },
    /// For the center of a drop or a film: the number of mobile atoms with at least `min_neighbors` mobile
    /// neighbors within `range`, then two sums over them for each axis. These are Σcos and Σsin of 2π x /
    /// edge along a periodic axis, and otherwise Σx and 0.
    DenseCenter,
    /// A histogram of the atoms along `axis`, over a length `span` around `center`. With an `axis` of 3, a
    /// histogram of their distance from `center`, up to `range`.
    DensityProfile,
    /// The number of clusters of each size from 1 up, with all larger ones in the last bin, followed by the
    /// largest size. Two atoms within `range` of each other are in the same cluster.
    ClusterSizes,
    /// The number of atoms of each [`CrystalStructure`], judged from the neighbors within `range`.
    StructureCounts,
    /// By id, for every atom: the number of its [`CrystalStructure`]. If `min_neighbors` is not 0, its
    /// centrosymmetry parameter for that many neighbors instead.
    LocalStructure,
}

/// The most neighbors that an analysis of the local structure looks at.
pub const MOST_NEAREST: usize = 14;

/// The results of common-neighbor analysis, numbered as in OVITO.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CrystalStructure {
    Other,
    Fcc,
    Hcp,
    Bcc,
    Icosahedral,
}

impl CrystalStructure {
    pub const NAMES: [&str; 5] = ["other", "fcc", "hcp", "bcc", "icosahedral"];
}

/// `range` and displacements are in units of the longest cutoff. `center`, `edges` and `span` are in
/// fixed-point units.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct AnalysisParams {
    /// The species of the atoms that the query covers.
    pub species: SpeciesSet,
    /// The species of their partners, for [`AnalysisQuery::PairDistances`].
    pub partner_species: SpeciesSet,
    /// The address of the marks on a GPU, which its back end fills in.
    pub marks: u64,
    pub center: [f64; 3],
    /// The box's length along each periodic axis, and 0 along the others.
    pub edges: [f64; 3],
    pub span: f64,
    pub range: f32,
    /// How many cells to search on each side of an atom's own, so as to cover `range`.
    pub search_cells: u32,
    pub bins: u32,
    pub axis: u32,
    pub min_neighbors: u32,
    pub skips_bonded: u32,
}
