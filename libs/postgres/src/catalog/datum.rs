//! The values that the catalog holds.

use std::cmp::Ordering;
use std::rc::Rc;

use noctua_api::v1::{self, value::Kind};

use crate::failure::{Failure, Result, state};
use crate::values::{array, truth};

/// NULL is last, so that it sorts as the largest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Datum {
    Bool(bool),
    Int(i64),
    Text(Rc<str>),
    Array(Rc<[Datum]>),
    Null,
}

impl Datum {
    pub(super) fn is_null(&self) -> bool {
        *self == Self::Null
    }

    /// What it costs to make or to read, in the units of a query's budget.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Text(text) => 1 + text.len() / 16,
            Self::Array(items) => 1 + items.iter().map(Self::weight).sum::<usize>(),
            _ => 1,
        }
    }

    pub(super) fn text(&self) -> Option<Rc<str>> {
        match self {
            Self::Null => None,
            Self::Text(text) => Some(text.clone()),
            Self::Bool(truth) => Some(truth.to_string().into()),
            Self::Int(whole) => Some(whole.to_string().into()),
            Self::Array(items) => {
                Some(array::write(items.iter().map(|item| Some(item.text()?.to_string()))).into())
            }
        }
    }

    pub(super) fn int(&self) -> Result<Option<i64>> {
        match self {
            Self::Null => Ok(None),
            Self::Int(whole) => Ok(Some(*whole)),
            Self::Bool(truth) => Ok(Some((*truth).into())),
            Self::Text(text) => {
                text.trim().parse().map(Some).map_err(|_| self.is_not("an integer"))
            }
            Self::Array(_) => Err(self.is_not("an integer")),
        }
    }

    pub(super) fn truth(&self) -> Result<Option<bool>> {
        match self {
            Self::Null => Ok(None),
            Self::Bool(truth) => Ok(Some(*truth)),
            _ => self
                .text()
                .and_then(|text| truth(&text))
                .map(Some)
                .ok_or_else(|| self.is_not("a boolean")),
        }
    }

    pub(super) fn items(&self) -> Result<Option<Rc<[Self]>>> {
        match self {
            Self::Null => Ok(None),
            Self::Array(items) => Ok(Some(items.clone())),
            _ => {
                let items = self.text().and_then(|text| array::read(&text));
                Ok(Some(
                    items
                        .ok_or_else(|| self.is_not("an array"))?
                        .into_iter()
                        .map(Self::from)
                        .collect(),
                ))
            }
        }
    }

    /// Only arrays of one dimension exist, so none is nested without bound.
    pub(super) fn array(items: Vec<Self>) -> Result<Self> {
        if items.iter().any(|item| matches!(item, Self::Array(_))) {
            return Err(super::lacks("an array of arrays"));
        }
        Ok(Self::Array(items.into()))
    }

    /// Text is read as whatever it is compared with, as a quoted literal is.
    pub(super) fn compare(&self, other: &Self) -> Result<Option<Ordering>> {
        Ok(match (self, other) {
            (Self::Null, _) | (_, Self::Null) => None,
            (Self::Text(left), Self::Text(right)) => Some(left.cmp(right)),
            (Self::Array(_), _) | (_, Self::Array(_)) => Some(self.text().cmp(&other.text())),
            (Self::Bool(_), _) | (_, Self::Bool(_)) => Some(self.truth()?.cmp(&other.truth()?)),
            _ => Some(self.int()?.cmp(&other.int()?)),
        })
    }

    fn is_not(&self, what: &str) -> Failure {
        Failure::new(
            state::INVALID_TEXT,
            format!("`{:.80}` is not {what}", self.text().unwrap_or_default()),
        )
    }
}

impl From<bool> for Datum {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<i64> for Datum {
    fn from(whole: i64) -> Self {
        Self::Int(whole)
    }
}

impl From<u32> for Datum {
    fn from(whole: u32) -> Self {
        Self::Int(whole.into())
    }
}

impl From<usize> for Datum {
    fn from(count: usize) -> Self {
        i64::try_from(count).ok().into()
    }
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Datum {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Datum {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl TryFrom<&v1::Value> for Datum {
    type Error = Failure;

    fn try_from(value: &v1::Value) -> Result<Self> {
        match &value.kind {
            None | Some(Kind::Null(_)) => Ok(Self::Null),
            Some(Kind::Boolean(truth)) => Ok((*truth).into()),
            Some(Kind::Integer(whole)) => Ok((*whole).into()),
            Some(Kind::Text(text) | Kind::Decimal(text)) => Ok(text.as_str().into()),
            Some(_) => Err(super::lacks("a parameter that is not text, an integer or a boolean")),
        }
    }
}

impl From<Datum> for v1::Value {
    fn from(datum: Datum) -> Self {
        let kind = match datum {
            Datum::Bool(truth) => Kind::Boolean(truth),
            Datum::Int(whole) => Kind::Integer(whole),
            _ => datum.text().map_or(Kind::Null(0), |text| Kind::Text(text.to_string())),
        };
        Self { kind: Some(kind) }
    }
}
