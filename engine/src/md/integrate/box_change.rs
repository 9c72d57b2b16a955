//! Changes the shape of the box, for a barostat, a deformation or a relaxation.

use glam::{DMat3, DVec3};

use crate::api::solver::Halt;
use crate::md::model::MdModel;
use crate::md::observables::pressure_tensor;
use crate::md::system::MdSystem;
use crate::space::{AXES, Domain, MAX_EXTENT};

/// The strain by which the response of the pressure is measured.
const PROBE_STRAIN: f64 = 1e-3;
/// The most that an edge may be longer than the box's width across it, as in a scene.
pub(in crate::md) const MAX_SKEW: f64 = 20.0;

/// Applies the deformation `gradient` to the box and the positions, and multiplies the stored velocities by
/// `velocity_scale`. `cause` names what does it, for a message. A box that is refused leaves the run unchanged.
pub(in crate::md) fn deform_box(
    system: &mut MdSystem,
    gradient: DMat3,
    velocity_scale: DVec3,
    cause: &str,
) -> Result<(), Halt> {
    let domain = system.model.domain.with_cell(gradient * system.model.domain.cell);
    (0..3)
        .filter(|&axis| domain.is_periodic(axis))
        .try_for_each(|axis| check_width(&system.model, &domain, axis, cause))?;
    system.deform_box(domain, gradient, velocity_scale)?;
    if system.grids_suit_box() {
        return Ok(());
    }
    // With charges, the box changes only if it is fully periodic, so there is no slab.
    let slab_thickness = 0.0;
    if !system.pme_grid_within_limits(slab_thickness) {
        return Err(Halt::Explained {
            cause: format!("{cause} has expanded the box beyond what the PME grid can cover"),
            help: "a gas, or a liquid that has cavitated, needs a higher pressure",
        });
    }
    system.regrid(slab_thickness)
}

fn check_width(model: &MdModel, domain: &Domain, axis: usize, cause: &str) -> Result<(), Halt> {
    let width = domain.width(axis);
    let is_strained = model.stages.iter().any(|stage| stage.mechanics.strains_box());
    let (fault, help) = match () {
        () if width < 2.0 * model.cutoff && is_strained => {
            ("less than twice the cutoff", "use a larger box, or less strain")
        }
        () if width < 2.0 * model.cutoff => {
            ("less than twice the cutoff", "use more particles, a shorter cutoff or a lower pressure")
        }
        () if width * MAX_SKEW < domain.cell.col(axis).length() => {
            ("a twentieth of that edge", "use less shear")
        }
        () if width < MAX_EXTENT * model.cutoff => return Ok(()),
        () => ("without end", "a gas, or a liquid that has cavitated, needs a pressure above zero"),
    };
    let width = model.units.format_length(width);
    Err(Halt::Explained {
        cause: format!("{cause} is taking the box's width across {} to {width}, {fault}", AXES[axis]),
        help,
    })
}

/// The diagonal of the pressure without its kinetic part.
pub(in crate::md) fn static_pressures(system: &mut MdSystem) -> Result<DVec3, Halt> {
    let mut totals = system.measure()?.totals;
    (totals.kinetic_tensor, totals.momentum) = Default::default();
    Ok(DVec3::from_slice(&pressure_tensor(system, &totals)))
}

/// How much the mean pressure along the chosen axes falls for a unit of strain along each of them, with every atom
/// held in its place. `before` is the present [`static_pressures`], and `axes` has a 1 for each chosen axis.
pub(in crate::md) fn pressure_response(
    system: &mut MdSystem,
    before: DVec3,
    axes: DVec3,
) -> Result<f64, Halt> {
    let domain = system.model.domain.clone();
    let stretch = DMat3::from_diagonal(1.0 + PROBE_STRAIN * axes);
    system.deform_box(domain.with_cell(stretch * domain.cell), stretch, DVec3::ONE)?;
    let after = static_pressures(system);
    system.deform_box(domain, stretch.inverse(), DVec3::ONE)?;
    Ok((before - after?).dot(axes) / axes.element_sum() / PROBE_STRAIN)
}
