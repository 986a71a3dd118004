//! Methods that several solvers share.

/// The setters of a solver that holds an `outer` loop.
macro_rules! outer_options {
    () => {
        /// Fixes κ, which is not negative, for both the subproblem and β. Zero turns acceleration off.
        pub fn with_kappa(mut self, kappa: f64) -> Result<Self> {
            self.outer.settings.fix_kappa(kappa)?;
            Ok(self)
        }

        /// Sets where the inner solver starts.
        #[must_use]
        pub fn with_warm_start(mut self, warm_start: WarmStart) -> Self {
            self.outer.settings.warm_start = warm_start;
            self
        }

        /// Sets when the inner solver stops. Fails on zero rounds.
        pub fn with_inner_stop(mut self, inner_stop: InnerStop) -> Result<Self> {
            self.outer.settings.stop_inner(inner_stop)?;
            Ok(self)
        }
    };
}

/// The methods of argmin's `Solver` for an inner solver that runs without acceleration.
macro_rules! run_alone {
    ($name:literal, |$solver:ident| $settings:expr) => {
        fn name(&self) -> &str {
            $name
        }

        fn init(
            &mut self,
            problem: &mut Problem<P>,
            mut state: TrainState,
        ) -> Result<(TrainState, Option<KV>), argmin::core::Error> {
            let mut outer = OuterLoop::new(Settings::unaccelerated());
            outer.begin_fixed(self, unwrap_problem(problem)?, &mut state)?;
            self.outer = outer;
            let $solver = self;
            Ok(state.report(&$settings))
        }

        fn next_iter(
            &mut self,
            problem: &mut Problem<P>,
            mut state: TrainState,
        ) -> Result<(TrainState, Option<KV>), argmin::core::Error> {
            let mut outer = std::mem::take(&mut self.outer);
            outer.iterate_fixed(self, unwrap_problem(problem)?, &mut state)?;
            self.outer = outer;
            let $solver = self;
            Ok(state.report(&$settings))
        }

        fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
            state.status()
        }
    };
}
