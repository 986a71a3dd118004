//! An oracle whose outputs are lists of whole numbers.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use structmin::ndarray::Array2;
use structmin::oracle::{
    Alignment, AnyOracle, AnyOutput, Boxes, Candidates, Chain, DependencyTree, Distribution,
    DynamicProgram, EdgeChain, ExpOracle, FactorGraph, GraphCut, IndependentLabels,
    InferenceOracle, Labelled, Matching, Projection, ProjectiveTree, Recurrence, Retrieval,
    Searches, SecondOrderChain, SemiMarkov, SpanTree, TopKOracle,
};
use structmin::{Error, Parts, Result};

use super::combined;
use super::outputs::Numbered;
use super::user_defined::{self, MaxInPython, Rule};
use crate::to_python;

type Read = Arc<dyn Fn(&[i64]) -> Result<AnyOutput> + Send + Sync>;
type Write = Arc<dyn Fn(&AnyOutput) -> Result<Vec<i64>> + Send + Sync>;

/// Outputs, each with its score or its risk.
pub type Found = Vec<(Vec<i64>, f64)>;

#[pyclass(frozen, from_py_object, module = "structmin._native")]
#[derive(Clone)]
pub struct Space {
    pub(super) oracle: AnyOracle,
    pub(super) read: Read,
    pub(super) write: Write,
}

fn with_searches<O: Numbered>(oracle: Result<O>, searches: Searches<O>) -> PyResult<Space> {
    let oracle = oracle.map_err(to_python)?;
    Ok(Space {
        oracle: AnyOracle::with_searches(oracle.clone(), searches),
        read: Arc::new(move |numbers| oracle.read(numbers).map(AnyOutput::new)),
        write: Arc::new(|output| output.get().map(O::write)),
    })
}

fn space<O: Numbered>(oracle: Result<O>) -> PyResult<Space> {
    with_searches(oracle, O::searches())
}

fn program<R: Recurrence>(recurrence: Result<R>) -> PyResult<Space>
where
    DynamicProgram<R>: Numbered,
{
    space(recurrence.and_then(DynamicProgram::new))
}

fn trees<O>(oracle: Result<O>, labels: Option<usize>) -> PyResult<Space>
where
    O: Numbered + TopKOracle<Output: Clone> + ExpOracle,
{
    let Some(labels) = labels else { return space(oracle) };
    let labelled = oracle.and_then(|unlabelled| Labelled::new(unlabelled, labels));
    with_searches(labelled, Searches::max_only().with_top_k().with_exp())
}

fn square(len: usize, entries: Vec<f64>) -> Result<Array2<f64>> {
    let refuse = |_| Error::InvalidInput(format!("the costs must be {len} × {len}"));
    Array2::from_shape_vec([len; 2], entries).map_err(refuse)
}

impl Space {
    pub(super) fn truth(&self, numbers: &[i64]) -> Result<AnyOutput> {
        let truth = (self.read)(numbers)?;
        self.oracle.check_truth(&truth).map(|()| truth)
    }

    pub(super) fn output(&self, numbers: &[i64]) -> Result<AnyOutput> {
        let output = (self.read)(numbers)?;
        self.oracle.check_output(&output).map(|()| output)
    }

    fn ranked(&self, scores: &[f64], truth: Option<&AnyOutput>, k: usize) -> Result<Found> {
        let found = match k {
            1 => vec![self.oracle.max(scores, truth)?],
            _ => self.oracle.top_k(scores, truth, k)?,
        };
        found.iter().map(|scored| Ok(((self.write)(&scored.output)?, scored.score))).collect()
    }

    /// The `top` or a `sample` of `count` outputs, or the one with the least risk under the `distribution` or the `projection`.
    pub(super) fn find(
        &self,
        scores: &[f64],
        search: &str,
        count: usize,
        seed: u64,
    ) -> Result<Found> {
        let decision = match search {
            "top" => return self.ranked(scores, None, count),
            "sample" => {
                let outputs = self.oracle.sample(scores, 1.0, count, seed)?;
                return outputs
                    .iter()
                    .map(|output| Ok(((self.write)(output)?, f64::NAN)))
                    .collect();
            }
            "projection" => Projection::new(&self.oracle, scores)?.least_risk()?,
            _ => Distribution::new(&self.oracle, scores)?.least_risk()?,
        };
        Ok(vec![((self.write)(&decision.output)?, decision.risk)])
    }

