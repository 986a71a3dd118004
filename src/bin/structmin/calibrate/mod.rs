//! `structmin calibrate`

mod args;
mod verdict;

pub use args::CalibrateArgs;

use std::io::Write;
use std::path::Path;

use serde::Serialize;
use structmin::calibration::{
    Assumptions, Calibration, Constants, Decoder, Exactness, Level, LossMatrix, Point,
    QuadraticBounds, ScoreKind, ScoreSpace,
};
use structmin::data::NamedMatrix;
use structmin::report::{Panel, Plot};
use structmin::{Error, Result};

use crate::general::{General, read_beside};
use crate::{Failure, note, paths, progress, write_json};
use args::SurrogateName;

const INTERVALS: usize = 20;

/// The time of a search grows about as the cube of the predictions, and from here on exceeds a minute.
const SLOW_SIZE: f64 = 300.0;

#[derive(Serialize)]
struct Report {
    surrogate: SurrogateName,
    mu: Option<f64>,
    decode: Decoder,
    predictions: f64,
    rank: f64,
    closed_form: bool,
    #[serde(flatten)]
    names: Names,
    reachable: Option<Vec<usize>>,
    eps_max: f64,
    /// Null where only a search was made, and found nothing.
    consistent: Option<bool>,
    level: Level,
    approximation_error: f64,
    guarantee: Option<Guarantee>,
    task_risk_bound: Option<f64>,
    curve: Vec<Row>,
}

