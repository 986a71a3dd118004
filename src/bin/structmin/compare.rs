//! `structmin compare`

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use serde::Serialize;
use structmin::report::{Convergence, Trace};
use structmin::task::SolverKind;

use crate::general::{General, one_of};
use crate::interrupt::Signal;
use crate::problem::ProblemArgs;
use crate::source::DataArgs;
use crate::summary::Summary;
use crate::train::fit;
use crate::{Failure, interrupt, note, paths, write_json};

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct CompareArgs {
    #[command(flatten)]
    pub source: DataArgs,
    /// The solvers, separated by commas [default: the main ones for the loss]
    #[arg(long, value_delimiter = ',', value_parser = one_of::<SolverKind>(SolverKind::NAMES))]
    pub solvers: Vec<SolverKind>,
    #[command(flatten)]
    pub problem: ProblemArgs,
    /// Where to draw suboptimality against oracle passes and seconds
    #[arg(long, short = 'o', value_name = "FILE.svg", default_value = "compare.svg")]
    pub plot: PathBuf,
}

#[derive(Serialize)]
struct Comparison {
    /// The highest lower bound of all runs.
    lower_bound: Option<f64>,
    plot: String,
    runs: Vec<Summary>,
}

pub fn run(general: &General, args: &CompareArgs, out: &mut impl Write) -> Result<(), Failure> {
    let options = args.problem.options().map_err(Failure::usage)?;
    let solvers = if args.solvers.is_empty() { args.problem.main_solvers() } else { &args.solvers };
    let all_options = options.for_each_of(solvers).map_err(Failure::usage)?;
    paths::check(&args.source.inputs(&args.problem), [("--plot", Some(&args.plot))])?;
    let corpus = args.source.load(general, &args.problem, None, None)?;

    let (interrupt, mut plot, mut runs) = (interrupt::defer(), Convergence::new(), Vec::new());
    for (solver, options) in solvers.iter().zip(all_options) {
        let (corpus, options) = (corpus.clone(), options.with_interrupt(&interrupt));
        let (started, trace) = (Instant::now(), Trace::new());
        let predictor = fit(general, solver.to_string(), corpus, &options, &trace)?;
        runs.push(Summary::new(&predictor, started));
        plot.add(solver.to_string(), &trace);
        if interrupt.is_raised() {
            break;
        }
    }
    let warnings = runs.iter().flat_map(|run| &run.training.warnings);
    for warning in BTreeSet::from_iter(warnings) {
        note(format_args!("warning: {warning}"));
    }
    let lower_bound = runs.iter().filter_map(|run| run.training.lower_bound).reduce(f64::max);
    let signal = Signal::received();
    let path = if signal.is_some() { paths::partial(&args.plot) } else { args.plot.clone() };
    let comparison = Comparison { lower_bound, plot: path.display().to_string(), runs };
    let written =
        if general.json { write_json(out, &comparison) } else { comparison.write(solvers, out) };
    plot.save(&path)?;
    if let Some(signal) = signal {
        let outcome = format!(". The plot so far is in {}", comparison.plot);
        return Err(Failure::Interrupted(signal, outcome));
    }
    written?;
    if !general.quiet {
        note(format_args!("The plot is in {}.", comparison.plot));
    }
    Ok(())
}

impl Comparison {
    fn write(&self, solvers: &[SolverKind], out: &mut impl Write) -> io::Result<()> {
        let row = |cells: [&str; 7]| {
            let [solver, objective, bound, gap, passes, seconds, stop] = cells;
            format!(
                "{solver:13} {objective:>11} {bound:>11} {gap:>9} {passes:>7} {seconds:>8}  {stop}"
            )
        };
        writeln!(
            out,
            "{}",
            row(["solver", "objective", "lower bound", "gap", "passes", "seconds", "stop"])
        )?;
        for (solver, Summary { training, seconds, .. }) in solvers.iter().zip(&self.runs) {
            let gap = self.lower_bound.map(|bound| (1.0 - bound / training.objective).max(0.0));
            let cells = [
                &solver.to_string(),
                &format!("{:.6}", training.objective),
                &training.lower_bound.map_or("none".into(), |bound| format!("{bound:.6}")),
                &gap.map_or("unknown".into(), |gap| format!("{:.3}%", 100.0 * gap)),
                &format!("{:.1}", training.oracle_passes),
                &format!("{seconds:.2}"),
                &training.stop.to_string(),
            ];
            writeln!(out, "{}", row(cells.map(String::as_str)))?;
        }
        writeln!(out, "The gap is to the best lower bound of all, as a share of the objective.")
    }
}
