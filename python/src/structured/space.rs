//! A built-in oracle.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use structmin::ndarray::Array2;
use structmin::oracle::{
    Alignment, Boxes, Candidates, Chain, DependencyTree, DynamicProgram, ExpOracle, FactorGraph,
    GraphCut, IndependentLabels, InferenceOracle, Matching, ProjectiveTree, Recurrence, Retrieval,
    SecondOrderChain, SemiMarkov, SpanTree, TopKOracle,
};
use structmin::{Error, Parts, Result};

use super::erased::{AnyOracle, Output, Searches, typed};
use super::outputs::Numbered;
use crate::to_python;

type Read = Box<dyn Fn(&[i64]) -> Result<Output> + Send + Sync>;

#[pyclass(frozen, module = "structmin._native")]
pub struct Space {
    pub(super) oracle: AnyOracle,
    read: Read,
    pub(super) write: fn(&Output) -> Vec<i64>,
}

fn space<O: Numbered>(oracle: Result<O>, add: fn(Searches<O>) -> Searches<O>) -> PyResult<Space> {
    let searches = add(Searches::of(oracle.map_err(to_python)?));
    let own = searches.oracle().clone();
    let read: Read = Box::new(move |numbers| Ok(Box::new(own.read(numbers)?)));
    Ok(Space { oracle: searches.erased(), read, write: |output| O::write(typed(output)) })
}

fn program<R: Recurrence>(recurrence: Result<R>) -> PyResult<Space>
where
    DynamicProgram<R>: Numbered + TopKOracle + ExpOracle,
{
    space(recurrence.and_then(DynamicProgram::new), |own| own.top_k().exp())
}

fn square(len: usize, entries: Vec<f64>) -> Result<Array2<f64>> {
    let refuse = |_| Error::Unsupported(format!("the costs must be {len} × {len}"));
    Array2::from_shape_vec([len; 2], entries).map_err(refuse)
}

impl Space {
    pub(super) fn truth(&self, numbers: &[i64]) -> Result<Output> {
        let truth = (self.read)(numbers)?;
        self.oracle.check_truth(&truth).map(|()| truth)
    }

    fn output(&self, numbers: &[i64]) -> PyResult<Output> {
        let output = (self.read)(numbers).map_err(to_python)?;
        self.oracle.check_output(&output).map(|()| output).map_err(to_python)
    }

