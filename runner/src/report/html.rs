//! Builds an HTML page. All text is escaped, so a scene's title or names cannot inject markup.

use crate::plot::{Plot, svg};

const STYLE: &str = "body{font:16px/1.45 system-ui,sans-serif;color:#1b2230;background:#fff;max-width:72rem;margin:auto;padding:.75rem}
h1{font-size:1.5rem}h2{font-size:1.15rem;margin:1.8rem 0 .5rem}h1,h2{overflow-wrap:anywhere}
.wide{overflow-x:auto;margin-bottom:.75rem}table{border-collapse:collapse;font-variant-numeric:tabular-nums}
td,th{text-align:left;padding:.2rem 1rem .2rem 0;border-bottom:1px solid #dde;white-space:nowrap}
pre{background:#f3f5f8;padding:.75rem;font-size:.8rem;white-space:pre-wrap;overflow-wrap:anywhere}
.plots{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,21rem),1fr));gap:.75rem}svg{width:100%;height:auto}";

pub struct HtmlPage(String);

/// Whether a text starts like a page of ours. Reports of version 0.1 are recognized this way, so the start of
/// `STYLE` must not change.
pub(crate) fn is_ours(text: &str) -> bool {
    text.starts_with("<!doctype html>")
        && text.contains("<style>body{font:16px/1.45 system-ui,sans-serif;color:#1b2230;")
}

pub(crate) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl HtmlPage {
    pub fn new(title: &str) -> Self {
        Self(format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{0}</title>\n<style>{STYLE}</style>\n<h1>{0}</h1>\n",
            escaped(title)
        ))
    }

    pub fn heading(&mut self, text: &str) {
        self.0 += &format!("<h2>{}</h2>\n", escaped(text));
    }

    pub fn paragraph(&mut self, text: &str) {
        self.0 += &format!("<p>{}</p>\n", escaped(text));
    }

    /// Adds a "Warnings" section, unless there are none.
    pub fn warnings(&mut self, warnings: &[String]) {
        if !warnings.is_empty() {
            self.heading("Warnings");
            warnings.iter().for_each(|warning| self.paragraph(warning));
        }
    }

    pub fn code(&mut self, text: &str) {
        self.0 += &format!("<pre>{}</pre>\n", escaped(text));
    }

    pub fn table(&mut self, header: &[String], rows: impl IntoIterator<Item = Vec<String>>) {
        let row = |tag: &str, cells: &[String]| {
            format!(
                "<tr>{}\n",
                cells.iter().map(|cell| format!("<{tag}>{}", escaped(cell))).collect::<String>()
            )
        };
        let rows: String = rows.into_iter().map(|cells| row("td", &cells)).collect();
        self.0 += &format!(
            "<div class=\"wide\"><table>\n{}{rows}</table></div>\n",
            if header.is_empty() { String::new() } else { row("th", header) }
        );
    }

    pub fn plot_grid(&mut self, plots: &[Plot]) {
        self.0 += &format!("<div class=\"plots\">\n{}</div>\n", plots.chunks(1).map(svg).collect::<String>());
    }

    /// Adds a heading and its plots, unless there are none.
    pub fn plot_section(&mut self, heading: &str, plots: Vec<Plot>) {
        if !plots.is_empty() {
            self.heading(heading);
            self.plot_grid(&plots);
        }
    }

    pub fn finish(self) -> String {
        self.0 + "</html>\n"
    }
}
