//! Gives the addresses in a profile their functions, inlined frames and source lines.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use perfscope::__private::profile::{AddressSamples, Interner, Module, SourceFrame, Symbols};
use serde::Deserialize;

use super::binary::Binary;
use super::chains::is_in_std;

/// Stands for the part of entering and leaving a scope that runs within it.
const OUR_CODE: &str = "[perfscope]";
const LARGEST_SOURCE: u64 = 16 << 20;
const LONGEST_LINE: usize = 200;

/// It keeps what it has read, as all runs of a program have the same modules.
#[derive(Default)]
pub struct Symbolizer {
    binaries: HashMap<(String, String), Binary>,
}

/// The lines of each source file, or none if it must not be shown.
type Sources = HashMap<String, Vec<String>>;

impl Symbolizer {
    /// Stores the names in a saved profile, so that they outlive the binary.
    pub fn add_names_to_file(&mut self, path: &Path) -> io::Result<()> {
        // Not as `Data`, which would drop the fields of a newer library.
        let mut profile: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
        let Some(saved) = profile.get_mut("address_samples") else { return Ok(()) };
        let mut samples = AddressSamples::deserialize(&*saved)?;
        super::check(&samples).map_err(io::Error::other)?;
        self.add_names(&mut samples);
        *saved = serde_json::to_value(samples)?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(&serde_json::to_vec(&profile)?)?;
        file.as_file().set_permissions(fs::metadata(path)?.permissions())?;
        file.persist(path)?;
        Ok(())
    }

    /// Afterwards each location has a frame. Names that the samples have already stay.
    pub fn add_names(&mut self, samples: &mut AddressSamples) {
        let mut frames_of: Vec<Vec<SourceFrame>> = (samples.locations.iter())
            .map(|location| location.frames.iter().map(|&at| samples.frames[at].clone()).collect())
            .collect();
        for (number, module) in samples.modules.iter_mut().enumerate() {
            let all = samples.locations.iter().zip(&mut frames_of);
            let mut locations: Vec<_> =
                all.filter(|(location, _)| location.module == number).collect();
            if module.symbols < Some(Symbols::Stripped) {
                let addresses = locations
                    .iter_mut()
                    .map(|(location, frames)| (location.address, &mut **frames));
                module.symbols = Some(self.look_up(module, addresses));
            }
            for (_, frames) in locations.into_iter().filter(|(_, frames)| frames.is_empty()) {
                frames.push(SourceFrame { function: bracketed(module), ..SourceFrame::default() });
            }
        }
        let mut all_frames = Interner::default();
        for (location, frames) in samples.locations.iter_mut().zip(frames_of) {
            location.frames = frames.into_iter().map(|frame| all_frames.place(frame)).collect();
        }
        samples.frames = all_frames.into_list();
    }

    fn look_up<'a>(
        &mut self,
        module: &Module,
        addresses: impl Iterator<Item = (u64, &'a mut Vec<SourceFrame>)>,
    ) -> Symbols {
        let binary = match self.binary(module) {
            Ok(binary) => binary,
            Err(cause) => return cause,
        };
        let (mut sources, mut with_line, mut without) = (Sources::new(), 0, 0);
        for (address, frames) in addresses {
            *frames = binary.frames(address);
            let has_line = frames.iter().any(|frame| frame.line.is_some());
            *(if has_line { &mut with_line } else { &mut without }) += 1;
            fold_our_code(frames);
            for frame in frames.iter_mut().filter(|frame| !is_in_std(frame)) {
                frame.text = source_line(&mut sources, frame, binary.modified);
            }
        }
        // A release build can have debug info for the standard library alone.
        match binary.has_symbol_table {
            _ if with_line > without => Symbols::Lines,
            true => Symbols::Functions,
            false => Symbols::Stripped,
        }
    }

    fn binary(&mut self, module: &Module) -> Result<&Binary, Symbols> {
        let key = (module.path.clone(), module.build_id.clone().ok_or(Symbols::FileMissing)?);
        if !self.binaries.contains_key(&key) {
            self.binaries.insert(key.clone(), Binary::open(Path::new(&key.0), &key.1)?);
        }
        Ok(&self.binaries[&key])
    }
}

/// `[libc.so.6]`, for code of which only the module is known.
fn bracketed(module: &Module) -> String {
    match Path::new(&module.path).file_name() {
        Some(name) if !module.path.starts_with('[') => format!("[{}]", name.to_string_lossy()),
        _ => module.path.clone(),
    }
}

fn fold_our_code(frames: &mut Vec<SourceFrame>) {
    let is_ours =
        |frame: &SourceFrame| frame.function.trim_start_matches('<').starts_with("perfscope::");
    let innermost = frames.iter().take_while(|frame| is_ours(frame) || is_in_std(frame)).count();
    if frames[..innermost].iter().any(is_ours) {
        frames.splice(
            ..innermost,
            [SourceFrame { function: OUR_CODE.into(), ..SourceFrame::default() }],
        );
    }
}

/// A file that changed after the build may have other text at that line, so it is not shown.
fn source_line(
    sources: &mut Sources,
    frame: &SourceFrame,
    built: Option<SystemTime>,
) -> Option<String> {
    let lines = sources.entry(frame.file.clone()?).or_insert_with_key(|path| {
        let is_as_built = |file: fs::Metadata| {
            file.is_file()
                && file.len() <= LARGEST_SOURCE
                && file.modified().is_ok_and(|at| Some(at) <= built)
        };
        let bytes =
            fs::metadata(path).is_ok_and(is_as_built).then(|| fs::read(path).ok()).flatten();
        String::from_utf8_lossy(&bytes.unwrap_or_default()).lines().map(str::to_owned).collect()
    });
    Some(
        lines
            .get(frame.line? as usize - 1)?
            .trim()
            .replace('\t', " ")
            .chars()
            .take(LONGEST_LINE)
            .collect(),
    )
}
