//! Maps a simulation box of any size, with periodic, walled or open sides, onto a periodic [`CellGrid`].
//!
//! The number of cells is limited by the number of particles, not by the volume. If the box needs more cells
//! than that budget, it is *folded*: several copies of a smaller grid cover it, and an open axis has
//! unboundedly many. A point is stored as *fixed-point* coordinates within the grid plus a *grid image*,
//! the number of whole grid periods along each axis. The *box image* counts whole box edges instead, like the
//! image flags of LAMMPS; the two are the same along a periodic axis that is not folded.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::CellGrid;

use super::Domain;
use crate::base::random::{Purpose, random};

/// The largest box edge and starting coordinate, in cutoffs, since grid copies are numbered in 21 bits.
pub(crate) const MAX_EXTENT: f64 = 1e6;
/// The most cells along an axis. With one spare cell on each side, a 32-bit coordinate then still has 22 bits
/// within its cell.
const MAX_CELLS: u32 = 1022;
/// The most bits within a cell, so that offsets within a tile fit a signed 32-bit number.
const MAX_BITS: u32 = 26;
/// The grid has at most one cell for this many particles. A liquid has about 20 in a cell, so the grid has
/// seven times the volume of a drop, and distant parts of the drop seldom share a cell.
const PARTICLES_PER_CELL: f64 = 3.0;
const MIN_CELL_BUDGET: f64 = 4096.0;
/// A grid that covers its whole box may have this many times the usual budget of cells.
const COVERING_BUDGETS: f64 = 3.0;
const MIN_OPEN_CELLS: f64 = 8.0;
/// When a barostat forces a new grid, its cells are made wider than the list radius by this factor.
const SHRINK_MARGIN: f64 = 1.03;
/// A growing box gets a new grid once an axis has room for `REGRID_GROWTH` times as many cells, each of
/// `REGRID_MARGIN` list radii.
const REGRID_GROWTH: f64 = 1.3;
const REGRID_MARGIN: f64 = 1.1;

/// Converts between points in the box and fixed-point positions on the cell grid.
#[derive(Clone)]
pub struct GridMapping {
    pub cell_grid: CellGrid,
    pub origin: DVec3,
    /// Column a is the displacement, in model units, of one fixed-point unit along grid axis a.
    pub fixed_point_unit: DMat3,
    pub to_fixed: DMat3,
    pub periodic: [bool; 3],
    /// The number of PME grid points along each edge, or zeros without PME. It is chosen with the cell grid.
    pub pme_grid_size: [u32; 3],
    /// For PME in a slab (two periodic axes): how far the charges may spread along the third axis before the
    /// PME grid must be chosen anew.
    pub slab_thickness: f64,
}

/// A fixed-point coordinate as a signed number. Between rebuilds it may lie up to a cell outside the grid,
/// and a negative value has then wrapped around 2³².
#[inline(always)]
fn signed_fixed(grid: &CellGrid, axis: usize, coordinate: u32) -> i64 {
    if coordinate >> grid.bits[axis] > grid.cells[axis] {
        (coordinate as i32).into()
    } else {
        coordinate.into()
    }
}

/// The fixed-point coordinates from the grid's origin, with the grid image added.
#[inline(always)]
pub(crate) fn unwrap_fixed(grid: &CellGrid, fixed: [u32; 3], grid_image: [i32; 3]) -> [i64; 3] {
    std::array::from_fn(|a| {
        i64::from(grid_image[a]) * i64::from(grid.period(a)) + signed_fixed(grid, a, fixed[a])
    })
}

/// The same, wrapped into the box along the axes whose `edges` are not 0. CUDA twin: `kernels/cuda/neighbor/ghosts.cu`.
#[inline(always)]
pub(crate) fn wrap_fixed(
    grid: &CellGrid,
    edges: &[i64; 3],
    fixed: [u32; 3],
    grid_image: [i32; 3],
) -> [i64; 3] {
    let point = unwrap_fixed(grid, fixed, grid_image);
    std::array::from_fn(|a| {
        if edges[a] == 0 || (0..edges[a]).contains(&point[a]) {
            point[a]
        } else {
            point[a].rem_euclid(edges[a])
        }
    })
}

impl GridMapping {
    /// The number of particles that sets the budget of cells. Each rank has the whole grid, and so it may have no more
    /// cells than a rank has particles.
    pub(crate) fn budgeted_particles(particles: usize, ranks: usize) -> usize {
        (particles as f64 * (PARTICLES_PER_CELL / ranks as f64).min(1.0)) as usize
    }

    /// Chooses a cell grid for `particles`, of which `points` are a sample. `cutoff` and `list_radius` are in the
    /// points' units.
    pub(crate) fn new(
        domain: &Domain,
        points: &[DVec3],
        particles: usize,
        cutoff: f64,
        list_radius: f64,
    ) -> Self {
        let wanted = cells_within_budget(domain, points, particles, list_radius);
        Self::with_cells(domain, wanted, cutoff, list_radius)
    }

