//! How well a metric or a dimension answers to some words.

/// Words of a question that say nothing of what it asks for.
const FILLERS: &[&str] = &[
    "a", "an", "and", "are", "by", "did", "do", "for", "how", "in", "is", "many", "much", "of",
    "on", "or", "our", "the", "to", "was", "we", "were", "what", "which",
];

/// What someone is looking for.
pub(crate) struct Wanted {
    phrase: Vec<String>,
    words: Vec<String>,
}

impl Wanted {
    pub(crate) fn new(text: &str) -> Self {
        let phrase: Vec<_> = words(text).take(32).collect();
        let mut words = phrase.clone();
        words.retain(|word| !FILLERS.contains(&word.as_str()));
        Self { words: if words.is_empty() { phrase.clone() } else { words }, phrase }
    }

    /// Higher is better, and 0 is no match. Everything matches when nothing is wanted.
    pub(crate) fn score(&self, name: &str, synonyms: &[String], description: &str) -> u32 {
        if self.words.is_empty() {
            return 1;
        }
        let names = synonyms.iter().map(|synonym| (synonym.as_str(), 3)).chain([(name, 4)]);
        let texts: Vec<(Vec<_>, u32)> = (names.chain([(description, 1)]))
            .map(|(text, weight)| (words(text).collect(), weight))
            .collect();
        // A whole name counts for more than its words do apart, and most if it is all that is asked.
        let whole = texts.iter().map(|(text, weight)| match text.len() {
            0 => 0,
            _ if *text == self.phrase => 100 * weight,
            length if self.phrase.windows(length).any(|part| part == text) => 3 * weight,
            _ => 0,
        });
        let each = self.words.iter().filter_map(|wanted| {
            let found = texts.iter().flat_map(|(text, weight)| {
                text.iter().map(move |word| weight * likeness(wanted, word))
            });
            found.max()
        });
        whole.max().unwrap_or(0) + each.sum::<u32>()
    }
}

/// The words of a name or a sentence, in lower case and in the singular.
fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(|word| {
        let word = word.to_lowercase();
        match (word.strip_suffix("ies"), word.strip_suffix('s')) {
            (Some(stem), _) if stem.len() > 2 => format!("{stem}y"),
            (_, Some(stem)) if stem.len() > 2 && !stem.ends_with('s') => stem.to_owned(),
            _ => word,
        }
    })
}

/// 3 for the same word, 2 if one starts the other, 1 for a likely slip, and otherwise 0.
fn likeness(wanted: &str, word: &str) -> u32 {
    let (short, long) = if wanted.len() < word.len() { (wanted, word) } else { (word, wanted) };
    if short == long {
        3
    } else if short.len() >= 4 && long.starts_with(short) {
        2
    } else {
        let is_near = short.len() >= 5 && long.len() - short.len() <= 1;
        u32::from(is_near && long.len() < 64 && strsim::osa_distance(short, long) == 1)
    }
}
