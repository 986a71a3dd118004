//! Reads MessagePack into the types that expect it.
//!
//! `rmp_serde` compiles its whole decoder anew for each type and field that it reads, which for the
//! solvers' structs is a sixth of this crate's code. Here it decodes each kind of scalar once, and
//! containers are taken as their type asks.

use rmp::Marker;
use rmp::decode::{read_array_len, read_bin_len, read_map_len, read_str_len};
use rmp_serde::decode::Error;
use serde::Deserialize;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

/// Takes a value, as `rmp_serde::encode::write_named` wrote it, from the front of `bytes`.
pub(crate) fn read<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, Error> {
    let mut reader = PackReader(bytes);
    let value = T::deserialize(&mut reader)?;
    *bytes = reader.0;
    Ok(value)
}

struct PackReader<'de>(&'de [u8]);

impl<'de> PackReader<'de> {
    fn next_marker(&self) -> Option<Marker> {
        self.0.first().map(|&byte| Marker::from_u8(byte))
    }

    fn bytes(&mut self, len: u32) -> Result<&'de [u8], Error> {
        self.0.split_off(..len as usize).ok_or(Error::LengthMismatch(len))
    }

    fn text(&mut self) -> Result<&'de str, Error> {
        let len = read_str_len(&mut self.0)?;
        Ok(str::from_utf8(self.bytes(len)?)?)
    }

    fn array(&mut self) -> Result<PackItems<'_, 'de>, Error> {
        Ok(PackItems { left: read_array_len(&mut self.0)?, reader: self })
    }

    fn map(&mut self) -> Result<PackItems<'_, 'de>, Error> {
        Ok(PackItems { left: read_map_len(&mut self.0)?, reader: self })
    }
}

/// The elements of an array, or the entries of a map.
struct PackItems<'a, 'de> {
    left: u32,
    reader: &'a mut PackReader<'de>,
}

impl PackItems<'_, '_> {
    fn check_all_read(&self) -> Result<(), Error> {
        if self.left == 0 { Ok(()) } else { Err(Error::LengthMismatch(self.left)) }
    }
}

macro_rules! scalars {
    ($($deserialize:ident $visit:ident $type:ty),*) => {$(
        fn $deserialize<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(<$type>::deserialize(&mut rmp_serde::Deserializer::new(&mut self.0))?)
        }
    )*};
}

macro_rules! same_as {
    ($($method:ident($($argument:ty),*) => $other:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Result<V::Value, Error> {
            self.$other(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut PackReader<'de> {
    type Error = Error;

    scalars!(
        deserialize_bool visit_bool bool, deserialize_f32 visit_f32 f32, deserialize_f64 visit_f64 f64,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128
    );

    same_as!(
        deserialize_i8() => deserialize_i64, deserialize_i16() => deserialize_i64, deserialize_i32() => deserialize_i64,
        deserialize_u8() => deserialize_u64, deserialize_u16() => deserialize_u64, deserialize_u32() => deserialize_u64,
        deserialize_char() => deserialize_str, deserialize_string() => deserialize_str,
        deserialize_identifier() => deserialize_str, deserialize_byte_buf() => deserialize_bytes,
        deserialize_tuple(usize) => deserialize_seq, deserialize_tuple_struct(&'static str, usize) => deserialize_seq,
        deserialize_struct(&'static str, &'static [&'static str]) => deserialize_map,
        deserialize_unit() => deserialize_ignored_any, deserialize_unit_struct(&'static str) => deserialize_ignored_any
    );

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        rmp_serde::Deserializer::new(&mut self.0).deserialize_any(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_any(de::IgnoredAny).and_then(|_| visitor.visit_unit())
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let len = read_bin_len(&mut self.0)?;
        visitor.visit_bytes(self.bytes(len)?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.next_marker() {
            Some(Marker::Null) => self.bytes(1).and_then(|_| visitor.visit_none()),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut items = self.array()?;
        let value = visitor.visit_seq(&mut items)?;
        items.check_all_read().map(|()| value)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut items = self.map()?;
        let value = visitor.visit_map(&mut items)?;
        items.check_all_read().map(|()| value)
    }

    /// A variant without data is its name. Any other is a map from its name to its data.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.next_marker() == Some(Marker::FixMap(1)) {
            visitor.visit_enum(de::value::MapAccessDeserializer::new(self.map()?))
        } else {
            visitor.visit_enum(de::value::StrDeserializer::new(self.text()?))
        }
    }
}

impl<'de> de::SeqAccess<'de> for PackItems<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.reader).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left as usize)
    }
}

impl<'de> de::MapAccess<'de> for PackItems<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.reader)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::time::Duration;

    use serde::Serialize;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Unit;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Newtype(i8);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Variant {
        Unit,
        Newtype(Newtype),
        Tuple(u8, char),
        Struct { time: Duration },
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(f64),
        Text(String),
    }

    /// All of serde's data model, which a user's own method may use in a checkpoint.
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Everything {
        scalars: (bool, f32, f64, i16, i64, i128, u32, u64, u128, String, (), Unit),
        options: [Option<u8>; 2],
        variants: Vec<Variant>,
        untagged: Vec<Untagged>,
        map: BTreeMap<u32, ndarray::Array2<f64>>,
        bytes: serde_bytes::ByteBuf,
    }

    #[test]
    fn reads_what_rmp_serde_writes_and_refuses_it_cut_short() {
        let time = Duration::from_millis(1500);
        let value = Everything {
            scalars: (
                true,
                0.5,
                f64::INFINITY,
                300,
                -1 << 40,
                -1 << 100,
                7,
                u64::MAX,
                1 << 100,
                "é".into(),
                (),
                Unit,
            ),
            options: [None, Some(200)],
            variants: vec![
                Variant::Unit,
                Variant::Newtype(Newtype(-3)),
                Variant::Tuple(1, 'λ'),
                Variant::Struct { time },
            ],
            untagged: vec![Untagged::Number(1.5), Untagged::Text("a".into())],
            map: [(4, ndarray::array![[1.0, 2.0]])].into(),
            bytes: vec![0, 255].into(),
        };
        let mut bytes = rmp_serde::to_vec_named(&value).unwrap();
        for len in 0..bytes.len() {
            assert!(read::<Everything>(&mut &bytes[..len]).is_err(), "{len} bytes");
        }
        bytes.push(9);
        let mut rest = &bytes[..];
        assert_eq!(read::<Everything>(&mut rest).unwrap(), value);
        assert_eq!(rest, [9]);
    }
}
