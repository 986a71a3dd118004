//! Finds the way to count offsets that explains all the spans of a file.

use serde_json::Value;

use super::annotated_span::{AnnotatedSpan, Placement};
use super::record::{get, marks};
use crate::data::Offsets;
use crate::data::layout::JsonLayout;
use crate::data::text::offsets::Ruler;
use crate::data::text::words::RawText;

/// Annotators slip, so one way is better than another if it fits better this many times as often.
const MARGIN: usize = 5;

/// And it must do so for one in this many of the spans that the two put elsewhere.
const RAREST: usize = 20;

/// With fewer spans, most may start inside a token by chance.
const MANY_SPANS: usize = 10;

/// Whether a span has its own text, and its place under each way.
pub type Vote = (bool, Vec<Placement>);

/// A span that cannot be read has no vote. It is refused in its turn.
pub fn of(record: &Value, keys: &JsonLayout) -> Vec<Vote> {
    let marks = marks(record, &keys.label).into_iter().flat_map(|marks| marks.all);
    let spans = Vec::from_iter(marks.filter_map(|mark| AnnotatedSpan::read(mark).ok()));
    let text = get(record, &keys.input).as_str().filter(|_| !spans.is_empty());
    let Some(text) = text else { return Vec::new() };
    let (raw, ruler) = (RawText::new(text), Ruler::new(text));
    spans.iter().map(|span| (span.stated_text().is_some(), span.places(&raw, &ruler))).collect()
}

/// How one way compares with another.
#[derive(Clone, Copy, Default)]
struct Contest {
    wins: usize,
    /// The spans whose tokens depend on the choice, and the line of the first.
    disputed: usize,
    line: usize,
}

#[derive(Default)]
pub struct Votes {
    contests: [[Contest; Offsets::WAYS]; Offsets::WAYS],
    spans: usize,
    /// The spans that start inside a token, with nothing to show that this is meant.
    strays: [usize; Offsets::WAYS],
}

impl Votes {
    pub fn add(&mut self, line: usize, (has_text, places): Vote) {
        self.spans += 1;
        for (way, place) in places.iter().enumerate() {
            self.strays[way] += usize::from(place.faults.cuts_start && place.faults.is_unconfirmed);
            for (contest, other) in self.contests[way].iter_mut().zip(&places) {
                contest.wins += usize::from(place.faults < other.faults);
                let is_settled =
                    has_text && (place.faults.is_impossible || other.faults.is_impossible);
                if place.tokens != other.tokens && !is_settled {
                    contest.line = if contest.disputed == 0 { line } else { contest.line };
                    contest.disputed += 1;
                }
            }
        }
    }

    fn leads(&self, way: usize, other: usize) -> bool {
        self.contests[way][other].wins > MARGIN * self.contests[other][way].wins
    }

    /// The way that no other beats. Of several that differ, only a `known` one can be taken.
    pub fn winner(&self, known: Option<Offsets>) -> Result<Offsets, String> {
        let (all, ways) = (Offsets::all(), 0..Offsets::WAYS);
        let beats = |way: usize, other: usize| {
            let Contest { wins, disputed, .. } = self.contests[way][other];
            self.leads(way, other) && RAREST * wins >= disputed
        };
        let fitting = Vec::from_iter(
            ways.clone().filter(|&way| !ways.clone().any(|other| beats(other, way))),
        );
        let rank = |&way: &usize| (Some(all[way]) != known, all[way].rarity());
        let best = fitting.iter().copied().min_by_key(rank).unwrap_or(0);
        if Some(all[best]) == known {
            return Ok(all[best]);
        }
        let is_rival = |&way: &usize| {
            self.contests[best][way].disputed > 0
                && (all[way].rarity() == all[best].rarity() || self.leads(way, best))
        };
        match fitting.into_iter().find(is_rival) {
            Some(rival) => Err(format!(
                "the spans fit two ways to count, which differ on line {}: pass --offsets {} or --offsets {}",
                self.contests[best][rival].line, all[best], all[rival]
            )),
            None if self.spans >= MANY_SPANS && 2 * self.strays[best] > self.spans => Err(format!(
                "{} of {} spans start inside a word, so their offsets may count tokens, or from 1. If they are right, pass --offsets {}",
                self.strays[best], self.spans, all[best]
            )),
            None => Ok(all[best]),
        }
    }
}
