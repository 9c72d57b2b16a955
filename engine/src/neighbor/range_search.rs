//! Finds an atom's neighbors at any range by walking the cells, for analyses that run too seldom for lists.
//! GPU twin: `for_each_within` in `kernels/cuda/md/analysis.cu`.

use glam::{I64Vec3, IVec3, Mat3, Vec3};
use meniscus_kernels::layout::analysis::AnalysisParams;
use meniscus_kernels::layout::{BIN_BITS, BINS_PER_CELL};

use super::MdNeighborList;
use crate::space::unwrap_fixed;

impl MdNeighborList {
    /// Calls `visit(index, offset in cutoffs)` for every other atom within the query's range of atom `own`.
    pub(crate) fn visit_within(
        &self,
        query: &AnalysisParams,
        own: usize,
        mut visit: impl FnMut(usize, Vec3),
    ) {
        let (grid, columns) = (&self.cell_grid, &self.columns);
        let reference = self.reference_positions[own];
        let unwrapped = |index: usize, wrap: IVec3| {
            I64Vec3::from(unwrap_fixed(grid, columns.positions[index].fixed, wrap.into()))
        };
        let from = unwrapped(own, IVec3::ZERO);
        let image = IVec3::from(columns.images[own]);
        let to_length = Mat3::from_cols_array_2d(&grid.to_length);
        let [_, cells_y, cells_z] = grid.cells.map(|cells| cells as i32);
        let bins = grid.bins_per_row() as i32;
        let range_y = query.search_cells as i32;
        let range_z = range_y * i32::from(grid.dimensions == 3);
        let bin_range = range_y * BINS_PER_CELL as i32;
        let bin = (reference[0] >> (grid.bits[0] - BIN_BITS)) as i32;
        let [own_y, own_z] = [1, 2].map(|axis| (reference[axis] >> grid.bits[axis]) as i32);
        for (z, y) in (own_z - range_z..=own_z + range_z)
            .flat_map(|z| (own_y - range_y..=own_y + range_y).map(move |y| (z, y)))
        {
            let starts = &self.sorter.starts
                [(z.rem_euclid(cells_z) * cells_y + y.rem_euclid(cells_y)) as usize * bins as usize..];
            for wrap_x in (bin - bin_range).div_euclid(bins)..=(bin + bin_range).div_euclid(bins) {
                let wrap = IVec3::new(wrap_x, y.div_euclid(cells_y), z.div_euclid(cells_z));
                let start = |edge: i32| starts[(edge - wrap_x * bins).clamp(0, bins) as usize] as usize;
                for other in start(bin - bin_range)..start(bin + bin_range + 1) {
                    let offset = to_length * (unwrapped(other, wrap) - from).as_vec3();
                    let same_grid_copy = |axis: usize| {
                        let difference = columns.images[other][axis] - image[axis] - wrap[axis];
                        difference.checked_rem(grid.copies[axis] as i32).unwrap_or(difference) == 0
                    };
                    if offset.length_squared() < query.range * query.range
                        && other != own
                        && (0..3).all(same_grid_copy)
                    {
                        visit(other, offset);
                    }
                }
            }
        }
    }
}
