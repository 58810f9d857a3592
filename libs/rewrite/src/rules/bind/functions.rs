//! What each function takes and gives.

use noctua_sql::{
    AggregateFunction, Dialect, Error, RankingFunction, ScalarFunction, Type,
    ast::{Aggregate, Expr, ExprKind, Literal, Window, WindowFunction},
};

use super::{
    Scope, Ty,
    coerce::{BOOLEAN, INTEGER, Kind, NUMBER, TEXT, TIME, Typed, unify},
    zone,
};
use crate::{Result, rules::read_clock};

impl Scope<'_, '_> {
    pub(super) fn call(&self, function: ScalarFunction, mut args: Vec<Expr>) -> Result<(Expr, Ty)> {
        use ScalarFunction::*;
        if let Some(mut value) = read_clock::value(function, self.cx) {
            return self.expr(&mut value).map(|ty| (value, ty));
        }
        self.cx.volatile.update(|volatile| volatile || function == Random);
        if (function, self.dialect) == (RegexpReplace, Dialect::DataFusion)
            && let Some(ExprKind::Literal(Literal::Text(with))) =
                args.get_mut(2).map(|a| &mut a.kind)
        {
            *with = with_groups_closed(with);
        }
        let name = function.name().to_uppercase();
        let mut typed = self.all_typed(&mut args)?;
        let mut takes =
            |kinds: &[Kind], gives| expect(&mut typed, &name, kinds).map(|()| Some(gives));
        let ty = match function {
            Lower | Upper | Initcap | Reverse | Btrim | Ltrim | Rtrim | Replace | Translate
            | RegexpReplace => takes(&[TEXT; 4], Type::Text)?,
            Substr | Left | Right | Repeat => takes(&[TEXT, INTEGER, INTEGER], Type::Text)?,
            Lpad | Rpad => takes(&[TEXT, INTEGER, TEXT], Type::Text)?,
            SplitPart => takes(&[TEXT, TEXT, INTEGER], Type::Text)?,
            Concat | ConcatWs => Some(Type::Text),
            Length | Strpos => takes(&[TEXT; 2], Type::Integer)?,
            StartsWith | EndsWith | RegexpLike => takes(&[TEXT; 3], Type::Boolean)?,
            MakeDate => takes(&[INTEGER; 3], Type::Date)?,
            Timezone => {
                let time = typed.remove(1);
                return zone::at_time_zone(typed[0].expr, time);
            }
            GenerateSeries => series(&mut typed)?,
            Grouping => return Err(Error::invalid("GROUPING needs a GROUP BY")),
            CurrentDate | Now | ToTimestamp => {
                let ty = takes(&[NUMBER], Type::Instant)?;
                return Ok((Expr::call(function, args).cast(Type::Instant), ty));
            }
            Greatest | Least if typed.len() == 1 => {
                let ty = typed[0].ty;
                return Ok((args.remove(0), ty));
            }
            Coalesce | NullIf | Greatest | Least => unify(&mut typed)?,
            Abs => Some(typed[0].expect(&name, NUMBER)?),
            Ceil | Floor | Round | Trunc => {
                expect(&mut typed, &name, &[NUMBER, INTEGER])?;
                match typed[0].ty {
                    // The engine would go by way of a float, and lose a large integer's last digits.
                    ty @ Some(Type::Integer | Type::BigInt) if typed.len() == 1 => {
                        return Ok((args.remove(0), ty));
                    }
                    ty @ Some(Type::Decimal { .. }) if function != Trunc => ty,
                    _ => typed[0].as_double(&name).map(|()| Some(Type::Double))?,
                }
            }
            Sign | Power | Sqrt | Cbrt | Exp | Ln | Log | Log10 | Log2 | Pi | Sin | Cos | Tan
            | Asin | Acos | Atan | Atan2 | Degrees | Radians | Random => {
                typed.iter_mut().try_for_each(|arg| arg.as_double(&name))?;
                Some(Type::Double)
            }
        };
        Ok((Expr::call(function, args), ty))
    }