    fn search<T: Send>(
        &self,
        scores: &PyReadonlyArray1<f64>,
        truth: Option<Vec<i64>>,
        search: impl FnOnce(&[f64], Option<&Output>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (py, scores) = (scores.py(), scores.as_slice()?);
        let truth = truth.map(|own| self.truth(&own)).transpose().map_err(to_python)?;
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
        space(chain, |own| own.top_k().exp().moments())
    }

    #[staticmethod]
    fn candidates(len: usize, costs: Option<Vec<f64>>) -> PyResult<Self> {
        let candidates = Candidates::new(len).and_then(|plain| match costs {
            Some(costs) => plain.with_costs(square(len, costs)?),
            None => Ok(plain),
        });
        space(candidates, |own| own.top_k().exp().moments())
    }

    #[staticmethod]
    fn independent_labels(len: usize) -> PyResult<Self> {
        space(Ok(IndependentLabels::new(len)), |own| own.top_k().exp().moments())
    }

    #[staticmethod]
    fn dependency_tree(len: usize, is_projective: bool, has_several_roots: bool) -> PyResult<Self> {
        if is_projective {
            let trees = ProjectiveTree::new(len);
            return program(
                trees.map(|own| if has_several_roots { own.with_several_roots() } else { own }),
            );
        }
        let trees = DependencyTree::new(len)
            .map(|own| if has_several_roots { own.with_several_roots() } else { own });
        space(trees, |own| own.top_k().exp())
    }

    #[staticmethod]
    fn matching(rows: usize, columns: usize) -> PyResult<Self> {
        space(Matching::new(rows, columns), Searches::top_k)
    }

    #[staticmethod]
    fn graph_cut(nodes: usize, edges: Vec<(usize, usize)>) -> PyResult<Self> {
        space(GraphCut::new(nodes, edges), Searches::top_k)
    }

    #[staticmethod]
    fn boxes(height: usize, width: usize) -> PyResult<Self> {
        space(Boxes::new(height, width), Searches::top_k)
    }

    /// All edges read one table. There is at least one.
    #[staticmethod]
    fn graph(
        nodes: usize,
        labels: usize,
        edges: Vec<[usize; 2]>,
        is_relaxed: bool,
    ) -> PyResult<Self> {
        let builder = FactorGraph::builder(std::iter::repeat_n(labels, nodes)).and_then(|empty| {
            (0..).zip(edges).try_fold(empty, |own, (place, edge): (usize, _)| match place {
                0 => own.factor(edge),
                _ => own.tied_factor(edge, 0),
            })
        });
        match is_relaxed {
            true => space(builder.and_then(|own| own.decompose()), |own| own),
            false => space(builder.and_then(|own| own.build()), |own| own.top_k().exp()),
        }
    }

    #[staticmethod]
    fn factor_graph(cardinalities: Vec<usize>, factors: Vec<Vec<usize>>) -> PyResult<Self> {
        let builder = FactorGraph::builder(cardinalities)
            .and_then(|empty| factors.into_iter().try_fold(empty, |own, scope| own.factor(scope)));
        space(builder.and_then(|own| own.build()), |own| own.top_k().exp())
    }

    #[staticmethod]
    fn retrieval(is_relevant: Vec<bool>, is_ndcg: bool) -> PyResult<Self> {
        let measure = if is_ndcg { Retrieval::ndcg } else { Retrieval::average_precision };
        space(Ok(measure(is_relevant)), |own| own)
    }

    #[staticmethod]
    fn semi_markov(len: usize, labels: usize, longest: usize) -> PyResult<Self> {
        program(SemiMarkov::new(len, labels, longest))
    }

    #[staticmethod]
    fn span_tree(len: usize, labels: usize, is_binary: bool) -> PyResult<Self> {
        program(SpanTree::new(len, labels).map(|own| if is_binary { own.binary() } else { own }))
    }

    #[staticmethod]
    fn alignment(source: usize, target: usize, steps: Vec<[usize; 2]>) -> PyResult<Self> {
        program(Alignment::with_steps(source, target, steps))
    }

    #[staticmethod]
    fn second_order_chain(len: usize, labels: usize) -> PyResult<Self> {
        program(SecondOrderChain::new(len, labels))
    }

    fn num_parts(&self) -> usize {
        self.oracle.num_parts()
    }

    fn has_top_k(&self) -> bool {
        self.oracle.has_top_k
    }

    fn parts<'py>(&self, py: Python<'py>, output: Vec<i64>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (mut parts, mut dense) = (Parts::new(), vec![0.0; self.num_parts()]);
        self.oracle.parts(&self.output(&output)?, &mut parts);
        parts.add_to(&mut dense, 1.0).map(|()| PyArray1::from_vec(py, dense)).map_err(to_python)
    }

    fn task_loss(&self, truth: Vec<i64>, output: Vec<i64>) -> PyResult<f64> {
        Ok(self.oracle.task_loss(&self.truth(&truth).map_err(to_python)?, &self.output(&output)?))
    }

    fn top_k(
        &self,
        scores: PyReadonlyArray1<f64>,
        truth: Option<Vec<i64>>,
        k: usize,
    ) -> PyResult<Vec<(Vec<i64>, f64)>> {
        let found = self.search(&scores, truth, |scores, truth| match k {
            1 => Ok(vec![self.oracle.max(scores, truth)?]),
            _ => self.oracle.top_k(scores, truth, k),
        })?;
        Ok(found.iter().map(|own| ((self.write)(&own.output), own.score)).collect())
    }

    /// With the log-partition.
    fn marginals<'py>(
        &self,
        scores: PyReadonlyArray1<'py, f64>,
        truth: Option<Vec<i64>>,
        mu: f64,
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, f64)> {
        let mut all = vec![0.0; scores.as_slice()?.len()];
        let sums = self
            .search(&scores, truth, |own, truth| self.oracle.marginals(own, truth, mu, &mut all))?;
        Ok((PyArray1::from_vec(scores.py(), all), sums.log_partition))
    }
}
