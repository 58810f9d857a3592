//! What a request groups or filters by: a path, and how finely to cut it if it is a time.

use std::fmt;

use noctua_model::{Model, Rows, Source};
use noctua_sql::{
    DatePart, Grain, Type,
    ast::{Expr, ExprKind, Ident},
};

pub(crate) const METRIC_TIME: &str = "metric_time";

/// One of dbt's granularities, which go finer than a [`Grain`]. Finer ones order first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unit {
    Nanosecond,
    Microsecond,
    Millisecond,
    Whole(Grain),
}

impl Unit {
    pub(crate) const DAY: Self = Self::Whole(Grain::Day);

    /// Every unit, the finest first.
    pub(crate) fn all() -> impl DoubleEndedIterator<Item = Self> {
        let fractions = [Self::Nanosecond, Self::Microsecond, Self::Millisecond];
        fractions.into_iter().chain(Grain::ALL.iter().copied().map(Self::Whole))
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|unit| unit.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Nanosecond => "nanosecond",
            Self::Microsecond => "microsecond",
            Self::Millisecond => "millisecond",
            Self::Whole(grain) => grain.name(),
        }
    }

    /// The name of the source that is the time spine of this unit.
    pub(crate) fn spine_name(self) -> String {
        format!("time_spine_{}", self.name())
    }

    /// The start of the unit that holds `time`. Iceberg's times end at microseconds.
    pub(crate) fn truncate(self, time: Expr) -> Expr {
        match self {
            Self::Nanosecond | Self::Microsecond => time.cast(Type::Timestamp),
            // No grain is so fine, but a time's text has its milliseconds in the first 23 places.
            Self::Millisecond => Expr::form(
                "CAST(LEFT(CAST(CAST(a AS TIMESTAMP) AS TEXT), 23) AS TIMESTAMP)",
                [time],
            ),
            // Unlike DATE_TRUNC, this also reads a day that is stored as text.
            Self::DAY => time.cast(Type::Date),
            Self::Whole(grain) => time.wrap(|time| ExprKind::DateTrunc(grain, time)),
        }
    }

    /// The unit that a definition [truncates](Self::truncate) to.
    pub(crate) fn of(definition: &Expr) -> Option<Self> {
        let milliseconds = |time: &Expr| Self::Millisecond.truncate(time.clone()) == *definition;
        match definition.kind {
            ExprKind::DateTrunc(grain, _) => Some(Self::Whole(grain)),
            ExprKind::Cast { to: Type::Date, .. } => Some(Self::DAY),
            ExprKind::Cast { to: Type::Timestamp, .. } => {
                let is_cut = definition.nodes().any(milliseconds);
                Some(if is_cut { Self::Millisecond } else { Self::Microsecond })
            }
            _ => None,
        }
    }

    /// The unit that all of `sources` can tell their times to, if any of them states one.
    pub(crate) fn of_sources(sources: &[&Source]) -> Option<Self> {
        let unit = |source: &&Source| match &source.rows {
            Rows::Events { time } => Self::of(&time.expr),
            Rows::Entities(_) => None,
        };
        sources.iter().filter_map(unit).max()
    }
}

/// What the last part of `ds__month` asks of a time. The order is of how well each tells rows apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cut {
    Unit(Unit),
    /// A calendar's grain.
    Period(String),
    /// An index into [`DatePart::SUFFIXES`].
    Part(usize),
}

impl Cut {
    fn named(name: &str, model: &Model) -> Option<Self> {
        let part = || {
            DatePart::SUFFIXES.iter().position(|(spelling, _)| *spelling == name).map(Self::Part)
        };
        let period = || model.calendar_grain(name).map(|_| Self::Period(name.to_owned()));
        Unit::named(name).map(Self::Unit).or_else(part).or_else(period)
    }

    fn name(&self) -> &str {
        match self {
            Self::Unit(unit) => unit.name(),
            Self::Period(name) => name,
            Self::Part(index) => DatePart::SUFFIXES[*index].0,
        }
    }
}

/// A dimension or an entity by its full path, as in `listing__created_at__month`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    pub(crate) path: String,
    pub(crate) cut: Option<Cut>,
}

impl Term {
    pub(crate) fn whole(path: &str) -> Self {
        Self { path: path.to_owned(), cut: None }
    }

    pub(crate) fn time(unit: Unit) -> Self {
        Self { path: METRIC_TIME.to_owned(), cut: Some(Cut::Unit(unit)) }
    }

    /// `name`, read as a path and a cut, if it ends in one.
    pub(crate) fn split(name: &str, model: &Model) -> Option<Self> {
        let (path, cut) = name.rsplit_once("__")?;
        Some(Self { path: path.to_owned(), cut: Some(Cut::named(cut, model)?) })
    }

    /// The unit that it is cut to, unless it is a period, a part or no time.
    pub(crate) fn unit(&self) -> Option<Unit> {
        match self.cut {
            Some(Cut::Unit(unit)) => Some(unit),
            _ => None,
        }
    }

    /// Its value, given that of its path.
    pub(crate) fn of(&self, value: Expr) -> Expr {
        match &self.cut {
            None => value,
            Some(Cut::Unit(unit)) => unit.truncate(value),
            Some(Cut::Period(name)) => value.wrap(|time| ExprKind::Period(Ident::new(name), time)),
            Some(Cut::Part(index)) => {
                value.wrap(|time| ExprKind::Extract(DatePart::SUFFIXES[*index].1, time))
            }
        }
    }

    /// Its value on a magic table where its path is called `path`.
    pub(crate) fn spelt_as(&self, path: &str) -> Expr {
        match &self.cut {
            Some(Cut::Unit(unit)) if *unit < Unit::Whole(Grain::Second) => {
                self.of(Expr::column(path))
            }
            Some(cut) => Expr::column(&format!("{path}__{}", cut.name())),
            None => Expr::column(path),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        self.cut.iter().try_for_each(|cut| write!(f, "__{}", cut.name()))
    }
}

/// The entity at the end of a path.
pub(crate) fn last_part(path: &str) -> &str {
    path.rsplit_once("__").map_or(path, |(_, last)| last)
}
