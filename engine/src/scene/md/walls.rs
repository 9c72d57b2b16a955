//! Reads `[wall]`: the 9-3 potential between each species and each wall of the box.
//!
//! A parameter comes from the side's own table, such as `[wall.z_min]`, or else from `[wall]`.
//! σ and ε default to those of the species.

use super::species::{SpeciesDecl, read_parameter};
use crate::base::text::quoted;
use crate::base::units::QuantityKind;
use crate::md::model::WallPotential;
use crate::scene::reader::{Section, Sign};
use crate::space::{Domain, SIDES};

const KEYS: [&str; 4] = ["sigma", "epsilon", "attraction", "cutoff"];

/// The contents of `[wall]`, before the species supply the defaults.
pub(super) struct WallInput<'a> {
    all: Section<'a>,
    /// In the order of [`SIDES`].
    sides: [Section<'a>; 6],
    is_wall: [bool; 6],
    has_bonds: bool,
}

impl<'a> WallInput<'a> {
    pub(super) fn read(root: &Section<'a>, domain: &Domain, has_bonds: bool) -> Self {
        let all = root.section("wall", &[&KEYS[..], &SIDES[..2 * domain.dimensions]].concat());
        let sides = SIDES.map(|side| all.section(side, &KEYS));
        let is_wall: [bool; 6] = std::array::from_fn(|side| domain.is_wall(side));
        for side in (0..6).filter(|&side| !is_wall[side]) {
            all.forbid(&[SIDES[side]], "where the box has no wall");
        }
        if !is_wall.contains(&true) {
            root.forbid(&["wall"], "unless `box.boundary` makes a side a wall");
        }
        Self { all, sides, is_wall, has_bonds }
    }

    /// The potential between a species and each side of the box, in the order of [`SIDES`].
    pub(super) fn potentials(&self, decl: &SpeciesDecl) -> Option<[WallPotential; 6]> {
        let walls = self.sides.iter().zip(self.is_wall).map(|(side, is_wall)| {
            let inherits_zero = |name| {
                decl.given_parameter(name) == Some(Some(0.0))
                    && side.get(name).or(self.all.get(name)).is_none()
            };
            // An atom without Lennard-Jones parameters, such as water's hydrogen, is confined by its bonds.
            let is_exempt = self.has_bonds && (inherits_zero("sigma") || inherits_zero("epsilon"));
            if is_wall && !is_exempt {
                read_wall(decl, [side, &self.all])
            } else {
                Some(WallPotential::default())
            }
        });
        walls.collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

/// Reads the 9-3 potential between a species and one wall. `tables` are that wall's own, then `[wall]`.
fn read_wall(decl: &SpeciesDecl, tables: [&Section; 2]) -> Option<WallPotential> {
    let given = |name: &str| tables.iter().find_map(|table| table.get(name));
    let parameter = |name: &str| {
        given(name)
            .map_or_else(|| decl.require_parameter(name, "[wall]"), |entry| read_parameter(name, &entry))
    };
    let sigma = parameter("sigma");
    let epsilon = parameter("epsilon");
    let attraction = given("attraction")
        .map_or(Some(1.0), |entry| entry.quantity(QuantityKind::NUMBER, Sign::NotNegative));
    let cutoff = given("cutoff").map_or(sigma.map(|sigma| 2.5 * sigma), |entry| entry.length());
    if epsilon? == 0.0 || sigma? == 0.0 {
        let key = given("epsilon").map_or(decl.section.key.join("epsilon"), |entry| entry.key);
        let message =
            format!("a wall with an `epsilon` or a `sigma` of zero cannot confine {}", quoted(&decl.name));
        return decl.section.reader.report(key.diagnostic(
            message,
            "give positive values in [wall], and `attraction = 0` if it should only repel",
        ));
    }
    Some(WallPotential { sigma: sigma?, epsilon: epsilon?, attraction: attraction?, cutoff: cutoff? })
}
