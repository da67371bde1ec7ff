//! A serializer that writes compact JSON. Of enums it takes only unit variants, as a profile has
//! no others.

use std::fmt::{Display, Write};
use std::io;

use serde::de::value::Error;
use serde::ser::{self, Error as _, Impossible, Serialize};

/// Fails on a number that is not finite, a key that is not a string, or a variant with data.
pub fn to_json(value: &impl Serialize) -> io::Result<String> {
    let mut writer = Writer(String::new());
    value.serialize(&mut writer).map_err(io::Error::other)?;
    Ok(writer.0)
}

type Written = Result<(), Error>;

struct Writer(String);

impl Writer {
    fn literal(&mut self, value: impl Display) -> Written {
        write!(self.0, "{value}").map_err(Error::custom)
    }

    fn open(&mut self, opening: char, closing: char) -> Result<Members<'_>, Error> {
        self.0.push(opening);
        Ok(Members { writer: self, closing, is_empty: true })
    }
}

fn variant_with_data<T>(variant: &str) -> Result<T, Error> {
    Err(Error::custom(format_args!("the variant `{variant}` has data")))
}

macro_rules! literals {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method(self, value: $kind) -> Written {
            self.literal(value)
        }
    )*};
}

type Name = &'static str;

impl<'a> ser::Serializer for &'a mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Members<'a>;
    type SerializeTuple = Members<'a>;
    type SerializeTupleStruct = Members<'a>;
    type SerializeMap = Members<'a>;
    type SerializeStruct = Members<'a>;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    literals!(serialize_bool: bool);
    literals!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64);
    literals!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64);

    fn serialize_f32(self, value: f32) -> Written {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Written {
        match value.is_finite() {
            true => self.literal(value),
            false => Err(Error::custom(format_args!("JSON has no number {value}"))),
        }
    }

    fn serialize_char(self, value: char) -> Written {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, text: &str) -> Written {
        self.0.push('"');
        for letter in text.chars() {
            match letter {
                '"' | '\\' => self.0.extend(['\\', letter]),
                '\n' => self.0.push_str("\\n"),
                '\r' => self.0.push_str("\\r"),
                '\t' => self.0.push_str("\\t"),
                ..' ' => self.literal(format_args!("\\u{:04x}", u32::from(letter)))?,
                _ => self.0.push(letter),
            }
        }
        self.0.push('"');
        Ok(())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Written {
        self.collect_seq(bytes)
    }

    fn serialize_none(self) -> Written {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Written {
        self.literal("null")
    }

    fn serialize_unit_struct(self, _: Name) -> Written {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Written {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Members<'a>, Error> {
        self.open('[', ']')
    }

    fn serialize_tuple(self, _: usize) -> Result<Members<'a>, Error> {
        self.open('[', ']')
    }

    fn serialize_tuple_struct(self, _: Name, _: usize) -> Result<Members<'a>, Error> {
        self.open('[', ']')
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Members<'a>, Error> {
        self.open('{', '}')
    }

    fn serialize_struct(self, _: Name, _: usize) -> Result<Members<'a>, Error> {
        self.open('{', '}')
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: &T,
    ) -> Written {
        variant_with_data(variant)
    }

    fn serialize_tuple_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Impossible<(), Error>, Error> {
        variant_with_data(variant)
    }

    fn serialize_struct_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Impossible<(), Error>, Error> {
        variant_with_data(variant)
    }
}

/// An array or object that has been opened.
struct Members<'a> {
    writer: &'a mut Writer,
    closing: char,
    is_empty: bool,
}

impl Members<'_> {
    /// Writes an element or a key, and gives its text.
    fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<&str, Error> {
        if !std::mem::take(&mut self.is_empty) {
            self.writer.0.push(',');
        }
        let start = self.writer.0.len();
        value.serialize(&mut *self.writer)?;
        Ok(&self.writer.0[start..])
    }

    fn close(self) -> Written {
        self.writer.literal(self.closing)
    }
}

macro_rules! arrays {
    ($($kind:ident::$method:ident),*) => {$(
        impl ser::$kind for Members<'_> {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
                self.add(value).map(drop)
            }

            fn end(self) -> Written {
                self.close()
            }
        }
    )*};
}

arrays!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field
);

impl ser::SerializeMap for Members<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        let is_string = self.add(key)?.starts_with('"');
        if is_string { Ok(()) } else { Err(Error::custom("a key is not a string")) }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.writer.0.push(':');
        value.serialize(&mut *self.writer)
    }

    fn end(self) -> Written {
        self.close()
    }
}

impl ser::SerializeStruct for Members<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, key: Name, value: &T) -> Written {
        ser::SerializeMap::serialize_entry(self, key, value)
    }

    fn end(self) -> Written {
        self.close()
    }
}
