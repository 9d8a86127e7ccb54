//! A settlement, as settle.lua and withdraw.lua take it.

use anyhow::Result;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::Queue;
use super::push::{Enqueue, EnqueueAll};
use crate::job::{Charge, Due, End, Needs, Settlement};
use crate::store::script::Call;

#[skip_serializing_none]
#[derive(Default, Serialize)]
pub(super) struct Ending<'a> {
    pub sequence: u64,
    pub slot: u16,
    action: &'a str,
    #[serde(flatten)]
    enqueue: EnqueueAll,
    unique: Option<&'a str>,
    batch: Option<&'a str>,
    result: Option<KeptResult>,
    again: Option<Enqueue>,
    charges: Option<&'a [Charge]>,
    pub needs: Option<&'a Needs>,
    unstarted: Option<bool>,
    lane: Option<String>,
    uid: &'a str,
    letter: Option<usize>,
    cause: Option<String>,
}

#[derive(Serialize)]
struct KeptResult {
    key: usize,
    value: usize,
    keep: u128,
}

impl<'a> Ending<'a> {
    pub(super) fn new(queue: &Queue, call: &mut Call, settlement: &'a Settlement) -> Result<Self> {
        let mut ending = Self { uid: &settlement.uid, ..Self::default() };
        ending.action = match &settlement.end {
            End::Ack => "ack",
            End::Forward => "forward",
            End::ClaimKey { entry, key } => {
                ending.again = Some(Enqueue::new(call, entry.clone(), Due::Now).unique(key, &settlement.uid));
                "claim_key"
            }
            End::Cancel => "cancel",
            End::PutBack { started } => {
                ending.unstarted = Some(!started);
                "put_back"
            }
            end @ (End::Release { entry, delay } | End::SetAside { entry, delay }) => {
                ending.again = Some(Enqueue::new(call, entry.clone(), Due::After(*delay)));
                if matches!(end, End::Release { .. }) { "release" } else { "set_aside" }
            }
            End::Hold(lane) => {
                ending.lane = Some(format!("{}\0{}", lane.gate, lane.key));
                ending.unstarted = Some(true);
                "hold"
            }
            End::Discard(letter) => {
                ending.letter = Some(call.blob(serde_json::to_vec(letter)?));
                ending.cause = Some(letter.cause());
                "discard"
            }
        };
        if let Some(effects) = &settlement.effects {
            (ending.unique, ending.batch) = (effects.unique.as_deref(), effects.batch.as_deref());
            (ending.charges, ending.needs) = (Some(&effects.charges[..]), effects.needs.as_ref());
            let now = queue.now();
            for job in &effects.follow_ups.jobs {
                ending.enqueue.add_job(queue, call, job, now);
            }
            for batch in &effects.follow_ups.batches {
                ending.enqueue.add_batch(call, batch, 0, now)?;
            }
            if let Some((result, keep)) = &effects.result {
                let (key, value) =
                    (call.key(queue.keys.result(&settlement.uid)), call.blob(serde_json::to_vec(result)?));
                ending.result = Some(KeptResult { key, value, keep: keep.as_millis().max(1) });
            }
        }
        Ok(ending)
    }
}
