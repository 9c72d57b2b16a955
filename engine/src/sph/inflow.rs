//! The part of a step that moves tools and emits new particles from inlets.

use meniscus_kernels::layout::ParticleColumns;
use meniscus_kernels::layout::fluid::{SphObject, SphReductions};

use super::clock::SphClock;
use super::model::OpeningCondition;
use super::particles::{NewParticle, append, volume};
use super::system::SphSystem;
use super::tools::ActiveTool;
use crate::api::error::Error;
use crate::api::solver::Halt;
use crate::base::text::significant;
use crate::bodies::motion::Pose;

impl SphSystem {
    /// Starts and ends the scripted tools, and sets each active tool's velocity for the coming step.
    pub(super) fn update_tools(&mut self) {
        let model = &self.model;
        let SphClock { time, dt, .. } = self.clock;
        for (script, tool) in model.tools.iter().zip(&mut self.tools) {
            if !(script.during[0]..script.during[1]).contains(&time) {
                *tool = None;
                continue;
            }
            tool.get_or_insert_with(|| {
                ActiveTool::new(model, &self.constants, script.tool, script.point(time))
            })
            .target = script.point(time + dt);
        }
        let has_room = !model.is_dry && self.params.has_air == 1 && self.budget.inflow < self.room;
        for tool in self.tools.iter_mut().flatten() {
            // Once a tool has been used, speeds and pressures are capped, so that no use of it can end the
            // run.
            self.params.speed_cap = self.constants.sound_speed as f32;
            tool.set_velocity(&self.constants, dt);
            // Nothing is poured into a full, closed box, or where the jet would start inside a solid.
            let position = tool.position;
            tool.is_pouring = has_room
                && tool.emitter.as_ref().is_some_and(|emitter| {
                    emitter
                        .outline(model)
                        .all(|point| self.solids.is_clear(model, position + emitter.inlet.pose.apply(point)))
                });
        }
    }

    /// Rewrites the objects that follow the solids: the tools, the buffers of the open inlets, and the damping zones.
    pub(super) fn write_tool_objects(&mut self) {
        let model = &self.model;
        let origin = self.mapping.origin;
        let time = self.clock.time;
        self.objects.truncate(self.params.first_tool as usize);
        for tool in self.tools.iter().flatten() {
            let pose = Pose::at(tool.position);
            self.objects.extend(match &tool.emitter {
                Some(emitter) => tool
                    .is_pouring
                    .then(|| emitter.buffer(model, pose * emitter.inlet.pose, tool.velocity, origin)),
                None => Some(tool.forcing_object(model, &self.constants, origin)),
            });
        }
        for (inlet, emitter) in (0..).zip(&self.emitters).filter(|(_, emitter)| emitter.is_open(time)) {
            let pose = self.solids.box_pose * emitter.inlet.pose;
            let buffer = emitter.buffer(model, pose, self.solids.box_velocity(pose.position), origin);
            self.objects.push(SphObject { inlet, ..buffer });
        }
        for zone in &model.damping_zones {
            let velocity = self.solids.box_velocity(self.solids.box_pose.apply(zone.ends[1]));
            self.objects.push(zone.object(self.solids.box_pose, velocity, origin));
        }
        self.params.object_count = self.objects.len() as u32;
    }

    /// Fails if an inlet is open although the box is closed and full.
    pub(super) fn check_room(&self) -> Result<(), Error> {
        if self.budget.inflow <= self.room
            || !self
                .emitters
                .iter()
                .any(|emitter| emitter.is_open(self.clock.time) && emitter.inlet.speed > 0.0)
        {
            return Ok(());
        }
        Err(Error::failure(format!(
            "the box is closed, and the inflow has filled it at {} s\n\
             help: open a side, add an [[outlet]], or give the inlet an earlier `stop`",
            significant(self.clock.time, 4)
        )))
    }

    /// Moves the tools, and returns the particles that inlets and pouring tools emit during the step.
    pub(super) fn emit_inflow(&mut self) -> Result<ParticleColumns, Halt> {
        let SphClock { time, dt, .. } = self.clock;
        let model = &self.model;
        let mut new_particles = Vec::new();
        let weight = self.effective_gravity() * model.fluid.density;
        let box_pose = self.solids.box_pose;
        for ((emitter, opening), buffer) in
            self.emitters.iter_mut().zip(&model.openings).zip(&self.reductions.inlets)
        {
            if emitter.is_open(time) {
                let pose = box_pose * emitter.inlet.pose;
                let mut layer = Vec::new();
                emitter.emit(model, pose, self.solids.box_velocity(pose.position), dt, &mut layer);
                layer.retain(|particle| {
                    box_pose.to_local(particle.point).dot(model.up()) < opening.level(time)
                });
                // A layer that came in at another pressure than its buffer's would send out a sound wave.
                let pressure = (buffer.volume > 0).then(|| {
                    buffer.pressure as f64 / buffer.volume as f64 * f64::from(self.params.bulk_modulus)
                });
                new_particles.extend(layer.into_iter().map(|particle| NewParticle {
                    pressure: pressure.map_or(0.0, |mean| mean + weight.dot(particle.point - pose.position)),
                    ..particle
                }));
                let volume =
                    buffer.volume as f64 / f64::from(SphReductions::MEAN_SCALE) * model.unit_volume();
                emitter.update_unfilled(model, volume, dt);
                emitter.inlet.speed =
                    opening.next_speed(model, &self.constants, emitter, pressure, time + dt, dt);
            } else if let OpeningCondition::Speed(speed) = &opening.condition {
                emitter.inlet.speed = speed.at(time + dt);
            }
        }
        for tool in self.tools.iter_mut().flatten() {
            tool.position += tool.velocity * dt;
            if let Some(emitter) = tool.emitter.as_mut().filter(|_| tool.is_pouring) {
                emitter.emit(
                    model,
                    Pose::at(tool.position) * emitter.inlet.pose,
                    tool.velocity,
                    dt,
                    &mut new_particles,
                );
            }
        }
        new_particles.retain(|particle| self.solids.is_clear(model, particle.point));
        if new_particles.is_empty() {
            return Ok(ParticleColumns::default());
        }
        let mut columns = ParticleColumns::default();
        let next_id = u64::from(self.first_fluid_id()) + self.dyes.count as u64;
        if next_id + new_particles.len() as u64 >= (!self.ranks.ghost_bit()).into() {
            return Err(Halt::Explained {
                cause: "inlets have used up all particle ids: four billion, or two billion on several ranks"
                    .into(),
                help: "import this run into a new one, which renumbers the particles",
            });
        }
        append(model, &self.mapping, &new_particles, next_id as u32.., &mut columns);
        new_particles.iter().for_each(|particle| self.dyes.push(particle.dye as f32));
        self.budget.particles += new_particles.len() as u64;
        self.budget.inflow += columns.positions.iter().map(|position| volume(model, position)).sum::<f64>();
        Ok(columns)
    }
}
