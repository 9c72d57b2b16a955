//! Fits a saved fluid to the number of ranks that resume it.

use super::ranked::total_readings;
use super::saved::SavedSph;
use super::setup::initial_state::SphInitialState;
use crate::ranks::Ranks;

impl SavedSph {
    /// If another number of ranks has saved the particles, puts them on the cell grid that the scene's `start` has
    /// chosen for these `ranks`, and gives them new owners.
    pub(crate) fn prepare(&mut self, start: &SphInitialState, ranks: &Ranks) {
        if self.particles.suits(ranks) {
            return;
        }
        let mut readings = total_readings(&self.readings, self.particles.subdomains.len().max(1));
        readings.resize(readings.len() * ranks.count(), [0.0; 2]);
        (self.readings, self.skin) = (readings, start.skin);
        let (mut columns, points) = self.particles.take_present(true);
        for ((position, image), point) in columns.positions.iter_mut().zip(&mut columns.images).zip(points) {
            (position.fixed, *image) = start.mapping.to_grid(point);
        }
        let subdomains = ranks.distribute(&start.mapping, &mut columns);
        self.particles.put_back(&start.mapping, start.occupancy, columns, subdomains);
    }
}
