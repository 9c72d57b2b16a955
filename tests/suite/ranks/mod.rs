//! One run over several ranks. `in_threads.rs` needs no MPI, and `launched.rs` and `failures.rs` start the program with
//! real launchers.

mod failures;
mod in_threads;
mod launched;
mod output;
mod setup;

use std::process::Command;

use crate::rig::{Rig, TestDir};
use crate::{Needs, Suite};

pub fn add_to(suite: &mut Suite) {
    let both = &[Rig::CPU, Rig::CUDA];
    suite.add(&in_threads::TESTS, both, Needs::Nothing);
    suite.add(&[&in_threads::ONCE[..], &setup::TESTS].concat(), &[Rig::CPU], Needs::Nothing);
    suite.add(&[&launched::TESTS[..], &failures::TESTS, &output::TESTS].concat(), both, Needs::OpenMpi);
    suite.add(&[&launched::WITH_MPICH[..], &failures::WITH_MPICH].concat(), &[Rig::CPU], Needs::Mpi);
    suite.add(&setup::LAUNCHED, &[Rig::CPU], Needs::OpenMpi);
    suite.add(&launched::OVER_TCP, &[Rig::CPU], Needs::OpenMpiAndNamespaces);
}

const OPEN_MPI: &str = "mpirun.openmpi";
const MPICH: &str = "mpirun.mpich";

/// Why a test with these needs cannot run, if it cannot.
pub fn missing(needs: Needs) -> Option<String> {
    let works = |words: &[&str]| {
        Command::new(words[0]).args(&words[1..]).output().is_ok_and(|output| output.status.success())
    };
    let is_installed = |name: &&str| {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .any(|folder| folder.join(name).exists())
    };
    let launchers = [OPEN_MPI, MPICH].into_iter().take(if needs == Needs::Mpi { 2 } else { 1 });
    let absent =
        launchers.filter(|name| !is_installed(name)).map(|name| format!("{name} is not installed")).next();
    absent.or_else(|| {
        let has_namespaces =
            || works(&["unshare", "--user", "--map-root-user", "--net", "ip", "link", "add", "type", "veth"]);
        (needs == Needs::OpenMpiAndNamespaces && !has_namespaces())
            .then(|| "network namespaces cannot be made".into())
    })
}

/// The program with these arguments, started on so many ranks.
fn launch(dir: &TestDir, launcher: &str, ranks: usize, arguments: &[&str]) -> Command {
    let mut command = Command::new(launcher);
    command
        .args(["-n", &ranks.to_string()])
        .arg(dir.program(&[]).get_program())
        .args(arguments)
        .current_dir(dir.path(""));
    command.envs(
        ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"]
            .map(|name| (name, "1")),
    );
    command
}

/// A mixture in a triclinic box, under each global thermostat and the barostat, with every analysis that ranks share.
const TRICLINIC: &str = "
    units = 'reduced'
    box = { size = [13.6, 11.9, 15.3], tilt = { xy = 3.4, xz = -1.7, yz = 5.1 }, boundary = 'periodic' }
    species = { A = { mass = 1, sigma = 1, epsilon = 1 }, B = { mass = 2, sigma = 0.9, epsilon = 0.6 } }
    fill = [{ species = { A = 0.7, B = 0.3 }, lattice = 'fcc', lattice_constant = 1.7, vacancies = 0.05, temperature = 1.5 }]
    pair.lennard_jones.cutoff = 2.5
    output = { every = 20, trajectory = 'trajectory.dump', trajectory_every = 40, per_atom = ['energy', 'stress'] }
    [[stage]]
    steps = 40
    thermostat.nose_hoover.temperature = 1.2
    barostat.pressure = 1
    [[stage]]
    steps = 40
    thermostat.bussi.temperature = 1.2
    analysis.rdf = { every = 20, bins = 20 }
    analysis.diffusion = { window = 20 }
    analysis.clusters = { every = 20, distance = 1.3, species = 'B' }
    analysis.profile = { every = 20, along = 'z', width = 2, follow = false, velocity = true, temperature = true }
