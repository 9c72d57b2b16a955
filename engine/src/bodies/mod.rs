//! Rigid solids: their shapes, poses and prescribed motions, and the dynamics and collisions of free bodies.
//!
//! All of it runs on the host, in SI units. A solver supplies the forces on the bodies.

pub(crate) mod contact;
pub(crate) mod motion;
pub(crate) mod rigid_body;
pub(crate) mod shape;
pub(crate) mod solid;
