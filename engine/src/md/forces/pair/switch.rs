//! Switching functions, which take a pair potential and its force smoothly to zero at the cutoff.

use meniscus_kernels::layout::SwitchParams;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SwitchKind {
    /// The energy is multiplied by a polynomial of degree five in r, as in OpenMM and in GROMACS's
    /// `potential-switch`.
    Potential,
    /// A cubic in r is added to the force of each inverse power, as in GROMACS's `force-switch`.
    Force,
    /// The energy is multiplied by a cubic in r², as in LAMMPS's `lj/charmm`.
    CharmmPotential,
    /// The force switch of Steinbach and Brooks (1994, J. Comput. Chem. 15, 667), as in `lj/charmmfsw`.
    CharmmForce,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Switch {
    pub kind: SwitchKind,
    /// The distance from which on it acts. It is less than the cutoff.
    pub start: f64,
}

impl Switch {
    /// For a switched potential: the factor on the energy, and its derivative.
    pub(super) fn factor(self, r: f64, cutoff: f64) -> [f64; 2] {
        if r <= self.start {
            [1.0, 0.0]
        } else if self.kind == SwitchKind::CharmmPotential {
            let width = cutoff * cutoff - self.start * self.start;
            let x = (r * r - self.start * self.start) / width;
            [1.0 - x * x * (3.0 - 2.0 * x), -12.0 * x * (1.0 - x) * r / width]
        } else {
            let width = cutoff - self.start;
            let x = (r - self.start) / width;
            [1.0 - x.powi(3) * (10.0 - 15.0 * x + 6.0 * x * x), -30.0 * (x * (1.0 - x)).powi(2) / width]
        }
    }

    /// The factors of t² and t³, with t = r − `start`, that bring 1/rᵖ⁺¹ and its slope to zero at the cutoff.
    fn cubic(self, p: f64, cutoff: f64) -> [f64; 2] {
        let width = cutoff - self.start;
        let scale = cutoff.powf(p + 2.0) * width * width;
        [
            -((p + 4.0) * cutoff - (p + 1.0) * self.start) / scale,
            ((p + 3.0) * cutoff - (p + 1.0) * self.start) / (scale * width),
        ]
    }

    /// For a switched force: what takes the place of the energy 1/rᵖ, and its derivative.
    pub(super) fn of_power(self, p: f64, r: f64, cutoff: f64) -> [f64; 2] {
        if self.kind == SwitchKind::CharmmForce {
            let [root, at_start, at_cutoff] = [r, self.start, cutoff].map(|r| r.powf(-p / 2.0));
            if r <= self.start {
                return [root * root - at_start * at_cutoff, -p * root * root / r];
            }
            let scale = at_start / (at_start - at_cutoff);
            return [scale * (root - at_cutoff).powi(2), -p * scale * (root - at_cutoff) * root / r];
        }
        let [square, cube] = self.cubic(p, cutoff);
        let past = |r: f64| (r - self.start).max(0.0);
        let energy = |r: f64| r.powf(-p) - p * past(r).powi(3) * (square / 3.0 + cube / 4.0 * past(r));
        [energy(r) - energy(cutoff), -p * (r.powf(-p - 1.0) + past(r).powi(2) * (square + cube * past(r)))]
    }

    /// The parameters for the back ends' analytic Lennard-Jones, in units of the cutoff. The CHARMM
    /// switches have none, and are tabulated.
    pub(in crate::md) fn to_params(self, cutoff: f64) -> Option<SwitchParams> {
        let scaled = Self { start: self.start / cutoff, ..self };
        let plain = SwitchParams { start: scaled.start as f32, ..SwitchParams::default() };
        let [repulsion, attraction] = [12.0, 6.0].map(|p| scaled.cubic(p, 1.0).map(|factor| factor as f32));
        match self.kind {
            SwitchKind::Potential => {
                Some(SwitchParams { inverse_width: (1.0 - scaled.start).recip() as f32, ..plain })
            }
            SwitchKind::Force => Some(SwitchParams { repulsion, attraction, ..plain }),
            SwitchKind::CharmmPotential | SwitchKind::CharmmForce => None,
        }
    }
}
