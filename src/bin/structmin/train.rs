//! `structmin train`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use structmin::cluster::Cluster;
use structmin::report::{Convergence, Trace};
use structmin::task::{Corpus, Predictor, SolverKind, TrainOptions};

use crate::general::{General, one_of, set};
use crate::problem::ProblemArgs;
use crate::source::DataArgs;
use crate::summary::Summary;
use crate::text::harmless;
use crate::{Failure, interrupt, note, paths, progress, report_stream, write_json};

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct TrainArgs {
    #[command(flatten)]
    pub source: DataArgs,
    /// Where to save the model
    #[arg(long, short, value_name = "MODEL")]
    pub output: PathBuf,
    /// The solver; auto is the fastest for the loss
    #[arg(long, default_value = "auto", value_parser = one_of::<SolverKind>(SolverKind::NAMES))]
    solver: SolverKind,
    #[command(flatten)]
    pub problem: ProblemArgs,
    /// Take lambda from the size of the features, without trials on held-out examples
    #[arg(long)]
    no_search: bool,
    /// Also report the score of K-fold cross-validation
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(2..))]
    folds: Option<u32>,
    /// Continue from this model: keep its labels, features and what the new data does not contradict
    #[arg(long, value_name = "MODEL")]
    pub init: Option<PathBuf>,
    /// Held-out data: keep the weights that do best on it, stop early, and calibrate the confidences
    #[arg(long, value_name = "FILE")]
    pub dev: Option<PathBuf>,
    /// The arrays of --dev
    #[arg(long, value_name = "FILE.npy", requires = "dev")]
    pub dev_arrays: Option<PathBuf>,
    /// Stop after N evaluations without gain on --dev [default: 5; never with --passes or --tol]
    #[arg(long, value_name = "N", requires = "dev")]
    patience: Option<usize>,
    /// Choose lambda on --dev
    #[arg(long, requires = "dev")]
    tune_lambda: bool,
    /// Write one line of JSON for each iteration
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Draw the gap against oracle passes and seconds
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Save the run as it goes, so that --resume can continue it
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Continue from --checkpoint, perhaps with a larger budget
    #[arg(long, requires = "checkpoint")]
    pub resume: bool,
    /// Train as one of the ranks that mpiexec has started, each on its share of the data
    #[arg(long, conflicts_with = "folds")]
    pub cluster: bool,
}

impl TrainArgs {
    pub fn options(&self) -> structmin::Result<TrainOptions> {
        let mut options = self.problem.options()?.with_solver(self.solver);
        if let Some(path) = &self.checkpoint {
            options =
                if self.resume { options.resuming(path) } else { options.with_checkpoint(path) };
        }
        if self.no_search {
            options = options.without_search();
        }
        if self.tune_lambda {
            options = options.with_lambda_search();
        }
        options = set(options, self.patience, TrainOptions::with_patience)?;
        options.check()?;
        Ok(options)
    }
}

/// On a cluster, only the first rank writes and reports.
pub fn run(
    general: &General,
    args: &TrainArgs,
    cluster: Option<&Cluster>,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let is_first = cluster.is_none_or(|cluster| cluster.rank() == 0);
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
    if cluster.is_some() && inputs.iter().any(|input| input.1 == Some(Path::new("-"))) {
        return Err(Failure::usage(
            "every rank reads the data, so it cannot come from standard input",
        ));
    }
    let outputs = outputs.map(|(option, path)| (option, path.filter(|_| is_first)));
    paths::check(&inputs, outputs)?;
    // Only the new model may replace the one that it continues.
    paths::check(&[("the first model", args.init.as_deref())], outputs.into_iter().skip(1))?;
    if let Some(path) = &args.checkpoint {
        let files = paths::checkpoint_files(path, cluster.map(Cluster::size));
        let taken =
            Vec::from_iter(files.iter().flatten().map(|own| ("a checkpoint", Some(&**own))));
        paths::check(&taken, outputs.into_iter().filter(|own| own.0 != "--checkpoint"))?;
        if args.resume && !files[0].iter().any(|own| own.exists()) {
            note(format_args!(
                "warning: {} does not exist, so training starts afresh",
                files[0][0].display()
            ));
        }
    }
    let dev = args
        .dev
        .as_ref()
        .map(|path| general.open_with(path, args.dev_arrays.as_deref()))
        .transpose()?;
    let corpus = args.source.load(
        general,
        &args.problem,
        args.init.as_ref().map(Predictor::load).transpose()?,
        cluster,
    )?;
    let corpus = set(corpus, dev, Corpus::with_dev)?;
    let options = options.with_interrupt(&interrupt::on_signal()?);
    let folds = args.folds.map(|folds| {
        let _bar = progress::start(general.quiet, "cross-validating".into(), None);
        corpus.cross_validate(&options, folds as usize)
    });
    let folds = folds.transpose()?.filter(|folds| !folds.scores.is_empty());
    let predictor = fit(general, "training".into(), corpus, &options, &trace)?;
    if !is_first {
        return Ok(());
    }
    paths::save(&predictor, &args.output)?;

    let summary = Summary::new(&predictor, started).with_folds(folds).with_cluster(cluster);
    if let Some(choice) = summary.training.choice.as_ref().filter(|_| !general.quiet) {
        note(format_args!("{}", choice.reason));
    }
    summary.training.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    if args.resume
        && args.problem.passes.is_some_and(|budget| summary.training.oracle_passes > budget)
    {
        note(format_args!(
            "warning: the checkpoint had already used more passes than --passes allows"
        ));
    }
    if let Some(path) = &args.trace {
        if args.resume && path.is_file() && !paths::is_standard_output(path) {
            trace.prepend_saved(path)?;
        }
        trace.save(path)?;
    }
    if let Some(path) = &args.plot {
        let mut plot = Convergence::new();
        plot.add(summary.training.solver.to_string(), &trace);
        plot.save(path)?;
    }
    let out = &mut report_stream(&args.output, out);
    if general.json {
        return Ok(write_json(out, &summary)?);
    }
    summary.write(out)?;
    Ok(writeln!(
        out,
        "Saved {} non-zero weights to {}. The target is {}.",
        summary.nonzero_weights,
        harmless(&args.output.to_string_lossy()),
        harmless(&crate::text::target(predictor.format(), &predictor.target()))
    )?)
}

pub fn fit(
    general: &General,
    activity: String,
    corpus: Corpus,
    options: &TrainOptions,
    trace: &Trace,
) -> Result<Predictor, Failure> {
    let total = options.expected_passes(corpus.num_examples()).map(|passes| (passes, "passes"));
    let bar = progress::start(general.quiet, activity, total);
    let trace = trace.clone();
    Ok(Predictor::fit_with_progress(corpus, options, move |state| {
        trace.push(state);
        progress::show(&bar, state);
    })?)
}