    fn search<T: Send>(
        &self,
        scores: &PyReadonlyArray1<f64>,
        truth: Option<Vec<i64>>,
        search: impl FnOnce(&[f64], Option<&AnyOutput>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (py, scores) = (scores.py(), scores.as_slice()?);
        let truth = truth.map(|numbers| self.truth(&numbers)).transpose().map_err(to_python)?;
        py.detach(|| search(scores, truth.as_ref())).map_err(to_python)
    }
}

#[pymethods]
impl Space {
    #[staticmethod]
    fn chain(len: usize, labels: usize, costs: Option<Vec<f64>>) -> PyResult<Self> {
        let chain = Chain::new(len, labels).and_then(|chain| match costs {
            Some(costs) => chain.with_label_costs(square(labels, costs)?),
            None => Ok(chain),
        });
        space(chain)
    }

    #[staticmethod]
    fn candidates(len: usize, costs: Option<Vec<f64>>) -> PyResult<Self> {
        let candidates = Candidates::new(len).and_then(|plain| match costs {
            Some(costs) => plain.with_costs(square(len, costs)?),
            None => Ok(plain),
        });
        space(candidates)
    }

    #[staticmethod]
    fn independent_labels(len: usize) -> PyResult<Self> {
        space(Ok(IndependentLabels::new(len)))
    }

    #[staticmethod]
    fn dependency_tree(
        len: usize,
        is_projective: bool,
        has_several_roots: bool,
        labels: Option<usize>,
    ) -> PyResult<Self> {
        if is_projective {
            let all = ProjectiveTree::new(len)
                .map(|tree| if has_several_roots { tree.with_several_roots() } else { tree });
            return trees(all.and_then(DynamicProgram::new), labels);
        }
        let all = DependencyTree::new(len);
        trees(
            all.map(|tree| if has_several_roots { tree.with_several_roots() } else { tree }),
            labels,
        )
    }

    #[staticmethod]
    fn matching(rows: usize, columns: usize) -> PyResult<Self> {
        space(Matching::new(rows, columns))
    }

    #[staticmethod]
    fn graph_cut(nodes: usize, edges: Vec<(usize, usize)>) -> PyResult<Self> {
        space(GraphCut::new(nodes, edges))
    }

    #[staticmethod]
    fn boxes(height: usize, width: usize) -> PyResult<Self> {
        space(Boxes::new(height, width))
    }

    /// A pairwise graph whose edges share one table of scores. It must have at least one edge.
    #[staticmethod]
    fn graph(
        nodes: usize,
        labels: usize,
        edges: Vec<[usize; 2]>,
        is_relaxed: bool,
    ) -> PyResult<Self> {
        let builder = FactorGraph::builder(std::iter::repeat_n(labels, nodes)).and_then(|empty| {
            (0..).zip(edges).try_fold(empty, |graph, (place, edge): (usize, _)| match place {
                0 => graph.factor(edge),
                _ => graph.tied_factor(edge, 0),
            })
        });
        match is_relaxed {
            true => space(builder.and_then(|graph| graph.decompose())),
            false => space(builder.and_then(|graph| graph.build())),
        }
    }

    #[staticmethod]
    fn factor_graph(cardinalities: Vec<usize>, factors: Vec<Vec<usize>>) -> PyResult<Self> {
        let builder = FactorGraph::builder(cardinalities).and_then(|empty| {
            factors.into_iter().try_fold(empty, |graph, scope| graph.factor(scope))
        });
        space(builder.and_then(|graph| graph.build()))
    }

    #[staticmethod]
    fn retrieval(is_relevant: Vec<bool>, is_ndcg: bool) -> PyResult<Self> {
        let measure = if is_ndcg { Retrieval::ndcg } else { Retrieval::average_precision };
        space(Ok(measure(is_relevant)))
    }

