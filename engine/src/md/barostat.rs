//! Constant pressure by stochastic cell rescaling: Bernetti and Bussi 2020, doi:10.1063/5.0020514.
//!
//! The box is stretched every few steps, on the host, so that is the same on both back ends.
//! Particles keep their coordinates on the torus, whose quanta change in length.

use glam::{DMat3, DVec3, Vec3};
use meniscus_kernels::layout::molecule::MAX_MESH;
use meniscus_kernels::layout::{Position, Stretch};
use rayon::prelude::*;

use super::bath::drift;
use super::solver::{MdSolver, stepper};
use super::{report, wiring};
use crate::random::{Purpose, random};
use crate::solver::{Halt, Solver};
use crate::space::{AXES, MAX_EXTENT};

/// Stretches within the barostat's time. Euler's rule then widens the volume's variance by about 1%.
const STRETCHES: f64 = 100.0;
/// In steps. A stretch costs a measurement and a rebuild.
const LONGEST_PERIOD: f64 = 20.0;
/// The most that a difference in pressure changes an edge by at once, as a logarithm.
const LARGEST_STRAIN: f64 = 0.01;
/// A mesh may grow to eight times its points, or to this many, which take 1.6 GB.
const MOST_MESH_POINTS: f64 = 1e8;

#[derive(Clone, Copy)]
pub(crate) struct Barostat {
    /// By axis, at the start and at the end of the stage. An axis without one keeps its length.
    pub pressures: [Option<[f64; 2]>; 3],
    /// Whether all axes follow the mean pressure together.
    pub keeps_shape: bool,
    pub time: f64,
    pub compressibility: f64,
}

impl Barostat {
    /// It acts before each step that is a multiple of this.
    pub(super) fn period(&self, dt: f64) -> u64 {
        (self.time / dt / STRETCHES).round().clamp(1.0, LONGEST_PERIOD) as u64
    }

    /// One that stays at the pressures with which this ends.
    pub(super) fn held(self) -> Self {
        Self { pressures: self.pressures.map(|ramp| ramp.map(|[_, to]| [to; 2])), ..self }
    }
}

impl MdSolver {
    pub(super) fn use_barostat(&mut self, barostat: &Barostat) -> Result<(), Halt> {
        let totals = self.totals()?;
        let factors = self.stretch_factors(barostat, &report::pressure_tensor(self, &totals));
        let domain = self.model.domain.with_cell(DMat3::from_diagonal(factors) * self.model.domain.cell);
        for axis in 0..domain.dimensions {
            self.allow_width(axis, domain.width(axis))?;
        }
        self.folding.stretch(factors, self.model.cutoff);
        self.model.domain = domain;

        // Thermal velocities shrink as the box grows. The drift of the whole is to stay as it is.
        let (slowing, pending) = (factors.recip(), &mut self.progress.pending);
        let kept = drift(&self.motion.bath, totals.momentum.into()) * (1.0 - slowing);
        pending.offset = (Vec3::from(pending.offset) * slowing.as_vec3() + kept.as_vec3()).into();
        self.stepper.stretch(&Stretch {
            torus: self.folding.torus,
            quantum: self.folding.quantum.diagonal().as_vec3().into(),
            mesh: wiring::mesh(&self.model, &self.census, &self.folding),
            slowing: slowing.as_vec3().into(),
        })?;
        let has_mesh =
            self.model.electrostatics.is_none_or(|law| law.suits(self.folding.mesh, &self.model.domain));
        if has_mesh && self.folding.suits(&self.model.domain, self.model.cutoff) {
            Ok(())
        } else {
            self.fold_afresh()
        }
    }

