//! What is particular to the wgpu back end: its refusals, a lost device, and which of the shared tests it can run.

use meniscus_engine::internal::probe_wgpu;
use meniscus_engine::view::{LiveSimulation, WgpuContext};
use meniscus_engine::{Backend, ErrorKind, Simulation};

use crate::rig::{Rig, TestDir, assert_contains, melt, scene};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    molecules_are_refused_by_name,
    auto_takes_no_software_adapter,
    a_system_past_the_buffer_limit_is_refused,
    a_lost_device_is_explained_and_the_run_goes_on_elsewhere,
];

/// The shared tests whose scenes all have bonds, charges or restraints.
const NEED_MOLECULES: &[&str] = &[
    "analysis::analyses_select_a_solute_or_its_solvent",
    "api::a_refused_change_leaves_the_run_as_it_was",
    "api::rigid_water_keeps_its_shape",
    "commands::a_folder_reruns_on_its_own",
    "exchange::lammps::special_pair_scaling_is_required_if_it_changes_the_energy",
    "exchange::lammps::unnamed_styles_are_inferred_from_their_columns",
    "exchange::lammps::written_data_holds_the_whole_force_field",
    "exchange::structures::gsd_round_trips_bonds_and_charges",
    "exchange::structures::the_bonds_of_a_pdb_file_are_not_dropped",
    "exchange::trajectories::xtc_round_trips_at_any_box_size",
    "formats::lammps_data_brings_types_masses_velocities_and_images",
    "frozen::frozen_pairs_add_no_bonded_or_coulomb_energy",
    "neighbor_lists::random_charged_systems_match_all_pairs",
    "replicas::shuffling_keeps_energy_momentum_and_flow",
    "reproducibility::shared_memory_changes_no_bit",
    "sweeps::runs_side_by_side_have_the_bits_that_they_have_alone",
];

/// A software adapter is about twenty times slower than the CPU back end. It runs the tests whose names start so, and
/// the others only with `--ignored`.
const QUICK_IN_SOFTWARE: &[&str] = &["portable::", "fluid::reference::", "neighbor_lists::", "potentials::"];

pub fn can_run(test: &str) -> bool {
    !NEED_MOLECULES.contains(&test)
}

pub fn is_quick_in_software(test: &str) -> bool {
    QUICK_IN_SOFTWARE.iter().any(|start| test.starts_with(start))
}

fn molecules_are_refused_by_name(rig: &Rig) {
    let dir = TestDir::new();
    for (name, feature) in
        [("water", "has charges"), ("polymer-melt", "has bonds"), ("nanowire", "a many-body potential")]
    {
        let reply = dir.run(rig, name, "out", &[]).expect_status(2);
        assert_contains(&reply.stderr, &["cannot use wgpu", feature, "--backend cpu"]);
        assert!(!dir.path("out").exists());
    }
    let on_cpu = Rig::CPU.options();
    let mut live = LiveSimulation::new(&scene("polymer-melt", &["fill.0.count=10"]), &on_cpu, true).unwrap();
    let saved = live.save().unwrap();
    assert_contains(&live.restore(&saved, Backend::Wgpu).unwrap_err().to_string(), &["has bonds"]);
    live.advance(10, f64::INFINITY).unwrap();
    assert_eq!((live.simulation.step(), live.simulation.backend()), (10, Backend::Cpu));
}

fn auto_takes_no_software_adapter(rig: &Rig) {
    let (name, is_software) = probe_wgpu(&rig.options()).unwrap();
    let check = |scene: &str| {
        let output =
            TestDir::new().program(&["check", scene]).env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    if is_software {
        assert_contains(&check("pool"), &["back end   cpu"]);
    } else {
        assert_contains(&check("pool"), &[&format!("back end   wgpu ({name})")]);
        assert_contains(&check("water"), &["back end   cpu", "because the scene has charges"]);
    }
}

/// No adapter has buffers above 4 GB here, and these lists need 34 GB.
fn a_system_past_the_buffer_limit_is_refused(rig: &Rig) {
    let error = Simulation::new(&melt(300, &[]), &rig.options()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::BackendUnavailable);
    assert_contains(&error.to_string(), &["the neighbor lists need a buffer of", "allows"]);
}

fn a_lost_device_is_explained_and_the_run_goes_on_elsewhere(rig: &Rig) {
    for scene in [melt(4, &[]), scene("pool", &["fluid.spacing=0.1"])] {
        // A device of its own, since other tests share the default one.
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let own = WgpuContext::open(WgpuContext::find_adapter(&instance, None).unwrap()).unwrap();
        let mut live =
            LiveSimulation::new(&scene, &rig.options().wgpu_device(own.clone().into()), true).unwrap();
        live.simulation.advance(5).unwrap();
        let saved = live.save().unwrap();
        own.device.destroy();
        let error = live.simulation.advance(5).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Device);
        assert_contains(&error.to_string(), &[own.name(), "has stopped working: the device was lost"]);
        for backend in [Backend::Cpu, Backend::Wgpu] {
            live.restore(&saved, backend).unwrap();
            live.simulation.advance(5).unwrap();
            assert_eq!(live.simulation.measure().unwrap().step(), 10);
        }
    }
}
