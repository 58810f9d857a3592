//! The nodes of the lattice.

use noctua_sql::Grain;
use noctua_time::Zone;

/// The most values of one event source that are considered.
pub(crate) const MAX_VALUES: usize = 512;

/// What decides a dataset's rows: what it groups by, or holds of each event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cuboid {
    pub(crate) zone: Zone,
    /// None for a dimension set.
    pub(crate) grain: Option<Grain>,
    pub(crate) values: Values,
}

impl Cuboid {
    /// The least cuboid that has all of both, if they are of one kind and zone.
    pub(crate) fn union(&self, other: &Self) -> Option<Self> {
        let grain = match (self.grain, other.grain) {
            _ if self.zone != other.zone => return None,
            (Some(ours), Some(theirs)) => Some(ours.meet(theirs)),
            (None, None) => None,
            _ => return None,
        };
        let values = Values(std::array::from_fn(|at| self.values.0[at] | other.values.0[at]));
        Some(Self { zone: self.zone, grain, values })
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.union(other).as_ref() == Some(self)
    }
}

/// A set of numbers under [`MAX_VALUES`]. It is copied and hashed millions of times a proposal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Values([u64; MAX_VALUES / 64]);

impl Values {
    pub(crate) fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        (0..MAX_VALUES).filter(|value| self.0[value / 64] >> (value % 64) & 1 == 1)
    }
}

impl FromIterator<usize> for Values {
    fn from_iter<I: IntoIterator<Item = usize>>(values: I) -> Self {
        let mut set = Self::default();
        values.into_iter().for_each(|value| set.0[value / 64] |= 1 << (value % 64));
        set
    }
}
