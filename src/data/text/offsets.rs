//! The conventions by which annotation tools count offsets in a text.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Unit {
    #[default]
    Characters,
    Utf16,
    Bytes,
}

const UNITS: [Unit; 3] = [Unit::Characters, Unit::Utf16, Unit::Bytes];

/// How the offsets of spans count. The default is Python's way.
///
/// It is parsed from `characters`, `utf16` or `bytes`. After commas may follow `inclusive`, if a
/// span's end is its last place, and `crlf`, if CRLF counts as one.
///
/// ```
/// use structmin::data::ReadOptions;
///
/// ReadOptions::new().with_offsets("utf16,inclusive".parse()?);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offsets {
    unit: Unit,
    is_inclusive: bool,
    is_crlf_one: bool,
}

impl Offsets {
    pub(crate) const CONVENTIONS: usize = 12;

    /// Every convention, with the default first.
    pub(crate) fn all() -> [Self; Self::CONVENTIONS] {
        std::array::from_fn(|convention| Self {
            unit: UNITS[convention % 3],
            is_crlf_one: convention % 6 >= 3,
            is_inclusive: convention >= 6,
        })
    }

    /// How unusual the convention is. Few tools count bytes or inclusive ends, and those often fit
    /// by chance.
    pub(crate) fn rarity(self) -> u8 {
        u8::from(self.unit == Unit::Bytes) + u8::from(self.is_inclusive)
    }

    pub(crate) fn described(self) -> String {
        let unit = ["characters", "UTF-16 units", "bytes"][self.unit as usize];
        let crlf = if self.is_crlf_one { ", with CRLF as one" } else { "" };
        let end = if self.is_inclusive { ", and their end is inclusive" } else { "" };
        format!("the offsets count {unit}{crlf}{end}")
    }
}

impl fmt::Display for Offsets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = ["characters", "utf16", "bytes"][self.unit as usize];
        let end = if self.is_inclusive { ",inclusive" } else { "" };
        write!(f, "{unit}{end}{}", if self.is_crlf_one { ",crlf" } else { "" })
    }
}

impl FromStr for Offsets {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.split(',').try_fold(Self::default(), |offsets, word| match word {
            "characters" => Ok(Self { unit: Unit::Characters, ..offsets }),
            "utf16" => Ok(Self { unit: Unit::Utf16, ..offsets }),
            "bytes" => Ok(Self { unit: Unit::Bytes, ..offsets }),
            "inclusive" => Ok(Self { is_inclusive: true, ..offsets }),
            "crlf" => Ok(Self { is_crlf_one: true, ..offsets }),
            _ => Err(Error::InvalidOptions(format!(
                "`{word}` is not one of characters, utf16, bytes, inclusive, crlf"
            ))),
        })
    }
}

/// Converts offsets under any convention to byte offsets in a text.
pub(crate) struct OffsetMap<'a> {
    text: &'a str,
    /// For each non-ASCII character and each CRLF: where it ends in each unit, and the number of
    /// CRLFs up to there.
    ends: Vec<([usize; 3], usize)>,
}

impl<'a> OffsetMap<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut ends, mut counts, mut crlfs) = (vec![([0; 3], 0)], [0; 3], 0);
        let is_plain = text.is_ascii() && !text.contains('\r');
        for (start, c) in text.char_indices().take_while(|_| !is_plain) {
            counts = [counts[0] + 1, counts[1] + c.len_utf16(), counts[2] + c.len_utf8()];
            let is_crlf = c == '\n' && text[..start].ends_with('\r');
            crlfs += usize::from(is_crlf);
            if is_crlf || !c.is_ascii() {
                ends.push((counts, crlfs));
            }
        }
        Self { text, ends }
    }

    /// `None` if an offset lies beyond the text, or inside a character.
    pub fn bytes(&self, span: &Range<usize>, offsets: Offsets) -> Option<Range<usize>> {
        let count = |&(counts, crlfs): &([usize; 3], usize)| {
            counts[offsets.unit as usize] - if offsets.is_crlf_one { crlfs } else { 0 }
        };
        let byte = |offset: usize| {
            let last = &self.ends[self.ends.partition_point(|end| count(end) <= offset) - 1];
            let byte = last.0[Unit::Bytes as usize].checked_add(offset - count(last));
            byte.filter(|&at| self.text.is_char_boundary(at))
        };
        Some(byte(span.start)?..byte(span.end.checked_add(offsets.is_inclusive.into())?)?)
    }
}
