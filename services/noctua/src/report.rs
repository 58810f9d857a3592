//! One error as the user sees it: what is wrong, where, and what to do.

use std::ops::Range;
use std::{env, fmt, iter};

use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError,
    MietteSpanContents, SourceCode, SourceSpan, SpanContents,
};
use noctua_model::{Fault, ModelFile};

use crate::terminal::{printable, printable_lines};

/// The characters kept before a marked place, of it, and after it. A line can be a megabyte long.
const CONTEXT_CHARS: usize = 60;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Report {
    message: String,
    help: Option<String>,
    excerpt: Option<Excerpt>,
}

impl Report {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { message: printable_lines(&message.to_string()), help: None, excerpt: None }
    }

    pub(crate) fn help(self, help: Option<impl AsRef<str>>) -> Self {
        Self { help: help.map(|help| printable_lines(help.as_ref())), ..self }
    }

    pub(crate) fn excerpt(self, excerpt: Option<Excerpt>) -> Self {
        Self { excerpt, ..self }
    }

    /// A fault of the model, shown in its line if the file's `text` is at hand.
    pub(crate) fn fault(fault: &Fault, text: Option<&str>) -> Self {
        let Fault { file, line, column, message, help } = fault;
        let excerpt = text.and_then(|text| Excerpt::word(file, text, *line, *column));
        match excerpt {
            Some(_) => Self::new(message),
            None => Self::new(format!("{file}:{line}:{column}: {message}")),
        }
        .help(help.as_ref())
        .excerpt(excerpt)
    }

    /// A fault, shown in its line if it is in one of `files`.
    pub(crate) fn fault_in(fault: &Fault, files: &[ModelFile]) -> Self {
        let file = files.iter().find(|file| file.path == fault.file);
        Self::fault(fault, file.and_then(|file| str::from_utf8(&file.content).ok()))
    }

    /// Lines are never wrapped, so that a message can be searched for.
    pub(crate) fn render(&self, terminal: bool) -> String {
        let colour = terminal && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut theme =
            if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        theme.characters.error = "error:".to_owned();
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        let mut text = String::new();
        handler.render_report(&mut text, self).expect("an excerpt holds its own mark");
        text.trim().to_owned()
    }
}

impl Diagnostic for Report {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.excerpt.as_ref()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(iter::once(LabeledSpan::underline(self.excerpt.as_ref()?.mark.clone()))))
    }
}

/// The part of one line around a place, which remembers where in the whole text it was.
#[derive(Debug)]
pub(crate) struct Excerpt {
    name: String,
    text: String,
    mark: Range<usize>,
    /// From 0, as is `column`.
    line: usize,
    column: usize,
}

impl Excerpt {
    /// None if `span` is no range of `source`.
    pub(crate) fn new(name: &str, source: &str, span: Range<usize>) -> Option<Self> {
        let (head, marked) = (source.get(..span.start)?, source.get(span.clone())?);
        let before = head.rsplit('\n').next()?;
        let rest = source[span.start..].lines().next().unwrap_or_default();
        let (marked, after) = rest.split_at(marked.len().min(rest.len()));

        let shown = |text: &str| printable(&text.replace('\t', " "));
        let mut text = shown(&last_chars(before));
        let start = text.len();
        text += &shown(&first_chars(marked));
        if text.len() == start {
            // Where something is missing there is nothing to underline but a gap.
            text.push(' ');
        }
        let mark = start..text.len();
        text += &shown(&first_chars(after));
        let (line, column) = (head.matches('\n').count(), before.chars().count());
        Some(Self { name: printable(name), text, mark, line, column })
    }

    /// Marks the word that starts at a line and column, both from 1.
    fn word(name: &str, source: &str, line: usize, column: usize) -> Option<Self> {
        let source = source.trim_start_matches('\u{feff}');
        let mut lines = source.split_inclusive('\n');
        let above: usize = lines.by_ref().take(line.checked_sub(1)?).map(str::len).sum();
        let (indent, first) = lines.next()?.char_indices().nth(column.checked_sub(1)?)?;
        let start = above + indent;
        let rest = &source[start..];
        let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        Self::new(name, source, start..start + length.max(first.len_utf8()))
    }
}

fn first_chars(text: &str) -> String {
    match text.char_indices().nth(CONTEXT_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn last_chars(text: &str) -> String {
    match text.char_indices().nth_back(CONTEXT_CHARS) {
        Some((at, cut)) => format!("…{}", &text[at + cut.len_utf8()..]),
        None => text.to_owned(),
    }
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (name, data) = (self.name.clone(), self.text.as_bytes());
        let all = (0..data.len()).into();
        Ok(Box::new(MietteSpanContents::new_named(name, data, all, self.line, self.column, 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(sql: &str, span: Range<usize>) -> String {
        let report = Report::new("wrong").help(Some("mend it"));
        report.excerpt(Excerpt::new("query", sql, span)).render(false)
    }

    #[test]
    fn points_at_the_place() {
        let expected = "error: wrong
   ╭─[query:2:6]
 2 │  'é',bad, 3
   ·      ───
   ╰────
  help: mend it";
        assert_eq!(render("SELECT\r\n\t'é',bad, 3\r\nFROM t", 14..17), expected);
    }

    #[test]
    fn stays_short_in_a_huge_line() {
        let sql = format!("{0}bad{0}", "é, ".repeat(100_000));
        for span in [400_000..400_003, 400_000..sql.len()] {
            let text = render(&sql, span);
            assert!(text.contains("[query:1:300001]") && text.contains(", badé"), "{text}");
            assert!(text.chars().count() < 500, "{text}");
        }
    }

    #[test]
    fn any_span_renders_and_drives_no_terminal() {
        let sql = "é\r\n\n\x1b[2J\t語\r";
        for (start, end) in (0..16).flat_map(|start| (0..16).map(move |end| (start, end))) {
            let text = render(sql, start..end);
            assert!(text.contains("wrong") && !text.contains(['\x1b', '\r']), "{text}");
        }
    }

    #[test]
    fn a_fault_names_its_place_with_or_without_the_file() {
        let (file, message) = ("model/a.yaml".to_owned(), "unknown key".to_owned());
        let fault = Fault { file, line: 2, column: 5, message, help: None };
        let shown =
            Report::fault(&fault, Some("\u{feff}metrics:\r\n  - nmae: a\r\n")).render(false);
        assert!(shown.contains("[model/a.yaml:2:5]\n 2 │   - nmae: a\n   ·     ────\n"), "{shown}");
        let bare = Report::fault(&fault, None).render(false);
        assert_eq!(bare, "error: model/a.yaml:2:5: unknown key");
    }
}
