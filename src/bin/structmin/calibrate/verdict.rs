//! The result of `structmin calibrate`, in words and as a table.

use std::io::{self, Write};

use structmin::calibration::{Calibration, Decoder, Exactness, Witness};

use super::{Guarantee, Report};

/// A witness shows at most this many of its true labels.
const SHOWN_LABELS: usize = 8;

/// To four digits.
fn short(number: f64) -> String {
    match number {
        f64::INFINITY => "inf".into(),
        _ if number == 0.0 || (1e-3..1e5).contains(&number.abs()) => {
            format!("{number:.3e}").parse::<f64>().unwrap_or(number).to_string()
        }
        _ => format!("{number:.3e}"),
    }
}

fn name(names: &Option<Vec<String>>, index: usize) -> String {
    names
        .as_ref()
        .map_or(index.to_string(), |names| format!("`{}`", crate::text::escape_name(&names[index])))
}

pub fn write(
    report: &Report,
    calibration: &Calibration,
    excess: Option<f64>,
    out: &mut impl Write,
) -> io::Result<()> {
    let (surrogate, level) = (calibration.surrogate(), &report.level);
    let scores = match calibration.has_free_scores() {
        true => "free scores".into(),
        false => format!("scores of rank {}", short(report.rank)),
    };
    let size = short(report.predictions);
    let decoder = if report.decode == Decoder::Risk { " and least-risk decoding" } else { "" };
    write!(out, "On {size} predictions with {scores}{decoder}, the {surrogate} ")?;
    let (value, at_least) =
        (short(level.value), if level.kind == Exactness::Exact { "" } else { "at least " });
    match report.consistent {
        _ if report.eps_max == 0.0 => writeln!(
            out,
            "has nothing to learn: all that the scores can predict has the same risk."
        ),
        Some(true) => writeln!(out, "is consistent."),
        None => writeln!(
            out,
            "may be consistent: a search found no case against it, which is no proof."
        ),
        Some(false) if level.value >= report.eps_max * (1.0 - 1e-6) => {
            writeln!(
                out,
                "is not consistent at any level: its best scores can have the largest excess task risk, {value}."
            )
        }
        Some(false) => writeln!(
            out,
            "is not consistent: its level is {at_least}{value}, the excess task risk that its best scores can have."
        ),
    }?;
    match report.approximation_error {
        _ if surrogate.decoder(report.decode) == Decoder::Risk => {
            writeln!(out, "Excess risks are measured from the best of all predictions.")
        }
        0.0 => writeln!(
            out,
            "The approximation error is 0: the scores can always reach a best prediction."
        ),
        error => writeln!(
            out,
            "The approximation error is up to {}, and comes on top: the scores cannot reach every prediction.",
            short(error)
        ),
    }?;

    let near = |eps: f64| {
        (eps - report.guarantee.as_ref().map_or(report.eps_max / 10.0, |known| known.eps)).abs()
    };
    let witnessed = report.curve.iter().filter(|row| row.point.witness.is_some());
    let typical = witnessed.min_by(|a, b| near(a.point.eps).total_cmp(&near(b.point.eps)));
    if let Some(witness) =
        level.witness.as_ref().or(typical.and_then(|row| row.point.witness.as_ref()))
    {
        write_witness(report, witness, out)?;
    }
    if let Some(guarantee) = &report.guarantee {
        write_guarantee(guarantee, report, out)?;
    }
    if let Some((excess, bound)) = excess.zip(report.task_risk_bound) {
        writeln!(
            out,
            "An excess surrogate risk of {} allows an excess task risk of at most {}, both on the population.",
            short(excess),
            short(bound)
        )?;
        if report.curve.iter().all(|row| row.envelope == 0.0 || row.envelope.is_infinite())
            && bound >= report.eps_max
        {
            writeln!(
                out,
                "  That is the most there can be: no lower bound on H above 0 is proved here."
            )?;
        }
    }
    write_table(report, out)
}

fn write_witness(report: &Report, witness: &Witness, out: &mut impl Write) -> io::Result<()> {
    let mut shares = Vec::from_iter(
        witness.distribution.iter().enumerate().filter(|(_, share)| **share >= 5e-4),
    );
    shares.sort_by(|a, b| b.1.total_cmp(a.1));
    let listed = shares
        .iter()
        .take(SHOWN_LABELS)
        .map(|(label, share)| format!("{} ({share:.3})", name(&report.names.label_names, *label)));
    let more = if shares.len() > SHOWN_LABELS { ", and more" } else { "" };
    let [prediction, best] =
        [witness.prediction, witness.best].map(|row| name(&report.names.prediction_names, row));
    let scores = match witness.excess_surrogate_risk {
        excess if excess > 0.0 && report.level.witness.is_none() => {
            format!("scores within {} of the surrogate's least risk", short(excess))
        }
        _ => "the surrogate's best scores".into(),
    };
    writeln!(out, "Witness: the true label is {}{more}.", Vec::from_iter(listed).join(", "))?;
    writeln!(
        out,
        "  Then {scores} can predict {prediction}, although {best} is better by {}.",
        short(witness.excess_task_risk)
    )
}

fn write_guarantee(guarantee: &Guarantee, report: &Report, out: &mut impl Write) -> io::Result<()> {
    let (eps, constants) = (short(guarantee.eps), guarantee.constants);
    let Some(step) = guarantee.step else {
        return match guarantee.samples {
            0.0 => writeln!(out, "N* = 0: no excess task risk is as large as {eps}."),
            _ if guarantee.eps <= report.level.value => writeln!(
                out,
                "N* is infinite: no number of samples guarantees an excess task risk below {eps}."
            ),
            _ => writeln!(out, "N* for an excess task risk below {eps} is too large to compute."),
        };
    };
    let [samples, radius, bound, step] =
        [guarantee.samples, constants.radius, constants.gradient_bound, step].map(short);
    writeln!(
        out,
        "N* = {samples} samples bring the expected excess task risk of projected averaged SGD below {eps} (D = {radius}, M = {bound}, step {step})."
    )?;
    writeln!(
        out,
        "  That is a worst case for population risk. It assumes fresh samples, bounded features, and label probabilities that are linear in them."
    )
}

fn write_table(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let mut line = |[eps, h, kind, envelope, samples]: [&str; 5]| {
        writeln!(
            out,
            "{}",
            format!("{eps:>10} {h:>11}  {kind:11} {envelope:>11} {samples:>11}").trim_end()
        )
    };
    line([""; 5])?;
    line([
        "eps",
        "H(eps)",
        "kind",
        "envelope",
        if report.guarantee.is_some() { "N*" } else { "" },
    ])?;
    report.curve.iter().try_for_each(|row| {
        let (point, samples) = (&row.point, row.samples.map(short).unwrap_or_default());
        line([
            &short(point.eps),
            &short(point.h),
            &point.kind.to_string(),
            &short(row.envelope),
            &samples,
        ])
    })
}