";

/// A drop in its vapor that falls on a frozen slab, between walls.
const WALLED: &str = "
    units = 'reduced'
    gravity = [0, 0, -0.3]
    box = { size = [18, 18, 20], boundary = { x = 'periodic', y = 'wall', z = 'wall' } }
    species = { A = { mass = 1, sigma = 1, epsilon = 1 } }
    fill = [
        { lattice = 'fcc', density = 1, region.box = { min = [0, 0, 0], max = [18, 18, 2] }, frozen = true },
        { lattice = 'fcc', density = 0.8, region.sphere = { center = [1, 8, 7], radius = 6 }, temperature = 0.8 },
        { lattice = 'random', density = 0.03, temperature = 0.8 },
    ]
    pair.lennard_jones.cutoff = 2.5
    stage = [{ minimize = true, steps = 20 }, { steps = 60, thermostat.langevin.temperature = 0.8 }]
    output = { every = 20, trajectory = 'trajectory.xyz', trajectory_every = 40 }
";

/// A hot disc that flies across the subdomains of an open plane.
const OPEN: &str = "
    units = 'reduced'
    box = { size = [40, 40], boundary = 'open' }
    species = { A = { mass = 1, sigma = 1, epsilon = 1 } }
    fill = [{ lattice = 'hexagonal', density = 0.8, region.sphere = { center = [20, 20], radius = 16 }, temperature = 2, velocity = [40, 25] }]
    pair.lennard_jones.cutoff = 2.5
    stage = [{ steps = 120, dt = 0.003 }]
    output = { every = 20, trajectory = 'trajectory.gsd', trajectory_every = 40 }
";

/// Stillinger and Weber's silicon (1985, doi:10.1103/PhysRevB.31.5262).
const SILICON_FILE: &str =
    "Si Si Si 2.1683 2.0951 1.8 21 1.2 -0.333333333333 7.049556277 0.6022245584 4 0 0\n";

const SILICON: &str = "
    box.boundary = 'periodic'
    pair.stillinger_weber.file = 'Si.sw'
    fill = [{ lattice = 'diamond', lattice_constant = '5.431 Å', cells = [4, 4, 6], temperature = '3000 K' }]
    stage = [{ steps = 60, dt = '1 fs' }]
    output = { every = 20, trajectory = 'trajectory.xtc', trajectory_every = 30, per_atom = ['energy'] }
";

/// A polycrystal and a gas, with every kind of selection that atoms without molecules allow.
const SELECTED: &str = "
    units = 'reduced'
    box = { size = [16, 14, 22], boundary = 'periodic' }
    species = { A = { mass = 1, sigma = 1, epsilon = 1 }, B = { mass = 2, sigma = 0.9, epsilon = 1 } }
    fill = [
        { lattice = 'fcc', density = 0.9, grains = 5, species = 'A', min_distance = 0.98, region.box = { min = [0, 0, 0], max = [16, 14, 14] }, temperature = 0.5 },
        { lattice = 'random', count = 150, species = 'B', temperature = 1 },
    ]
    frozen = 'index 7 to 30 or resid 900 1500'
    pair.lennard_jones.cutoff = 2.5
    output = { every = 10, trajectory = 'trajectory.gsd', trajectory_every = 30, atoms = 'same residue as z > 9' }
    [group]
    core = { region.sphere = { center = [8, 7, 7], radius = 3 }, atoms = 'type A and not (index 7 to 30 or resid 900 1500)' }
    shell = 'within 2 of core and not core and not (index 7 to 30 or resid 900 1500)'
    [[stage]]
    steps = 30
    dt = 0.002
    group = { core.velocity = [1, 0, 0], shell.force = [0, 50, 0] }
    analysis = { rdf = { between = ['shell', 'A'], every = 30, bins = 10 }, diffusion = { atoms = 'x < 5', window = 20 } }
