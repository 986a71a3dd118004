//! Redraws Figure 1 of Osokin, Bach and Lacoste-Julien: constraints on the scores raise the
//! calibration function, and may cost consistency. A third panel shows what smoothing does to the hinge.
//!
//! `cargo run --release --example calibration_curves -- [FILE.svg]`

use structmin::Result;
use structmin::calibration::{Calibration, NamedLoss, ScoreKind, Surrogate};
use structmin::report::{Panel, Plot};

const INTERVALS: usize = 100;
const MUS: [f64; 3] = [0.1, 0.5, 1.0];

fn add_curve(
    panel: Panel,
    name: &str,
    calibration: &Calibration,
    intervals: usize,
) -> Result<Panel> {
    let (curve, level) = (calibration.curve(&calibration.grid(intervals))?, calibration.level()?);
    let middle = &curve[intervals / 2];
    println!(
        "  {name:24} H({}) = {:.6} ({}), level {:.4} ({}), approximation error {}",
        middle.eps,
        middle.h,
        middle.kind,
        level.value,
        level.kind,
        calibration.approximation_error()?
    );
    Ok(panel.with_line(name, curve.iter().map(|point| (point.eps, point.h))))
}

fn panel(title: &str) -> Panel {
    println!("{title}");
    Panel::new("ε", "H(ε)").with_title(title)
}

fn plot() -> Result<Plot> {
    let mut panels = Vec::new();
    for (title, loss, tight) in [
        ("Hamming loss, 5 bits", NamedLoss::hamming(5)?, ScoreKind::Separable),
        ("Mixed loss, 4 blocks of 8, η = 0.4", NamedLoss::mixed(4, 8, 0.4)?, ScoreKind::Tied),
    ] {
        panels.push([ScoreKind::Free, tight].into_iter().try_fold(
            panel(title),
            |panel, scores| {
                let calibration = Calibration::named(loss, scores, Surrogate::Quadratic)?;
                add_curve(panel, &format!("{scores} scores"), &calibration, INTERVALS)
            },
        )?);
    }
    let ordinal =
        |surrogate| Calibration::named(NamedLoss::ordinal(3)?, ScoreKind::Free, surrogate);
    let hinge = add_curve(
        panel("Ordinal loss, 3 grades"),
        "hinge",
        &ordinal(Surrogate::Hinge)?,
        INTERVALS,
    )?;
    panels.push(MUS.into_iter().try_fold(hinge, |panel, mu| {
        add_curve(
            panel,
            &format!("entropy, μ = {mu}"),
            &ordinal(Surrogate::Entropy(mu))?,
            INTERVALS / 2,
        )
    })?);
    Ok(Plot::new(panels))
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("calibration_curves.svg".into());
    plot()?.save(&path)?;
    println!("The plot is in {path}.");
    Ok(())
}

#[test]
fn every_curve_is_drawn() {
    let svg = plot().unwrap().to_svg().unwrap();
    for name in ["free scores", "separable scores", "tied scores", "hinge", "entropy, μ = 0.5"] {
        assert!(svg.contains(name), "{name}");
    }
}
