//! A text table of limited width. Columns that do not fit go to further blocks.

use std::collections::BTreeMap;

use super::format::ABSENT;
use super::key::Term;
use super::screen::{Emphasis, Screen};
use super::text::{elide, paragraph, printable, width};

const GAP: usize = 2;
/// Names give way to the leading columns down to this width.
pub const NARROWEST_NAMES: usize = 18;
/// A name that its marks leave less room than this gets a line of its own.
const SHORTEST_NAME: usize = 8;
const WIDEST_HEADER: usize = 40;

/// The left end of a row.
#[derive(Clone, Debug, Default)]
pub struct Label {
    pub indent: usize,
    pub name: String,
    /// Words that follow the name, in brackets. They are never elided.
    pub marks: Vec<(&'static str, Term)>,
}

impl Label {
    pub fn new(indent: usize, name: impl Into<String>) -> Self {
        Self { indent, name: name.into(), marks: Vec::new() }
    }

    /// Its marks as they follow its name: ` (async, open)`.
    pub fn suffix(&self) -> String {
        let words: Vec<&str> = self.marks.iter().map(|&(word, _)| word).collect();
        if words.is_empty() { String::new() } else { format!(" ({})", words.join(", ")) }
    }

    fn fitted(&self, columns: usize) -> String {
        let indent = " ".repeat(self.indent.min(columns / 2));
        let marks = self.suffix();
        let room = columns.saturating_sub(indent.len() + width(&marks));
        format!("{indent}{}{marks}", elide(&printable(&self.name), room))
    }

    fn width(&self) -> usize {
        width(&self.fitted(usize::MAX))
    }
}

/// Cells are right-aligned by default. An empty one does not apply to its row.
#[derive(Clone, Debug)]
pub struct Column {
    pub header: String,
    cells: Vec<String>,
    term: Option<Term>,
    is_left_aligned: bool,
}

impl Column {
    pub fn new(header: &str, cells: impl IntoIterator<Item = String>) -> Self {
        let cells = cells.into_iter().map(|cell| printable(&cell)).collect();
        Self {
            header: elide(&printable(header), WIDEST_HEADER),
            cells,
            term: None,
            is_left_aligned: false,
        }
    }

    pub fn left_aligned(self) -> Self {
        Self { is_left_aligned: true, ..self }
    }

    pub fn explained_by(self, term: Term) -> Self {
        Self { term: Some(term), ..self }
    }

    pub fn rename(&mut self, header: &str, term: Term) {
        (self.header, self.term) = (header.to_owned(), Some(term));
    }

    pub fn has_nonzero_figures(&self) -> bool {
        self.cells.iter().any(|cell| cell.contains(|digit| ('1'..='9').contains(&digit)))
    }

    pub fn has_figures(&self) -> bool {
        self.cells.iter().any(|cell| !cell.is_empty() && cell != ABSENT)
    }

    /// With the gap before it.
    pub fn width(&self) -> usize {
        GAP + self.cells.iter().chain([&self.header]).map(|cell| width(cell)).max().unwrap_or(0)
    }

    pub fn cell(&self, row: usize) -> &str {
        self.cells.get(row).map_or("", String::as_str)
    }
}

#[derive(Clone, Debug, Default)]
pub struct TextTable {
    /// Stands above the labels.
    pub heading: String,
    pub labels: Vec<Label>,
    /// Names are elided to keep these in the first block.
    pub leading: Vec<Column>,
    /// The columns of one group share a block where they can.
    pub groups: Vec<Vec<Column>>,
    /// What its rows need explained. Its columns name their own terms.
    pub terms: Vec<Term>,
}

impl TextTable {
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.leading.iter().chain(self.groups.iter().flatten())
    }

