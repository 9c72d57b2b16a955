//! The XML that OpenMM's `XmlSerializer` writes for a `System` and for a `State`. Lengths are in nm, times in
//! ps and energies in kJ/mol.

mod bonded;
mod nonbonded;
mod state;
mod system;
mod xml;

pub(super) use state::read as read_state;
pub(super) use system::read as read_system;
