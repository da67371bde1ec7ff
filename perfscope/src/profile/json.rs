//! Our data as JSON.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;
use struson::reader::{JsonReader, JsonStreamReader};
use struson::writer::{JsonStreamWriter, JsonWriter};

pub fn to_json(value: &impl Serialize) -> io::Result<String> {
    let mut writer = JsonStreamWriter::new(Vec::new());
    writer.serialize_value(value).map_err(io::Error::other)?;
    String::from_utf8(writer.finish_document()?).map_err(io::Error::other)
}

/// What follows the value is not read.
pub fn first_json_value<T: DeserializeOwned>(text: impl Read) -> Option<T> {
    JsonStreamReader::new(text).deserialize_next().ok()
}
