//! A sample of events, and how many groups it tells that all of them make.

use std::{collections::HashMap, hash::Hash, sync::OnceLock};

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use noctua_sql::{Grain, ast::Expr};
use noctua_time::{Axis, Moment};

/// Some of a source's events, each as likely to be here as any other.
///
/// Combinations of values are counted as they occur in its rows. So a city and its country make
/// as many groups as there are cities.
#[derive(Clone, Debug)]
pub struct Sample {
    axis: Axis,
    times: Vec<Option<Moment>>,
    /// For each grain, made when first asked for.
    buckets: Vec<OnceLock<Vec<Code>>>,
    columns: IndexMap<Expr, Column>,
}

/// Stands for one of a column's distinct values.
type Code = u16;

#[derive(Clone, Debug)]
struct Column {
    codes: Vec<Code>,
    /// The mean bytes of a value.
    width: f64,
}

impl Sample {
    /// How many events to aim for. Up to twice as many are used.
    pub const ROWS: u64 = 1 << 15;

    /// A sample of the events at `times`, with no values yet.
    pub fn new(axis: Axis, times: impl IntoIterator<Item = Option<Moment>>) -> Self {
        let times = times.into_iter().take(usize::from(Code::MAX)).collect();
        let buckets = vec![OnceLock::new(); Grain::ALL.len()];
        Self { axis, times, buckets, columns: IndexMap::new() }
    }

    /// Adds what `value` is for each event, in any encoding in which equal values are equal bytes.
    pub fn insert<T: AsRef<[u8]> + Hash + Eq>(
        &mut self,
        value: Expr,
        cells: impl IntoIterator<Item = T>,
    ) {
        let (rows, mut bytes) = (self.times.len(), 0);
        let mut codes = encode(cells.into_iter().take(rows).inspect(|c| bytes += c.as_ref().len()));
        codes.resize(rows, 0);
        self.columns.insert(value, Column { codes, width: bytes as f64 / rows.max(1) as f64 });
    }

    /// The place of `value` among the columns.
    pub(crate) fn position(&self, value: &Expr) -> Option<usize> {
        self.columns.get_index_of(value)
    }

    pub(crate) fn width(&self, column: usize) -> f64 {
        self.columns[column].width
    }

    /// How many groups all `events` make, by buckets of `grain` and by these columns.
    pub(crate) fn groups(
        &self,
        grain: Option<Grain>,
        columns: impl IntoIterator<Item = usize>,
        events: u64,
    ) -> f64 {
        // Odd, so that no step loses anything. Two groups share a key once in some 10^10 samples.
        const MIX: u64 = 0x9e37_79b9_7f4a_7c15;
        let mut keys = vec![0_u64; self.times.len()];
        let columns = columns.into_iter().map(|column| &self.columns[column].codes);
        for codes in grain.map(|grain| self.buckets(grain)).into_iter().chain(columns) {
            for (key, &code) in keys.iter_mut().zip(codes) {
                *key = (key.rotate_left(26) ^ u64::from(code)).wrapping_mul(MIX);
            }
        }
        let [once, twice, more] = occurrences(&keys).map(|groups| groups as f64);
        once + twice + more + unseen(once, twice, keys.len() as f64, events as f64)
    }

    fn buckets(&self, grain: Grain) -> &Vec<Code> {
        let bucket = |time: &Option<Moment>| time.map(|time| self.axis.floor(grain, time));
        self.buckets[grain as usize].get_or_init(|| encode(self.times.iter().map(bucket)))
    }
}

/// How many of the distinct `keys` occur once, twice, and more often.
///
/// Most of a proposal's time is spent here. The keys are hashes already, so they index a table
/// themselves.
fn occurrences(keys: &[u64]) -> [u32; 3] {
    let slots = (2 * keys.len()).next_power_of_two();
    let (mut held, mut counts) = (vec![0; slots], vec![0_u8; slots]);
    // How many keys have been met at least once, twice and thrice. The last place is not read.
    let mut reached = [0; 4];
    for &key in keys {
        let mut slot = (key >> 40) as usize & (slots - 1);
        while counts[slot] > 0 && held[slot] != key {
            slot = (slot + 1) & (slots - 1);
        }
        reached[usize::from(counts[slot])] += 1;
        (held[slot], counts[slot]) = (key, (counts[slot] + 1).min(3));
    }
    [reached[0] - reached[1], reached[1] - reached[2], reached[2]]
}

fn encode<T: Hash + Eq>(cells: impl Iterator<Item = T>) -> Vec<Code> {
    let mut dictionary = HashMap::with_hasher(FixedState::default());
    let code = |cell| {
        let next = dictionary.len() as Code;
        *dictionary.entry(cell).or_insert(next)
    };
    cells.map(code).collect()
}

/// How many groups a sample of `rows` out of `events` has missed, from those that it saw `once`
/// and `twice`: Chao's estimator, for sampling without replacement.
///
/// It is right where groups are alike in size, and low where a long tail of them is rare.
fn unseen(once: f64, twice: f64, rows: f64, events: f64) -> f64 {
    if rows >= events || once == 0.0 {
        return 0.0;
    }
    once * once / (2.0 * twice + once * rows / (events - rows))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use noctua_sql::Type;
    use noctua_time::Zone;
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// The estimate over the truth, for pairs of values of which `share` are sampled.
    fn error(events: u64, share: f64, pair: impl Fn(&mut ChaCha8Rng) -> [u32; 2]) -> f64 {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let all: Vec<_> = (0..events).map(|_| pair(&mut rng)).collect();
        let some: Vec<_> = all.iter().filter(|_| rng.random_bool(share)).collect();
        let axis = Axis { ty: Type::Date, zone: Zone::UTC };
        let mut sample = Sample::new(axis, some.iter().map(|_| None));
        for (at, name) in ["a", "b"].into_iter().enumerate() {
            sample.insert(Expr::column(name), some.iter().map(|pair| pair[at].to_le_bytes()));
        }
        sample.groups(None, [0, 1], events) / all.iter().collect::<HashSet<_>>().len() as f64
    }

    #[test]
    fn keys_that_share_a_slot_are_told_apart() {
        assert_eq!(occurrences(&[0, 1, 2, 1, 3, 3, 3, 3, 3, u64::MAX, u64::MAX - 1]), [4, 1, 1]);
        assert_eq!(occurrences(&[]), [0; 3]);
    }

    #[test]
    fn a_sample_of_everything_is_exact() {
        assert_eq!(
            error(5_000, 1.0, |rng| [rng.random_range(0..90), rng.random_range(0..70)]),
            1.0
        );
    }

    #[test]
    fn correlated_values_are_not_multiplied() {
        let city_and_country = |rng: &mut ChaCha8Rng| {
            let city = rng.random_range(0..500);
            [city, city / 5]
        };
        assert_eq!(error(100_000, 0.1, city_and_country), 1.0);
    }

    #[test]
    fn groups_that_the_sample_missed_are_allowed_for() {
        for values in [100, 300, 1_000, 1_000_000] {
            let error = error(100_000, 0.05, |rng| [(); 2].map(|()| rng.random_range(0..values)));
            assert!((0.75..1.15).contains(&error), "{values} values a side: {error}");
        }
    }

    #[test]
    fn a_long_tail_is_underestimated_within_reason() {
        let zipf = |rng: &mut ChaCha8Rng| 300_f64.powf(rng.random()) as u32;
        let error = error(100_000, 0.1, |rng| [zipf(rng), zipf(rng)]);
        assert!((0.5..1.0).contains(&error), "{error}");
    }
}
