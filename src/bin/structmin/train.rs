//! `structmin train`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use structmin::cluster::Cluster;
use structmin::report::{Convergence, Trace};
use structmin::task::{Corpus, Folds, Predictor, SolverKind, TrainOptions};

use crate::general::{General, one_of, set};
use crate::interrupt::Signal;
use crate::problem::ProblemArgs;
use crate::source::DataArgs;
use crate::summary::Summary;
use crate::text::escape_controls;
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
            Vec::from_iter(files.iter().flatten().map(|file| ("a checkpoint", Some(&**file))));
        paths::check(&taken, outputs.into_iter().filter(|output| output.0 != "--checkpoint"))?;
        if args.resume && !files[0].iter().any(|file| file.exists()) {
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
    args.folds.iter().try_for_each(|&folds| corpus.check_folds(folds as usize))?;
    let options = options.with_interrupt(&interrupt::defer());
    // Train the model before the folds, so that an interrupt during cross-validation still leaves a
    // model.
    let to_fold = args.folds.map(|folds| (corpus.clone(), folds as usize));
    let predictor = fit(general, "training".into(), corpus, &options, &trace)?;
    let folds = to_fold.map(|(corpus, folds)| cross_validate(general, &corpus, &options, folds));
    let (folds, signal) = (folds.transpose()?.flatten(), Signal::received_on(cluster)?);
    if !is_first {
        return Ok(());
    }
    let place = |path: &Path| if signal.is_some() { paths::partial(path) } else { path.to_owned() };
    let output = place(&args.output);
    paths::save(&predictor, &output)?;

    let mut summary = Summary::new(&predictor, started).with_cluster(cluster);
    match signal {
        // The scores of trials and folds are those of other models.
        Some(_) => {
            summary.training.choice = None;
            summary.training.decoders.take_if(|_| summary.training.dev.is_none());
        }
        None => summary = summary.with_folds(folds),
    }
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
        // A resumed run continues the trace where it is.
        trace.save(if args.checkpoint.is_some() { path.clone() } else { place(path) })?;
    }
    if let Some(path) = &args.plot {
        let mut plot = Convergence::new();
        plot.add(summary.training.solver.to_string(), &trace);
        plot.save(place(path))?;
    }
    let written =
        report(general, &summary, &predictor, &output, &mut report_stream(&args.output, out));
    let Some(signal) = signal else { return Ok(written?) };
    let mut outcome = format!(". The model so far is in {}", output.display());
    if output != args.output && args.output.exists() {
        outcome += &format!(", and {} is as it was", args.output.display());
    }
    Err(Failure::Interrupted(signal, outcome))
}

fn report(
    general: &General,
    summary: &Summary,
    model: &Predictor,
    path: &Path,
    out: &mut impl Write,
) -> io::Result<()> {
    if general.json {
        return write_json(out, summary);
    }
    summary.write(out)?;
    let (weights, name) = (summary.nonzero_weights, path.to_string_lossy());
    let target = crate::text::target(model.format(), &model.target());
    writeln!(
        out,
        "Saved {weights} non-zero weights to {}. The target is {}.",
        escape_controls(&name),
        escape_controls(&target)
    )
}

/// `None` after a signal.
fn cross_validate(
    general: &General,
    corpus: &Corpus,
    options: &TrainOptions,
    folds: usize,
) -> structmin::Result<Option<Folds>> {
    if Signal::received().is_some() {
        return Ok(None);
    }
    let _bar = progress::start(general.quiet, "cross-validating".into(), None);
    let scores = corpus.cross_validate(options, folds);
    if Signal::received().is_some() { Ok(None) } else { scores.map(Some) }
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