    /// A grid that just covers the box, for particles that stay inside it; or `None` if that takes too many
    /// cells. The walls of an empty tank would otherwise be folded onto its inside, where the fluid will be.
    pub(crate) fn covering(domain: &Domain, particles: usize, cutoff: f64, list_radius: f64) -> Option<Self> {
        let unfolded = unfolded_cells(domain, list_radius);
        let cover = |axis: usize| ((domain.width(axis) / list_radius).ceil() + 1.0).max(MIN_OPEN_CELLS);
        let wanted: [f64; 3] =
            std::array::from_fn(|axis| if unfolded[axis].is_finite() { unfolded[axis] } else { cover(axis) });
        let fits = wanted.iter().all(|&cells| cells <= MAX_CELLS.into())
            && wanted.iter().product::<f64>() <= COVERING_BUDGETS * cell_budget(particles as f64);
        fits.then(|| Self::with_cells(domain, wanted, cutoff, list_radius))
    }

    fn with_cells(domain: &Domain, wanted: [f64; 3], cutoff: f64, list_radius: f64) -> Self {
        let unfolded = unfolded_cells(domain, list_radius);
        let mut cells = [1; 3];
        let mut copies = [1; 3];
        let mut bits = [0; 3];
        let mut fixed_point_unit = DMat3::IDENTITY;
        for axis in 0..3 {
            let edge = if domain.is_periodic(axis) {
                copies[axis] = (unfolded[axis] / wanted[axis]).ceil() as u32;
                cells[axis] = unfolded[axis] as u32 / copies[axis];
                domain.cell.col(axis) / f64::from(cells[axis] * copies[axis])
            } else {
                copies[axis] = (wanted[axis] == unfolded[axis]).into();
                cells[axis] = wanted[axis] as u32;
                DVec3::AXES[axis] * list_radius
            };
            bits[axis] = (cells[axis] + 1).leading_zeros().min(MAX_BITS);
            *fixed_point_unit.col_mut(axis) = edge / f64::from(1u32 << bits[axis]);
        }
        let cell_grid = CellGrid {
            cells,
            bits,
            copies,
            dimensions: domain.dimensions as u32,
            folded: (copies != [1; 3]).into(),
            list_radius: (list_radius / cutoff) as f32,
            ..bytemuck::Zeroable::zeroed()
        };
        let periodic = [0, 1, 2].map(|axis| domain.is_periodic(axis));
        let mut this = Self {
            cell_grid,
            origin: domain.origin,
            fixed_point_unit,
            to_fixed: DMat3::ZERO,
            periodic,
            pme_grid_size: [0; 3],
            slab_thickness: 0.0,
        };
        this.update_conversions(cutoff);
        this
    }

    /// Derives the conversion matrices from `fixed_point_unit`.
    fn update_conversions(&mut self, cutoff: f64) {
        let grid = &mut self.cell_grid;
        let mut to_length = self.fixed_point_unit / cutoff;
        if grid.dimensions == 2 {
            to_length.z_axis = DVec3::ZERO;
        }
        self.to_fixed = self.fixed_point_unit.inverse();
        grid.to_length_f64 = to_length.to_cols_array_2d();
        grid.to_length = to_length.as_mat3().to_cols_array_2d();
        grid.to_fixed = self.to_fixed.as_mat3().to_cols_array_2d();
    }

    /// Applies a deformation gradient to the box, about its origin. Fixed-point positions go with it.
    pub(crate) fn deform(&mut self, gradient: DMat3, cutoff: f64) {
        self.fixed_point_unit = gradient * self.fixed_point_unit;
        self.update_conversions(cutoff);
    }

    /// The box's edges in fixed-point units, and 0 along axes that are not periodic.
    pub(crate) fn edges(&self) -> [i64; 3] {
        let edge = |axis| i64::from(self.cell_grid.period(axis)) * i64::from(self.cell_grid.copies[axis]);
        [0, 1, 2].map(|axis| if self.periodic[axis] { edge(axis) } else { 0 })
    }

    /// The list radius, in the units of `cutoff`.
    pub(crate) fn list_radius(&self, cutoff: f64) -> f64 {
        f64::from(self.cell_grid.list_radius) * cutoff
    }

    /// Whether the cells of a box that has changed along its periodic axes are still at least one list radius
    /// wide, and not so wide that the search wastes time.
    pub(crate) fn cells_still_fit(&self, domain: &Domain, cutoff: f64) -> bool {
        (0..3).filter(|&axis| domain.is_periodic(axis)).all(|axis| {
            let fitting = domain.width(axis) / self.list_radius(cutoff);
            let cells = f64::from(self.cell_grid.cells[axis]) * f64::from(self.cell_grid.copies[axis]);
            fitting.max(1.0) >= cells && (fitting / REGRID_MARGIN).floor() < REGRID_GROWTH * cells
        })
    }

    /// A new mapping with the same list radius, for a box that has outgrown this one or shrunk below it.
    pub(crate) fn regridded(&self, domain: &Domain, points: &[DVec3], particles: usize, cutoff: f64) -> Self {
        let mut regridded =
            Self::new(domain, points, particles, cutoff, SHRINK_MARGIN * self.list_radius(cutoff));
        regridded.cell_grid.list_radius = self.cell_grid.list_radius;
        regridded
    }

