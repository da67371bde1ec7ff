//! One program or library: its symbols and debug info, in itself or in a file beside it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use addr2line::Loader;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use perfscope::__private::machine::Elf;
use perfscope::__private::profile::{SourceFrame, Symbols};

use super::chains::is_in_std;
use super::{function_names, selected_routines};

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";

pub struct Binary {
    pub modified: Option<SystemTime>,
    pub has_symbol_table: bool,
    /// These go before any symbol, so that a routine has one name on every CPU.
    routines: Vec<(Range<u64>, &'static str)>,
    /// By rising address. The names are mangled.
    symbols: Vec<(Range<u64>, String)>,
    debug_info: Option<Loader>,
}

/// Opens nothing but a regular file: a profile from elsewhere can name any path.
fn open_build(path: &Path, build_id: &str) -> Result<File, Symbols> {
    let file =
        path.is_file().then(|| File::open(path).ok()).flatten().ok_or(Symbols::FileMissing)?;
    let found = Elf::read(&file).and_then(|elf| elf.build_id);
    if found.as_deref() == Some(build_id) { Ok(file) } else { Err(Symbols::OtherBuild) }
}

/// Where gdb looks for separate debug info: by build id, and by the name in `.gnu_debuglink`.
fn debug_file_candidates(path: &Path, build_id: &str, link: Option<&OsStr>) -> Vec<PathBuf> {
    let (system, folder) = (Path::new(SYSTEM_DEBUG_FOLDER), path.parent().unwrap_or(path));
    let by_id = build_id.split_at_checked(2);
    let by_id = by_id.map(|(first, rest)| system.join(format!(".build-id/{first}/{rest}.debug")));
    let folders = [
        folder.into(),
        folder.join(".debug"),
        system.join(folder.strip_prefix("/").unwrap_or(folder)),
    ];
    by_id.into_iter().chain(folders.iter().filter_map(|folder| Some(folder.join(link?)))).collect()
}

/// A symbol covers only its own size. Otherwise the functions that were stripped would go by the
/// name of whichever one stands before them.
fn functions_in<'a>(object: &impl Object<'a>) -> Vec<(Range<u64>, String)> {
    let symbols = object.symbols().chain(object.dynamic_symbols());
    let functions = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    let functions = functions.filter_map(|symbol| {
        let end = symbol.address().checked_add(symbol.size())?;
        Some((symbol.address()..end, symbol.name().ok()?.to_owned()))
    });
    functions.collect()
}

impl Binary {
    /// Every file that it reads has this build id.
    pub fn open(path: &Path, build_id: &str) -> Result<Self, Symbols> {
        let own = open_build(path, build_id).map(ReadCache::new);
        let object = own.as_ref().ok().and_then(|file| object::File::parse(file).ok());
        let link = object.as_ref().and_then(|object| object.gnu_debuglink().ok()?);
        let link = link.map(|(name, _)| String::from_utf8_lossy(name).into_owned());
        let separate = debug_file_candidates(path, build_id, link.as_deref().map(OsStr::new))
            .into_iter()
            .find_map(|path| Some((ReadCache::new(open_build(&path, build_id).ok()?), path)));
        let debug = separate.as_ref().and_then(|(file, _)| object::File::parse(file).ok());
        if object.is_none() && debug.is_none() {
            return Err(own.as_ref().err().copied().unwrap_or(Symbols::FileMissing));
        }

        let objects = || object.iter().chain(&debug);
        let mut symbols: Vec<_> = objects().flat_map(functions_in).collect();
        // Of the aliases at one address the shortest stays, such as `malloc` for `__libc_malloc`.
        symbols.sort_by(|a, b| (a.0.start, a.1.len(), &a.1).cmp(&(b.0.start, b.1.len(), &b.1)));
        symbols.dedup_by_key(|symbol| symbol.0.start);
        let with_debug_info = separate.as_ref().map_or(path, |(_, path)| path);
        Ok(Self {
            modified: fs::metadata(if object.is_some() { path } else { with_debug_info })
                .and_then(|file| file.modified())
                .ok(),
            has_symbol_table: objects().any(|object| object.symbol_table().is_some()),
            routines: object
                .as_ref()
                .map_or(Vec::new(), |object| selected_routines::of(object, build_id)),
            symbols,
            debug_info: Loader::new(with_debug_info).ok(),
        })
    }

    /// Innermost first, as in a location. It is empty if nothing is known of the address.
    pub fn frames(&self, address: u64) -> Vec<SourceFrame> {
        let mut frames = self.debug_frames(address);
        let routine = self.routines.iter().find(|(range, _)| range.contains(&address));
        let before =
            self.symbols[..self.symbols.partition_point(|it| it.0.start <= address)].last();
        let symbol = before.filter(|(range, _)| range.contains(&address));
        let symbol = symbol.map(|(_, name)| function_names::plain(name));
        // With `debug = "line-tables-only"`, only the symbol has the function's whole path.
        if let Some(function) = routine.map(|(_, name)| (*name).to_owned()).or(symbol) {
            let outermost = frames.pop().unwrap_or_default();
            frames.push(SourceFrame { function, ..outermost });
        }
        function_names::name_closures(&mut frames);
        frames
    }

    fn debug_frames(&self, address: u64) -> Vec<SourceFrame> {
        let Some(Ok(mut found)) = self.debug_info.as_ref().map(|info| info.find_frames(address))
        else {
            return Vec::new();
        };
        let frames = std::iter::from_fn(|| found.next().ok()?).map(|frame| {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let location = frame.location.as_ref();
            let has_name = name.is_some();
            let frame = SourceFrame {
                function: function_names::plain(&name.unwrap_or_default()),
                file: location.and_then(|location| location.file).map(str::to_owned),
                line: location.and_then(|location| location.line).filter(|&line| line > 0),
                text: None,
            };
            // Split debug info whose .dwo or .dwp is gone leaves a line table, and no inlined frames.
            // A line of the standard library then cannot be traced to the user's own.
            if !has_name && is_in_std(&frame) { SourceFrame::default() } else { frame }
        });
        frames.collect()
    }
}
