//! The control plane's WebSocket, as a series of messages of bounded size from a peer that is known to be alive.

use std::error::Error;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use http::Uri;
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use tower::ServiceExt;

use super::peer::{CALL_TIMEOUT, OwnTokenError, Peer};

/// Room for thousands of versions.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
const READ_BUFFER_BYTES: usize = 8 * 1024;
/// How long the control plane may be silent before a ping, and again after it.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum FeedError {
    #[error(transparent)]
    Token(#[from] OwnTokenError),
    #[error("no connection; check APIGATEWAY_CONTROL_PLANE_URL, or set VERSION_SYNC_ENABLED=false")]
    NoConnection(#[source] Box<dyn Error + Send + Sync>),
    #[error("no WebSocket handshake within {CALL_TIMEOUT:?}")]
    TimedOut,
    #[error(transparent)]
    Socket(#[from] tungstenite::Error),
    #[error("the control plane closed the connection")]
    Closed,
    #[error("the control plane did not answer a ping")]
    Silent,
}

pub struct Feed<S> {
    socket: WebSocketStream<S>,
    patience: Duration,
}

pub async fn open(control_plane: &Peer) -> Result<Feed<impl AsyncRead + AsyncWrite + Unpin>, FeedError> {
    let handshake = async {
        let mut request = websocket_url(&control_plane.uri).into_client_request()?;
        control_plane.sign(request.headers_mut()).await?;
        let connecting = control_plane.connector.clone().oneshot(control_plane.uri.clone());
        let stream = TokioIo::new(connecting.await.map_err(FeedError::NoConnection)?);
        let (socket, _) = client_async_with_config(request, stream, Some(limits())).await?;
        Ok(Feed { socket, patience: PATIENCE })
    };
    timeout(CALL_TIMEOUT, handshake).await.unwrap_or(Err(FeedError::TimedOut))
}

/// `http` becomes `ws`, and `https` becomes `wss`.
fn websocket_url(uri: &Uri) -> String {
    uri.to_string().replacen("http", "ws", 1)
}

fn limits() -> WebSocketConfig {
    WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_frame_size(Some(MAX_MESSAGE_BYTES))
        .max_message_size(Some(MAX_MESSAGE_BYTES))
}

impl<S: AsyncRead + AsyncWrite + Unpin> Feed<S> {
    /// After an error the feed is of no more use.
    pub async fn next_message(&mut self) -> Result<Bytes, FeedError> {
        loop {
            match self.next_sign_of_life().await? {
                Message::Text(text) => return Ok(text.into()),
                Message::Binary(bytes) => return Ok(bytes),
                Message::Close(_) => {
                    // This sends the answering Close, which the peer may not have waited for.
                    timeout(self.patience, self.socket.flush()).await.ok();
                    return Err(FeedError::Closed);
                }
                Message::Ping(_) | Message::Pong(_) | Message::Frame(_) => {}
            }
        }
    }

    /// The agent has nothing else to send, so without a ping it would wait for ever on a peer that has vanished.
    async fn next_sign_of_life(&mut self) -> Result<Message, FeedError> {
        let Self { socket, patience } = self;
        if let Ok(message) = timeout(*patience, socket.next()).await {
            return Ok(message.ok_or(FeedError::Closed)??);
        }
        let ping = async {
            socket.send(Message::Ping(Bytes::new())).await?;
            Ok(socket.next().await.ok_or(FeedError::Closed)??)
        };
        timeout(*patience, ping).await.unwrap_or(Err(FeedError::Silent))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{DuplexStream, duplex};
    use tokio_tungstenite::tungstenite::protocol::Role;

    use super::*;

    async fn pair(patience: Duration) -> (Feed<DuplexStream>, WebSocketStream<DuplexStream>) {
        let (ours, theirs) = duplex(4 * MAX_MESSAGE_BYTES);
        let socket = WebSocketStream::from_raw_socket(ours, Role::Client, Some(limits())).await;
        (Feed { socket, patience }, WebSocketStream::from_raw_socket(theirs, Role::Server, None).await)
    }

    #[tokio::test]
    async fn a_peer_that_ignores_a_ping_is_given_up() {
        let (mut feed, _peer) = pair(Duration::from_millis(1)).await;

        assert!(matches!(feed.next_message().await, Err(FeedError::Silent)));
    }

    #[tokio::test]
    async fn a_quiet_peer_that_answers_pings_is_kept() {
        let (mut feed, mut peer) = pair(Duration::from_millis(10)).await;
        tokio::spawn(async move {
            for _ in 0..3 {
                assert!(peer.next().await.unwrap().unwrap().is_ping());
                peer.flush().await.unwrap();
            }
            peer.send(Message::text("at last")).await.unwrap();
        });

        assert_eq!(feed.next_message().await.unwrap(), "at last");
    }

    #[tokio::test]
    async fn a_message_over_the_limit_ends_the_feed() {
        let (mut feed, mut peer) = pair(PATIENCE).await;
        for size in [MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES + 1] {
            peer.send(Message::text("x".repeat(size))).await.unwrap();
        }

        assert_eq!(feed.next_message().await.unwrap().len(), MAX_MESSAGE_BYTES);
        assert!(matches!(feed.next_message().await, Err(FeedError::Socket(tungstenite::Error::Capacity(_)))));
    }

    #[tokio::test]
    async fn a_close_is_answered() {
        let (mut feed, mut peer) = pair(PATIENCE).await;
        peer.close(None).await.unwrap();

        assert!(matches!(feed.next_message().await, Err(FeedError::Closed)));
        assert!(peer.next().await.unwrap().unwrap().is_close());
    }
}
