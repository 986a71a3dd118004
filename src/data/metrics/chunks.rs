//! Reads chunks out of tags, by conlleval's rules extended to BIOES and BILOU, and knows which
//! tags each scheme allows.

use crate::named_enum::named_enum;

/// A scheme fits data of which it finds at most this share of the chunks ill-formed.
const NOISE: f64 = 0.05;

named_enum! {
    /// How tags mark chunks.
    Scheme {
        /// `B` begins every chunk, and `I` continues it.
        Iob2 = "iob2",
        /// `B`, `I` and `E`, or `S` for a chunk of one. BILOU and BMES are the same with other letters.
        Bioes = "bioes",
        /// `E` ends every chunk.
        Ioe2 = "ioe2",
        /// `I` throughout, but `B` where a chunk touches another of its type. IO tags are a case of it.
        Iob1 = "iob1",
        /// `I` throughout, but `E` where a chunk is followed by another of its type.
        Ioe1 = "ioe1",
    }
}

/// A tag's place in its chunk.
#[derive(Clone, Copy, PartialEq)]
enum TagPosition {
    Outside,
    Begin,
    Inside,
    End,
    Single,
}
use TagPosition::{Begin, End, Inside, Outside, Single};

/// A run of tokens that tags such as `B-LOC` and `I-LOC` mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Chunk<'a> {
    /// Its first token, from 0.
    pub start: usize,
    /// The token after its last.
    pub end: usize,
    /// Its type, such as `LOC`.
    pub kind: &'a str,
}

fn place_of(letter: u8) -> Option<TagPosition> {
    Some(match letter {
        b'B' => Begin,
        b'I' | b'M' => Inside,
        b'E' | b'L' => End,
        b'S' | b'U' => Single,
        _ => return None,
    })
}

/// A tag's place and type, unless it is no chunk tag. `B-LOC`, `B_LOC`, `LOC-B` and `LOC_B` are alike.
#[inline]
fn parse(tag: &str) -> Option<(TagPosition, &str)> {
    let first = match *tag.as_bytes() {
        [b'O'] | [b'O', b'-', ..] => Some(Outside),
        [b'[' | b']'] | [b'[' | b']', b'-', ..] => Some(Single),
        [letter] | [letter, b'-', ..] | [letter, b'_', _, ..] => place_of(letter),
        _ => None,
    };
    match (first, tag.as_bytes()) {
        (Some(place), _) => Some((place, tag.get(2..).unwrap_or(""))),
        (None, &[_, .., b'-' | b'_', letter]) => Some((place_of(letter)?, &tag[..tag.len() - 2])),
        _ => None,
    }
}

/// The type of a chunk tag that has one.
pub(crate) fn chunk_type(tag: &str) -> Option<&str> {
    parse(tag).filter(|&(place, kind)| place != Outside && !kind.is_empty()).map(|(_, kind)| kind)
}

/// A tag of no known form counts as `O`, and so do both ends of the sequence.
fn parse_or_outside(tag: Option<&str>) -> (TagPosition, &str) {
    tag.and_then(parse).unwrap_or((Outside, ""))
}

/// Whether `tag` is a chunk tag other than `O`, or `None` if it is no chunk tag.
pub(crate) fn is_in_chunk(tag: &str) -> Option<bool> {
    parse(tag).map(|(place, _)| place != Outside)
}

/// Whether two neighbouring tags are in one chunk.
pub(crate) fn continues(previous: &str, next: &str) -> bool {
    let ((before, kind), (after, next_kind)) =
        (parse_or_outside(Some(previous)), parse_or_outside(Some(next)));
    matches!(before, Begin | Inside) && matches!(after, Inside | End) && kind == next_kind
}

/// The chunks in order. An `I` or `E` that continues nothing opens a chunk.
pub fn chunks<'a>(tags: &[&'a str]) -> Vec<Chunk<'a>> {
    let mut chunks: Vec<Chunk> = Vec::new();
    for (position, tag) in tags.iter().enumerate() {
        match (parse_or_outside(Some(tag)), chunks.last_mut()) {
            ((Outside, _), _) => {}
            (_, Some(last)) if continues(tags[position - 1], tag) => last.end += 1,
            ((_, kind), _) => chunks.push(Chunk { start: position, end: position + 1, kind }),
        }
    }
    chunks
}

