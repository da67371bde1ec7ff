//! A profile as the summary that is printed at exit.

mod columns;
pub mod figure;
mod flat;
mod footnotes;
pub mod format;
mod header;
pub mod names;
pub mod table;
#[cfg(test)]
mod tests;
pub mod text;
mod threads;
mod tree;

use crate::profile::Data;
pub use columns::Whole;
pub use footnotes::caveats;
use names::ShortNames;
use table::TextTable;

/// The summary fits this many terminal columns.
pub const WIDTH: usize = 100;
pub const NO_SCOPES: &str = "No scope was recorded.";

/// What the summary's rows are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Table {
    /// Scopes.
    #[default]
    Flat,
    /// Call paths.
    Tree,
    /// Threads, each with its scopes.
    Threads,
}

/// The summary before it is laid out, which the command also writes in other formats.
pub struct Summary {
    pub header: Vec<String>,
    pub tables: Vec<TextTable>,
    pub footnotes: Vec<String>,
}

impl Summary {
    pub fn new(data: &Data, table: Table) -> Self {
        let tables = tables(data, table);
        let footnotes = footnotes::lines(data, table, &render(&tables));
        Self { header: header::lines(data), tables, footnotes }
    }
}

/// The whole summary, with a final newline.
pub fn summary(data: &Data, table: Table) -> String {
    let Summary { header, tables, footnotes } = Summary::new(data, table);
    let body = if tables.is_empty() { format!("{NO_SCOPES}\n") } else { render(&tables) };
    let mut parts = vec![paragraphs(&header), body, paragraphs(&footnotes)];
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn tables(data: &Data, table: Table) -> Vec<TextTable> {
    if data.scopes.is_empty() {
        return Vec::new();
    }
    let names = ShortNames::new(data.whole_scopes().map(|scope| &*scope.name));
    let mut tables = match table {
        Table::Tree if !data.tree.is_empty() => vec![tree::table(data, &names)],
        Table::Threads if !data.threads.is_empty() => vec![threads::table(data, &names)],
        // A saved profile need not hold a tree or threads.
        Table::Flat | Table::Tree | Table::Threads => flat::tables(data, &names),
    };
    tables.retain(|table| !table.labels.is_empty());
    tables
}

fn render(tables: &[TextTable]) -> String {
    tables.iter().map(|table| table.render(WIDTH)).collect::<Vec<_>>().join("\n")
}

fn paragraphs(lines: &[String]) -> String {
    lines.iter().map(|line| text::paragraph(line, WIDTH)).collect()
}
