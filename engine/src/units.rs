//! Quantities with units, and the systems that a model can be in.
//!
//! Fluids use SI. Physical models of molecules use nm, ps and g/mol, and so kJ/mol. A temperature is held as the energy kT.
//! The constants are those of the 2019 SI.

use serde::{Deserialize, Serialize};

use crate::words::{quoted, significant, suggestion};

const AVOGADRO: f64 = 6.022_140_76e23;
const BOLTZMANN: f64 = 1.380_649e-23;
const ELECTRON_VOLT: f64 = 1.602_176_634e-19;
const DALTON: f64 = 1e-3 / AVOGADRO;

/// Other units, in those of a physical model.
pub(crate) const ANGSTROM: f64 = 0.1;
pub(crate) const FEMTOSECOND: f64 = 1e-3;
pub(crate) const EV: f64 = ELECTRON_VOLT * AVOGADRO / 1e3;
pub(crate) const KILOCALORIE: f64 = 4.184;
/// e² / (4π ε₀), with the ε₀ of CODATA 2022.
pub(crate) const COULOMB: f64 = EV * ELECTRON_VOLT / (4.0 * std::f64::consts::PI * 8.854_187_818_8e-12) * 1e9;
pub(crate) const KELVIN: f64 = BOLTZMANN * AVOGADRO / 1e3;
const BAR: f64 = 1e5 * 1e-27 * AVOGADRO / 1e3;

/// Powers of length, mass and time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dimension(pub [i32; 3]);

impl Dimension {
    /// The unit that a physical model has for it, in SI.
    fn model_unit(self) -> f64 {
        let Self([length, mass, time]) = self;
        1e-9f64.powi(length) * DALTON.powi(mass) * 1e-12f64.powi(time)
    }
}

const NUMBER: Dimension = Dimension([0, 0, 0]);
const LENGTH: Dimension = Dimension([1, 0, 0]);
const MASS: Dimension = Dimension([0, 1, 0]);
const TIME: Dimension = Dimension([0, 0, 1]);
const ENERGY: Dimension = Dimension([2, 1, -2]);
const FORCE: Dimension = Dimension([1, 1, -2]);
const PRESSURE: Dimension = Dimension([-1, 1, -2]);
const VISCOSITY: Dimension = Dimension([-1, 1, -1]);

/// What a scene key measures, with the words to explain a mistake.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub dimension: Dimension,
    pub name: &'static str,
    pub usual_unit: &'static str,
}

impl Kind {
    const fn new(dimension: Dimension, name: &'static str, usual_unit: &'static str) -> Self {
        Self { dimension, name, usual_unit }
    }
    pub const NUMBER: Self = Self::new(NUMBER, "a plain number", "");
    pub const LENGTH: Self = Self::new(LENGTH, "a length", "nm");
    pub const MASS: Self = Self::new(MASS, "a mass", "g/mol");
    pub const TIME: Self = Self::new(TIME, "a time", "ps");
    pub const TIME_STEP: Self = Self::new(TIME, "a time", "fs");
    pub const ENERGY: Self = Self::new(ENERGY, "an energy", "kJ/mol");
    pub const TEMPERATURE: Self = Self::new(ENERGY, "a temperature", "K");
    pub const FORCE: Self = Self::new(FORCE, "a force", "kJ/mol/nm");
    pub const VELOCITY: Self = Self::new(Dimension([1, 0, -1]), "a velocity", "m/s");
    pub const ACCELERATION: Self = Self::new(Dimension([1, 0, -2]), "an acceleration", "m/s^2");
    pub const PRESSURE: Self = Self::new(PRESSURE, "a pressure", "bar");
    pub const COMPRESSIBILITY: Self = Self::new(Dimension([1, -1, 2]), "a compressibility", "bar^-1");
    pub const RATE: Self = Self::new(Dimension([0, 0, -1]), "a rate of turning", "rpm");
    pub const DENSITY: Self = Self::new(Dimension([-3, 1, 0]), "a density", "kg/m^3");
    pub const VISCOSITY: Self = Self::new(VISCOSITY, "a dynamic viscosity", "Pa s");
    pub const TENSION: Self = Self::new(Dimension([0, 1, -2]), "a surface tension", "N/m");
    pub const STIFFNESS: Self = Self::new(Dimension([0, 1, -2]), "an energy over a length^2", "kJ/mol/nm^2");
    pub const BENDING: Self = Self::new(ENERGY, "an energy over an angle^2", "kJ/mol/rad^2");
    pub const INVERSE_LENGTH: Self = Self::new(Dimension([-1, 0, 0]), "an inverse length", "nm^-1");
    pub const ENERGY_LENGTH: Self = Self::new(Dimension([3, 1, -2]), "an energy times a length", "eV Å");
    pub const DISPERSION: Self = Self::new(Dimension([8, 1, -2]), "an energy times a length^6", "eV Å^6");
}

