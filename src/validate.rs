//! `meniscus validate`: runs the physics checks and writes their report.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::thread;

use clap::builder::{PossibleValue, PossibleValuesParser};
use meniscus_engine::internal::{counted, examine_cpu};
use meniscus_engine::{Backend, Error};
use meniscus_runner::{Destination, ResultFile};
use meniscus_validation::{CHECKS, Check, CheckLength, CheckResult, report};
use serde_json::{Value, json};

use crate::arguments::{BackendName, MachineArguments, parse_assignment};
use crate::{CommandResult, print_stderr};

/// The checks are small, so several run concurrently. None gains from more threads than this.
const MAX_THREADS_PER_CHECK: usize = 4;
const CONCURRENT_GPU_CHECKS: usize = 6;

const REPORT: ResultFile = ResultFile {
    name: "validation.html",
    phrases: &["<!doctype html>", "<h1>Meniscus ", " checks passed</h1>"],
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only these checks
    #[arg(value_name = "CHECK", value_parser = PossibleValuesParser::new(CHECKS.iter().map(possible_value)))]
    checks: Vec<String>,
    /// Run the long checks too
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    machine: MachineArguments,
    /// Number of CPU threads [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The folder for validation.html [default: a new one under runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the report that is already in the folder
    #[arg(long)]
    force: bool,
    /// Set a key in the named checks' scenes, to confirm that wrong physics makes them fail
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_assignment, requires = "checks")]
    set: Vec<(String, String)>,
}

fn possible_value(check: &Check) -> PossibleValue {
    PossibleValue::new(check.name).help(format!(
        "{}{}",
        if check.length == CheckLength::Long { "(long) " } else { "" },
        check.source
    ))
}

pub fn validate(arguments: &Arguments) -> CommandResult {
    let is_wanted = |check: &&Check| match &arguments.checks[..] {
        [] => arguments.full || check.length == CheckLength::Quick,
        names => names.iter().any(|name| name == check.name),
    };
    let (checks, backends): (Vec<_>, _) =
        (CHECKS.iter().filter(is_wanted).collect(), backends(arguments.machine.backend)?);
    let changes: Vec<_> = arguments.set.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let destination = Destination { folder: arguments.out.clone(), force: arguments.force };
    destination.check_files("validate", &[REPORT])?;
    let make_folder = || destination.create_for_files("validate", &[REPORT]);
    // An error in `--set` shows only when a scene starts and must leave no folder, so that is created later.
    let folder = changes.is_empty().then(make_folder).transpose()?;
    let mut results = Vec::new();
    for (backend, device) in &backends {
        // A check that was asked for by name, on this back end alone, must not pass by being left out.
        let is_demanded = !arguments.checks.is_empty() && backends.len() == 1;
        let (checks, left_out): (Vec<_>, Vec<_>) =
            checks.iter().copied().partition(|check| is_demanded || check.runs_on(*backend));
        if !left_out.is_empty() {
            let names: Vec<_> = left_out.iter().map(|check| check.name).collect();
            print_stderr(format_args!(
                "Skipping {}, because wgpu runs no bonds or charges",
                names.join(", ")
            ));
        }
        print_stderr(format_args!("Running {} of {} checks on {device}", checks.len(), CHECKS.len()));
        run_all(&checks, *backend, arguments, &mut results)?;
    }
    results.sort_by_key(|result| CHECKS.iter().position(|check| check.name == result.check.name));
    let distinct = results.chunk_by(|a, b| a.check.name == b.check.name).count();
    let folder = folder.map_or_else(make_folder, Ok)?;
    let mut failed: Vec<_> =
        results.iter().filter(|result| !result.has_passed()).map(|result| result.check.name).collect();
    failed.dedup();
    if arguments.machine.json {
        let devices: Value = backends.iter().map(|(backend, device)| (backend.name(), &**device)).collect();
        let all: Vec<_> = results.iter().map(to_json).collect();
        let version = env!("CARGO_PKG_VERSION");
        let all = json!({ "version": version, "devices": devices, "set": changes, "passed": failed.is_empty(), "checks": all });
        print(&format!("{all:#}\n"));
    }
    let devices = backends.into_iter().map(|(backend, device)| vec![backend.name().into(), device]);
    let overview =
        devices.chain(changes.iter().map(|change| vec!["changed by --set".into(), change.clone()]));
    let path = REPORT.write(&folder, &report(overview, results))?;
    print_stderr(format_args!("The plots are in {}", path.display()));
    if failed.is_empty() {
        print_stderr(format_args!("{} passed", counted(distinct as u64, "check")));
        return Ok(String::new());
    }
    let help = "\nhelp: do not trust this machine's results of this kind; please report the failure, with the output of `meniscus doctor`";
    let count = counted(failed.len() as u64, "check");
    let help = if changes.is_empty() { help } else { "" };
    Err(Error::failure(format!("{count} failed: {}{help}", failed.join(", "))))
}

/// Prints at once, and ignores a closed standard output so that the report is still written.
fn print(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes());
}

fn backends(choice: BackendName) -> Result<Vec<(Backend, String)>, Error> {
    let cpu = choice
        .covers(BackendName::Cpu)
        .then(|| (Backend::Cpu, examine_cpu()["name"].as_str().unwrap_or("the CPU").into()));
    Ok(choice.gpu()?.into_iter().chain(cpu).collect())
}

fn run_all(
    checks: &[&'static Check],
    backend: Backend,
    arguments: &Arguments,
    results: &mut Vec<CheckResult>,
) -> Result<(), Error> {
    let cores = arguments.threads.map_or(thread::available_parallelism().map_or(1, usize::from), usize::from);
    let threads = cores.div_ceil(checks.len().min(8)).min(MAX_THREADS_PER_CHECK);
    let concurrent = if backend == Backend::Cpu { cores / threads } else { CONCURRENT_GPU_CHECKS };
    let queue = &Mutex::new(checks.iter());
    let (sender, finished) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; concurrent] {
            let next = move || queue.lock().ok()?.next();
            scope.spawn(move || {
                std::iter::from_fn(next)
                    .try_for_each(|check| sender.send(check.run(backend, threads, &arguments.set)).ok())
            });
        }
        for result in finished {
            if let Some(error) =
                result.error.as_ref().filter(|error| error.is_bad_input() && !arguments.set.is_empty())
            {
                return Err(error.clone());
            }
            if arguments.machine.json {
                print_stderr(format_args!("{} is done", result.check.name));
            } else {
                print(&result.to_string());
            }
            results.push(result);
        }
        Ok(())
    })
}

fn to_json(result: &CheckResult) -> Value {
    let comparisons = result.comparisons.iter().map(|comparison| {
        json!({
            "quantity": comparison.quantity,
            "expected": comparison.expected,
            "measured": comparison.measured,
            "tolerance": comparison.tolerance,
            "passed": comparison.has_passed(),
        })
    });
    json!({
        "name": result.check.name,
        "backend": result.backend.name(),
        "source": result.check.source,
        "passed": result.has_passed(),
        "error": result.error.as_ref().map(Error::to_string),
        "seconds": result.seconds,
        "findings": comparisons.collect::<Vec<_>>(),
    })
}
