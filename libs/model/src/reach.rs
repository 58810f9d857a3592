//! The join graph: what a source reaches, and by which roles.

use std::collections::{HashMap, VecDeque};

use crate::{Definition, Dimension, Entity, Model, Role, Rows, Source};

/// Past two joins, a search takes at most this many paths to each dimension source. That is enough
/// to show that a name is ambiguous, and keeps a dense graph from having countless paths.
const PATHS_TO_A_SOURCE: usize = 8;

/// One many-to-one join.
#[derive(Clone, Copy, Debug)]
pub struct Hop<'m> {
    /// The role that is followed.
    pub role: &'m Role,
    /// The dimension source that is joined.
    pub source: &'m Source,
}

impl PartialEq for Hop<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.role, other.role) && std::ptr::eq(self.source, other.source)
    }
}

/// A named value of a source's own row.
#[derive(Clone, Copy, Debug)]
pub enum Member<'m> {
    /// An event's `metric_time`.
    Time(&'m Definition),
    /// A declared dimension.
    Dimension(&'m Dimension),
    /// The key of the entity in a role.
    Role(&'m Role),
    /// A dimension source's own key, which goes by its entity's name.
    Key(&'m Entity),
    /// The `valid_from` or `valid_to` of a dimension source's row, which queries cannot name.
    Validity(&'m Definition),
}

impl<'m> Member<'m> {
    /// The name within its source.
    pub fn name(self) -> &'m str {
        match self {
            Self::Time(_) => "metric_time",
            Self::Dimension(dimension) => &dimension.name,
            Self::Role(role) => &role.name,
            Self::Key(entity) => &entity.name,
            Self::Validity(_) => "validity",
        }
    }

    /// The expressions of its value. Only a composite key has more than one.
    pub fn definitions(self) -> &'m [Definition] {
        match self {
            Self::Time(time) | Self::Validity(time) => std::slice::from_ref(time),
            Self::Dimension(dimension) => std::slice::from_ref(&dimension.definition),
            Self::Role(role) => &role.key,
            Self::Key(entity) => &entity.key,
        }
    }
}

/// A member of the source at the end of some joins.
#[derive(Clone, Debug)]
pub struct Field<'m> {
    /// The joins, in order. A source's own member needs none.
    pub hops: Vec<Hop<'m>>,
    /// What is read there.
    pub member: Member<'m>,
}

impl Field<'_> {
    /// The full name, as in `listing__market__region`.
    pub fn name(&self) -> String {
        let roles = self.hops.iter().map(|hop| hop.role.name.as_str());
        roles.chain([self.member.name()]).collect::<Vec<_>>().join("__")
    }
}

impl Source {
    /// Its own member of this name.
    pub fn member(&self, name: &str) -> Option<Member<'_>> {
        self.shared_member(name).or_else(|| self.identity().filter(|own| own.name() == name))
    }

    /// All of its own members.
    pub fn members(&self) -> impl Iterator<Item = Member<'_>> {
        self.identity().into_iter().chain(self.shared_members())
    }

    /// `is_instant` for `booking__is_instant`, if each row is a booking and has that member.
    fn without_own_entity<'n>(&self, name: &'n str) -> &'n str {
        let own = name.split_once("__").filter(|(entity, rest)| {
            let next = rest.split_once("__").map_or(*rest, |(next, _)| next);
            self.known_as.iter().any(|own| own == entity)
                && next != *entity
                && self.shared_member(next).is_some()
        });
        own.map_or(name, |(_, rest)| rest)
    }

    /// The member that makes a row what it is: an event's time, or an entity's key.
    fn identity(&self) -> Option<Member<'_>> {
        match &self.rows {
            Rows::Events { time } => Some(Member::Time(time)),
            Rows::Entities(entity) if self.shared_member(&entity.name).is_some() => None,
            Rows::Entities(entity) => Some(Member::Key(entity)),
        }
    }

    /// A member that other sources reach by joining this one.
    fn shared_member(&self, name: &str) -> Option<Member<'_>> {
        (self.dimensions.get(name).map(Member::Dimension))
            .or_else(|| self.roles.get(name).map(Member::Role))
    }

    fn shared_members(&self) -> impl Iterator<Item = Member<'_>> {
        let roles = self.roles.values().filter(|role| !self.dimensions.contains_key(&role.name));
        roles.map(Member::Role).chain(self.dimensions.values().map(Member::Dimension))
    }
}

impl Model {
    /// The field that a full name such as `origin__name` leads to from `source`.
    pub fn follow<'m>(&'m self, source: &'m Source, name: &str) -> Option<Field<'m>> {
        let mut parts = source.without_own_entity(name).split("__");
        let mut member = source.member(parts.next()?)?;
        let mut hops: Vec<Hop<'m>> = Vec::new();
        for part in parts {
            let role = hops.last().map_or(source, |hop| hop.source).roles.get(member.name())?;
            let mut describing = self.describing(&role.entity);
            let (source, next) = describing.find_map(|s| Some((s, s.shared_member(part)?)))?;
            hops.push(Hop { role, source });
            member = next;
        }
        Some(Field { hops, member })
    }

    /// The dimensions called `name` that `source` reaches by joins, nearest first.
    pub fn search<'m>(&'m self, source: &'m Source, name: &str) -> Vec<Field<'m>> {
        let found = self.paths(source).into_iter().filter_map(|hops| {
            let member = Member::Dimension(hops.last()?.source.dimensions.get(name)?);
            Some(Field { hops, member })
        });
        found.collect()
    }

    /// What `source` can be grouped by, nearest first, going round no cycle more than once.
    pub fn fields<'m>(&'m self, source: &'m Source) -> Vec<Field<'m>> {
        let own = source.members().map(|member| Field { hops: Vec::new(), member });
        let paths = self.paths(source);
        let joined = paths.iter().flat_map(|hops| {
            let members = hops.last().into_iter().flat_map(|hop| hop.source.shared_members());
            members.map(|member| Field { hops: hops.clone(), member })
        });
        own.chain(joined).filter(|field| field.member.definitions().len() == 1).collect()
    }

    /// Paths of joins from `source`, breadth first.
    fn paths<'m>(&'m self, source: &'m Source) -> Vec<Vec<Hop<'m>>> {
        let mut visits: HashMap<&str, usize> = HashMap::new();
        let mut paths = Vec::new();
        let mut pending = VecDeque::from([(source, Vec::new())]);
        while let Some((from, path)) = pending.pop_front() {
            for role in from.roles.values() {
                for source in self.describing(&role.entity) {
                    let hop = Hop { role, source };
                    let visits = visits.entry(&source.name).or_default();
                    if path.contains(&hop) || (path.len() >= 2 && *visits >= PATHS_TO_A_SOURCE) {
                        continue;
                    }
                    *visits += 1;
                    let longer = [path.as_slice(), &[hop]].concat();
                    paths.push(longer.clone());
                    pending.push_back((source, longer));
                }
            }
        }
        paths
    }
}
