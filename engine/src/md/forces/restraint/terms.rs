//! The restraints and the electric field on the CPU. They cost little beside the pair forces, and run on one
//! thread.

use glam::{DVec3, I64Vec3, Mat3, Vec3, Vec4};
use meniscus_kernels::layout::{
    ElectricFieldParams, EnergyTerm, GroupAtom, RestrainedAtom, RestraintAtoms, RestraintParams,
};

use crate::md::forces::term::{CpuForceTerm, TermInputs, TermOutputs};
use crate::md::reductions::add_outer_product;

pub(crate) struct CpuRestraint(pub RestraintParams);

pub(crate) struct CpuElectricField(pub ElectricFieldParams);

fn add_force(outputs: &mut TermOutputs, index: usize, force: DVec3) {
    let sum = &mut outputs.forces.column[index];
    *sum = (Vec4::from(*sum) + force.as_vec3().extend(0.0)).into();
}

/// Books a spring's energy, and the virial of its `force` at `arm`.
fn report(outputs: &mut TermOutputs, energy: f64, arm: DVec3, force: DVec3) {
    let totals = &mut outputs.total.totals;
    totals.interaction_energy += energy;
    totals.energies[EnergyTerm::Restraint as usize] += energy;
    add_outer_product(&mut totals.virial, arm, force);
}

impl CpuRestraint {
    fn restrain_positions(&self, atoms: &[RestrainedAtom], inputs: &TermInputs, outputs: &mut TermOutputs) {
        let k = inputs.integrator.restraints[self.0.number as usize].k;
        let coordinates = &inputs.coordinates;
        let to_fixed = Mat3::from_cols_array_2d(&coordinates.cell_grid.to_fixed);
        for atom in atoms.iter().take_while(|_| k != 0.0) {
            let index = inputs.lookup.index_of(atom.id);
            let offset = Vec3::from(atom.offset);
            let fixed = (coordinates.unwrapped_position(index) - I64Vec3::from(atom.anchor)).as_dvec3()
                - (to_fixed * offset).as_dvec3();
            let displacement =
                coordinates.to_length(coordinates.minimum_image(fixed)) * f64::from(inputs.cutoff);
            let force = displacement * Vec3::from(atom.weights).as_dvec3() * -k;
            add_force(outputs, index, force);
            // A barostat scales the anchor and not the offset, so the arm is from the anchor.
            report(outputs, -force.dot(displacement) / 2.0, displacement + offset.as_dvec3(), force);
        }
    }

    fn restrain_distance(
        &self,
        atoms: &[GroupAtom],
        axis: u32,
        inputs: &TermInputs,
        outputs: &mut TermOutputs,
    ) {
        let number = self.0.number as usize;
        let setting = inputs.integrator.restraints[number];
        let coordinates = &inputs.coordinates;
        let weighted = |atom: &GroupAtom| {
            (coordinates.unwrapped_position(inputs.lookup.index_of(atom.id)) + I64Vec3::from(atom.shift))
                .as_dvec3()
                * atom.weight
        };
        let apart = coordinates.to_length(coordinates.minimum_image(atoms.iter().map(weighted).sum()))
            * f64::from(inputs.cutoff);
        let direction = DVec3::AXES.get(axis as usize).copied().unwrap_or_else(|| apart.normalize_or_zero());
        let distance = apart.dot(direction);
        let stretch = distance - setting.length_at(inputs.step);
        let force = direction * (-setting.k * stretch);
        atoms
            .iter()
            .for_each(|atom| add_force(outputs, inputs.lookup.index_of(atom.id), force * atom.weight));
        report(outputs, setting.k / 2.0 * stretch * stretch, apart, force);
        outputs.total.totals.restraint_distances[number] = distance;
        // The change of the spring's energy when its rest length moves on and the atoms stand still.
        outputs.total.work[number] =
            setting.k * setting.change_per_step * (setting.change_per_step / 2.0 - stretch);
    }
}

impl CpuForceTerm for CpuRestraint {
    fn add_forces(&mut self, inputs: &TermInputs, outputs: &mut TermOutputs) {
        match self.0.atoms {
            RestraintAtoms::Position(ref atoms) => self.restrain_positions(atoms, inputs, outputs),
            RestraintAtoms::Distance { ref atoms, axis } => {
                self.restrain_distance(atoms, axis, inputs, outputs)
            }
        }
        outputs.timer.end_phase("restraints");
    }
}

impl CpuForceTerm for CpuElectricField {
    fn add_forces(&mut self, inputs: &TermInputs, outputs: &mut TermOutputs) {
        let field = DVec3::from(self.0.field);
        let coordinates = &inputs.coordinates;
        for index in
            (0..coordinates.positions.len()).filter(|&index| !coordinates.positions[index].is_frozen())
        {
            let [charge, dipole_charge] = self.0.charges[inputs.lookup.template_index(index)];
            add_force(outputs, index, field * charge);
            if inputs.is_measured {
                let position = coordinates.to_length(coordinates.unwrapped_position(index).as_dvec3())
                    * f64::from(inputs.cutoff);
                outputs.total.totals.external_energy -= charge * field.dot(position);
                add_outer_product(&mut outputs.total.totals.virial, position * dipole_charge, field);
            }
        }
        outputs.timer.end_phase("restraints");
    }
}
