//! One connection: its requests, and the long waits between a request and its reply.
//!
//! hyper keeps some 20 KiB for a connection, which thousands of waiting watches cannot afford. So a handler can
//! [`defer`] its reply. hyper's half is then dropped, and made anew once there is something to send.

use std::convert::Infallible;
use std::future::pending;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::response::Response;
use http::header::CONNECTION;
use http::{HeaderValue, Request, Version};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tower::{Service, ServiceExt};
use tracing::debug;

use super::transport::{Rewound, Transport};

/// hyper counts this from the end of the previous reply, so it is also how long a connection may be idle.
/// It outlasts the usual client pools, so that they close first and never send into a closing connection.
const HEADER_TIMEOUT: Duration = Duration::from_secs(600);
/// Bounds a connection's buffers, and with them a request's headers.
const BUFFER_BYTES: usize = 64 * 1024;
/// After a stop, how long an idle connection stays open for a request that is already on its way.
const LINGER: Duration = Duration::from_millis(250);

pub type Later = Pin<Box<dyn Future<Output = Response> + Send>>;

/// A value that is handed over once.
struct Slot<T>(Mutex<Option<T>>);

impl<T> Slot<T> {
    fn swap(&self, value: Option<T>) -> Option<T> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), value)
    }
}

/// Stands for the reply that `later` gives, which is dropped if the caller hangs up. The request's body must have
/// been read, and `later` should keep nothing of the request: that would keep its whole buffer.
pub fn defer(later: impl Future<Output = Response> + Send + 'static) -> Response {
    let mut stand_in = Response::default();
    stand_in.extensions_mut().insert(Arc::new(Slot::<Later>(Mutex::new(Some(Box::pin(later))))));
    stand_in
}

pub fn take_deferred(reply: &mut Response) -> Option<Later> {
    reply.extensions_mut().remove::<Arc<Slot<Later>>>()?.swap(None)
}

struct Parked {
    later: Later,
    /// hyper sends a reply only to a request, so it is fed this one in place of the original.
    prompt: &'static [u8],
}

pub(super) async fn serve<S>(mut stream: impl Transport, service: S, stop: CancellationToken)
where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible> + Clone,
{
    let (mut unread, mut owed) = (Vec::new(), None);
    while let Some(Parked { later, prompt }) =
        Box::pin(until_parked(&mut stream, &mut unread, owed.take(), service.clone(), &stop)).await
    {
        tokio::select! {
            biased;
            reply = later => owed = Some(Box::new(reply)),
            () = stream.hung_up() => return,
        }
        unread = [prompt, &unread].concat();
    }
}

/// `unread` comes before what the stream holds, and `owed` is the reply to the first request. `None` at the end.
async fn until_parked<S>(
    stream: &mut impl Transport,
    unread: &mut Vec<u8>,
    owed: Option<Box<Response>>,
    service: S,
    stop: &CancellationToken,
) -> Option<Parked>
where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible> + Clone,
{
    let (owed, parked, bell) = (&Slot(Mutex::new(owed)), &Slot(Mutex::new(None)), &Notify::new());
    let answer = service_fn(move |request: Request<Incoming>| {
        let (prompt, service) = (prompt_like(&request), service.clone());
        async move {
            let mut reply = match owed.swap(None) {
                Some(reply) => *reply,
                None => service.oneshot(request).await?,
            };
            if let Some(later) = take_deferred(&mut reply) {
                parked.swap(Some(Parked { later, prompt }));
                bell.notify_one();
                return pending().await;
            }
            if stop.is_cancelled() {
                reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(reply)
        }
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(Rewound { unread, stream }), answer);
    let running = async {
        let lingered = async {
            stop.cancelled().await;
            sleep(LINGER).await;
        };
        tokio::select! {
            biased;
            ended = &mut connection => ended,
            () = lingered => {
                Pin::new(&mut connection).graceful_shutdown();
                (&mut connection).await
            }
        }
    };
    tokio::select! {
        biased;
        ended = running => {
            ended.unwrap_or_else(|error| debug!(%error, "a connection ended early"));
            return None;
        }
        () = bell.notified() => {}
    }
    let http1::Parts { read_buf, io, .. } = connection.into_parts();
    *unread = [&read_buf, io.into_inner().unread].concat();
    parked.swap(None)
}

/// The shortest request that is answered in the same way. HTTP/1.0 is not kept alive.
fn prompt_like(request: &Request<Incoming>) -> &'static [u8] {
    let lists = request.headers().get_all(CONNECTION).into_iter();
    let mut options = lists.flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
    if request.version() == Version::HTTP_10 {
        b"GET / HTTP/1.0\r\n\r\n"
    } else if options.any(|option| option.trim_ascii().eq_ignore_ascii_case(b"close")) {
        b"GET / HTTP/1.1\r\nconnection: close\r\n\r\n"
    } else {
        b"GET / HTTP/1.1\r\n\r\n"
    }
}
