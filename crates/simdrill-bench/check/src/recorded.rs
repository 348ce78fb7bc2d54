//! Both checkers on Porcupine's recorded histories.
//!
//! One small parser feeds both sides the same operations. Failed operations, and reads with no
//! reply, constrain nothing; both sides are spared them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use simdrill_check::{CasInput, CasRegister, Effect, History, Kv, KvInput, Model, Recorder, Reply};

use crate::peer::{self, Etcd, OneKey};
use crate::timing::{ROUNDS, median, time};

pub(crate) fn compare(directory: &Path) -> Result<()> {
    println!("| Histories | Files | simdrill | porcupine-rs | Ratio | Target |");
    println!("|---|--:|--:|--:|--:|--:|");
    row::<_, Etcd>(
        directory,
        "porcupine-etcd",
        20,
        &CasRegister::new(None),
        etcd_event,
    )?;
    row::<_, OneKey>(directory, "porcupine-kv/c50-ok", 3, &Kv::new(), kv_event)
}

enum Event<M: Model> {
    Invoke(M::Input),
    Ok(M::Output),
    Fail,
    Info,
}

type Parser<M> = fn(&str) -> Result<(u32, Event<M>)>;

struct Case<M: Model, P: porcupine_rs::Model> {
    file: String,
    verdict: String,
    ours: History<M::Input, M::Output>,
    theirs: BTreeMap<String, Vec<porcupine_rs::Operation<P>>>,
}

fn row<M, P>(directory: &Path, prefix: &str, target: u32, model: &M, parse: Parser<M>) -> Result<()>
where
    M: Model<Input: Clone, Output: Clone>,
    P: porcupine_rs::Model<Op = (M::Input, Option<M::Output>)>,
{
    let table = fs::read_to_string(directory.join("expected.tsv"))?;
    let mut cases = Vec::new();
    for line in table.lines().filter(|line| line.starts_with(prefix)) {
        let [file, _, _, verdict, _] = line.split('\t').collect::<Vec<_>>()[..] else {
            bail!("not a row of expected.tsv: {line}");
        };
        cases.push(load::<M, P>(directory, file, verdict, model, parse).context(file.to_owned())?);
    }
    ensure!(
        !cases.is_empty(),
        "expected.tsv lists nothing under {prefix}"
    );

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(time(|| {
            cases.iter().try_for_each(|case| {
                let verdict = simdrill_check::check(model, &case.ours).name();
                ensure!(
                    verdict == case.verdict,
                    "simdrill finds {} {verdict}",
                    case.file
                );
                Ok(())
            })
        })?);
        theirs.push(time(|| {
            cases.iter().try_for_each(|case| {
                let passed = case
                    .theirs
                    .values()
                    .all(|key| porcupine_rs::check_operations(key));
                ensure!(
                    passed == (case.verdict == "linearizable"),
                    "porcupine-rs errs on {}",
                    case.file
                );
                Ok(())
            })
        })?);
    }
    let (ours, theirs) = (median(ours), median(theirs));
    let ratio = theirs / ours;
    let met = if ratio >= f64::from(target) {
        "met"
    } else {
        "MISSED"
    };
    println!(
        "| {prefix} | {} | {ours:.2} ms | {theirs:.2} ms | {ratio:.1}x | {target}x, {met} |",
        cases.len()
    );
    Ok(())
}

fn load<M, P>(
    directory: &Path,
    file: &str,
    verdict: &str,
    model: &M,
    parse: Parser<M>,
) -> Result<Case<M, P>>
where
    M: Model<Input: Clone, Output: Clone>,
    P: porcupine_rs::Model<Op = (M::Input, Option<M::Output>)>,
{
    let recorder = Recorder::new();
    let mut open = BTreeMap::new();
    let mut theirs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut add = |input: M::Input, output: Option<M::Output>, start, end| {
        if output.is_some() || model.effect(&input, None) != Effect::Read {
            let key = theirs.entry(model.key(&input).into_owned()).or_default();
            key.push(peer::operation((input, output), start, end));
        }
    };
    for (position, line) in fs::read_to_string(directory.join(file))?
        .lines()
        .enumerate()
    {
        match parse(line).with_context(|| format!("line {}", position + 1))? {
            (process, Event::Invoke(input)) => {
                open.insert(
                    process,
                    (recorder.invoke(process, input.clone()), input, position),
                );
            }
            (process, completion) => {
                let (call, input, start) = open.remove(&process).context("no invocation")?;
                match completion {
                    Event::Ok(output) => {
                        call.ok(output.clone());
                        add(input, Some(output), start, Some(position));
                    }
                    Event::Fail => call.fail(),
                    _ => add(input, None, start, None),
                }
            }
        }
    }
    for (_, input, start) in open.into_values() {
        add(input, None, start, None);
    }
    Ok(Case {
        file: file.to_owned(),
        verdict: verdict.to_owned(),
        ours: recorder.history(),
        theirs,
    })
}

fn etcd_event(line: &str) -> Result<(u32, Event<CasRegister<Option<i64>>>)> {
    let words: Vec<_> = line
        .split([' ', '\t', '[', ']'])
        .filter(|word| !word.is_empty())
        .collect();
    let event = match words.get(4..).context("too few columns")? {
        [":invoke", ":read", _] => Event::Invoke(CasInput::Read),
        [":invoke", ":write", value] => Event::Invoke(CasInput::Write(Some(value.parse()?))),
        [":invoke", ":cas", from, to] => Event::Invoke(CasInput::Cas {
            from: Some(from.parse()?),
            to: Some(to.parse()?),
        }),
        [":ok", ":read", value] => Event::Ok(Reply::Value(value.parse().ok())),
        [":ok", ..] => Event::Ok(Reply::Done),
        [":fail", ..] => Event::Fail,
        [":info", ..] => Event::Info,
        _ => bail!("not an operation"),
    };
    Ok((words[3].parse()?, event))
}

fn kv_event(line: &str) -> Result<(u32, Event<Kv>)> {
    let values: Vec<_> = (line.trim_matches(['{', '}']).split(", "))
        .filter_map(|entry| Some(entry.split_once(' ')?.1.trim_matches('"')))
        .collect();
    let event = match values.get(1..).context("too few entries")? {
        [":invoke", ":get", key, _] => Event::Invoke(KvInput::get(*key)),
        [":invoke", ":put", key, value] => Event::Invoke(KvInput::put(*key, *value)),
        [":invoke", ":append", key, value] => Event::Invoke(KvInput::append(*key, *value)),
        [":ok", ":get", _, value] => Event::Ok(Reply::Value((*value).to_owned())),
        [":ok", ..] => Event::Ok(Reply::Done),
        _ => bail!("not an operation"),
    };
    Ok((values[0].parse()?, event))
}
