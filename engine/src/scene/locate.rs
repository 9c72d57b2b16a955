//! Formats diagnostics, pointing at the line of the scene file or at the `--set` option that caused each.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml_edit::{Document, Item, TomlError};

use super::{Override, Scene};
use crate::api::error::Error;
use crate::base::diagnostic::{Diagnostic, Key};

const MAX_SHOWN: usize = 20;

/// Formats a TOML syntax error, with a help line guessed from the text before it.
pub(super) fn syntax_error(label: &str, text: &str, error: &TomlError) -> Error {
    let span = error.span().unwrap_or(0..0);
    let help = match text[..span.start].rsplit('\n').next().unwrap_or("") {
        _ if error.message().contains("duplicate") => {
            "give each key once; repeated tables are written [[fill]] and [[stage]]"
        }
        line if line.contains('=') && text[span.start..].starts_with('.') => {
            "write a digit before the decimal point, as in 0.5"
        }
        line if line.contains('=') => {
            "put text, and numbers with units, in plain quotes, as in \"2 fs\"; write decimals with a point, not a comma"
        }
        _ => {
            "a scene is TOML: lines of `key = value` under headings such as [box]; to load a structure file, name it in the scene's [import]"
        }
    };
    Error::input(render_snippet(error.message(), help, Some(label), text, span).trim_start_matches("error: "))
}

/// Formats all diagnostics as one error: those from overrides first, then the rest in file order.
pub(super) fn render(scene: &Scene, diagnostics: &[Diagnostic]) -> Error {
    let document = Document::parse(&scene.text).expect("it was parsed when the scene was made");
    // Errors in an imported file come before all others, which may be only their consequences.
    let import_file = Key::new("import.file");
    let mut shown: Vec<_> = diagnostics
        .iter()
        .take(MAX_SHOWN)
        .map(|diagnostic| (diagnostic.key != import_file, render_one(scene, document.as_item(), diagnostic)))
        .collect();
    shown.sort_by_key(|(is_elsewhere, rendered)| (*is_elsewhere, rendered.offset));
    let mut text = shown.into_iter().map(|(_, rendered)| rendered.text).collect::<Vec<_>>().join("\n\n");
    if diagnostics.len() > MAX_SHOWN {
        text += &format!("\n\nerror: only the first {MAX_SHOWN} errors are shown");
    }
    Error::input(text.trim_start_matches("error: "))
}

struct RenderedDiagnostic {
    /// The byte offset in the scene to sort by: 0 for an override, and `usize::MAX` if there is no line.
    offset: usize,
    text: String,
}

/// `root` is the scene's original document, without the overrides.
fn render_one(scene: &Scene, root: &Item, diagnostic: &Diagnostic) -> RenderedDiagnostic {
    let Diagnostic { key, message, help, .. } = diagnostic;
    let (depth, span) = find_span(root, diagnostic);
    let creates_key = |given: &&Override| depth < key.0.len() && given.key.0.starts_with(&key.0);
    if let Some(given) = scene.override_of(key).or_else(|| scene.overrides.iter().find(creates_key)) {
        const OPTION: &str = "--set ";
        let line = format!("{OPTION}{}={}", given.name, given.value);
        let name = OPTION.len()..OPTION.len() + given.name.len();
        let in_name = key.0.len() < given.key.0.len() || diagnostic.in_name && *key == given.key;
        let span = if in_name { name } else { name.end + 1..line.len() };
        return RenderedDiagnostic { offset: 0, text: render_snippet(message, help, None, &line, span) };
    }
    match span {
        Some(span) => RenderedDiagnostic {
            offset: span.start,
            text: render_snippet(message, help, Some(&scene.label), &scene.text, span),
        },
        None => RenderedDiagnostic {
            offset: usize::MAX,
            text: format!("error: {message}\n --> {}\n  = help: {help}", scene.label),
        },
    }
}

/// Follows the diagnostic's key into the document. Returns how many of its parts exist there,
/// and the byte range of the last one that does.
fn find_span(root: &Item, diagnostic: &Diagnostic) -> (usize, Option<Range<usize>>) {
    let mut item = root;
    let mut span = None;
    for (depth, part) in diagnostic.key.0.iter().enumerate() {
        let (name, next) = match item.as_table_like() {
            Some(table) => table.get_key_value(part).map(|(name, next)| (name.span(), next)).unzip(),
            None => (None, part.parse::<usize>().ok().and_then(|index| item.get(index))),
        };
        let Some(next) = next else { return (depth, span) };
        let name = name.flatten();
        let in_name = diagnostic.in_name && depth + 1 == diagnostic.key.0.len();
        span = if in_name { name.or(next.span()) } else { next.span().or(name) }.or(span);
        item = next;
    }
    (diagnostic.key.0.len(), span)
}

fn render_snippet(message: &str, help: &str, path: Option<&str>, text: &str, span: Range<usize>) -> String {
    let first_line = text[span.clone()].lines().next().unwrap_or("");
    let marked = AnnotationKind::Primary.span(span.start..span.start + first_line.len());
    let report =
        Level::ERROR.primary_title(message).element(Snippet::source(text).path(path).annotation(marked));
    Renderer::plain().render(&[report.element(Level::HELP.message(help))])
}
