//! How much memory and work a model needs, known before anything is allocated.

use super::model::{MAX_PARTICLES, Model};
use super::populate::expect;
use super::start::Start;
use crate::problem::{Key, Problem};
use crate::words::{bytes, grouped, significant};

/// Bytes a particle, lists aside. Both back ends have up to 21 of them in bins.
const ON_THE_CARD: f64 = 97.0;
const ON_THE_CPU: f64 = 140.0;
/// Placing particles and taking a snapshot do not overlap, and the snapshot is the larger.
const IN_A_FRAME: f64 = 88.0;
const IN_A_DOWNLOAD: f64 = 60.0;
/// The program itself, and the card's scratch space.
const HOST_OVERHEAD: f64 = 15e6;
const CARD_OVERHEAD: f64 = 55e6;

pub(crate) struct Demand {
    pub particles: f64,
    pub steps: f64,
    /// The length of the average list.
    neighbors: f64,
    /// The fill with the most particles.
    pub largest: Key,
}

impl Demand {
    pub(crate) fn estimate(model: &Model, skin: f64) -> Result<Self, Vec<Problem>> {
        let (mut particles, mut pairs, mut largest, mut problems) =
            (0.0, 0.0, (0.0, Key::default()), Vec::new());
        for fill in &model.fills {
            let Ok((count, density)) = expect(model, fill).map_err(|problem| problems.push(problem)) else {
                continue;
            };
            particles += count;
            pairs += count * (density * model.domain.ball(model.cutoff + skin)).min(count);
            if count > largest.0 {
                largest = (count, fill.key.clone());
            }
        }
        let steps = model.total_steps() as f64;
        let demand = Self { particles, steps, neighbors: pairs / particles.max(1.0), largest: largest.1 };
        if particles > MAX_PARTICLES {
            let message = format!(
                "{} particles would need {} of memory",
                significant(particles, 3),
                bytes(demand.host_bytes(false))
            );
            problems.push(
                demand.largest.problem(message, format!("use at most {}", grouped(MAX_PARTICLES as u64))),
            );
        }
        if problems.is_empty() { Ok(demand) } else { Err(problems) }
    }

    /// Takes in the particles as placed. Returns whether their lists are much longer than was thought.
    pub(crate) fn revise(&mut self, start: &Start) -> bool {
        let longer = start.crowding.neighbors > 2.0 * self.neighbors;
        self.particles = start.census.particles as f64;
        self.neighbors = if longer { start.crowding.neighbors } else { self.neighbors };
        longer
    }

    /// Two bytes a neighbor, with padding and room to grow.
    fn list_bytes(&self) -> f64 {
        2.25 * (self.neighbors + 4.0)
    }

    pub(crate) fn host_bytes(&self, with_card: bool) -> f64 {
        let stepping = if with_card { IN_A_DOWNLOAD } else { ON_THE_CPU + self.list_bytes() };
        HOST_OVERHEAD + self.particles * (IN_A_FRAME + stepping)
    }

    pub(crate) fn card_bytes(&self) -> f64 {
        CARD_OVERHEAD + self.particles * (ON_THE_CARD + self.list_bytes().max(44.0))
    }
}
