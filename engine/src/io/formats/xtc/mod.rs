//! XTC, the compressed trajectory format of GROMACS, in nm and ps.

mod layout;
mod read;
mod write;

pub(super) use read::XtcIndex;
pub(super) use write::write;
