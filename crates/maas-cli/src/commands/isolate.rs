//! `maas instance isolate`.

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use maas_client::Client;
use maas_client::isolation::Isolation;

use crate::progress::during;
use crate::resources::find_instance;
use crate::term;

pub const GROUP_PREFIX_HELP: &str = "What a namespace's consumer groups and transactional ids must begin with; '' \
                                     allows any [default: as it is, and at first '{{namespace}}.']";

#[derive(Args)]
pub struct Isolate {
    /// The Kafka instance. Its addresses and credentials stay
    #[arg(value_parser = NonEmpty::new())]
    id: String,
    #[arg(long, value_name = "PREFIX", help = GROUP_PREFIX_HELP)]
    group_prefix: Option<String>,
    /// Hand out the instance's shared credentials again
    #[arg(long, conflicts_with = "group_prefix")]
    off: bool,
}

impl Isolate {
    pub async fn run(self, client: &Client) -> Result<()> {
        let name = if self.id.starts_with("kafka/") { self.id } else { format!("kafka/{}", self.id) };
        let id = find_instance(client, &name).await?.id;
        if self.off {
            during("Switching back", client.set_isolation(&id, &Isolation::None)).await?;
            term::say(format_args!(
                "Look-ups on '{id}' give its shared credentials. The namespaces' own users still work, and are no \
                 longer kept up to date."
            ));
        } else {
            let isolation = Isolation::Namespace { group_prefix: self.group_prefix };
            during("Making the users and their ACLs", client.set_isolation(&id, &isolation)).await?;
            term::say(format_args!(
                "Look-ups on '{id}' give each namespace its own user. Once the applications have restarted, remove \
                 the shared login from Kafka and close its listeners without SASL."
            ));
        }
        Ok(())
    }
}
