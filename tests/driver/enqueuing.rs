//! What is written together with a job's end: follow-ups, results, unique keys and batches.

use jobcell::JobResult;
use jobcell::internals::{FollowUps, NewBatch, Policy};

use super::*;

on_both_drivers!(
    follow_ups_and_the_result_are_written_once_with_the_ack,
    a_unique_key_is_taken_until_its_job_ends,
    a_batch_pushes_its_last_job_when_all_have_ended,
);

async fn finish(consumer: &mut Consumer, job: &Reservation, jobs: Vec<NewJob>) {
    let (result, follow_ups) = (JobResult::Done { result: None }, FollowUps { jobs, ..FollowUps::default() });
    consumer.settle(job.token, Settlement::done(&job.entry, &Policy::default(), result, follow_ups));
    consumer.flush().await.unwrap();
}

async fn follow_ups_and_the_result_are_written_once_with_the_ack(rig: Rig) {
    rig.queue.push(job().keep_result(Duration::from_hours(1))).await.unwrap();
    let mut consumer = rig.consumer().await;
    let parent = consumer.reserve(1).await.unwrap().remove(0);
    assert!(rig.queue.result("0").await.unwrap().is_none());
    for _ in 0..2 {
        finish(&mut consumer, &parent, vec![job(), job().due(Due::After(LEASE)), job()]).await;
        assert_eq!(rig.counts().await, [2, 0, 1, 0, 1]);
    }
    assert!(matches!(rig.queue.result("0").await.unwrap(), Some(JobResult::Done { .. })));
    assert_eq!(uids(&consumer.reserve(9).await.unwrap()), [1, 3]);
}

async fn a_unique_key_is_taken_until_its_job_ends(rig: Rig) {
    // With no job left, every key would be swept in any case.
    rig.push(1, Due::After(LEASE)).await;
    let push = async || rig.queue.push(job().unique("key").unwrap()).await.unwrap();
    let mut consumer = rig.consumer().await;
    for succeeds in [true, false, true] {
        let first = push().await;
        assert!(!first.duplicate);
        let job = consumer.reserve(1).await.unwrap().remove(0);
        consumer.release(&job, Duration::ZERO).await.unwrap();
        let (job, second) = (consumer.reserve(1).await.unwrap().remove(0), push().await);
        assert_eq!((second.uid, second.duplicate), (first.uid, true));
        if succeeds {
            finish(&mut consumer, &job, Vec::new()).await;
        } else {
            consumer.discard(&job, refusal()).await.unwrap();
        }
    }
    assert_eq!(rig.counts().await, [0, 0, 1, 1, 2]);
}

async fn a_batch_pushes_its_last_job_when_all_have_ended(rig: Rig) {
    let unique = job().unique("key").unwrap();
    let then = NewJob::new("Then", &[7]).unwrap();
    let mut members = [job(), job(), unique.clone(), unique];
    let batch = NewBatch::new(&mut members, Some(then));
    rig.queue.push_with_progress(&members, Some(&batch), |_| {}).await.unwrap();
    let id = batch.id;
    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(9).await.unwrap();
    finish(&mut consumer, &jobs[0], Vec::new()).await;
    consumer.discard(&jobs[1], refusal()).await.unwrap();
    consumer.release(&jobs[2], Duration::ZERO).await.unwrap();
    let batch = rig.queue.batch(&id).await.unwrap().unwrap();
    assert_eq!((batch.total, batch.done, batch.failed, batch.finished_at), (3, 1, 1, None));

    let last = consumer.reserve(9).await.unwrap();
    finish(&mut consumer, &last[0], Vec::new()).await;
    let then = consumer.reserve(9).await.unwrap();
    assert_eq!((last.len(), then.len(), then[0].entry.class.as_str()), (1, 1, "Then"));
    let params: Value = serde_json::from_str(then[0].entry.params()).unwrap();
    assert_eq!(params, json!({ "batch": id, "total": 3, "failed": 1, "params": [7] }));
    assert_eq!(rig.queue.batches(9).await.unwrap()[0].finished_at, Some(1_000_000_000));
}
