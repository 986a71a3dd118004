//! What is printed about a training run.

use std::io::{self, Write};
use std::time::Instant;

use serde::Serialize;
use structmin::cluster::Cluster;
use structmin::solver::Stop;
use structmin::task::{Decoder, Folds, LossKind, Predictor, SolverKind, TaskKind, Training};

use crate::decoder::write_decoder;
use crate::evaluate::write_temperature;

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub training: Training,
    task: TaskKind,
    target: String,
    capped_share: Option<f64>,
    temperature: Option<f64>,
    decoder: Decoder,
    threshold: Option<f64>,
    labels: usize,
    pub nonzero_weights: usize,
    pub seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    folds: Option<Folds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<Traffic>,
}

#[derive(Serialize)]
struct Traffic {
    ranks: usize,
    /// The bytes that each rank put into all-reduces.
    bytes_reduced: u64,
}

impl Summary {
    pub fn new(predictor: &Predictor, started: Instant) -> Self {
        Self {
            training: predictor.training().clone(),
            task: predictor.kind(),
            target: predictor.target(),
            capped_share: predictor.training().oracle_calls.capped_share(),
            temperature: predictor.temperature(),
            decoder: predictor.decoder(),
            threshold: predictor.threshold(),
            labels: predictor.labels().len(),
            nonzero_weights: predictor.num_nonzero_weights(),
            seconds: started.elapsed().as_secs_f64(),
            folds: None,
            cluster: None,
        }
    }

    pub fn with_folds(self, folds: Option<Folds>) -> Self {
        Self { folds, ..self }
    }

    pub fn with_cluster(self, cluster: Option<&Cluster>) -> Self {
        let traffic = |cluster: &Cluster| Traffic {
            ranks: cluster.size(),
            bytes_reduced: cluster.bytes_reduced(),
        };
        Self { cluster: cluster.map(traffic), ..self }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write_training(&self.training, Some(self.seconds), out)?;
        if self.training.decoders.is_some() || self.decoder != Decoder::Best {
            write_decoder(self.decoder, self.threshold, self.training.decoders.as_ref(), out)?;
        }
        if let Some(Traffic { ranks, bytes_reduced }) = self.cluster {
            writeln!(
                out,
                "Ranks: {ranks}, which each put {:.1} MB into all-reduces.",
                bytes_reduced as f64 / 1e6
            )?;
        }
        let Some(Folds { metric, mean, scores, .. }) = &self.folds else { return Ok(()) };
        let each = Vec::from_iter(scores.iter().map(|score| format!("{score:.4}"))).join(", ");
        writeln!(out, "Cross-validated {metric} {mean:.4}, the mean of {each}.")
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
    let l1 = if training.l1 > 0.0 { format!(", l1 = {:.3e}", training.l1) } else { String::new() };
    writeln!(
        out,
        "Trained the {loss} loss at lambda = {lambda:.3e}{l1}{mu} with the {solver} solver, which {stop}."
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
