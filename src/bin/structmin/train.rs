//! `structmin train`

use std::io::{self, Write};
use std::time::Instant;

use serde::Serialize;
use structmin::data::{NamedMatrix, Reader};
use structmin::report::{Convergence, Trace};
use structmin::solver::Stop;
use structmin::task::{Corpus, LossKind, Predictor, SolverKind, TaskKind, TrainOptions, Training};

use crate::args::{Cli, DataArgs, ProblemArgs, TrainArgs};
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
    paths::check(args.problem.inputs(&args.source), outputs)?;
    if let Some(path) = args.checkpoint.as_ref().filter(|path| args.resume && !path.exists()) {
        note(format_args!("warning: {} does not exist, so training starts afresh", path.display()));
    }
    let corpus = load(cli, &args.source, &args.problem)?;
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

/// The training data, with its costs.
pub fn load(cli: &Cli, source: &DataArgs, problem: &ProblemArgs) -> Result<Corpus, Failure> {
    let matrix =
        problem.costs_file().map(|path| NamedMatrix::read_losses(cli.open(path)?)).transpose()?;
    let corpus = read(cli, cli.reader(source)?)?;
    if problem.raw_features && corpus.kind() == TaskKind::Sequence {
        return Err(Failure::usage("--raw-features has no effect: only tables are scaled"));
    }
    Ok(match matrix {
        Some(matrix) => corpus.with_costs(&matrix)?,
        None if problem.costs.is_some() => corpus.with_ordinal_costs()?,
        None => corpus,
    })
}

pub fn read(cli: &Cli, reader: Reader) -> Result<Corpus, Failure> {
    let (name, format) = (reader.name().to_owned(), reader.format());
    let bar = progress::start(cli.quiet, "reading".into(), None);
    let corpus = Corpus::read(reader)?;
    drop(bar);
    let (examples, labels) = (corpus.num_examples(), corpus.num_labels());
    if !cli.quiet {
        note(format_args!(
            "{name}: {format} format, {examples} {} examples, {labels} labels, {} attributes",
            corpus.kind(),
            corpus.num_attributes()
        ));
    }
    if labels == 1 {
        note(format_args!(
            "warning: {name} has only one label, so the model will always predict it"
        ));
    }
    if corpus.kind() == TaskKind::Multiclass && labels > 20.max(examples / 2) {
        note(format_args!(
            "warning: {name} has {labels} labels on {examples} rows: is that the right column, and are they classes?"
        ));
    }
    Ok(corpus)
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
        let Training { loss, solver, lambda, objective, oracle_passes, stop, .. } = self.training;
        writeln!(
            out,
            "Trained the {loss} loss at lambda = {lambda:.3e} with the {solver} solver, which {stop}."
        )?;
        write!(out, "Objective {objective:.6}")?;
        match self.training.lower_bound {
            Some(bound) if bound > 0.0 => write!(
                out,
                " (the optimum is at least {bound:.6}, a gap of {:.2}%)",
                100.0 * (1.0 - bound / objective)
            )?,
            Some(_) => write!(out, " (no lower bound above 0 is proved yet)")?,
            None => {}
        }
        writeln!(out, " after {oracle_passes:.1} passes and {:.2} s.", self.seconds)?;
        if stop == Stop::Stalled && loss == LossKind::Hinge && solver != SolverKind::Dual {
            writeln!(
                out,
                "This solver cannot close the gap on the hinge any further. --solver dual can."
            )?;
        }

        let calls = self.training.oracle_calls;
        let kinds = [
            (calls.max, "max"),
            (calls.exp, "exp"),
            (calls.top_k, "top-K"),
            (calls.other, "mean square"),
        ];
        let made: Vec<_> = kinds
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, kind)| format!("{count} {kind}"))
            .collect();
        let capped = self.capped_share.map(|share| format!(" ({:.1}% hit the cap)", 100.0 * share));
        writeln!(out, "Oracle calls: {}{}.", made.join(", "), capped.unwrap_or_default())
    }
}
