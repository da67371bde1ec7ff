//! Text for the user to paste into a shell.

/// One word for a shell.
pub fn quote(text: &str) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.quote(text).map_or_else(|_| text.to_owned(), Into::into)
}
