//! The drill rules, driven by scripted observations. No simulator takes part.

mod fixture;
mod queue;
mod relapse;
mod scrapes;

mod baseline;
mod condition;
mod drill_guard;
mod fuzz;
mod live;
mod preflight;
mod record;
mod recovery;
mod stopping;
mod verdicts;
