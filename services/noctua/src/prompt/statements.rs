//! Finds the statements in what was typed.

use noctua_api::v1::Setting;

use crate::setting;

pub(super) fn is_quit(input: &str) -> bool {
    let word = input.trim().trim_end_matches(';').to_lowercase();
    matches!(word.as_str(), "quit" | "exit" | "\\q")
}

pub(super) struct Split<'a> {
    /// Those that a `;` has ended, without it or the comments before them.
    pub(super) statements: Vec<&'a str>,
    /// Whether nothing is left open.
    pub(super) complete: bool,
}

/// Splits at each `;` outside quotes and comments.
pub(super) fn split(input: &str) -> Split<'_> {
    let mut statements = Vec::new();
    let (mut at, mut start) = (0, None);
    while let Some(first) = input[at..].chars().next() {
        let rest = &input[at..];
        let closed_by = |opening: usize, closing: &str| {
            rest[opening..].find(closing).map(|end| opening + end + closing.len())
        };
        let length = match first {
            '-' if rest.starts_with("--") => closed_by(2, "\n").or(Some(rest.len())),
            '/' if rest.starts_with("/*") => closed_by(2, "*/"),
            ';' => {
                statements.extend(start.take().map(|start| input[start..at].trim_end()));
                Some(1)
            }
            '\'' | '"' => {
                start.get_or_insert(at);
                closed_by(1, &rest[..1])
            }
            _ => {
                if !first.is_whitespace() {
                    start.get_or_insert(at);
                }
                Some(first.len_utf8())
            }
        };
        match length {
            Some(length) => at += length,
            None => return Split { statements, complete: false },
        }
    }
    Split { statements, complete: start.is_none() }
}

#[derive(Debug, PartialEq)]
pub(super) enum Statement<'a> {
    Set(Setting),
    Reset(String),
    Query(&'a str),
}

impl<'a> Statement<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, String> {
        let (verb, rest) = first_word(text);
        match verb.to_uppercase().as_str() {
            "SET" => {
                let (name, tail) = first_word(rest);
                match first_word(tail) {
                    (to, value) if to.eq_ignore_ascii_case("TO") => {
                        setting::parse(&format!("{name}={value}")).map(Self::Set)
                    }
                    _ => setting::parse(rest).map(Self::Set),
                }
            }
            "RESET" => Ok(Self::Reset(rest.to_lowercase())),
            _ => Ok(Self::Query(text)),
        }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let cases: [(&str, &[&str], bool); 8] = [
            ("", &[], true),
            (" -- nothing", &[], true),
            ("SELECT 1", &[], false),
            ("SELECT 'é;''', \";\" /* ; */;; -- done", &["SELECT 'é;''', \";\" /* ; */"], true),
            ("/* it's */ a -- it's;\nb; c ;", &["a -- it's;\nb", "c"], true),
            ("a; b", &["a"], false),
            ("SELECT 'open;", &[], false),
            ("a; /*/", &["a"], false),
        ];
        for (input, statements, complete) in cases {
            let found = split(input);
            assert_eq!((&found.statements[..], found.complete), (statements, complete), "{input}");
        }
    }

    #[test]
    fn tells_settings_from_queries() {
        for text in ["SET source = 'live'", "set Source=live", "SET\nsource to 'live'"] {
            let live = Setting { name: "source".to_owned(), value: "live".to_owned() };
            assert_eq!(Statement::parse(text), Ok(Statement::Set(live)));
        }
        assert_eq!(Statement::parse("reset Source"), Ok(Statement::Reset("source".to_owned())));
        assert_eq!(Statement::parse("SELECT set"), Ok(Statement::Query("SELECT set")));
        assert!(Statement::parse("SET source").is_err());
    }
}