#[derive(Default, Serialize)]
struct Names {
    prediction_names: Option<Vec<String>>,
    label_names: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Guarantee {
    eps: f64,
    samples: f64,
    step: Option<f64>,
    #[serde(flatten)]
    constants: Constants,
    #[serde(flatten)]
    assumptions: Assumptions,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    point: Point,
    envelope: f64,
    bounds: Option<QuadraticBounds>,
    other_surrogates: Option<OtherSurrogates>,
    samples: Option<f64>,
}

/// Lower bounds on their calibration functions, for comparison.
#[derive(Serialize)]
struct OtherSurrogates {
    ciliberto: f64,
}

pub fn run(general: &General, args: &CalibrateArgs, out: &mut impl Write) -> Result<(), Failure> {
    let inputs = [("the matrix", args.matrix.as_deref()), ("the basis", args.basis.as_deref())];
    let assumptions = args.assumptions()?;
    paths::check(&inputs, [("--plot", args.plot.as_ref())])?;
    let (calibration, names) = open(general, args)?;
    let report = analyse(general, args, &calibration, names, assumptions)?;
    if general.json {
        write_json(out, &report)
    } else {
        verdict::write(&report, &calibration, args.excess, out)
    }?;
    Ok(args.plot.as_ref().map_or(Ok(()), |path| plot(&report, &calibration).save(path))?)
}

fn open(general: &General, args: &CalibrateArgs) -> Result<(Calibration, Names), Failure> {
    let (surrogate, kind) = (args.surrogate()?, args.scores.unwrap_or(ScoreKind::Free));
    let _bar = progress::start(general.quiet, "preparing".into(), None);
    let in_file = |path: &Path, cause: Error| Error::user(format!("{}: {cause}", path.display()));
    let (loss, names) = match (&args.matrix, args.loss) {
        (None, Some(loss)) if args.basis.is_none() => {
            return Ok((
                Calibration::named_decoded(loss, kind, surrogate, args.decode)?,
                Names::default(),
            ));
        }
        (None, Some(loss)) => (loss.matrix()?, Names::default()),
        (None, None) => return Err(Failure::usage("give --matrix or --loss")),
        (Some(path), _) => {
            let mut matrix = read_beside(path, NamedMatrix::read_losses)?;
            matrix.align_columns();
            let NamedMatrix { values, row_names, column_names, .. } = matrix;
            let shared = row_names.clone().or(column_names.clone()).filter(|_| values.is_square());
            let names = Names {
                prediction_names: row_names.or(shared.clone()),
                label_names: column_names.or(shared),
            };
            (LossMatrix::new(values).map_err(|cause| in_file(path, cause))?, names)
        }
    };
    let space = match &args.basis {
        None => return Ok((Calibration::with_kind(loss, kind, surrogate, args.decode)?, names)),
        Some(path) => {
            let NamedMatrix { values, row_names, .. } = read_beside(path, NamedMatrix::read)?;
            let (wanted, side) = match surrogate.decoder(args.decode) {
                Decoder::Risk => (&names.label_names, "columns"),
                _ => (&names.prediction_names, "rows"),
            };
            if row_names
                .as_ref()
                .zip(wanted.as_ref())
                .is_some_and(|(given, wanted)| given != wanted)
            {
                return Err(in_file(
                    path,
                    Error::user(format!(
                        "its rows must have the names of the loss's {side}, in their order"
                    )),
                )
                .into());
            }
            ScoreSpace::new(values).map_err(|cause| in_file(path, cause))?
        }
    };
    Ok((Calibration::decoded(loss, space, surrogate, args.decode)?, names))
}

fn analyse(
    general: &General,
    args: &CalibrateArgs,
    calibration: &Calibration,
    names: Names,
    assumptions: Option<Assumptions>,
) -> Result<Report> {
    let bar = progress::start(general.quiet, "finding the level".into(), None);
    let (level, approximation_error) = (calibration.level()?, calibration.approximation_error()?);
    drop(bar);
    let (eps_max, grid) = (calibration.max_eps(), calibration.grid(INTERVALS));
    let assumptions = assumptions.filter(|_| eps_max > 0.0);
    let target = args.target.unwrap_or(level.value + (eps_max - level.value) / 10.0);

    // The envelope needs points of its own: everywhere for Theorem 2, and just below the target for N*.
    let mut eps = if args.eps.is_empty() { grid.clone() } else { args.eps.clone() };
    let shown = eps.len();
    eps.extend(grid.into_iter().filter(|_| args.excess.is_some() && !args.eps.is_empty()));
    if assumptions.is_some() && level.value > 0.0 && target > level.value {
        eps.extend(
            [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| level.value + share * (target - level.value)),
        );
    }
    let extra = eps.split_off(shown);
    eps.extend(extra.into_iter().filter(|&eps| eps >= calibration.min_eps()));
    let bar =
        progress::start(general.quiet, "calibrating".into(), Some((eps.len() as f64, "points")));
    if calibration.num_predictions() >= SLOW_SIZE && !calibration.is_closed_form() && !general.quiet
    {
        bar.suspend(|| {
            note(format_args!(
                "At this size a curve takes minutes. --eps with a few values is quicker."
            ))
        });
    }
    let mut forecast = progress::Forecast::new(general.quiet, eps.len());
    let curve = calibration.curve_with_progress(&eps, |done| forecast.show(&bar, done))?;
    let envelope = calibration.envelope(&curve);

    let guarantee = |assumptions| {
        let constants = calibration.constants(assumptions)?;
        let samples = constants.sample_size(&envelope, target);
        let step = samples.is_normal().then(|| constants.step(samples));
        Ok::<_, Error>(Guarantee { eps: target, samples, step, constants, assumptions })
    };
    let guarantee = assumptions.map(guarantee).transpose()?;
    let row = |point: Point| {
        let samples =
            guarantee.as_ref().map(|known| known.constants.sample_size(&envelope, point.eps));
        let bounds = calibration.bounds(point.eps)?;
        Ok(Row {
            envelope: envelope.at(point.eps),
            bounds,
            other_surrogates: bounds.map(|bounds| OtherSurrogates { ciliberto: bounds.ciliberto }),
            samples,
            point,
        })
    };
    Ok(Report {
        surrogate: args.surrogate,
        mu: args.mu(),
        decode: args.decode,
        predictions: calibration.num_predictions(),
        rank: calibration.rank(),
        closed_form: calibration.is_closed_form(),
        names,
        reachable: calibration.reachable().map(<[usize]>::to_vec),
        eps_max,
        consistent: (level.value > 0.0 || level.kind == Exactness::Exact)
            .then_some(level.value == 0.0),
        level,
        approximation_error,
        task_risk_bound: args.excess.map(|excess| envelope.task_risk_bound(excess)),
        curve: curve.into_iter().take(shown).map(row).collect::<Result<_>>()?,
        guarantee,
    })
}

fn plot(report: &Report, calibration: &Calibration) -> Plot {
    let mut rows = Vec::from_iter(report.curve.iter().filter(|row| row.point.h.is_finite()));
    rows.sort_by(|a, b| a.point.eps.total_cmp(&b.point.eps));
    let is_exact = rows.iter().all(|row| row.point.kind == Exactness::Exact);
    type Height = fn(&Row) -> Option<f64>;
    let lines: [(&str, Height); 4] = [
        (if is_exact { "H, exact" } else { "H, upper bound" }, |row| Some(row.point.h)),
        ("convex envelope", |row| Some(row.envelope)),
        ("lower bound", |row| Some(row.bounds?.any_subspace)),
        ("upper bound, Theorem 8", |row| row.bounds?.theorem8),
    ];
    let mut panel = Panel::new("excess task risk ε", "excess surrogate risk")
        .with_title(calibration.surrogate().to_string());
    for (name, height) in lines {
        let points =
            Vec::from_iter(rows.iter().filter_map(|row| Some((row.point.eps, height(row)?))));
        if !points.is_empty() {
            panel = panel.with_line(name, points);
        }
    }
    Plot::new([panel])
}
