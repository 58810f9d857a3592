//! Works out a source's values from its table, and the joins that they take.

use indexmap::IndexMap;
use noctua_model::{Definition, Hop, Member, Source};
use noctua_sql::{
    Error, ErrorKind,
    ast::{Expr, ExprKind, Ident, Select},
};

use crate::{
    Result,
    context::Context,
    magic::Reader,
    names::{Lookup, Target},
};

/// The most joins for one source in one SELECT.
const MAX_JOINS: usize = 100;

/// The longest chain of dimensions, each defined by way of the next.
const MAX_CHAIN: usize = 64;

/// One dimension source, joined at the end of a path.
pub(crate) struct Join<'m> {
    pub(crate) path: Vec<Hop<'m>>,
    pub(crate) alias: String,
    /// The role's key, from the table that the path has come to.
    pub(crate) key: Vec<Expr>,
    /// What is read from it, each under a name.
    pub(crate) values: IndexMap<String, (Member<'m>, &'m Definition)>,
}

impl<'m> Join<'m> {
    pub(crate) fn source(&self) -> &'m Source {
        self.path.last().expect("a join follows a role").source
    }
}

/// Turns names into columns of the source's table, under its own name, and of [`Join`]s.
pub(crate) struct Binder<'c, 'm> {
    cx: &'c Context<'m>,
    source: &'m Source,
    /// Each comes after the join that its path goes through.
    joins: Vec<Join<'m>>,
    /// The members whose definitions are being worked out, outermost first.
    open: Vec<Member<'m>>,
}

impl<'c, 'm> Binder<'c, 'm> {
    pub(crate) fn new(cx: &'c Context<'m>, source: &'m Source) -> Self {
        Self { cx, source, joins: Vec::new(), open: Vec::new() }
    }

