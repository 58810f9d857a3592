//! Enough of PostgreSQL's lexical rules to part statements and tell what each is.
//!
//! It never fails: what is wrong with a query is for the parser that gets it to say.

/// What a token is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    QuotedName,
    Text,
    Number,
    Parameter,
    Symbol,
}

/// A token, as it was written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    /// Its first byte in the message.
    pub(super) start: usize,
}

impl Token<'_> {
    pub(super) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is this keyword, symbol or number.
    pub(super) fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub(super) fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    /// Whether it is this lower-case name, quoted or not.
    pub(super) fn names(&self, name: &str) -> bool {
        self.is(name) || self.kind == Kind::QuotedName && self.text.trim_matches('"') == name
    }

    /// What a name or a text stands for.
    pub(super) fn value(&self) -> String {
        let inside = |quote: &str| {
            let (_, rest) = self.text.split_once(quote)?;
            Some(rest.strip_suffix(quote)?.replace(&quote.repeat(2), quote))
        };
        match self.kind {
            Kind::QuotedName => inside("\""),
            Kind::Text if !self.text.starts_with('$') => inside("'"),
            Kind::Text => self
                .text
                .splitn(3, '$')
                .last()
                .and_then(|rest| Some(rest.rsplitn(3, '$').last()?.into())),
            _ => Some(self.text.to_lowercase()),
        }
        .unwrap_or_else(|| self.text.to_owned())
    }
}

pub(super) fn tokens(sql: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    while start < sql.len() {
        let (kind, length) = next(&sql[start..]);
        tokens.extend(kind.map(|kind| Token { kind, text: &sql[start..start + length], start }));
        start += length;
    }
    tokens
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The kind and length of what comes first. Space and comments have no kind.
fn next(sql: &str) -> (Option<Kind>, usize) {
    let bytes = sql.as_bytes();
    let run = |from: usize, is_part: fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| is_part(**byte)).count()
    };
    let (kind, length) = match bytes {
        [first, ..] if first.is_ascii_whitespace() => return (None, 1),
        [b'-', b'-', ..] => return (None, run(2, |byte| byte != b'\n' && byte != b'\r')),
        [b'/', b'*', ..] => match comment(bytes) {
            Some(length) => return (None, length),
            None => (Kind::Symbol, bytes.len()),
        },
        [b'\'', ..] => (Kind::Text, quoted(bytes, false)),
        [b'e' | b'E', b'\'', ..] => (Kind::Text, 1 + quoted(&bytes[1..], true)),
        [b'"', ..] => (Kind::QuotedName, quoted(bytes, false)),
        [b'$', b'0'..=b'9', ..] => (Kind::Parameter, run(1, |byte| byte.is_ascii_digit())),
        [b'$', ..] if bytes.get(run(1, is_letter)) == Some(&b'$') => {
            let (tag, rest) = sql.split_at(run(1, is_letter) + 1);
            (Kind::Text, rest.find(tag).map_or(sql.len(), |at| at + 2 * tag.len()))
        }
        [b'0'..=b'9', ..] => (Kind::Number, run(1, |byte| byte.is_ascii_digit() || byte == b'.')),
        [first, ..] if is_letter(*first) => {
            (Kind::Word, run(1, |byte| is_letter(byte) || byte == b'$'))
        }
        [b':', b':', ..] | [b'<', b'>', ..] | [b'!', b'=', ..] => (Kind::Symbol, 2),
        _ => (Kind::Symbol, 1),
    };
    (Some(kind), length)
}

fn quoted(bytes: &[u8], has_escapes: bool) -> usize {
    let (quote, mut at) = (bytes[0], 1);
    while let Some(&byte) = bytes.get(at) {
        if byte == b'\\' && has_escapes || byte == quote && bytes.get(at + 1) == Some(&quote) {
            at += 1;
        } else if byte == quote {
            return at + 1;
        }
        at += 1;
    }
    bytes.len()
}

/// Comments nest.
fn comment(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (1_usize, 2);
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

/// The tokens that are still to be read.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub(super) &'a [Token<'a>]);

impl<'a> Cursor<'a> {
    /// Takes these words, if they all come next.
    pub(super) fn eat(&mut self, words: &str) -> bool {
        let mut rest = *self;
        let found = words.split(' ').all(|word| rest.take_if(|token| token.is(word)).is_some());
        if found {
            *self = rest;
        }
        found
    }

    pub(super) fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|words| self.eat(words))
    }

    pub(super) fn take_if(&mut self, is_wanted: impl Fn(&Token) -> bool) -> Option<Token<'a>> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| is_wanted(first))?;
        self.0 = rest;
        Some(*first)
    }

    pub(super) fn name(&mut self) -> Option<String> {
        Some(self.take_if(|token| matches!(token.kind, Kind::Word | Kind::QuotedName))?.value())
    }
}
