//! `minimize` on oracles that lack some searches.

use approx::assert_relative_eq;
use argmin::core::State;
use structmin::loss::{Hinge, LogLoss};
use structmin::model::Identity;
use structmin::oracle::*;
use structmin::problem::{Example, Risk};
use structmin::solver::{Catalyst, Svrg, WorkingSet};
use structmin::task::{TrainOptions, Training, minimize};
use structmin::{Parts, Result};

use crate::common::{generator, numbers, run};

trait Oracle: InferenceOracle<Output: Send + Sync> + Clone + Send + Sync + 'static {}
impl<O: InferenceOracle<Output: Send + Sync> + Clone + Send + Sync + 'static> Oracle for O {}

/// Its truths are the best outputs for random scores.
fn risk_of<O: Oracle>(oracle: O) -> Result<Risk<Identity, O, Hinge>> {
    let example = |seed| {
        let scores = numbers(&mut generator(seed), oracle.num_parts()).to_vec();
        Ok(Example::new((), oracle.clone(), oracle.max(&scores, None)?.output))
    };
    let examples = (0..3).map(example).collect::<Result<_>>()?;
    Risk::new(Identity::new(oracle.num_parts()), examples, Hinge, 0.5)
}

fn named<O: Oracle>(risk: &Risk<Identity, O, Hinge>, loss: &str, solver: &str) -> Result<Training> {
    let options = TrainOptions::new().with_loss(loss.parse()?).with_solver(solver.parse()?);
    Ok(minimize(risk, &options.with_tolerance(1e-4)?, |_| {})?.1)
}

#[derive(Clone)]
struct OnlyMax(Chain);

impl InferenceOracle for OnlyMax {
    type Output = Vec<usize>;

    fn num_parts(&self) -> usize {
        self.0.num_parts()
    }

    fn parts(&self, labels: &Vec<usize>, parts: &mut Parts) {
        self.0.parts(labels, parts);
    }

    fn task_loss(&self, truth: &Vec<usize>, labels: &Vec<usize>) -> f64 {
        self.0.task_loss(truth, labels)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Scored<Vec<usize>>> {
        self.0.max(scores, truth)
    }
}

#[test]
fn any_oracle_serves_the_hinge() -> Result<()> {
    // All three have the outputs and the losses of a chain.
    let chain = Chain::new(4, 3)?;
    let typed =
        run(risk_of(chain.clone())?, Catalyst::new(WorkingSet::new()), |own| own.tolerance(1e-7))?;
    let (segments, bare) =
        (risk_of(DynamicProgram::new(SemiMarkov::new(4, 3, 1)?)?)?, risk_of(OnlyMax(chain))?);
    let runs = [named(&segments, "hinge", "auto")?, named(&bare, "hinge", "auto")?];
    for training in &runs {
        assert_relative_eq!(training.objective, typed.get_best_cost(), max_relative = 1e-4);
    }
    assert!(runs[0].oracle_calls.top_k > 0 && runs[1].oracle_calls.top_k == 0);
    for (result, search) in [
        (named(&segments, "quadratic", "auto"), "no moments"),
        (named(&bare, "log", "auto"), "no marginals"),
        (named(&bare, "hinge", "casimir"), "no top-K"),
    ] {
        assert!(result.unwrap_err().to_string().contains(search));
    }
    Ok(())
}

#[test]
fn oracles_from_oracles_offer_what_their_members_do() -> Result<()> {
    let segments = Constrained::new(DynamicProgram::new(SemiMarkov::new(3, 2, 2)?)?).forbid([1])?;
    let classes = Product::new(vec![ScaledLoss::new(Candidates::new(3)?, 2.0)?; 2]);
    let risk =
        risk_of(Union::new(Product::new((segments, classes)), DependencyTree::new(3)?, 1.0)?)?;
    let typed =
        run(risk.with_loss(LogLoss), Catalyst::new(Svrg::new()), |own| own.tolerance(1e-7))?;
    assert_relative_eq!(
        named(&risk, "log", "auto")?.objective,
        typed.get_best_cost(),
        max_relative = 1e-4
    );

    let offered = format!("{:?}", ScaledLoss::<Constrained<Matching>>::searches());
    assert_eq!(offered, "Searches { top_k: true, exp: false, moments: false }");
    Ok(())
}

#[test]
fn one_of_a_set_of_truths_is_not_taken_for_the_truth() -> Result<()> {
    let example = Example::partial((), Partial::excluding(Candidates::new(3)?, [0])?)?;
    let risk = Risk::new(Identity::new(3), vec![example], Hinge, 0.5)?;
    assert!(named(&risk, "hinge", "auto").unwrap_err().to_string().contains("a set of truths"));
    Ok(())
}
