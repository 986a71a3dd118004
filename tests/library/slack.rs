//! Training under slack rescaling, against an interior-point solution.

use approx::assert_relative_eq;
use argmin::core::{CostFunction, State};
use proptest::prelude::*;
use structmin::loss::SlackHinge;
use structmin::solver::{Catalyst, Sgd, Stop, WorkingSet};

use crate::common::*;
use crate::optima::{problems, rescaled_optimum};

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn the_dual_solver_proves_the_optimum((hinge, limits) in problems()) {
        let (optimum, risk) = (rescaled_optimum(&hinge, &limits, |loss| loss), hinge.with_loss(SlackHinge));
        let state = run(risk.clone(), Catalyst::new(WorkingSet::max_only()), |state| state.tolerance(1e-6))?;
        assert_eq!(state.stop(), Some(Stop::Converged));
        assert_relative_eq!(state.get_best_cost(), optimum, max_relative = 2e-6);
        assert_relative_eq!(risk.cost(state.get_best_param().unwrap()).unwrap(), optimum, max_relative = 2e-6);
        // Its bound comes from the loss's own gradients.
        let rough = run(risk, Sgd::new(), |state| state.max_passes(50.0))?;
        assert!(rough.lower_bound().unwrap() <= optimum + 1e-8);
    }
}
