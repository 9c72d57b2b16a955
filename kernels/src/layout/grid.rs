//! The cell grid, and how it is cut into tiles. CUDA twins: `cuda/common/space.cuh`, which defines the terms.

use bytemuck::{Pod, Zeroable};

/// A cell is split along x into 2^`BIN_BITS` bins, so that a sorted row of cells is nearly in order of x.
pub const BIN_BITS: u32 = 3;
pub const BINS_PER_CELL: u32 = 1 << BIN_BITS;
/// The most bins along a tile. It bounds the staged coordinates, and so their rounding error.
pub const MAX_TILE_BINS: u32 = 64;
/// See [`TileShape::lane_bits`].
pub const SHARE_BITS: u32 = 2;
/// The most slots in a tile's halo, since lists hold 16-bit slots.
pub const MAX_SLOTS: u32 = 65528;
/// The largest grid image along a non-periodic axis. Beyond it, two grid copies could get the same number.
pub const MAX_IMAGE: i32 = 1 << 20;

/// The periodic grid of cells that holds every system, whatever its boundary conditions.
///
/// A position is three 32-bit fixed-point coordinates within the grid, plus an *image*: the number of whole
/// grid periods along each axis. Precision is therefore the same everywhere.
///
/// A box that is mostly empty, or open, is *folded*: several copies of a smaller grid cover it, so that
/// memory follows the particles and not the volume. Particles from different copies can then share a cell.
/// The list build tells them apart by their images, so force kernels know nothing of boundaries.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CellGrid {
    /// Row a is the displacement, in cutoffs, of one fixed-point unit along grid axis a.
    pub to_length_f64: [[f64; 3]; 3],
    /// `to_length_f64` in single precision.
    pub to_length: [[f32; 3]; 3],
    /// Row c is the change in the fixed-point coordinates for one model length along Cartesian axis c.
    pub to_fixed: [[f32; 3]; 3],
    pub cells: [u32; 3],
    /// A cell is 2^`bits` fixed-point units wide.
    pub bits: [u32; 3],
    /// How many grid periods make one period of the box. It is 1 between two walls that the grid spans, and
    /// 0 along any other non-periodic axis, where the copies never repeat.
    pub copies: [u32; 3],
    pub dimensions: u32,
    /// 1 if there is more than one grid copy, else 0.
    pub folded: u32,
    /// The cutoff plus the skin, in cutoffs. No cell is narrower.
    pub list_radius: f32,
}

impl CellGrid {
    /// The length of the grid along an axis, in fixed-point units.
    #[inline]
    pub fn period(&self, axis: usize) -> u32 {
        self.cells[axis] << self.bits[axis]
    }

    #[inline]
    pub fn bins_per_row(&self) -> u32 {
        self.cells[0] << BIN_BITS
    }

    /// Whether the grid's axes are the Cartesian ones, as they are unless the box is triclinic.
    #[inline]
    pub fn is_orthogonal(&self) -> bool {
        let [a, b, c] = self.to_length;
        [a[1], a[2], b[0], b[2], c[0], c[1]] == [0.0; 6]
    }

    pub fn bins(&self) -> usize {
        self.bins_per_row() as usize * self.cells[1] as usize * self.cells[2] as usize
    }
}

/// How the cell grid is cut into tiles: rows of cells are bundled into pencils, which are cut along x.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct TileShape {
    /// The most rows of a pencil along y and along z.
    pub rows_y: u32,
    pub rows_z: u32,
    pub max_bins: u32,
    /// A tile grows along x while it has at most this many particles.
    pub target: u32,
    /// On a GPU, the most particles in a tile's halo; 0 means no limit.
    pub max_halo: u32,
    /// On a GPU, 2^`lane_bits` threads share the neighbors of one atom. It is 0 or [`SHARE_BITS`]. Shared
    /// atoms need tiles of one row, and a `target` of whole warps.
    pub lane_bits: u32,
}

impl TileShape {
    /// The fallback when a halo overflows: tiles of one bin, whose halo lies within 27 cells.
    pub fn smallest(self) -> Self {
        Self { rows_y: 1, rows_z: 1, max_bins: 1, ..self }
    }

    /// The number of bundles of rows.
    pub fn pencils(&self, cell_grid: &CellGrid) -> u32 {
        cell_grid.cells[1].div_ceil(self.rows_y) * cell_grid.cells[2].div_ceil(self.rows_z)
    }
}

/// What turns fixed-point coordinates on the cell grid into positions in the box.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BoxMapping {
    /// For each grid axis, the displacement of one fixed-point unit.
    pub fixed_point_unit: [[f64; 3]; 3],
    pub origin: [f64; 3],
    /// A bit for each periodic axis.
    pub periodic: u32,
    pub unused: u32,
}
