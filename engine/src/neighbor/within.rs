//! Walks the cells around an atom, to any range, for work that is too rare to deserve lists.
//! Twin: `for_each_within` in `kernels/cuda/analysis.cu`.

use glam::{I64Vec3, IVec3, Mat3};
use meniscus_kernels::layout::inquiry::Inquiry;
use meniscus_kernels::layout::{BIN_BITS, BINS_PER_CELL};

use super::Neighbors;
use crate::space::unfold;

impl Neighbors {
    /// Calls `visit(index, distance)` for every other atom within the inquiry's range of one.
    pub(crate) fn visit_within(&self, inquiry: &Inquiry, own: usize, mut visit: impl FnMut(usize, f32)) {
        let (torus, columns, anchor) = (&self.torus, &self.columns, self.anchors[own]);
        let place = |index: usize, wrap: IVec3| {
            I64Vec3::from(unfold(torus, columns.positions[index].quanta, wrap.into()))
        };
        let (from, winding) = (place(own, IVec3::ZERO), IVec3::from(columns.windings[own]));
        let (rings, bins, to_length) =
            (inquiry.rings as i32, torus.bins_per_row() as i32, Mat3::from_cols_array_2d(&torus.to_length));
        let ([_, across, deep], rings_z) =
            (torus.cells.map(|cells| cells as i32), rings * i32::from(torus.dimensions == 3));
        let (bin, reach) = ((anchor[0] >> (torus.bits[0] - BIN_BITS)) as i32, rings * BINS_PER_CELL as i32);
        let [own_y, own_z] = [1, 2].map(|axis| (anchor[axis] >> torus.bits[axis]) as i32);
        for (z, y) in (own_z - rings_z..=own_z + rings_z)
            .flat_map(|z| (own_y - rings..=own_y + rings).map(move |y| (z, y)))
        {
            let starts = &self.sorter.starts
                [(z.rem_euclid(deep) * across + y.rem_euclid(across)) as usize * bins as usize..];
            for wrap_x in (bin - reach).div_euclid(bins)..=(bin + reach).div_euclid(bins) {
                let wrap = IVec3::new(wrap_x, y.div_euclid(across), z.div_euclid(deep));
                let start = |edge: i32| starts[(edge - wrap_x * bins).clamp(0, bins) as usize] as usize;
                for other in start(bin - reach)..start(bin + reach + 1) {
                    let distance2 = (to_length * (place(other, wrap) - from).as_vec3()).length_squared();
                    let agrees = |axis: usize| {
                        let sheets = columns.windings[other][axis] - winding[axis] - wrap[axis];
                        sheets.checked_rem(torus.copies[axis] as i32).unwrap_or(sheets) == 0
                    };
                    if distance2 < inquiry.range * inquiry.range && other != own && (0..3).all(agrees) {
                        visit(other, distance2.sqrt());
                    }
                }
            }
        }
    }
}
