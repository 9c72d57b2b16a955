//! Commands: the tools and the changes of constants that act on a running simulation.

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use crate::base::text::significant;

/// The shape of a body that [`Command::Drop`] adds. In two dimensions a cylinder is an oblong.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BodyShape {
    /// A cube.
    Box,
    /// A ball.
    Sphere,
    /// A short log.
    Cylinder,
}

impl BodyShape {
    /// As a script spells them.
    #[doc(hidden)]
    pub const NAMES: [(&str, Self); 3] =
        [("box", Self::Box), ("sphere", Self::Sphere), ("cylinder", Self::Cylinder)];
}

/// An action of an interactive tool, or a change of a physical constant. One tool is active at a time, so
/// starting a tool releases the previous one.
///
/// Numbers are in the units of `thermo.csv`; in two dimensions a vector's third component is ignored.
/// A tool has a top speed (in a fluid, 0.3 of the speed of sound), so it may lag behind a sudden
/// [`Command::MoveTo`].
/// The work that it does on a fluid is the column `work`.
///
/// ```
/// # use meniscus_engine::*;
/// let mut simulation = Simulation::new(&Scene::builtin("pool")?, &Options::default())?;
/// simulation.apply(Command::Grab { point: [0.3, 0.4, 0.2], radius: 0.1 })?;
/// simulation.apply(Command::MoveTo { point: [0.3, 0.4, 0.4] })?;
/// simulation.advance(20)?;
/// simulation.apply(Command::Release)?;
/// assert!(simulation.measure()?.column("work") > Some(0.0));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Command {
    /// Grabs the fluid or the atoms within a sphere, which then follow the tool.
    Grab {
        /// The center of the sphere.
        point: [f64; 3],
        /// The radius of the sphere.
        radius: f64,
    },
    /// Pushes the fluid out of a sphere.
    Push {
        /// The center of the sphere.
        point: [f64; 3],
        /// The radius of the sphere.
        radius: f64,
    },
    /// Rotates the fluid within a sphere about the vertical, and drags it along.
    Stir {
        /// The center of the sphere.
        point: [f64; 3],
        /// The radius of the sphere.
        radius: f64,
    },
    /// Pours dyed fluid downwards from a disc.
    Pour {
        /// The center of the disc.
        point: [f64; 3],
        /// The radius of the disc.
        radius: f64,
    },
    /// Grabs the free body, the rope or the cloth that is nearest to a point.
    Carry {
        /// A point in or near it.
        point: [f64; 3],
    },
    /// Adds a free body, at rest. If the fluid or a solid is in the way, it starts higher up.
    Drop {
        /// What the body is.
        shape: BodyShape,
        /// Its center.
        point: [f64; 3],
        /// Of a sphere that it fits into: from 1.5 spacings to a third of the box's narrowest width.
        radius: f64,
        /// Its density over the fluid's, from 0.05 to 25.
        relative_density: f64,
    },
    /// Heats or cools the atoms within a sphere toward a temperature.
    Heat {
        /// The center of the sphere.
        point: [f64; 3],
        /// The radius of the sphere.
        radius: f64,
        /// The temperature to approach.
        temperature: f64,
    },
    /// Moves the active tool toward a point.
    MoveTo {
        /// The new target of the tool.
        point: [f64; 3],
    },
    /// Releases the active tool.
    Release,
    /// Sets the acceleration of gravity. A fluid keeps its speed of sound.
    Gravity([f64; 3]),
    /// Sets a fluid's dynamic viscosity.
    Viscosity(f64),
    /// Sets a fluid's surface tension.
    SurfaceTension(f64),
    /// Holds the atoms at a temperature from this step on. A stage with a Langevin thermostat keeps it; any
    /// other gets a Bussi thermostat.
    Temperature(f64),
}

impl Command {
    /// Why the command does not apply to a fluid scene (or to a molecular one), if it does not.
    pub(crate) fn why_unsupported(&self, is_fluid: bool) -> Option<&'static str> {
        match self {
            Self::Grab { .. } | Self::MoveTo { .. } | Self::Release | Self::Gravity(_) => None,
            Self::Heat { .. } | Self::Temperature(_) => is_fluid.then_some("a fluid has no temperature"),
            _ => (!is_fluid).then_some("this acts on fluids, and this is a molecular scene"),
        }
    }

    /// The command's vector, radius and scalar value, where it has them.
    fn parts(&mut self) -> (Option<&mut [f64; 3]>, Option<&mut f64>, Option<&mut f64>) {
        match self {
            Self::Grab { point, radius }
            | Self::Push { point, radius }
            | Self::Stir { point, radius }
            | Self::Pour { point, radius }
            | Self::Drop { point, radius, .. } => (Some(point), Some(radius), None),
            Self::Heat { point, radius, temperature } => (Some(point), Some(radius), Some(temperature)),
            Self::Carry { point } | Self::MoveTo { point } | Self::Gravity(point) => {
                (Some(point), None, None)
            }
            Self::Viscosity(value) | Self::SurfaceTension(value) | Self::Temperature(value) => {
                (None, None, Some(value))
            }
            Self::Release => (None, None, None),
        }
    }

    /// The point to which the command moves the tool, if any.
    pub(crate) fn point(mut self) -> Option<[f64; 3]> {
        let is_position = !matches!(self, Self::Gravity(_));
        self.parts().0.filter(|_| is_position).copied()
    }

    pub(crate) fn check(mut self, is_fluid: bool) -> Result<()> {
        let why_unsupported = self.why_unsupported(is_fluid);
        if matches!(self, Self::Drop { relative_density, .. } if !(0.05..=25.0).contains(&relative_density)) {
            return Err(Error::input("a dropped body's relative density must be from 0.05 to 25"));
        }
        let is_sane = |number: &f64| number.abs() < 1e12;
        let flaw = match self.parts() {
            (Some(vector), ..) if !vector.iter().all(is_sane) => Some("a command needs a finite point"),
            (_, Some(radius), _) if !(*radius > 0.0 && is_sane(radius)) => {
                Some("a tool needs a positive radius")
            }
            (.., Some(value)) if !(*value >= 0.0 && is_sane(value)) => {
                Some("a viscosity, a tension or a temperature must be finite, and not negative")
            }
            _ => None,
        };
        why_unsupported.or(flaw).map_or(Ok(()), |why| Err(Error::input(why)))
    }

    pub(crate) fn rounded(mut self, digits: usize) -> Self {
        if let Self::Drop { relative_density, .. } = &mut self {
            *relative_density = significant(*relative_density, digits).parse().unwrap_or(*relative_density);
        }
        let (vector, radius, value) = self.parts();
        for number in vector.into_iter().flatten().chain(radius).chain(value) {
            *number = significant(*number, digits).parse().unwrap_or(*number);
        }
        self
    }
}