/// Each with its size in SI. A mole is a number.
const UNITS: &[(&[&str], f64, Dimension)] = &[
    (&["m"], 1.0, LENGTH),
    (&["cm"], 1e-2, LENGTH),
    (&["mm"], 1e-3, LENGTH),
    (&["µm", "μm", "um"], 1e-6, LENGTH),
    (&["nm"], 1e-9, LENGTH),
    (&["Å", "\u{212b}", "A\u{30a}", "A", "angstrom", "Angstrom"], 1e-10, LENGTH),
    (&["pm"], 1e-12, LENGTH),
    (&["inch", "in"], 0.0254, LENGTH),
    (&["ft"], 0.3048, LENGTH),
    (&["bohr"], 5.291_772_105_44e-11, LENGTH),
    (&["L", "l"], 1e-3, Dimension([3, 0, 0])),
    (&["mL", "ml", "cc"], 1e-6, Dimension([3, 0, 0])),
    (&["h"], 3600.0, TIME),
    (&["min"], 60.0, TIME),
    (&["s"], 1.0, TIME),
    (&["ms"], 1e-3, TIME),
    (&["µs", "μs", "us"], 1e-6, TIME),
    (&["ns"], 1e-9, TIME),
    (&["ps"], 1e-12, TIME),
    (&["fs"], 1e-15, TIME),
    (&["kg"], 1.0, MASS),
    (&["g"], 1e-3, MASS),
    (&["u", "amu", "Da"], DALTON, MASS),
    (&["mol"], AVOGADRO, NUMBER),
    (&["1"], 1.0, NUMBER),
    (&["rad"], 1.0, NUMBER),
    (&["deg", "°"], std::f64::consts::PI / 180.0, NUMBER),
    (&["rpm"], std::f64::consts::TAU / 60.0, Dimension([0, 0, -1])),
    (&["J"], 1.0, ENERGY),
    (&["kJ"], 1e3, ENERGY),
    (&["cal"], 4.184, ENERGY),
    (&["kcal"], 4184.0, ENERGY),
    (&["eV"], ELECTRON_VOLT, ENERGY),
    (&["meV"], 1e-3 * ELECTRON_VOLT, ENERGY),
    (&["hartree"], 4.359_744_722_206e-18, ENERGY),
    (&["K", "\u{212a}"], BOLTZMANN, ENERGY),
    (&["N"], 1.0, FORCE),
    (&["mN"], 1e-3, FORCE),
    (&["nN"], 1e-9, FORCE),
    (&["pN"], 1e-12, FORCE),
    (&["Pa"], 1.0, PRESSURE),
    (&["mPa"], 1e-3, PRESSURE),
    (&["cP"], 1e-3, VISCOSITY),
    (&["kPa"], 1e3, PRESSURE),
    (&["MPa"], 1e6, PRESSURE),
    (&["GPa"], 1e9, PRESSURE),
    (&["bar"], 1e5, PRESSURE),
    (&["atm"], 101_325.0, PRESSURE),
];

/// A value in the units of a physical model.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantity {
    pub value: f64,
    pub dimension: Dimension,
}

/// What is wrong with a quantity, and what would be right.
pub(crate) type Mistake = (String, String);

/// A time from a command line: a plain number in the unit of the scene's tables, or one with its unit.
pub fn parse_time(text: &str, is_fluid: bool) -> Result<f64, String> {
    let time = match split_number(text) {
        Some((number, "" | "tau" | "τ")) => number,
        _ => match Quantity::parse(text).map_err(|(message, help)| format!("{message}; {help}"))? {
            time if time.dimension != TIME => return Err(format!("{} is not a time", quoted(text))),
            time if is_fluid => time.in_si(),
            time => time.value,
        },
    };
    if time >= 0.0 && time.is_finite() {
        Ok(time)
    } else {
        Err(format!("{} is not a time from 0 on", quoted(text)))
    }
}

