//! `PERFSCOPE_OUT`, and paths as people type them.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use crate::spelling::excerpt;

/// Endings that ask for a file, in a format that only the command writes or that none does.
const REPORT_EXTENSIONS: [&str; 13] = [
    "html", "htm", "csv", "tsv", "md", "txt", "log", "svg", "folded", "pprof", "pb", "gz", "jsonl",
];

/// The paths are absolute, so the program may change its directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    Folder(PathBuf),
    File(PathBuf),
}

/// Does what a shell would have done with a leading `~`, had it not been quoted.
pub fn expand_home(path: &Path) -> Result<PathBuf, String> {
    let first = match path.components().next() {
        Some(Component::Normal(first)) => first.to_string_lossy(),
        _ => return Ok(path.to_owned()),
    };
    if let Some(rest) = path.as_os_str().to_str().and_then(|text| text.strip_prefix('~'))
        && first == "~"
    {
        let mut home =
            std::env::home_dir().ok_or("`~` has no meaning, as HOME is not set")?.into_os_string();
        home.push(rest);
        return Ok(home.into());
    }
    if first.starts_with(['~', '$']) && !Path::new(&*first).exists() {
        let first = excerpt(&first);
        return Err(format!(
            "no shell has expanded `{first}`; take off the quotes, or write `./{first}`"
        ));
    }
    Ok(path.to_owned())
}

fn has_extension(path: &Path, extension: &str) -> bool {
    let text = path.as_os_str().as_encoded_bytes().to_ascii_lowercase();
    text.strip_suffix(extension.as_bytes()).is_some_and(|stem| stem.ends_with(b"."))
}

/// Whether the path reads as a report's file, such as `p.html`, and is no folder already.
pub fn names_a_report(path: &Path) -> bool {
    REPORT_EXTENSIONS.iter().any(|extension| has_extension(path, extension)) && !path.is_dir()
}

impl Output {
    /// It also gives a line for the user, if the profile goes elsewhere than they wrote.
    pub(super) fn parse(raw: &OsStr) -> Result<(Self, Option<String>), String> {
        let typed = raw.to_str().map_or(Path::new(raw), |text| Path::new(text.trim()));
        let shown = excerpt(&typed.to_string_lossy());
        let refused = |cause: String| format!("{cause}; nothing will be saved");
        if ["-", "/dev/stdout", "/dev/stderr"].map(Path::new).contains(&typed) {
            return Err(refused(format!(
                "`{shown}` would mix the profile into the program's output, so give a folder or a .json path"
            )));
        }
        let path = std::path::absolute(expand_home(typed).map_err(refused)?)
            .map_err(|error| refused(format!("cannot tell where `{shown}` is: {error}")))?;
        if names_a_report(&path) {
            let json = excerpt(&typed.with_extension("json").to_string_lossy());
            let remark = format!(
                "a program saves only JSON, so the profile goes to {json}; `perfscope report {json} -o {shown}` converts it"
            );
            return Ok((Self::File(path.with_extension("json")), Some(remark)));
        }
        Ok((if has_extension(&path, "json") { Self::File(path) } else { Self::Folder(path) }, None))
    }
}
