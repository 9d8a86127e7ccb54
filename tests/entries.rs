//! Arbitrary bytes, and entries with a few bytes changed, into the entry reader.

use std::collections::BTreeMap;
use std::time::Duration;

use jobcell::internals::FetchRequest;
use jobcell::internals::{End, Entry, Metadata, Settlement};
use jobcell::internals::{Queue, Redis};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use serde_json::value::RawValue;

use crate::support::*;

/// JSON that a parser is apt to change or refuse.
fn awkward_value() -> impl Strategy<Value = String> {
    let leaves = r#"9007199254740993 1.50 -0 1e999 null [] {} "\u0000" "\/é\u00e9" "\ud800" "\\" "}" {"uid":"inner"}"#;
    let deep = format!("{}{}", "[".repeat(1001), "]".repeat(1001));
    let leaf = select(Vec::from_iter(leaves.split(' ').map(str::to_owned).chain([deep])));
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(|items| format!("[{} ]", items.join(","))),
            inner.prop_map(|value| format!("{{ \"k\":\n{value}}}")),
        ]
    })
}

fn readable_entry() -> impl Strategy<Value = String> {
    let uid = select(&[r#""uid":"own""#, r#""uid" : "own""#, r#""\u0075id":"own""#, r#""uid":"""#, r#""uid":null"#]);
    let fields = (uid, awkward_value(), awkward_value()).prop_flat_map(|(uid, params, unknown)| {
        let (params, unknown) = (format!(r#""params":[{params}]"#), format!(r#""x\ty":{unknown}"#));
        let others = [uid, &params, &unknown, r#""attempts":2"#, r#""available_at":"?""#, r#""jobcell":{"snoozes":1}"#];
        let fields = subsequence(others.map(str::to_owned).to_vec(), 0..=others.len());
        fields.prop_map(|fields| [fields, vec![r#""job_class":"\\A""#.to_owned()]].concat()).prop_shuffle()
    });
    (fields, select(&["", "", " \n"])).prop_map(|(fields, space)| format!("{space}{{{}}}{space}", fields.join(",")))
}

fn any_entry() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), select(br#"{}[]",:\u0e-. "#)];
    let edits = vec((any::<Index>(), 0..3_usize, vec(byte, 0..3)), 1..3);
    let mutated = (readable_entry(), edits).prop_map(|(entry, edits)| {
        edits.into_iter().fold(entry.into_bytes(), |mut bytes, (place, cut, added)| {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + cut), added);
            bytes
        })
    });
    prop_oneof![1 => vec(any::<u8>(), 0..64), 3 => readable_entry().prop_map(String::into_bytes), 6 => mutated]
}

fn read(bytes: &[u8]) -> Option<Entry> {
    Entry::parse(bytes.to_vec(), || "spare".to_owned()).ok()
}

/// The exact text of each field that jobcell does not own.
fn producers_fields(entry: &Entry) -> BTreeMap<String, &str> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(entry.text()).unwrap();
    let ours = ["uid", "jobcell_uid", "attempts", "available_at", "jobcell"];
    fields.into_iter().filter(|(name, _)| !ours.contains(&&**name)).map(|(name, value)| (name, value.get())).collect()
}

fn assert_same_job(after: &Entry, before: &Entry) {
    assert_eq!((&after.uid, &after.class, after.params()), (&before.uid, &before.class, before.params()));
    assert_eq!(producers_fields(after), producers_fields(before));
}

#[test]
fn any_json_is_fit_for_params_and_unknown_fields() {
    for_all(500, readable_entry(), |text| assert_eq!(read(text.as_bytes()).unwrap().text(), text));
}

#[test]
fn whatever_can_be_read_is_filed_again_with_the_producers_bytes() {
    for_all(5000, (any_entry(), any::<(u32, u32, i64)>()), |(bytes, (attempts, snoozes, due))| {
        let Some(entry) = read(&bytes) else { return };
        let marks = Metadata { snoozes, ..entry.metadata.clone() };
        let again = Entry::parse(entry.refiled(attempts, &marks, due).into(), || panic!("no uid")).unwrap();
        assert_same_job(&again, &entry);
        assert_eq!((again.attempts, again.metadata), (attempts, marks));
    });
}

/// Here a script writes the uid, so Lua and Rust must agree on which entries lack one.
#[test]
fn an_entry_keeps_its_uid_when_it_is_put_back_or_recovered() {
    let (server, runtime) = (Server::start(""), tokio::runtime::Builder::new_current_thread().enable_all().build());
    let runtime = runtime.unwrap();
    let queue = runtime.block_on(async { Queue::open(&Redis::connect(&server.url()).await?, "q").await }).unwrap();
    for_all(100, (vec(any_entry(), 1..20), any::<bool>()), |(entries, put_back)| {
        server.call::<()>("FLUSHALL");
        server.query::<()>(redis::cmd("LPUSH").arg("q:ready").arg(&entries));
        runtime.block_on(async {
            let mut rounds = Vec::new();
            for _ in 0..3 {
                let mut consumer = queue.consumer(Duration::from_secs(60)).await.unwrap();
                let reserved = consumer.exchange(FetchRequest::ready(20)).await.unwrap().reservations;
                for job in reserved.iter().filter(|_| put_back) {
                    consumer.settle(job.token, Settlement::bare(&job.entry, End::PutBack { started: false }));
                }
                consumer.flush().await.unwrap();
                consumer.lease().surrender().await.unwrap();
                rounds.push(Vec::from_iter(reserved.into_iter().map(|job| job.entry)));
            }
            let (readable, mut unreadable): (Vec<_>, Vec<_>) = entries.iter().partition(|bytes| read(bytes).is_some());
            assert!(rounds.iter().all(|round| round.len() == readable.len()));
            for ((first, second), third) in rounds[0].iter().zip(&rounds[1]).zip(&rounds[2]) {
                assert_same_job(second, first);
                assert_eq!(third.text(), second.text(), "crashes are counted by these bytes");
            }
            let mut buried: Vec<Vec<u8>> = server.call("HVALS q:dead_entries");
            buried.sort();
            unreadable.sort();
            assert_eq!(Vec::from_iter(&buried), unreadable);
        });
    });
}
