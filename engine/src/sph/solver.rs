//! Takes a fluid through its stages, on either back end.
//!
//! Between steps, positions and pressures are those of the present time, and the forces are known.

use std::sync::Arc;

use glam::DVec3;
use meniscus_kernels::layout::fluid::{Findings, Fixtures, Flow, Object};
use meniscus_kernels::layout::{Columns, Laps};
use rayon::ThreadPool;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::constants::{Constants, LOAD_UNIT};
use super::cpu::CpuStepper;
use super::inlets::Spout;
use super::model::{Length, Model};
use super::scenery::{Load, Scenery};
use super::start::Start;
use super::stepper::Stepper;
use super::tools::{Hand, Handle};
use super::{gauges, report};
use crate::command::Command;
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::observables::Observables;
use crate::sketch::{Dials, Order, Sketch};
use crate::solver::{Capture, Facts, Halt, Solver};
use crate::space::{Crowding, Folding};
use crate::words::significant;

/// Rounds of shifting that fit the fluid around solids before the start.
const SETTLING_ROUNDS: usize = 60;

pub(crate) struct FluidSolver {
    pub(super) model: Model,
    pub(super) constants: Constants,
    pub(super) scenery: Scenery,
    pub(super) folding: Folding,
    pub(super) crowding: Crowding,
    pub(super) fixtures: Arc<Fixtures>,
    pub(super) stepper: Box<dyn Stepper>,
    pub(super) pool: Arc<ThreadPool>,
    pub(super) flow: Flow,
    pub(super) objects: Vec<Object>,
    pub(super) findings: Findings,
    pub(super) spouts: Vec<Spout>,
    /// One for each of the scene's gestures, then the one that commands steer.
    pub(super) hands: Vec<Option<Hand>>,
    pub(super) handle: Option<Handle>,
    pub(super) clock: Clock,
    pub(super) ledger: Ledger,
    /// By id, from the first fluid particle on.
    pub(super) dyes: Vec<f32>,
    pub(super) first_fluid: u32,
    /// In kernel radii.
    pub(super) skin: f64,
    /// Those that the stepper did not see.
    pub(super) earlier_rebuilds: u64,
    expected_steps: u64,
    notes: Vec<String>,
    has_warned_of_speed: bool,
    pub(super) failure: Option<Error>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Clock {
    pub step: u64,
    pub time: f64,
    /// The last step and the next.
    pub last_dt: f64,
    pub dt: f64,
    /// The stage of the last step and that of the next, each with the step and the time at which it began.
    pub stage: (usize, u64, f64),
    pub upcoming: (usize, u64, f64),
}

/// What has come and gone.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub particles: u64,
    particle_steps: f64,
    pub inflow: f64,
    pub outflow: f64,
    pub removed: u64,
    pub work: f64,
}

pub(super) fn stepper(
    fixtures: &Arc<Fixtures>,
    (folding, crowding, columns): (&Folding, Crowding, Columns),
    gpu: Option<Gpu>,
    pool: &Arc<ThreadPool>,
) -> Result<Box<dyn Stepper>> {
    match gpu {
        Some(gpu) => gpu.fluid(folding.torus, crowding, fixtures, &columns).map_err(Error::failure),
        None => Ok(Box::new(CpuStepper::new(pool.clone(), folding.torus, fixtures.clone(), columns))),
    }
}

impl FluidSolver {
    pub(crate) fn new(model: Model, start: Start, gpu: Option<Gpu>, pool: Arc<ThreadPool>) -> Result<Self> {
        let is_uneven = start.is_uneven;
        let mut solver = Self::unsettled(model, start, gpu, pool)?;
        // A start that is unstable is reported by the first measurement, when there is a folder to keep it in.
        let _ = solver.guarded(|solver| solver.begin(is_uneven));
        Ok(solver)
    }

    pub(super) fn unsettled(
        model: Model,
        start: Start,
        gpu: Option<Gpu>,
        pool: Arc<ThreadPool>,
    ) -> Result<Self> {
        let Start {
            constants,
            scenery,
            folding,
            crowding,
            columns,
            fixtures,
            dyes,
            skin,
            particles,
            steps,
            ..
        } = start;
        let (first_fluid, fixtures) = (fixtures.homes.len() as u32, Arc::new(fixtures));
        let stepper = stepper(&fixtures, (&folding, crowding, columns), gpu, &pool)?;
        Ok(Self {
            skin,
            earlier_rebuilds: 0,
            flow: constants.flow(&model, &folding, skin),
            spouts: model.inlets.iter().map(|inlet| Spout::new(&model, inlet.clone(), true)).collect(),
            hands: (0..=model.tools.len()).map(|_| None).collect(),
            objects: Vec::new(),
            findings: Findings::none(),
            clock: Clock::default(),
            ledger: Ledger { particles, ..Ledger::default() },
            expected_steps: steps,
            has_warned_of_speed: false,
            failure: None,
            model,
            constants,
            scenery,
            folding,
            crowding,
            fixtures,
            handle: None,
            stepper,
            pool,
            dyes,
            first_fluid,
            notes: Vec::new(),
        })
    }

