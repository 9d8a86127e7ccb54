//! The jobs of a chaos run, and the check that each one ended as it should.

use std::collections::HashMap;

use rand::prelude::*;

use crate::support::*;

/// What a job is bound for. Its uid is its index, with `j` in front.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Done,
    /// With one follow-up, which has the index as its params.
    Parent,
    /// With a batch, and a job to follow that.
    Batch,
    Dead,
    Cancelled,
    /// Of the job before it, and so never added.
    Duplicate,
}

const BATCH_SIZE: usize = 3;
const CANCELS_PER_WAVE: usize = 3;

impl Fate {
    fn jobs_done(self) -> usize {
        match self {
            Self::Done => 1,
            Self::Parent => 2,
            Self::Batch => BATCH_SIZE + 2,
            Self::Dead | Self::Cancelled | Self::Duplicate => 0,
        }
    }
}

#[derive(Default)]
pub struct Workload {
    fates: Vec<Fate>,
    to_be_done: usize,
}

impl Workload {
    pub fn push(&mut self, stage: &Stage, jobs: usize, random: &mut impl Rng) {
        let (mut lines, first) = (String::new(), self.fates.len());
        let mut add = |index: usize, fate: Fate, class: &str, params: &str, more: String| {
            lines += &format!("{{\"uid\":\"j{index}\",\"job_class\":\"{class}\",\"params\":{params},{more}}}\n");
            self.fates.push(fate);
            self.to_be_done += fate.jobs_done();
        };
        let cancelled = first..first + CANCELS_PER_WAVE;
        for (index, class) in cancelled.clone().zip(["probe", "limited"].iter().cycle()) {
            add(index, Fate::Cancelled, class, r#"{"quiet":true,"sleep_ms":200000}"#, r#""delay":"0ms""#.to_owned());
        }
        // Together at the start, so that no pair is split between two steps of the push.
        let unique = cancelled.end..cancelled.end + 20;
        for (index, fate) in unique.clone().zip([Fate::Done, Fate::Duplicate].into_iter().cycle()) {
            add(
                index,
                fate,
                "probe",
                r#"{"quiet":true,"fail":1}"#,
                format!(r#""unique":"{first}/{}""#, (index - unique.start) / 2),
            );
        }
        for index in unique.end..first + jobs {
            let parent = |failures| format!(r#"[{{"push":["bare",[{index}]]}},{{"fail":{failures}}}]"#);
            let probe = |orders| format!(r#"{{"quiet":true{orders}}}"#);
            let (fate, class, params) = match random.random_range(0..200) {
                0 => (Fate::Dead, "probe", probe(r#","fail":3"#)),
                1 => (Fate::Dead, "capable", parent(3)),
                2..4 => (Fate::Parent, "capable", parent(1)),
                4..14 => (Fate::Parent, "capable", parent(0)),
                14..20 => (Fate::Done, "probe", probe(r#","fail":2"#)),
                20..30 => (Fate::Done, "probe", probe(r#","sleep_ms":200"#)),
                30..32 => {
                    (Fate::Batch, "capable", format!(r#"[{{"push_batch":["bare",{BATCH_SIZE},"bare"]}},{{"fail":1}}]"#))
                }
                32..60 => (
                    Fate::Done,
                    "limited",
                    probe(&format!(r#","sleep_ms":5,"fail":{},"tag":{}"#, index % 2, index % 7)),
                ),
                _ => (Fate::Done, "probe", probe("")),
            };
            let delay = if random.random_ratio(1, 20) { random.random_range(1..1500) } else { 0 };
            add(index, fate, class, &params, format!(r#""delay":"{delay}ms""#));
        }
        stage.write("wave.jsonl", lines);
        stage.run("push --file wave.jsonl").ok();
        cancelled.for_each(|index| _ = stage.run(&format!("jobs cancel j{index}")).ok());
    }

    /// Follow-ups included.
    pub fn to_be_done(&self) -> usize {
        self.to_be_done
    }

    /// Checks every job against its kept result and its dead letter, and returns a summary.
    pub fn account(&self, stage: &Stage) -> String {
        let (mut done, mut follow_ups) = (vec![false; self.fates.len()], vec![0; self.fates.len()]);
        let index = |uid: &str| uid.strip_prefix('j').map(|index| index.parse::<usize>().unwrap());
        for keys in stage.redis.call::<Vec<String>>("KEYS quiote_queue:result:*").chunks(10_000) {
            let results: Vec<String> = stage.redis.query(redis::cmd("MGET").arg(keys));
            for (key, result) in keys.iter().zip(results).filter(|(_, kept)| kept.starts_with(r#"{"status":"done""#)) {
                if let Some(index) = index(key.trim_start_matches("quiote_queue:result:")) {
                    done[index] = true;
                } else {
                    let result: Value = serde_json::from_str(&result).unwrap();
                    // The jobs of batches have other params, and are counted below.
                    if let Ok([parent]) =
                        serde_json::from_str::<[usize; 1]>(result["result"]["params"].as_str().unwrap())
                    {
                        follow_ups[parent] += 1;
                    }
                }
            }
        }
        let letters: HashMap<String, String> = stage.redis.call("HGETALL quiote_queue:dead");
        for (index, &fate) in self.fates.iter().enumerate() {
            let letter = letters.get(&format!("j{index}")).map(|letter| serde_json::from_str::<Value>(letter).unwrap());
            assert_eq!(
                (done[index], follow_ups[index], letter.as_ref().and_then(|letter| letter["attempts"].as_u64())),
                (fate.jobs_done() > 0, usize::from(fate == Fate::Parent), (fate == Fate::Dead).then_some(3)),
                "whether j{index} is done, its follow-ups, and its letter's attempts; it is {fate:?}, with {letter:?}"
            );
        }
        // A job that had been settled twice would show here.
        let count = |wanted| self.fates.iter().filter(|fate| **fate == wanted).count();
        stage.ends_with(self.to_be_done, count(Fate::Dead));
        assert_eq!(stage.status()["cancelled"], count(Fate::Cancelled));
        let batches: Vec<String> = stage.redis.call("HVALS quiote_queue:batches");
        let is_whole = |batch: Value| {
            batch["done"] == BATCH_SIZE && batch["total"] == BATCH_SIZE && batch["finished_at"].is_number()
        };
        assert!(batches.iter().all(|batch| is_whole(serde_json::from_str(batch).unwrap())));
        assert!((count(Fate::Batch).min(9000)..=count(Fate::Batch)).contains(&batches.len()));
        format!("{} done, of which {} follow-ups; {} dead letters", self.to_be_done, count(Fate::Parent), letters.len())
    }
}