impl Scheme {
    pub(super) const ALL: [Self; 5] = [Self::Iob2, Self::Bioes, Self::Ioe2, Self::Iob1, Self::Ioe1];

    /// Whether a chunk may begin with `first` after `previous`.
    fn may_open(self, previous: (TagPosition, &str), (first, kind): (TagPosition, &str)) -> bool {
        match self {
            Self::Iob2 => first == Begin,
            Self::Bioes => matches!(first, Begin | Single),
            Self::Ioe2 | Self::Ioe1 => matches!(first, Inside | End),
            Self::Iob1 => {
                first == Inside || (first == Begin && previous.0 != Outside && previous.1 == kind)
            }
        }
    }

    /// Whether a chunk may end with `last` before `next`.
    fn may_close(self, (last, kind): (TagPosition, &str), next: (TagPosition, &str)) -> bool {
        match self {
            Self::Ioe1 => last == Inside || (last == End && next.0 != Outside && next.1 == kind),
            _ => matches!(last, End | Single) == matches!(self, Self::Bioes | Self::Ioe2),
        }
    }

    /// Whether `next` may follow `previous`. `None` is either end of the sequence.
    pub fn allows(self, previous: Option<&str>, next: Option<&str>) -> bool {
        let (before, after) = (parse_or_outside(previous), parse_or_outside(next));
        previous.zip(next).is_some_and(|(previous, next)| continues(previous, next))
            || (before.0 == Outside || self.may_close(before, after))
                && (after.0 == Outside || self.may_open(before, after))
    }

    pub(super) fn is_well_formed(self, tags: &[&str], chunk: Chunk) -> bool {
        self.fits(tags, chunk, |_| false)
    }

    /// Whether `chunk` is well-formed. A boundary next to an unknown tag fits any scheme.
    fn fits(self, tags: &[&str], chunk: Chunk, is_unknown: impl Fn(usize) -> bool) -> bool {
        let at = |position: usize| parse_or_outside(tags.get(position).copied());
        let before = chunk.start.wrapping_sub(1);
        (is_unknown(before) || self.may_open(at(before), at(chunk.start)))
            && (is_unknown(chunk.end) || self.may_close(at(chunk.end - 1), at(chunk.end)))
    }
}

/// Counts how well the true tags so far fit each scheme.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SchemeVotes {
    chunk_tags: usize,
    other_tags: usize,
    chunks: usize,
    well_formed: [usize; Scheme::ALL.len()],
}

impl SchemeVotes {
    pub fn add(&mut self, tags: &[&str]) {
        self.vote(tags, |_| false);
    }

    /// As [`add`](Self::add), where some tags are unknown.
    pub fn add_partial(&mut self, tags: &[Option<&str>]) {
        let filled = Vec::from_iter(tags.iter().map(|tag| tag.unwrap_or("O")));
        self.vote(&filled, |position| tags.get(position) == Some(&None));
    }

    fn vote(&mut self, tags: &[&str], is_unknown: impl Fn(usize) -> bool) {
        for tag in tags {
            match is_in_chunk(tag) {
                Some(is_in_chunk) => self.chunk_tags += usize::from(is_in_chunk),
                None => self.other_tags += 1,
            }
        }
        for chunk in chunks(tags) {
            self.chunks += 1;
            for (count, scheme) in self.well_formed.iter_mut().zip(Scheme::ALL) {
                *count += usize::from(scheme.fits(tags, chunk, &is_unknown));
            }
        }
    }

    /// Whether the tags are mostly chunk tags.
    pub fn has_chunks(&self) -> bool {
        self.other_tags <= self.chunk_tags
    }

    /// The place in [`Scheme::ALL`] of the one that fits best.
    pub(super) fn best(&self) -> usize {
        (0..Scheme::ALL.len()).rev().max_by_key(|&place| self.well_formed[place]).unwrap_or(0)
    }

    /// The scheme that the tags follow, apart from a few mistakes.
    pub fn scheme(&self) -> Option<Scheme> {
        let fits = self.well_formed[self.best()] as f64 >= (1.0 - NOISE) * self.chunks as f64;
        (self.chunks > 0 && self.has_chunks() && fits).then(|| Scheme::ALL[self.best()])
    }
}
