//! Where topology documents come from, and where they go.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use maas_topology::Topology;
use maas_topology::export::{Format, render};

use crate::files::{self, Readers, STDIN};
use crate::term::{self, YELLOW, clean, count, paint};

const MAX_BYTES: usize = 64 << 20;
const FAULTS_SHOWN: usize = 5;

pub fn read(file: &Path) -> Result<Topology> {
    parse(&files::name_of(file), &files::read_text_within(file, MAX_BYTES)?)
}

pub fn parse(origin: &str, text: &str) -> Result<Topology> {
    maas_topology::read(text).map_err(|faults| {
        let mut shown: Vec<_> = faults.iter().take(FAULTS_SHOWN).map(ToString::to_string).collect();
        if faults.len() > FAULTS_SHOWN {
            let about = if faults.len() >= maas_topology::ENOUGH_FAULTS { "at least " } else { "" };
            shown.push(format!("and {about}{}", count(faults.len() - FAULTS_SHOWN, "more fault")));
        }
        anyhow!("{} is invalid: {}", clean(origin), shown.join("; "))
    })
}

#[derive(Args)]
pub struct Destination {
    /// What to write. Only json can be read again
    #[arg(long, default_value = "json", value_parser = formats())]
    format: Format,
    /// Write to this file, whole or not at all, in place of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::name)).try_map(|name| name.parse::<Format>())
}

impl Destination {
    pub fn write(&self, topology: &Topology) -> Result<()> {
        let text = render(topology, self.format);
        match self.out.as_deref().filter(|file| *file != STDIN) {
            Some(file) => files::write_whole(file, &text, Readers::Usual),
            None => term::print_plain(&text),
        }
    }

    /// Also tells which optional sources failed.
    pub fn write_scan(&self, topology: &Topology) -> Result<()> {
        self.write(topology)?;
        for (source, message) in topology.warnings() {
            term::note(format_args!("{}: {}: {}", paint(YELLOW.bold(), "warning"), clean(source), clean(message)));
        }
        Ok(())
    }
}
