//! Matrices of other types, and streams of inputs that differ in length.

use approx::assert_abs_diff_eq;
use argmin::core::Executor;
use ndarray::{Array1, ShapeBuilder, aview1};
use rand::Rng;
use structmin::Result;
use structmin::loss::Loss;
use structmin::model::{
    FeatureModel, KernelModel, LinearKernel, ScoreModel, SequenceModel, StreamModel,
};
use structmin::prelude::*;
use structmin::problem::ExampleStream;
use structmin::solver::ProjectedSgd;

use crate::common::*;

fn table() -> (Array2<f64>, [usize; 4]) {
    (array![[1.0, 0.0, 0.5], [0.0, 0.0, 0.0], [0.0, -2.0, 0.25], [1.5, 0.0, 0.0]], [0, 1, 1, 0])
}

#[test]
fn an_array_of_f32_in_any_layout_gives_the_same_model() -> Result<()> {
    let ((values, classes), oracle) = (table(), Candidates::new(2)?);
    let by_columns = Array2::from_shape_fn((4, 3).f(), |place| values[place] as f32);
    assert_eq!(by_columns.to_input()?.as_slice(), values.as_slice());
    assert_eq!(by_columns.split_rows([1, 0, 3])?[2], values.slice(ndarray::s![1.., ..]));
    let by_hand = (0..4).map(|row| {
        Example::new(values.select(ndarray::Axis(0), &[row]), oracle.clone(), classes[row])
    });
    let [expected, found] = [by_hand.collect(), Example::for_rows(&by_columns, &oracle, classes)?]
        .map(|examples| Risk::new(DenseLinear::new(3, 2)?, examples, Hinge, 0.1)?.train());
    assert_eq!(found?.weights(), expected?.weights());
    assert!(
        by_columns.split_rows([1, 2]).is_err() && by_columns.split_rows([usize::MAX, 5]).is_err()
    );
    assert!(Example::for_rows(&by_columns, &oracle, [0, 1]).is_err());
    Ok(())
}

#[cfg(feature = "sprs")]
#[test]
fn a_sprs_matrix_by_rows_or_by_columns_scores_as_its_dense_form() -> Result<()> {
    let (values, _) = table();
    let mut triplets = sprs::TriMatI::<f32, u32>::new(values.dim());
    for ((row, column), &value) in values.indexed_iter().filter(|entry| *entry.1 != 0.0) {
        triplets.add_triplet(row, column, value as f32);
    }
    let (weights, model) = (array![1.0, 10.0, 100.0], SparseLinear::new(3, 1)?);
    for matrix in [triplets.to_csr::<usize>(), triplets.to_csc()] {
        let mut found = Vec::new();
        for input in matrix.split_rows([1, 3])? {
            let mut scores = vec![0.0; input.num_rows()];
            model.scores(&weights.to_vec(), &input, &mut scores)?;
            found.extend(scores);
        }
        assert_eq!(found, values.dot(&weights).to_vec());
    }
    triplets.add_triplet(1, 1, f32::NAN);
    assert!(triplets.to_csr::<usize>().to_input().is_err());
    Ok(())
}

/// The same steps by hand, on one vector of weights, with a ball that is small enough to be met.
#[test]
fn a_stream_of_chains_takes_the_steps_of_projected_sgd() -> Result<()> {
    const RADIUS: f64 = 0.8;
    const STEP: f64 = 0.3;
    let random = &mut generator(1);
    let mut examples = Vec::new();
    for _ in 0..25 {
        let len = random.random_range(1..=5);
        let items = Vec::from_iter((0..len).map(|_| vec![1.0, random.random_range(-1.0..1.0)]));
        let truth = items.iter().map(|item| usize::from(item[1] > 0.0)).collect();
        let example = Example::new(items, Chain::new(len, 2)?, truth);
        examples.push(example.with_weight(random.random_range(0.5..2.0))?);
    }
    let dense =
        |items: &[Vec<f64>]| Array2::from_shape_vec((items.len(), 2), items.concat()).unwrap();
    let model = DenseLinear::new(2, 2)?.with_shared_parts(4)?;
    let scores_at = |weights: &Array1<f64>, items: &[Vec<f64>]| {
        let mut scores = vec![0.0; 2 * items.len() + 4];
        model.scores(&weights.to_vec(), &dense(items), &mut scores).map(|()| scores)
    };
    let (mut weights, mut mean, mut projections) = (Array1::zeros(8), Array1::zeros(8), 0);
    for example in &examples {
        let scores = scores_at(&weights, example.input())?;
        let (mut slope, mut gradient) = (vec![0.0; scores.len()], vec![0.0; 8]);
        LogLoss.evaluate(example.oracle(), example.truth(), &scores, &mut slope)?;
        model.pull_back(&[], &dense(example.input()), &slope, &mut gradient)?;
        weights.scaled_add(-STEP * example.weight(), &aview1(&gradient));
        let excess = weights.dot(&weights).sqrt() / RADIUS;
        (weights, projections) =
            (weights / excess.max(1.0), projections + usize::from(excess > 1.0));
        mean.scaled_add(1.0 / 25.0, &weights);
    }
    assert!(projections > 5);

    fn learn<M: StreamModel<Input = Vec<f64>>>(
        items: M,
        examples: &[Example<Vec<Vec<f64>>, Chain>],
    ) -> Result<SequenceModel<M>> {
        let solver =
            ProjectedSgd::new(SequenceModel::new(items).with_shared_parts(4), RADIUS, STEP, 25)?;
        let stream = ExampleStream::new(examples.to_vec(), LogLoss);
        Ok(Executor::new(stream, solver).run()?.state.param.unwrap())
    }
    let new = vec![vec![1.0, 0.3], vec![0.5, -2.0], vec![0.0, 1.0]];
    let explicit = learn(FeatureModel::new(2, 2)?, &examples)?.scores(&new)?;
    let by_kernel = learn(KernelModel::new(LinearKernel, 2)?, &examples)?.scores(&new)?;
    for found in [explicit, by_kernel] {
        assert_abs_diff_eq!(&found[..], &scores_at(&mean, &new)?[..], epsilon = 1e-10);
    }
    Ok(())
}
