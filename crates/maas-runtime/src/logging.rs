//! Logs on standard output, as text or JSON lines.

use std::error::Error;
use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use crate::settings::{SettingError, Settings};
use crate::traces::{self, Exporter};

const LEVELS: [(&str, LevelFilter); 6] = [
    ("error", LevelFilter::ERROR),
    ("warn", LevelFilter::WARN),
    ("warning", LevelFilter::WARN),
    ("info", LevelFilter::INFO),
    ("debug", LevelFilter::DEBUG),
    ("trace", LevelFilter::TRACE),
];

#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
}

/// Starts logging as `LOG_LEVEL` and `LOG_FORMAT` say, and exporting traces if that is asked for.
/// In one process, only the first call takes effect.
pub fn init(settings: &Settings, service: &str) -> Result<Exporter, SettingError> {
    let level = settings.choice("LOG_LEVEL", &LEVELS, LevelFilter::INFO)?;
    let format = settings.choice("LOG_FORMAT", &[("text", Format::Text), ("json", Format::Json)], Format::Text)?;
    let colour = io::stdout().is_terminal() && settings.text("NO_COLOR").is_none();

    let lines = fmt::layer().log_internal_errors(false);
    let lines = match format {
        Format::Text => lines.with_ansi(colour).boxed(),
        Format::Json => lines.with_ansi(false).json().flatten_event(true).with_span_list(false).boxed(),
    };
    let exporter = Exporter::start(settings, service)?;
    let lines = lines.with_filter(filter(level));
    // A layer's own filter only hides a span. This one keeps it from being made.
    let traces = exporter.layer();
    let wanted =
        filter(level).with_target(traces::TARGET, if traces.is_some() { LevelFilter::INFO } else { LevelFilter::OFF });
    tracing_subscriber::registry().with(lines).with(traces).with(wanted).try_init().ok();
    Ok(exporter)
}

/// Other people's crates stop at warnings: below that they print headers, statements and connection settings.
fn filter(level: LevelFilter) -> Targets {
    Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("maas", level)
}

/// An error and its sources on one line. A source that its parent already quotes is not repeated.
pub fn error_chain(error: &dyn Error) -> String {
    let mut line = error.to_string();
    for source in std::iter::successors(error.source(), |&source| source.source()) {
        let cause = source.to_string();
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line.replace(['\r', '\n'], " ")
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn only_our_own_crates_log_below_warn() {
        let filter = filter(LevelFilter::TRACE);

        assert!(filter.would_enable("maas_agent::proxy", &Level::TRACE));
        assert!(filter.would_enable("sqlx::query", &Level::WARN));
        assert!(!filter.would_enable("sqlx::query", &Level::INFO));
    }

    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Failure(&'static str, #[source] Option<Box<Failure>>);

    #[test]
    fn a_chain_is_one_line_without_repeats() {
        let root = Failure("refused\ntwice", None);
        let middle = Failure("connect (refused\ntwice)", Some(root.into()));

        assert_eq!(error_chain(&Failure("no keys", Some(middle.into()))), "no keys: connect (refused twice)");
    }
}