    /// An upper bound on the number of cells that [`Self::new`] would choose.
    pub(crate) fn max_cells(domain: &Domain, particles: f64, list_radius: f64) -> f64 {
        cell_budget(particles).min(unfolded_cells(domain, list_radius).iter().product())
    }

    /// A point's fixed-point coordinates on the grid, and its grid image.
    pub(crate) fn to_grid(&self, point: DVec3) -> ([u32; 3], [i32; 3]) {
        let fixed = (self.to_fixed * (point - self.origin)).to_array().map(|q| q.round() as i64);
        let period = |axis| i64::from(self.cell_grid.period(axis));
        (
            std::array::from_fn(|axis| fixed[axis].rem_euclid(period(axis)) as u32),
            std::array::from_fn(|axis| fixed[axis].div_euclid(period(axis)) as i32),
        )
    }

    /// The point with its image flags applied.
    pub(crate) fn unwrapped(&self, fixed: [u32; 3], grid_image: [i32; 3]) -> DVec3 {
        self.origin
            + self.fixed_point_unit
                * DVec3::from(unwrap_fixed(&self.cell_grid, fixed, grid_image).map(|part| part as f64))
    }

    /// The point in the box, wrapped along periodic axes, and its box image.
    pub(crate) fn to_box(&self, fixed: [u32; 3], grid_image: [i32; 3]) -> (DVec3, [i32; 3]) {
        let mut wrapped = DVec3::ZERO;
        let mut box_image = [0; 3];
        for axis in 0..3 {
            let period = i64::from(self.cell_grid.period(axis));
            let mut total =
                i64::from(grid_image[axis]) * period + signed_fixed(&self.cell_grid, axis, fixed[axis]);
            if self.periodic[axis] {
                let edge = period * i64::from(self.cell_grid.copies[axis]);
                (box_image[axis], total) = (total.div_euclid(edge) as i32, total.rem_euclid(edge));
            }
            wrapped[axis] = total as f64;
        }
        (self.origin + self.fixed_point_unit * wrapped, box_image)
    }
}

fn has_two_walls(domain: &Domain, axis: usize) -> bool {
    domain.is_wall(2 * axis) && domain.is_wall(2 * axis + 1)
}

/// The cells along each axis that would cover the box without folding; infinite along an open axis.
fn unfolded_cells(domain: &Domain, list_radius: f64) -> [f64; 3] {
    std::array::from_fn(|axis| match axis {
        _ if axis >= domain.dimensions => 1.0,
        _ if domain.is_periodic(axis) => (domain.width(axis) / list_radius).floor().max(1.0),
        // One empty cell keeps particles at opposite walls from being neighbors across the periodic grid.
        _ if has_two_walls(domain, axis) => (domain.width(axis) / list_radius).ceil() + 1.0,
        _ => f64::INFINITY,
    })
}

fn cell_budget(particles: f64) -> f64 {
    (particles / PARTICLES_PER_CELL).max(MIN_CELL_BUDGET)
}

/// Divides the cell budget among the axes, in proportion to how far the particles spread along each.
fn cells_within_budget(domain: &Domain, points: &[DVec3], particles: usize, list_radius: f64) -> [f64; 3] {
    let unfolded = unfolded_cells(domain, list_radius);
    let budget = cell_budget(particles as f64);
    let spread = [0, 1, 2].map(|axis| layers_occupied(domain, points, list_radius, axis));
    let cells = |scale: f64| -> [f64; 3] {
        std::array::from_fn(|axis| {
            // Along an open axis, cells beyond three times the spread would hold only a little vapor.
            let scale = if unfolded[axis].is_finite() { scale } else { scale.min(3.0) };
            (scale * spread[axis]).floor().clamp(MIN_OPEN_CELLS, MAX_CELLS.into()).min(unfolded[axis])
        })
    };
    let mut scale = f64::from(MAX_CELLS);
    while cells(scale).iter().product::<f64>() > budget {
        scale *= 0.98;
    }
    cells(scale)
}

/// The effective number of layers of cells that the points fill along an axis: the participation ratio
/// (Σn)² / Σn² of a random sample.
fn layers_occupied(domain: &Domain, points: &[DVec3], list_radius: f64, axis: usize) -> f64 {
    const SAMPLE: u32 = 16384;
    if points.is_empty() {
        return 1.0;
    }
    let layers = domain.width(axis) / list_radius;
    let layer_of = |k| {
        let fraction =
            domain.fractional(points[random(0, 0, k, Purpose::Sample).index_below(points.len())])[axis];
        (layers * if domain.is_periodic(axis) { fraction.rem_euclid(1.0) } else { fraction }).floor() as i64
    };
    let mut sample: Vec<i64> = (0..SAMPLE).map(layer_of).collect();
    sample.sort_unstable();
    f64::from(SAMPLE).powi(2)
        / sample.chunk_by(|a, b| a == b).map(|run| (run.len() as f64).powi(2)).sum::<f64>()
}
