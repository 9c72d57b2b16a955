//! Guesses the chemical element of a species from its name and mass, to give it a color and a radius.

pub(super) struct ElementStyle {
    symbol: &'static str,
    mass: f64,
    /// Van der Waals radius in nm (Bondi 1964, doi:10.1021/j100785a001), or a round guess where Bondi has
    /// none.
    pub radius: f64,
    pub color: [u8; 3],
}

const fn element(symbol: &'static str, mass: f64, radius: f64, color: [u8; 3]) -> ElementStyle {
    ElementStyle { symbol, mass, radius, color }
}

/// The colors follow the CPK convention.
const ELEMENTS: [ElementStyle; 24] = [
    element("H", 1.008, 0.120, [240, 240, 240]),
    element("He", 4.003, 0.140, [200, 245, 245]),
    element("Li", 6.94, 0.182, [200, 130, 245]),
    element("C", 12.011, 0.170, [135, 135, 140]),
    element("N", 14.007, 0.155, [60, 95, 235]),
    element("O", 15.999, 0.152, [230, 45, 40]),
    element("F", 18.998, 0.147, [150, 220, 90]),
    element("Ne", 20.180, 0.154, [170, 220, 240]),
    element("Na", 22.990, 0.227, [165, 95, 235]),
    element("Mg", 24.305, 0.173, [130, 235, 40]),
    element("Al", 26.982, 0.185, [190, 170, 170]),
    element("Si", 28.085, 0.210, [230, 195, 150]),
    element("P", 30.974, 0.180, [245, 135, 20]),
    element("S", 32.06, 0.180, [240, 225, 60]),
    element("Cl", 35.45, 0.175, [60, 205, 80]),
    element("K", 39.098, 0.275, [140, 70, 205]),
    element("Ar", 39.948, 0.188, [120, 200, 225]),
    element("Ca", 40.078, 0.230, [90, 190, 130]),
    element("Fe", 55.845, 0.200, [215, 105, 55]),
    element("Cu", 63.546, 0.140, [200, 125, 60]),
    element("Br", 79.904, 0.185, [165, 45, 45]),
    element("Kr", 83.798, 0.202, [90, 175, 205]),
    element("I", 126.904, 0.198, [150, 30, 150]),
    element("Xe", 131.293, 0.216, [65, 150, 175]),
];

/// A name such as `OW`, `CH2` or `Na+` must start with the element's symbol, and the mass must be about the
/// element's, with up to four united hydrogens. Hydrogen may be heavier and the atoms that carry it lighter,
/// as after hydrogen mass repartitioning. If the mass is unknown (NaN), the name's letters must equal the
/// symbol. A numeric type name is matched by its mass alone.
pub(super) fn recognize(name: &str, mass: f64) -> Option<&'static ElementStyle> {
    let letters = name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or("").to_ascii_lowercase();
    let fits = |element: &&ElementStyle| match element.symbol.to_ascii_lowercase() {
        symbol if mass.is_nan() => letters == symbol,
        _ if letters.is_empty() => (mass - element.mass).abs() < 0.02,
        symbol => {
            let excess = match element.symbol {
                "H" => -0.6..10.0,
                "C" | "N" | "O" | "S" => -10.0..4.2,
                _ => -0.6..4.2,
            };
            letters.starts_with(&symbol) && excess.contains(&(mass - element.mass))
        }
    };
    ELEMENTS.iter().rfind(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_masses_tell_the_element() {
        for (name, mass, symbol) in [
            ("OW", 15.9994, Some("O")),
            ("CH3", 15.035, Some("C")),
            ("CA", 12.011, Some("C")),
            ("CT", 2.939, Some("C")),
            ("HC", 6.0, Some("H")),
            ("CA", 40.08, Some("Ca")),
            ("Na+", f64::NAN, Some("Na")),
            ("2", 1.00794, Some("H")),
            ("bead", 72.0, None),
            ("Nylon", f64::NAN, None),
        ] {
            assert_eq!(recognize(name, mass).map(|element| element.symbol), symbol, "{name}");
        }
    }
}
