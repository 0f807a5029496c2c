//! `serve::run` over real loopback connections.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::response::IntoResponse;
use http::Request;
use hyper::body::Incoming;
use maas_runtime::serve::{self, BindAddress};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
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
    tokio::spawn(serve::run(listener, None, service, stop.clone()))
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

/// Defers `/later` until a permit comes, and holds a clone of `permits` for as long as it waits.
fn deferring(listener: TcpListener, permits: &Arc<Semaphore>) {
    let permits = Arc::downgrade(permits);
    let service = tower::service_fn(move |request: Request<Incoming>| {
        let (path, permits) = (request.uri().path().to_owned(), permits.upgrade().unwrap());
        async move {
            Ok::<_, Infallible>(match path.starts_with("/later") {
                true => serve::defer(async move { permits.acquire().await.map(|_| path).unwrap().into_response() }),
                false => path.into_response(),
            })
        }
    });
    tokio::spawn(serve::run(listener, None, service, CancellationToken::new()));
}

async fn until_waiting(permits: &Arc<Semaphore>, count: usize) {
    let reached = async {
        while Arc::strong_count(permits) != count + 1 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), reached).await.unwrap();
}

#[tokio::test]
async fn deferred_replies_keep_their_place_among_requests_sent_ahead() {
    let ((listener, address), permits) = (listen().await, Arc::new(Semaphore::new(0)));
    deferring(listener, &permits);
    let padding = "x".repeat(20_000);
    let ahead =
        format!("GET /later1 HTTP/1.1\r\n\r\nGET /later2 HTTP/1.1\r\n\r\nGET /now HTTP/1.1\r\nA: {padding}\r\n\r\n");
    let mut stream = send(address, &ahead).await;
    until_waiting(&permits, 1).await;
    stream.write_all(b"GET /later3 HTTP/1.1\r\nConnection: TE, Close\r\n\r\n").await.unwrap();

    permits.add_permits(1);

    let replies = rest(stream).await;
    let bodies: Vec<_> =
        replies.split("HTTP/1.1 200").filter_map(|reply| Some(reply.split_once("\r\n\r\n")?.1)).collect();
    assert_eq!(bodies, ["/later1", "/later2", "/now", "/later3"]);
}

#[tokio::test]
async fn a_deferred_reply_is_dropped_when_its_caller_leaves() {
    let ((listener, address), permits) = (listen().await, Arc::new(Semaphore::new(0)));
    deferring(listener, &permits);
    let stream = send(address, "GET /later HTTP/1.1\r\n\r\n").await;
    until_waiting(&permits, 1).await;

    drop(stream);

    until_waiting(&permits, 0).await;
}
