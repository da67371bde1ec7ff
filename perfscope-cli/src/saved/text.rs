//! Opening a saved file as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::exit::Error;

/// For a profile, and for one line of a series.
pub const LARGEST_MIB: u64 = 512;

/// As UTF-8, whatever byte order mark it has.
pub fn open_text(path: &Path) -> Result<impl Read + use<>, Error> {
    let file = File::open(path).map_err(|error| Error::in_file(path, error))?;
    Ok(DecodeReaderBytesBuilder::new().strip_bom(true).build(file))
}
