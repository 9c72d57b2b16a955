//! Reads a fluid scene's `[[fill]]`.

use std::sync::Arc;

use crate::formula::Formula;
use crate::scene::reader::{Entry, Sign};
use crate::scene::regions;
use crate::space::{AXES, Region};
use crate::sph::model::{Field, Fill};
use crate::units::{Kind, Quantity};
use crate::words::{counted, quoted};

pub(super) fn read(entry: &Entry) -> Option<Fill> {
    let (section, dimensions) =
        (entry.section(&["region", "velocity", "pressure", "dye"])?, entry.reader.dimensions.get());
    let region = section.optional("region", regions::read);
    let velocity = section.optional("velocity", |entry| {
        match entry.each(3, |component| read_field(component, Kind::VELOCITY))? {
            fields if fields.len() == dimensions => Some(fields),
            fields => entry.wrong(
                format!(
                    "`velocity` has {}, and the box has {dimensions} dimensions",
                    counted(fields.len() as u64, "component")
                ),
                format!("give {dimensions}"),
            ),
        }
    });
    let [pressure, dye] = [("pressure", Kind::PRESSURE), ("dye", Kind::NUMBER)]
        .map(|(name, kind)| section.optional(name, |entry| read_field(entry, kind)));
    let (velocity, zero) = (velocity?.unwrap_or_default(), || Field::Uniform(0.0));
    Some(Fill {
        key: section.key,
        region: region?.unwrap_or(Region::EVERYWHERE),
        velocity: std::array::from_fn(|axis| velocity.get(axis).cloned().unwrap_or_else(zero)),
        pressure: pressure?.unwrap_or_else(zero),
        dye: dye?.unwrap_or_else(zero),
    })
}

/// A quantity, or a formula in x, y and z.
fn read_field(entry: &Entry, kind: Kind) -> Option<Field> {
    let Some(text) = entry.as_text().filter(|text| Quantity::parse(text).is_err()) else {
        return entry.quantity(kind, Sign::Any).map(Field::Uniform);
    };
    let formula = entry.accept(Formula::parse(text))?;
    let axis = |name: &String| {
        let unknown = || {
            entry.wrong(
                format!("the formula uses {}, which has no value", quoted(name)),
                "it may use x, y and z, in metres",
            )
        };
        AXES.iter().position(|axis| axis == name).or_else(unknown)
    };
    let axes = formula.parameters.iter().map(axis).collect::<Option<_>>()?;
    Some(Field::Formula(Arc::new(formula), axes))
}
