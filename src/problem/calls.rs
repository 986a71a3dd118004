//! Counts oracle calls.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cluster::Communicator;
use crate::file::fields::counter;
use crate::oracle::OracleKind;

/// Numbers of oracle calls, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OracleCalls {
    /// Searches for the best output.
    #[serde(deserialize_with = "counter")]
    pub max: u64,
    /// Searches for the best few.
    #[serde(deserialize_with = "counter")]
    pub top_k: u64,
    /// Sums over all outputs.
    #[serde(deserialize_with = "counter")]
    pub exp: u64,
    /// Evaluations of a loss that does not say which oracle it calls.
    #[serde(deserialize_with = "counter")]
    pub other: u64,
    /// Those of the top-K searches that were stopped by the cap K.
    #[serde(deserialize_with = "counter")]
    pub capped: u64,
}

impl OracleCalls {
    /// The calls of all kinds.
    pub fn total(&self) -> u64 {
        self.max + self.top_k + self.exp + self.other
    }

    /// The sum over all ranks.
    pub(crate) fn pool(self, communicator: Communicator) -> Result<Self> {
        let local =
            [self.max, self.top_k, self.exp, self.other, self.capped].map(|count| count as f64);
        let [max, top_k, exp, other, capped] = communicator.sums(local)?.map(|count| count as u64);
        Ok(Self { max, top_k, exp, other, capped })
    }

    /// The share of top-K searches that hit their cap, if there were any.
    pub fn capped_share(&self) -> Option<f64> {
        (self.top_k > 0).then(|| self.capped as f64 / self.top_k as f64)
    }
}

#[derive(Debug, Default)]
pub(crate) struct CallCounter(Mutex<OracleCalls>);

impl CallCounter {
    pub fn update<R>(&self, change: impl FnOnce(&mut OracleCalls) -> R) -> R {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn get(&self) -> OracleCalls {
        self.update(|calls| *calls)
    }

    pub fn count(&self, kind: OracleKind, is_capped: bool) {
        self.update(|calls| {
            *match kind {
                OracleKind::Max => &mut calls.max,
                OracleKind::TopK => &mut calls.top_k,
                OracleKind::Exp => &mut calls.exp,
                OracleKind::Other => &mut calls.other,
            } += 1;
            calls.capped += u64::from(is_capped && kind == OracleKind::TopK);
        });
    }
}