    fn begin(&mut self, is_uneven: bool) -> Result<(), Halt> {
        self.list_obstacles();
        self.flow.flags = 0;
        self.objects.iter_mut().for_each(|object| (object.velocity, object.spin) = Default::default());
        for round in 0..if is_uneven { SETTLING_ROUNDS } else { 1 } {
            Constants::settle(&mut self.flow, round);
            let findings = self.stepper.forces(&self.flow, &self.objects)?;
            self.enter(findings);
            self.stepper.drift(&self.flow, &self.objects)?;
        }
        self.findings.speed2 = self.constants.speed.powi(2) as f32;
        self.pass_finished_stages();
        self.forces()
    }

    /// Once a run has stopped, it gives the same error ever after.
    pub(super) fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Halt>) -> Result<()> {
        if self.failure.is_none() {
            self.failure = work(self).err().map(|halt| self.diagnose(halt));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn take_step(&mut self) -> Result<(), Halt> {
        let (Clock { time, last_dt, dt, .. }, findings) = (self.clock, self.findings);
        let scale = self.load_scale();
        for (part, &[.., rim, excess]) in self.scenery.parts.iter_mut().zip(&findings.loads) {
            part.seep(
                &self.model,
                (rim > 0).then(|| excess as f64 / rim as f64 * f64::from(self.flow.stiffness)),
            );
        }
        self.handle.iter().for_each(|handle| handle.pull(&self.constants, &mut self.scenery, dt));
        self.scenery.advance(
            &self.model,
            |part| load(&findings, scale, part),
            time,
            (last_dt + dt) / 2.0,
            dt,
        );
        self.list_obstacles();
        self.stepper.drift(&self.flow, &self.objects)?;
        self.let_in(time, dt)?;
        self.ledger.particle_steps += self.ledger.particles as f64;
        (self.clock.step, self.clock.time, self.clock.last_dt) = (self.clock.step + 1, time + dt, dt);
        self.clock.stage = self.clock.upcoming;
        self.pass_finished_stages();
        self.forces()
    }

    pub(super) fn pass_finished_stages(&mut self) {
        let clock = &mut self.clock;
        while let Some(stage) = self.model.stages.get(clock.upcoming.0) {
            match stage.length {
                Length::Steps(steps) if clock.step - clock.upcoming.1 < steps => break,
                Length::Duration(duration) if clock.time < (clock.upcoming.2 + duration) * (1.0 - 1e-13) => {
                    break;
                }
                Length::Duration(duration) => clock.time = clock.upcoming.2 + duration,
                Length::Steps(_) => {}
            }
            clock.upcoming = (clock.upcoming.0 + 1, clock.step, clock.time);
        }
    }

    /// Chooses the next step from the last one's findings, and kicks the fluid for it.
    fn forces(&mut self) -> Result<(), Halt> {
        let (speed, acceleration) =
            (f64::from(self.findings.speed2).sqrt(), f64::from(self.findings.acceleration2).sqrt());
        let hands = self.hands.iter().flatten().map(|hand| hand.velocity.length());
        let mut dt = self.constants.time_step(
            &self.model,
            hands.fold(speed, f64::max),
            acceleration,
            self.scenery.top_speed(&self.model),
        );
        if let Some(Length::Duration(duration)) =
            self.model.stages.get(self.clock.upcoming.0).map(|stage| stage.length)
        {
            // The last few steps of a stage share what is left of it.
            let left = self.clock.upcoming.2 + duration - self.clock.time;
            dt = if left < 4.0 * dt { left / (left / dt).ceil() } else { dt };
        }
        self.clock.dt = dt;
        self.constants.pace(&self.model, &mut self.flow, (self.clock.last_dt + dt) / 2.0, dt);
        self.list_obstacles();
        self.aim_hands();
        self.list_tools();
        let findings = self.stepper.forces(&self.flow, &self.objects)?;
        self.enter(findings);
        gauges::sense(self)?;
        if findings.culprit != u32::MAX {
            return Err(meniscus_kernels::layout::Fault::Unstable { id: findings.culprit }.into());
        }
        Ok(())
    }

    fn enter(&mut self, findings: Findings) {
        let (unit, c) = (self.model.unit_volume(), self.constants.sound_speed);
        self.findings = findings;
        self.ledger.particles -= u64::from(findings.removed);
        self.ledger.removed += u64::from(findings.removed);
        self.ledger.outflow += findings.removed_volume as f64 * f64::from(Findings::VOLUME_UNIT) * unit;
        self.ledger.work += findings.work as f64 * LOAD_UNIT * c * c * self.model.fluid.density * unit / 2.0;
        if self.model.fluid.sound_speed.is_some()
            && f64::from(findings.speed2) > c * c
            && !std::mem::replace(&mut self.has_warned_of_speed, true)
        {
            self.notes.push(format!("the flow outran the speed of sound at {} s, so it is far from incompressible: raise `fluid.sound_speed`", significant(self.clock.time, 4)));
        }
    }

    /// What turns the integers of a load into a force and a torque.
    fn load_scale(&self) -> [f64; 2] {
        let force = self.model.fluid.density * self.model.unit_volume() / f64::from(self.flow.load_scale);
        [force, force * self.model.fluid.radius()]
    }

    pub(super) fn load(&self, part: usize) -> Load {
        load(&self.findings, self.load_scale(), part)
    }

    /// Leaves the tools that follow them in the list.
    pub(super) fn list_obstacles(&mut self) {
        self.objects
            .splice(..self.flow.first_tool as usize, self.scenery.objects(&self.model, self.folding.origin));
        (self.flow.objects, self.flow.first_tool) =
            (self.objects.len() as u32, self.scenery.parts.len() as u32);
        self.flow.flags = self.objects.iter().fold(0, |flags, object| flags | object.flags);
        let carried = self.scenery.tank_motion(self.scenery.parts[0].pose.position)[1];
        self.flow.felt_gravity =
            (self.model.borne_gravity() - self.model.domain.across_periods(carried)).as_vec3().into();
    }
}

fn load(findings: &Findings, scale: [f64; 2], part: usize) -> Load {
    [0, 1].map(|k| {
        DVec3::from_array([0, 1, 2].map(|axis| findings.loads[part][3 * k + axis] as f64 * scale[k]))
    })
}

impl Solver for FluidSolver {
    fn advance(&mut self, steps: u64, until: f64) -> Result<()> {
        let (stage, last) = (self.clock.upcoming.0, self.clock.step.saturating_add(steps));
        // Inside the pool, so that its threads need not be woken for each pass.
        self.pool.clone().install(|| {
            self.guarded(|solver| {
                while !solver.is_finished() && solver.clock.upcoming.0 == stage && solver.clock.step < last {
                    solver.take_step()?;
                    if solver.clock.time >= until {
                        break;
                    }
                }
                Ok(())
            })
        })
    }

    fn measure(&mut self) -> Result<Observables> {
        self.guarded(|_| Ok(()))?;
        report::observables(self).map_err(|halt| self.diagnose(halt))
    }

    fn capture(&mut self) -> Result<Capture> {
        report::capture(self).map_err(|halt| self.diagnose(halt))
    }

    fn sketch(&mut self, order: &Order) -> Result<Sketch> {
        self.draw(order).map_err(|halt| self.diagnose(halt))
    }

    fn apply(&mut self, command: Command) -> Result<()> {
        self.obey(command);
        Ok(())
    }

    fn dials(&self) -> Dials {
        self.read_dials()
    }

    fn step(&self) -> u64 {
        self.clock.step
    }

    fn time(&self) -> f64 {
        self.clock.time
    }

    fn stage(&self) -> usize {
        self.clock.stage.0
    }

    fn is_finished(&self) -> bool {
        self.clock.upcoming.0 == self.model.stages.len()
    }

    fn last_step(&self) -> u64 {
        let (Clock { step, time, dt, upcoming: (stage, first_step, first_time), .. }, stages) =
            (self.clock, &self.model.stages);
        let left = stages[stage..].iter().enumerate().map(|(later, stage)| match (stage.length, later) {
            (Length::Steps(steps), 0) => steps - (step - first_step),
            (Length::Steps(steps), _) => steps,
            (Length::Duration(duration), 0) => ((first_time + duration - time) / dt).ceil() as u64,
            (Length::Duration(duration), _) => (duration / dt).ceil() as u64,
        });
        if step == 0 { self.expected_steps } else { left.fold(step, u64::saturating_add) }
    }

    fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    fn take_laps(&mut self) -> Laps {
        self.stepper.take_laps()
    }

    fn facts(&self) -> Facts {
        Facts {
            particles: self.ledger.particles,
            particle_steps: self.ledger.particle_steps,
            rebuilds: self.earlier_rebuilds + self.stepper.rebuilds(),
            peak_device_bytes: self.stepper.peak_device_bytes(),
            own: vec![
                ("wall_particles", json!(self.first_fluid)),
                ("removed_particles", json!(self.ledger.removed)),
                ("sound_speed", json!(self.constants.sound_speed)),
                ("numerical_viscosity", json!(self.constants.numerical_viscosity * self.model.fluid.density)),
            ],
        }
    }
}
