//! The scenes that the program carries with it.

macro_rules! scenes {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../scenes/", $name, ".toml")))),*] };
}

/// The one that needs a card of 80 GB.
pub const GIANT: &str = "giant-droplet";

/// Each one's name and text.
pub const BUILTINS: [(&str, &str); 22] = scenes![
    "droplet",
    "melt",
    "argon",
    "condensation",
    "wetting",
    "drop-collision",
    "crystal-2d",
    "giant-droplet",
    "water",
    "water-droplet",
    "salt-dissolving",
    "polymer-melt",
    "pool",
    "swirl-2d",
    "dam-break",
    "sloshing",
    "wave-tank",
    "faucet",
    "zero-gravity-drop",
    "coexistence",
    "equation-of-state",
    "dam-break-convergence"
];
