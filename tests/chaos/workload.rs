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
    Dead,
}

#[derive(Default)]
pub struct Workload {
    fates: Vec<Fate>,
    to_be_done: usize,
}

impl Workload {
    pub fn push(&mut self, stage: &Stage, jobs: usize, random: &mut impl Rng) {
        let mut lines = String::new();
        for index in self.fates.len()..self.fates.len() + jobs {
            let parent = |failures| format!(r#"[{{"push":["bare",[{index}]]}},{{"fail":{failures}}}]"#);
            let probe = |orders| format!(r#"{{"quiet":true{orders}}}"#);
            let (fate, class, params) = match random.random_range(0..200) {
                0 => (Fate::Dead, "probe", probe(r#","fail":3"#)),
                1 => (Fate::Dead, "capable", parent(3)),
                2..4 => (Fate::Parent, "capable", parent(1)),
                4..14 => (Fate::Parent, "capable", parent(0)),
                14..20 => (Fate::Done, "probe", probe(r#","fail":2"#)),
                20..30 => (Fate::Done, "probe", probe(r#","sleep_ms":200"#)),
                _ => (Fate::Done, "probe", probe("")),
            };
            let delay = if random.random_ratio(1, 20) { random.random_range(1..1500) } else { 0 };
            lines += &format!(r#"{{"uid":"j{index}","job_class":"{class}","params":{params},"delay":"{delay}ms"}}"#);
            lines.push('\n');
            self.fates.push(fate);
            self.to_be_done += usize::from(fate != Fate::Dead) + usize::from(fate == Fate::Parent);
        }
        stage.write("wave.jsonl", lines);
        stage.run("push --file wave.jsonl").ok();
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
                    let [parent]: [usize; 1] =
                        serde_json::from_str(result["result"]["params"].as_str().unwrap()).unwrap();
                    follow_ups[parent] += 1;
                }
            }
        }
        let letters: HashMap<String, String> = stage.redis.call("HGETALL quiote_queue:dead");
        for (index, &fate) in self.fates.iter().enumerate() {
            let letter = letters.get(&format!("j{index}")).map(|letter| serde_json::from_str::<Value>(letter).unwrap());
            assert_eq!(
                (done[index], follow_ups[index], letter.as_ref().and_then(|letter| letter["attempts"].as_u64())),
                (fate != Fate::Dead, usize::from(fate == Fate::Parent), (fate == Fate::Dead).then_some(3)),
                "whether j{index} is done, its follow-ups, and its letter's attempts; it is {fate:?}, with {letter:?}"
            );
        }
        // A job that had been settled twice would show here.
        let count = |wanted| self.fates.iter().filter(|fate| **fate == wanted).count();
        stage.ends_with(self.to_be_done, count(Fate::Dead));
        format!("{} done, of which {} follow-ups; {} dead letters", self.to_be_done, count(Fate::Parent), letters.len())
    }
}
