//! Time and memory as a history from 10 clients grows.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use simdrill_check::{CasRegister, History, Kv, Model, check};

use crate::synthetic::{Shape, cas_input, kv_input, record};
use crate::timing::{ROUNDS, median, time};

pub(crate) const ROW_FLAG: &str = "--scaling-row";

pub(crate) fn print_table() -> Result<()> {
    println!("| Model, 10 clients on one key | Unknown | Operations | Time | Each | Peak memory |");
    println!("|---|--:|--:|--:|--:|--:|");
    for row in 0..rows().count() {
        let status = Command::new(std::env::current_exe()?)
            .args([ROW_FLAG, &row.to_string()])
            .status()?;
        ensure!(status.success(), "a scaling row failed");
    }
    Ok(())
}

pub(crate) fn run_row(row: usize) -> Result<()> {
    let (name, shape) = rows().nth(row).context("no such row")?;
    let milliseconds = match name {
        "kv" => measure(
            &Kv::new(),
            &record(&Kv::new(), shape, 1, kv_input).history(),
        )?,
        _ => {
            let model = CasRegister::new(0);
            measure(&model, &record(&model, shape, 1, cas_input).history())?
        }
    };
    println!(
        "| {name} | {}% | {} | {milliseconds:.1} ms | {:.2} µs | {} |",
        shape.unknown_per_mille / 10,
        shape.operations,
        milliseconds * 1e3 / shape.operations as f64,
        peak_kib().map_or("not measured".to_owned(), |kib| format!(
            "{} MiB",
            kib >> 10
        )),
    );
    Ok(())
}

fn rows() -> impl Iterator<Item = (&'static str, Shape)> {
    let kinds = [
        ("cas-register", 0),
        ("cas-register", 10),
        ("kv", 0),
        ("kv", 10),
    ];
    kinds.into_iter().flat_map(|(name, unknown_per_mille)| {
        [10_000, 100_000].map(|operations| {
            (
                name,
                Shape {
                    operations,
                    clients: 10,
                    unknown_per_mille,
                },
            )
        })
    })
}

fn measure<M: Model>(model: &M, history: &History<M::Input, M::Output>) -> Result<f64> {
    let once = || {
        let verdict = check(model, history);
        ensure!(
            verdict.is_linearizable(),
            "a correct store's history is {verdict}"
        );
        Ok(())
    };
    Ok(median(
        (0..ROUNDS).map(|_| time(once)).collect::<Result<_>>()?,
    ))
}

/// The whole process's peak resident size, on Linux.
fn peak_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.trim().strip_suffix(" kB")?.parse().ok()
}