";

/// A scene that is short enough for ranks to agree on it to rounding.
struct Case {
    /// A built-in scene, or the text of one.
    source: &'static str,
    overrides: &'static [&'static str],
    /// Of a difference, as a share of the largest value of its kind.
    tolerance: f64,
}

const ATOMS: [Case; 7] = [
    Case { source: TRICLINIC, overrides: &[], tolerance: 1e-4 },
    Case { source: WALLED, overrides: &[], tolerance: 1e-4 },
    Case { source: OPEN, overrides: &[], tolerance: 1e-3 },
    Case { source: SILICON, overrides: &[], tolerance: 1e-4 },
    Case {
        source: "nanowire",
        overrides: &[
            "box.size=['6 nm', '6 nm', '3.615 nm']",
            "stage=[{ steps = 50, dt = '5 fs', deform.z.rate = '1e10 s^-1', analysis.structure.every = 25 }]",
            "output.every=10",
        ],
        tolerance: 1e-4,
    },
    Case {
        source: "indentation",
        overrides: &[
            "fill.0.cells=[12, 7, 3]",
            "indenter={ center = ['1.5 nm', '1.5 nm', '2.7 nm'], radius = '1 nm' }",
            "output.every=10",
            "stage=[{ steps = 40, dt = '5 fs', group.bottom.hold = true, group.sink.thermostat.temperature = '300 K', indenter.velocity = [0, 0, '-500 m/s'] }]",
        ],
        // Across the load, the forces on the base are sums of thousands that cancel.
        tolerance: 5e-4,
    },
    Case { source: SELECTED, overrides: &[], tolerance: 1e-4 },
];

const FLUIDS: [Case; 5] = [
    Case {
        source: "dam-break",
        overrides: &[
            "fluid.spacing=0.08",
            "stage.0.duration=0.25",
            "output.every=0.05",
            "output.trajectory_every=0.25",
        ],
        tolerance: 1e-4,
    },
    Case {
        source: "weir",
        overrides: &[
            "fluid.spacing=0.025",
            "stage=[{ duration = 0.15 }]",
            "output.every=0.05",
            "output.trajectory_every=0.15",
        ],
        tolerance: 1e-4,
    },
    Case {
        source: "moored-barge",
        overrides: &["stage=[{ steps = 30 }]", "output.every=10"],
        tolerance: 1e-4,
    },
    Case { source: "sloshing", overrides: &["stage=[{ steps = 50 }]", "output.every=10"], tolerance: 1e-4 },
    Case {
        source: "zero-gravity-drop",
        overrides: &["fluid.spacing='1.6 mm'", "stage=[{ steps = 50 }]", "output.every=10"],
        tolerance: 1e-4,
    },
];

impl Case {
    /// Writes what the scene needs, and returns its name or its path.
    fn write(&self, dir: &TestDir) -> String {
        if !self.source.contains('\n') {
            return self.source.into();
        }
        dir.write("Si.sw", SILICON_FILE);
        dir.write("scene.toml", self.source);
        dir.path("scene.toml").to_string_lossy().into()
    }

    fn name(&self) -> &str {
        self.source.lines().find(|line| !line.contains("units") && !line.is_empty()).unwrap().trim()
    }
}

/// Asserts that two columns differ by no more than a share of their largest value, or of `floor` if that is larger.
#[track_caller]
fn assert_agree(what: &str, found: &[f64], expected: &[f64], tolerance: f64, floor: f64) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let scale = expected.iter().fold(floor, |most, value| most.max(value.abs()));
    let differences =
        found.iter().zip(expected).filter(|(a, b)| !(a.is_nan() && b.is_nan())).map(|(a, b)| (a - b).abs());
    crate::rig::assert_near(what, differences.max_by(f64::total_cmp).unwrap_or(0.0) / scale, 0.0, tolerance);
}
