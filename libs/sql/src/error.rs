//! What is wrong with a piece of SQL, where, and what to do about it.

/// A range of bytes in SQL text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end.max(self.start) }
    }

    /// The line and column, both counted from 1, where this span starts in `sql`.
    pub fn line_column(self, sql: &str) -> (usize, usize) {
        let before = sql.char_indices().take_while(|(at, _)| *at < self.start);
        before.fold((1, 1), |(line, column), (_, c)| match c {
            '\n' => (line + 1, 1),
            _ => (line, column + 1),
        })
    }
}

/// The class of an [`Error`], for callers that act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not SQL.
    Syntax,
    /// The SQL is past a stated limit.
    Limit,
    /// The SQL uses something that Noctua does not do.
    Unsupported,
    /// A name means nothing here.
    UnknownName,
    /// A name or a query could mean several things.
    Ambiguous,
    /// The parts are known, but do not fit together.
    Invalid,
    /// The caller's policies do not allow it.
    Forbidden,
}

/// Why SQL was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The class of the fault.
    pub kind: ErrorKind,
    /// The cause.
    pub message: String,
    /// The place, if the fault has one.
    pub span: Option<Span>,
    /// The fix, if one is known.
    pub help: Option<String>,
}

impl Error {
    /// An error with no place or fix yet.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), span: None, help: None }
    }

    /// Parts that do not fit together.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// Refuses `feature` by name.
    pub fn unsupported(feature: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{feature} is not supported"))
    }

    /// Says that there is no such `noun`, and suggests the nearest of those there are.
    pub fn unknown<'a>(noun: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let error = Self::new(ErrorKind::UnknownName, format!("unknown {noun} `{name}`"));
        Self { help: crate::did_you_mean(name, known), ..error }
    }

    /// Sets the place. An empty span, which a generated node has, is no place.
    #[must_use]
    pub fn at(self, span: Span) -> Self {
        Self { span: (span != Span::default()).then_some(span), ..self }
    }

    /// Sets the fix.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Sets the fix unless there is one.
    #[must_use]
    pub fn or_help(self, help: impl Into<String>) -> Self {
        if self.help.is_some() { self } else { self.help(help) }
    }
}
