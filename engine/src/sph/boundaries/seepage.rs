//! The pore pressure inside a heap of bodies, where no particle reaches to measure it.
//!
//! The water there is taken to be at rest, so the pressure spreads hydrostatically from the bodies that are in open
//! water to those that they touch, layer by layer.

use super::solids::Solids;
use crate::sph::model::SphModel;

impl Solids {
    /// Sets the seepage pressure of each free body that is not in open water.
    pub(crate) fn spread_seepage_pressure(&mut self, model: &SphModel) {
        let mut enclosed = Vec::new();
        for (index, (immersion, state)) in self.immersions.iter_mut().zip(&self.states).enumerate() {
            if state.body.is_some() && immersion.openness == 0.0 {
                immersion.seepage_pressure = None;
                enclosed.push(index);
            }
        }
        let mut layer = enclosed.clone();
        while !layer.is_empty() {
            let pressure = |&index: &usize| Some((index, self.pressure_from_neighbors(model, index)?));
            let reached: Vec<_> = layer.iter().filter_map(pressure).collect();
            reached
                .iter()
                .for_each(|&(index, pressure)| self.immersions[index].seepage_pressure = Some(pressure));
            layer = reached.iter().flat_map(|&(index, _)| self.mechanics.touching(index)).collect();
            layer.retain(|&index| {
                self.states[index].body.is_some() && self.immersions[index].seepage_pressure.is_none()
            });
            layer.sort_unstable();
            layer.dedup();
        }
        // The rest have only the water in their own gaps, if any.
        for index in enclosed {
            let immersion = &mut self.immersions[index];
            let own = (immersion.wetted > 0.0).then_some(immersion.ambient_pressure);
            immersion.seepage_pressure = immersion.seepage_pressure.or(own);
        }
    }

    /// The mean of the seepage pressures of the bodies that touch this one, each extrapolated to its center.
    fn pressure_from_neighbors(&self, model: &SphModel, index: usize) -> Option<f64> {
        let weight = model.hydrostatic_gravity() * model.fluid.density;
        let pressures = self.mechanics.touching(index).filter_map(|other| {
            let offset = self.states[index].pose.position - self.states[other].pose.position;
            Some(self.immersions[other].seepage_pressure? + weight.dot(model.domain.minimum_image(offset)))
        });
        let (sum, count) = pressures.fold((0.0, 0.0), |(sum, count), pressure| (sum + pressure, count + 1.0));
        (count > 0.0).then_some(sum / count)
    }
}
