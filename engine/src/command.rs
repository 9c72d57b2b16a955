//! What can be done to a simulation while it runs.

/// A use of the one tool that a program holds. Taking up a tool puts the last one down.
///
/// Points and radii are in metres; in two dimensions a point's third number is ignored. A tool moves
/// no faster than 0.3 of the speed of sound, so it may lag behind a sudden [`Command::MoveTo`].
/// The work that it does on the fluid is the column `work`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Command {
    /// Takes hold of the fluid within a ball, which then follows the tool.
    Grab { point: [f64; 3], radius: f64 },
    /// Drives the fluid out of a ball.
    Push { point: [f64; 3], radius: f64 },
    /// Turns the fluid within a ball about the vertical, and drags it along.
    Stir { point: [f64; 3], radius: f64 },
    /// Pours dyed fluid downwards from a disc.
    Pour { point: [f64; 3], radius: f64 },
    /// Sends the tool towards a point.
    MoveTo { point: [f64; 3] },
    /// Puts the tool down.
    Release,
}
