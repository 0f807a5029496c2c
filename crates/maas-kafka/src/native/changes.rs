//! CreateTopics, IncrementalAlterConfigs, CreatePartitions and DeleteTopics.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::ptr;

use maas_domain::kafka::{BrokerId, Configs, NewTopic};
use rdkafka::bindings as rd;
use rdkafka::types::RDKafkaRespErr;

use super::{
    Complaint, Event, Owned, Target, Verdicts, c_name, c_text, error_verdict, list, text, topic_resource, unlisted,
    verdict,
};
use crate::error::Fault;

/// One topic's part of a request. Making it finds whatever librdkafka would refuse the whole request for.
pub(crate) trait Item: Sized {
    /// The result arrives on the client's queue.
    fn submit(items: &[&Self], target: &Target);

    /// Empty for the result of another kind of request.
    fn verdicts<'a>(event: &'a Event) -> Verdicts<'a, ()>;
}

pub(crate) struct Creation(Owned<rd::rd_kafka_NewTopic_t>);
pub(crate) struct Alteration(Owned<rd::rd_kafka_ConfigResource_t>);
pub(crate) struct Growth(Owned<rd::rd_kafka_NewPartitions_t>);
pub(crate) struct Deletion(Owned<rd::rd_kafka_DeleteTopic_t>);

impl Creation {
    pub fn new(topic: &str, new: &NewTopic) -> Result<Self, Fault> {
        const BROKER_DEFAULT: i32 = -1;
        let name = c_name("topic name", topic)?;
        let partitions = match &new.replicas {
            // librdkafka wants the count beside an assignment, and does not send it.
            Some(replicas) => i32::try_from(replicas.len()).unwrap_or(i32::MAX),
            None => new.partitions.unwrap_or(BROKER_DEFAULT),
        };
        let factor = new.replication_factor.map_or(BROKER_DEFAULT, i32::from);
        let mut complaint = Complaint::new();
        // SAFETY: the name is a C string, the buffer has the size given, and the new topic is ours.
        let raw = unsafe {
            let raw = rd::rd_kafka_NewTopic_new(name.as_ptr(), partitions, factor, complaint.buffer(), Complaint::SIZE);
            Owned::new(raw, rd::rd_kafka_NewTopic_destroy)
        }
        .ok_or_else(|| complaint.fault())?;
        if let Some(replicas) = &new.replicas {
            // SAFETY: the setter is this type's, and the topic was made with room for these partitions.
            unsafe { assign(&raw, replicas, rd::rd_kafka_NewTopic_set_replica_assignment) }?;
        }
        for (key, value) in &new.configs {
            let (key, value) = (c_name("config name", key)?, c_text(&format!("value of {key}"), value)?);
            // SAFETY: the topic is live, and both are C strings.
            complaint.check(unsafe { rd::rd_kafka_NewTopic_set_config(raw.get(), key.as_ptr(), value.as_ptr()) })?;
        }
        Ok(Self(raw))
    }
}

impl Alteration {
    /// A key that is both set and reset is set.
    pub fn new(topic: &str, set: &Configs, reset: &[String]) -> Result<Self, Fault> {
        let alteration = Self(topic_resource(&c_name("topic name", topic)?)?);
        for (key, value) in set {
            alteration.add(&c_name("config name", key)?, Some(&c_text(&format!("value of {key}"), value)?))?;
        }
        for key in reset.iter().filter(|key| !set.contains_key(*key)).collect::<BTreeSet<_>>() {
            alteration.add(&c_name("config name", key)?, None)?;
        }
        Ok(alteration)
    }

    fn add(&self, key: &CStr, value: Option<&CStr>) -> Result<(), Fault> {
        let (operation, value) = match value {
            Some(value) => (rd::rd_kafka_AlterConfigOpType_t::RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET, value.as_ptr()),
            None => (rd::rd_kafka_AlterConfigOpType_t::RD_KAFKA_ALTER_CONFIG_OP_TYPE_DELETE, ptr::null()),
        };
        // SAFETY: the resource is live, a deletion may have a null value, and the error, if any, is ours.
        unsafe {
            let error =
                rd::rd_kafka_ConfigResource_add_incremental_config(self.0.get(), key.as_ptr(), operation, value);
            Owned::new(error, rd::rd_kafka_error_destroy).map_or(Ok(()), |error| error_verdict(error.get()))
        }
    }
}

impl Growth {
    pub fn new(topic: &str, total: i32, replicas: Option<&[Vec<BrokerId>]>) -> Result<Self, Fault> {
        let name = c_name("topic name", topic)?;
        let total = usize::try_from(total).unwrap_or(0);
        let mut complaint = Complaint::new();
        // SAFETY: the name is a C string, the buffer has the size given, and the new object is ours.
        let raw = unsafe {
            let raw = rd::rd_kafka_NewPartitions_new(name.as_ptr(), total, complaint.buffer(), Complaint::SIZE);
            Owned::new(raw, rd::rd_kafka_NewPartitions_destroy)
        }
        .ok_or_else(|| complaint.fault())?;
        if let Some(replicas) = replicas {
            if replicas.len() > total {
                return Err(Fault::invalid(format!("the replica assignment has more than {total} partitions")));
            }
            // SAFETY: the setter is this type's, and there is room for `total` partitions.
            unsafe { assign(&raw, replicas, rd::rd_kafka_NewPartitions_set_replica_assignment) }?;
        }
        Ok(Self(raw))
    }
}

