//! Keys that are already in order, or in reverse order. The host finishes them in one reading.

use crate::Key;

/// Keys are compared in windows of this many, so that the compiler unrolls the loop over each.
const WINDOW: usize = 17;

/// Sorts `keys` if they ascend or descend, and returns whether they did.
pub fn sort_if_presorted<K: Key>(keys: &mut [K]) -> bool {
    let [first, .., last] = *keys else { return true };
    if !last.precedes(first) {
        return all_neighbours(keys, |left, right| !right.precedes(left));
    }
    let descends = all_neighbours(keys, |left, right| !left.precedes(right));
    if descends {
        keys.reverse();
    }
    descends
}

/// Whether every key and the one after it pass `test`.
fn all_neighbours<K: Key>(keys: &[K], test: impl Fn(K, K) -> bool) -> bool {
    let passes = |window: &[K]| window.is_sorted_by(|&left, &right| test(left, right));
    // Each window shares its last key with the next, and the tail covers what they leave over.
    let mut windows = keys.windows(WINDOW).step_by(WINDOW - 1);
    let tail = &keys[keys.len().saturating_sub(WINDOW)..];
    // The tail goes first, which rejects a sorted slice with new keys appended at once.
    passes(tail) && windows.all(passes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::{Pattern, Sample, assert_same, assert_sorted, for_each_key};

    /// Compares the answer and the keys with what the tests' own order says.
    fn check<K: Key + Sample>(input: &[K]) {
        let ascends = input.is_sorted_by(|left, right| left.order(right).is_le());
        let descends = input.is_sorted_by(|left, right| left.order(right).is_ge());
        let mut keys = input.to_vec();
        assert_eq!(sort_if_presorted(&mut keys), ascends || descends);
        if ascends || descends {
            assert_sorted(input, &keys);
        } else {
            assert_same(&keys, input);
        }
    }

    #[test]
    fn one_swap_anywhere_is_found() {
        for len in 0..4 * WINDOW {
            for pattern in [Pattern::Sorted, Pattern::Reversed, Pattern::Equal] {
                let input = pattern.keys::<i32>(len);
                check(&input);
                for index in 1..len {
                    let mut swapped = input.clone();
                    swapped.swap(index - 1, index);
                    check(&swapped);
                }
            }
        }
    }

    #[test]
    fn zeros_nans_and_equal_keys_follow_the_documented_order() {
        fn check_triples<K: Key + Sample>() {
            for &first in K::EDGES {
                for &second in K::EDGES {
                    for &third in K::EDGES {
                        check(&[first, second, third]);
                    }
                }
            }
        }
        for_each_key!(check_triples());
    }
}
