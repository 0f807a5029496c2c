use twox_hash::XxHash64;

use crate::{Envelope, Error, Result};

/// A consumer that could get a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// The same for every producer.
    pub id: String,
    /// Above 0.
    pub weight: u32,
}

impl Candidate {
    /// For testing a scheduler.
    pub fn new(id: impl Into<String>, weight: u32) -> Self {
        Self { id: id.into(), weight }
    }
}

/// Chooses the one consumer of each message. Add your own with [`Builder::scheduler`](crate::Builder::scheduler).
pub trait Scheduler: Send + Sync + 'static {
    /// The picker for all messages that match exactly these consumers. There is at least one, and they are in order of id.
    fn picker(&self, candidates: &[Candidate]) -> Picker;
}

/// Gives the place of a message's consumer among the candidates. It runs under a lock, so it must not block or publish.
pub type Picker = Box<dyn FnMut(&Envelope) -> Result<usize> + Send>;

/// Interleaved, and exactly in proportion to the weights.
#[derive(Clone, Copy, Debug)]
pub struct WeightedRoundRobin;

impl Scheduler for WeightedRoundRobin {
    fn picker(&self, candidates: &[Candidate]) -> Picker {
        // Each earns its weight every turn, and the richest pays for them all.
        let mut accounts: Vec<(i64, i64)> = candidates.iter().map(|one| (one.weight.into(), 0)).collect();
        let total: i64 = accounts.iter().map(|(weight, _)| weight).sum();
        Box::new(move |_| {
            let mut richest = (0, i64::MIN);
            for (place, (weight, credit)) in accounts.iter_mut().enumerate() {
                *credit += *weight;
                richest = if *credit > richest.1 { (place, *credit) } else { richest };
            }
            accounts.get_mut(richest.0).into_iter().for_each(|(_, credit)| *credit -= total);
            Ok(richest.0)
        })
    }
}

/// Each pick is independent, with a chance in proportion to the weight.
#[derive(Clone, Copy, Debug)]
pub struct WeightedRandom;

impl Scheduler for WeightedRandom {
    fn picker(&self, candidates: &[Candidate]) -> Picker {
        let mut total = 0;
        let ends: Vec<u64> = (candidates.iter())
            .map(|one| {
                total += u64::from(one.weight);
                total
            })
            .collect();
        Box::new(move |_| {
            let drawn = rand::random_range(0..total.max(1));
            Ok(ends.partition_point(|end| *end <= drawn))
        })
    }
}

/// The affinity key picks a place on a ring, so a consumer that joins or leaves moves only its own keys.
///
/// A consumer's point number `n` is the XXH64 of its id with the seed `n`, and a key's place is its XXH64 with the seed
/// 0. That never changes. Weights above 0 all count alike.
#[derive(Clone, Copy, Debug)]
pub struct ConsistentHashing {
    points: u32,
}

impl ConsistentHashing {
    /// With so many points for each consumer.
    pub fn new(points: u32) -> Self {
        Self { points }
    }
}

pub(super) fn hash_of_key(key: &str) -> u64 {
    XxHash64::oneshot(0, key.as_bytes())
}

impl Scheduler for ConsistentHashing {
    fn picker(&self, candidates: &[Candidate]) -> Picker {
        let mut ring = Vec::new();
        for (place, candidate) in candidates.iter().enumerate() {
            ring.extend(
                (0..self.points).map(|point| (XxHash64::oneshot(point.into(), candidate.id.as_bytes()), place)),
            );
        }
        ring.sort_unstable();
        Box::new(move |envelope| {
            let missing = || Error::Message("consistent hashing needs an affinity key; set one on the message".into());
            let hash = hash_of_key(envelope.message.key().ok_or_else(missing)?);
            let next = ring.get(ring.partition_point(|(point, _)| *point < hash)).or(ring.first());
            Ok(next.map_or(0, |(_, place)| *place))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Message;

    fn candidates(weights: &[u32]) -> Vec<Candidate> {
        weights
            .iter()
            .enumerate()
            .map(|(number, weight)| Candidate::new(format!("consumer-{number}"), *weight))
            .collect()
    }

    /// For the keys `key-0`, `key-1` and so on.
    fn picks(scheduler: impl Scheduler, candidates: &[Candidate], count: u32) -> Vec<usize> {
        let mut pick = scheduler.picker(candidates);
        let envelope =
            |number| Envelope::new("f/a".parse().unwrap(), Message::new("").with_key(format!("key-{number}")));
        (0..count).map(|number| pick(&envelope(number)).unwrap()).collect()
    }

    fn shares(picks: &[usize], consumers: usize) -> Vec<u32> {
        (0..consumers).map(|place| picks.iter().filter(|picked| **picked == place).count() as u32).collect()
    }

    #[test]
    fn round_robin_interleaves() {
        assert_eq!(picks(WeightedRoundRobin, &candidates(&[100, 100, 50]), 5), [0, 1, 2, 0, 1]);
    }

    #[test]
    fn random_and_hashed_shares_are_near_their_due() {
        let random = shares(&picks(WeightedRandom, &candidates(&[1, 3]), 20_000), 2);
        let hashed = shares(&picks(ConsistentHashing::new(5_000), &candidates(&[1, 1, 1, 9]), 20_000), 4);

        // Eight standard deviations of the random one.
        assert!(hashed.iter().chain(&random[..1]).all(|share| share.abs_diff(5_000) < 500), "{random:?} {hashed:?}");
    }

    /// Producers of different releases must agree.
    #[test]
    fn the_ring_never_changes() {
        assert_eq!(hash_of_key(""), 0xef46_db37_51d8_e999);
        assert_eq!(
            picks(ConsistentHashing::new(5_000), &candidates(&[1; 4]), 12),
            [2, 2, 0, 3, 3, 3, 0, 1, 3, 0, 2, 3]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn each_round_gives_each_its_weight(weights in vec(1..30_u32, 1..6)) {
            let round: u32 = weights.iter().sum();

            for picks in picks(WeightedRoundRobin, &candidates(&weights), 2 * round).chunks(round as usize) {
                prop_assert_eq!(&shares(picks, weights.len()), &weights);
            }
        }

        #[test]
        fn a_leaver_moves_only_its_own_keys(count in 2..7_usize, leaver in 0..7_usize) {
            let all = candidates(&vec![100; count]);
            let mut rest = all.clone();
            let gone = rest.remove(leaver % count);

            let [before, after] = [&all, &rest].map(|among| picks(ConsistentHashing::new(50), among, 100));

            for (before, after) in before.into_iter().zip(after) {
                prop_assert!(all[before] == gone || all[before] == rest[after]);
            }
        }
    }
}
