//! The example scenes of `scenes/`, embedded in the program.

macro_rules! scenes {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../scenes/", $name, ".toml")))),*] };
}

/// The name of the built-in scene that needs a GPU with 80 GB of memory.
pub const LARGEST_BUILTIN: &str = "giant-droplet";

/// The name and the TOML text of each built-in scene.
pub const BUILTINS: [(&str, &str); 33] = scenes![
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
    "peptide",
    "polymer-melt",
    "nanowire",
    "indentation",
    "pool",
    "swirl-2d",
    "dam-break",
    "sloshing",
    "wave-tank",
    "moored-barge",
    "toy-box",
    "water-wheel",
    "cloth",
    "faucet",
    "weir",
    "vortex-street",
    "capillary",
    "zero-gravity-drop",
    "coexistence",
    "melting-point",
    "equation-of-state",
    "dam-break-convergence"
];

/// The title of a built-in scene, from its text.
pub fn builtin_title(text: &str) -> &str {
    text.lines().find_map(|line| line.strip_prefix("title = \"")?.split('"').next()).unwrap_or_default()
}
