//! dbt's filters: SQL with names in templates, as in `{{ Dimension('listing__country') }} = 'us'`.

use noctua_sql::{Error, ErrorKind, ast::Expr, parse_expr};

use crate::Result;

/// What one template asks for.
#[derive(Debug, Default)]
pub(crate) struct Reference {
    /// A metric's name, or a path with any grain or date part after it.
    pub(crate) name: String,
    /// For a metric that stands in a filter, the entity that it is grouped by.
    group_by: Option<String>,
    pub(crate) descending: bool,
}

/// The condition, with each name as a column. A metric is `entity_path.metric`.
pub(crate) fn condition(text: &str) -> Result<Expr> {
    let parsed = without_templates(text).and_then(|sql| parse_expr(&sql));
    // Its place is in text that the user did not write.
    parsed.map_err(|error| Error {
        message: format!("{}, in the filter `{}`", error.message, text.trim()),
        span: None,
        ..error
    })
}

/// An item of `--group-by` or `--order`: a name, or a call as templates hold.
pub(crate) fn item(text: &str) -> Result<Reference> {
    if text.contains('(') {
        return Reader { rest: text }.reference();
    }
    let name = text.trim().trim_start_matches('@').replace('.', "__").to_lowercase();
    Ok(Reference { name, ..Reference::default() })
}

fn without_templates(mut rest: &str) -> Result<String> {
    let mut sql = String::new();
    while let Some(start) = ["{{", "{#", "{%"].iter().filter_map(|open| rest.find(open)).min() {
        sql += &rest[..start];
        let (open, inside) = rest[start..].split_at(2);
        let close = match open {
            "{{" => "}}",
            "{#" => "#}",
            _ => return Err(Error::unsupported("a Jinja statement")),
        };
        let unclosed = || Error::new(ErrorKind::Syntax, format!("`{open}` has no `{close}`"));
        let (inside, after) = inside.split_once(close).ok_or_else(unclosed)?;
        if open == "{{" {
            // Names are checked to be words, so quotes are enough to keep them names.
            sql += &match (Reader { rest: inside.trim_matches('-') }).reference()? {
                Reference { name, group_by: Some(by), .. } => format!(r#" "{by}"."{name}" "#),
                Reference { name, .. } => format!(r#" "{name}" "#),
            };
        }
        rest = after;
    }
    Ok(sql + rest)
}

/// Each kind of template, with its parameters in order.
const CALLS: [(&str, &[&str]); 4] = [
    ("Dimension", &["name", "entity_path"]),
    (
        "TimeDimension",
        &[
            "time_dimension_name",
            "time_granularity_name",
            "entity_path",
            "descending",
            "date_part_name",
        ],
    ),
    ("Entity", &["entity_name", "entity_path"]),
    ("Metric", &["metric_name", "group_by"]),
];

/// What may follow a call, and the parameter that each sets.
const METHODS: [(&str, &str); 3] = [
    ("grain", "time_granularity_name"),
    ("date_part", "date_part_name"),
    ("descending", "descending"),
];

/// A parameter, and its words. Only a list has several.
type Argument = (&'static str, Vec<String>);

struct Reader<'t> {
    rest: &'t str,
}

impl<'t> Reader<'t> {
    fn reference(mut self) -> Result<Reference> {
        let function = self.word();
        let Some((_, parameters)) = CALLS.iter().find(|(name, _)| *name == function) else {
            return Err(Error::unknown("template", function, CALLS.map(|(name, _)| name))
                .or_help("use Dimension, TimeDimension, Entity or Metric"));
        };
        let mut arguments = self.arguments(parameters)?;
        while self.eat('.') {
            let method = self.word();
            let known = METHODS.iter().find(|(name, _)| *name == method);
            let unknown = || Error::unknown("method", method, METHODS.map(|(name, _)| name));
            let parameter = known.ok_or_else(unknown)?.1;
            self.expect('(')?;
            arguments.push((parameter, self.value()?));
            self.expect(')')?;
        }
        if !self.rest.trim().is_empty() {
            return Err(self.expected("the end of the template"));
        }
        let get = |wanted: &str| {
            let found = arguments.iter().rev().find(|(parameter, _)| *parameter == wanted);
            found.map_or(&[][..], |(_, words)| words)
        };
        let [name] = get(parameters[0]) else {
            return Err(Error::invalid(format!("{function} needs a name")));
        };
        let mut name = [get("entity_path"), std::slice::from_ref(name)].concat().join("__");
        match (get("date_part_name"), get("time_granularity_name")) {
            ([part], _) => name = format!("{name}__extract_{part}"),
            (_, [grain]) if !name.ends_with(&format!("__{grain}")) => {
                name = format!("{name}__{grain}");
            }
            _ => {}
        }
        let group_by = match get("group_by") {
            [] => None,
            [entity] => Some(entity.clone()),
            _ => return Err(Error::unsupported("a Metric that is grouped by several things")),
        };
        Ok(Reference { name, group_by, descending: get("descending") == ["true"] })
    }

    fn arguments(&mut self, parameters: &[&'static str]) -> Result<Vec<Argument>> {
        self.expect('(')?;
        let mut arguments = Vec::new();
        while !self.eat(')') {
            let before = self.rest;
            let keyword = self.word();
            let parameter = if self.eat('=') {
                let known = parameters.iter().find(|parameter| **parameter == keyword);
                known.ok_or_else(|| Error::unknown("argument", keyword, parameters.to_vec()))?
            } else {
                self.rest = before;
                parameters.get(arguments.len()).ok_or_else(|| self.expected("`)`"))?
            };
            arguments.push((*parameter, self.value()?));
            if !self.eat(',') {
                self.expect(')')?;
                break;
            }
        }
        Ok(arguments)
    }

    fn value(&mut self) -> Result<Vec<String>> {
        if !self.eat('[') {
            return Ok(self.scalar()?.into_iter().collect());
        }
        let mut words = Vec::new();
        while !self.eat(']') {
            words.extend(self.scalar()?);
            if !self.eat(',') {
                self.expect(']')?;
                break;
            }
        }
        Ok(words)
    }

    fn scalar(&mut self) -> Result<Option<String>> {
        let quote = ['\'', '"'].into_iter().find(|quote| self.eat(*quote));
        let before = self.rest;
        let word = self.word().to_lowercase();
        match (quote, word.as_str()) {
            (None, "none") => Ok(None),
            (None, "true" | "false") => Ok(Some(word)),
            (Some(quote), _) if !word.is_empty() && self.eat(quote) => Ok(Some(word)),
            _ => Err(Self { rest: before }.expected("a name in quotes")),
        }
    }

    fn word(&mut self) -> &'t str {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        let word;
        (word, self.rest) = text.split_at(end);
        word
    }

    fn eat(&mut self, mark: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(mark);
        after.map(|after| self.rest = after).is_some()
    }

    fn expect(&mut self, mark: char) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn expected(&self, what: &str) -> Error {
        let message = match self.rest.trim() {
            "" => format!("expected {what} at the end of a template"),
            rest => format!("expected {what} before `{rest}`"),
        };
        Error::new(ErrorKind::Syntax, message)
            .help("a template looks like {{ Dimension('listing__country') }}")
    }
}
