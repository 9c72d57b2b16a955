//! GROMACS's function types, and the bonded styles that their parameters give.

use std::f64::consts::PI;

use super::preprocessor::Line;
use crate::base::diagnostic::Diagnostic;
use crate::md::topology::{BondedKind, BondedStyle, CosineTerm};

/// The sections of bonded terms whose parameters may come from a table of types.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum TermSection {
    Bonds,
    Constraints,
    Angles,
    Dihedrals,
}

impl TermSection {
    pub(super) fn atom_count(self) -> usize {
        match self {
            Self::Bonds | Self::Constraints => 2,
            Self::Angles => 3,
            Self::Dihedrals => 4,
        }
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Bonds => "bond",
            Self::Constraints => "constraint",
            Self::Angles => "angle",
            Self::Dihedrals => "dihedral",
        }
    }

    /// How many parameters a function type has, or an error that names it if it is not supported.
    pub(super) fn parameter_count(self, function: u32, line: &Line) -> Result<usize, Diagnostic> {
        let name = match (self, function) {
            (Self::Bonds, 5) => return Ok(0),
            (Self::Constraints, 1 | 2) => return Ok(1),
            (Self::Bonds, 1 | 6) | (Self::Angles, 1) | (Self::Dihedrals, 2) => return Ok(2),
            (Self::Dihedrals, 1 | 4 | 9) => return Ok(3),
            (Self::Angles | Self::Dihedrals, 5) => return Ok(4),
            (Self::Dihedrals, 3) => return Ok(6),
            (Self::Bonds | Self::Angles, 2) => " (GROMOS-96)",
            (Self::Bonds, 3) => " (Morse)",
            (Self::Bonds, 4) => " (cubic)",
            (Self::Bonds, 7) => " (FENE)",
            (Self::Bonds, 8 | 9) | (Self::Angles | Self::Dihedrals, 8) => " (tabulated)",
            (Self::Bonds, 10) => " (restraint potential)",
            (Self::Angles, 3 | 4) => " (cross term)",
            (Self::Angles, 6) => " (quartic)",
            (Self::Angles, 9) => " (linear)",
            (Self::Angles | Self::Dihedrals, 10) => " (restricted)",
            (Self::Dihedrals, 11) => " (combined bending and torsion)",
            _ => "",
        };
        let supported = match self {
            Self::Bonds => "1, 5 and 6",
            Self::Constraints => "1 and 2",
            Self::Angles => "1 and 5",
            Self::Dihedrals => "1, 2, 3, 4, 5 and 9",
        };
        Err(line.error(
            format!("the {} function type {function}{name} is not supported", self.noun()),
            format!(
                "the supported ones are {supported}, which cover the AMBER, CHARMM and OPLS force fields"
            ),
        ))
    }

    /// The term that these parameters give, or `None` if it has no effect. There are as many as
    /// [`Self::parameter_count`] says.
    pub(super) fn style(self, function: u32, parameters: &[f64]) -> Option<(BondedKind, BondedStyle)> {
        Some(match (self, parameters) {
            (Self::Bonds, &[length, k]) => (BondedKind::Bond, BondedStyle::HarmonicBond { k, length }),
            (Self::Bonds, _) => (BondedKind::Bond, BondedStyle::HarmonicBond { k: 0.0, length: 0.0 }),
            (Self::Constraints, &[length]) => (BondedKind::Bond, BondedStyle::BondConstraint { length }),
            (Self::Angles, &[degrees, k] | &[degrees, k, _, 0.0]) => {
                (BondedKind::Angle, BondedStyle::HarmonicAngle { k, angle: degrees.to_radians() })
            }
            (Self::Angles, &[degrees, k, length, spring_k]) => (
                BondedKind::Angle,
                BondedStyle::CharmmAngle { k, angle: degrees.to_radians(), spring_k, length },
            ),
            (_, &[_, 0.0] | &[_, 0.0, _] | &[0.0, 0.0, 0.0, 0.0, 0.0, 0.0]) => return None,
            (_, &[degrees, k]) => (
                BondedKind::Improper,
                BondedStyle::HarmonicImproper { k, angle: degrees.to_radians(), is_unsigned: false },
            ),
            (_, &[degrees, k, n]) => {
                let cosine = vec![CosineTerm { k, n: n.round(), phase: degrees.to_radians() }];
                if function == 4 {
                    (BondedKind::Improper, BondedStyle::PeriodicImproper(cosine))
                } else {
                    (BondedKind::Dihedral, BondedStyle::PeriodicDihedral(cosine))
                }
            }
            (_, [_, _, _, _]) => {
                let cosines = (1..).zip(parameters).map(|(n, k)| CosineTerm {
                    k: k / 2.0,
                    n: n.into(),
                    phase: PI * f64::from(1 - n % 2),
                });
                (
                    BondedKind::Dihedral,
                    BondedStyle::PeriodicDihedral(cosines.filter(|cosine| cosine.k != 0.0).collect()),
                )
            }
            _ => (BondedKind::Dihedral, BondedStyle::RyckaertBellemans(parameters.try_into().ok()?)),
        })
    }
}
