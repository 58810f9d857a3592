//! Every function that MinervaSQL has. Engines have more, but only these are known to mean the
//! same on each, and none of them reads a file or changes anything.

use std::ops::RangeInclusive;

/// Declares an enum whose variants are spelt in SQL by a name and any aliases.
macro_rules! keywords {
    ($(#[$meta:meta])* $enum:ident { $($variant:ident = $name:literal $(| $alias:literal)*,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $(#[$meta])*
        pub enum $enum {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl $enum {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The variant that a lower-case name or alias spells.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name $(| $alias)* => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name, in lower case.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The name of every variant.
            pub fn names<'a>() -> impl Iterator<Item = &'a str> {
                Self::ALL.iter().map(|variant| variant.name())
            }
        }
    };
}
pub(crate) use keywords;

keywords! {
    /// A function of one row.
    ScalarFunction {
        Coalesce = "coalesce" | "ifnull",
        NullIf = "nullif",
        Greatest = "greatest",
        Least = "least",
        Abs = "abs",
        Sign = "sign",
        Ceil = "ceil" | "ceiling",
        Floor = "floor",
        Round = "round",
        Trunc = "trunc",
        Power = "power" | "pow",
        Sqrt = "sqrt",
        Cbrt = "cbrt",
        Exp = "exp",
        Ln = "ln",
        Log = "log",
        Log10 = "log10",
        Log2 = "log2",
        Pi = "pi",
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Asin = "asin",
        Acos = "acos",
        Atan = "atan",
        Atan2 = "atan2",
        Degrees = "degrees",
        Radians = "radians",
        Random = "random",
        Lower = "lower",
        Upper = "upper",
        Initcap = "initcap",
        Length = "length" | "char_length" | "character_length",
        Concat = "concat",
        ConcatWs = "concat_ws",
        Substr = "substr" | "substring",
        Left = "left",
        Right = "right",
        Btrim = "btrim" | "trim",
        Ltrim = "ltrim",
        Rtrim = "rtrim",
        Lpad = "lpad",
        Rpad = "rpad",
        Replace = "replace",
        Translate = "translate",
        Reverse = "reverse",
        Repeat = "repeat",
        SplitPart = "split_part",
        Strpos = "strpos",
        StartsWith = "starts_with",
        EndsWith = "ends_with",
        RegexpLike = "regexp_like",
        RegexpReplace = "regexp_replace",
        MakeDate = "make_date",
        ToTimestamp = "to_timestamp",
        Timezone = "timezone",
        GenerateSeries = "generate_series",
        Grouping = "grouping",
        CurrentDate = "current_date",
        Now = "now" | "current_timestamp",
    }
}

impl ScalarFunction {
    pub(crate) fn arity(self) -> RangeInclusive<usize> {
        use ScalarFunction::*;
        match self {
            Pi | Random | CurrentDate | Now => 0..=0,
            Abs | Sign | Ceil | Floor | Sqrt | Cbrt | Exp | Ln | Log10 | Log2 | Sin | Cos | Tan
            | Asin | Acos | Atan | Degrees | Radians | Lower | Upper | Initcap | Length
            | Reverse | ToTimestamp => 1..=1,
            Round | Trunc | Log | Btrim | Ltrim | Rtrim => 1..=2,
            NullIf | Power | Atan2 | Left | Right | Repeat | Strpos | StartsWith | EndsWith
            | Timezone => 2..=2,
            Substr | Lpad | Rpad | RegexpLike | GenerateSeries => 2..=3,
            Grouping => 1..=32,
            Replace | Translate | SplitPart | MakeDate => 3..=3,
            RegexpReplace => 3..=4,
            Coalesce | Greatest | Least | Concat => 1..=usize::MAX,
            ConcatWs => 2..=usize::MAX,
        }
    }
}

keywords! {
    /// A function of a group of rows.
    AggregateFunction {
        Count = "count",
        Sum = "sum",
        Avg = "avg",
        Min = "min",
        Max = "max",
        Median = "median",
        StddevSamp = "stddev_samp" | "stddev",
        StddevPop = "stddev_pop",
        VarSamp = "var_samp" | "variance",
        VarPop = "var_pop",
        BoolAnd = "bool_and" | "every",
        BoolOr = "bool_or",
        CovarSamp = "covar_samp",
        CovarPop = "covar_pop",
        PercentileCont = "percentile_cont" | "quantile_cont",
        PercentileDisc = "percentile_disc" | "quantile_disc",
        ApproxCountDistinct = "approx_count_distinct" | "approx_distinct",
        VarPooled = "var_pooled",
    }
}

impl AggregateFunction {
    pub(crate) fn arity(self) -> RangeInclusive<usize> {
        match self {
            Self::CovarSamp | Self::CovarPop | Self::PercentileCont | Self::PercentileDisc => 2..=2,
            Self::VarPooled => 3..=3,
            _ => 1..=1,
        }
    }

    /// Whether it gives 0 on no rows, where the others give NULL.
    pub fn counts(self) -> bool {
        matches!(self, Self::Count | Self::ApproxCountDistinct)
    }
}

keywords! {
    /// A function of a row's place among others, which needs `OVER`.
    RankingFunction {
        RowNumber = "row_number",
        Rank = "rank",
        DenseRank = "dense_rank",
        PercentRank = "percent_rank",
        CumeDist = "cume_dist",
        Ntile = "ntile",
        Lag = "lag",
        Lead = "lead",
        FirstValue = "first_value",
        LastValue = "last_value",
        NthValue = "nth_value",
    }
}

impl RankingFunction {
    pub(crate) fn arity(self) -> RangeInclusive<usize> {
        use RankingFunction::*;
        match self {
            RowNumber | Rank | DenseRank | PercentRank | CumeDist => 0..=0,
            Ntile | FirstValue | LastValue => 1..=1,
            NthValue => 2..=2,
            Lag | Lead => 1..=3,
        }
    }
}
