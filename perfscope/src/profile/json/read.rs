//! A streaming JSON deserializer, with which the library sees whose file is at its output path.

use std::io::{BufRead, Bytes};
use std::iter::Peekable;

use serde::de::value::Error;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess,
    SeqAccess, Visitor,
};

/// The file may be anyone's, and the thread that reads it may have a small stack.
const MAX_DEPTH: usize = 32;

/// `None` unless the text starts with a whole `T`. What follows the value is not read.
pub fn first_json_value<T: DeserializeOwned>(text: impl BufRead) -> Option<T> {
    T::deserialize(&mut Reader { bytes: text.bytes().peekable(), depth: 0 }).ok()
}

fn invalid() -> Error {
    Error::custom("invalid JSON")
}

struct Reader<R: BufRead> {
    bytes: Peekable<Bytes<R>>,
    depth: usize,
}

impl<R: BufRead> Reader<R> {
    fn next_if(&mut self, is_wanted: impl Fn(u8) -> bool) -> Option<u8> {
        self.bytes.next_if(|byte| byte.as_ref().is_ok_and(|&byte| is_wanted(byte)))?.ok()
    }

    fn next(&mut self) -> Result<u8, Error> {
        self.next_if(|_| true).ok_or_else(invalid)
    }

    /// Skips white space, and then consumes `token` if it comes next.
    fn accept(&mut self, token: u8) -> bool {
        while self.next_if(|byte| b" \t\r\n".contains(&byte)).is_some() {}
        self.next_if(|byte| byte == token).is_some()
    }

    fn expect(&mut self, token: u8) -> Result<(), Error> {
        self.accept(token).then_some(()).ok_or_else(invalid)
    }

    /// A number or a keyword.
    fn word(&mut self) -> String {
        let is_part = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte);
        std::iter::from_fn(|| self.next_if(is_part)).map(char::from).collect()
    }

    /// The rest of a string whose opening quote has been consumed.
    fn string(&mut self) -> Result<String, Error> {
        let mut text = Vec::new();
        loop {
            match self.next()? {
                b'"' => return String::from_utf8(text).map_err(Error::custom),
                b'\\' => text.extend(self.escaped()?.encode_utf8(&mut [0; 4]).bytes()),
                ..b' ' => return Err(invalid()),
                byte => text.push(byte),
            }
        }
    }

    fn escaped(&mut self) -> Result<char, Error> {
        Ok(match self.next()? {
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            b'b' => '\x08',
            b'f' => '\x0c',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => {
                let mut units = [self.utf16_unit()?, 0];
                let is_high_surrogate = (0xd800..0xdc00).contains(&units[0]);
                if is_high_surrogate && [self.next()?, self.next()?] == *b"\\u" {
                    units[1] = self.utf16_unit()?;
                }
                char::decode_utf16(units).next().and_then(Result::ok).ok_or_else(invalid)?
            }
            _ => return Err(invalid()),
        })
    }

    fn utf16_unit(&mut self) -> Result<u16, Error> {
        (0..4).try_fold(0, |unit, _| {
            let digit = char::from(self.next()?).to_digit(16).ok_or_else(invalid)?;
            Ok(unit << 4 | digit as u16)
        })
    }

    /// The rest of an array or object whose opening bracket has been consumed.
    fn members<T>(
        &mut self,
        closing: u8,
        visit: impl FnOnce(&mut Members<'_, R>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::custom("nested too deeply"));
        }
        let mut members = Members { reader: self, closing, is_first: true, is_closed: false };
        let value = visit(&mut members)?;
        // A tuple's visitor stops after its last element, before the bracket.
        if !members.is_closed {
            self.expect(closing)?;
        }
        self.depth -= 1;
        Ok(value)
    }
}

impl<'de, R: BufRead> Deserializer<'de> for &mut Reader<R> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.accept(b'"') {
            return visitor.visit_string(self.string()?);
        } else if self.accept(b'[') {
            return self.members(b']', |members| visitor.visit_seq(members));
        } else if self.accept(b'{') {
            return self.members(b'}', |members| visitor.visit_map(members));
        }
        let word = self.word();
        // Rust's parsers would also take `+1`, `.5`, `inf` and `NaN`.
        let is_number = word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
        match (&*word, word.parse(), word.parse()) {
            ("null", ..) => visitor.visit_unit(),
            ("true" | "false", ..) => visitor.visit_bool(word == "true"),
            _ if !is_number => Err(invalid()),
            (_, Ok(unsigned), _) => visitor.visit_u64(unsigned),
            (_, _, Ok(signed)) => visitor.visit_i64(signed),
            _ => visitor.visit_f64(word.parse().map_err(Error::custom)?),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.accept(b'n') {
            true if self.word() == "ull" => visitor.visit_none(),
            true => Err(invalid()),
            false => visitor.visit_some(self),
        }
    }

    /// Only unit variants, which are strings.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.expect(b'"')?;
        visitor.visit_enum(self.string()?.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

struct Members<'a, R: BufRead> {
    reader: &'a mut Reader<R>,
    closing: u8,
    is_first: bool,
    is_closed: bool,
}

impl<R: BufRead> Members<'_, R> {
    /// Consumes the comma before the next member, or else the closing bracket.
    fn has_next(&mut self) -> Result<bool, Error> {
        self.is_closed = self.is_closed || self.reader.accept(self.closing);
        if !self.is_closed && !std::mem::take(&mut self.is_first) {
            self.reader.expect(b',')?;
        }
        Ok(!self.is_closed)
    }
}

impl<'de, R: BufRead> SeqAccess<'de> for Members<'_, R> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.has_next()?.then(|| seed.deserialize(&mut *self.reader)).transpose()
    }
}

impl<'de, R: BufRead> MapAccess<'de> for Members<'_, R> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if !self.has_next()? {
            return Ok(None);
        }
        self.reader.expect(b'"')?;
        seed.deserialize(self.reader.string()?.into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.reader.expect(b':')?;
        seed.deserialize(&mut *self.reader)
    }
}
