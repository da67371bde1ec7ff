//! A profile as the summary that is printed at exit.

mod all;
mod brief;
pub mod caveats;
mod columns;
pub mod figure;
pub mod findings;
pub mod format;
pub mod header;
mod kept;
pub mod key;
pub mod names;
pub mod rows;
pub mod screen;
pub mod table;
#[cfg(test)]
mod tests;
pub mod text;
mod threads;
mod tree;
pub mod whole;

use crate::profile::Data;
use names::ShortNames;
use screen::{Emphasis, Screen};
use table::TextTable;

pub const NO_SCOPES: &str = "No scope was recorded.";
/// Below the default table.
const MOST_FINDINGS: usize = 3;

/// Which summary to give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Table {
    /// One table, of the scopes that matter.
    #[default]
    Flat,
    /// Every scope and every figure.
    All,
    /// Call paths.
    Tree,
    /// Threads, each with its scopes.
    Threads,
}

/// The summary before it is laid out, which the command also writes in other formats.
pub struct Summary {
    pub title: String,
    pub header: Vec<String>,
    /// How to read the tables. It is empty if there are none.
    pub key: String,
    pub tables: Vec<TextTable>,
    /// What stands out.
    pub findings: Vec<String>,
    /// What was not counted, and what else qualifies the figures.
    pub caveats: Vec<String>,
}

impl Summary {
    /// The default table takes as many columns as fit in `width`.
    pub fn new(data: &Data, table: Table, width: usize) -> Self {
        let tables = tables(data, table, width);
        let is_brief = table == Table::Flat;
        let mut findings = findings::of(data);
        if is_brief {
            findings.truncate(MOST_FINDINGS.max(data.notes.len()));
        }
        Self {
            title: header::title(data),
            header: [
                header::conditions(data),
                if is_brief { Vec::new() } else { header::details(data) },
            ]
            .concat(),
            key: key::sentences(tables.iter().flat_map(TextTable::terms)),
            tables,
            findings,
            caveats: if is_brief {
                caveats::in_one_line(data).into_iter().collect()
            } else {
                caveats::all(data)
            },
        }
    }
}

/// The whole summary, with a final newline.
pub fn summary(data: &Data, table: Table, screen: Screen) -> String {
    let Summary { title, header, key, tables, findings, caveats } =
        Summary::new(data, table, screen.width);
    let paragraphs = |lines: &[String], emphasis| -> String {
        lines.iter().map(|line| screen.paragraph(line, emphasis)).collect()
    };
    let mut parts = vec![
        screen.paragraph(&title, Emphasis::Strong)
            + &paragraphs(&header, Emphasis::None)
            + &screen.paragraph(&key, Emphasis::Faint),
    ];
    parts.extend(tables.iter().map(|table| table.render(screen)));
    parts.extend(tables.is_empty().then(|| format!("{NO_SCOPES}\n")));
    parts.push(paragraphs(&findings, Emphasis::Notable) + &paragraphs(&caveats, Emphasis::None));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn tables(data: &Data, table: Table, width: usize) -> Vec<TextTable> {
    if data.scopes.is_empty() {
        return Vec::new();
    }
    let names = ShortNames::of(data);
    let mut tables = match table {
        Table::Flat => vec![brief::table(data, &names, width)],
        Table::Tree if !data.tree.is_empty() => vec![tree::table(data, &names)],
        Table::Threads if !data.threads.is_empty() => vec![threads::table(data, &names)],
        // A saved profile need not hold a tree or threads.
        Table::All | Table::Tree | Table::Threads => all::tables(data, &names),
    };
    tables.retain(|table| !table.labels.is_empty());
    tables
}
