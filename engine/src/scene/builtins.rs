//! The scenes that the program carries with it.

macro_rules! scenes {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../scenes/", $name, ".toml")))),*] };
}

/// Each one's name and text.
pub const BUILTINS: [(&str, &str); 14] = scenes![
    "droplet",
    "melt",
    "argon",
    "condensation",
    "wetting",
    "drop-collision",
    "crystal-2d",
    "pool",
    "swirl-2d",
    "dam-break",
    "sloshing",
    "wave-tank",
    "faucet",
    "zero-gravity-drop"
];
