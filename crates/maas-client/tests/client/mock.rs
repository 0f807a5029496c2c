//! A server that gives the replies of a script, in order.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use maas_client::{Classifier, Client, ClientBuilder};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub const TOPIC: &str = r#"{"name": "t", "classifier": {"name": "orders", "namespace": "shop"}, "instance": "k",
    "addresses": {"SSL": ["k:1"]}}"#;

#[derive(Clone, Copy)]
pub enum Reply {
    Send(u16, &'static str),
    HangUp,
    Silence,
}

pub struct Mock {
    pub url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    pub async fn start(script: &[Reply]) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), script)
    }

    /// The last reply is repeated for ever, so that a call too many is counted.
    pub fn on(listener: TcpListener, script: &[Reply]) -> Self {
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), heads: Arc::default() };
        let (heads, script) = (mock.heads.clone(), script.to_vec());
        tokio::spawn(async move {
            let mut silent = Vec::new();
            for reply in script.iter().chain(script.last().into_iter().cycle()) {
                let mut socket = BufReader::new(listener.accept().await.unwrap().0);
                let head = read_request(&mut socket).await;
                heads.lock().unwrap().push(head);
                match reply {
                    Reply::Send(status, body) => {
                        let headers = "connection: close\r\nx-request-id: r1\r\nlocation: /elsewhere";
                        let text =
                            format!("HTTP/1.1 {status} X\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                        socket.write_all(text.as_bytes()).await.unwrap();
                    }
                    Reply::HangUp => {}
                    Reply::Silence => silent.push(socket),
                }
            }
        });
        mock
    }

    pub fn builder(&self) -> ClientBuilder {
        hasty(&self.url)
    }

    pub fn client(&self) -> Client {
        self.builder().build().unwrap()
    }

    /// The request line and the headers of each call so far.
    pub fn calls(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }

    pub fn headers(&self, name: &str) -> Vec<String> {
        self.calls().iter().map(|head| header(head, name).unwrap_or_default().to_owned()).collect()
    }

    pub fn targets(&self) -> Vec<String> {
        self.calls().iter().map(|head| head.split(' ').nth(1).unwrap().to_owned()).collect()
    }
}

pub fn hasty(url: &str) -> ClientBuilder {
    Client::builder(url).backoff(Duration::from_millis(1), Duration::from_millis(4))
}

pub fn orders() -> Classifier {
    Classifier::new("orders", "shop")
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

async fn read_request(socket: &mut BufReader<TcpStream>) -> String {
    let mut head = String::new();
    while socket.read_line(&mut head).await.unwrap() > 2 {}
    let length = header(&head, "content-length").map_or(0, |length| length.parse().unwrap());
    socket.read_exact(&mut vec![0; length]).await.unwrap();
    head
}
