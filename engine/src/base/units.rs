//! Parses quantities with units, and defines the unit systems of a model.
//!
//! Fluids use SI. Molecular models use reduced units, or *physical units*: nm, ps and g/mol, and hence
//! kJ/mol, as in GROMACS. A temperature is stored as the energy kT. The constants are those of the 2019 SI.

use super::diagnostic::Diagnostic;
use super::text::{quoted, significant, suggestion};

const AVOGADRO: f64 = 6.022_140_76e23;
const BOLTZMANN: f64 = 1.380_649e-23;
const ELECTRON_VOLT: f64 = 1.602_176_634e-19;
const DALTON: f64 = 1e-3 / AVOGADRO;

// The sizes of other units, in physical units.
pub(crate) const ANGSTROM: f64 = 0.1;
pub(crate) const FEMTOSECOND: f64 = 1e-3;
/// CHARMM's unit of time, which DCD files use.
pub(crate) const AKMA_TIME: f64 = 0.048_888_21;
pub(crate) const EV: f64 = ELECTRON_VOLT * AVOGADRO / 1e3;
pub(crate) const KILOCALORIE: f64 = 4.184;
/// The Coulomb constant e² / (4π ε₀) in kJ nm/mol, with the ε₀ of CODATA 2022.
pub(crate) const COULOMB: f64 = EV * ELECTRON_VOLT / (4.0 * std::f64::consts::PI * 8.854_187_818_8e-12) * 1e9;
pub(crate) const KELVIN: f64 = BOLTZMANN * AVOGADRO / 1e3;
const BAR: f64 = 1e5 * 1e-27 * AVOGADRO / 1e3;

/// Powers of length, mass and time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dimension(pub [i32; 3]);

impl Dimension {
    /// The physical unit of this dimension, in SI.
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

/// The kind of quantity that a scene key holds: its dimension, and its name and unit for messages.
#[derive(Clone, Copy)]
pub struct QuantityKind {
    pub dimension: Dimension,
    pub name: &'static str,
    pub usual_unit: &'static str,
}

impl QuantityKind {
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
    /// The force on an elementary charge.
    pub const ELECTRIC_FIELD: Self = Self::new(FORCE, "an electric field", "V/nm");
    pub const VELOCITY: Self = Self::new(Dimension([1, 0, -1]), "a velocity", "m/s");
    pub const ACCELERATION: Self = Self::new(Dimension([1, 0, -2]), "an acceleration", "m/s^2");
    pub const PRESSURE: Self = Self::new(PRESSURE, "a pressure", "bar");
    pub const COMPRESSIBILITY: Self = Self::new(Dimension([1, -1, 2]), "a compressibility", "bar^-1");
    pub const RATE: Self = Self::new(Dimension([0, 0, -1]), "an angular velocity", "rpm");
    pub const DENSITY: Self = Self::new(Dimension([-3, 1, 0]), "a density", "kg/m^3");
    pub const VISCOSITY: Self = Self::new(VISCOSITY, "a dynamic viscosity", "Pa s");
    pub const TENSION: Self = Self::new(Dimension([0, 1, -2]), "a surface tension", "N/m");
    pub const STIFFNESS: Self = Self::new(Dimension([0, 1, -2]), "an energy over a length^2", "kJ/mol/nm^2");
    pub const BENDING: Self = Self::new(ENERGY, "an energy over an angle^2", "kJ/mol/rad^2");
    pub const TORQUE: Self = Self::new(ENERGY, "a torque", "N m");
    pub const INERTIA: Self = Self::new(Dimension([2, 1, 0]), "a moment of inertia", "kg m^2");
    pub const DAMPING: Self = Self::new(Dimension([0, 1, -1]), "a force over a speed", "N s/m");
    pub const ANGULAR_DAMPING: Self =
        Self::new(Dimension([2, 1, -1]), "a torque over an angular velocity", "N m s/rad");
    pub const ANGULAR_STIFFNESS: Self = Self::new(ENERGY, "a torque over an angle", "N m/rad");
    pub const LINEAR_STIFFNESS: Self = Self::new(Dimension([0, 1, -2]), "a force over a length", "N/m");
    pub const LINE_DENSITY: Self = Self::new(Dimension([-1, 1, 0]), "a mass over a length", "kg/m");
    pub const AREA_DENSITY: Self = Self::new(Dimension([-2, 1, 0]), "a mass over an area", "kg/m^2");
    pub const DECAY_RATE: Self = Self::new(Dimension([0, 0, -1]), "an inverse time", "s^-1");
    pub const INVERSE_LENGTH: Self = Self::new(Dimension([-1, 0, 0]), "an inverse length", "nm^-1");
    pub const ENERGY_LENGTH: Self = Self::new(Dimension([3, 1, -2]), "an energy times a length", "eV Å");
    pub const DISPERSION: Self = Self::new(Dimension([8, 1, -2]), "an energy times a length^6", "eV Å^6");
}

/// Each unit's spellings, its size in SI, and its dimension.
/// A mole is a plain number, and a kelvin an energy.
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
    (&["tonne", "t"], 1e3, MASS),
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
    // A voltage is the energy of an elementary charge.
    (&["V"], ELECTRON_VOLT, ENERGY),
    (&["mV"], 1e-3 * ELECTRON_VOLT, ENERGY),
    (&["hartree"], 4.359_744_722_206e-18, ENERGY),
    (&["K", "\u{212a}"], BOLTZMANN, ENERGY),
    (&["N"], 1.0, FORCE),
    (&["kN"], 1e3, FORCE),
    (&["MN"], 1e6, FORCE),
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

/// A value in physical units (nm, ps, g/mol), with its dimension.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    pub value: f64,
    pub dimension: Dimension,
}

