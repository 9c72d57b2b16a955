//! The reading of a velocity gauge: a weighted least-squares fit to the particles around it.

use glam::{DMat3, DVec3};

use super::GaugeSample;
use crate::sph::model::SphModel;

/// The fit takes in the curvature of the profile as the fluid's share of the kernel rises through this range.
/// With particles on one side only, it could not tell that from the slope.
const CURVED_FROM: [f64; 2] = [0.85, 0.95];

/// The fit at the gauge. Unlike a weighted mean, it has no bias next to a wall or a free surface, nor on the
/// axis of a pipe. `fullness` is the share of the kernel that the fluid fills.
pub(super) fn fit(model: &SphModel, samples: &[&GaugeSample], fullness: f64) -> DVec3 {
    type Field<'a> = &'a dyn Fn(&GaugeSample) -> DVec3;
    let weight: f64 = samples.iter().map(|sample| sample.weight).sum();
    let mean = |of: Field| samples.iter().map(|sample| of(sample) * sample.weight).sum::<DVec3>() / weight;
    let center = mean(&|sample| sample.offset);
    let moment = |of: Field| {
        DMat3::from_cols_array_2d(
            &[0, 1, 2].map(|axis| mean(&|sample| of(sample) * (sample.offset - center)[axis]).into()),
        )
    };
    // The small diagonal term regularizes the fit where the particles lie in a plane or on a line.
    let spread =
        moment(&|sample| sample.offset - center) + DMat3::IDENTITY * (0.05 * model.fluid.spacing).powi(2);
    let linear_fit = |of: Field| {
        let average = mean(of);
        let gradient = moment(&|sample| of(sample) - average) * spread.inverse();
        move |offset: DVec3| average + gradient * (offset - center)
    };
    let linear = linear_fit(&|sample| sample.velocity)(DVec3::ZERO);
    let share = ((fullness - CURVED_FROM[0]) / (CURVED_FROM[1] - CURVED_FROM[0])).min(1.0);
    if share <= 0.0 {
        return linear;
    }
    // The squared distance from the gauge, less what a linear fit explains of it, is the last basis function.
    let explained = linear_fit(&|sample| DVec3::splat(sample.offset.length_squared()));
    let bowl = |offset: DVec3| offset.length_squared() - explained(offset);
    let curvature = mean(&|sample| sample.velocity * bowl(sample.offset))
        / mean(&|sample| bowl(sample.offset) * bowl(sample.offset));
    linear + share * curvature * bowl(DVec3::ZERO)
}
