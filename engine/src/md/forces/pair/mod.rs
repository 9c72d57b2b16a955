//! Pair potentials: their formulas in double precision, their spline tables, and their loops over the
//! neighbor lists on the CPU, which include real-space Coulomb.

pub(crate) mod cluster;
pub(crate) mod curve;
pub(crate) mod lists;
pub(crate) mod potential;
pub(crate) mod simd;
pub(crate) mod switch;
pub(crate) mod table;
