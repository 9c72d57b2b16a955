//! TODO

pub(crate) mod bonded;
pub(crate) mod compile;
pub(crate) mod electrostatics;
pub(crate) mod external;
pub(crate) mod pair;
pub(crate) mod pme;
