//! Finds the convention for offsets that best explains the spans of a file.

use serde_json::Value;

use super::annotated_span::{AnnotatedSpan, Placement};
use super::record::{annotations, get};
use crate::data::layout::JsonLayout;
use crate::data::text::offsets::OffsetMap;
use crate::data::text::words::RawText;
use crate::data::{Caller, Offsets, Remedy};

/// Annotations have mistakes, so a convention beats another only if it fits better this many times
/// as often.
const MARGIN: usize = 5;

/// It must also fit better on one in this many of the spans that the two place differently.
const RAREST: usize = 20;

/// With fewer spans, most may start inside a token by chance.
const MANY_SPANS: usize = 10;

/// Whether a span has a `text` field, and where it lies under each convention.
pub type Vote = (bool, Vec<Placement>);

/// The votes of a record's spans. A malformed span has none, and the parser reports it later.
pub fn of(record: &Value, keys: &JsonLayout) -> Vec<Vote> {
    let annotations =
        annotations(record, &keys.label).into_iter().flat_map(|annotations| annotations.all);
    let spans =
        Vec::from_iter(annotations.filter_map(|annotation| AnnotatedSpan::read(annotation).ok()));
    let text = get(record, &keys.input).as_str().filter(|_| !spans.is_empty());
    let Some(text) = text else { return Vec::new() };
    let (raw, offset_map) = (RawText::new(text), OffsetMap::new(text));
    spans
        .iter()
        .map(|span| (span.stated_text().is_some(), span.places(&raw, &offset_map)))
        .collect()
}

/// How one convention compares with another.
#[derive(Clone, Copy, Default)]
struct Contest {
    wins: usize,
    /// The spans whose tokens depend on the choice, and the line of the first.
    disputed: usize,
    line: usize,
}

#[derive(Default)]
pub struct Votes {
    contests: [[Contest; Offsets::CONVENTIONS]; Offsets::CONVENTIONS],
    spans: usize,
    /// For each convention, the spans that start inside a token and have no field that confirms
    /// their text.
    strays: [usize; Offsets::CONVENTIONS],
}

impl Votes {
    pub fn add(&mut self, line: usize, (has_text, places): Vote) {
        self.spans += 1;
        for (convention, place) in places.iter().enumerate() {
            self.strays[convention] +=
                usize::from(place.faults.cuts_start && place.faults.is_unconfirmed);
            for (contest, other) in self.contests[convention].iter_mut().zip(&places) {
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

    fn leads(&self, convention: usize, other: usize) -> bool {
        self.contests[convention][other].wins > MARGIN * self.contests[other][convention].wins
    }

    /// The convention that no other beats. Fails if two are equally plausible and give different
    /// tokens, unless one is the `known` convention.
    pub fn winner(&self, known: Option<Offsets>, caller: Caller) -> Result<Offsets, String> {
        let (all, conventions) = (Offsets::all(), 0..Offsets::CONVENTIONS);
        let beats = |convention: usize, other: usize| {
            let Contest { wins, disputed, .. } = self.contests[convention][other];
            self.leads(convention, other) && RAREST * wins >= disputed
        };
        let fitting = Vec::from_iter(
            conventions
                .clone()
                .filter(|&convention| !conventions.clone().any(|other| beats(other, convention))),
        );
        let rank = |&convention: &usize| (Some(all[convention]) != known, all[convention].rarity());
        let best = fitting.iter().copied().min_by_key(rank).unwrap_or(0);
        if Some(all[best]) == known {
            return Ok(all[best]);
        }
        let is_rival = |&convention: &usize| {
            self.contests[best][convention].disputed > 0
                && (all[convention].rarity() == all[best].rarity() || self.leads(convention, best))
        };
        let option = |convention: usize| caller.spell_with(Remedy::OFFSETS, all[convention]);
        match fitting.into_iter().find(is_rival) {
            Some(rival) => Err(format!(
                "the spans fit two ways to count, which differ on line {}: pass {} or {}",
                self.contests[best][rival].line,
                option(best),
                option(rival)
            )),
            None if self.spans >= MANY_SPANS && 2 * self.strays[best] > self.spans => Err(format!(
                "{} of {} spans start inside a word, so their offsets may count tokens, or from 1. If they are right, pass {}",
                self.strays[best],
                self.spans,
                option(best)
            )),
            None => Ok(all[best]),
        }
    }
}
