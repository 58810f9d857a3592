//! What a query can say of one event, and how MinervaSQL spells it.

use std::fmt;

use crate::model::Source;
use crate::value::{Value, list};

/// A column of an event, or a dimension that it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Field {
    Amount,
    Price,
    Channel,
    Paid,
    IsLarge,
    /// The day of a second time column, which no shift moves.
    DueDay,
    User,
    Tier,
    Age,
    Region,
    /// Two joins away.
    Area,
    /// Of the version in force at the event's time.
    Plan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grain {
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval(pub(crate) i32, pub(crate) Grain);

/// Something to group or filter by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Term {
    Field(Field),
    Time,
    Bucket(Grain),
    /// The calendar's period.
    Period,
    DayOfWeek,
    DayOfMonth,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Comparison {
    Less,
    AtMost,
    Equal,
    AtLeast,
    Greater,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Compare(Term, Comparison, Value),
    In(Term, Vec<Value>),
    IsNull(Term),
    Not(Box<Self>),
    And(Box<[Self; 2]>),
    Or(Box<[Self; 2]>),
    FollowedBy(Box<Conversion>),
}

#[derive(Clone, Debug)]
pub(crate) struct Conversion {
    pub(crate) to: Source,
    pub(crate) same: Vec<Field>,
    pub(crate) within: Option<Interval>,
    pub(crate) passing: Option<Condition>,
}

impl Term {
    pub(crate) fn is_of_time(self) -> bool {
        !matches!(self, Self::Field(_))
    }
}

impl Condition {
    /// The tests that NOT, AND and OR combine.
    pub(crate) fn tests(&self) -> Vec<&Self> {
        match self {
            Self::Not(inner) => inner.tests(),
            Self::And(both) | Self::Or(both) => both.iter().flat_map(Self::tests).collect(),
            test => vec![test],
        }
    }

    pub(crate) fn is_of_time(&self) -> bool {
        self.tests().into_iter().any(|test| match test {
            Self::Compare(term, ..) | Self::In(term, _) | Self::IsNull(term) => term.is_of_time(),
            _ => false,
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Amount => "amount",
            Self::Price => "price",
            Self::Channel => "channel",
            Self::Paid => "paid",
            Self::IsLarge => "is_large",
            Self::DueDay => "due_day",
            Self::User => "user",
            Self::Tier => "user__tier",
            Self::Age => "user__age",
            Self::Region => "user__region",
            Self::Area => "user__region__area",
            Self::Plan => "user__plan",
        })
    }
}

impl fmt::Display for Grain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(field) => write!(f, "{field}"),
            Self::Time => f.write_str("metric_time"),
            Self::Bucket(grain) => write!(f, "metric_time__{grain}"),
            Self::Period => f.write_str("metric_time__fiscal_period"),
            Self::DayOfWeek => f.write_str("metric_time__extract_dow"),
            Self::DayOfMonth => f.write_str("metric_time__extract_day"),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Equal => "=",
            Self::AtLeast => ">=",
            Self::Greater => ">",
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compare(term, comparison, value) => write!(f, "{term} {comparison} {value}"),
            Self::In(term, values) => write!(f, "{term} IN ({})", list(values)),
            Self::IsNull(term) => write!(f, "{term} IS NULL"),
            Self::Not(inner) => write!(f, "NOT ({inner})"),
            Self::And(both) => write!(f, "({} AND {})", both[0], both[1]),
            Self::Or(both) => write!(f, "({} OR {})", both[0], both[1]),
            Self::FollowedBy(conversion) => {
                let Conversion { to, same, within, passing } = &**conversion;
                write!(f, "FOLLOWED_BY({} ON {}", to.name, list(same))?;
                within.iter().try_for_each(|within| write!(f, " WITHIN INTERVAL '{within}'"))?;
                passing.iter().try_for_each(|passing| write!(f, " WHERE {passing}"))?;
                f.write_str(")")
            }
        }
    }
}
