//! Seeded fuzzing of selectors, URLs and pages. `SIMDRILL_FUZZ_CASES` runs more cases.

use super::mapping::{FAILURES, between, by_status, spring};
use crate::client::Url;
use crate::scrape::selector::Selector;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

const PIECES: &str = "{ } \" ' ` \\ , = =~ !~ ( ) [ ] | * {9999} # : / ? @ % . - 0 9 e999 e308 +Inf NaN le \
                      é 演 \u{feff} \0 \t \r \n \u{a0}";

/// Gives `check` many copies of `sample`, each with a few parts cut, doubled or added.
fn mutations(sample: &str, mut check: impl FnMut(&str)) {
    let cases = std::env::var("SIMDRILL_FUZZ_CASES").map_or(1500, |cases| cases.parse().unwrap());
    let pieces: Vec<_> = PIECES.split(' ').chain([" "]).collect();
    let mut draws = ChaCha8Rng::seed_from_u64(9);
    let mut below = |bound: usize| draws.next_u32() as usize % bound;
    for _ in 0..cases {
        let mut letters: Vec<char> = sample.chars().collect();
        for _ in 0..=below(3) {
            let start = below(letters.len() + 1);
            let part = start..letters.len().min(start + below(4) * below(4));
            let new = match below(4) {
                0 => Vec::new(),
                1 => letters[part.clone()].repeat(2),
                _ => pieces[below(pieces.len())].chars().collect(),
            };
            letters.splice(part, new);
        }
        check(&String::from_iter(letters));
    }
}

#[test]
fn a_selector_is_read_or_refused_and_none_matches_by_accident() {
    let labels = [("status".to_owned(), "xxx503xxx".to_owned())].into();
    let mut read = 0;
    mutations(r#"m{status=~"5\\d(3|4)", a!='b', c!~`d`}"#, |text| {
        if let Ok(selector) = text.parse::<Selector>() {
            read += 1;
            let is_loosened = !text.contains("status=~") || text.contains('*');
            assert!(is_loosened || !selector.matches(&labels), "{text}");
        }
    });
    assert!(read > 100, "{read}");
}

#[test]
fn a_base_url_that_is_read_takes_every_route_and_keeps_its_host() {
    let mut read = 0;
    mutations("http://[::1]:9095/admin/", |text| {
        if let Ok(base) = Url::parse_base(text) {
            read += 1;
            let stop = base.route("/drill/stop");
            assert!(stop.uri().path().ends_with("/drill/stop"), "{text}");
            assert_eq!(stop.host_and_port(), base.host_and_port(), "{text}");
        }
    });
    assert!(read > 100, "{read}");
}

#[test]
fn a_damaged_page_gives_a_gap_or_buckets_that_ascend_to_infinity() {
    let mut read = 0;
    mutations(&(spring(15) + FAILURES), |text| {
        let slice = between(by_status(), None, &spring(5), text);
        if let Some(buckets) = slice.and_then(|slice| slice.buckets) {
            read += 1;
            assert!(buckets.is_sorted_by(|a, b| a.0 <= b.0), "{text}");
            assert_eq!(buckets.last().unwrap().0, f64::INFINITY, "{text}");
        }
    });
    assert!(read > 100, "{read}");
}
