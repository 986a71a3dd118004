//! The setters that Catalyst and Casimir share.

/// For a solver that holds an `acceleration`.
macro_rules! outer_options {
    () => {
        /// Fixes κ, which is not negative, for both the subproblem and β. Zero turns acceleration
        /// off.
        pub fn with_kappa(mut self, kappa: f64) -> Result<Self> {
            self.acceleration.fixed_kappa = Some(crate::check::non_negative("kappa", kappa)?);
            Ok(self)
        }

        /// Sets where the inner solver starts.
        #[must_use]
        pub fn with_warm_start(mut self, warm_start: WarmStart) -> Self {
            self.acceleration.warm_start = warm_start;
            self
        }

        /// Sets when the inner solver stops. Fails on zero rounds.
        pub fn with_inner_stop(mut self, inner_stop: InnerStop) -> Result<Self> {
            if let InnerStop::Rounds(rounds) = inner_stop {
                crate::check::at_least_one("the number of rounds", rounds)?;
            }
            self.acceleration.inner_stop = inner_stop;
            Ok(self)
        }
    };
}

pub(super) use outer_options;
