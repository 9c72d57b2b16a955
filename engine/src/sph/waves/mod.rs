//! Wavemakers: linear wave theory, the stroke that makes a given sea, and the absorption of waves that come back.

pub(crate) mod absorption;
pub(crate) mod sea;
pub(crate) mod theory;