    /// All that a key to it must explain.
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        let has_estimates = self
            .columns()
            .flat_map(|column| &column.cells)
            .any(|cell| cell.contains(['~', '±', '–']));
        let of_columns = self.columns().filter_map(|column| column.term);
        self.terms.iter().copied().chain(of_columns).chain(has_estimates.then_some(Term::Estimate))
    }

    /// The width of the longest label.
    pub fn label_width(&self) -> usize {
        self.labels.iter().map(Label::width).fold(width(&self.heading), usize::max)
    }

    /// Blocks that fit the screen, with an empty line between them.
    pub fn render(&self, screen: Screen) -> String {
        let columns = screen.width;
        let beside_leading = columns.saturating_sub(self.leading.iter().map(Column::width).sum());
        let widest = self.groups.iter().flatten().map(Column::width).max().unwrap_or(0);
        let room = beside_leading.min(columns.saturating_sub(widest)).max(NARROWEST_NAMES);
        let label_width = self.label_width().min(room);
        let labels = self.fitted_labels(label_width, columns);
        let blocks = self.blocks(columns.saturating_sub(label_width));
        let rendered = blocks.iter().enumerate().map(|(index, block)| {
            let heading = elide(&self.heading, label_width);
            let headers = line(&heading, label_width, block, |column| &column.header);
            let mut text = screen.styled(&headers, Emphasis::Strong);
            for (row, (above, label)) in labels.iter().enumerate() {
                if index == 0 || block.iter().any(|column| !column.cell(row).is_empty()) {
                    text += above;
                    text += &line(label, label_width, block, |column| column.cell(row));
                }
            }
            text
        });
        rendered.collect::<Vec<_>>().join("\n")
    }

    /// Each row's label, and any text above the row: names that eliding would make equal get a
    /// line of their own.
    fn fitted_labels(&self, label_width: usize, columns: usize) -> Vec<(String, String)> {
        let mut meanings: BTreeMap<String, Option<&str>> = BTreeMap::new();
        for label in &self.labels {
            let meaning = meanings.entry(label.fitted(label_width)).or_insert(Some(&label.name));
            meaning.take_if(|name| *name != label.name);
        }
        let fit = |label: &Label| {
            let short = label.fitted(label_width);
            let is_readable = label.width() <= label_width
                || label.indent + width(&label.suffix()) + SHORTEST_NAME <= label_width;
            match meanings[&short].filter(|_| is_readable) {
                Some(_) => (String::new(), short),
                None if label.width() <= columns => (label.fitted(columns) + "\n", String::new()),
                None => (paragraph(&label.fitted(usize::MAX), columns), String::new()),
            }
        };
        self.labels.iter().map(fit).collect()
    }

    fn blocks(&self, room: usize) -> Vec<Vec<&Column>> {
        let mut blocks = Vec::new();
        let (mut block, mut used) = (Vec::new(), 0);
        for group in [&self.leading].into_iter().chain(&self.groups) {
            let whole: usize = group.iter().map(Column::width).sum();
            for (index, column) in group.iter().enumerate() {
                let needed = if index == 0 { whole } else { column.width() };
                if used > 0 && used + needed > room {
                    blocks.push(std::mem::take(&mut block));
                    used = 0;
                }
                used += column.width();
                block.push(column);
            }
        }
        blocks.push(block);
        blocks
    }
}

fn line<'a>(
    label: &str,
    label_width: usize,
    block: &[&'a Column],
    cell: impl Fn(&'a Column) -> &'a str,
) -> String {
    let padding = |text, columns: usize| " ".repeat(columns.saturating_sub(width(text)));
    let mut line = label.to_owned() + &padding(label, label_width);
    for column in block {
        let spaces = padding(cell(column), column.width());
        let (before, after) =
            spaces.split_at(if column.is_left_aligned { GAP } else { spaces.len() });
        line.extend([before, cell(column), after]);
    }
    line.trim_end().to_owned() + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(header: &str, cells: [&str; 2]) -> Column {
        Column::new(header, cells.map(String::from))
    }

    fn screen(width: usize) -> Screen {
        Screen { width, ..Screen::PLAIN }
    }

    fn table(names: [&str; 2]) -> TextTable {
        TextTable {
            heading: "scope".into(),
            labels: names.map(|name| Label::new(0, name)).into(),
            leading: vec![column("calls", ["1", "2,000"])],
            groups: vec![vec![column("a", ["3", ""]), column("b", ["-", ""])]],
            terms: Vec::new(),
        }
    }

    #[test]
    fn wide_characters_keep_columns_aligned() {
        let text = table(["解析する", "run"]).render(screen(40));
        assert_eq!(text, "scope     calls  a  b\n解析する      1  3  -\nrun       2,000\n");
    }

    #[test]
    fn a_group_moves_whole_to_a_block_without_its_empty_rows() {
        let text = table(["parse", "run"]).render(screen(16));
        assert_eq!(text, "scope  calls\nparse      1\nrun    2,000\n\nscope  a  b\nparse  3  -\n");
    }

    #[test]
    fn names_that_eliding_would_confuse_are_written_out() {
        let names = ["a_long_start_x_and_a_long_end", "a_long_start_y_and_a_long_end"];
        let text = table(names).render(screen(30));
        assert!(names.iter().all(|name| text.contains(&format!("\n{name}\n"))), "{text}");
    }

    #[test]
    fn marks_outlast_eliding() {
        let label =
            Label { indent: 2, name: "Prover::enforce".into(), marks: vec![("open", Term::Open)] };
        assert_eq!(label.fitted(19), "  Prov…force (open)");
    }
}
