//! A long vector of floats as bytes, without its zeros.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The length, one bit for each entry that is not +0, and those entries in little-endian order.
#[derive(Serialize, Deserialize)]
pub(crate) struct Packed(usize, ByteBuf, ByteBuf);

impl Packed {
    pub fn new(vector: impl Iterator<Item = f64>) -> Self {
        let (mut len, mut mask, mut values) = (0usize, Vec::new(), Vec::new());
        for value in vector {
            mask.resize(len / 8 + 1, 0);
            if value.to_bits() != 0 {
                mask[len / 8] |= 1 << (len % 8);
                values.extend(value.to_le_bytes());
            }
            len += 1;
        }
        Self(len, mask.into(), values.into())
    }

    /// `None` if the bytes fall short of the length.
    pub fn unpack<V: FromIterator<f64>>(self) -> Option<V> {
        let Self(len, mask, values) = self;
        let mut values = values.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
        let entry = |index: usize| match mask.get(index / 8)? >> (index % 8) & 1 {
            0 => Some(0.0),
            _ => values.next(),
        };
        (0..len).map(entry).collect()
    }
}