    /// Binds every clause of a SELECT on the source, and returns the joins that it now needs.
    pub(crate) fn select(mut self, select: &mut Select) -> Result<Vec<Join<'m>>> {
        select.exprs_mut().try_for_each(|expr| self.expr(expr, Lookup::Source))?;
        Ok(self.joins)
    }

    /// Returns the joins that a SELECT needs which was bound before, as a dataset's contents were.
    pub(crate) fn rejoin(mut self, select: &Select) -> Result<Vec<Join<'m>>> {
        for node in select.nodes() {
            let ExprKind::Column { table: Some(alias), name } = &node.kind else { continue };
            let before = |text: &str, mark| text.split(mark).next().unwrap_or_default().to_owned();
            let found = if alias.text == self.source.name {
                self.cx.columns(self.source)?.columns.iter().any(|column| column.name == name.text)
            } else {
                let path = format!("{}__{}", before(&alias.text, "/"), before(&name.text, "__"));
                let field = self.cx.model.follow(self.source, &path);
                let values = field.map(|field| self.at(&field.hops, field.member)).transpose()?;
                values.is_some_and(|values| values.contains(node))
            };
            if !found {
                return Err(Error::invalid(format!("`{}` no longer has {node}", self.source.name)));
            }
        }
        Ok(self.joins)
    }

    /// The value of one of `member`'s definitions.
    pub(crate) fn value(&mut self, member: Member<'m>, definition: &Definition) -> Result<Expr> {
        let name = member.name();
        let same = |open: &Member<'m>| std::ptr::eq(open.definitions(), member.definitions());
        match self.open.iter().position(same) {
            // `x: x` means the column, so it is the column that is missing.
            Some(at) if at + 1 == self.open.len() => {
                return Err(self.cx.unknown_column(&Ident::new(name), self.source));
            }
            Some(at) => {
                let mut cycle: Vec<_> = self.open[at..].iter().map(|open| open.name()).collect();
                let first = (0..cycle.len()).min_by_key(|&index| cycle[index]).unwrap_or(0);
                cycle.rotate_left(first);
                let cycle = format!("{} -> {}", cycle.join(" -> "), cycle[0]);
                return Err(Error::invalid(format!("dimensions are defined in a cycle: {cycle}"))
                    .help("define one of them from the table's columns"));
            }
            None if self.open.len() == MAX_CHAIN => {
                let message = format!("dimensions are derived more than {MAX_CHAIN} levels deep");
                return Err(Error::new(ErrorKind::Limit, message));
            }
            None => {}
        }
        let mut value = definition.expr.clone();
        self.open.push(member);
        let bound = self.expr(&mut value, Lookup::Definition);
        self.open.pop();
        bound?;
        let needs_events = |kind: &ExprKind| match kind {
            ExprKind::Period(..) => self.source.entity().is_some(),
            kind => matches!(kind, ExprKind::Followed(_)),
        };
        if let Some(found) = value.find(needs_events) {
            let error = Error::unsupported(format!("`{found}` in the definition of `{name}`"));
            return Err(error.help("write it in the query or in a metric"));
        }
        self.cx.admit(value)
    }

    /// The values of all of `member`'s definitions: the parts of a key.
    pub(crate) fn values(&mut self, member: Member<'m>) -> Result<Vec<Expr>> {
        member.definitions().iter().map(|part| self.value(member, part)).collect()
    }

    fn expr(&mut self, expr: &mut Expr, lookup: Lookup) -> Result<()> {
        let reader = Reader { source: self.source, metric: None };
        expr.substitute(&mut |node| {
            let Some(meaning) = self.cx.resolve(node, reader, lookup)? else { return Ok(None) };
            let value = self.target(&meaning.target).map_err(|error| error.at(node.span))?;
            Ok(Some(meaning.with_suffix(value).placed_at(node.span)))
        })
    }

    fn target(&mut self, target: &Target<'m>) -> Result<Expr> {
        let field = match target {
            Target::Column(column) => return Ok(Expr::qualified(&self.source.name, column)),
            Target::Field(field) => field,
        };
        // Joins are built from keys and from dimension sources' rows, so those cannot need one.
        let may_join = |open: &Member<'_>| {
            matches!(open, Member::Dimension(_)) && self.source.entity().is_none()
        };
        if let Some(open) = self.open.iter().find(|open| !field.hops.is_empty() && !may_join(open))
        {
            let message =
                format!("`{}` cannot be defined by the joined `{}`", open.name(), field.name());
            return Err(Error::invalid(message).help("define it from its own table's columns"));
        }
        Ok(self.at(&field.hops, field.member)?.remove(0))
    }

    /// The values of `member` at the end of `path`.
    fn at(&mut self, path: &[Hop<'m>], member: Member<'m>) -> Result<Vec<Expr>> {
        let Some((last, before)) = path.split_last() else { return self.values(member) };
        let index = match self.joins.iter().position(|join| join.path == path) {
            Some(index) => index,
            None if self.joins.len() + path.len() > MAX_JOINS => {
                let message =
                    format!("the query needs more than {MAX_JOINS} joins, which is the limit");
                return Err(Error::new(ErrorKind::Limit, message));
            }
            None => {
                let key = self.at(before, Member::Role(last.role))?;
                let alias = self.alias(path, last);
                self.joins.push(Join { path: path.to_vec(), alias, key, values: IndexMap::new() });
                self.joins.len() - 1
            }
        };
        let join = &mut self.joins[index];
        let parts = member.definitions().iter().enumerate().map(|(part, definition)| {
            let name = column_name(member, part);
            let column = Expr::qualified(&join.alias, &name);
            join.values.insert(name, (member, definition));
            column
        });
        Ok(parts.collect())
    }

    /// The path's roles, and its last source if they alone would not tell. Datasets keep these
    /// names, so they depend on nothing but the path.
    fn alias(&self, path: &[Hop<'m>], last: &Hop<'m>) -> String {
        let roles = path.iter().map(|hop| hop.role.name.as_str()).collect::<Vec<_>>().join("__");
        let is_shared = self.cx.model.describing(&last.role.entity).nth(1).is_some();
        if is_shared || roles == self.source.name {
            format!("{roles}/{}", last.source.name)
        } else {
            roles
        }
    }
}

/// The name under which a join offers one part of `member`. No dimension's name holds `__`.
pub(crate) fn column_name(member: Member<'_>, part: usize) -> String {
    let number = if part == 0 { String::new() } else { format!("_{}", part + 1) };
    match member {
        Member::Role(role) => format!("{}__key{number}", role.name),
        Member::Key(_) => format!("__key{number}"),
        Member::Time(_) | Member::Dimension(_) | Member::Validity(_) => member.name().to_owned(),
    }
}
