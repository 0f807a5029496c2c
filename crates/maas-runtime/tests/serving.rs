//! `serve::run` over real loopback connections.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};

use axum::body::{Body, to_bytes};
use axum::response::IntoResponse;
use http::Request;
use hyper::body::Incoming;
use maas_runtime::serve::{self, BindAddress};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

const AWAITING_BODY: &str = "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n";

async fn listen() -> (TcpListener, SocketAddr) {
    let listener = serve::listen(BindAddress::Only((Ipv4Addr::LOCALHOST, 0).into())).await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

fn echo(listener: TcpListener, stop: &CancellationToken) -> JoinHandle<()> {
    let service = tower::service_fn(|request: Request<Incoming>| async {
        let body = to_bytes(Body::new(request.into_body()), usize::MAX).await;
        Ok::<_, Infallible>(body.unwrap_or_default().into_response())
    });
    tokio::spawn(serve::run(listener, service, stop.clone()))
}

async fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn head(stream: &mut TcpStream) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    head
}

async fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    text
}

#[tokio::test]
async fn large_headers_fit_and_huge_ones_are_refused() {
    let (listener, address) = listen().await;
    echo(listener, &CancellationToken::new());

    let large = format!("GET / HTTP/1.1\r\nPadding: {}\r\n\r\n", "x".repeat(16 * 1024));
    let endless = format!("{:x<65535}x", "GET / HTTP/1.1\r\nPadding: ");

    assert!(head(&mut send(address, &large).await).await.starts_with("HTTP/1.1 200"));
    assert!(head(&mut send(address, &endless).await).await.starts_with("HTTP/1.1 431"));
}

#[tokio::test]
async fn a_stop_finishes_the_request_in_flight_and_closes_idle_connections() {
    let ((listener, address), stop) = (listen().await, CancellationToken::new());
    let server = echo(listener, &stop);
    let (mut idle, mut busy) = (send(address, "GET / HTTP/1.1\r\n\r\n").await, send(address, AWAITING_BODY).await);
    head(&mut idle).await;
    head(&mut busy).await;

    stop.cancel();

    assert_eq!(rest(idle).await, "");
    busy.write_all(b"late").await.unwrap();
    let reply = rest(busy).await;
    assert!(reply.contains("connection: close") && reply.ends_with("late"), "{reply}");
    server.await.unwrap();
}

#[tokio::test]
async fn a_caller_still_in_the_backlog_at_the_stop_is_answered() {
    let ((listener, address), stop) = (listen().await, CancellationToken::new());
    let waiting = send(address, "GET / HTTP/1.1\r\n\r\n").await;
    stop.cancel();

    echo(listener, &stop).await.unwrap();

    assert!(rest(waiting).await.starts_with("HTTP/1.1 200"));
}
