//! Damaged histories. `PROPTEST_CASES=1000000` makes a longer run.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use simdrill_check::Budget;
use simdrill_check::file::{ModelKind, Reader};

use crate::files::{EDN, JSON, LOG};

const KV: &str = r#"{:process 0, :type :invoke, :f :append, :key "k", :value "x"}
{:process 1, :type :invoke, :f :get, :key "k", :value nil}
{:process 0, :type :ok, :f :append, :key "k", :value "x"}
{:process 1, :type :ok, :f :get, :key "k", :value "x"}
"#;

fn patch() -> impl Strategy<Value = String> {
    prop_oneof![
        r##"[\[\]{}()"#_\\;:,\n\r 0-9a/é٣-]{0,3}"##,
        r"(#_|#a |#:a|#\{|##Inf|\\newline|0x|36r|1e999|1/0|-9223372036854775809|nil|null){1,3}",
        r"( :ok | :invoke | :key 1 | :value |INFO a - |jepsen.util |:nemesis)",
        r"\PC{1,2}",
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_gives_a_verdict_or_a_line_within_it(
        sample in select(&[LOG, EDN, JSON, KV][..]),
        damage in prop::collection::vec((any::<Index>(), 0..4usize, patch()), 1..4),
        independent in prop::bool::weighted(0.05),
    ) {
        let mut text = sample.to_owned();
        for (index, length, patch) in damage {
            let start = text.floor_char_boundary(index.index(text.len()));
            text.replace_range(start..text.ceil_char_boundary(start + length), &patch);
        }
        let kind = if sample == KV { ModelKind::Kv } else { ModelKind::CasRegister };
        match Reader::new(kind).independent(independent).read(&text) {
            Ok(history) => prop_assert!(!history.check(Budget::default()).to_string().is_empty()),
            Err(error) => {
                let lines = text.split(['\n', '\r']).count();
                prop_assert!((1..=lines).contains(&error.line()), "{error}");
            }
        }
    }

    /// The parser recurses, so nesting that it did not count would overflow the stack.
    #[test]
    fn no_noise_hides_deep_nesting(noise in r##"[a"\\;#_ \n]{0,6}"##) {
        let deep = format!("{}{}", "[".repeat(1_000), "]".repeat(1_000));
        let text = format!("{{:process 0 :type :invoke :f :write :value [{noise} {deep}]}}");
        if let Ok(history) = Reader::new(ModelKind::Register).read(&text) {
            prop_assert!(!history.describe()[0].input.contains(&deep), "{noise:?}");
        }
    }
}
