//! `-o`: text for people, or data for programs.

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::{print, print_plain, steers_terminal};

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print data for programs, in place of text for people
    #[arg(short, long = "output", value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Json,
    Yaml,
}

impl Output {
    pub fn is_for_people(self) -> bool {
        self.output.is_none()
    }

    pub fn show(self, data: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<()> {
        match self.output {
            None => print(&for_people()),
            Some(Format::Json) => print_plain(&json(data)?),
            Some(Format::Yaml) => print_plain(&serde_yaml::to_string(data)?),
        }
    }
}

/// JSON leaves some control characters as they are. They occur only in strings, where an escape means the same.
fn json(data: &impl Serialize) -> Result<String> {
    let mut text = String::new();
    for c in serde_json::to_string_pretty(data)?.chars() {
        if c != '\n' && steers_terminal(c) { text += &format!("\\u{:04x}", u32::from(c)) } else { text.push(c) }
    }
    Ok(text + "\n")
}