/// Splits "1.5e3 nm" after its number.
pub(crate) fn split_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let longest = text.bytes().take(64).take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
    (1..=longest).rev().find_map(|end| Some((text[..end].parse().ok()?, text[end..].trim_start())))
}

impl Quantity {
    /// Reads "1.374 g/cm^3", "0.238 kcal/mol", "20 °C", "2 kJ/(mol nm²)".
    pub(crate) fn parse(text: &str) -> Result<Self, Mistake> {
        let example = || "write a number and a unit, such as \"1.2 nm\"".to_string();
        let (number, unit) = split_number(text)
            .ok_or_else(|| (format!("{} does not start with a number", quoted(text)), example()))?;
        if unit.starts_with(',') {
            return Err((
                format!("{} has a comma in its number", quoted(text)),
                "use a decimal point".into(),
            ));
        }
        if ["°C", "degC"].contains(&unit) {
            return Ok(Self { value: (number + 273.15) * KELVIN, dimension: ENERGY });
        }
        let unit = Self::unit(unit)?;
        Ok(Self { value: number * unit.value, ..unit })
    }

    /// To fourteen digits, so that "50 mm" is the very number that 0.05 is.
    pub(crate) fn in_si(self) -> f64 {
        let value = self.value * self.dimension.model_unit();
        format!("{value:.13e}").parse().unwrap_or(value)
    }

    /// One of a unit. A slash divides by the next factor or bracket only.
    pub(crate) fn unit(text: &str) -> Result<Self, Mistake> {
        let spaced =
            text.replace(['*', '·'], " ").replace('/', " / ").replace('(', " ( ").replace(')', " ) ");
        let mut total = Self { value: 1.0, dimension: NUMBER };
        let (mut sign, mut bracket) = (1, None);
        let malformed =
            || (format!("cannot read the unit {}", quoted(text)), "write it like \"kJ/mol/nm^2\"".into());
        for (count, token) in spaced.split_whitespace().enumerate() {
            match (token, bracket) {
                _ if count > 32 => return Err(malformed()),
                ("/", _) if sign == 1 => sign = -1,
                ("(", None) => bracket = Some(std::mem::replace(&mut sign, 1)),
                (")", Some(_)) => bracket = None,
                ("/" | "(" | ")", _) => return Err(malformed()),
                _ => {
                    let (name, power) = split_power(token).ok_or_else(malformed)?;
                    let power = power * std::mem::replace(&mut sign, 1) * bracket.unwrap_or(1);
                    let (size, Dimension(powers)) = look_up(name)?;
                    total.value *= size.powi(power);
                    total.dimension.0 = std::array::from_fn(|k| total.dimension.0[k] + powers[k] * power);
                }
            }
        }
        if sign != 1 || bracket.is_some() { Err(malformed()) } else { Ok(total) }
    }
}

/// "cm^3", "cm3", "cm³" and "s⁻¹".
fn split_power(token: &str) -> Option<(&str, i32)> {
    const RAISED: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹";
    let is_power = |c: char| c.is_ascii_digit() || "^-⁻".contains(c) || RAISED.contains(c);
    let Some((start, _)) = token.char_indices().skip(1).find(|&(_, c)| is_power(c)) else {
        return Some((token, 1));
    };
    let lower = |c| match RAISED.chars().position(|raised| raised == c) {
        Some(digit) => char::from(b'0' + digit as u8),
        None if c == '⁻' => '-',
        None => c,
    };
    let power: i8 =
        token[start..].trim_start_matches('^').chars().map(lower).collect::<String>().parse().ok()?;
    Some((&token[..start], power.into()))
}

