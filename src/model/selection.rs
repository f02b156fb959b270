//! Which groups the user asked for.

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};

use super::{GroupSample, Name};

/// The `--group` and `--topic` patterns. The default chooses everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    groups: Vec<Pattern>,
    topics: Vec<Pattern>,
}

#[derive(Clone, Debug)]
struct Pattern {
    text: Name,
    glob: GlobMatcher,
}

impl Pattern {
    fn new(text: &str) -> Result<Self> {
        let glob = GlobBuilder::new(text).allow_unclosed_class(true).build();
        let text = Name::from(text);
        let glob = glob.map_err(|error| anyhow::anyhow!("{}", error.kind()));
        let glob = glob.with_context(|| format!("`{text}` is not a valid pattern"))?;
        let glob = glob.compile_matcher();
        Ok(Self { text, glob })
    }

    /// A name with brackets in it is also found when typed as it is.
    fn matches(&self, name: &Name) -> bool {
        self.text == *name || self.glob.is_match(name.raw())
    }
}

impl Selection {
    pub fn new(groups: &[String], topics: &[String]) -> Result<Self> {
        let compile = |texts: &[String]| -> Result<Vec<Pattern>> {
            texts.iter().map(|text| Pattern::new(text)).collect()
        };
        Ok(Self { groups: compile(groups)?, topics: compile(topics)? })
    }

    pub fn is_everything(&self) -> bool {
        self.groups.is_empty() && self.topics.is_empty()
    }

    /// Whether the id alone lets the group be chosen.
    pub fn allows_id(&self, id: &Name) -> bool {
        self.groups.is_empty() || self.groups.iter().any(|pattern| pattern.matches(id))
    }

    /// Whether the group is chosen. It is then seen whole, with all its topics.
    pub fn chooses(&self, group: &GroupSample) -> bool {
        let wanted = |topic: &Name| self.topics.iter().any(|pattern| pattern.matches(topic));
        self.allows_id(&group.id) && (self.topics.is_empty() || group.topics().any(wanted))
    }

    /// Group patterns without wildcards: some services leave stopped groups out of their list.
    pub fn exact_groups(&self) -> impl Iterator<Item = &Name> {
        let texts = self.groups.iter().map(|pattern| &pattern.text);
        texts.filter(|text| !text.raw().contains(['*', '?', '{']))
    }

    /// The group patterns that match none of `ids`.
    pub fn unmatched_groups<'a>(&'a self, ids: &'a [Name]) -> impl Iterator<Item = &'a Name> {
        let unmatched = |pattern: &&Pattern| !ids.iter().any(|id| pattern.matches(id));
        self.groups.iter().filter(unmatched).map(|p| &p.text)
    }
}
