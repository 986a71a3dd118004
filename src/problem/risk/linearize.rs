//! The risk of a differentiable model as [`Linearizable`].

use std::sync::Arc;

use super::Risk;
use crate::loss::Loss;
use crate::model::{Differentiable, Linearized};
use crate::oracle::InferenceOracle;
use crate::problem::{Example, Linearizable, ProxStep};
use crate::{Result, check, parallel};

/// The linearised risk counts its oracle calls with this one's.
impl<M, O, L> Linearizable for Risk<M, O, L>
where
    M: Differentiable<Input: Clone + Send + Sync, Activations: Send + Sync> + Clone + Send + Sync,
    O: InferenceOracle<Output: Clone + Send + Sync> + Clone + Send + Sync,
    L: Loss<O> + Clone + Sync,
{
    type Linearized = Risk<Linearized<M>, O, L>;

    fn linearize(&self, step: &ProxStep) -> Result<Self::Linearized> {
        check::parameter("l1", self.l1, self.l1 == 0.0, "0 in a problem that is linearised")?;
        let model = Linearized::new(self.model().clone(), step.point())?.anchored_at(&step.start());
        let prepare = |(index, example): (usize, &Example<M::Input, O>)| {
            let input =
                model.prepare(example.input().clone()).map_err(|error| error.in_example(index))?;
            Ok(example.with_input(input))
        };
        let examples = parallel::try_map(self.examples().iter().enumerate(), prepare)?;
        let risk =
            Risk::counting(model, examples, self.loss.clone(), Arc::clone(&self.data.calls))?;
        risk.with_lambda(step.convexity())?.with_bounds(self.bounds.measured_from(step.origin()))
    }
}
