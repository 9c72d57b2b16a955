//! What tools and inlets do in a step: where they are, and the fluid that they let in.

use meniscus_kernels::layout::Columns;

use super::motion::Pose;
use super::report;
use super::solver::{Clock, FluidSolver};
use super::start::append;
use super::tools::Hand;
use crate::solver::Halt;

impl FluidSolver {
    pub(super) fn aim_hands(&mut self) {
        let (model, Clock { time, dt, .. }) = (&self.model, self.clock);
        for (gesture, hand) in model.tools.iter().zip(&mut self.hands) {
            if !(gesture.during[0]..gesture.during[1]).contains(&time) {
                *hand = None;
                continue;
            }
            hand.get_or_insert_with(|| {
                Hand::new(model, &self.constants, gesture.tool, gesture.point(time))
            })
            .target = gesture.point(time + dt);
        }
        for hand in self.hands.iter_mut().flatten() {
            // From the first use of a tool on, a run must survive anything.
            self.flow.speed_cap = self.constants.sound_speed as f32;
            hand.aim(&self.constants, dt);
            // A closed box that is full has no room for more, nor has a jet that would start in a wall.
            let position = hand.position;
            hand.is_pouring = self.flow.has_surface == 1
                && hand.spout.as_ref().is_some_and(|spout| {
                    spout
                        .outline(model)
                        .all(|point| self.scenery.is_clear(model, position + spout.inlet.pose.apply(point)))
                });
        }
    }

    pub(super) fn list_tools(&mut self) {
        let (model, origin, time) = (&self.model, self.folding.origin, self.clock.time);
        self.objects.truncate(self.flow.first_tool as usize);
        for hand in self.hands.iter().flatten() {
            let pose = Pose::at(hand.position);
            self.objects.extend(match &hand.spout {
                Some(spout) => hand.is_pouring.then(|| {
                    spout.nozzle(model, pose * spout.inlet.pose, hand.velocity).object(model, origin)
                }),
                None => Some(hand.brush(model, &self.constants, origin)),
            });
        }
        for spout in self.spouts.iter().filter(|spout| spout.is_open(time)) {
            let pose = self.scenery.tank() * spout.inlet.pose;
            self.objects.push(
                spout.nozzle(model, pose, self.scenery.tank_motion(pose.position)[0]).object(model, origin),
            );
        }
        self.flow.objects = self.objects.len() as u32;
    }

    /// Moves the hands, and adds what inlets and pouring hands have let in during a step.
    pub(super) fn let_in(&mut self, time: f64, dt: f64) -> Result<(), Halt> {
        let (model, mut drops) = (&self.model, Vec::new());
        for spout in self.spouts.iter_mut().filter(|spout| spout.is_open(time)) {
            let pose = self.scenery.tank() * spout.inlet.pose;
            spout.emit(model, pose, self.scenery.tank_motion(pose.position)[0], dt, &mut drops);
        }
        for hand in self.hands.iter_mut().flatten() {
            hand.position += hand.velocity * dt;
            if let Some(spout) = hand.spout.as_mut().filter(|_| hand.is_pouring) {
                spout.emit(model, Pose::at(hand.position) * spout.inlet.pose, hand.velocity, dt, &mut drops);
            }
        }
        drops.retain(|drop| self.scenery.is_clear(model, drop.point));
        if drops.is_empty() {
            return Ok(());
        }
        let (mut columns, next_id) =
            (Columns::default(), u64::from(self.first_fluid) + self.dyes.len() as u64);
        if next_id + drops.len() as u64 >= u32::MAX.into() {
            return Err(Halt::Explained {
                cause: "more than four billion particles have come in".into(),
                help: "import this run into a new one, which numbers them afresh",
            });
        }
        append(model, &self.folding, &drops, next_id as u32, &mut columns);
        self.dyes.extend(drops.iter().map(|drop| drop.dye as f32));
        self.ledger.particles += drops.len() as u64;
        self.ledger.inflow +=
            columns.positions.iter().map(|position| report::volume(model, position)).sum::<f64>();
        self.stepper.add(&columns)
    }
}
