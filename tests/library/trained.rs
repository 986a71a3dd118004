//! The short way to a model, against the long one.

use std::sync::Arc;

use argmin::core::{CostFunction, State};
use ndarray::Array1;
use structmin::loss::*;
use structmin::oracle::{ExpOracle, Partial, TopKOracle};
use structmin::prelude::*;
use structmin::solver::{Catalyst, Stop, Svrg, WorkingSet};
use structmin::{DefaultSolver, Result};

use crate::common::*;

fn check<L: DefaultSolver<Chain>>(loss: L) -> Result<()> {
    let risk = chain_risk(1, 30, 0.05).with_loss(loss);
    let trained = risk.train()?;
    let certificate = trained.certificate();
    let objective = risk.cost(&Array1::from(trained.weights().to_vec()))?;
    assert_eq!(certificate.stop, Stop::Converged);
    assert!(objective <= certificate.objective + 1e-12, "{objective}: {certificate:?}");
    assert!(
        (0.0..1.001e-3 * certificate.objective)
            .contains(&(objective - certificate.lower_bound.unwrap()))
    );
    Ok(())
}

#[test]
fn every_convex_loss_trains_to_its_certificate() -> Result<()> {
    check(Hinge)?;
    check(LogLoss)?;
    check(SlackHinge)?;
    check(Quadratic)?;
    check(ProjectionLoss::default())?;
    check(SmoothedHinge::l2(1.0)?)
}

#[test]
fn sets_of_truths_train_without_a_bound() -> Result<()> {
    let example =
        |wrong| Example::partial(Array2::eye(2), Partial::excluding(Chain::new(2, 2)?, [wrong])?);
    let model = DenseLinear::new(2, 2)?.with_shared_parts(4)?;
    let risk = Risk::new(model, vec![example(0)?, example(3)?], LatentHinge, 0.1)?;
    for trained in [risk.train()?, risk.with_loss(MarginalLikelihood).train()?] {
        assert_eq!(trained.predict(&Array2::eye(2), &Chain::new(2, 2)?)?, [1, 0]);
        assert_eq!(trained.certificate().lower_bound, None);
    }
    Ok(())
}

#[test]
fn the_least_risk_is_the_median_grade() -> Result<()> {
    let costs = Array2::from_shape_fn((3, 3), |(a, b)| a.abs_diff(b) as f64);
    let (grades, input) = (Candidates::new(3)?.with_costs(costs)?, array![[1.0]]);
    let examples =
        [0, 0, 0, 0, 1, 1, 1, 2, 2, 2].map(|grade| Example::new(input.clone(), &grades, grade));
    let risk = Risk::new(DenseLinear::new(1, 3)?, examples.to_vec(), LogLoss, 1e-4)?;
    let [log, projection] = [risk.train()?, risk.with_loss(ProjectionLoss::default()).train()?]
        .map(|trained| Trained::<DenseLinear>::from_bytes(&trained.to_bytes().unwrap()).unwrap());
    assert_eq!([log.predict(&input, &grades)?, projection.predict(&input, &grades)?], [0, 1]);
    let decision = log.least_risk(&input, &grades)?;
    assert!(decision.output == 1 && (decision.risk - 0.7).abs() < 0.02, "{decision:?}");
    assert_eq!(log.n_best(&input, &grades, 5)?.len(), 3);
    assert!(risk.with_loss(Hinge).train()?.least_risk(&input, &grades).is_err());
    Ok(())
}

