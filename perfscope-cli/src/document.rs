//! Paragraphs and tables, for a terminal or as Markdown.

use perfscope::__private::report::screen::{Emphasis, Screen};
use perfscope::__private::report::table::{Column, Label, TextTable};
use perfscope::__private::report::text::printable;

pub enum Block {
    Headline(String),
    Heading(String),
    Lines(Vec<String>),
    /// How to read what follows.
    Key(String),
    Findings(Vec<String>),
    Table(TextTable),
    /// To be copied, so it is never wrapped.
    Command(String),
}

#[derive(Default)]
pub struct Document(pub Vec<Block>);

/// A table from its rows, each a label and a cell for each header.
pub fn table<const N: usize>(
    heading: &str,
    headers: [&str; N],
    rows: Vec<(Label, [String; N])>,
) -> TextTable {
    let column = |at: usize| Column::new(headers[at], rows.iter().map(|row| row.1[at].clone()));
    TextTable {
        heading: heading.to_owned(),
        labels: rows.iter().map(|row| row.0.clone()).collect(),
        leading: (0..N).map(column).filter(Column::has_figures).collect(),
        ..TextTable::default()
    }
}

impl Document {
    /// Leaves out a block with nothing in it.
    pub fn push(&mut self, block: Block) {
        match &block {
            Block::Lines(lines) | Block::Findings(lines) if lines.is_empty() => {}
            Block::Key(key) if key.is_empty() => {}
            Block::Table(table) if table.labels.is_empty() => {}
            _ => self.0.push(block),
        }
    }

    /// With its heading, unless it is empty.
    pub fn section(&mut self, heading: impl Into<String>, block: Block) {
        let at = self.0.len();
        self.push(block);
        if self.0.len() > at {
            self.0.insert(at, Block::Heading(heading.into()));
        }
    }

    pub fn text(&self, screen: Screen) -> String {
        let paragraphs = |lines: &[String], emphasis| -> String {
            lines.iter().map(|line| screen.paragraph(line, emphasis)).collect()
        };
        let mut text = String::new();
        let mut previous = None;
        for block in &self.0 {
            let follows_on = matches!(
                (previous.replace(block), block),
                (None | Some(Block::Heading(_)), _)
                    | (Some(Block::Headline(_) | Block::Findings(_)), Block::Lines(_))
                    | (_, Block::Command(_) | Block::Key(_))
            );
            text += if follows_on { "" } else { "\n" };
            text += &match block {
                Block::Headline(line) => screen.paragraph(line, Emphasis::Strong),
                Block::Heading(line) => screen.paragraph(&format!("{line}:"), Emphasis::None),
                Block::Lines(lines) => paragraphs(lines, Emphasis::None),
                Block::Key(key) => screen.paragraph(key, Emphasis::Faint),
                Block::Findings(lines) => paragraphs(lines, Emphasis::Notable),
                Block::Table(table) => table.render(screen),
                Block::Command(command) => format!("  {}\n", printable(command)),
            };
        }
        text
    }

    pub fn markdown(&self) -> String {
        let blocks = self.0.iter().map(|block| match block {
            Block::Headline(line) => format!("### {}\n", escaped(line)),
            Block::Heading(line) => format!("**{}**\n", escaped(line)),
            Block::Key(key) => escaped(key) + "\n",
            Block::Lines(lines) | Block::Findings(lines) if lines.len() == 1 => {
                escaped(&lines[0]) + "\n"
            }
            Block::Lines(lines) | Block::Findings(lines) => {
                lines.iter().map(|line| format!("- {}\n", escaped(line))).collect()
            }
            Block::Table(table) => markdown_table(table),
            Block::Command(command) => {
                // A fence ends only at a line that starts with one, and this is one line.
                format!("```sh\n{}\n```\n", printable(command))
            }
        });
        blocks.collect::<Vec<_>>().join("\n")
    }
}

fn markdown_table(table: &TextTable) -> String {
    let columns: Vec<&Column> = table.columns().collect();
    let line = |first: String, cell: &dyn Fn(&Column) -> String| {
        let cells: String = columns.iter().map(|column| format!(" {} |", cell(column))).collect();
        format!("| {first} |{cells}\n")
    };
    let mut text = line(escaped(&table.heading), &|column| escaped(&column.header));
    text += &line(":--".into(), &|_| "--:".into());
    for (row, label) in table.labels.iter().enumerate() {
        let name = escaped(&format!("{}{}", label.name, label.suffix()));
        text += &line("&ensp;".repeat(label.indent) + &name, &|column| escaped(column.cell(row)));
    }
    text
}

/// So that no text becomes markup, a link or HTML.
fn escaped(text: &str) -> String {
    let letters: Vec<char> = printable(text).chars().collect();
    let is_word =
        |at: Option<usize>| at.and_then(|at| letters.get(at)).is_some_and(|c| c.is_alphanumeric());
    let mut safe = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let needs_backslash = match letter {
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '#' | '$' => true,
            '_' => !is_word(at.checked_sub(1)) || !is_word(Some(at + 1)),
            '-' | '+' => at == 0 && letters.get(1) == Some(&' '),
            ':' => letters[at..].starts_with(&[':', '/', '/']),
            '.' => letters[..at].ends_with(&['w'; 3]),
            _ => false,
        };
        match letter {
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '&' => safe += "&amp;",
            _ => safe.extend(needs_backslash.then_some('\\').into_iter().chain([letter])),
        }
    }
    safe
}
