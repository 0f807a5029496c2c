//! The replies of recent topic look-ups, as they were sent. Most of a look-up's own work is writing the broker's
//! default configs out, and a hundred pods ask for the same topic.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use http::StatusCode;
use maas_api::kafka::{TopicReply, TopicShape};
use maas_domain::outcome::TopicView;

use crate::http::{Reply, json_bytes, to_json};

const SLOTS: usize = 2048;
/// A larger reply is written each time, which bounds the memory here to 16 MiB.
const MAX_KEPT_BYTES: usize = 8 << 10;

/// Records never change in place, and each view keeps its own alive. So the same addresses mean the same reply.
static RECENT: [Mutex<Option<(TopicView, TopicShape, Bytes)>>; SLOTS] = [const { Mutex::new(None) }; SLOTS];

pub fn topic_reply(status: StatusCode, view: TopicView, shape: TopicShape) -> Reply {
    let principal = |view: &TopicView| view.principal.as_ref().map(Arc::as_ptr);
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((Arc::as_ptr(&view.topic), principal(&view), shape));
    let mut slot = RECENT[hash as usize % SLOTS].lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((kept, kept_shape, body)) = &*slot
        && *kept_shape == shape
        && Arc::ptr_eq(&kept.topic, &view.topic)
        && Arc::ptr_eq(&kept.instance, &view.instance)
        && principal(kept) == principal(&view)
    {
        return Ok(json_bytes(status, body.clone()));
    }
    let body = Bytes::from(to_json(TopicReply::new(&view, shape))?.into_boxed_slice());
    if body.len() <= MAX_KEPT_BYTES {
        *slot = Some((view, shape, body.clone()));
    }
    Ok(json_bytes(status, body))
}
