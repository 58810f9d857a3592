//! Reads a file into a tree whose nodes know their place, so that one pass can find every fault.

use std::{borrow::Cow, collections::HashMap, rc::Rc, sync::Arc};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span, StrInput};

use crate::{Fault, ModelFile, Place};

/// Several times deeper than the format goes.
const MAX_DEPTH: usize = 32;

/// A value in a file.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it holds.
    pub value: Value,
    /// Where it starts.
    pub place: Place,
    /// Whether it is a scalar in quotes or a block, which its writer means as text.
    pub quoted: bool,
}

/// An alias shares its anchor's children, so no file can expand into more than it holds.
#[derive(Clone, Debug)]
pub enum Value {
    /// Nothing, `~` or `null`.
    Null,
    /// Any scalar, as written: `no` is not a boolean, and `1.10` keeps its zero.
    Text(Rc<str>),
    /// A sequence.
    List(Rc<[Node]>),
    /// Keys and their values, in order, repeats included.
    Map(Rc<[(Node, Node)]>),
}

/// The documents of `file`.
pub fn parse(file: &ModelFile) -> Result<Vec<Node>, Fault> {
    let path: Arc<str> = file.path.as_str().into();
    let text = decode(&file.content).map_err(|line| {
        let help = "save the file as UTF-8".to_owned();
        Place { file: path.clone(), line, column: 1 }.fault("this is not UTF-8 text", Some(help))
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let events = Parser::new_from_str(text);
    let mut builder = Builder { path, text, events, anchors: HashMap::new() };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::DocumentStart(_), _) => documents.extend(builder.node(0)?),
            _ => {}
        }
    }
}

/// UTF-8, or the UTF-16 that Windows tools write. Fails with the line of the first bad byte.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map(Cow::Owned).map_err(|_| 1)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => {
            let valid = str::from_utf8(bytes).map_or_else(|e| e.valid_up_to(), str::len);
            // YAML's scanner takes a NUL for the end, and would lose the rest without a word.
            let good = bytes[..valid].iter().take_while(|&&byte| byte != 0).count();
            let text = String::from_utf8_lossy(&bytes[..good]);
            if good == bytes.len() { Ok(text) } else { Err(1 + text.matches('\n').count()) }
        }
    }
}

struct Builder<'a> {
    path: Arc<str>,
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
}

impl<'a> Builder<'a> {
    fn place(&self, marker: &Marker) -> Place {
        Place { file: self.path.clone(), line: marker.line().max(1), column: marker.col() + 1 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), Fault> {
        let next = self.events.next().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        next.map_err(|error| self.malformed(&error))
    }

    /// The next node, or none at the end of the list or map that is being read.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let (event, span) = self.next()?;
        let place = self.place(&span.start);
        if depth > MAX_DEPTH {
            return Err(place.fault(format!("YAML nests deeper than {MAX_DEPTH} levels"), None));
        }
        let quoted = matches!(event, Event::Scalar(_, style, ..) if style != ScalarStyle::Plain);
        let (anchor, value) = match event {
            Event::Scalar(.., Some(tag)) if !tag.is_yaml_core_schema() => {
                let help = "put the value in quotes, as YAML reads a leading ! as a tag";
                return Err(place.fault(format!("unknown YAML tag {tag}"), Some(help.into())));
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, _)
                if matches!(&*text, "" | "~" | "null" | "Null" | "NULL") =>
            {
                (anchor, Value::Null)
            }
            Event::Scalar(text, _, anchor, _) => (anchor, Value::Text(text.into())),
            Event::SequenceStart(anchor, _) => (anchor, Value::List(self.children(depth)?.into())),
            Event::MappingStart(anchor, _) => {
                let mut children = self.children(depth)?.into_iter();
                let pairs = std::iter::from_fn(|| children.next().zip(children.next()));
                (anchor, Value::Map(merged(pairs.collect()).into()))
            }
            Event::Alias(anchor) => match self.anchors.get(&anchor) {
                Some(value) => (0, value.clone()),
                None => return Err(place.fault("an alias stands inside its own anchor", None)),
            },
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(Some(Node { value, place, quoted }))
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>, Fault> {
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }

    fn malformed(&self, error: &ScanError) -> Fault {
        let place = self.place(error.marker());
        let lines = || self.text.lines().take(place.line);
        // The scanner may blame the value before a badly indented line.
        let near = || self.text.lines().skip(place.line - 1).take(2);
        let first =
            lines().map(str::trim).find(|l| !l.is_empty() && !l.starts_with(['#', '-', '%']));
        let indented_with =
            |c: char| near().any(|line| line.trim_start_matches(' ').starts_with(c));
        let help = match first {
            _ if indented_with('\t') || indented_with('\u{a0}') => {
                "indent with plain spaces".into()
            }
            _ if let Some(at) = lines().position(|line| line.contains(":\u{a0}")) => {
                format!("line {} has a no-break space after its colon: type a plain one", at + 1)
            }
            Some(title) if !title.contains(':') => {
                format!("if `{title}` is a title, start its line with # to make it a comment")
            }
            _ => "check the indentation, and put double quotes round a value that holds `: ` \
                  or starts with a symbol such as @ or *"
                .to_owned(),
        };
        place.fault(format!("this is not YAML: {}", error.info()), Some(help))
    }
}

/// Applies `<<: *anchor`, which brings in the anchor's keys that the map does not set itself.
fn merged(pairs: Vec<(Node, Node)>) -> Vec<(Node, Node)> {
    let is_merge = |(key, value): &(Node, Node)| {
        key.text() == Some("<<") && matches!(value.value, Value::Map(_))
    };
    let (merges, mut own): (Vec<_>, Vec<_>) = pairs.into_iter().partition(is_merge);
    for (_, merge) in merges {
        let Value::Map(inherited) = merge.value else { continue };
        for pair in inherited.iter() {
            if own.iter().all(|(key, _)| key.text() != pair.0.text()) {
                own.push(pair.clone());
            }
        }
    }
    own
}

impl Node {
    /// The text, if this is a scalar.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }
}
