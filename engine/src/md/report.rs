//! Turns what a back end holds into observables and frames.

use glam::{DVec3, Vec3A};
use meniscus_kernels::layout::{Bath, Totals};

use super::bath::{drift, on_step};
use super::solver::MdSolver;
use crate::frame::Frame;
use crate::observables::Observables;
use crate::solver::{Halt, Solver};

/// Σ m v ⊗ v, less the part that is the drift of the whole.
pub(super) fn thermal_flux(bath: &Bath, totals: &Totals) -> [f64; 6] {
    const COMPONENTS: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];
    let drift = drift(bath, totals.momentum.into());
    std::array::from_fn(|k| {
        let (a, b) = COMPONENTS[k];
        let flux = totals.momentum_flux[k] - bath.mass * drift[a] * drift[b];
        if a == b { flux.max(0.0) } else { flux }
    })
}

pub(super) fn observables(solver: &MdSolver, totals: &Totals) -> Observables {
    let (model, census, bath) = (&solver.model, &solver.census, &solver.motion.bath);
    let (domain, flux) = (&model.domain, thermal_flux(bath, totals));
    let tail =
        |k: usize| if k < domain.dimensions { census.tail_virial / domain.dimensions as f64 } else { 0.0 };
    let pressure = |k: usize| model.units.pressure((flux[k] + totals.virial[k] + tail(k)) / domain.volume());
    let temperature = if bath.freedom > 0.0 { flux[..3].iter().sum::<f64>() / bath.freedom } else { 0.0 };
    let kinetic = totals.momentum_flux[..3].iter().sum::<f64>() / 2.0;
    let potential = totals.pair_energy + totals.field_energy + census.tail_energy;
    Observables {
        step: solver.step(),
        time: solver.time(),
        columns: vec![
            ("temperature", Some(model.units.temperature(temperature))),
            ("kinetic", Some(kinetic)),
            ("potential", Some(potential)),
            ("total", Some(kinetic + potential)),
            (
                "pressure",
                domain
                    .sized
                    .then(|| (0..domain.dimensions).map(pressure).sum::<f64>() / domain.dimensions as f64),
            ),
        ],
        gauges: Vec::new(),
        pressure_tensor: domain.sized.then(|| std::array::from_fn(pressure)),
    }
}

/// Works after a fault too. A velocity or force that the fault made meaningless is then zero.
pub(super) fn frame(solver: &mut MdSolver) -> Result<Frame, Halt> {
    let has_forces = match solver.totals() {
        Err(Halt::Fault(fault)) => matches!(fault, meniscus_kernels::layout::Fault::Unstable { .. }),
        other => other.map(|_| true)?,
    };
    let (model, count) = (&solver.model, solver.census.particles as usize);
    let domain = &model.domain;
    let mut frame = Frame {
        step: solver.step(),
        time: solver.time(),
        origin: domain.origin.into(),
        cell: domain.sized.then(|| domain.cell.to_cols_array_2d()),
        periodic: [0, 1, 2].map(|axis| domain.is_periodic(axis)),
        species_names: model.species.iter().map(|species| species.name.clone()).collect(),
        species: vec![0; count],
        ids: (0..count as u32).collect(),
        fields: Vec::new(),
        energies: vec![0.0; count],
        solids: Vec::new(),
        positions: vec![[0.0; 3]; count],
        images: vec![[0; 3]; count],
        velocities: vec![[0.0; 3]; count],
        forces: vec![[0.0; 3]; count],
    };
    let finite = |vector: Vec3A| if vector.is_finite() { vector.as_dvec3() } else { DVec3::ZERO }.to_array();
    solver.stepper.inspect(&mut |columns, forces| {
        for (k, (position, stored)) in columns.positions.iter().zip(&columns.velocities).enumerate() {
            let (id, (point, image)) =
                (stored.id as usize, solver.folding.locate(position.quanta, columns.windings[k]));
            let force = if has_forces { Vec3A::from_slice(&forces[k]) } else { Vec3A::ZERO };
            let acceleration = force * model.species[position.species()].mass.recip() as f32;
            frame.energies[id] = if has_forces { forces[k][3].into() } else { 0.0 };
            frame.species[id] = position.species() as u32;
            (frame.positions[id], frame.images[id], frame.forces[id]) = (point.into(), image, finite(force));
            frame.velocities[id] = match &solver.minimizer {
                Some(minimizer) => minimizer.velocities[id],
                None if position.is_frozen() => [0.0; 3],
                None => finite(on_step(stored.value.into(), acceleration, &solver.progress.pending)),
            };
        }
    })?;
    Ok(frame)
}
