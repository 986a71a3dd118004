//! Makes a public solver of an inner method.

/// For a struct of a private `method`, which is an [`InnerSolver`](super::inner::InnerSolver), and an `outer`
/// loop. As an inner solver the struct is its method. As argmin's `Solver` it is Catalyst at κ = 0.
macro_rules! standalone {
    ($solver:ident $(<$search:ident>)?, $name:literal, $problem:path, $report:expr) => {
        const _: () = {
            use argmin::core::{Problem, Solver, TerminationStatus};
            use $crate::problem::{Bounds, FiniteSum, Proximal};
            use $crate::solver::proximal::{inner::Growth, settings::Settings, stage::Stage};
            use $crate::solver::run::state::{Iteration, unwrap_problem};
            use $crate::solver::{Advice, Budget, Evaluation, InnerSolver, Minorant, TrainState};
            use $crate::Result;

            impl<$($search,)? P: $problem> Solver<P, TrainState> for $solver $(<$search>)? {
                fn name(&self) -> &str {
                    $name
                }

                fn init(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
                    self.outer.settings = Settings::unaccelerated();
                    let stage = &mut Stage::new(&mut self.method, unwrap_problem(problem)?);
                    self.outer.begin_fixed(stage, &mut state)?;
                    Ok(state.report(problem, &$report(self)))
                }

                fn next_iter(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
                    let stage = &mut Stage::new(&mut self.method, unwrap_problem(problem)?);
                    self.outer.iterate_fixed(stage, &mut state)?;
                    Ok(state.report(problem, &$report(self)))
                }

                fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
                    state.status()
                }
            }

            impl<$($search,)? P: $problem> InnerSolver<P> for $solver $(<$search>)? {
                fn num_weights(&self, problem: &P) -> Option<usize> {
                    self.method.num_weights(problem)
                }

                fn finite_sum<'a>(&self, problem: &'a P) -> Option<&'a dyn FiniteSum> {
                    Some(problem)
                }

                fn lambda(&self, problem: &P) -> f64 {
                    self.method.lambda(problem)
                }

                fn bounds<'a>(&self, problem: &'a P) -> &'a Bounds {
                    self.method.bounds(problem)
                }

                fn warm_up(&mut self, problem: &P, weights: &mut [f64], budget: &mut Budget) -> Result<()> {
                    self.method.warm_up(problem, weights, budget)
                }

                fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
                    self.method.evaluate(problem, weights)
                }

                fn solve(
                    &mut self,
                    subproblem: Proximal<'_, P>,
                    weights: &mut [f64],
                    budget: &mut Budget,
                ) -> Result<Option<f64>> {
                    self.method.solve(subproblem, weights, budget)
                }

                fn best_scale(&mut self, problem: &P, weights: &[f64]) -> Result<f64> {
                    self.method.best_scale(problem, weights)
                }

                fn minorant(&self) -> Option<Minorant<'_>> {
                    InnerSolver::<P>::minorant(&self.method)
                }

                fn advice(&self) -> Advice {
                    InnerSolver::<P>::advice(&self.method)
                }

                fn growth(&self) -> Option<Growth<'_>> {
                    InnerSolver::<P>::growth(&self.method)
                }

                fn back_off(&mut self) -> bool {
                    InnerSolver::<P>::back_off(&mut self.method)
                }
            }
        };
    };
}

pub(crate) use standalone;
