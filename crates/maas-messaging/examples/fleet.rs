//! Templates, wildcards and groups, and a root context that moves. It needs no server.

use maas_messaging::{BoxError, Config, Instance, Message, Messaging, Subscription, Template};
use tokio::sync::mpsc;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let on = |name| Config::new().with(Instance::new(name, "in-process").root("fleet"));
    let messaging = Messaging::builder().start(on("first")).await?;

    let (report, mut reports) = mpsc::channel(10);
    let leeds = Subscription::to("fleet/leeds/van*").group("dispatch");
    let _subscribed =
        messaging
            .subscribe(leeds, move |received| {
                let report = report.clone();
                async move {
                    Ok(report.send(format!("{}: {}", received.topic, received.message.text().unwrap_or("?"))).await?)
                }
            })
            .await?;

    let van = Template::new("fleet/[Depot]/van-[Van]")?;
    let news = |depot, text| Message::new(text).with_header("Depot", depot).with_header("Van", 17);
    messaging.publish(&van, news("york", "is not for this subscriber")).await?;
    messaging.publish(&van, news("leeds", "has left")).await?;
    println!("{}", reports.recv().await.unwrap_or_default());

    // The subscription follows its root to the other transport.
    messaging.reconfigure(on("second")).await?.await?;
    messaging.publish(&van, news("leeds", "is back")).await?;
    println!("{}", reports.recv().await.unwrap_or_default());

    messaging.shutdown().await;
    Ok(())
}
