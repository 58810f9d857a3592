//! The SQL that draws some of a dataset's rows at random.

use noctua_model::Model;
use noctua_selection::Contents;
use noctua_sql::{
    Dialect, Schemas,
    ast::{Expr, Literal},
};
use noctua_time::TimeSet;

use crate::{Result, context::Context, driver::physical, scan::Joined};

/// The query that [`build`](crate::build) gives, but on events that are each taken with the chance
/// `share`. It is for statistics, so keys go unchecked.
pub fn sample(
    model: &Model,
    contents: &Contents,
    share: f64,
    schemas: &Schemas,
    dialect: Dialect,
) -> Result<String> {
    let cx = Context::new(model, schemas).in_zone(contents.zone);
    let mut query = super::filling(contents, &TimeSet::everything(), &mut Joined::new(), &cx)?;
    if share < 1.0 {
        let share = Expr::literal(Literal::Number(format!("{share:.12}")));
        let filter = &mut query.first_select_mut().filter;
        *filter = Expr::all(filter.take().into_iter().chain([Expr::form("RANDOM() < a", [share])]));
    }
    Ok(physical(query, Joined::new(), dialect, &cx)?.sql)
}
