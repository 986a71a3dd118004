//! The progress bar. It draws only on a terminal.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use structmin::report::Progress;

use crate::{note, threads};

const TICK: Duration = Duration::from_millis(200);

/// The remaining time is first printed after this long, and again whenever the elapsed time has
/// tripled.
const FIRST_FORECAST: Duration = Duration::from_secs(3);

/// Shows that `activity` is going on until it is dropped. With a `total` and its unit, it shows how far.
pub fn start(quiet: bool, activity: String, total: Option<(f64, &str)>) -> ProgressBar {
    if quiet {
        return ProgressBar::hidden();
    }
    let template = match total {
        Some((_, unit)) => {
            format!("{{prefix}} [{{bar:20}}] {{pos}}/{{len}} {unit}, {{elapsed}}  {{wide_msg}}")
        }
        None => "{prefix} {spinner} {elapsed}  {wide_msg}".into(),
    };
    let style =
        ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar =
        total.map_or_else(ProgressBar::no_length, |(total, _)| ProgressBar::new(total as u64));
    let bar = bar
        .with_style(style.progress_chars("=> "))
        .with_prefix(activity)
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        // indicatif's ticker panics if its thread cannot start. This one is optional, so a failure
        // is ignored.
        let shown = bar.downgrade();
        let _ = threads::spawn(move || {
            while shown.upgrade().map(|bar| bar.tick()).is_some() {
                std::thread::sleep(TICK);
            }
        });
    }
    bar
}

pub fn show(bar: &ProgressBar, progress: &Progress) {
    let passes = progress.passes.unwrap_or(0.0) as u64;
    let mut message =
        if bar.length().is_some() { String::new() } else { format!("{passes} passes, ") };
    message += &format!("objective {:.5}", progress.objective);
    if let Some(bound) = progress.lower_bound.filter(|&bound| bound > 0.0) {
        message += &format!(", bound {bound:.5}");
    }
    bar.set_position(passes);
    bar.set_message(message);
}

/// Tells how long a series of like steps will still take, also where no bar is drawn.
pub struct Forecast {
    started: Instant,
    next: Option<Duration>,
    steps: usize,
}

impl Forecast {
    pub fn new(quiet: bool, steps: usize) -> Self {
        Self { started: Instant::now(), next: (!quiet).then_some(FIRST_FORECAST), steps }
    }

    pub fn show(&mut self, bar: &ProgressBar, done: usize) {
        bar.set_position(done as u64);
        let (elapsed, steps) = (self.started.elapsed(), self.steps);
        if done < steps && self.next.is_some_and(|next| elapsed >= next) {
            self.next = Some(3 * elapsed);
            let left = elapsed.as_secs_f64() * (steps - done) as f64 / done.max(1) as f64;
            bar.suspend(|| {
                note(format_args!(
                    "{done} of {steps} done. At this pace the rest takes {left:.0} s."
                ))
            });
        }
    }
}
