//! What the user typed after `/`.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    typed: String,
    words: Vec<String>,
}

impl Filter {
    pub fn new(typed: &str) -> Self {
        Self {
            typed: typed.into(),
            words: typed.split_whitespace().map(str::to_lowercase).collect(),
        }
    }

    pub fn typed(&self) -> &str {
        &self.typed
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Whether each word is somewhere in a row's text, in any case.
    pub fn admits(&self, text: impl FnOnce() -> String) -> bool {
        self.is_empty() || {
            let text = text().to_lowercase();
            self.words.iter().all(|word| text.contains(word))
        }
    }
}
