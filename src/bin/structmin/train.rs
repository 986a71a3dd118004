//! `structmin train`

use std::io::{self, Write};
use std::time::Instant;

use serde::Serialize;
use structmin::report::{Convergence, Trace};
use structmin::solver::Stop;
use structmin::task::{Corpus, LossKind, Predictor, SolverKind, TaskKind, TrainOptions, Training};

use crate::args::{Cli, TrainArgs};
use crate::evaluate::write_temperature;
use crate::{Failure, interrupt, note, paths, progress, write_json};

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub training: Training,
    task: TaskKind,
    capped_share: Option<f64>,
    labels: usize,
    nonzero_weights: usize,
    pub seconds: f64,
}

pub fn run(cli: &Cli, args: &TrainArgs, out: &mut impl Write) -> Result<(), Failure> {
    let (started, trace) = (Instant::now(), Trace::new());
    let options = args.options().map_err(Failure::usage)?;
    let outputs = [
        ("--output", Some(&args.output)),
        ("--checkpoint", args.checkpoint.as_ref()),
        ("--trace", args.trace.as_ref()),
        ("--plot", args.plot.as_ref()),
    ];
    let mut inputs = args.source.inputs(&args.problem);
    inputs.extend([
        ("the dev set", args.dev.as_deref()),
        ("the dev arrays", args.dev_arrays.as_deref()),
    ]);
    paths::check(&inputs, outputs)?;
    // Only the new model may replace the one that it continues.
    paths::check(&[("the first model", args.init.as_deref())], outputs.into_iter().skip(1))?;
    if let Some(path) = args.checkpoint.as_ref().filter(|path| args.resume && !path.exists()) {
        note(format_args!("warning: {} does not exist, so training starts afresh", path.display()));
    }
    let dev = args
        .dev
        .as_ref()
        .map(|path| cli.open_with(path, args.dev_arrays.as_deref()))
        .transpose()?;
    let corpus = args.source.load(
        cli,
        &args.problem,
        args.init.as_ref().map(Predictor::load).transpose()?,
    )?;
    let corpus = dev.into_iter().try_fold(corpus, Corpus::with_dev)?;
    let options = options.with_interrupt(&interrupt::on_signal()?);
    let predictor = fit(cli, "training".into(), corpus, &options, &trace)?;
    predictor.save(&args.output)?;

    let summary = Summary::new(&predictor, started);
    if args.problem.passes.is_some_and(|budget| summary.training.oracle_passes > budget) {
        note(format_args!(
            "warning: the checkpoint had already used more passes than --passes allows"
        ));
    }
    if let Some(path) = &args.trace {
        if args.resume && path.is_file() {
            trace.prepend_saved(path)?;
        }
        trace.save(path)?;
    }
    if let Some(path) = &args.plot {
        let mut plot = Convergence::new();
        plot.add(summary.training.solver.to_string(), &trace);
        plot.save(path)?;
    }
    if cli.json {
        return Ok(write_json(out, &summary)?);
    }
    summary.write(out)?;
    Ok(writeln!(
        out,
        "Saved {} non-zero weights to {}.",
        summary.nonzero_weights,
        args.output.display()
    )?)
}

pub fn fit(
    cli: &Cli,
    activity: String,
    corpus: Corpus,
    options: &TrainOptions,
    trace: &Trace,
) -> Result<Predictor, Failure> {
    let total = options.expected_passes(corpus.num_examples()).map(|passes| (passes, "passes"));
    let bar = progress::start(cli.quiet, activity, total);
    let trace = trace.clone();
    Ok(Predictor::fit_with_progress(corpus, options, move |state| {
        trace.push(state);
        progress::show(&bar, state);
    })?)
}

impl Summary {
    pub fn new(predictor: &Predictor, started: Instant) -> Self {
        Self {
            training: predictor.training().clone(),
            task: predictor.kind(),
            capped_share: predictor.training().oracle_calls.capped_share(),
            labels: predictor.labels().len(),
            nonzero_weights: predictor.num_nonzero_weights(),
            seconds: started.elapsed().as_secs_f64(),
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write_training(&self.training, Some(self.seconds), out)
    }
}

pub fn write_training(
    training: &Training,
    seconds: Option<f64>,
    out: &mut impl Write,
) -> io::Result<()> {
    let &Training {
        loss, solver, lambda, objective, oracle_passes, oracle_calls: calls, stop, ..
    } = training;
    let mu = training.mu.map(|mu| format!(" and mu = {mu}")).unwrap_or_default();
    writeln!(
        out,
        "Trained the {loss} loss at lambda = {lambda:.3e}{mu} with the {solver} solver, which {stop}."
    )?;
    write!(out, "Objective {objective:.6}")?;
    match training.lower_bound {
        Some(bound) if bound > 0.0 => {
            write!(
                out,
                " (the optimum is at least {bound:.6}, a gap of {:.2}%)",
                100.0 * (1.0 - bound / objective)
            )?;
        }
        Some(_) => write!(out, " (no lower bound above 0 is proved yet)")?,
        None => {}
    }
    let time = seconds.map(|seconds| format!(" and {seconds:.2} s")).unwrap_or_default();
    writeln!(out, " after {oracle_passes:.1} passes{time}.")?;
    if stop == Stop::Stalled && loss == LossKind::Hinge && solver != SolverKind::Dual {
        writeln!(
            out,
            "This solver cannot close the gap on the hinge any further. --solver dual can."
        )?;
    }

    let kinds = [
        (calls.max, "max"),
        (calls.exp, "exp"),
        (calls.top_k, "top-K"),
        (calls.other, "mean square"),
    ];
    let made =
        kinds.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| format!("{count} {kind}"));
    let capped = calls.capped_share().map(|share| format!(" ({:.1}% hit the cap)", 100.0 * share));
    writeln!(
        out,
        "Oracle calls: {}{}.",
        Vec::from_iter(made).join(", "),
        capped.unwrap_or_default()
    )?;
    training.dev.as_ref().map_or(Ok(()), |dev| {
        writeln!(
            out,
            "These weights did best on the dev set, with {} {:.4}.",
            dev.metric, dev.score
        )?;
        write_temperature(&dev.confidence, out)
    })
}
