//! The progress bar. It draws only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use structmin::report::Progress;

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
    bar.enable_steady_tick(Duration::from_millis(200));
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
