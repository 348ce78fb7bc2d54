//! Logarithms, exponentials and shares in integers, so that every platform gets the same bits.
//!
//! A fixed-point number is an `i64` with 32 bits after the point. Results are good to about 1e-8.

pub(crate) const POINT: u32 = 32;
pub(crate) const ONE: i64 = 1 << POINT;
pub(crate) const LN_2: i64 = 2_977_044_472;

/// A share of one whole, in the parts that [`parts`] counts.
pub(crate) const WHOLE: u64 = 1_000_000_000;

/// A fraction from 0 to 1 as billionths, in which any percentage that people write is exact.
pub(crate) fn parts(share: f64) -> u64 {
    (share * WHOLE as f64).round() as u64
}

pub(crate) fn multiply(a: i64, b: i64) -> i64 {
    ((i128::from(a) * i128::from(b)) >> POINT) as i64
}

/// `u64::isqrt`, but faster. The float only guesses, so every platform gets the same root.
pub(crate) fn square_root(number: u64) -> u64 {
    let mut root = ((number as f64).sqrt() as u64 + 1).min(u32::MAX.into());
    while root * root > number {
        root -= 1;
    }
    root
}

/// The natural logarithm of a whole number above zero.
pub(crate) fn ln(number: u64) -> i64 {
    const INVERSE_ODDS: [i64; 9] = [
        ONE / 17,
        ONE / 15,
        ONE / 13,
        ONE / 11,
        ONE / 9,
        ONE / 7,
        ONE / 5,
        ONE / 3,
        ONE,
    ];
    // With number = m 2^power and m in 1..2, ln m = 2 (z + z^3/3 + ...) for z = (m - 1) / (m + 1).
    let power = number.ilog2();
    let fraction = (number << (63 - power) << 1) >> POINT;
    let z = ((fraction << POINT) / (fraction + 2 * ONE as u64)) as i64;
    // Since z is below a third, these products fit in 64 bits.
    let square = (z * z) >> POINT;
    let mut series = 0;
    for inverse in INVERSE_ODDS {
        series = ((series * square) >> POINT) + inverse;
    }
    i64::from(power) * LN_2 + multiply(2 * z, series)
}

/// `number` times e to the power `exponent`, rounded, or `u64::MAX` if that is less.
pub(crate) fn scale_by_exp(number: u64, exponent: i64) -> u64 {
    let (doublings, rest) = (exponent.div_euclid(LN_2), exponent.rem_euclid(LN_2));
    let mut series = ONE as u64;
    for term in (1..=10).rev() {
        series = ONE as u64 + multiply(series as i64, rest) as u64 / term;
    }
    let product = u128::from(number) * u128::from(series);
    let scaled = match i64::from(POINT) - doublings {
        128.. => 0,
        shift @ 1.. => (product + (1 << (shift - 1))) >> shift,
        shift => product.saturating_mul(1 << (-shift).min(64)),
    };
    scaled.try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
#[allow(
    clippy::disallowed_methods,
    reason = "the platform's functions are only the yardstick"
)]
mod tests {
    use super::*;

    #[test]
    fn ln_agrees_with_floating_point_at_every_magnitude() {
        let rng = simdrill::Sim::new(1).rng("numbers");
        let random = (0..6_400).map(|index| (rng.next_u64() >> (index % 64)).max(1));
        for number in random.chain([1, 2, 3, u64::MAX]) {
            let error = ln(number) as f64 / ONE as f64 - (number as f64).ln();
            assert!(error.abs() < 1e-8, "ln {number} is off by {error}");
        }
    }

    #[test]
    fn a_square_root_is_exact_on_both_sides_of_a_square() {
        let rng = simdrill::Sim::new(1).rng("roots");
        let roots = (0..6_400).map(|index| rng.next_u64() >> (32 + index % 32));
        let squares = roots.chain([u32::MAX.into()]).map(|root| root * root);
        let near = squares.flat_map(|square| [square.saturating_sub(1), square, square + 1]);
        for number in near.chain([u64::MAX]) {
            assert_eq!(square_root(number), number.isqrt(), "{number}");
        }
    }

    #[test]
    fn exp_agrees_with_floating_point_and_saturates() {
        for hundredths in -1_000..1_500 {
            let exact = 1e12 * (hundredths as f64 / 100.0).exp();
            let scaled = scale_by_exp(1_000_000_000_000, hundredths * ONE / 100) as f64;
            assert!(
                (scaled / exact - 1.0).abs() < 2e-8,
                "{scaled} is not {exact}"
            );
        }
        assert_eq!(scale_by_exp(7, 0), 7);
        assert_eq!(scale_by_exp(1, 500 * ONE), u64::MAX);
        assert_eq!(scale_by_exp(u64::MAX, -500 * ONE), 0);
    }
}