/// Parses a time from the command line: a plain number in the scene's output unit, or a number with a unit.
/// The result is in seconds for a fluid, and otherwise in ps or reduced units.
pub fn parse_time(text: &str, is_fluid: bool) -> Result<f64, String> {
    let time = match split_number(text) {
        Some((number, "" | "tau" | "τ")) => number,
        _ => match Quantity::parse(text)
            .map_err(|Diagnostic { message, help, .. }| format!("{message}; {help}"))?
        {
            time if time.dimension != TIME => return Err(format!("{} is not a time", quoted(text))),
            time if is_fluid => time.in_si(),
            time => time.value,
        },
    };
    if time >= 0.0 && time.is_finite() {
        Ok(time)
    } else {
        Err(format!("{} is negative or not finite", quoted(text)))
    }
}

/// Splits text such as "1.5e3 nm" into its leading number and the rest.
pub fn split_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let longest = text.bytes().take(64).take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
    (1..=longest).rev().find_map(|end| Some((text[..end].parse().ok()?, text[end..].trim_start())))
}

impl Quantity {
    /// Parses text such as "1.374 g/cm^3", "0.238 kcal/mol", "20 °C" or "2 kJ/(mol nm²)".
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let example = || "write a number and a unit, such as \"1.2 nm\"".to_string();
        let (number, unit) = split_number(text).ok_or_else(|| {
            Diagnostic::new(format!("{} does not start with a number", quoted(text)), example())
        })?;
        if unit.starts_with(',') {
            return Err(Diagnostic::new(
                format!("{} has a comma in its number", quoted(text)),
                "use a decimal point",
            ));
        }
        if ["°C", "degC"].contains(&unit) {
            return Ok(Self { value: (number + 273.15) * KELVIN, dimension: ENERGY });
        }
        let unit = Self::unit(unit)?;
        Ok(Self { value: number * unit.value, ..unit })
    }

    /// The value in SI, rounded to fourteen digits so that "50 mm" gives exactly the same number as 0.05.
    pub(crate) fn in_si(self) -> f64 {
        let value = self.value * self.dimension.model_unit();
        format!("{value:.13e}").parse().unwrap_or(value)
    }

    /// Parses a unit, and returns a quantity of one of it.
    /// A slash applies only to the next factor or bracket.
    pub fn unit(text: &str) -> Result<Self, Diagnostic> {
        let spaced =
            text.replace(['*', '·'], " ").replace('/', " / ").replace('(', " ( ").replace(')', " ) ");
        let mut total = Self { value: 1.0, dimension: NUMBER };
        let mut sign = 1;
        let mut bracket = None;
        let malformed = || {
            Diagnostic::new(format!("cannot read the unit {}", quoted(text)), "write it like \"kJ/mol/nm^2\"")
        };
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
                    let (size, Dimension(powers)) = find_unit(name)?;
                    total.value *= size.powi(power);
                    total.dimension.0 = std::array::from_fn(|k| total.dimension.0[k] + powers[k] * power);
                }
            }
        }
        if sign != 1 || bracket.is_some() { Err(malformed()) } else { Ok(total) }
    }
}

/// Splits a factor such as "cm^3", "cm3", "cm³" or "s⁻¹" into its unit and its exponent.
fn split_power(token: &str) -> Option<(&str, i32)> {
    const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹";
    let is_power = |c: char| c.is_ascii_digit() || "^-⁻".contains(c) || SUPERSCRIPTS.contains(c);
    let Some((start, _)) = token.char_indices().skip(1).find(|&(_, c)| is_power(c)) else {
        return Some((token, 1));
    };
    let lower = |c| match SUPERSCRIPTS.chars().position(|raised| raised == c) {
        Some(digit) => char::from(b'0' + digit as u8),
        None if c == '⁻' => '-',
        None => c,
    };
    let power: i8 =
        token[start..].trim_start_matches('^').chars().map(lower).collect::<String>().parse().ok()?;
    Some((&token[..start], power.into()))
}

