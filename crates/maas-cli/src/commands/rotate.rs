//! `maas rotate`.

use std::time::Duration;

use anyhow::Result;
use chrono::{SecondsFormat, Utc};
use clap::Subcommand;
use maas_client::Client;
use maas_client::rotations::Rotation;

use super::namespace::{self, one_namespace};
use crate::connection::Reach;
use crate::failure::Failure;
use crate::progress::during;
use crate::term::prompt::Consent;
use crate::term::{self, BOLD, Cell, Output, YELLOW, clean, count, paint, quoted, table};

#[derive(Subcommand)]
pub enum Command {
    /// Give a namespace new broker users. The old ones work until the grace ends
    Start {
        /// The namespace
        #[arg(value_parser = one_namespace)]
        name: String,
        /// How long applications have to look their credentials up again, from 0s to 30d
        #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = humantime::parse_duration)]
        grace: Duration,
        #[command(flatten)]
        output: Output,
    },
    /// Show the deadline of each rotation, and the connections that still use an old user
    Status {
        /// Only this namespace's [default: the one that you act in]
        #[arg(value_parser = one_namespace, conflicts_with = "all_namespaces")]
        name: Option<String>,
        #[command(flatten)]
        reach: Reach,
        #[command(flatten)]
        output: Output,
    },
    /// End the grace now, after showing who would be cut off and asking
    End {
        /// The namespace
        #[arg(value_parser = one_namespace)]
        name: String,
        #[command(flatten)]
        consent: Consent,
    },
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Start { name, grace, output } => start(&client.in_namespace(&name), &name, grace, output).await,
            Self::Status { name: Some(name), reach, output } => status(&client.in_namespace(name), reach, output).await,
            Self::Status { name: None, reach, output } => status(client, reach, output).await,
            Self::End { name, consent } => end(&client.in_namespace(&name), &name, consent).await,
        }
    }
}

async fn start(client: &Client, name: &str, grace: Duration, output: Output) -> Result<()> {
    let rotation = during("Making the new users", client.start_rotation(name, grace)).await?;
    output.show(&rotation, || for_people(&rotation))?;
    term::say(format_args!(
        "Look-ups now give the new users. Restart the applications before the deadline; `maas rotate status {}` shows \
         which still use an old one.",
        quoted(name)
    ));
    Ok(())
}

async fn status(client: &Client, reach: Reach, output: Output) -> Result<()> {
    let name = reach.namespace(client);
    let rotations = during("Asking the brokers", client.rotations(name.as_deref())).await?;
    if let (Some(name), []) = (&name, rotations.as_slice()) {
        namespace::find(client, name).await?;
    }
    if rotations.is_empty() && output.is_for_people() {
        term::say(format_args!("No rotation is under way{}.", reach.in_words(client)));
    }
    output.show(&rotations, || rotations.iter().map(for_people).collect::<Vec<_>>().join("\n"))
}

async fn end(client: &Client, name: &str, consent: Consent) -> Result<()> {
    let rotations = during("Asking the brokers", client.rotations(Some(name))).await?;
    let rotation = rotations.iter().find(|rotation| rotation.namespace == name).ok_or_else(|| {
        Failure::new(format!("no rotation is under way in namespace '{name}'"))
            .hint("`maas rotate status -A` lists them")
    })?;
    term::print(&for_people(rotation))?;
    let users = count(rotation.users.len(), "old user");
    consent.require(&format!("This removes {users}, and cuts off the applications that have not switched."), name)?;
    during("Removing the old users", client.end_grace(name)).await?;
    term::say(format_args!("The rotation in namespace '{name}' is finished."));
    Ok(())
}

fn for_people(rotation: &Rotation) -> String {
    let Rotation { namespace, started_at, started_by, users, connections, problems, .. } = rotation;
    let started = format!(" in namespace '{namespace}', started {} ago by {started_by}.", term::age(*started_at));
    let heading = format!("{}{}\n{}\n", paint(BOLD, "Rotation"), clean(&started), deadline(rotation));
    let users = users.iter().map(|old| {
        let is_its = |instance: &str, user: &str| instance == old.instance && user == old.user;
        // Kafka and the bus cannot tell, which is not the same as none.
        let open = old.vhost.as_ref().map(|_| connections.iter().filter(|it| is_its(&it.instance, &it.user)).count());
        let opens = old.vhost.as_ref().or(old.channel.as_ref());
        vec![Cell::new(&old.user), Cell::new(&old.instance), Cell::maybe(opens), Cell::maybe(open)]
    });
    let open = connections.iter().map(|it| [&it.vhost, &it.instance, &it.name].map(Cell::new).into());
    let parts = [
        heading,
        table(&["OLD-USER", "INSTANCE", "VHOST/CHANNEL", "CONNECTIONS"], users),
        table(&["VHOST", "INSTANCE", "OLD-CONNECTION"], open),
        problems.iter().map(|it| format!("{}: {}\n", paint(YELLOW.bold(), "problem"), clean(it))).collect(),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn deadline(rotation: &Rotation) -> String {
    let Some(deadline) = rotation.deadline else {
        return "The grace begins once all new users are in service.".into();
    };
    let at = deadline.to_rfc3339_opts(SecondsFormat::Secs, true);
    match (deadline - Utc::now()).to_std() {
        Ok(left) => {
            let left = humantime::format_duration(Duration::from_secs(left.as_secs()));
            format!("The old users work until {at}, in {left}.")
        }
        Err(_) => format!("The grace ended at {at}."),
    }
}
