//! TODO

pub(crate) mod contact;
pub(crate) mod motion;
pub(crate) mod rigid_body;
