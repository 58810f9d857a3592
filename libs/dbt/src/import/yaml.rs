//! Writes YAML as a person would: keys in order, and quotes only where they are needed.

use std::fmt::Write;

#[derive(Clone, PartialEq)]
pub(super) enum Node {
    Text(String),
    Names(Vec<String>),
    Map(Map),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Map(Vec<(String, Node)>);

impl Map {
    /// Adds a key, unless its value is an empty list or map.
    pub(super) fn with(mut self, key: &str, value: Node) -> Self {
        let is_empty = match &value {
            Node::Text(_) => false,
            Node::Names(names) => names.is_empty(),
            Node::Map(map) => map.0.is_empty(),
        };
        self.0.extend((!is_empty).then(|| (key.to_owned(), value)));
        self
    }

    pub(super) fn text(self, key: &str, value: impl ToString) -> Self {
        self.with(key, Node::Text(value.to_string()))
    }

    pub(super) fn maybe(self, key: &str, value: Option<impl ToString>) -> Self {
        value.into_iter().fold(self, |map, value| map.text(key, value))
    }

    pub(super) fn map(self, key: &str, value: Self) -> Self {
        self.with(key, Node::Map(value))
    }

    /// Adds the keys of `more`.
    pub(super) fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// The short form of a dimension or a role: its one value, if it has no other key.
    pub(super) fn shortened(mut self) -> Node {
        if self.0.len() == 1 { self.0.remove(0).1 } else { Node::Map(self) }
    }

    /// Writes this as an item of a top-level list.
    pub(super) fn write_item(&self, out: &mut String) {
        let start = out.len();
        self.write(4, out);
        out.replace_range(start..start + 4, "  - ");
    }

    fn write(&self, indent: usize, out: &mut String) {
        for (key, value) in &self.0 {
            let _ = write!(out, "{:indent$}{}:", "", scalar(key));
            let _ = match value {
                Node::Text(text) if is_block(text) => {
                    let line =
                        |line| format!("\n{:indent$}  {line}", "").trim_end_matches(' ').to_owned();
                    writeln!(out, " |-{}", text.lines().map(line).collect::<String>())
                }
                Node::Text(text) => writeln!(out, " {}", scalar(text)),
                Node::Names(names) if names.len() == 1 => writeln!(out, " {}", scalar(&names[0])),
                Node::Names(names) => writeln!(out, " [{}]", names.join(", ")),
                Node::Map(map) => {
                    out.push('\n');
                    map.write(indent + 2, out);
                    Ok(())
                }
            };
        }
    }
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn is_block(text: &str) -> bool {
    text.contains('\n')
        && text.trim() == text
        && !text.contains(" \n")
        && !text.contains(|c| c != '\n' && needs_escape(c))
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '('))
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
        && !text.eq_ignore_ascii_case("null");
    if is_plain {
        return text.to_owned();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        c if needs_escape(c) => format!("\\u{:04x}", u32::from(c)),
        c => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
