//! The page's data on a comparison.

use perfscope::__private::report::table::{Label, TextTable};
use serde::Serialize;

use crate::comparison::{Change, Comparison, HEADERS};

#[derive(Serialize)]
pub struct ComparisonView<'a> {
    #[serde(flatten)]
    comparison: &'a Comparison,
    title: &'static str,
    detail: &'a str,
    setting: Vec<String>,
    rule_lines: Vec<String>,
    headers: [&'static str; 6],
    /// For each change, its scope's short name and its cells.
    rows: Vec<(&'a str, [String; 6])>,
    functions_inside: Option<WrittenTable>,
}

/// A table of the text report.
#[derive(Serialize)]
struct WrittenTable {
    heading: String,
    headers: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl<'a> ComparisonView<'a> {
    pub fn of(comparison: &'a Comparison) -> Self {
        let row = |change: &'a Change| (comparison.row_name(change), change.cells());
        Self {
            comparison,
            title: comparison.headline.verdict,
            detail: &comparison.headline.detail,
            setting: comparison.setting(),
            rule_lines: comparison.rule_lines(),
            headers: HEADERS,
            rows: comparison.changes.iter().map(row).collect(),
            functions_inside: comparison
                .functions_inside()
                .map(|(heading, table)| WrittenTable::new(heading, &table)),
        }
    }
}

impl WrittenTable {
    fn new(heading: String, table: &TextTable) -> Self {
        let headers = table.columns().map(|column| column.header.clone());
        let row = |(at, label): (usize, &Label)| {
            let cells = table.columns().map(|column| column.cell(at).to_owned());
            [label.name.clone()].into_iter().chain(cells).collect()
        };
        Self {
            heading,
            headers: [table.heading.clone()].into_iter().chain(headers).collect(),
            rows: table.labels.iter().enumerate().map(row).collect(),
        }
    }
}