/// The size in physical units, and the dimension, of the unit with this name.
fn find_unit(name: &str) -> Result<(f64, Dimension), Diagnostic> {
    let Some(&(_, si, dimension)) = UNITS.iter().find(|(names, ..)| names.contains(&name)) else {
        let names: Vec<_> = UNITS.iter().map(|(names, ..)| names[0]).filter(|&name| name != "1").collect();
        return Err(Diagnostic::new(format!("unknown unit {}", quoted(name)), suggestion(name, &names)));
    };
    Ok((si / dimension.model_unit(), dimension))
}

/// The unit system of a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Units {
    Reduced,
    Physical,
    Si,
}

impl Units {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reduced => "reduced",
            Self::Physical => "physical",
            Self::Si => "SI",
        }
    }

    /// A conversion factor: `physical` in physical units, and 1 in the other systems, which are
    /// never converted.
    pub(crate) fn scale(self, physical: f64) -> f64 {
        if self == Self::Physical { physical } else { 1.0 }
    }

    /// Converts an energy kT to the temperature that output shows: in K for physical units.
    pub(crate) fn temperature(self, energy: f64) -> f64 {
        energy / self.scale(KELVIN)
    }

    /// Converts a pressure for output: in physical units to bar, or bar nm in two dimensions.
    pub(crate) fn pressure(self, energy_density: f64) -> f64 {
        energy_density / self.scale(BAR)
    }

    /// Converts a mass density for output: in physical units to kg/m³, or kg nm/m³ in two dimensions.
    pub(crate) fn density(self, mass_density: f64) -> f64 {
        mass_density * self.scale(DALTON / 1e-27)
    }

    /// The unit in which messages show this kind of quantity.
    pub(crate) fn usual_unit(self, kind: QuantityKind) -> &'static str {
        match (self, kind.dimension) {
            (Self::Si, LENGTH) => "m",
            (Self::Si, TIME) => "s",
            (Self::Si, MASS) => "kg",
            (Self::Si, FORCE) => "N",
            (Self::Si, PRESSURE) => "Pa",
            (Self::Si, Dimension([0, 0, -1])) => "rad/s",
            _ => kind.usual_unit,
        }
    }

    /// The default file extensions of the final state and of the trajectory, in that order.
    pub fn usual_extensions(self) -> [&'static str; 2] {
        if self == Self::Si { ["vtp", "pvd"] } else { ["xyz"; 2] }
    }

    /// Formats a model's value for a message: four significant digits, and the usual unit.
    pub fn format_value(self, value: f64, kind: QuantityKind) -> String {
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

    pub(crate) fn format_length(self, value: f64) -> String {
        self.format_value(value, QuantityKind::LENGTH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_convert_to_nm_ps_and_kilojoules_per_mole() {
        for (text, value, kind) in [
            ("3.4 Å", 0.34, QuantityKind::LENGTH),
            ("3.4A", 0.34, QuantityKind::LENGTH),
            ("1e-3 µm", 1.0, QuantityKind::LENGTH),
            ("10 fs", 0.01, QuantityKind::TIME),
            ("39.948 g/mol", 39.948, QuantityKind::MASS),
            ("1eV", 96.485_332, QuantityKind::ENERGY),
            ("0.25 kcal/mol", 1.046, QuantityKind::ENERGY),
            ("120 K", 0.997_735_5, QuantityKind::ENERGY),
            ("26.85 °C", 2.494_338_8, QuantityKind::ENERGY),
            ("500 m/s", 0.5, QuantityKind::VELOCITY),
            ("2 /Å", 20.0, QuantityKind::INVERSE_LENGTH),
            ("2 1/Å", 20.0, QuantityKind::INVERSE_LENGTH),
            ("2 Å⁻¹", 20.0, QuantityKind::INVERSE_LENGTH),
            ("1 kJ/(mol Å)", 10.0, QuantityKind::FORCE),
            ("1 kJ/mol Å^6", 1e-6, QuantityKind::DISPERSION),
            ("1e12 m/s2", 1e-3, QuantityKind::ACCELERATION),
        ] {
            let quantity = Quantity::parse(text).unwrap();
            assert_eq!(quantity.dimension, kind.dimension, "{text}");
            assert!((quantity.value / value - 1.0).abs() < 1e-7, "{text}: {}", quantity.value);
        }
        assert!((Units::Physical.pressure(1.0) - 16.605_39).abs() < 1e-5);
    }

    #[test]
    fn malformed_quantities_are_rejected() {
        for text in ["nm", "1,5 nm", "1 parsec", "1 nm/", "1 (nm", "1 nm^", "1 nm^999", "1 nm//ps", ""] {
            assert!(Quantity::parse(text).is_err(), "{text}");
        }
    }
}
