//! Holonomic constraints: SETTLE for water, SHAKE for bonds to one central atom, and rigid linear molecules.
//! `integrate/rattle/mod.rs` applies them in each step. Virtual sites are here too, since their positions are
//! constrained.

pub(crate) mod cluster;
pub(crate) mod host;
pub(crate) mod linear;
pub(crate) mod virtual_sites;
