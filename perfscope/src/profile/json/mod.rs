//! JSON for our serde types.
//!
//! serde_json cannot be a dependency: its `PartialEq<Value>` for integers breaks type inference in
//! every dependent crate. The command's tests check this module against it.

mod read;
mod write;

pub use read::first_json_value;
pub use write::to_json;
