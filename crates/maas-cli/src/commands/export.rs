//! `maas export`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use maas_client::Client;

use super::namespace;
use crate::connection::namespace_of;
use crate::files::{self, Readers, STDIN};
use crate::progress::during;
use crate::term;

#[derive(Args)]
pub struct Export {
    /// The namespace [default: the one that you act in]
    #[arg(value_parser = NonEmpty::new())]
    name: Option<String>,
    /// Write to this file, whole or not at all, in place of standard output
    #[arg(short, long)]
    file: Option<PathBuf>,
}

impl Export {
    pub async fn run(self, client: &Client) -> Result<()> {
        let name = self.name.as_deref().map_or_else(|| namespace_of(client), Ok)?;
        let client = client.in_namespace(name);
        namespace::find(&client, name).await?;
        let yaml = during(&format!("Exporting {name}"), client.export(name)).await?;
        let Some(file) = self.file.as_deref().filter(|file| *file != STDIN) else { return term::print_plain(&yaml) };
        files::write_whole(file, &yaml, Readers::Usual)?;
        term::say(format_args!("Exported '{name}' to {}.", file.display()));
        Ok(())
    }
}
