//! The bonded terms: their styles, their arrays for the back ends, and their pass on the CPU.

pub(super) mod arrays;
pub(crate) mod cmap;
pub(crate) mod formulas;
pub(crate) mod styles;
pub(crate) mod term;