    #[staticmethod]
    fn semi_markov(len: usize, labels: usize, longest: usize) -> PyResult<Self> {
        program(SemiMarkov::new(len, labels, longest))
    }

    #[staticmethod]
    fn span_tree(len: usize, labels: usize, is_binary: bool) -> PyResult<Self> {
        program(SpanTree::new(len, labels).map(|tree| if is_binary { tree.binary() } else { tree }))
    }

    #[staticmethod]
    fn alignment(source: usize, target: usize, steps: Vec<[usize; 2]>) -> PyResult<Self> {
        program(Alignment::with_steps(source, target, steps))
    }

    #[staticmethod]
    fn second_order_chain(len: usize, labels: usize) -> PyResult<Self> {
        program(SecondOrderChain::new(len, labels))
    }

    #[staticmethod]
    fn edge_chain(len: usize, labels: usize) -> PyResult<Self> {
        program(EdgeChain::new(len, labels))
    }

    #[staticmethod]
    fn of_rules(parts: usize, states: usize, rules: Vec<Rule>) -> PyResult<Self> {
        space(user_defined::recorded(parts, states, rules))
    }

    #[staticmethod]
    fn of_max(size: usize, search: Py<PyAny>) -> PyResult<Self> {
        space(Ok(MaxInPython { search: Arc::new(search), size }))
    }

    #[staticmethod]
    fn product(members: Vec<Self>) -> Self {
        combined::product(members)
    }

    fn union(&self, second: &Self, loss_across: f64) -> PyResult<Self> {
        combined::union(self, second, loss_across).map_err(to_python)
    }

    fn constrained(&self, forbidden: Vec<usize>, forced: Vec<usize>) -> PyResult<Self> {
        combined::constrained(self, forbidden, forced).map_err(to_python)
    }

    fn scaled_loss(&self, factor: f64) -> PyResult<Self> {
        combined::scaled_loss(self, factor).map_err(to_python)
    }

    fn num_parts(&self) -> usize {
        self.oracle.num_parts()
    }

    fn has_top_k(&self) -> bool {
        self.oracle.has_top_k()
    }

    fn parts<'py>(&self, py: Python<'py>, output: Vec<i64>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (mut parts, mut dense) = (Parts::new(), vec![0.0; self.num_parts()]);
        self.oracle.parts(&self.output(&output).map_err(to_python)?, &mut parts);
        parts.add_to(&mut dense, 1.0).map(|()| PyArray1::from_vec(py, dense)).map_err(to_python)
    }

    fn task_loss(&self, truth: Vec<i64>, output: Vec<i64>) -> PyResult<f64> {
        Ok(self.oracle.task_loss(
            &self.truth(&truth).map_err(to_python)?,
            &self.output(&output).map_err(to_python)?,
        ))
    }

    fn top_k(
        &self,
        scores: PyReadonlyArray1<f64>,
        truth: Option<Vec<i64>>,
        k: usize,
    ) -> PyResult<Found> {
        self.search(&scores, truth, |scores, truth| self.ranked(scores, truth, k))
    }

    #[pyo3(name = "find")]
    fn find_in(
        &self,
        scores: PyReadonlyArray1<f64>,
        search: &str,
        count: usize,
        seed: u64,
    ) -> PyResult<Found> {
        self.search(&scores, None, |scores, _| self.find(scores, search, count, seed))
    }

    fn project<'py>(
        &self,
        scores: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let means = self.search(&scores, None, |scores, _| {
            Ok(Projection::new(&self.oracle, scores)?.marginals().to_vec())
        })?;
        Ok(PyArray1::from_vec(scores.py(), means))
    }

    /// The marginals and the log-partition.
    fn marginals<'py>(
        &self,
        scores: PyReadonlyArray1<'py, f64>,
        truth: Option<Vec<i64>>,
        mu: f64,
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, f64)> {
        let mut all = vec![0.0; scores.as_slice()?.len()];
        let sums = self.search(&scores, truth, |scores, truth| {
            self.oracle.marginals(scores, truth, mu, &mut all)
        })?;
        Ok((PyArray1::from_vec(scores.py(), all), sums.log_partition))
    }
}