    /// With ε the logarithm of the volume: dε = β (P − P₀) dt/τ + √(2 kT β / (V τ)) dW.
    /// Axes that move on their own each take their share of both terms' rates.
    fn stretch_factors(&self, barostat: &Barostat, pressures: &[f64; 6]) -> DVec3 {
        let (domain, step, dt) = (&self.model.domain, self.step(), self.model.stages[self.stage()].dt());
        let axes = domain.dimensions as f64;
        let rate = barostat.compressibility * barostat.period(dt) as f64 * dt / barostat.time / axes;
        let spread = (2.0 * self.target(step) * rate / domain.volume()).sqrt();
        // A limit within the noise would widen the fluctuations of a small gas.
        let largest = LARGEST_STRAIN.max(spread);
        let normal = |axis: usize| random(self.model.seed, step, axis as u32, Purpose::Barostat).normal();
        let factor = |axis: usize| {
            let Some(ramp) = barostat.pressures[axis] else { return 1.0 };
            let (pressure, noise) = match barostat.keeps_shape {
                true => (pressures[..domain.dimensions].iter().sum::<f64>() / axes, normal(0) / axes.sqrt()),
                false => (pressures[axis], normal(axis)),
            };
            let strain = rate * (pressure - self.along(ramp, step));
            libm::exp(strain.clamp(-largest, largest) + spread * noise)
        };
        DVec3::from([0, 1, 2].map(factor))
    }

    fn allow_width(&self, axis: usize, width: f64) -> Result<(), Halt> {
        let (cutoff, shown) = (self.model.cutoff, self.model.units.length(width));
        let (what, help) = if width < 2.0 * cutoff {
            ("less than twice the cutoff", "use more particles, a shorter cutoff or a lower pressure")
        } else if width < MAX_EXTENT * cutoff {
            return Ok(());
        } else {
            ("without end", "a gas, or a liquid that has torn, needs a pressure above zero")
        };
        let cause =
            format!("the barostat is taking the box's width across {} to {shown}, {what}", AXES[axis]);
        Err(Halt::Explained { cause, help })
    }

    /// Moves the particles to a torus whose cells suit the box, and so to a new stepper.
    fn fold_afresh(&mut self) -> Result<(), Halt> {
        let (mesh, first) = (
            self.model.mesh_size(),
            self.model.electrostatics.map_or([0; 3], |law| law.mesh_size(&self.first_domain)),
        );
        let points = |size: [u32; 3]| size.map(f64::from).iter().product::<f64>();
        if mesh.iter().any(|&size| size > MAX_MESH)
            || points(mesh) > MOST_MESH_POINTS.max(8.0 * points(first))
        {
            let cause =
                "the barostat has taken the box beyond what the mesh for its charges can cover".into();
            return Err(Halt::Explained {
                cause,
                help: "a gas, or a liquid that has torn, needs a higher pressure",
            });
        }
        let (mut columns, marks) = (self.stepper.download()?.0, self.stepper.marks()?);
        let (model, old) = (&self.model, &self.folding);
        let (folding, crowding) = self.pool.install(|| {
            let unwrapped = |(position, &winding): (&Position, _)| {
                let (point, image) = old.locate(position.quanta, winding);
                point + model.domain.cell * DVec3::from(image.map(f64::from))
            };
            let points: Vec<_> = columns.positions.par_iter().zip(&columns.windings).map(unwrapped).collect();
            let mut folding = old.renewed(&model.domain, &points, model.cutoff);
            folding.mesh = mesh;
            (&mut columns.positions, &mut columns.windings, &points)
                .into_par_iter()
                .for_each(|(position, winding, &point)| (position.quanta, *winding) = folding.place(point));
            let reach = folding.reach(model.cutoff);
            let crowding = folding.crowding(&model.domain, &columns.positions, reach);
            (folding, crowding)
        });
        let mut renewed =
            stepper((model, &self.census), (&folding, crowding, columns), self.gpu.clone(), &self.pool)
                .map_err(|error| Halt::Device(error.to_string()))?;
        if !marks.is_empty() {
            let change = folding.quantum.inverse() * old.quantum;
            let moved = |mark: &[i64; 3]| (change * DVec3::from(mark.map(|q| q as f64))).round().as_i64vec3();
            renewed.set_marks(&marks.iter().map(|mark| moved(mark).into()).collect::<Vec<_>>())?;
        }
        self.earlier_rebuilds += self.stepper.rebuilds();
        (self.folding, self.crowding, self.stepper) = (folding, crowding, renewed);
        Ok(())
    }
}
