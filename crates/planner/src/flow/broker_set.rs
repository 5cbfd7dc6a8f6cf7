//! Sets of brokers as bits, so that one step of a search looks at every broker at once.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A set of broker indexes below `64 * W`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BrokerSet<const W: usize>([u64; W]);

impl<const W: usize> BrokerSet<W> {
    pub const EMPTY: Self = Self([0; W]);

    pub fn of(broker: usize) -> Self {
        Self(std::array::from_fn(|word| if word == broker / 64 { 1 << (broker % 64) } else { 0 }))
    }

    pub fn insert(&mut self, broker: usize) {
        *self |= Self::of(broker);
    }

    pub fn remove(&mut self, broker: usize) {
        *self -= Self::of(broker);
    }

    pub fn contains(&self, broker: usize) -> bool {
        self.0[broker / 64] >> (broker % 64) & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    pub fn intersects(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn first(self) -> Option<usize> {
        self.iter().next()
    }

    /// The members in rising order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut word = 0;
        let mut bits = self.0[0];
        std::iter::from_fn(move || {
            while bits == 0 {
                word += 1;
                bits = *self.0.get(word)?;
            }
            let bit = bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(word * 64 + bit)
        })
    }

    /// The members from `first` upwards, and then those below it.
    pub fn iter_from(self, first: usize) -> impl Iterator<Item = usize> {
        let bits_below = |word: usize| first.saturating_sub(word * 64).min(64) as u32;
        let below = Self(std::array::from_fn(|word| !u64::MAX.unbounded_shl(bits_below(word))));
        (self - below).iter().chain((self & below).iter())
    }

    pub fn filter(self, keep: impl Fn(usize) -> bool) -> Self {
        self.iter().filter(|&broker| keep(broker)).collect()
    }
}

impl<const W: usize> FromIterator<usize> for BrokerSet<W> {
    fn from_iter<I: IntoIterator<Item = usize>>(brokers: I) -> Self {
        brokers.into_iter().fold(Self::EMPTY, |set, broker| set | Self::of(broker))
    }
}

macro_rules! operator {
    ($binary:ident $method:ident, $assign:ident $assign_method:ident, $words:expr) => {
        impl<const W: usize> $binary for BrokerSet<W> {
            type Output = Self;

            fn $method(mut self, other: Self) -> Self {
                self.$assign_method(other);
                self
            }
        }

        impl<const W: usize> $assign for BrokerSet<W> {
            fn $assign_method(&mut self, other: Self) {
                let mut word = 0;
                while word < W {
                    self.0[word] = $words(self.0[word], other.0[word]);
                    word += 1;
                }
            }
        }
    };
}

operator!(BitAnd bitand, BitAndAssign bitand_assign, |a: u64, b: u64| a & b);
operator!(BitOr bitor, BitOrAssign bitor_assign, |a: u64, b: u64| a | b);
operator!(Sub sub, SubAssign sub_assign, |a: u64, b: u64| a & !b);
