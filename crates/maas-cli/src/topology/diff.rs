//! `maas topology diff`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use maas_topology::Difference;
use maas_topology::diff::Change;
use serde_json::Value;

use super::document;
use crate::failure::Failure;
use crate::files::STDIN;
use crate::term::{GREEN, Output, RED, YELLOW, clean, count, paint};

#[derive(Args)]
pub struct Diff {
    /// The earlier scan, or - for standard input
    before: PathBuf,
    /// The later scan, or - for standard input
    after: PathBuf,
    /// Exit with 3 if anything differs
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    output: Output,
}

impl Diff {
    pub fn run(self) -> Result<()> {
        let is_stdin_twice = self.before.as_path() == STDIN && self.after.as_path() == STDIN;
        ensure!(!is_stdin_twice, Failure::usage("only one of the two scans can come from standard input"));
        let differences = maas_topology::diff(&document::read(&self.before)?, &document::read(&self.after)?);
        self.output.show(&differences, || match differences.len() {
            0 => "No differences.\n".into(),
            all => format!("{}\n{}.\n", differences.iter().map(lines).collect::<String>(), count(all, "difference")),
        })?;
        ensure!(!self.check || differences.is_empty(), Failure::differs());
        Ok(())
    }
}

fn lines(difference: &Difference) -> String {
    let (style, sign) = match difference.change {
        Change::Added => (GREEN, '+'),
        Change::Removed => (RED, '-'),
        Change::Changed => (YELLOW, '~'),
    };
    let title = format!("{sign} {} {}", difference.list, difference.subject.join(" & "));
    let shown = |value: &Option<Value>| value.as_ref().map_or_else(|| "(none)".into(), Value::to_string);
    let fields = difference
        .fields
        .iter()
        .map(|field| clean(&format!("    {}: {} -> {}", field.name, shown(&field.before), shown(&field.after))) + "\n");
    paint(style, title.trim_end()) + "\n" + &fields.collect::<String>()
}
