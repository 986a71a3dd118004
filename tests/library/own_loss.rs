//! Truths that have a task loss against themselves.

use approx::assert_relative_eq;
use argmin::core::{CostFunction, State};
use structmin::loss::{Hinge, L2Smoothing, LogLoss, Quadratic, SmoothedHinge};
use structmin::model::Identity;
use structmin::oracle::*;
use structmin::problem::{Example, Risk, SampleStream, Stream};
use structmin::solver::{Bcfw, Casimir, Catalyst, Sgd, WorkingSet};
use structmin::{Parts, Result};

use crate::common::run;

/// Two classes, with this added to the 0-1 loss.
#[derive(Clone)]
struct Shifted(f64);

impl InferenceOracle for Shifted {
    type Output = usize;

    fn num_parts(&self) -> usize {
        2
    }

    fn parts(&self, &class: &usize, parts: &mut Parts) {
        parts.extend([(class, 1.0)]);
    }

    fn task_loss(&self, truth: &usize, class: &usize) -> f64 {
        f64::from(truth != class) + self.0
    }

    fn max(&self, scores: &[f64], truth: Option<&usize>) -> Result<Scored<usize>> {
        Ranking::best(|ranking| self.rank(scores, truth, ranking))
    }
}

impl TopKOracle for Shifted {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&usize>,
        ranking: &mut Ranking<usize>,
    ) -> Result<()> {
        let score =
            |class: usize| scores[class] + truth.map_or(0.0, |truth| self.task_loss(truth, &class));
        let best = usize::from(score(1) > score(0));
        [best, 1 - best].into_iter().all(|class| ranking.offer(class, score(class)));
        Ok(())
    }
}

impl ExpOracle for Shifted {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&usize>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let sum = Candidates::new(2)?.marginals(scores, truth, mu, marginals)?;
        let shift = truth.map_or(0.0, |_| self.0);
        Ok(Partition::new(sum.log_partition + shift, sum.expected_task_loss + shift))
    }
}

impl MomentOracle for Shifted {
    fn mean_square(&self, scores: &[f64], truth: &usize, gradient: &mut [f64]) -> Result<f64> {
        Candidates::new(2)?.mean_square(&[scores[0] + self.0, scores[1] + self.0], truth, gradient)
    }
}

fn examples(shift: f64) -> Vec<Example<(), Shifted>> {
    vec![Example::new((), Shifted(0.0), 0), Example::new((), Shifted(shift), 0)]
}

#[test]
fn every_loss_with_a_margin_refuses_a_real_one() -> Result<()> {
    for shift in [5.0, -0.5, 1e-5, f64::NAN] {
        let (model, expected) = (Identity::new(2), format!("the truth itself is {shift}, not 0"));
        let log = Risk::new(model.clone(), examples(shift), LogLoss, 1.0)?;
        let hinge = log.with_loss(Hinge);
        for error in [
            Risk::new(model.clone(), examples(shift), Hinge, 1.0).err(),
            Risk::new(model.clone(), examples(shift), SmoothedHinge::l2(1.0)?, 1.0).err(),
            Risk::new(model.clone(), examples(shift), SmoothedHinge::entropy(1.0)?, 1.0).err(),
            run(hinge.clone(), Catalyst::new(WorkingSet::new()), |state| state).err(),
            run(hinge.clone(), Casimir::new(L2Smoothing::default()), |state| state).err(),
            run(hinge.clone(), Bcfw::new(), |state| state).err(),
            run(hinge.clone(), Sgd::new(), |state| state).err(),
        ] {
            let error = error.unwrap();
            assert!(error.example() == Some(1) && error.to_string().contains(&expected), "{error}");
        }
        assert_eq!(log.oracle_calls().total(), 0);
        let stream = Stream::new([((), 0)], Shifted(shift), Hinge);
        assert!(
            stream.loss(&0, &[0.0; 2], &mut [0.0; 2]).unwrap_err().to_string().contains(&expected)
        );
        assert!(Conformance::new(&Shifted(shift)).check().is_err());
        assert_relative_eq!(log.cost(&vec![0.0; 2].into())?, 2f64.ln());
    }
    // Regressing on the task loss is right for any.
    let squares = Risk::new(Identity::new(2), examples(5.0), Quadratic, 1.0)?;
    assert_relative_eq!(squares.cost(&vec![0.0; 2].into())?, (1.0 + 25.0 + 36.0) / 8.0);
    Ok(())
}

#[test]
fn rounding_is_no_loss() -> Result<()> {
    for shift in [1e-16, -1e-16, 6e-8] {
        Conformance::new(&Shifted(shift)).with_top_k().with_exp().with_outputs(0..2).check()?;
        let risk = Risk::new(Identity::new(2), examples(shift), Hinge, 1.0)?;
        let state = run(risk, Catalyst::new(WorkingSet::new()), |state| state.tolerance(1e-6))?;
        assert_relative_eq!(state.get_best_cost(), 0.25, epsilon = 1e-6);
    }
    Ok(())
}
