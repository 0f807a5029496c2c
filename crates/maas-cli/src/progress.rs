//! Progress on standard error: spinners on a terminal, plain lines anywhere else.

use std::time::Duration;

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// Steps may run at the same time, on several threads.
#[derive(Default)]
pub struct Steps(MultiProgress);

impl Steps {
    /// Shows a step while `work` runs. The work may say what it is doing.
    pub fn run<T>(&self, title: &str, work: impl FnOnce(&dyn Fn(&str)) -> Result<T>) -> Result<T> {
        let style = ProgressStyle::with_template("{spinner:.cyan} {prefix} {wide_msg:.dim}")?;
        let spinner = self.0.add(ProgressBar::new_spinner().with_style(style).with_prefix(title.to_owned()));
        spinner.enable_steady_tick(Duration::from_millis(120));
        let outcome = work(&|doing| {
            if self.0.is_hidden() {
                eprintln!("  {title}: {doing}");
            }
            spinner.set_message(doing.to_owned());
        });
        spinner.finish_and_clear();
        let mark = if outcome.is_ok() { '✓' } else { '✗' };
        self.0.suspend(|| eprintln!("{mark} {title} ({:.1} s)", spinner.elapsed().as_secs_f32()));
        outcome
    }
}
