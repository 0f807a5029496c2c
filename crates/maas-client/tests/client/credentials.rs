use std::sync::atomic::{AtomicU32, Ordering};

use maas_client::instances::Registration;
use maas_client::{BoxError, Client, Credentials, Error, Secret, TokenFile, TokenSource};

use crate::mock::Reply::Send;
use crate::mock::{Mock, TOPIC, orders};

#[tokio::test]
async fn a_token_file_is_read_again_as_it_rotates() {
    let (mock, folder) = (Mock::start(&[Send(200, TOPIC)]).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("token");
    let client = mock.builder().credentials(Credentials::token(TokenFile::new(&file))).build().unwrap();
    assert!(matches!(client.find_topic(&orders()).await, Err(Error::Token(_))));
    for (text, is_token) in [("first\n", true), ("", false), ("a\nb", false), ("\u{feff}second\r\n", true)] {
        std::fs::write(&file, text).unwrap();
        assert_eq!(client.find_topic(&orders()).await.is_ok(), is_token);
    }
    assert_eq!(mock.headers("authorization"), ["Bearer first", "Bearer second"]);
}

#[tokio::test]
async fn a_source_is_asked_before_each_attempt() {
    struct Counter(AtomicU32);
    impl TokenSource for Counter {
        async fn token(&self) -> Result<Secret, BoxError> {
            Ok(format!("t{}", self.0.fetch_add(1, Ordering::Relaxed)).into())
        }
    }
    let mock = Mock::start(&[Send(503, ""), Send(200, TOPIC)]).await;
    let client = mock.builder().credentials(Credentials::token(Counter(1.into()))).build().unwrap();
    tokio::spawn(async move { client.find_topic(&orders()).await }).await.unwrap().unwrap();
    assert_eq!(mock.headers("authorization"), ["Bearer t1", "Bearer t2"]);
}

#[tokio::test]
async fn an_account_names_its_namespace_in_a_header_that_nothing_can_break_out_of() {
    let mock = Mock::start(&[Send(200, TOPIC)]).await;
    let client = mock.builder().credentials(Credentials::basic("ann", "pw")).namespace("shop").build().unwrap();
    client.in_namespace("café").find_topic(&orders()).await.unwrap();
    client.find_topic(&orders()).await.unwrap();
    assert!(matches!(client.in_namespace("a\r\nb: c").find_topic(&orders()).await, Err(Error::Input(_))));
    assert_eq!(mock.headers("x-origin-namespace"), ["café", "shop"]);
    assert_eq!(mock.headers("authorization"), ["Basic YW5uOnB3"; 2]);
}

#[test]
fn no_secret_can_be_printed() {
    let builder = |url| Client::builder(url).credentials(Credentials::basic("ann", "hunter2"));
    let shown = [
        format!("{:?}", builder("http://127.0.0.1").build().unwrap()),
        format!("{:?}", builder("http://ann:hunter2@127.0.0.1")),
        format!("{:?}", builder("http://ann:hunter2@127.0.0.1").build().unwrap_err()),
        format!("{:?}", builder("ann:hunter2@127.0.0.1").build().unwrap_err()),
        format!("{:?}", Credentials::token(Secret::from("hunter2"))),
        format!("{:?}", Registration::rabbit("r", "a", "b", "ann", "hunter2")),
    ];
    assert!(shown.iter().all(|text| !text.contains("hunter2")), "{shown:?}");
}