fn look_up(name: &str) -> Result<(f64, Dimension), Mistake> {
    let Some(&(_, si, dimension)) = UNITS.iter().find(|(names, ..)| names.contains(&name)) else {
        let names: Vec<_> = UNITS.iter().map(|(names, ..)| names[0]).filter(|&name| name != "1").collect();
        return Err((format!("unknown unit {}", quoted(name)), suggestion(name, &names)));
    };
    Ok((si / dimension.model_unit(), dimension))
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Units {
    Reduced,
    Physical,
    Si,
}

impl Units {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Reduced => "reduced",
            Self::Physical => "physical",
            Self::Si => "SI",
        }
    }

    /// `physical` in a physical model; other numbers are never converted.
    pub(crate) fn scale(self, physical: f64) -> f64 {
        if self == Self::Physical { physical } else { 1.0 }
    }

    /// The temperature that tables show for an energy kT.
    pub(crate) fn temperature(self, energy: f64) -> f64 {
        energy / self.scale(KELVIN)
    }

    /// In bar, or in bar nm for two dimensions.
    pub(crate) fn pressure(self, energy_density: f64) -> f64 {
        energy_density / self.scale(BAR)
    }

    /// In kg/m³, or in kg nm/m³ for two dimensions.
    pub(crate) fn density(self, mass_density: f64) -> f64 {
        mass_density * self.scale(DALTON / 1e-27)
    }

    /// The unit that messages use.
    pub(crate) fn usual_unit(self, kind: Kind) -> &'static str {
        match (self, kind.dimension) {
            (Self::Si, LENGTH) => "m",
            (Self::Si, TIME) => "s",
            (Self::Si, PRESSURE) => "Pa",
            (Self::Si, Dimension([0, 0, -1])) => "rad/s",
            _ => kind.usual_unit,
        }
    }

    /// Of a state and of a trajectory.
    pub(crate) fn usual_extensions(self) -> [&'static str; 2] {
        if self == Self::Si { ["vtp", "pvd"] } else { ["xyz"; 2] }
    }

    /// A model's value as a user would write it.
    pub(crate) fn show(self, value: f64, kind: Kind) -> String {
        match Quantity::unit(kind.usual_unit) {
            Ok(unit) if self == Self::Physical && !kind.usual_unit.is_empty() => {
                format!("{} {}", significant(value / unit.value, 4), kind.usual_unit)
            }
            _ if self == Self::Si => {
                format!("{} {}", significant(value, 4), self.usual_unit(kind)).trim_end().into()
            }
            _ => significant(value, 4),
        }
    }

    pub(crate) fn length(self, value: f64) -> String {
        self.show(value, Kind::LENGTH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_convert_to_nm_ps_and_kilojoules_a_mole() {
        for (text, value, kind) in [
            ("3.4 Å", 0.34, Kind::LENGTH),
            ("3.4A", 0.34, Kind::LENGTH),
            ("1e-3 µm", 1.0, Kind::LENGTH),
            ("10 fs", 0.01, Kind::TIME),
            ("39.948 g/mol", 39.948, Kind::MASS),
            ("1eV", 96.485_332, Kind::ENERGY),
            ("0.25 kcal/mol", 1.046, Kind::ENERGY),
            ("120 K", 0.997_735_5, Kind::ENERGY),
            ("26.85 °C", 2.494_338_8, Kind::ENERGY),
            ("500 m/s", 0.5, Kind::VELOCITY),
            ("2 /Å", 20.0, Kind::INVERSE_LENGTH),
            ("2 1/Å", 20.0, Kind::INVERSE_LENGTH),
            ("2 Å⁻¹", 20.0, Kind::INVERSE_LENGTH),
            ("1 kJ/(mol Å)", 10.0, Kind::FORCE),
            ("1 kJ/mol Å^6", 1e-6, Kind::DISPERSION),
            ("1e12 m/s2", 1e-3, Kind::ACCELERATION),
        ] {
            let quantity = Quantity::parse(text).unwrap();
            assert_eq!(quantity.dimension, kind.dimension, "{text}");
            assert!((quantity.value / value - 1.0).abs() < 1e-7, "{text}: {}", quantity.value);
        }
        assert!((Units::Physical.pressure(1.0) - 16.605_39).abs() < 1e-5);
    }

    #[test]
    fn malformed_quantities_are_refused() {
        for text in ["nm", "1,5 nm", "1 parsec", "1 nm/", "1 (nm", "1 nm^", "1 nm^999", "1 nm//ps", ""] {
            assert!(Quantity::parse(text).is_err(), "{text}");
        }
    }
}
