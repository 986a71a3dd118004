//! What the exact search and the beam share: the outputs of a recurrence, their losses, and a
//! filter.

use std::cell::Cell;
use std::sync::Arc;

use super::derivation::{Derivation, ambiguity};
use super::description::Recurrence;
use super::graph::Graph;
use super::order::Subset;
use super::viterbi;
use crate::oracle::Ranking;
use crate::oracle::scores::{MAX_SCORE, check_scores};
use crate::{Error, Result};

type Filter<P> = Arc<dyn Fn(&P) -> bool + Send + Sync>;

#[derive(Clone)]
pub(super) struct Space<R: Recurrence> {
    pub recurrence: R,
    filter: Option<Filter<R::Piece>>,
}

impl<R: Recurrence> Space<R> {
    pub fn new(recurrence: R) -> Self {
        const { assert!(R::MISSING_PIECE_LOSS >= 0.0 && R::MISSING_PIECE_LOSS <= MAX_SCORE) };
        Self { recurrence, filter: None }
    }

    pub fn restrict(&mut self, allows: impl Fn(&R::Piece) -> bool + Send + Sync + 'static)
    where
        R::Piece: 'static,
    {
        self.filter = Some(match self.filter.take() {
            Some(earlier) => Arc::new(move |piece| earlier(piece) && allows(piece)),
            None => Arc::new(allows),
        });
    }

    pub fn graph<'a>(&'a self, truth: Option<&'a Derivation<R::Piece>>) -> Graph<'a, R> {
        Graph {
            recurrence: &self.recurrence,
            truth: truth.map(Derivation::pieces),
            all_missing: truth.map_or(0.0, |truth| truth.emitted as f64 * R::MISSING_PIECE_LOSS),
            filter: self.filter.as_deref().map(|filter| filter as _),
            bonus: 0.0,
            unusable_loss: Cell::new(None),
            place_in_truth: Cell::new(0),
        }
    }

    /// The graph of a search over these scores.
    pub fn checked_graph<'a>(
        &'a self,
        scores: &[f64],
        truth: Option<&'a Derivation<R::Piece>>,
    ) -> Result<Graph<'a, R>> {
        check_scores(self.recurrence.num_parts(), scores).map(|()| self.graph(truth))
    }

    /// `output` may come from another recurrence with the same pieces, as one of a set of truths
    /// does.
    pub fn task_loss(&self, truth: &Derivation<R::Piece>, output: &Derivation<R::Piece>) -> f64 {
        self.replay(&self.graph(Some(truth)), output, |_| {}).unwrap_or(f64::NAN)
    }

    /// As [`Graph::replay`]. If the rules of `output` do not fit this recurrence, it uses the
    /// derivation that has the same pieces.
    pub fn replay(
        &self,
        graph: &Graph<R>,
        output: &Derivation<R::Piece>,
        mut visit: impl FnMut(R::State),
    ) -> Result<f64> {
        graph.replay(output, &mut visit).or_else(|error| match self.parse(output.pieces.clone()) {
            Ok(parsed) => graph.replay(&parsed, visit),
            Err(_) => Err(error),
        })
    }

    pub fn check_output(&self, output: &Derivation<R::Piece>) -> Result<()> {
        self.graph(None).replay(output, |_| {}).map(drop)
    }

    /// The derivation with exactly these pieces. It forbids all other pieces, and scores 1 for each
    /// of these.
    pub fn parse(&self, mut pieces: Vec<R::Piece>) -> Result<Derivation<R::Piece>> {
        pieces.sort_unstable();
        let base = self.graph(None);
        let allows = |piece: &R::Piece| {
            pieces.binary_search(piece).is_ok() && base.filter.is_none_or(|filter| filter(piece))
        };
        let graph = Graph { filter: Some(&allows), bonus: 1.0, ..self.graph(None) };
        let (table, zeros) = (Subset::new(&graph, None)?, vec![0.0; self.recurrence.num_parts()]);
        let mut ranking = Ranking::above(2, pieces.len() as f64 - 0.5);
        let invalid = |why: String| Error::InvalidOutput(format!("no output is {pieces:?}{why}"));
        match viterbi::rank(&graph, &table, &zeros, &mut ranking) {
            Err(Error::Infeasible) => return Err(invalid(String::new())),
            other => other?,
        }
        let mut found = ranking.into_outputs().into_iter().map(|found| found.output);
        let best = found.next().ok_or(Error::Infeasible)?;
        match pieces.iter().find(|piece| best.pieces.binary_search(piece).is_err()) {
            Some(piece) => Err(invalid(format!(": {piece:?} does not fit the rest"))),
            None if best.pieces != pieces => Err(invalid(": a piece is repeated".into())),
            None if found.next().is_some() => Err(ambiguity(&pieces)),
            None => Ok(best),
        }
    }
}

impl<R: Recurrence + std::fmt::Debug> std::fmt::Debug for Space<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.recurrence.fmt(f)
    }
}
