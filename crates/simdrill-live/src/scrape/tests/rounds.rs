//! Two instances that Prometheus scrapes every 10 s, one of them 4 s after the other.

use crate::scrape::rounds::{Rounds, Series};
use crate::scrape::{histogram, selector::Selector, source::Wanted};
use std::time::Duration;

fn series(name: &str, instance: &str, times: &[f64], latest: Option<f64>) -> Series {
    Series {
        name: name.into(),
        labels: [("instance".into(), instance.into())].into(),
        times: times.into(),
        latest,
    }
}

fn wanted() -> Wanted {
    Wanted {
        mapped: vec![Selector::named("calls")],
        ..Wanted::default()
    }
}

/// Each instance has made one call a second. A page is its time, its total and its blur.
fn next(rounds: &mut Rounds, scraped: &[(&str, f64)]) -> Result<Option<(f64, f64, u64)>, String> {
    let series = scraped
        .iter()
        .map(|&(instance, at)| series("calls", instance, &[at], Some(at)));
    let page = rounds.next(series.collect(), &wanted())?;
    Ok(page.map(|(page, at)| {
        (
            at,
            page.sum(&Selector::named("calls")),
            page.blur.unwrap().as_secs(),
        )
    }))
}

fn started() -> Rounds {
    let mut rounds = Rounds::new(Duration::from_secs(10));
    assert_eq!(
        next(&mut rounds, &[("a", 10.0), ("b", 14.0)]),
        Ok(Some((14.0, 24.0, 4)))
    );
    rounds
}

#[test]
fn a_page_needs_a_new_sample_from_every_instance() {
    let mut rounds = started();
    assert_eq!(next(&mut rounds, &[("a", 10.0), ("b", 14.0)]), Ok(None));
    assert_eq!(next(&mut rounds, &[("a", 20.0), ("b", 14.0)]), Ok(None));
    assert_eq!(
        next(&mut rounds, &[("a", 20.0), ("b", 24.0)]),
        Ok(Some((24.0, 44.0, 4)))
    );
}

#[test]
fn an_instance_that_vanishes_is_an_error_until_another_takes_its_place() {
    let mut rounds = started();
    for at in [40.0, 50.0] {
        assert!(
            next(&mut rounds, &[("a", at)])
                .unwrap_err()
                .contains(r#"instance="b""#)
        );
    }
    // Its counter holds calls from before it was seen, so it begins with a gap.
    assert!(next(&mut rounds, &[("a", 60.0), ("c", 61.0)]).is_err());
    assert_eq!(
        next(&mut rounds, &[("a", 70.0), ("c", 71.0)]),
        Ok(Some((71.0, 141.0, 1)))
    );
}

#[test]
fn a_series_that_the_last_scrape_lacked_is_not_on_the_page() {
    let all = vec![
        series("calls", "a", &[10.0, 20.0], Some(1.0)),
        series("stale", "a", &[10.0], Some(1.0)),
        series("foreign", "z", &[20.0], Some(1.0)),
        series("native", "a", &[20.0], None),
    ];
    let (page, _) = Rounds::new(Duration::from_secs(10))
        .next(all, &wanted())
        .unwrap()
        .unwrap();
    assert_eq!(
        ["calls", "stale", "foreign"].map(|name| page.has_metric(name)),
        [true, false, false]
    );
    assert!(
        histogram::lack(&Selector::named("native"), &page)
            .unwrap()
            .contains("native histogram")
    );
}

#[test]
fn the_interval_is_that_of_the_slowest_instance_that_is_still_scraped() {
    let all = [
        series("calls", "often", &[280.0, 285.0, 290.0, 295.0], None),
        series(
            "calls",
            "missed one",
            &[230.0, 245.004, 275.0, 290.001],
            None,
        ),
        series("calls", "gone", &[0.0, 60.0, 120.0], None),
        series("foreign", "z", &[100.0, 300.0], None),
    ];
    assert_eq!(
        Rounds::interval(&all, &wanted(), 300.0),
        Some(Duration::from_secs(15))
    );
}
