use maas_client::instances::{Broker, Protocol};
use maas_client::{Classifier, Criteria, Error, ErrorKind};

use crate::mock::Reply::Send;
use crate::mock::{Mock, hasty, orders};

#[tokio::test]
async fn new_fields_and_words_are_tolerated_and_passwords_lose_their_mark() {
    let topic = r#"{"name": "t", "classifier": {"name": "orders", "namespace": "shop", "new": 1}, "instance": "k",
        "addresses": {"QUIC": ["k:1"]}, "new": {}, "requestedSettings": {"numPartitions": 0, "new": 1},
        "credential": {"client": [{"type": "SCRAM", "username": "app", "password": "plain:plain:x", "new": 1}]}}"#;
    let vhost = r#"{"vhost": {"cnn": "amqp://r/v", "username": "u", "password": "plain:y"}, "new": 1}"#;
    let client = Mock::start(&[Send(200, topic), Send(200, vhost)]).await.client();
    let topic = client.find_topic(&orders()).await.unwrap().unwrap();
    assert_eq!(topic.addresses[&Protocol::Other("QUIC".into())], ["k:1"]);
    assert_eq!(topic.requested_settings.num_partitions, None);
    assert_eq!(topic.credentials[0].password.as_ref().unwrap().expose(), "plain:x");
    assert!(!format!("{topic:?}").contains("plain:x"));
    assert_eq!(client.find_vhost(&orders()).await.unwrap().unwrap().password.expose(), "y");
}

#[tokio::test]
async fn an_error_gives_its_cause_and_nothing_else_of_the_body() {
    let cases = [
        (r#"{"reason": "input error", "message": "too few: input error"}"#, "too few"),
        (r#"{"reason": "no such route"}"#, "no such route"),
        (r#"{"error": "the agent refused"}"#, "the agent refused"),
        (r#"{"failedToDelete": [{"topic": {"password": "hunter2"}, "message": "broker away"}]}"#, "broker away"),
        ("<html>hunter2</html>", "the server answered 400 Bad Request"),
    ];
    for (body, message) in cases {
        let outcome = Mock::start(&[Send(400, body)]).await.client().find_topic(&orders()).await;
        let Err(Error::Api(error)) = outcome else { panic!("{outcome:?}") };
        assert_eq!((error.message.as_str(), error.request_id.as_deref()), (message, Some("r1")));
    }
    let outcome = Mock::start(&[Send(200, r#"{"vhost": "hunter2"}"#)]).await.client().find_vhost(&orders()).await;
    assert!(matches!(outcome, Err(Error::Unexpected { .. })) && !format!("{outcome:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_missing_route_is_not_a_missing_topic() {
    let client = Mock::start(&[Send(404, ""), Send(404, r#"{"reason": "no such route"}"#)]).await.client();
    assert!(client.find_topic(&orders()).await.unwrap().is_none());
    assert_eq!(client.find_topic(&orders()).await.unwrap_err().kind(), Some(ErrorKind::NotFound));
}

#[tokio::test]
async fn a_list_is_read_to_its_last_page() {
    let first = r#"{"items": [{"kind": "kafka", "id": "a", "default": true, "status": "up"}], "next": "a&b"}"#;
    let last = r#"{"items": [{"kind": "pulsar", "id": "b", "default": true, "status": "up"}], "next": null}"#;
    let mock = Mock::start(&[Send(200, first), Send(200, last), Send(200, first)]).await;
    let kinds: Vec<_> = mock.client().instances().await.unwrap().into_iter().map(|it| it.kind).collect();
    assert_eq!(kinds, [Broker::Kafka, Broker::Other("pulsar".into())]);
    assert_eq!(mock.targets()[1], "/api/ops/v1/instances?limit=1000&after=a%26b");
    assert!(matches!(mock.client().instances().await, Err(Error::Unexpected { .. })));
}

#[tokio::test]
async fn a_name_stays_one_step_of_the_path_and_empty_text_matches_nothing() {
    let mock = Mock::start(&[Send(200, "")]).await;
    let client = hasty(&format!("{}/maas/", mock.url)).build().unwrap();
    client.export("../a?b#%2e\n").await.unwrap();
    assert!(matches!(client.export("..").await, Err(Error::Input(_))));
    let on_k = || Criteria::default().instance("k");
    for criteria in [on_k().name(""), on_k().namespace(""), on_k().classifier(Classifier::new("", ""))] {
        assert!(matches!(client.delete_topics(&criteria).await, Err(Error::Input(_))));
    }
    assert_eq!(mock.targets(), ["/maas/api/ops/v1/namespaces/..%2Fa%3Fb%23%252e%0A/export"]);
}
