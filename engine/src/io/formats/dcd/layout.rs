//! The indices of the words in the control record of a DCD file.

pub(super) const FRAMES: usize = 0;
pub(super) const FIRST_STEP: usize = 1;
pub(super) const INTERVAL: usize = 2;
pub(super) const LAST_STEP: usize = 3;
pub(super) const FIXED_ATOMS: usize = 8;
pub(super) const TIME_STEP: usize = 9;
pub(super) const HAS_CELL: usize = 10;
pub(super) const HAS_FOURTH_DIMENSION: usize = 11;
/// CHARMM's version. Zero means X-PLOR's dialect, which has a time step of 8 bytes and neither `HAS_CELL` nor
/// `HAS_FOURTH_DIMENSION`.
pub(super) const VERSION: usize = 19;
