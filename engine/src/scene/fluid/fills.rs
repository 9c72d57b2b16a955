//! Reads a fluid scene's `[[fill]]`.

use std::sync::Arc;

use super::floods::{self, Flood};
use crate::base::formula::Formula;
use crate::base::text::{counted, quoted};
use crate::base::units::{Quantity, QuantityKind};
use crate::scene::reader::{Entry, Sign};
use crate::scene::regions;
use crate::space::{AXES, Domain, Region};
use crate::sph::model::{FluidFill, ScalarField};

/// `domain` is `None` if the box is invalid.
pub(super) fn read(entry: &Entry, domain: Option<&Domain>) -> Option<(FluidFill, Option<Flood>)> {
    let section = entry.section(&["region", "flood", "velocity", "pressure", "dye"])?;
    let dimensions = entry.reader.dimensions.get();
    let region = section.optional("region", regions::read);
    let flood = section.optional("flood", |entry| floods::read(entry, domain?));
    let velocity = section.optional("velocity", |entry| {
        match entry.map_items(3, |component| read_field(component, QuantityKind::VELOCITY))? {
            fields if fields.len() == dimensions => Some(fields),
            fields => entry.reject(
                format!(
                    "`velocity` has {}, but the box has {dimensions} dimensions",
                    counted(fields.len() as u64, "component")
                ),
                format!("give {dimensions} components"),
            ),
        }
    });
    let [pressure, dye] = [("pressure", QuantityKind::PRESSURE), ("dye", QuantityKind::NUMBER)]
        .map(|(name, kind)| section.optional(name, |entry| read_field(entry, kind)));
    let velocity = velocity?.unwrap_or_default();
    let zero = || ScalarField::Uniform(0.0);
    let fill = FluidFill {
        key: section.key,
        region: region?.unwrap_or(Region::EVERYWHERE),
        velocity: std::array::from_fn(|axis| velocity.get(axis).cloned().unwrap_or_else(zero)),
        pressure: pressure?.unwrap_or_else(zero),
        dye: dye?.unwrap_or_else(zero),
    };
    Some((fill, flood?))
}

/// Reads an initial field: a constant, or a formula in x, y and z.
fn read_field(entry: &Entry, kind: QuantityKind) -> Option<ScalarField> {
    let Some(text) = entry.as_text().filter(|text| Quantity::parse(text).is_err()) else {
        return entry.quantity(kind, Sign::Any).map(ScalarField::Uniform);
    };
    let formula = entry.ok_or_reject(Formula::parse(text))?;
    let axis = |name: &String| {
        let unknown = || {
            entry.reject(
                format!("the formula uses {}, which has no value", quoted(name)),
                "it may use x, y and z, in meters",
            )
        };
        AXES.iter().position(|axis| axis == name).or_else(unknown)
    };
    let axes = formula.parameters.iter().map(axis).collect::<Option<_>>()?;
    Some(ScalarField::Formula(Arc::new(formula), axes))
}
