//! What a connection needs of its stream, whether that is plain TCP or TLS.

use std::future::pending;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

pub(super) trait Transport: AsyncRead + AsyncWrite + Unpin {
    /// Ends when the caller leaves, unless it has sent its next request ahead. It takes nothing from the stream.
    fn hung_up(&mut self) -> impl Future<Output = ()> + Send;
}

impl Transport for TcpStream {
    async fn hung_up(&mut self) {
        if let Ok(1..) = self.peek(&mut [0]).await {
            pending().await
        }
    }
}

/// Boxed, since it is large and each future that it passes through would keep room for it.
impl Transport for Box<TlsStream<TcpStream>> {
    /// A goodbye is bytes on the socket too, so only decrypted ones count as a request.
    async fn hung_up(&mut self) {
        if let Ok([_, ..]) = self.fill_buf().await {
            pending().await
        }
    }
}

/// A stream with some bytes put back in front of it.
pub(super) struct Rewound<'a, T> {
    pub unread: &'a [u8],
    pub stream: &'a mut T,
}

impl<T: Transport> AsyncRead for Rewound<'_, T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match self.unread {
            [] => Pin::new(&mut *self.stream).poll_read(cx, buf),
            _ => Pin::new(&mut self.unread).poll_read(cx, buf),
        }
    }
}

impl<T: Transport> AsyncWrite for Rewound<'_, T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.stream).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.stream).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_shutdown(cx)
    }
}
