//! Oracles that are broken on purpose fail the conformance check, each with its own message.

use std::cell::Cell;

use structmin::oracle::*;
use structmin::{Error, Parts, Result};

use crate::subsets;

const LABELS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    WrongParts,
    PartOutOfRange,
    NoTaskLoss,
    TaskLossAfterTheSearch,
    LossOfTheTruth,
    RandomTies,
    Unsorted,
    Repeated,
    SkipsOne,
    PrunesEarly,
    WrongMarginal,
    AddsToMarginals,
    IgnoresMu,
    SumsWithoutTaskLoss,
    WrongExpectedLoss,
}

struct Broken {
    sound: IndependentLabels,
    fault: Fault,
    calls: Cell<usize>,
}

type Labels = Vec<bool>;

impl InferenceOracle for Broken {
    type Output = Labels;

    fn num_parts(&self) -> usize {
        LABELS
    }

    fn parts(&self, output: &Labels, parts: &mut Parts) {
        self.sound.parts(output, parts);
        match self.fault {
            Fault::WrongParts if output[0] && output[1] => parts.push(2, 1.0),
            Fault::PartOutOfRange => parts.push(LABELS, 1.0),
            _ => {}
        }
    }

    fn task_loss(&self, truth: &Labels, output: &Labels) -> f64 {
        self.sound.task_loss(truth, output) + f64::from(self.fault == Fault::LossOfTheTruth)
    }

    fn max(&self, scores: &[f64], truth: Option<&Labels>) -> Result<Scored<Labels>> {
        let (mut plain, mut best) =
            (self.sound.max(scores, None)?, self.sound.top_k(scores, truth, 2)?);
        Ok(match self.fault {
            Fault::NoTaskLoss => plain,
            Fault::TaskLossAfterTheSearch => {
                plain.score += truth.map_or(0.0, |truth| self.task_loss(truth, &plain.output));
                plain
            }
            Fault::RandomTies if best[0].score == best[1].score => {
                best.remove(self.calls.replace(self.calls.get() + 1) % 2)
            }
            _ => best.remove(0),
        })
    }
}

impl TopKOracle for Broken {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Labels>,
        ranking: &mut Ranking<Labels>,
    ) -> Result<()> {
        let mut all = self.sound.top_k(scores, truth, 1 << LABELS)?;
        match self.fault {
            Fault::Unsorted => all.swap(1, 2),
            Fault::Repeated => all[2] = all[1].clone(),
            Fault::SkipsOne => drop(all.remove(3)),
            _ => {}
        }
        let slack = if self.fault == Fault::PrunesEarly { 0.5 } else { 0.0 };
        all.into_iter().all(|next| {
            next.score > ranking.floor() + slack && ranking.offer(next.output, next.score)
        });
        Ok(())
    }
}

impl ExpOracle for Broken {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Labels>,
        mu: f64,
        out: &mut [f64],
    ) -> Result<Partition> {
        let mu = if self.fault == Fault::IgnoresMu { 1.0 } else { mu };
        let (truth, before) = (truth.filter(|_| self.fault != Fault::SumsWithoutTaskLoss), out[0]);
        let mut partition = self.sound.marginals(scores, truth, mu, out)?;
        match self.fault {
            Fault::WrongMarginal => out[2] *= 0.99,
            Fault::AddsToMarginals => out[0] += before,
            Fault::WrongExpectedLoss => partition.expected_task_loss *= 0.99,
            _ => {}
        }
        Ok(partition)
    }
}

/// The verdicts without a list of the outputs, and with one.
fn verdicts(fault: Fault) -> [Result<()>; 2] {
    let oracle = Broken { sound: IndependentLabels::new(LABELS), fault, calls: Cell::new(0) };
    let check = Conformance::new(&oracle).with_top_k().with_exp();
    [check.check(), check.with_outputs(subsets(LABELS)).check()]
}

#[test]
fn a_sound_oracle_passes() {
    verdicts(Fault::None).into_iter().for_each(Result::unwrap);
}

#[test]
fn each_fault_is_named() {
    let same = |message| [message; 2];
    for (fault, messages) in [
        (Fault::WrongParts, same("but its parts score")),
        (Fault::PartOutOfRange, same("do not fit num_parts")),
        (Fault::NoTaskLoss, same("max does not add the task loss")),
        (Fault::TaskLossAfterTheSearch, same("is the task loss part of the search?")),
        (Fault::LossOfTheTruth, same("the task loss of the truth itself is 1")),
        (Fault::RandomTies, same("no fixed order")),
        (Fault::Unsorted, same("top-K is not sorted")),
        (Fault::Repeated, same("top-K is not distinct")),
        (Fault::SkipsOne, same("misses")),
        (Fault::PrunesEarly, same("prunes too much")),
        (
            Fault::WrongMarginal,
            ["not the gradient of the log-partition: part 2", "marginal of part 2"],
        ),
        (Fault::AddsToMarginals, same("part 0 is not written")),
        (Fault::IgnoresMu, same("is mu not used?")),
        (Fault::SumsWithoutTaskLoss, same("log-partition")),
        (Fault::WrongExpectedLoss, same("the expected task loss is")),
    ] {
        for (verdict, message) in verdicts(fault).into_iter().zip(messages) {
            let is_named =
                matches!(&verdict, Err(Error::Nonconforming(text)) if text.contains(message));
            assert!(is_named, "{fault:?}: {verdict:?}");
        }
    }
}

#[test]
fn an_incomplete_list_of_outputs_is_noticed() {
    let verdict = Conformance::new(&Candidates::new(3).unwrap()).with_outputs(0..2).check();
    assert!(verdict.unwrap_err().to_string().contains("2, which is not among the listed outputs"));
}

#[test]
fn a_constrained_max_that_ignores_its_constraints_is_refused() {
    struct Stubborn;
    impl ConstrainedMax for Stubborn {
        type Output = usize;
        fn num_variables(&self) -> usize {
            1
        }
        fn value(&self, output: &usize, _: usize) -> usize {
            *output
        }
        fn max(&mut self, _: &[Constraint]) -> Result<Option<Scored<usize>>> {
            Ok(Some(Scored::new(0, 1.0)))
        }
    }
    let result = rank_by_max_marginals(&mut Stubborn, &mut Ranking::new(2));
    assert!(matches!(result, Err(Error::Nonconforming(_))));
}
