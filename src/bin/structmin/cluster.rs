//! `structmin train --cluster`: all ranks train, and only the first prints.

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
    // mpiexec kills all ranks once one fails. So only the first rank fails, after it has printed
    // the error.
    if is_silent() { Ok(()) } else { on_this_rank.and(all.map_err(Failure::from)) }
}
