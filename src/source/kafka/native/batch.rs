//! The one call that describes many groups in a request, and shows members' subscriptions.
//!
//! It blocks, asks every broker, and says nothing of one that fails. So it is only a fast path.

use std::borrow::Cow;
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as sys;

use super::client::millis;
use super::{Client, Code, c_string, code, items, text};
use crate::model::{BrokerId, Name};

pub struct Batch(*const sys::rd_kafka_group_list);

pub struct BatchGroup<'a> {
    pub id: Cow<'a, str>,
    pub broker: BrokerId,
    /// `Dead` for every kind of group but the classic one.
    pub state: Cow<'a, str>,
    pub protocol_type: Cow<'a, str>,
    pub assignor: Cow<'a, str>,
    pub members: Vec<BatchMember<'a>>,
}

#[derive(Hash)]
pub struct BatchMember<'a> {
    pub id: Cow<'a, str>,
    pub client_id: Cow<'a, str>,
    pub host: Cow<'a, str>,
    pub subscription: &'a [u8],
    pub assignment: &'a [u8],
}

impl Client {
    /// Every group, or the one named, as far as brokers answer in time.
    pub fn describe_batch(&self, only: Option<&Name>, timeout: Duration) -> Result<Batch, Code> {
        let only = only.map(|id| c_string(id.raw()));
        let only = only.as_ref().map_or(ptr::null(), |id| id.as_ptr());
        let mut list = ptr::null();
        // SAFETY: the handle and the name outlive the call.
        let code =
            unsafe { code::rd_kafka_list_groups(self.pointer(), only, &mut list, millis(timeout)) };
        match code.check() {
            // These two hand us a list to free.
            Ok(()) | Err(Code::PARTIAL) if !list.is_null() => Ok(Batch(list)),
            _ => Err(code),
        }
    }
}

impl Batch {
    /// The groups that were described without an error.
    pub fn groups(&self) -> impl Iterator<Item = BatchGroup<'_>> {
        // SAFETY: the list lives as long as `self`.
        let (first, count) = unsafe { ((*self.0).groups, (*self.0).group_cnt) };
        // SAFETY: the index is within the list, and each group owns its strings and members.
        (0..count.max(0) as usize).filter_map(move |index| unsafe {
            let group = first.add(index);
            Code::of_field(&raw const (*group).err).ok()?;
            let members = items((*group).members, (*group).member_cnt).iter();
            let members = members.map(|member| BatchMember {
                id: text(member.member_id),
                client_id: text(member.client_id),
                host: text(member.client_host),
                subscription: items(member.member_metadata.cast(), member.member_metadata_size),
                assignment: items(member.member_assignment.cast(), member.member_assignment_size),
            });
            Some(BatchGroup {
                id: text((*group).group),
                broker: (*group).broker.id,
                state: text((*group).state),
                protocol_type: text((*group).protocol_type),
                assignor: text((*group).protocol),
                members: members.collect(),
            })
        })
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: the list is ours, and nothing borrowed from it outlives `self`.
        unsafe { sys::rd_kafka_group_list_destroy(self.0) }
    }
}
