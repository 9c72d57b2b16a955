//! `meniscus validate`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::{fs, thread};

use clap::builder::PossibleValuesParser;
use meniscus_engine::internal::{Destination, Raise, counted};
use meniscus_engine::{Backend, Error};
use meniscus_validation::{CHECKS, Check, Length, Verdict, report};
use serde_json::{Value, json};

use crate::arguments::{BackendName, Examination, assignment};
use crate::{Answer, tell};

/// The checks are small, so several run at once. None gains from more threads than this.
const MOST_THREADS: usize = 4;
const AT_ONCE_ON_A_CARD: usize = 6;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only these
    #[arg(value_name = "CHECK", value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.name)))]
    checks: Vec<String>,
    /// Run the long checks too
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    examination: Examination,
    /// The folder for report.html [default: a new one under runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the report that is already in the folder
    #[arg(long)]
    force: bool,
    /// Change a key of the checks' scenes, to see them fail
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

pub fn validate(arguments: &Arguments) -> Answer {
    let is_wanted = |check: &&Check| match &arguments.checks[..] {
        [] => arguments.full || check.length == Length::Quick,
        names => names.iter().any(|name| name == check.name),
    };
    let (checks, backends): (Vec<_>, _) =
        (CHECKS.iter().filter(is_wanted).collect(), backends(arguments.examination.backend)?);
    let folder = Destination { folder: arguments.out.clone(), force: arguments.force }.make("validate")?;
    let mut verdicts = Vec::new();
    for (backend, device) in backends {
        tell(format_args!("Running {} on {device}", counted(checks.len() as u64, "check")));
        run_all(&checks, backend, arguments, &mut verdicts);
    }
    verdicts.sort_by_key(|verdict| CHECKS.iter().position(|check| check.name == verdict.check.name));
    let path = folder.join("report.html");
    if arguments.examination.json {
        let all: Vec<_> = verdicts.iter().map(to_json).collect();
        print(&format!(
            "{:#}\n",
            json!({ "version": env!("CARGO_PKG_VERSION"), "passed": verdicts.iter().all(Verdict::has_passed), "checks": all })
        ));
    }
    let mut failed: Vec<_> =
        verdicts.iter().filter(|verdict| !verdict.has_passed()).map(|verdict| verdict.check.name).collect();
    failed.dedup();
    fs::write(&path, report(verdicts))
        .map_err(|error| Error::failure(format!("cannot write {}: {error}", path.display())))?;
    tell(format_args!("The plots are in {}", path.display()));
    if !failed.is_empty() {
        let message = format!("{} failed: {}", counted(failed.len() as u64, "check"), failed.join(", "));
        return Err(Error::failure(format!(
            "{message}\nhelp: do not trust this machine's results of that kind; please report it, with `meniscus doctor`"
        )));
    }
    tell("Every check passed");
    Ok(String::new())
}

/// Lines are shown as they come. If nobody is reading them, the report is still written.
fn print(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes());
}

fn backends(choice: BackendName) -> Result<Vec<(Backend, String)>, Error> {
    let cpu = (choice != BackendName::Cuda).then(|| (Backend::Cpu, "the CPU".into()));
    Ok(choice.card()?.map(|name| (Backend::Cuda, name)).into_iter().chain(cpu).collect())
}

fn run_all(checks: &[&'static Check], backend: Backend, arguments: &Arguments, verdicts: &mut Vec<Verdict>) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.div_ceil(checks.len().min(8)).min(MOST_THREADS);
    let at_once = if backend == Backend::Cuda { AT_ONCE_ON_A_CARD } else { cores / threads };
    let queue = &Mutex::new(checks.iter());
    let (sender, finished) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; at_once] {
            let next = move || queue.lock().ok()?.next();
            scope.spawn(move || {
                std::iter::from_fn(next)
                    .try_for_each(|check| sender.send(check.run((backend, threads), &arguments.set)).ok())
            });
        }
        for verdict in finished {
            if arguments.examination.json {
                tell(format_args!("{} is done", verdict.check.name));
            } else {
                print(&verdict.to_string());
            }
            verdicts.push(verdict);
        }
    });
}

fn to_json(verdict: &Verdict) -> Value {
    let findings = verdict.findings.iter().map(|finding| {
        json!({
            "quantity": finding.what,
            "expected": finding.expected,
            "measured": finding.measured,
            "tolerance": finding.tolerance,
            "passed": finding.holds(),
        })
    });
    json!({
        "name": verdict.check.name,
        "backend": verdict.backend.name(),
        "source": verdict.check.source,
        "passed": verdict.has_passed(),
        "error": verdict.error.as_ref().map(Error::to_string),
        "seconds": verdict.seconds,
        "findings": findings.collect::<Vec<_>>(),
    })
}
