//! Reads bodies within a limit for each, and one for all that are in memory together.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::error::{Refusal, Result};
use crate::limits;

const LARGEST_BODIES_AT_ONCE: usize = 8;
/// So much of each body takes no room, so that large ones, even stalled or from strangers, never shut out the usual ones.
const FREE_BYTES: usize = 32 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct BodyReader {
    limit: usize,
    room: Semaphore,
}

impl BodyReader {
    pub fn new(max_message_bytes: usize) -> Self {
        let limit = limits::body_bytes(max_message_bytes);
        Self { limit, room: Semaphore::new(limit * LARGEST_BODIES_AT_ONCE) }
    }

    /// Keep the permit until the request is answered. Room is taken as bytes arrive, so a mere promise of them takes none.
    pub async fn read(&self, mut body: Incoming) -> Result<(Vec<u8>, SemaphorePermit<'_>)> {
        if body.size_hint().lower() > self.limit as u64 {
            return Err(self.too_large());
        }
        let (mut bytes, mut held) = (Vec::new(), self.take(0)?);
        let reading = async {
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|_| Refusal::bad("the body was cut short; send it again"))?;
                let Some(data) = frame.data_ref() else { continue };
                if bytes.len() + data.len() > self.limit {
                    return Err(self.too_large());
                }
                let owed = (bytes.len() + data.len()).saturating_sub(FREE_BYTES);
                held.merge(self.take(owed - held.num_permits())?);
                bytes.extend_from_slice(data);
            }
            Ok(())
        };
        timeout(TIMEOUT, reading).await.map_err(|_| Refusal::SlowBody)??;
        Ok((bytes, held))
    }

    fn take(&self, bytes: usize) -> Result<SemaphorePermit<'_>> {
        u32::try_from(bytes).ok().and_then(|bytes| self.room.try_acquire_many(bytes).ok()).ok_or(Refusal::Overloaded)
    }

    fn too_large(&self) -> Refusal {
        Refusal::TooLarge(format!("the body is over {} bytes; send smaller messages, or fewer at once", self.limit))
    }
}