impl Deletion {
    pub fn new(topic: &str) -> Result<Self, Fault> {
        let name = c_name("topic name", topic)?;
        // SAFETY: the name is a C string, and the new object is ours.
        let raw = unsafe { Owned::new(rd::rd_kafka_DeleteTopic_new(name.as_ptr()), rd::rd_kafka_DeleteTopic_destroy) };
        raw.map(Self).ok_or_else(|| Fault::invalid("the topic name was refused"))
    }
}

impl Item for Creation {
    fn submit(items: &[&Self], target: &Target) {
        // SAFETY: an admin call on a list.
        unsafe { target.submit(rd::rd_kafka_CreateTopics, items.iter().map(|item| &item.0)) }
    }

    fn verdicts<'a>(event: &'a Event) -> Verdicts<'a, ()> {
        // SAFETY: the two getters belong together.
        unsafe {
            topic_verdicts(event, rd::rd_kafka_event_CreateTopics_result, rd::rd_kafka_CreateTopics_result_topics)
        }
    }
}

impl Item for Alteration {
    fn submit(items: &[&Self], target: &Target) {
        // SAFETY: an admin call on a list.
        unsafe { target.submit(rd::rd_kafka_IncrementalAlterConfigs, items.iter().map(|item| &item.0)) }
    }

    fn verdicts<'a>(event: &'a Event) -> Verdicts<'a, ()> {
        // SAFETY: the result is null for another kind of event, and all that is read lives as long as the event.
        unsafe {
            let result = rd::rd_kafka_event_IncrementalAlterConfigs_result(event.raw.get());
            let resources = list(result, rd::rd_kafka_IncrementalAlterConfigs_result_resources);
            let read = |resource| {
                let code = unlisted::rd_kafka_ConfigResource_error(resource);
                let message = rd::rd_kafka_ConfigResource_error_string(resource);
                (text(rd::rd_kafka_ConfigResource_name(resource)), verdict(code, message))
            };
            resources.into_iter().map(read).collect()
        }
    }
}

impl Item for Growth {
    fn submit(items: &[&Self], target: &Target) {
        // SAFETY: an admin call on a list.
        unsafe { target.submit(rd::rd_kafka_CreatePartitions, items.iter().map(|item| &item.0)) }
    }

    fn verdicts<'a>(event: &'a Event) -> Verdicts<'a, ()> {
        // SAFETY: the two getters belong together.
        unsafe {
            topic_verdicts(
                event,
                rd::rd_kafka_event_CreatePartitions_result,
                rd::rd_kafka_CreatePartitions_result_topics,
            )
        }
    }
}

impl Item for Deletion {
    fn submit(items: &[&Self], target: &Target) {
        // SAFETY: an admin call on a list.
        unsafe { target.submit(rd::rd_kafka_DeleteTopics, items.iter().map(|item| &item.0)) }
    }

    fn verdicts<'a>(event: &'a Event) -> Verdicts<'a, ()> {
        // SAFETY: the two getters belong together.
        unsafe {
            topic_verdicts(event, rd::rd_kafka_event_DeleteTopics_result, rd::rd_kafka_DeleteTopics_result_topics)
        }
    }
}

/// # Safety
/// `setter` is the `set_replica_assignment` of `T`, and `raw` has room for all of `replicas`.
unsafe fn assign<T>(
    raw: &Owned<T>,
    replicas: &[Vec<BrokerId>],
    setter: unsafe extern "C" fn(*mut T, i32, *mut i32, usize, *mut c_char, usize) -> RDKafkaRespErr,
) -> Result<(), Fault> {
    let mut complaint = Complaint::new();
    for (index, brokers) in (0..).zip(replicas) {
        if brokers.is_empty() {
            return Err(Fault::invalid("the replica assignment leaves a partition without replicas"));
        }
        // SAFETY: the caller's promise. The setter only reads the broker ids.
        let code = unsafe {
            setter(raw.get(), index, brokers.as_ptr().cast_mut(), brokers.len(), complaint.buffer(), Complaint::SIZE)
        };
        complaint.check(code)?;
    }
    Ok(())
}

/// # Safety
/// `result` gives the event's result or null, and `topics` lists the topics of such a result.
unsafe fn topic_verdicts<'a>(
    event: &'a Event,
    result: unsafe extern "C" fn(*mut rd::rd_kafka_event_t) -> *const rd::rd_kafka_event_t,
    topics: unsafe extern "C" fn(*const rd::rd_kafka_event_t, *mut usize) -> *mut *const rd::rd_kafka_topic_result_t,
) -> Verdicts<'a, ()> {
    // SAFETY: the caller's promise, and all that is read lives as long as the event.
    unsafe {
        let read = |topic| {
            let code = unlisted::rd_kafka_topic_result_error(topic);
            let message = rd::rd_kafka_topic_result_error_string(topic);
            (text(rd::rd_kafka_topic_result_name(topic)), verdict(code, message))
        };
        list(result(event.raw.get()), topics).into_iter().map(read).collect()
    }
}
