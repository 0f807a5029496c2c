//! A microservice whose broker is a matter of configuration: `through_agent kafka`, `rabbit` or `bus`.
//!
//! It needs its agent's address in `MAAS_URL`, its token in `MAAS_TOKEN`, and `MAAS_NAMESPACE`.

use std::env::{args, var};

use maas_client::{Client, Credentials, Secret};
use maas_messaging::{BoxError, Config, Context, Instance, Message, Messaging, Subscription};
use tokio::sync::mpsc;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let kind = args().nth(1).ok_or("name a kind: kafka, rabbit or bus")?;
    let setting = |name| var(name).map_err(|_| format!("set {name}"));
    let token = Credentials::token(Secret::from(setting("MAAS_TOKEN")?));
    let agent =
        Client::builder(setting("MAAS_URL")?).credentials(token).namespace(setting("MAAS_NAMESPACE")?).build()?;
    let config = Config::new().with(Instance::new("main", kind).root("fleet"));
    let messaging = Messaging::builder().client(agent).start(config).await?;

    let (report, mut reports) = mpsc::channel(10);
    let _subscribed = messaging
        .subscribe(Subscription::to("fleet/>"), move |received| {
            let report = report.clone();
            async move { Ok(report.send((received.topic, Context::current())).await?) }
        })
        .await?;

    let publish = messaging.publish("fleet/leeds/van-17", Message::new("has left").with_key("van-17"));
    Context::default().with_version("v2").scope(publish).await?;
    if let Some((topic, context)) = reports.recv().await {
        println!("{topic} in version {}", context.version().unwrap_or("none"));
    }

    messaging.shutdown().await;
    Ok(())
}
