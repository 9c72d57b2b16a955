//! How the terminal, the reports and a sweep's table show the results of analyses.

use serde_json::{Value, json};

use super::{SWEEP, column, dir_with_scene, sweep};
use crate::rig::{Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const TESTS: [Test; 3] = named![
    a_sweep_keeps_the_analyses_of_every_stage,
    what_was_not_measured_is_empty,
    identical_replicas_count_once
];

/// Rewrites the summary of each run of the sweep in `out`, so that the results are known. Returns
/// the runs' folders.
fn edit_summaries(dir: &TestDir, edit: impl Fn(usize, &mut Value)) -> Vec<String> {
    let folders: Vec<_> =
        column(dir, "out/sweep.csv", "folder").iter().map(|name| format!("out/{name}")).collect();
    for (index, folder) in folders.iter().enumerate() {
        let mut summary = dir.json(&format!("{folder}/summary.json"));
        edit(index, &mut summary);
        dir.write(&format!("{folder}/summary.json"), format!("{summary:#}"));
        // Without its manifest, a run cannot show that it was edited.
        _ = std::fs::remove_file(dir.path(folder).join(".meniscus"));
    }
    folders
}

fn estimate(mean: Option<f64>, error: Option<f64>) -> Value {
    json!({ "mean": mean, "error": error, "drifting": false, "unit": "" })
}

fn a_sweep_keeps_the_analyses_of_every_stage(rig: &Rig) {
    let dir = dir_with_scene();
    let stages = "stage=[{ steps = 20, analysis.rdf.every = 5 }, { steps = 20, analysis.rdf.every = 5 }]";
    sweep(&dir, rig, "out", &[SWEEP, stages]).expect_status(0);
    let summary = dir.json(&format!("out/{}/summary.json", column(&dir, "out/sweep.csv", "folder")[0]));
    for (stage, name) in ["stage.0.rdf_peak_height", "rdf_peak_height"].into_iter().enumerate() {
        let shown: f64 = column(&dir, "out/sweep.csv", name)[0].parse().unwrap();
        let mean = summary["averages"][stage]["analysis"]["rdf_peak_height"]["mean"].as_f64().unwrap();
        assert!((shown / mean - 1.0).abs() < 1e-11);
    }
    assert_contains(
        &dir.read("out/report.html"),
        &["stage.0.rdf_peak_height", "from rdf-0.csv", "from rdf-1.csv"],
    );
}

fn what_was_not_measured_is_empty(rig: &Rig) {
    let dir = dir_with_scene();
    sweep(&dir, rig, "out", &[SWEEP]).expect_status(0);
    let folders = edit_summaries(&dir, |index, summary| {
        summary["averages"][0]["analysis"] = json!({
            "drop.contact_angle": estimate([Some(96.5), None][index], Some(1.5)),
            "viscosity": estimate(None, None),
        });
        summary["files"].as_array_mut().unwrap().push(json!("profile-drop-0.csv"));
    });
    dir.write(
        &format!("{}/profile-drop-0.csv", folders[0]),
        "z,density,error,vx,vx_error\n0,1,0.1,,\n1,2,0.1,3,0.2\n",
    );
    sweep(&dir, rig, "out", &[SWEEP]).expect_status(0);
    assert_eq!(column(&dir, "out/sweep.csv", "drop.contact_angle"), ["96.5", ""]);
    assert_eq!(column(&dir, "out/sweep.csv", "drop.contact_angle_error"), ["1.5", ""]);
    assert_eq!(column(&dir, "out/sweep.csv", "viscosity"), ["", ""]);
    let report = dir.read("out/report.html");
    assert_contains(
        &report,
        &["<td>0.7<td>1<td>96.5 ± 1.5<td><td>", "<td>0.8<td>1<td><td><td>", "vx, from profile-drop-0.csv"],
    );
    assert!(!report.contains("vx_error"));
    assert_contains(
        &dir.resume(rig, &folders[1], &[]).expect_status(0).stdout,
        &["drop.contact_angle not measured"],
    );
}

fn identical_replicas_count_once(rig: &Rig) {
    let dir = dir_with_scene();
    sweep(&dir, rig, "out", &["sweep.replicas=4"]).expect_status(0);
    // Four independent runs halve the error, and four copies of one do not.
    for (step, expected) in
        [(0.001, "<td>4<td>-100 ± 2\n"), (0.0, "(identical runs count once)<td>-100 ± 4\n")]
    {
        edit_summaries(&dir, |index, summary| {
            summary["averages"] =
                json!([{ "stage": 0, "potential": estimate(Some(-100.0 + step * index as f64), Some(4.0)) }]);
        });
        sweep(&dir, rig, "out", &["sweep.replicas=4"]).expect_status(0);
        assert_contains(&dir.read("out/report.html"), &[expected]);
    }
}
