//! The comparison of Pillutla et al. (2018) on the hinge, for named entities and for localisation.
//!
//! `cargo bench --bench solvers -- DIR [OUT] [--features FILE]` prints its tables, and draws its plots
//! into `OUT`, by default `target/solvers`. `DIR` holds the data sets of `docs/data.md`. Given the
//! `FILE` that `examples/image_features.py` saved for `DIR/voc07/cat`, it runs on those cats instead.

#[path = "../examples/shared/mod.rs"]
mod shared;

use std::path::Path;

use argmin::core::observers::ObserverMode;
use argmin::core::{Executor, Solver};
use structmin::loss::{Hinge, L2Smoothing};
use structmin::model::{ScoreModel, SparseLinear};
use structmin::oracle::TopKOracle;
use structmin::problem::{FiniteSum, Risk};
use structmin::report::{Panel, Plot, Progress, Trace};
use structmin::solver::{Bcfw, Casimir, Catalyst, Sgd, StepRule, TrainState, WorkingSet};
use structmin::{Error, Result};

use shared::feature_maps::FeatureMaps;
use shared::{box_features, command, tagged, voc};

const PASSES: f64 = 60.0;
const LAMBDAS_TIMES_N: [f64; 3] = [10.0, 1.0, 0.1];

/// What the baselines choose from. μ is in units of the task loss.
const MUS: [f64; 5] = [10.0, 2.0, 0.4, 0.08, 0.016];
const STEPS: [f64; 4] = [1.0, 0.3, 0.1, 0.03];
const TOP_KS: [usize; 5] = [1, 2, 5, 10, 32];

/// The run that bounds the optimum.
const REFERENCE_GAP: f64 = 1e-4;
const REFERENCE_PASSES: f64 = 300.0;

#[derive(Clone)]
struct Run {
    setting: String,
    points: Vec<Progress>,
}

impl Run {
    fn last(&self) -> Progress {
        self.points[self.points.len() - 1]
    }
}

fn l2(top_k: usize) -> Result<L2Smoothing> {
    L2Smoothing::default().with_top_k(top_k)
}

/// The setting with the lowest objective in the end. The trials are free.
fn best(runs: impl IntoIterator<Item = Result<Run>>) -> Result<Run> {
    let runs: Vec<Run> = runs.into_iter().collect::<Result<_>>()?;
    let lowest = runs.into_iter().min_by(|a, b| a.last().objective.total_cmp(&b.last().objective));
    lowest.ok_or(Error::NoExamples)
}

/// One problem, and a proved bound on its optimum.
struct Study<M: ScoreModel, O: TopKOracle> {
    risk: Risk<M, O, Hinge>,
    bound: f64,
}

