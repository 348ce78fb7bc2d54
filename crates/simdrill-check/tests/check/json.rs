//! What JSON Lines means beyond Jepsen's formats: a null is a value, and times count.

use simdrill_check::Budget;
use simdrill_check::file::{Order, ReadError, Reader};

use crate::files::EDN;

/// Each event is a process, a type, an operation, a value and a time.
fn verdict(events: &[[&str; 5]], order: Option<Order>) -> Result<&'static str, ReadError> {
    let lines = events.iter().map(|[process, kind, f, value, time]| {
        format!(r#"{{"process": {process}, "type": "{kind}", "f": "{f}", "value": {value}, "time": {time}}}"#)
    });
    let reader = Reader::new("Register".parse().unwrap()).order(order);
    let history = reader.read(&Vec::from_iter(lines).join("\n"))?;
    Ok(history.check(Budget::default()).name())
}

/// A reader's log and then a writer's. The read of null is stale if it began after the write.
fn joined<'a>(read: [&'a str; 2], write: [&'a str; 2]) -> [[&'a str; 5]; 4] {
    [
        ["1", "invoke", "read", "null", read[0]],
        ["1", "ok", "read", "null", read[1]],
        ["2", "invoke", "write", "7", write[0]],
        ["2", "ok", "write", "7", write[1]],
    ]
}

#[test]
fn a_read_of_null_after_an_acknowledged_write_is_a_lost_write() {
    let mut events = joined(["null"; 2], ["null"; 2]);
    assert_eq!(verdict(&events, None), Ok("linearizable"));
    events.rotate_left(2);
    assert_eq!(verdict(&events, None), Ok("not-linearizable"));
}

#[test]
fn times_that_run_backwards_are_refused_until_an_order_is_chosen() {
    for (later, earlier) in [
        ("10", "9"),
        ("1700000000000000001", "1700000000000000000"),
        ("1.25", "\"1.2\""),
        ("\"2026-01-01T10:00:00.5Z\"", "\"2026-01-01 10:00:00\""),
        (
            "\"2026-01-01T09:00:00-01:30\"",
            "\"2026-01-01T11:15:00+01:00\"",
        ),
    ] {
        let events = joined([later; 2], [earlier; 2]);
        let error = verdict(&events, None).unwrap_err();
        assert_eq!(error.line(), 3);
        assert!(error.cause().contains("backwards from line 2"), "{error}");
        assert_eq!(verdict(&events, Some(Order::Time)), Ok("not-linearizable"));
        assert_eq!(verdict(&events, Some(Order::Position)), Ok("linearizable"));
    }
}

#[test]
fn operations_that_touch_at_one_time_overlap() {
    let mut events = joined(["5", "5"], ["1", "5"]);
    for _ in 0..2 {
        assert_eq!(verdict(&events, Some(Order::Time)), Ok("linearizable"));
        events.rotate_left(2);
    }
}

#[test]
fn a_process_keeps_its_own_order_at_one_time() {
    let mut events = joined(["5"; 2], ["5"; 2]);
    events.rotate_left(2);
    events.iter_mut().for_each(|event| event[0] = "1");
    assert_eq!(verdict(&events, Some(Order::Time)), Ok("not-linearizable"));
}

#[test]
fn a_time_that_cannot_be_compared_is_never_guessed() {
    let events = joined(["1", "\"noon\""], ["3", "4"]);
    assert_eq!(verdict(&events, None).unwrap_err().line(), 2);
    assert_eq!(verdict(&events, Some(Order::Position)), Ok("linearizable"));
    let events = joined(["1", "2"], ["null", "4"]);
    assert_eq!(verdict(&events, Some(Order::Time)).unwrap_err().line(), 3);
    let reader = Reader::new("cas-register".parse().unwrap());
    assert!(reader.order(Some(Order::Time)).read(EDN).is_err());
}
