use std::hash::{Hash, Hasher};

use crate::Span;

/// A name. One written without quotes is held in lower case, and matches any letter case.
#[derive(Clone, Debug, Eq)]
pub struct Ident {
    pub text: String,
    pub quoted: bool,
    pub span: Span,
}

impl Ident {
    /// A name spelt exactly as `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), quoted: true, span: Span::default() }
    }

    /// The candidates that this name means: those spelt the same, or else, if it is unquoted,
    /// those that differ only in letter case.
    pub fn find_in<'a, T>(
        &self,
        candidates: impl Iterator<Item = &'a T> + Clone,
        name: impl Fn(&T) -> &str,
    ) -> Vec<&'a T> {
        let exact: Vec<_> = candidates.clone().filter(|c| name(c) == self.text).collect();
        if self.quoted || !exact.is_empty() {
            return exact;
        }
        let folded = |text: &str| text.chars().flat_map(char::to_lowercase).eq(self.text.chars());
        candidates.filter(|c| folded(name(c))).collect()
    }
}

impl PartialEq for Ident {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Hash for Ident {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}
