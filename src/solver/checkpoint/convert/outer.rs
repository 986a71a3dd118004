//! Catalyst, Casimir, prox-linear and CCCP. Their inner solvers save themselves.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Saved, is_amount};
use crate::loss::L2Smoothing;
use crate::solver::checkpoint::v1;
use crate::solver::control::momentum::Momentum;
use crate::solver::control::monitor::Trend;
use crate::solver::control::secants::{Secant, Secants};
use crate::solver::control::smoothing_schedule::SmoothingSchedule;
use crate::solver::outer::prox_linear::Settings as ProxLinearSettings;
use crate::solver::proximal::outer_loop::OuterLoop;
use crate::solver::proximal::settings::Settings;
use crate::solver::{Casimir, Catalyst, Cccp, InnerStop, ProxLinear};

by_field!(OuterSettings => Settings {} same { fixed_kappa, warm_start, inner_stop, is_plain, kappa_grows }
    check |settings: &Settings| settings.inner_stop != InnerStop::Rounds(0));
by_field!(Momentum => Momentum {} same { alpha });
by_field!(Secants => Secants { history, gradient });
by_field!(Secant => Secant { step, change });
by_field!(Values => Trend { steps } same { last, lowest, falls, rises, idle });
by_field!(L2Smoothing => L2Smoothing {} same { top_k } check |l2: &L2Smoothing| l2.top_k > 0);
by_field!(SmoothingSchedule => SmoothingSchedule { steps }
    same { kind, first_mu, mu, least_mu, expected_value, progress, smoothing_term, is_solved });
by_field!(ProxLinearSettings => ProxLinearSettings {}
    same { accuracy, first_gamma, mu_decay, warm_up, tolerance });

serde_through!(L2Smoothing => L2Smoothing);

impl Saved<OuterLoop> for v1::OuterLoop {
    fn save(outer: &OuterLoop) -> Self {
        Self {
            settings: Saved::save(&outer.settings),
            steps: outer.steps,
            kappa: outer.kappa,
            momentum: Saved::save(&outer.momentum),
            center: Saved::save(&outer.center),
            previous_center: Saved::save(&outer.previous_center),
            latest: Saved::save(&outer.latest),
            values: Saved::save(&outer.trend),
            certificate: Saved::save(&outer.certificate),
            pacing: Saved::save(&outer.pacing),
            reserve: outer.reserve,
            secants: Saved::save(&outer.secants),
            scale: outer.scale,
        }
    }

    fn restore(self) -> crate::Result<OuterLoop> {
        super::require(is_amount(self.reserve), "OuterLoop")?;
        Ok(OuterLoop {
            settings: self.settings.restore()?,
            steps: self.steps.restore()?,
            kappa: self.kappa,
            momentum: self.momentum.restore()?,
            center: self.center.restore()?,
            previous_center: self.previous_center.restore()?,
            latest: self.latest.restore()?,
            spare: Default::default(),
            secants: self.secants.restore()?,
            scale: self.scale,
            trend: self.values.restore()?,
            certificate: self.certificate.restore()?,
            pacing: self.pacing.restore()?,
            reserve: self.reserve,
        })
    }
}

impl<I: Serialize> Serialize for Catalyst<I> {
    fn serialize<O: Serializer>(&self, out: O) -> Result<O::Ok, O::Error> {
        v1::Catalyst { inner: &self.inner, outer: Saved::save(&self.outer) }.serialize(out)
    }
}

impl<'de, I: Deserialize<'de>> Deserialize<'de> for Catalyst<I> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let v1::Catalyst { inner, outer } = Deserialize::deserialize(input)?;
        Ok(Self { inner, outer: outer.restore().map_err(de::Error::custom)? })
    }
}

impl<S: Serialize, I: Serialize> Serialize for Casimir<S, I> {
    fn serialize<O: Serializer>(&self, out: O) -> Result<O::Ok, O::Error> {
        let saved = v1::Casimir {
            smoothing: &self.smoothing,
            first_mu: self.first_mu,
            schedule: Saved::save(&self.schedule),
            inner: &self.inner,
            outer: Saved::save(&self.outer),
            lacks_bound: self.lacks_bound,
        };
        saved.serialize(out)
    }
}

impl<'de, S: Deserialize<'de>, I: Deserialize<'de>> Deserialize<'de> for Casimir<S, I> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let v1::Casimir { smoothing, first_mu, schedule, inner, outer, lacks_bound } =
            Deserialize::deserialize(input)?;
        let schedule = schedule.restore().map_err(de::Error::custom)?;
        let outer = outer.restore().map_err(de::Error::custom)?;
        Ok(Self { smoothing, first_mu, schedule, inner, outer, lacks_bound })
    }
}

impl<I: Serialize> Serialize for ProxLinear<I> {
    fn serialize<O: Serializer>(&self, out: O) -> Result<O::Ok, O::Error> {
        let &Self { gamma, steps, effort, tolerance, has_converged, .. } = self;
        let (inner, settings) = (&self.inner, Saved::save(&self.settings));
        v1::ProxLinear { inner, settings, gamma, steps, effort, tolerance, has_converged }
            .serialize(out)
    }
}

impl<'de, I: Deserialize<'de>> Deserialize<'de> for ProxLinear<I> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let v1::ProxLinear { inner, settings, gamma, steps, effort, tolerance, has_converged } =
            Deserialize::deserialize(input)?;
        let settings = settings.restore().map_err(de::Error::custom)?;
        let steps = steps.restore().map_err(de::Error::custom)?;
        Ok(Self { inner, settings, gamma, steps, effort, tolerance, has_converged })
    }
}

impl<I: Serialize, Y> Serialize for Cccp<I, Y> {
    fn serialize<O: Serializer>(&self, out: O) -> Result<O::Ok, O::Error> {
        let &Self { ref inner, warm_up, tolerance, gap, has_converged, truths: _ } = self;
        v1::Cccp { inner, warm_up, tolerance, gap, has_converged }.serialize(out)
    }
}

impl<'de, I: Deserialize<'de>, Y> Deserialize<'de> for Cccp<I, Y> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let v1::Cccp { inner, warm_up, tolerance, gap, has_converged } =
            Deserialize::deserialize(input)?;
        Ok(Self { inner, warm_up, tolerance, gap, has_converged, truths: None })
    }
}