#[test]
fn a_saved_model_predicts_as_before_and_a_damaged_one_is_refused() -> Result<()> {
    let (trained, folder) = (chain_risk(1, 30, 0.05).train()?, tempfile::tempdir().unwrap());
    let path = folder.path().join("chain");
    trained.save(&path)?;
    let (loaded, test) = (Trained::<SparseLinear>::load(&path)?, chain_examples(2, 20));
    assert_eq!(
        (loaded.weights(), loaded.certificate()),
        (trained.weights(), trained.certificate())
    );
    let inputs = Vec::from_iter(test.iter().map(|example| example.input().clone()));
    let expected = test.iter().map(|example| example.predict(&chain_model(), trained.weights()));
    let found = loaded.predict_all(&inputs, |input| Chain::new(input.num_rows(), LABELS))?;
    assert_eq!(found, expected.collect::<Result<Vec<_>>>()?);
    assert_eq!(
        loaded.predict_all(&inputs, |_| Chain::new(9, LABELS)).unwrap_err().example(),
        Some(0)
    );

    let message = Trained::<DenseLinear>::load(&path).unwrap_err().to_string();
    assert!(message.contains("it is sparse, not dense"), "{message}");
    let bytes = trained.to_bytes()?;
    for place in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[place] ^= 1;
        for given in [&damaged[..], &bytes[..place]] {
            assert!(Trained::<SparseLinear>::from_bytes(given).is_err());
        }
    }
    Ok(())
}

#[test]
fn an_oracle_behind_a_pointer_gives_the_same_bytes() -> Result<()> {
    fn behind<'a, O: InferenceOracle<Output = Vec<usize>>>(
        examples: &'a [Example<SparseRows, Chain>],
        pointer: impl Fn(&'a Chain) -> O,
    ) -> Result<Risk<SparseLinear, O, Hinge>> {
        let example = |own: &'a Example<SparseRows, Chain>| {
            Example::new(own.input().clone(), pointer(own.oracle()), own.truth().clone())
        };
        Risk::new(chain_model(), examples.iter().map(example).collect(), Hinge, 0.05)
    }
    type Ranked = Box<dyn TopKOracle<Output = Vec<usize>> + Send + Sync>;
    type Summed = Arc<dyn ExpOracle<Output = Vec<usize>> + Send + Sync>;

    let risk = chain_risk(1, 30, 0.05);
    let (examples, hinge) = (
        risk.examples(),
        run(risk.clone(), Catalyst::new(WorkingSet::new()), |state| {
            state.tolerance(1e-3).max_passes(500.0)
        })?,
    );
    let expected = hinge.get_best_param().unwrap().to_vec();
    assert_eq!(risk.train()?.weights(), expected);
    assert_eq!(behind(examples, |chain| chain)?.train()?.weights(), expected);
    assert_eq!(
        behind(examples, |chain| Box::new(chain.clone()) as Ranked)?.train()?.weights(),
        expected
    );
    let summed = behind(examples, |chain| Arc::new(chain.clone()) as Summed)?.with_loss(LogLoss);
    let (found, plain) = (
        run(summed, Svrg::new(), |state| state)?,
        run(risk.with_loss(LogLoss), Svrg::new(), |state| state)?,
    );
    assert_eq!(found.get_best_param(), plain.get_best_param());
    Ok(())
}

#[test]
fn the_result_of_minimize_is_saved_with_a_note() -> Result<()> {
    let example = Example::new(Array2::eye(2), Chain::new(2, 2)?, vec![1, 0]);
    let model = DenseLinear::new(2, 2)?.with_shared_parts(4)?;
    let risk = Risk::new(model.clone(), vec![example], Hinge, 0.1)?;
    let options = structmin::task::TrainOptions::new().with_loss("log".parse()?);
    let (weights, training) = structmin::task::minimize(&risk, &options, |_| {})?;
    assert!(Trained::new(model.clone(), vec![f64::NAN; 8], &training).is_err());
    assert!(Trained::new(model.clone(), vec![0.0; 7], &training).is_err());
    let bytes = Trained::new(model, weights, &training)?.with_note("two labels").to_bytes()?;
    let trained = Trained::<DenseLinear>::from_bytes(&bytes)?;
    assert_eq!(trained.note(), Some("two labels"));
    assert_eq!(trained.least_risk(&Array2::eye(2), &Chain::new(2, 2)?)?.output, [1, 0]);
    Ok(())
}
