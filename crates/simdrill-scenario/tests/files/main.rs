//! Tests of files as users write them, through the public API.

mod bad_input;
mod fixture;
mod keys;
mod kv;
mod verdicts;
mod warnings;
