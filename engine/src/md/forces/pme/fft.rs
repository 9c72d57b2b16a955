//! Real-to-complex FFTs of one z plane of the PME grid. Neither direction is normalized.

use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftDirection, FftPlanner};

/// One thread's scratch space.
#[derive(Default)]
pub(crate) struct FftScratch {
    pub lines: Vec<Complex32>,
    pub work: Vec<Complex32>,
}

pub(crate) struct PlaneFft {
    /// For each axis, the forward plan and then the inverse one.
    plans: [[Arc<dyn Fft<f32>>; 2]; 3],
}

impl PlaneFft {
    pub(crate) fn new(size: [usize; 3]) -> Self {
        let (mut planner, directions) = (FftPlanner::new(), [FftDirection::Forward, FftDirection::Inverse]);
        Self { plans: size.map(|length| directions.map(|direction| planner.plan_fft(length, direction))) }
    }

    /// Transforms, in place, consecutive lines that each have the grid's length along `axis`.
    pub(crate) fn along(
        &self,
        axis: usize,
        is_inverse: bool,
        lines: &mut [Complex32],
        work: &mut Vec<Complex32>,
    ) {
        let plan = &self.plans[axis][usize::from(is_inverse)];
        work.resize(work.len().max(plan.get_inplace_scratch_len()), Complex32::ZERO);
        plan.process_with_scratch(lines, work);
    }

    fn size(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.plans[axis][0].len())
    }

    /// Transforms a real plane, whose rows are `stride` apart, along x and y. The spectrum holds wave numbers
    /// 0 to width / 2 in x, and y varies fastest. Two real rows are packed into each complex transform.
    pub(crate) fn forward(
        &self,
        plane: &[f32],
        stride: usize,
        spectrum: &mut [Complex32],
        scratch: &mut FftScratch,
    ) {
        let ([width, height], FftScratch { lines, work }) = (self.size(), scratch);
        lines.clear();
        for rows in plane.chunks(2 * stride) {
            lines.extend(
                rows[..width].iter().zip(&rows[stride..]).map(|(&a, &b)| Complex32::new(a / 2.0, b / 2.0)),
            );
        }
        self.along(0, false, lines, work);
        for (x, column) in spectrum.chunks_mut(height).enumerate() {
            let mirror = (width - x) % width;
            for (pair, line) in column.as_chunks_mut().0.iter_mut().zip(lines.chunks_exact(width)) {
                let (a, b) = (line[x], line[mirror]);
                *pair = [Complex32::new(a.re + b.re, a.im - b.im), Complex32::new(a.im + b.im, b.re - a.re)];
            }
        }
        self.along(1, false, spectrum, work);
    }

    /// The inverse of [`Self::forward`]. It overwrites `spectrum`.
    pub(crate) fn inverse(
        &self,
        spectrum: &mut [Complex32],
        plane: &mut [f32],
        stride: usize,
        scratch: &mut FftScratch,
    ) {
        let ([width, height], FftScratch { lines, work }) = (self.size(), scratch);
        self.along(1, true, spectrum, work);
        lines.resize(width * height / 2, Complex32::ZERO);
        for (x, column) in spectrum.chunks(height).enumerate() {
            let mirror = (width - x) % width;
            for ([a, b], line) in column.as_chunks().0.iter().zip(lines.chunks_exact_mut(width)) {
                line[mirror] = Complex32::new(a.re + b.im, b.re - a.im);
                line[x] = Complex32::new(a.re - b.im, a.im + b.re);
            }
        }
        self.along(0, true, lines, work);
        for (rows, line) in plane.chunks_mut(2 * stride).zip(lines.chunks(width)) {
            let (first, second) = rows.split_at_mut(stride);
            first.iter_mut().zip(second).zip(line).for_each(|((a, b), both)| (*a, *b) = (both.re, both.im));
        }
    }
}
