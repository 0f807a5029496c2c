use std::time::Duration;

use maas_client::drift::Scan;
use maas_client::plan::Configuration;
use maas_client::topics::TopicRequest;
use maas_client::{Criteria, Error, ErrorKind};
use tokio::net::TcpSocket;

use crate::mock::Reply::{HangUp, Send, Silence};
use crate::mock::{Mock, TOPIC, hasty, orders};

#[tokio::test]
async fn get_or_create_outlasts_every_passing_failure() {
    let script = [Send(429, ""), Send(500, ""), Send(502, ""), Send(503, ""), Send(504, ""), HangUp, Send(201, TOPIC)];
    let mock = Mock::start(&script).await;
    let client = mock.builder().retries(6).build().unwrap();
    assert_eq!(client.get_or_create_topic(&TopicRequest::new(orders())).await.unwrap().name, "t");
    assert_eq!(mock.calls().len(), 7);
}

#[tokio::test]
async fn retries_end_with_the_last_error() {
    let mock = Mock::start(&[HangUp, Send(503, r#"{"reason": "the database is away"}"#)]).await;
    let error = mock.builder().retries(40).build().unwrap().find_topic(&orders()).await.unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (Some(ErrorKind::Unavailable), "the database is away".into()));
    assert_eq!(mock.calls().len(), 41);
}

#[tokio::test]
async fn a_refusal_is_not_repeated_and_a_redirect_is_not_followed() {
    for status in [307, 400, 401, 403, 405, 409, 410, 413] {
        let mock = Mock::start(&[Send(status, "")]).await;
        let error = mock.client().find_topic(&orders()).await.unwrap_err();
        assert!(matches!(error, Error::Api(refusal) if refusal.status == status));
        assert_eq!(mock.calls().len(), 1);
    }
}

#[tokio::test]
async fn what_may_have_taken_effect_is_sent_once() {
    for failure in [Send(500, ""), Send(503, ""), HangUp] {
        let mock = Mock::start(&[failure]).await;
        let (client, all) = (mock.client(), Criteria::default().namespace("shop"));
        let mut repair = Scan::default();
        repair.repair = true;
        client.delete_topics(&all).await.unwrap_err();
        client.delete_vhosts(&all).await.unwrap_err();
        client.delete_namespace("shop").await.unwrap_err();
        client.apply(&Configuration::default(), None).await.unwrap_err();
        client.scan(&repair).await.unwrap_err();
        assert_eq!(mock.calls().len(), 5);
    }
}

#[tokio::test]
async fn even_a_deletion_waits_for_a_server_that_is_starting() {
    // Bound and not yet listening, so connections are refused.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let refused = hasty(&url).build().unwrap().delete_namespace("shop").await;
    assert!(matches!(refused, Err(Error::Unreachable { .. })));

    let client = hasty(&url).retries(u32::MAX).build().unwrap();
    let start = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        Mock::on(socket.listen(8).unwrap(), &[Send(200, "")])
    };
    let (deleted, mock) = tokio::join!(client.delete_namespace("shop"), start);
    deleted.unwrap();
    assert_eq!(mock.calls().len(), 1);
}

#[tokio::test]
async fn an_attempt_that_runs_out_of_time_is_the_last() {
    let mock = Mock::start(&[Silence, Send(200, TOPIC)]).await;
    let client = mock.builder().timeout(Duration::from_millis(300)).build().unwrap();
    assert!(matches!(client.find_topic(&orders()).await, Err(Error::Interrupted { .. })));
}

#[tokio::test]
async fn a_watch_asks_again_after_an_empty_reply_or_a_broken_connection() {
    let found = format!("[{TOPIC}]").leak();
    let mock = Mock::start(&[Send(200, "[]"), HangUp, Send(200, "[]"), Send(200, found)]).await;
    assert_eq!(mock.client().watch_topics(&[orders()], Duration::MAX).await.unwrap()[0].classifier, orders());
    assert_eq!(mock.targets(), ["/api/v2/kafka/topic/watch-create?timeout=50000ms"; 4]);
}
