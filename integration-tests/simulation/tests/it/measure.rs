//! Expressions over metrics, in a model or a query, and how MinervaSQL spells them.

use std::fmt;

use crate::model::Source;
use crate::terms::{Condition, Field, Grain, Interval};
use crate::value::list;

#[derive(Clone, Debug)]
pub(crate) enum Measure {
    /// Only in a metric's definition.
    Aggregate(Source, Aggregate),
    /// A metric's name, and its definition.
    Metric(String, Box<Self>),
    Wrapped(Wrapper, Box<Self>),
    Ratio(Box<[Self; 2]>),
    Sum(Box<[Self; 2]>),
}

#[derive(Clone, Debug)]
pub(crate) enum Wrapper {
    Filter(Condition),
    Shift(Interval),
    /// By the calendar's periods.
    ShiftPeriods(i32),
    Rolling(Interval),
    Cumulative(Option<Grain>),
    CumulativeInPeriod,
    Earliest(Vec<Field>),
    Latest(Vec<Field>),
    Fill,
    ZeroIfNull,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Aggregate {
    CountRows,
    Count(Field),
    CountDistinct(Field),
    Sum(Field),
    SumDistinct(Field),
    Avg(Field),
    Min(Field),
    Max(Field),
    BoolAnd(Field),
    BoolOr(Field),
    VarPop(Field),
    VarSamp(Field),
    StddevSamp(Field),
    Median(Field),
    PercentileCont(f64, Field),
    PercentileDisc(f64, Field),
}

/// One aggregate of a measure, with all that stands around it.
pub(crate) struct Leaf<'a> {
    pub(crate) source: Source,
    pub(crate) aggregate: Aggregate,
    /// Innermost first.
    pub(crate) wrappers: Vec<&'a Wrapper>,
}

impl Measure {
    pub(crate) fn wrapped(self, wrapper: Wrapper) -> Self {
        Self::Wrapped(wrapper, Box::new(self))
    }

    /// From left to right.
    pub(crate) fn leaves(&self) -> Vec<Leaf<'_>> {
        match self {
            &Self::Aggregate(source, aggregate) => {
                vec![Leaf { source, aggregate, wrappers: Vec::new() }]
            }
            Self::Metric(_, definition) => definition.leaves(),
            Self::Wrapped(wrapper, inner) => {
                let mut leaves = inner.leaves();
                leaves.iter_mut().for_each(|leaf| leaf.wrappers.push(wrapper));
                leaves
            }
            Self::Ratio(both) | Self::Sum(both) => both.iter().flat_map(Self::leaves).collect(),
        }
    }

    pub(crate) fn has(&self, is_it: impl Fn(&Wrapper) -> bool) -> bool {
        self.leaves().iter().any(|leaf| leaf.wrappers.iter().any(|wrapper| is_it(wrapper)))
    }
}

impl Wrapper {
    pub(crate) fn is_window(&self) -> bool {
        matches!(self, Self::Rolling(_) | Self::Cumulative(_) | Self::CumulativeInPeriod)
    }

    /// Whether it gives rows to time buckets that hold no events.
    pub(crate) fn makes_rows(&self) -> bool {
        self.is_window() || matches!(self, Self::Fill)
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let per = |per: &[Field]| match per {
            [] => String::new(),
            _ => format!(" PER {}", list(per)),
        };
        match self {
            Self::Aggregate(_, aggregate) => write!(f, "{aggregate}"),
            Self::Metric(name, _) => write!(f, "AGG({name})"),
            Self::Ratio(both) => write!(f, "({} / {})", both[0], both[1]),
            Self::Sum(both) => write!(f, "({} + {})", both[0], both[1]),
            Self::Wrapped(wrapper, x) => match wrapper {
                Wrapper::Filter(condition) => write!(f, "{x} FILTER (WHERE {condition})"),
                Wrapper::Shift(by) => write!(f, "SHIFT({x}, INTERVAL '{by}')"),
                Wrapper::ShiftPeriods(count) => write!(f, "SHIFT({x}, {count}, 'fiscal_period')"),
                Wrapper::Rolling(length) => write!(f, "ROLLING({x}, INTERVAL '{length}')"),
                Wrapper::Cumulative(None) => write!(f, "CUMULATIVE({x})"),
                Wrapper::Cumulative(Some(grain)) => write!(f, "CUMULATIVE({x}, '{grain}')"),
                Wrapper::CumulativeInPeriod => write!(f, "CUMULATIVE({x}, 'fiscal_period')"),
                Wrapper::Earliest(fields) => write!(f, "EARLIEST({x}{})", per(fields)),
                Wrapper::Latest(fields) => write!(f, "LATEST({x}{})", per(fields)),
                Wrapper::Fill => write!(f, "FILL({x})"),
                Wrapper::ZeroIfNull => write!(f, "COALESCE({x}, 0)"),
            },
        }
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CountRows => f.write_str("COUNT(*)"),
            Self::Count(x) => write!(f, "COUNT({x})"),
            Self::CountDistinct(x) => write!(f, "COUNT(DISTINCT {x})"),
            Self::Sum(x) => write!(f, "SUM({x})"),
            Self::SumDistinct(x) => write!(f, "SUM(DISTINCT {x})"),
            Self::Avg(x) => write!(f, "AVG({x})"),
            Self::Min(x) => write!(f, "MIN({x})"),
            Self::Max(x) => write!(f, "MAX({x})"),
            Self::BoolAnd(x) => write!(f, "BOOL_AND({x})"),
            Self::BoolOr(x) => write!(f, "BOOL_OR({x})"),
            Self::VarPop(x) => write!(f, "VAR_POP({x})"),
            Self::VarSamp(x) => write!(f, "VAR_SAMP({x})"),
            Self::StddevSamp(x) => write!(f, "STDDEV_SAMP({x})"),
            Self::Median(x) => write!(f, "MEDIAN({x})"),
            Self::PercentileCont(p, x) => {
                write!(f, "PERCENTILE_CONT({p}) WITHIN GROUP (ORDER BY {x})")
            }
            Self::PercentileDisc(p, x) => {
                write!(f, "PERCENTILE_DISC({p}) WITHIN GROUP (ORDER BY {x})")
            }
        }
    }
}
