//! All that is known of one group at the cursor, indexed for drawing.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::diagnose::{Diagnosis, Health};
use crate::history::GroupView;
use crate::model::Name;

pub struct Group {
    pub view: GroupView,
    pub diagnosis: Arc<Diagnosis>,
    pub notes: Vec<String>,
    /// By member id: the worst finding that names the member, or one of its partitions.
    pub member_blame: FxHashMap<Name, Health>,
    /// For each of the view's partitions, the worst finding that names it.
    pub partition_blame: Vec<Option<Health>>,
    /// For each of the view's partitions, the place of its topic among the group's.
    pub topic_numbers: Vec<usize>,
}

impl Group {
    pub fn new(view: GroupView, diagnosis: Arc<Diagnosis>, notes: Vec<String>) -> Self {
        let mut member_blame = FxHashMap::default();
        let mut partition_blame = vec![None; view.partitions.len()];
        for finding in &diagnosis.findings {
            let health = Health::from(finding.severity);
            let mut blame = |member: &Name| {
                let known = member_blame.entry(member.clone()).or_insert(health);
                *known = health.max(*known);
            };
            finding.members.iter().for_each(&mut blame);
            for id in &finding.partitions {
                let wanted = (&id.topic, id.partition);
                if let Ok(index) =
                    (view.partitions).binary_search_by(|p| (&p.topic, p.partition).cmp(&wanted))
                {
                    partition_blame[index] = partition_blame[index].max(Some(health));
                    view.partitions[index]
                        .owner
                        .into_iter()
                        .for_each(|owner| blame(&view.members[owner].id));
                }
            }
        }
        let numbered = view.by_topic().enumerate();
        let topic_numbers =
            numbered.flat_map(|(number, topic)| std::iter::repeat_n(number, topic.len())).collect();
        Self { view, diagnosis, notes, member_blame, partition_blame, topic_numbers }
    }
}