impl<M, O> Study<M, O>
where
    M: ScoreModel<Input: Send + Sync> + Send + Sync,
    O: TopKOracle<Output: Send + Sync> + Send + Sync,
{
    fn new(risk: Risk<M, O, Hinge>) -> Result<Self> {
        let executor = Executor::new(risk.clone(), Catalyst::new(WorkingSet::new()));
        let limits =
            |state: TrainState| state.tolerance(REFERENCE_GAP).max_passes(REFERENCE_PASSES);
        Ok(Self {
            risk,
            bound: executor.configure(limits).run()?.state.lower_bound().unwrap_or(0.0),
        })
    }

    fn run(
        &self,
        setting: impl Into<String>,
        solver: impl Solver<Risk<M, O, Hinge>, TrainState>,
    ) -> Result<Run> {
        let (trace, calls) = (Trace::new(), self.risk.oracle_calls().total());
        // A step after each call, as published. Batches would save time, but cost the baselines passes.
        let executor = Executor::new(self.risk.clone(), solver)
            .configure(|state| state.max_passes(PASSES).tolerance(REFERENCE_GAP).batch(1))
            .add_observer(trace.observer(), ObserverMode::Always);
        let passes = executor.run()?.state.passes();
        let counted = (self.risk.oracle_calls().total() - calls) as f64;
        assert!(
            (counted - passes * self.risk.num_examples() as f64).abs() < 1.0,
            "calls were not counted"
        );
        Ok(Run { setting: setting.into(), points: trace.points() })
    }

    fn constant(&self, kappa: Option<f64>) -> Result<Vec<Run>> {
        let run = |mu| {
            let casimir = Casimir::constant(L2Smoothing::default(), mu)?;
            self.run(format!("μ = {mu}"), kappa.into_iter().try_fold(casimir, Casimir::with_kappa)?)
        };
        MUS.into_iter().map(run).collect()
    }

    /// Each solver at its best. Constant Casimir chooses among the `constant` runs.
    fn solvers(&self, constant: &[Run]) -> Result<[(&'static str, Run); 6]> {
        let fixed = STEPS.map(|step| self.run(format!("step {step}"), Sgd::new().with_step(step)?));
        let pegasos = self.run("Pegasos", Sgd::new().with_step_rule(StepRule::Pegasos));
        Ok([
            ("SGD", best(fixed.into_iter().chain([pegasos, self.run("", Sgd::new())]))?),
            ("BCFW", self.run("", Bcfw::new())?),
            ("SVRG", best(self.constant(Some(0.0))?.into_iter().map(Ok))?),
            ("Casimir, constant", best(constant.iter().cloned().map(Ok))?),
            ("Casimir, adaptive", self.run("", Casimir::new(L2Smoothing::default()))?),
            ("dual", self.run("", Catalyst::new(WorkingSet::new()))?),
        ])
    }

    fn excess(&self, point: &Progress) -> f64 {
        point.objective / self.bound - 1.0
    }

    fn cell(&self, run: &Run) -> String {
        let (last, setting) = (run.last(), &run.setting);
        let setting = if setting.is_empty() { String::new() } else { format!(", {setting}") };
        let passes = last.passes.unwrap_or(0.0);
        format!(
            "{:.2}% ({passes:.0} passes, {:.1} s{setting})",
            100.0 * self.excess(&last),
            last.seconds
        )
    }

    fn panel<'a>(&self, title: &str, runs: impl IntoIterator<Item = (&'a str, &'a Run)>) -> Panel {
        let panel = Panel::new("oracle passes", "objective / optimum − 1").with_log_y();
        runs.into_iter().fold(panel.with_title(title), |panel, (name, run)| {
            // Between evaluations the best objective is only repeated.
            let mut points = run.points.clone();
            points.dedup_by(|next, kept| next.objective == kept.objective);
            points.push(run.last());
            let place = |point: &Progress| (point.passes.unwrap_or(0.0), self.excess(point));
            panel.with_line(name, points.iter().map(place))
        })
    }

    /// The effect of μ on constant Casimir, and that of K on adaptive Casimir and the dual solver.
    fn settings(&self, constant: &[Run]) -> Result<Plot> {
        let casimir = TOP_KS.map(|k| self.run(format!("K = {k}"), Casimir::new(l2(k)?)));
        let dual = TOP_KS
            .map(|k| self.run(format!("K = {k}"), Catalyst::new(WorkingSet::new().with_top_k(k)?)));
        let [casimir, dual] = [casimir, dual].map(Result::<Vec<Run>>::from_iter);
        let groups =
            [("Casimir, constant", constant), ("Casimir, adaptive", &casimir?), ("dual", &dual?)];
        Ok(Plot::new(groups.map(|(title, runs)| {
            println!(
                "{title}: {}",
                Vec::from_iter(runs.iter().map(|run| self.cell(run))).join("; ")
            );
            self.panel(title, runs.iter().map(|run| (&*run.setting, run)))
        })))
    }
}

fn compare<M, O>(name: &str, risk: &Risk<M, O, Hinge>, out: &Path) -> Result<()>
where
    M: ScoreModel<Input: Send + Sync> + Send + Sync,
    O: TopKOracle<Output: Send + Sync> + Send + Sync,
{
    let (mut panels, mut rows) = (Vec::new(), vec![String::new(); 8]);
    println!("\n{name}\n");
    for times_n in LAMBDAS_TIMES_N {
        let study = Study::new(risk.clone().with_lambda(times_n / risk.num_examples() as f64)?)?;
        let (title, constant) = (format!("λ = {times_n}/n"), study.constant(None)?);
        let runs = study.solvers(&constant)?;
        let cells = runs.iter().map(|(solver, run)| (*solver, study.cell(run)));
        let head = [("Solver", title.clone()), ("---", "---".into())];
        for (row, (first, cell)) in rows.iter_mut().zip(head.into_iter().chain(cells)) {
            *row += &if row.is_empty() {
                format!("| {first} | {cell} |")
            } else {
                format!(" {cell} |")
            };
        }
        panels.push(study.panel(&title, runs.iter().map(|(solver, run)| (*solver, run))));
        if times_n == 1.0 {
            study.settings(&constant)?.save(out.join(format!("{name}-settings.svg")))?;
        }
    }
    println!("\n{}", rows.join("\n"));
    Plot::new(panels).save(out.join(format!("{name}.svg")))
}

fn main() -> Result<()> {
    let Some(data) = command::argument(0) else {
        println!("This benchmark needs data: cargo bench --bench solvers -- DIR");
        return Ok(());
    };
    let out = &shared::output::folder("solvers")?;
    let cats = data.join("voc07/cat");
    if let Some(maps) = FeatureMaps::of_command_line(Some(&cats))? {
        let [boxes, _] = maps.examples([&voc::read(&cats, "train")?, &[]])?;
        return compare("voc", &Risk::new(maps.linear_model()?, boxes, Hinge, 0.0)?, out);
    }

    let pictures = voc::read(&data.join("raccoon-voc"), "train")?;
    let boxes = pictures.iter().map(box_features::example).collect::<Result<_>>()?;
    let risk = Risk::new(SparseLinear::new(box_features::FEATURES, 1)?, boxes, Hinge, 0.0)?;
    compare("localization", &risk, out)?;

    let sentences = tagged::read(&data.join("wnut17/wnut17train.conll"))?;
    let text = tagged::Tagged::new(&sentences, |row| row)?;
    compare("tagging", &Risk::new(text.model()?, text.examples, Hinge, 0.0)?, out)
}
