//! `structmin train --cluster`: all ranks train, and the first speaks for them.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use structmin::Error;
use structmin::cluster::Cluster;

use crate::Failure;
use crate::general::General;
use crate::train::{self, TrainArgs};

static IS_SILENT: AtomicBool = AtomicBool::new(false);

/// Whether another rank reports for this one.
pub fn is_silent() -> bool {
    IS_SILENT.load(Ordering::Relaxed)
}

pub fn train(general: &General, args: &TrainArgs, out: &mut impl Write) -> Result<(), Failure> {
    let cluster = Cluster::join()?;
    IS_SILENT.store(cluster.rank() > 0, Ordering::Relaxed);
    let general = General { quiet: general.quiet || is_silent(), ..general.clone() };
    let mut on_this_rank = Ok(());
    let all = cluster.run(|| {
        on_this_rank = train::run(&general, args, Some(&cluster), out);
        on_this_rank.as_ref().map_err(|failure| Error::user(failure.to_string())).copied()
    });
    // mpiexec kills all ranks once one has failed, so the others leave that to the one that reports.
    if is_silent() { Ok(()) } else { on_this_rank.and(all.map_err(Failure::from)) }
}
