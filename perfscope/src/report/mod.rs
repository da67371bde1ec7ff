//! A profile as the summary or as JSON.

/// Which view of the scopes the summary shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Flat,
    Tree,
    Threads,
}
