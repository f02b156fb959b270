//! A cluster and what happens to it, as plain data. The simulator and real clients both act it out.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Timed, span};
use crate::assign::Assignor;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// Numbered from 1.
    pub brokers: usize,
    #[serde(rename = "topic")]
    pub topics: Vec<TopicSpec>,
    #[serde(rename = "group")]
    pub groups: Vec<GroupSpec>,
    #[serde(rename = "action")]
    pub actions: Vec<Timed>,
}

impl Default for Scenario {
    fn default() -> Self {
        Self { brokers: 3, topics: Vec::new(), groups: Vec::new(), actions: Vec::new() }
    }
}

impl Scenario {
    pub fn topic(&self, name: &str) -> Option<&TopicSpec> {
        self.topics.iter().find(|topic| topic.name == name)
    }

    pub fn group(&self, name: &str) -> Option<&GroupSpec> {
        self.groups.iter().find(|group| group.name == name)
    }
}

/// A topic and its producer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TopicSpec {
    pub name: String,
    pub partitions: usize,
    /// With 1, a stopped broker leaves partitions without a leader. At most one a broker is kept.
    pub replicas: usize,
    /// Records a second into the whole topic.
    pub rate: f64,
    /// How far the rate wanders, as a fraction of it.
    pub noise: f64,
    pub hot: Option<HotKey>,
    /// How much traffic lies unread at the start, with timestamps that old.
    #[serde(with = "span")]
    pub backlog: Duration,
    /// How much traffic, already read, lies before the backlog.
    #[serde(with = "span")]
    pub history: Duration,
    /// `retention.ms`.
    #[serde(with = "span")]
    pub retention: Duration,
    /// `segment.ms`. A tenth of the retention if left out.
    #[serde(with = "span::optional")]
    pub segment: Option<Duration>,
    /// `cleanup.policy=compact`. What was written before the start has been cleaned.
    pub compacted: bool,
    /// The producer is transactional, and commits this often.
    #[serde(with = "span::optional")]
    pub transaction: Option<Duration>,
}

impl Default for TopicSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            partitions: 1,
            replicas: 3,
            rate: 0.0,
            noise: 0.05,
            hot: None,
            backlog: Duration::ZERO,
            history: Duration::ZERO,
            retention: Duration::from_secs(7 * 86_400),
            segment: None,
            compacted: false,
            transaction: None,
        }
    }
}

impl TopicSpec {
    /// The fraction of the traffic that goes to a partition.
    pub fn share(&self, partition: usize) -> f64 {
        match self.hot {
            Some(hot) if self.partitions > 1 && hot.partition == partition => hot.share,
            Some(hot) if self.partitions > 1 => (1.0 - hot.share) / (self.partitions - 1) as f64,
            _ => 1.0 / self.partitions as f64,
        }
    }

    pub fn segment(&self) -> Duration {
        self.segment.unwrap_or(self.retention / 10)
    }
}

/// One partition takes `share` of the traffic, and the others split the rest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HotKey {
    pub partition: usize,
    pub share: f64,
}

/// A consumer group. It starts settled, with a commit on every partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupSpec {
    pub name: String,
    pub topics: Vec<String>,
    /// Topics that it has commits on, at their first offset, and no longer reads.
    pub former_topics: Vec<String>,
    /// How many consumers run at the start. They are numbered from 0.
    pub members: usize,
    pub protocol: Protocol,
    /// Under the `consumer` protocol, `uniform` or `range`.
    pub assignor: Assignor,
    pub client: Client,
    /// Records a second that one consumer can handle.
    pub speed: f64,
    /// `max.poll.records`: the consumer handles this many before it polls again.
    pub batch: u64,
    /// Records taken from one partition before the next has its turn: `max.partition.fetch.bytes`.
    pub fetch: u64,
    /// How long a partition waits after it is assigned, while the consumer loads its state.
    #[serde(with = "span")]
    pub setup: Duration,
    #[serde(with = "span")]
    pub commit_interval: Duration,
    /// A sink that commits a partition only when this many of its records make a file.
    pub flush_records: Option<u64>,
    /// Whether it commits before it gives a partition up, as auto-commit does.
    pub commit_on_revoke: bool,
    /// It commits the last offset that it read, in place of the next one.
    pub off_by_one: bool,
    /// On getting a partition it goes back this many records to a stale checkpoint, and commits.
    pub rewind_on_assign: u64,
    /// A faulty eager assignor gives the first partition to a second member too.
    pub double_assign: bool,
    /// It deletes records up to its commits, as Kafka Streams does on a repartition topic.
    pub purges: bool,
    pub read_committed: bool,
    /// `auto.offset.reset`.
    pub offset_reset: OffsetReset,
    /// Each consumer's name is also its `group.instance.id`.
    pub static_members: bool,
    /// The `consumer` protocol takes the broker's 45 s in its place.
    #[serde(with = "span")]
    pub session_timeout: Duration,
    #[serde(with = "span")]
    pub max_poll_interval: Duration,
    /// `metadata.max.age.ms`: how long a classic group can take to notice new partitions.
    #[serde(with = "span")]
    pub metadata_refresh: Duration,
    #[serde(rename = "member")]
    pub overrides: Vec<MemberSpec>,
}

impl Default for GroupSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            topics: Vec::new(),
            former_topics: Vec::new(),
            members: 1,
            protocol: Protocol::Classic,
            assignor: Assignor::Range,
            client: Client::Java,
            speed: 1000.0,
            batch: 100,
            fetch: 200,
            setup: Duration::ZERO,
            commit_interval: Duration::from_secs(5),
            flush_records: None,
            commit_on_revoke: true,
            off_by_one: false,
            rewind_on_assign: 0,
            double_assign: false,
            purges: false,
            read_committed: false,
            offset_reset: OffsetReset::Earliest,
            static_members: false,
            session_timeout: Duration::from_secs(45),
            max_poll_interval: Duration::from_secs(300),
            metadata_refresh: Duration::from_secs(300),
            overrides: Vec::new(),
        }
    }
}

impl GroupSpec {
    fn override_of(&self, member: usize) -> Option<&MemberSpec> {
        self.overrides.iter().find(|own| own.number == member)
    }

    /// Its `client.id`.
    pub fn name_of(&self, member: usize) -> String {
        format!("{}-{member}", self.name)
    }

    pub fn speed_of(&self, member: usize) -> f64 {
        let own = self.override_of(member).and_then(|own| own.speed);
        own.unwrap_or(self.speed)
    }

    pub fn topics_of(&self, member: usize) -> &[String] {
        let own = self.override_of(member).and_then(|m| m.topics.as_deref());
        own.unwrap_or(&self.topics)
    }

    pub fn host_of(&self, member: usize) -> Option<&str> {
        self.override_of(member)?.host.as_deref()
    }

    /// A third of the session timeout, and at most the usual 3 s.
    pub fn heartbeat(&self) -> Duration {
        match self.protocol {
            Protocol::Consumer => Duration::from_secs(5),
            _ => (self.session_timeout / 3).min(Duration::from_secs(3)),
        }
    }
}

/// How one consumer differs from the rest of its group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MemberSpec {
    pub number: usize,
    pub speed: Option<f64>,
    pub topics: Option<Vec<String>>,
    pub host: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Classic,
    /// KIP-848.
    Consumer,
    /// Readers that call `assign()` and only commit, as Flink and Spark do. They deal the
    /// partitions among themselves in turn.
    Assign,
    /// Kafka Connect workers, which consume nothing as a group.
    Connect,
    /// Likewise.
    SchemaRegistry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    Java,
    Librdkafka,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OffsetReset {
    Earliest,
    Latest,
}
