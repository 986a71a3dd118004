//! SGD, SVRG and the adapter for argmin's solvers.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Saved, is_amount};
use crate::problem::{PartGradient, PassMemory};
use crate::solver::checkpoint::v1;
use crate::solver::control::monitor::Runaway;
use crate::solver::control::step::StepControl;
use crate::solver::primal::adapter::run::{GradientState, Point, Run};
use crate::solver::primal::lazy::LazyIterate;
use crate::solver::primal::stepper::Stepper;
use crate::solver::primal::svrg::epochs::{Epochs, Settings};
use crate::solver::primal::svrg::sampling::Sampling;
use crate::solver::run::evaluation::Tangent;
use crate::solver::{ArgminSolver, Sgd, Svrg};

by_field!(LazyIterate => LazyIterate { rows, moving, settled_sum }
    same { width, bounded_rows, scale, drift_scale, scale_sum, drift_scale_sum, total_weight, steps, factors }
    check LazyIterate::is_consistent);
by_field!(Tangent => Tangent { gradient, memory } same { offset, smoothing_term });
by_field!(PassMemory => PassMemory { gradients } same { allowance, is_complete } fresh { shards, spread });
by_field!(PartGradient => PartGradient { values } same { blocks });
by_field!(Point => Point { weights, gradient } same { cost }
    check |point: &Point| point.weights.len() == point.gradient.len());

serde_through!(Sgd => Sgd);
serde_through!(Svrg => Svrg);
serde_through!(PassMemory => PassMemory);

impl Saved<Sgd> for v1::Sgd {
    fn save(sgd: &Sgd) -> Self {
        Self {
            seed: sgd.seed,
            fixed_step: sgd.control.fixed(),
            rule: sgd.rule,
            is_truncated: sgd.is_truncated,
            averaging: sgd.averaging,
            step: sgd.control.step(),
            steps_taken: sgd.steps_taken,
            stepper: Saved::save(&sgd.stepper),
            pacing: Saved::save(&sgd.pacing),
            certificate: Saved::save(&sgd.certificate),
        }
    }

    fn restore(self) -> crate::Result<Sgd> {
        let mut control = StepControl::new(self.fixed_step);
        control.start_at(self.step);
        Ok(Sgd {
            seed: self.seed,
            rule: self.rule,
            is_truncated: self.is_truncated,
            averaging: self.averaging,
            control,
            steps_taken: self.steps_taken.restore()?,
            stepper: self.stepper.restore()?,
            pacing: self.pacing.restore()?,
            certificate: self.certificate.restore()?,
            tangent: Default::default(),
            spare: Default::default(),
        })
    }
}

impl Saved<Svrg> for v1::Svrg {
    fn save(Svrg { method, outer }: &Svrg) -> Self {
        Self {
            seed: method.settings.seed,
            fixed_step: method.control.fixed(),
            has_row_steps: method.settings.has_row_steps,
            carried_step: method.settings.carried_step,
            is_plain: method.settings.is_plain,
            gradient_memory: method.settings.gradient_memory,
            lambda: method.lambda,
            step: method.control.step(),
            noise_target: method.control.noise_target(),
            stepper: Saved::save(&method.stepper),
            anchor: Saved::save(&method.anchor),
            is_anchor_fresh: method.is_anchor_fresh,
            tangent: Saved::save(&method.tangent),
            outer: Saved::save(outer),
            step_squares: method.sampling.squares.clone(),
            shared_len: method.shared_len,
        }
    }

    fn restore(self) -> crate::Result<Svrg> {
        let Self { seed, has_row_steps, carried_step, is_plain, gradient_memory, .. } = self;
        super::require(self.step_squares.iter().copied().all(is_amount), "Svrg")?;
        let method = Epochs {
            settings: Settings { seed, has_row_steps, carried_step, is_plain, gradient_memory },
            control: StepControl::restored(self.fixed_step, self.step, self.noise_target),
            lambda: self.lambda,
            stepper: self.stepper.restore()?,
            sampling: Sampling { squares: self.step_squares, ..Sampling::default() },
            anchor: self.anchor.restore()?,
            is_anchor_fresh: self.is_anchor_fresh,
            tangent: self.tangent.restore()?,
            shared_len: self.shared_len,
            ..Epochs::default()
        };
        Ok(Svrg { method, outer: self.outer.restore()? })
    }
}

impl Saved<Stepper> for v1::Stepper {
    fn save(stepper: &Stepper) -> Self {
        let Runaway { first_loss, has_happened: has_run_away } = stepper.runaway;
        let (iterate, order) = (Saved::save(&stepper.iterate), Saved::save(&stepper.order));
        Self { iterate, order, first_loss, has_run_away, metric: Saved::save(&stepper.metric) }
    }

    fn restore(self) -> crate::Result<Stepper> {
        let runaway = Runaway { first_loss: self.first_loss, has_happened: self.has_run_away };
        let (iterate, order) = (self.iterate.restore()?, self.order.restore()?);
        Ok(Stepper {
            iterate,
            metric: self.metric.restore()?,
            order,
            runaway,
            ..Stepper::default()
        })
    }
}

impl<S: Serialize, H: Serialize> Serialize for ArgminSolver<S, H> {
    fn serialize<O: Serializer>(&self, out: O) -> Result<O::Ok, O::Error> {
        let run = self.run.as_ref().map(|Run { solver, state, is_started, last }| v1::Run {
            solver,
            state: state.as_ref(),
            is_started: *is_started,
            last: Saved::save(last),
        });
        let saved = v1::Stock {
            solver: &self.solver,
            lambda: self.lambda,
            l1: self.l1,
            is_non_negative: self.is_non_negative,
            iterations: self.iterations,
            run,
            evaluated: Saved::save(&self.evaluated),
            tangent: self.tangent.clone(),
        };
        saved.serialize(out)
    }
}

impl<'de, S: Deserialize<'de>, H: Deserialize<'de>> Deserialize<'de> for ArgminSolver<S, H> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let v1::Stock::<S, GradientState<H>> {
            solver,
            lambda,
            l1,
            is_non_negative,
            iterations,
            run,
            evaluated,
            tangent,
        } = Deserialize::deserialize(input)?;
        let restore = || {
            super::require(is_amount(lambda) && is_amount(l1), "Stock")?;
            let (run, evaluated) = (run.map(restore_run).transpose()?, evaluated.restore()?);
            crate::Result::<_>::Ok(Self {
                solver,
                lambda,
                l1,
                is_non_negative,
                iterations,
                run,
                evaluated,
                tangent,
            })
        };
        restore().map_err(de::Error::custom)
    }
}

fn restore_run<S, H>(run: v1::Run<S, GradientState<H>>) -> crate::Result<Run<S, H>> {
    let v1::Run { solver, mut state, is_started, last } = run;
    let last: Point = last.restore()?;
    if let Some(state) = state.as_mut().filter(|_| is_started) {
        state.iter = state.iter.restore()?;
        // argmin's L-BFGS panics without one. The last point is the state's.
        state.grad.get_or_insert_with(|| last.gradient.clone());
    }
    Ok(Run { solver, state, is_started, last })
}