    pub(super) fn aggregate(&self, aggregate: &mut Aggregate) -> Result<Ty> {
        use AggregateFunction::*;
        aggregate.filter.iter_mut().try_for_each(|filter| self.condition(filter))?;
        let name = aggregate.function.name().to_uppercase();
        let mut args = self.all_typed(&mut aggregate.args)?;
        Ok(Some(match aggregate.function {
            Count => Type::BigInt,
            // As text, a value hashes the same whatever its width.
            ApproxCountDistinct => {
                *args[0].expr = args[0].expr.take().cast(Type::Text);
                Type::BigInt
            }
            PercentileCont | PercentileDisc => {
                check_fraction(&mut args[1], &name)?;
                if aggregate.function == PercentileCont {
                    args[0].as_double(&name)?;
                }
                return Ok(args[0].ty);
            }
            Min | Max => return Ok(args[0].ty),
            BoolAnd | BoolOr => args[0].expect(&name, BOOLEAN)?,
            Sum => match args[0].expect(&name, NUMBER)? {
                Type::Integer => Type::BigInt,
                Type::Real => Type::Double,
                ty => ty,
            },
            // On exact numbers the engine would cut a mean or a median short.
            Avg | Median | StddevSamp | StddevPop | VarSamp | VarPop | CovarSamp | CovarPop
            | VarPooled => {
                args.iter_mut().try_for_each(|arg| arg.as_double(&name))?;
                Type::Double
            }
        }))
    }

    pub(super) fn window(&self, window: &mut Window) -> Result<Ty> {
        use RankingFunction::*;
        let orders = window.order_by.iter_mut().map(|order| &mut order.expr);
        self.all_typed(window.partition_by.iter_mut().chain(orders))?;
        let (function, args) = match &mut window.function {
            WindowFunction::Aggregate(aggregate) => return self.aggregate(aggregate),
            WindowFunction::Ranking(function, args) => (*function, args),
        };
        let name = function.name().to_uppercase();
        let mut args = self.all_typed(args)?;
        match function {
            RowNumber | Rank | DenseRank | Ntile => {
                expect(&mut args, &name, &[INTEGER]).map(|()| Some(Type::BigInt))
            }
            PercentRank | CumeDist => Ok(Some(Type::Double)),
            Lag | Lead | FirstValue | LastValue | NthValue => {
                if args.len() > 1 {
                    args.remove(1).expect(&name, INTEGER)?;
                }
                unify(&mut args)
            }
        }
    }
}

/// Whole numbers, or times a fixed interval apart.
fn series(args: &mut [Typed<'_>]) -> Result<Ty> {
    let name = "GENERATE_SERIES";
    if args.get(2).is_none_or(|step| step.ty != Some(Type::Interval)) {
        args.iter_mut().try_for_each(|arg| {
            arg.expect(name, INTEGER)?;
            *arg.expr = arg.expr.take().cast(Type::BigInt);
            Ok::<_, Error>(())
        })?;
        return Ok(Some(Type::BigInt));
    }
    expect(&mut args[..2], name, &[TIME; 2])?;
    let ty = unify(&mut args[..2])?.filter(|ty| *ty != Type::Date).unwrap_or(Type::Timestamp);
    let in_days = matches!(args[2].expr.kind, ExprKind::Literal(Literal::Interval(by)) if by.months != 0 || by.days != 0);
    if in_days && args[0].is_zoned() {
        return Err(Error::unsupported("a series of instants by days, with a time_zone set"));
    }
    args[..2].iter_mut().try_for_each(|arg| arg.convert(ty))?;
    Ok(Some(ty))
}

fn check_fraction(fraction: &mut Typed<'_>, function: &str) -> Result<()> {
    let span = fraction.expr.span;
    match &fraction.expr.kind {
        ExprKind::Literal(Literal::Number(digits) | Literal::Typed(_, digits))
            if digits.parse().is_ok_and(|value: f64| value <= 1.0) =>
        {
            fraction.as_double(function)
        }
        _ => Err(Error::invalid(format!("{function} needs a number from 0 to 1 here")).at(span)),
    }
}

fn expect(args: &mut [Typed<'_>], function: &str, kinds: &[Kind]) -> Result<()> {
    args.iter_mut().zip(kinds).try_for_each(|(arg, kind)| arg.expect(function, *kind).map(drop))
}

/// Writes `\17` as `${1}7`: it is the first group and a 7, where DataFusion would see group 17.
fn with_groups_closed(replacement: &str) -> String {
    let (mut closed, mut chars) = (String::new(), replacement.chars().peekable());
    while let Some(c) = chars.next() {
        match if c == '\\' { chars.next() } else { None } {
            Some(group @ '0'..='9') if chars.peek().is_some_and(char::is_ascii_digit) => {
                closed.extend(['$', '{', group, '}']);
            }
            escaped => closed.extend([c].into_iter().chain(escaped)),
        }
    }
    closed
}
