//! A profile as the summary that is printed at exit.

mod columns;
mod figure;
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
use names::ShortNames;

/// The summary fits this many terminal columns.
pub const WIDTH: usize = 100;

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

/// The whole summary, with a final newline.
pub fn summary(data: &Data, table: Table) -> String {
    let tables = tables(data, table);
    let footnotes = paragraphs(&footnotes::lines(data, table, &tables));
    let body = if tables.is_empty() { "No scope was recorded.\n".to_owned() } else { tables };
    let mut parts = vec![paragraphs(&header::lines(data)), body, footnotes];
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn tables(data: &Data, table: Table) -> String {
    if data.scopes.is_empty() {
        return String::new();
    }
    let names = ShortNames::new(data.whole_scopes().map(|scope| &*scope.name));
    let tables = match table {
        Table::Tree if !data.tree.is_empty() => vec![tree::table(data, &names)],
        Table::Threads if !data.threads.is_empty() => vec![threads::table(data, &names)],
        // A saved profile need not hold a tree or threads.
        Table::Flat | Table::Tree | Table::Threads => flat::tables(data, &names),
    };
    let filled = tables.iter().filter(|table| !table.labels.is_empty());
    filled.map(|table| table.render(WIDTH)).collect::<Vec<_>>().join("\n")
}

fn paragraphs(lines: &[String]) -> String {
    lines.iter().map(|line| text::paragraph(line, WIDTH)).collect()
}
